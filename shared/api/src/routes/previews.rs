//! Routes for previews of calls.

use axum::body::Body;
use writ_domain::fields::Fields;
use writ_domain::invocation::PreviewRequest;
use writ_domain::sizes;
use writ_engine::calls::Preview;

use super::prelude::*;
use crate::http::body;

pub fn api() -> Router<InvokeServices> {
    Router::new()
        .routes(routes!(create_preview))
        .routes(routes!(get_preview))
        .routes(routes!(refresh_preview))
}

/// Previews a call without making it: its request, its impact, the decision and what is left under
/// each limit.
///
/// Requires `actions:invoke`.
#[utoipa::path(post, path = "/actions/{ref}/previews", request_body = PreviewRequest, responses((status = CREATED, body = Success<Preview>)))]
async fn create_preview(
    State(services): Services<InvokeServices>,
    Auth(caller): Auth<Permit<can::Invoke>>,
    Segment(action): Segment,
    query: Query,
    body: Body,
) -> Result<Response> {
    query.read(|_| ())?;
    let body = body::bytes(body, sizes::REQUEST).await?;
    services.screen.preview(&caller).await?;
    let request = body::json(body, |body| Ok(PreviewRequest::from_value(body)?)).await?;
    Ok(created(services.previews.create(&caller, &action, request).await?))
}

/// Gets a preview as it was made.
///
/// Reading another principal's requires `actions:read`.
#[utoipa::path(get, path = "/actions/previews/{id}", responses((status = OK, body = Success<Preview>)))]
async fn get_preview(
    State(services): Services<InvokeServices>,
    Auth(caller): Auth,
    Segment(id): Segment,
) -> Result<Response> {
    Ok(ok(services.previews.get(&caller, &id).await?))
}

/// Makes a new preview of the same input.
///
/// The body may hold `ttlSeconds`. Requires `actions:invoke`.
#[utoipa::path(post, path = "/actions/previews/{id}/refresh", request_body = Object, responses((status = CREATED, body = Success<Preview>)))]
async fn refresh_preview(
    State(services): Services<InvokeServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::Invoke>>,
) -> Result<Response> {
    let ttl_seconds = Fields::read(body, PreviewRequest::read_ttl)?;
    Ok(created(services.previews.refresh(&caller, &id, ttl_seconds).await?))
}
