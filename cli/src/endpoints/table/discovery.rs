//! What callers can find out, and the vendors whose actions they find.

use super::Flow::*;
use super::Kind::*;
use super::{END_USER, Endpoint, Members, field};

const MANIFEST: Members = &["name", "method", "uri", "scope=requiredScope", "summary"];
const EXTENSIONS: Members = &["vendor", "enabled", "grants", "missingGrants"];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    vec![
        row("manifest", "GET manifest", List(MANIFEST), "List the enabled actions as agents see them"),
        row("snapshot", "GET snapshot", Raw, "Call every action marked snapshotInclude and join the results").fields([END_USER]),
        row("compatibility", "GET compatibility", Raw, "Print the versions and output schemas that clients rely on"),

        row("extensions list", "GET extensions", List(EXTENSIONS), "List the vendors, with the scopes that each has been granted and still lacks"),
        row("extensions enable", "PUT extensions/{VENDOR}", Record(EXTENSIONS), "Let a vendor's actions be called")
            .fields([field("enabled", Always(true), ""), field("grants", Many, "A scope that the vendor's actions may require. Repeat it for more").flag("grant")])
            .examples(&["writ extensions enable my_vendor --grant content.read"]),
        row("extensions disable", "PUT extensions/{VENDOR}", Record(EXTENSIONS), "Refuse all calls of a vendor's actions")
            .fields([field("enabled", Always(false), "")]),
        row("extensions aliases", "GET registry/audit", Raw, "Print the actions' former names (adminAliases), and any that clash"),
    ]
}
