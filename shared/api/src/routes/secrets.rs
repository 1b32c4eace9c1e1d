//! Routes for secrets.

use writ_domain::secret::{Secret, SecretWrite};

use super::prelude::*;
use crate::http::extract::SecretEdit;
use crate::http::success::{Deleted, deleted};

pub fn api() -> Router<AdminServices> {
    Router::new().routes(routes!(list_secrets)).routes(routes!(
        put_secret,
        get_secret,
        delete_secret
    ))
}

/// Stores or rotates a secret.
///
/// Requires `secrets:write`.
#[utoipa::path(put, path = "/secrets/{name}", request_body = SecretWrite, responses((status = OK, body = Success<Secret>)))]
async fn put_secret(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    SecretEdit(caller, body): SecretEdit<Permit<can::WriteSecrets>>,
) -> Result<Response> {
    let (name, write) = SecretWrite::parse(&name, body)?;
    Ok(ok(admin.secrets.put(&caller, &name, &write).await?))
}

/// Lists the secrets, without their values.
///
/// Requires `secrets:read`.
#[utoipa::path(get, path = "/secrets", params(Cursor), responses((status = OK, body = Success<Vec<Secret>>)))]
async fn list_secrets(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadSecrets>>,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.secrets.list(&caller).await?))
}

/// Gets a secret's settings, without its value.
///
/// Requires `secrets:read`.
#[utoipa::path(get, path = "/secrets/{name}", responses((status = OK, body = Success<Secret>)))]
async fn get_secret(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadSecrets>>,
    Segment(name): Segment,
) -> Result<Response> {
    Ok(ok(admin.secrets.get(&caller, &name).await?))
}

/// Deletes a secret.
///
/// Calls that need it are refused from then on. Requires `secrets:write`.
#[utoipa::path(delete, path = "/secrets/{name}", responses((status = OK, body = Success<Deleted>)))]
async fn delete_secret(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(caller, _): Edit<Permit<can::WriteSecrets>>,
) -> Result<Response> {
    Ok(deleted(admin.secrets.delete(&caller, &name).await?))
}
