//! The history of changes, and protection.

use super::Flow::*;
use super::Kind::*;
use super::{Endpoint, Members, field};

pub const CHANGE: Members = &[
    "id",
    "status",
    "reason",
    "author",
    "note",
    "approval=approvalId",
    "approvers",
    "baseRevision",
    "revision",
    "createdAt",
];
const CHANGES: Members =
    &["id", "status", "base=baseRevision", "revision", "author", "createdAt", "title", "note"];
const PROTECTION: Members =
    &["environment=name", "approvals=protection.approvals", "protection.approvers"];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    vec![
        row("changes list", "GET changes", Newest(CHANGES), "List the changes, newest first"),
        row("changes get", "GET changes/{ID}", Change, "Show what a change edits, and the result of --replay if it was used"),
        row("changes wait", "GET changes/{ID}", AwaitChange, "Wait for a change to be decided, and fail unless it is applied"),

        row("environments protect", "PUT environments/{NAME}/protection", Record(PROTECTION), "Make changes to an environment's configuration wait for approval, unless they only tighten a rule")
            .fields([
                field("approvals", Number, "How many people must approve, other than the author").required(),
                field("approvers.groups", Many, "A group whose members may vote [default: any approver]").flag("approver-group"),
                field("approvers.principals", Many, "A principal who may vote").flag("approver"),
            ])
            .examples(&["writ environments protect production --approvals 1 --approver-group platform"]),
        row("environments unprotect", "DELETE environments/{NAME}/protection", Record(PROTECTION), "Let changes to an environment apply without approval again"),
    ]
}
