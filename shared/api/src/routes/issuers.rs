//! Routes for issuers.

use writ_domain::issuer::IssuerWrite;
use writ_engine::changes::IssuerSummary;
use writ_engine::identity::Root;

use super::prelude::*;
use crate::http::extract::SecretEdit;
use crate::http::success::{Deleted, deleted};

pub fn api() -> Router<AdminServices> {
    Router::new().routes(routes!(list_issuers)).routes(routes!(
        put_issuer,
        get_issuer,
        delete_issuer
    ))
}

/// Declares an OpenID Connect provider and what its people and workloads may do.
///
/// Requires the root key.
#[utoipa::path(put, path = "/issuers/{name}", request_body = IssuerWrite, responses((status = OK, body = Success<IssuerSummary>)))]
async fn put_issuer(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    SecretEdit(root, body): SecretEdit<Root>,
) -> Result<Response> {
    Ok(ok(admin.issuers.put(&root, &name, IssuerWrite::from_value(body)?).await?))
}

/// Lists the issuers, without their client secrets.
///
/// Requires the root key.
#[utoipa::path(get, path = "/issuers", params(Cursor), responses((status = OK, body = Success<Vec<IssuerSummary>>)))]
async fn list_issuers(
    State(admin): Services<AdminServices>,
    Auth(root): Auth<Root>,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.issuers.list(&root).await?))
}

/// Gets an issuer.
///
/// Requires the root key.
#[utoipa::path(get, path = "/issuers/{name}", responses((status = OK, body = Success<IssuerSummary>)))]
async fn get_issuer(
    State(admin): Services<AdminServices>,
    Auth(root): Auth<Root>,
    Segment(name): Segment,
) -> Result<Response> {
    Ok(ok(admin.issuers.get(&root, &name).await?))
}

/// Deletes an issuer, which at once ends all access that came through it.
///
/// Requires the root key.
#[utoipa::path(delete, path = "/issuers/{name}", responses((status = OK, body = Success<Deleted>)))]
async fn delete_issuer(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(root, _): Edit<Root>,
) -> Result<Response> {
    Ok(deleted(admin.issuers.delete(&root, &name).await?))
}
