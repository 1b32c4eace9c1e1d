//! The route for the audit log.

use writ_domain::audit::AuditEntry;
use writ_engine::PageRequest;

use super::prelude::*;
use crate::http::success::page;

pub fn api() -> Router<AdminServices> {
    Router::new().routes(routes!(audit_log))
}

/// Lists the entries of the environment's audit log, newest first.
///
/// Requires `audit:read`.
#[utoipa::path(get, path = "/audit", params(PageRequest), responses((status = OK, body = Success<Vec<AuditEntry>>)))]
async fn audit_log(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadAudit>>,
    query: Query,
) -> Result<Response> {
    Ok(page(&admin.audit.list(&caller, &query.read(PageRequest::read)?).await?, |entry| entry))
}
