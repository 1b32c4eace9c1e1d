//! Routes for checkups of the deployment.

use writ_engine::checkup::Checkup;
use writ_engine::identity::Root;

use super::prelude::*;

pub fn api() -> Router<AdminServices> {
    Router::new().routes(routes!(start_checkup)).routes(routes!(get_checkup))
}

/// Checks the store, and sends a probe to each queue and sweep.
///
/// It changes no configuration. Requires the root key.
#[utoipa::path(post, path = "/checkups", responses((status = CREATED, body = Success<Checkup>)))]
async fn start_checkup(
    State(admin): Services<AdminServices>,
    Edit(root, _): Edit<Root>,
) -> Result<Response> {
    Ok(created(admin.checkups.start(&root).await))
}

/// Gets what a checkup has found so far.
///
/// Requires the root key.
#[utoipa::path(get, path = "/checkups/{id}", responses((status = OK, body = Success<Checkup>)))]
async fn get_checkup(
    State(admin): Services<AdminServices>,
    Auth(root): Auth<Root>,
    Segment(id): Segment,
) -> Result<Response> {
    Ok(ok(admin.checkups.get(&root, &id).await?))
}
