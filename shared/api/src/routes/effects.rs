//! Routes for what governed calls did: notes, read-backs and replays.

use writ_domain::invocation::{Attempt, Evidence, Note, Outcome, Resolution, Stage};
use writ_engine::calls::{Call, CallFilter, CallLog};
use writ_engine::identity::Caller;
use writ_engine::{Error, PageRequest};

use super::invocations::InvocationView;
use super::prelude::*;
use crate::http::success::page;

pub fn api() -> Router<InvokeServices> {
    Router::new()
        .routes(routes!(list_effects))
        .routes(routes!(get_effect))
        .routes(routes!(reconcile_effect))
        .routes(routes!(resolve_effect))
        .routes(routes!(replay_effect))
        .routes(routes!(add_note))
}

/// A governed call, with its attempts and the evidence of what it did.
#[derive(Serialize, ToSchema)]
pub struct EffectView<'a> {
    #[serde(flatten)]
    invocation: InvocationView<'a>,
    outcome: Outcome,
    stage: Stage,
    attempts: &'a [Attempt],
    evidence: Vec<Evidence>,
}

impl<'a> EffectView<'a> {
    fn new(reader: &Caller, call: &'a Call) -> Self {
        let record = &call.record;
        let (outcome, stage) = (record.state().outcome(), record.state().stage());
        Self {
            invocation: call.into(),
            outcome,
            stage,
            attempts: record.attempts(),
            evidence: record
                .evidence()
                .iter()
                .map(|entry| CallLog::readable_evidence(reader, entry))
                .collect(),
        }
    }
}

/// Lists the governed calls with their evidence, newest first.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/actions/effects", params(CallFilter, PageRequest), responses((status = OK, body = Success<Vec<EffectView>>)))]
async fn list_effects(
    State(services): Services<InvokeServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    query: Query,
) -> Result<Response> {
    let (filter, wanted) = query.calls()?;
    let found =
        services.log.list(&caller, &CallFilter { governed_only: true, ..filter }, &wanted).await?;
    Ok(offload(found.size(Call::size), || page(&found, |call| EffectView::new(&caller, call)))
        .await)
}

/// Gets a governed call with its evidence.
///
/// Reading another principal's requires `actions:read`.
#[utoipa::path(get, path = "/actions/effects/{id}", params(("waitSeconds" = Option<u32>, Query)), responses((status = OK, body = Success<EffectView>)))]
async fn get_effect(
    State(services): Services<InvokeServices>,
    Auth(caller): Auth,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let call = services.log.get(&caller, &id, query.wait()?).await?;
    if !call.record.governed {
        return Err(Error::NotFound(format!(
            "The call {id} is not governed, so Writ keeps no evidence for it. Read it with GET /api/v1/actions/invocations/{id}."
        ))
        .into());
    }
    Ok(offload(call.size(), || ok(EffectView::new(&caller, &call))).await)
}

/// Reads the call back from the provider now.
///
/// Requires `actions:resolve`, unless it is your own call.
#[utoipa::path(post, path = "/actions/effects/{id}/reconcile", responses((status = OK, body = Success<EffectView>)))]
async fn reconcile_effect(
    State(services): Services<InvokeServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit,
) -> Result<Response> {
    <()>::from_value(body)?;
    Ok(ok(EffectView::new(&caller, &services.read_backs.reconcile(&caller, &id).await?)))
}

/// Records the outcome of an `unknown` call, as a person has found it.
///
/// Requires `actions:resolve`, and cannot be done by whoever made the call.
#[utoipa::path(post, path = "/actions/effects/{id}/resolve", request_body = Resolution, responses((status = OK, body = Success<EffectView>)))]
async fn resolve_effect(
    State(services): Services<InvokeServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::Resolve>>,
) -> Result<Response> {
    let resolution = Resolution::from_value(body)?;
    Ok(ok(EffectView::new(
        &caller,
        &services.investigations.resolve(&caller, &id, &resolution).await?,
    )))
}

/// Sends an `unknown` Stripe or Resend call again, under the same idempotency key.
///
/// Requires `actions:resolve`, and cannot be done by whoever made the call.
#[utoipa::path(post, path = "/actions/effects/{id}/replay", responses((status = OK, body = Success<EffectView>)))]
async fn replay_effect(
    State(services): Services<InvokeServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::Resolve>>,
) -> Result<Response> {
    <()>::from_value(body)?;
    Ok(ok(EffectView::new(&caller, &services.replays.replay(&caller, &id).await?)))
}

/// Adds a note to the call's evidence.
///
/// Requires `actions:resolve`, and cannot be done by whoever made the call.
#[utoipa::path(post, path = "/actions/effects/{id}/notes", request_body = Note, responses((status = OK, body = Success<EffectView>)))]
async fn add_note(
    State(services): Services<InvokeServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::Resolve>>,
) -> Result<Response> {
    let note = Note::from_value(body)?;
    Ok(ok(EffectView::new(&caller, &services.investigations.add_note(&caller, &id, &note).await?)))
}
