use writ_domain::audit::AuditEntry;
use writ_engine::PageRequest;

use super::prelude::*;
use crate::http::success::page;

pub fn api() -> Router {
    Router::new().routes(routes!(audit_log))
}

/// The environment's configuration changes, newest first. Takes `audit:read`.
#[utoipa::path(get, path = "/audit", params(PageRequest), responses((status = OK, body = Success<Vec<AuditEntry>>)))]
async fn audit_log(
    State(engine): State<Engine>,
    Auth(caller): Auth,
    query: Query,
) -> Result<Response> {
    Ok(page(&engine.audit_log(&caller, &query.read(PageRequest::read)?).await?, |entry| entry))
}
