//! Routes for the log of calls.

use std::collections::BTreeMap;

use jiff::Timestamp;

use serde_json::value::RawValue;
use writ_domain::access::Client;
use writ_domain::id::{ActionId, ApprovalId, InvocationId, VersionId};
use writ_domain::impact::Impact;
use writ_domain::invocation::{
    Grade, Input, Links, ReadBackStatus, RejectionReason, Resolution, Status,
};
use writ_domain::policy::Decision;
use writ_domain::reply::Reply;
use writ_engine::PageRequest;
use writ_engine::calls::{Call, CallFilter};

use super::prelude::*;
use crate::http::success::page;

pub fn api() -> Router<InvokeServices> {
    Router::new()
        .routes(routes!(list_invocations))
        .routes(routes!(list_invocations_of))
        .routes(routes!(get_invocation))
        .routes(routes!(resolve_invocation))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InvocationView<'a> {
    id: InvocationId,
    action_id: ActionId,
    action_name: &'a str,
    action_version_id: VersionId,
    principal: &'a str,
    end_user_id: Option<&'a str>,
    /// The program whose access token made it. Null for a key.
    client: Option<&'a Client>,
    #[schema(value_type = Value)]
    input: &'a Input,
    /// Present when `input` is masked, and so is not what the provider was sent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    masked: bool,
    /// What the receipt's digest of the input starts with. Of a masked input, only whoever made the call gets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    input_salt: Option<&'a str>,
    /// Present once its input, reply, lookups and notes have been erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    erased_at: Option<Timestamp>,
    status: Status,
    /// Null for an action that is not governed.
    grade: Option<Grade>,
    pending_approval: bool,
    approval_id: Option<ApprovalId>,
    /// The call's id again, if it is governed.
    effect_id: Option<InvocationId>,
    response_status: Option<u16>,
    response_headers: Option<&'a BTreeMap<String, String>>,
    /// The reply as text.
    body: Option<&'a str>,
    /// `base64` when the reply is not text.
    body_encoding: Option<&'static str>,
    /// The reply parsed, if it is JSON and whole.
    #[schema(value_type = Value)]
    output: Option<Box<RawValue>>,
    /// What a tool's result holds beside `body`, such as images, as MCP's content blocks.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    #[schema(required = false)]
    attachments: &'a [serde_json::Value],
    truncated: bool,
    /// Whether it is `truncated` because the body was dropped: it broke off or could not be decoded.
    unreadable: bool,
    error: Option<&'a str>,
    rejection_reason: Option<RejectionReason>,
    read_back: Option<ReadBackStatus>,
    /// Present while a read-back has yet to give the call its output.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    output_pending: bool,
    impact: &'a [Impact],
    decision: &'a Decision,
    approvers: &'a [String],
    /// Whether this is an earlier call that the request repeated.
    replayed: bool,
    /// A compact JWS, once a governed call has an outcome.
    receipt: Option<&'a str>,
    #[serde(flatten)]
    links: &'a Links,
    duration_ms: Option<u64>,
    created_at: Timestamp,
    completed_at: Option<Timestamp>,
}

impl<'a> From<&'a Call> for InvocationView<'a> {
    fn from(call: &'a Call) -> Self {
        let (record, reply) = (&call.record, call.reply.as_ref());
        let status = record.state().status();
        Self {
            id: record.id,
            action_id: record.action.id,
            action_name: &record.action.name,
            action_version_id: record.action.version_id,
            principal: &record.caller.principal,
            end_user_id: record.caller.end_user.as_deref(),
            client: record.caller.client.as_deref(),
            input: &call.input,
            masked: record.privacy.is_masked(),
            input_salt: call.input_salt(),
            erased_at: record.privacy.erased_at(),
            status,
            grade: record.grade(),
            pending_approval: status == Status::PendingApproval,
            approval_id: record.approval_id(),
            effect_id: record.governed.then_some(record.id),
            response_status: reply.map(|reply| reply.status),
            response_headers: reply.map(|reply| &reply.headers),
            body: reply.map(|reply| reply.body.as_str()),
            body_encoding: reply.and_then(|reply| reply.base64.then_some("base64")),
            output: reply.and_then(Reply::output),
            attachments: reply.map_or(&[], |reply| &reply.attachments),
            truncated: reply.is_some_and(|reply| reply.truncated),
            unreadable: reply.is_some_and(|reply| reply.unreadable),
            error: record.state().error(),
            rejection_reason: record.state().rejection_reason(),
            read_back: record.read_back().map(|plan| plan.status),
            output_pending: record.awaits_output(),
            impact: &record.impact,
            decision: &record.decision,
            approvers: &record.approvers,
            replayed: call.is_repeat,
            receipt: record.receipt(),
            links: &record.links,
            duration_ms: record.attempts().last().and_then(|attempt| attempt.duration_ms),
            created_at: record.created_at(),
            completed_at: record.completed_at(),
        }
    }
}

impl Query {
    pub(super) fn calls(self) -> Result<(CallFilter, PageRequest)> {
        self.read(|fields| (CallFilter::read(fields), PageRequest::read(fields)))
    }
}

/// Lists the calls, newest first.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/actions/invocations", params(CallFilter, PageRequest), responses((status = OK, body = Success<Vec<InvocationView>>)))]
async fn list_invocations(
    State(services): Services<InvokeServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    query: Query,
) -> Result<Response> {
    let (filter, wanted) = query.calls()?;
    let found = services.log.list(&caller, &filter, &wanted).await?;
    Ok(offload(found.size(Call::size), || page(&found, InvocationView::from)).await)
}

/// Lists one action's calls, newest first.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/actions/{ref}/invocations", params(CallFilter, PageRequest), responses((status = OK, body = Success<Vec<InvocationView>>)))]
async fn list_invocations_of(
    State(services): Services<InvokeServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    Segment(action): Segment,
    query: Query,
) -> Result<Response> {
    let (filter, wanted) = query.calls()?;
    let filter = CallFilter { action: Some(action), ..filter };
    let found = services.log.list(&caller, &filter, &wanted).await?;
    Ok(offload(found.size(Call::size), || page(&found, InvocationView::from)).await)
}

/// Gets a call.
///
/// With `waitSeconds`, it waits that long for an outcome. Reading another principal's requires
/// `actions:read`.
#[utoipa::path(get, path = "/actions/invocations/{id}", params(("waitSeconds" = Option<u32>, Query)), responses((status = OK, body = Success<InvocationView>)))]
async fn get_invocation(
    State(services): Services<InvokeServices>,
    Auth(caller): Auth,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let found = services.log.get(&caller, &id, query.wait()?).await?;
    Ok(offload(found.size(), || ok(InvocationView::from(&found))).await)
}

/// Records the outcome of an `unknown` call, as a person has found it.
///
/// Requires `actions:resolve`, and cannot be done by whoever made the call.
#[utoipa::path(post, path = "/actions/invocations/{id}/resolve", request_body = Resolution, responses((status = OK, body = Success<InvocationView>)))]
async fn resolve_invocation(
    State(services): Services<InvokeServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::Resolve>>,
) -> Result<Response> {
    let resolution = Resolution::from_value(body)?;
    Ok(ok(InvocationView::from(&services.investigations.resolve(&caller, &id, &resolution).await?)))
}
