//! Routes for MCP servers.

use writ_domain::action::Server;
use writ_domain::import::ToolReport;
use writ_engine::listings::LIST_TIMEOUT;

use super::prelude::*;
use crate::http::success::{Deleted, deleted};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(list_servers))
        .routes(routes!(put_server, get_server, delete_server))
        .routes(routes!(list_server_tools))
}

/// Declares or replaces an MCP server, whose actions follow it.
///
/// `name` may be left out. Requires `actions:write`, and `secrets:read` if it has a credential.
#[utoipa::path(put, path = "/servers/{name}", request_body = Server, responses((status = OK, body = Success<Server>)))]
async fn put_server(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(caller, body): Edit<Permit<can::WriteActions>>,
) -> Result<Response> {
    Ok(ok(admin.servers.put(&caller, &Server::named(&name, body)?).await?))
}

/// Lists the MCP servers.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/servers", params(Cursor), responses((status = OK, body = Success<Vec<Server>>)))]
async fn list_servers(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.servers.list(&caller).await?))
}

/// Gets an MCP server.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/servers/{name}", responses((status = OK, body = Success<Server>)))]
async fn get_server(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    Segment(name): Segment,
) -> Result<Response> {
    Ok(ok(admin.servers.get(&caller, &name).await?))
}

/// Reads a server's tools now, and says where they differ from the actions.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/servers/{name}/tools", responses((status = OK, body = Success<Vec<ToolReport>>)))]
async fn list_server_tools(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    Segment(name): Segment,
) -> Result<Response> {
    let tools = admin.listings.compare(&caller, &name, LIST_TIMEOUT).await?;
    Ok(offload(HEAVY, || ok(tools)).await)
}

/// Deletes an MCP server that no action calls.
///
/// Requires `actions:write`.
#[utoipa::path(delete, path = "/servers/{name}", responses((status = OK, body = Success<Deleted>)))]
async fn delete_server(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(caller, _): Edit<Permit<can::WriteActions>>,
) -> Result<Response> {
    Ok(deleted(admin.servers.delete(&caller, &name).await?))
}
