//! Routes for integrations.

use writ_domain::connection::{Discovery, Integration, IntegrationWrite};
use writ_engine::config::IntegrationSummary;

use super::prelude::*;
use crate::http::extract::SecretEdit;
use crate::http::success::{Deleted, deleted};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(list_integrations))
        .routes(routes!(discover_integration))
        .routes(routes!(put_integration, get_integration, delete_integration))
}

/// Declares or replaces an integration.
///
/// `oauth.clientSecret` is write-only, and kept if it is left out. Requires `secrets:write`.
#[utoipa::path(put, path = "/integrations/{id}", request_body = Integration, responses((status = OK, body = Success<IntegrationSummary>)))]
async fn put_integration(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    SecretEdit(caller, body): SecretEdit<Permit<can::WriteSecrets>>,
) -> Result<Response> {
    Ok(ok(admin.integrations.put(&caller, &id, &IntegrationWrite::parse(&id, body)?).await?))
}

/// Declares the integration that a hosted MCP server describes, and registers Writ with its issuer.
///
/// Requires `secrets:write`.
#[utoipa::path(post, path = "/integrations/{id}/discover", request_body = Discovery, responses((status = OK, body = Success<IntegrationSummary>)))]
async fn discover_integration(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    SecretEdit(caller, body): SecretEdit<Permit<can::WriteSecrets>>,
) -> Result<Response> {
    Ok(ok(admin.integrations.discover(&caller, &id, &Discovery::from_value(body)?).await?))
}

/// Lists the integrations, built in and declared.
///
/// Requires `secrets:read`.
#[utoipa::path(get, path = "/integrations", params(Cursor), responses((status = OK, body = Success<Vec<IntegrationSummary>>)))]
async fn list_integrations(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadSecrets>>,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.integrations.list(&caller).await?))
}

/// Gets an integration.
///
/// Requires `secrets:read`.
#[utoipa::path(get, path = "/integrations/{id}", responses((status = OK, body = Success<IntegrationSummary>)))]
async fn get_integration(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadSecrets>>,
    Segment(id): Segment,
) -> Result<Response> {
    Ok(ok(admin.integrations.get(&caller, &id).await?))
}

/// Deletes an integration, or puts a built-in one back as it was shipped.
///
/// Requires `secrets:write`.
#[utoipa::path(delete, path = "/integrations/{id}", responses((status = OK, body = Success<Deleted>)))]
async fn delete_integration(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    Edit(caller, _): Edit<Permit<can::WriteSecrets>>,
) -> Result<Response> {
    Ok(deleted(admin.integrations.delete(&caller, &id).await?))
}
