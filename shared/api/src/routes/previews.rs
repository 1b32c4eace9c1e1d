use writ_domain::invocation::PreviewRequest;
use writ_engine::calls::Preview;

use super::prelude::*;

pub fn api() -> Router {
    Router::new()
        .routes(routes!(create_preview))
        .routes(routes!(get_preview))
        .routes(routes!(refresh_preview))
}

/// Shows the request, impact, room left and decision of a call, without making it. Takes `actions:invoke`.
#[utoipa::path(post, path = "/actions/{ref}/previews", request_body = PreviewRequest, responses((status = CREATED, body = Success<Preview>)))]
async fn create_preview(
    State(engine): State<Engine>,
    Segment(action): Segment,
    Edit(caller, body): Edit,
) -> Result<Response> {
    Ok(created(engine.preview(&caller, &action, body).await?))
}

/// A preview as it was made. Another principal's takes `actions:read`.
#[utoipa::path(get, path = "/actions/previews/{id}", responses((status = OK, body = Success<Preview>)))]
async fn get_preview(
    State(engine): State<Engine>,
    Auth(caller): Auth,
    Segment(id): Segment,
) -> Result<Response> {
    Ok(ok(engine.stored_preview(&caller, &id).await?))
}

/// A new preview of the same input. The body may hold `ttlSeconds`. Takes `actions:invoke`.
#[utoipa::path(post, path = "/actions/previews/{id}/refresh", request_body = Object, responses((status = CREATED, body = Success<Preview>)))]
async fn refresh_preview(
    State(engine): State<Engine>,
    Segment(id): Segment,
    Edit(caller, body): Edit,
) -> Result<Response> {
    Ok(created(engine.refresh_preview(&caller, &id, body).await?))
}
