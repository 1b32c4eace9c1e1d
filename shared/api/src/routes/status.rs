//! Routes that take no key: health, the receipts' public keys and Writ's metadata as an OAuth client.

use axum::Json;
use writ_domain::access::DEFAULT_ENVIRONMENT;
use writ_domain::connection::ClientMetadata;
use writ_domain::receipt::KeySet;
use writ_engine::connections::client_document;

use super::prelude::*;

pub fn site() -> Router<ManifestServices> {
    Router::new()
        .routes(routes!(health))
        .routes(routes!(readiness))
        .routes(routes!(public_keys))
        .routes(routes!(own_client))
}

#[derive(Serialize, ToSchema)]
struct Health {
    version: &'static str,
}

/// Answers 200 while the store can be read.
///
/// It needs no key.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = Success<Health>)))]
async fn health(State(services): Services<ManifestServices>) -> Result<Response> {
    services.config.revision(DEFAULT_ENVIRONMENT).await?;
    Ok(ok(Health { version: env!("CARGO_PKG_VERSION") }))
}

/// Answers 200 while this server can take calls, and 503 while its store fails.
///
/// It needs no key.
#[utoipa::path(get, path = "/readyz", responses((status = OK, body = Success<Health>)))]
async fn readiness(State(services): Services<ManifestServices>) -> Result<Response> {
    services.readiness.check().await?;
    Ok(ok(Health { version: env!("CARGO_PKG_VERSION") }))
}

/// Gets the public keys with which receipts are checked.
///
/// It needs no key.
#[utoipa::path(get, path = "/.well-known/jwks.json", responses((status = OK, body = KeySet)))]
async fn public_keys(State(services): Services<ManifestServices>) -> Result<Json<KeySet>> {
    Ok(Json(services.receipts.public_keys().await?))
}

/// Describes Writ to an authorisation server that knows it by this URL.
///
/// It needs no key.
#[utoipa::path(get, path = "/.well-known/oauth-client.json", responses((status = OK, body = ClientMetadata)))]
async fn own_client(State(services): Services<ManifestServices>) -> Result<Json<ClientMetadata>> {
    Ok(Json(client_document(&services.settings)?))
}
