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
        row("manifest", "GET manifest", List(MANIFEST), "List the live actions as callers see them"),
        row("snapshot", "GET snapshot", Raw, "Call the reads that make up the snapshot").fields([END_USER]),
        row("compatibility", "GET compatibility", Raw, "Print the actions' versions and output schemas"),

        row("extensions list", "GET extensions", List(EXTENSIONS), "List the vendors, with the grants they have and lack"),
        row("extensions enable", "PUT extensions/{VENDOR}", Record(EXTENSIONS), "Let a vendor's actions go live")
            .fields([field("enabled", Always(true), ""), field("grants", Many, "A scope that its actions may require").flag("grant")])
            .examples(&["writ extensions enable my_vendor --grant content.read"]),
        row("extensions disable", "PUT extensions/{VENDOR}", Record(EXTENSIONS), "Stop a vendor's actions")
            .fields([field("enabled", Always(false), "")]),
        row("extensions aliases", "GET registry/audit", Raw, "Print the adminAliases and their clashes"),
    ]
}
