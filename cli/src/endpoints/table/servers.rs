//! The commands for MCP servers.

use super::Flow::*;
use super::Kind::*;
use super::{END_USER, Endpoint, field};

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    vec![
        row("servers list", "GET servers", List(&["name", "url"]), "List the MCP servers"),
        row("servers get", "GET servers/{NAME}", Record(&[]), "Show an MCP server"),
        row("servers put", "PUT servers/{NAME}", Record(&[]), "Declare or replace an MCP server. Its actions follow it to a new URL")
            .fields([
                field("url", Text, "The server's Streamable HTTP endpoint").positional(),
                field("headers", Json, "The headers to send it, which may refer to secrets or connected accounts"),
            ])
            .examples(&[
                "writ servers put files http://127.0.0.1:8931/mcp",
                r#"writ servers put db https://db.internal/mcp --headers '{"X-Api-Key": "{{secret:DB_KEY}}"}'"#,
            ]),
        row("servers tools", "GET servers/{NAME}/tools", List(&["name", "state", "actions"]), "List a server's tools, and show where they differ from the actions made from them")
            .fields([END_USER]),
        row("servers delete", "DELETE servers/{NAME}", Done("Deleted"), "Delete an MCP server that no action calls"),
    ]
}
