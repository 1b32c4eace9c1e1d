//! The commands for integrations and connected accounts.

use super::Flow::*;
use super::Kind::*;
use super::{Endpoint, Members, field};

const INTEGRATIONS: Members =
    &["id", "hosts", "hostTemplate", "oauth.clientId", "hasClientSecret", "builtIn"];
const CONNECTIONS: Members =
    &["id", "integration", "endUser", "host", "status", "refreshable", "expiresAt"];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    let integration = field("integration", Text, "The integration's id");
    let whose = [
        integration.positional(),
        field("endUser", Text, "The end user whose account it is [default: none, so that the account is shared]"),
        field("host", Text, "The account's own host, such as acme.zendesk.com, if the integration has a hostTemplate"),
    ];
    vec![
        row("integrations list", "GET integrations", List(INTEGRATIONS), "List the integrations"),
        row("integrations get", "GET integrations/{ID}", Record(&[]), "Show an integration"),
        row("integrations put", "PUT integrations/{ID}", Integration, "Declare an integration, or give it its OAuth client secret")
            .fields([field("definition", Body, "The integration's hosts or hostTemplate and its oauth settings, as JSON or a file [default: unchanged]").positional().optional()])
            .examples(&[
                r#"writ integrations put shop '{"hosts":["api.shop.example"]}'"#,
                "writ integrations put github --client-secret",
            ]),
        row("integrations discover", "POST integrations/{ID}/discover", Record(&[]), "Declare an integration from a hosted MCP server's OAuth metadata, and register Writ as its client")
            .fields([
                field("url", Text, "The server's Streamable HTTP endpoint").positional(),
                field("scopes", Many, "The OAuth scopes to ask for [default: those that the server names]"),
                field("clientId", Text, "The id of a client that you have already registered. Store its secret with `writ integrations put`"),
            ])
            .examples(&["writ integrations discover crm https://mcp.crm.example/mcp"]),
        row("integrations delete", "DELETE integrations/{ID}", Done("Deleted"), "Delete an integration"),

        row("connections list", "GET connections", List(CONNECTIONS), "List the connected accounts, without their tokens")
            .fields([integration, field("endUser", Text, "List only this end user's accounts")]),
        row("connections get", "GET connections/{ID}", Record(&[]), "Show a connected account, without its tokens"),
        row("connections create", "POST connections", Record(CONNECTIONS), "Connect an account with its token, which is read from a prompt or standard input")
            .fields(whose)
            .fields([field("expiresAt", Future, "When the token expires: a duration such as 90d, a date or a time").flag("expires"), field("token", Secret, "the account's token")])
            .examples(&["writ connections create github --end-user customer-42 < token.txt"]),
        row("connections link", "POST connections/links", Record(&[]), "Make a link that a person opens to connect their account with OAuth")
            .fields(whose)
            .examples(&["writ connections link zendesk --host acme.zendesk.com"]),
        row("connections delete", "DELETE connections/{ID}", Done("Disconnected"), "Disconnect an account, and delete its tokens"),
    ]
}
