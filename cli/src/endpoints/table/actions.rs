//! The commands for actions.

use super::Flow::*;
use super::Kind::*;
use super::{ARCHIVED, Endpoint, Members, field};

const ACTIONS: Members =
    &["name", "method", "enabled", "governed", "gated=requiresApproval", "archived", "description"];
const SAVED: Members = &["id", "name", "version", "enabled", "governed", "secrets", "warnings"];
const VERSIONS: Members =
    &["version", "id", "current", "createdAt", "createdBy", "url=urlTemplate"];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    let enabled = |value| [field("enabled", Always(value), "")];
    vec![
        row("actions list", "GET actions", List(ACTIONS), "List the actions").fields([ARCHIVED]),
        row("actions get", "GET actions/{ACTION}", Record(&[]), "Show an action's definition"),
        row("actions create", "POST actions", Record(SAVED), "Declare one action")
            .fields([field("definition", Body, "The action's definition, as JSON or as a JSON or YAML file. Give - to read standard input").positional()])
            .examples(&["writ actions create refund.yaml"]),
        row("actions update", "PATCH actions/{ACTION}", Record(SAVED), "Change some fields of an action")
            .fields([field("changes", Body, "The fields to change, as JSON or a file. A field that is null is removed").positional()])
            .examples(&[r#"writ actions update refund '{"timeoutSeconds":10}'"#]),
        row("actions enable", "PATCH actions/{ACTION}", Done("Enabled"), "Let a disabled action be called again").fields(enabled(true)),
        row("actions disable", "PATCH actions/{ACTION}", Done("Disabled"), "Refuse all calls of an action until it is enabled again").fields(enabled(false)),
        row("actions delete", "DELETE actions/{ACTION}", Done("Archived"), "Archive an action. Its name stays taken, and it can be restored"),
        row("actions restore", "POST actions/{ACTION}/restore", Record(SAVED), "Restore an archived action"),
        row("actions versions", "GET actions/{ACTION}/versions", List(VERSIONS), "List an action's versions"),
    ]
}
