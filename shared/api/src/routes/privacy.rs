//! Routes for an environment's default mask, and for erasures.

use writ_domain::erasure::{Erasure, ErasureRequest};
use writ_domain::mask::DefaultMask;
use writ_engine::{Error, PageRequest};

use super::prelude::*;
use crate::http::success::{Deleted, deleted, page};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(list_masks))
        .routes(routes!(put_mask, get_mask, delete_mask))
        .routes(routes!(request_erasure, list_erasures))
        .routes(routes!(get_erasure))
}

/// Sets what is masked in every call of the environment.
///
/// Its name is `default`. Requires `actions:write`, and `actions:govern` to mask less.
#[utoipa::path(put, path = "/masks/{name}", request_body = DefaultMask, responses((status = OK, body = Success<DefaultMask>)))]
async fn put_mask(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(caller, body): Edit<Permit<can::WriteActions>>,
) -> Result<Response> {
    let mask = DefaultMask::from_value(body)?;
    if name != mask.name {
        return Err(Error::NotFound("An environment has one mask, named default.".into()).into());
    }
    admin.masks.put(&caller, &mask).await?;
    Ok(ok(mask))
}

/// Lists the environment's mask, if it has one.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/masks", params(Cursor), responses((status = OK, body = Success<Vec<DefaultMask>>)))]
async fn list_masks(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.masks.list(&caller).await?))
}

/// Gets the environment's mask.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/masks/{name}", responses((status = OK, body = Success<DefaultMask>)))]
async fn get_mask(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    Segment(name): Segment,
) -> Result<Response> {
    Ok(ok(admin.masks.get(&caller, &name).await?))
}

/// Deletes the environment's mask.
///
/// Requires `actions:write` and `actions:govern`.
#[utoipa::path(delete, path = "/masks/{name}", responses((status = OK, body = Success<Deleted>)))]
async fn delete_mask(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(caller, _): Edit<Permit<can::WriteActions>>,
) -> Result<Response> {
    Ok(deleted(admin.masks.delete(&caller, &name).await?))
}

/// Erases the inputs, replies, lookups and notes of some calls, or of an end user's with their
/// connections.
///
/// It cannot be undone. Requires `calls:erase`.
#[utoipa::path(post, path = "/erasures", request_body = ErasureRequest, responses((status = CREATED, body = Success<Erasure>)))]
async fn request_erasure(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::Erase>>,
) -> Result<Response> {
    Ok(created(admin.erasures.request(&caller, &ErasureRequest::from_value(body)?).await?))
}

/// Lists the erasures, newest first.
///
/// Requires `calls:erase`.
#[utoipa::path(get, path = "/erasures", params(PageRequest), responses((status = OK, body = Success<Vec<Erasure>>)))]
async fn list_erasures(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::Erase>>,
    query: Query,
) -> Result<Response> {
    let found = admin.erasures.list(&caller, &query.read(PageRequest::read)?).await?;
    Ok(page(&found, |erasure| erasure))
}

/// Gets an erasure.
///
/// With `waitSeconds`, it waits that long for the erasure to finish. Requires `calls:erase`.
#[utoipa::path(get, path = "/erasures/{id}", params(("waitSeconds" = Option<u32>, Query)), responses((status = OK, body = Success<Erasure>)))]
async fn get_erasure(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::Erase>>,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    Ok(ok(admin.erasures.get(&caller, &id, query.wait()?).await?))
}
