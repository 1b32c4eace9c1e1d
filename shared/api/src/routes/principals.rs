//! Routes for the people and agents behind an environment's keys.

use writ_engine::changes::{HaltRequest, LiftRequest, PrincipalSummary};

use super::prelude::*;

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(list_principals))
        .routes(routes!(suspend_principal))
        .routes(routes!(resume_principal))
}

/// Lists by name the principals that have a key, have signed in or are suspended.
///
/// Requires `audit:read` or `environments:halt`.
#[utoipa::path(get, path = "/principals", params(Cursor), responses((status = OK, body = Success<Vec<PrincipalSummary>>)))]
async fn list_principals(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.principals.list(&caller).await?))
}

/// Stops another principal's keys, votes and sessions, and ends its waiting requests.
///
/// Requires `environments:halt`.
#[utoipa::path(post, path = "/principals/{name}/suspend", request_body = HaltRequest, responses((status = OK, body = Success<PrincipalSummary>)))]
async fn suspend_principal(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(caller, body): Edit<Permit<can::Halt>>,
) -> Result<Response> {
    Ok(ok(admin.principals.suspend(&caller, &name, &HaltRequest::from_value(body)?).await?))
}

/// Lets a principal's keys work again.
///
/// Its earlier requests, votes and sessions stay void. Requires `environments:halt`.
#[utoipa::path(post, path = "/principals/{name}/resume", request_body = LiftRequest, responses((status = OK, body = Success<PrincipalSummary>)))]
async fn resume_principal(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(caller, body): Edit<Permit<can::Halt>>,
) -> Result<Response> {
    Ok(ok(admin.principals.resume(&caller, &name, &LiftRequest::from_value(body)?).await?))
}
