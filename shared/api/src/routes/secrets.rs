use writ_domain::secret::{Secret, SecretWrite};

use super::prelude::*;
use crate::http::extract::SecretEdit;
use crate::http::success::{Deleted, deleted};

pub fn api() -> Router {
    Router::new().routes(routes!(list_secrets)).routes(routes!(
        put_secret,
        get_secret,
        delete_secret
    ))
}

/// Stores or rotates a secret. Takes `secrets:write`.
#[utoipa::path(put, path = "/secrets/{name}", request_body = SecretWrite, responses((status = OK, body = Success<Secret>)))]
async fn put_secret(
    State(engine): State<Engine>,
    Segment(name): Segment,
    SecretEdit(caller, body): SecretEdit,
) -> Result<Response> {
    Ok(ok(engine.put_secret(&caller, &name, body).await?))
}

/// Lists the secrets, never their values. Takes `secrets:read`.
#[utoipa::path(get, path = "/secrets", params(Cursor), responses((status = OK, body = Success<Vec<Secret>>)))]
async fn list_secrets(
    State(engine): State<Engine>,
    Auth(caller): Auth,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(engine.secrets(&caller).await?))
}

/// Describes a secret, never its value. Takes `secrets:read`.
#[utoipa::path(get, path = "/secrets/{name}", responses((status = OK, body = Success<Secret>)))]
async fn get_secret(
    State(engine): State<Engine>,
    Auth(caller): Auth,
    Segment(name): Segment,
) -> Result<Response> {
    Ok(ok(engine.secret(&caller, &name).await?))
}

/// Deletes a secret. Calls that need it are refused from then on. Takes `secrets:write`.
#[utoipa::path(delete, path = "/secrets/{name}", responses((status = OK, body = Success<Deleted>)))]
async fn delete_secret(
    State(engine): State<Engine>,
    Segment(name): Segment,
    Edit(caller, _): Edit,
) -> Result<Response> {
    Ok(deleted(engine.delete_secret(&caller, &name).await?))
}
