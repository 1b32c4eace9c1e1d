//! The route that calls an action.

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};

use writ_domain::invocation::{InvokeRequest, Status};
use writ_domain::sizes;
use writ_engine::calls::{Call, Invoke, Progress};

use super::invocations::InvocationView;
use super::prelude::*;
use crate::http::body;
use crate::http::extract::idempotency_key;
use crate::http::success::with_status;

pub fn api() -> Router<InvokeServices> {
    Router::new().routes(routes!(invoke))
}

/// Calls an action.
///
/// What became of an accepted call is in its `status` and `grade`. Requires `actions:invoke`.
#[utoipa::path(
    post, path = "/actions/{ref}/invoke", request_body = InvokeRequest,
    params(("Idempotency-Key" = Option<String>, Header), ("Writ-End-User" = Option<String>, Header)),
    responses((status = OK, body = Success<InvocationView>), (status = ACCEPTED, body = Success<InvocationView>, description = "The call is waiting for approval"))
)]
async fn invoke(
    State(services): Services<InvokeServices>,
    Auth(caller): Auth<Permit<can::Invoke>>,
    Segment(action): Segment,
    query: Query,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    query.read(|_| ())?;
    let body = body::bytes(body, sizes::REQUEST).await?;
    let idempotency_key = idempotency_key(&headers)?;
    let operation_key = || InvokeRequest::operation_key_in(&body);
    services.screen.call(&caller, body.len(), idempotency_key.as_deref(), operation_key).await?;
    let request = body::json(body, |body| Ok(InvokeRequest::from_value(body)?)).await?;
    let invoke = Invoke {
        action,
        request,
        idempotency_key,
        guard_repeats: false,
        progress: Progress::default(),
        may_await_approval: true,
        max_wait: None,
    };
    Ok(accepted(&services.invoker.invoke(&caller, invoke).await?).await)
}

pub async fn accepted(call: &Call) -> Response {
    let parked = call.record.state().status() == Status::PendingApproval;
    let status = if parked { StatusCode::ACCEPTED } else { StatusCode::OK };
    offload(call.size(), || with_status(status, InvocationView::from(call))).await
}
