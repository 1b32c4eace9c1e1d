//! Routes for approval requests and votes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;
use writ_domain::access::Client;
use writ_domain::adapter::Fact;
use writ_domain::approval::{
    ApprovalKind, ApprovalStatus, Ballot, Choice, DecisionOrigin, NewApproval, Vote,
};
use writ_domain::connection::Account;
use writ_domain::id::{ActionId, ApprovalId, ChangeId, InvocationId, VersionId};
use writ_domain::impact::Impact;
use writ_domain::invocation::Links;
use writ_domain::lookup::Lookups;
use writ_domain::policy::{Decision, Quorum};
use writ_domain::request::ShownRequest;
use writ_engine::PageRequest;
use writ_engine::approvals::ApprovalFilter;
use writ_engine::inbox::ApprovalDetail;

use super::invocations::InvocationView;
use super::prelude::*;
use crate::http::success::page;

pub fn api() -> Router<ApproveServices> {
    Router::new()
        .routes(routes!(request_approval, list_approvals))
        .routes(routes!(get_approval))
        .routes(routes!(reveal))
        .routes(routes!(approve))
        .routes(routes!(deny))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ApprovalView<'a> {
    id: ApprovalId,
    kind: ApprovalKind,
    status: ApprovalStatus,
    /// Why it cannot be approved now, why it was cancelled, or why its approved call was not sent.
    obstacle: Option<&'a str>,
    title: &'a str,
    description: Option<&'a str>,
    payload: Option<Payload<'a>>,
    /// Present when a mask hides any of it. While it is pending, whoever may decide it can reveal that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    masked: bool,
    invocation_id: Option<InvocationId>,
    /// The change to configuration that it is for, which has its steps and its replay.
    change_id: Option<ChangeId>,
    /// The principal that asked.
    requested_by: &'a str,
    /// The groups of the key that asked.
    requester_groups: &'a BTreeSet<String>,
    end_user_id: Option<&'a str>,
    /// The program whose access token asked. Null for a key.
    client: Option<&'a Client>,
    decision: &'a Decision,
    /// The fewest that could pass it. It rises if a vote leaves another policy's approvers still to ask.
    required_approvals: usize,
    approved_count: usize,
    /// Who must approve, and how many of them have. Empty if anyone may.
    approvers: Vec<QuorumView<'a>>,
    votes: &'a [Vote],
    decision_origin: Option<DecisionOrigin>,
    #[serde(flatten)]
    links: &'a Links,
    created_at: Timestamp,
    expires_at: Timestamp,
    decided_at: Option<Timestamp>,
    /// Set when a restore closed it as `expired`, since its call may have been sent before that.
    warning: Option<&'static str>,
}

/// One policy's approvers, with their approvals so far.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct QuorumView<'a> {
    #[serde(flatten)]
    quorum: &'a Quorum,
    approved_count: usize,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Payload<'a> {
    Call(BoundCall<'a>),
    FreeForm(&'a Value),
}

/// The exact call that an approval is for.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct BoundCall<'a> {
    action_id: ActionId,
    action_name: &'a str,
    action_version_id: VersionId,
    #[schema(value_type = Value)]
    input: &'a writ_domain::invocation::Input,
    end_user_id: Option<&'a str>,
    impact: &'a [Impact],
    /// With its secret slots empty.
    request: &'a ShownRequest,
    /// The connected account that it acts on.
    account: Option<&'a Account>,
    /// What its adapter read at the provider.
    review: &'a [Fact],
    /// What its lookups gave, and when. Null for the agent that asked, unless it has `actions:read`.
    lookups: Option<&'a Lookups>,
    /// When the review was read. Null if it is empty.
    review_read_at: Option<Timestamp>,
    /// What an approving vote names. It goes up when a change in the review voids earlier votes.
    review_version: Option<u32>,
}

impl<'a> From<&'a ApprovalDetail> for ApprovalView<'a> {
    fn from(detail: &'a ApprovalDetail) -> Self {
        let ApprovalDetail { approval, call, lookups } = detail;
        let end_user_id = approval.requested_by.end_user.as_deref();
        let bound = call.as_ref().map(|(call, request)| BoundCall {
            action_id: call.record.action.id,
            action_name: &call.record.action.name,
            action_version_id: call.record.action.version_id,
            input: &call.input,
            end_user_id,
            impact: &call.record.impact,
            request,
            account: call.record.account.as_ref(),
            review: &call.review,
            lookups: lookups.as_ref(),
            review_read_at: (!call.review.is_empty()).then(|| call.record.facts_read_at()),
            review_version: (!call.review.is_empty()).then_some(approval.review_version),
        });
        let tally = approval.tally();
        Self {
            id: approval.id,
            kind: approval.kind,
            status: approval.status,
            obstacle: approval.obstacle.as_deref(),
            title: &approval.title,
            description: approval.description.as_deref(),
            payload: bound.map(Payload::Call).or(approval.payload.as_ref().map(Payload::FreeForm)),
            masked: detail.is_masked(),
            invocation_id: approval.invocation_id(),
            change_id: approval.change_id(),
            requested_by: &approval.requested_by.principal,
            requester_groups: &approval.requested_by.groups,
            end_user_id,
            client: approval.requested_by.client.as_deref(),
            decision: &approval.decision,
            required_approvals: tally.required(),
            approved_count: tally.approvers().len(),
            approvers: tally
                .quorums()
                .map(|(quorum, approved_count)| QuorumView { quorum, approved_count })
                .collect(),
            votes: &approval.votes,
            decision_origin: approval.decided.map(|(_, origin)| origin),
            links: &approval.links,
            created_at: approval.id.0.time(),
            expires_at: approval.expires_at,
            decided_at: approval.decided.map(|(at, _)| at),
            warning: call.as_ref().and_then(|(call, _)| approval.restore_warning(&call.record)),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Voted<'a> {
    approval: ApprovalView<'a>,
    /// Null for a free-form request or a change.
    invocation: Option<InvocationView<'a>>,
}

fn voted(detail: &ApprovalDetail) -> Response {
    ok(Voted {
        approval: detail.into(),
        invocation: detail.call.as_ref().map(|(call, _)| call.into()),
    })
}

/// Asks for approval of something other than a call.
///
/// Requires `approvals:write`.
#[utoipa::path(post, path = "/approvals", request_body = NewApproval, responses((status = CREATED, body = Success<ApprovalView>)))]
async fn request_approval(
    State(services): Services<ApproveServices>,
    Edit(caller, body): Edit<Permit<can::RequestApprovals>>,
) -> Result<Response> {
    let asked = NewApproval::from_value(body)?;
    Ok(created(ApprovalView::from(&services.inbox.request(&caller, asked).await?)))
}

/// Lists approvals, newest first.
///
/// Requires `approvals:read`.
#[utoipa::path(
    get, path = "/approvals",
    params(PageRequest, ApprovalFilter),
    responses((status = OK, body = Success<Vec<ApprovalView>>))
)]
async fn list_approvals(
    State(services): Services<ApproveServices>,
    Auth(caller): Auth<Permit<can::ReadApprovals>>,
    query: Query,
) -> Result<Response> {
    let (filter, wanted) =
        query.read(|fields| (ApprovalFilter::read(fields), PageRequest::read(fields)))?;
    let found = services.inbox.list(&caller, &filter, &wanted).await?;
    Ok(offload(found.size(ApprovalDetail::size), || page(&found, ApprovalView::from)).await)
}

/// Gets an approval.
///
/// With `waitSeconds`, it waits that long for a decision. Reading another principal's requires
/// `approvals:read`.
#[utoipa::path(get, path = "/approvals/{id}", params(("waitSeconds" = Option<u32>, Query)), responses((status = OK, body = Success<ApprovalView>)))]
async fn get_approval(
    State(services): Services<ApproveServices>,
    Auth(caller): Auth,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let found = services.inbox.get(&caller, &id, query.wait()?).await?;
    Ok(offload(found.size(), || ok(ApprovalView::from(&found))).await)
}

/// Reveals the masked values of a pending approval.
///
/// Only those who may vote on it can do this, and the audit log records it.
#[utoipa::path(post, path = "/approvals/{id}/reveal", responses((status = OK, body = Success<ApprovalView>)))]
async fn reveal(
    State(services): Services<ApproveServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::Decide>>,
) -> Result<Response> {
    <()>::from_value(body)?;
    let found = services.reveals.reveal(&caller, &id).await?;
    Ok(offload(found.size(), || ok(ApprovalView::from(&found))).await)
}

/// Votes to approve.
///
/// The vote is refused if the call could not be sent now, and the last vote that is needed queues
/// the call. Requires `approvals:decide`. If the policies name approvers, only they may vote.
/// Whoever made the request cannot, unless a policy asks for their own confirmation.
#[utoipa::path(post, path = "/approvals/{id}/approve", request_body = Ballot, responses((status = OK, body = Success<Voted>)))]
async fn approve(
    State(services): Services<ApproveServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::Decide>>,
) -> Result<Response> {
    let ballot = Ballot::from_value(body)?;
    Ok(voted(&services.inbox.vote(&caller, &id, Choice::Approve, ballot).await?))
}

/// Denies a request, so that its call is never sent.
///
/// Requires `approvals:decide`. If the policies name approvers, only they may vote. Whoever made
/// the request cannot, unless a policy asks for their own confirmation.
#[utoipa::path(post, path = "/approvals/{id}/deny", request_body = Ballot, responses((status = OK, body = Success<Voted>)))]
async fn deny(
    State(services): Services<ApproveServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::Decide>>,
) -> Result<Response> {
    let ballot = Ballot::from_value(body)?;
    Ok(voted(&services.inbox.vote(&caller, &id, Choice::Deny, ballot).await?))
}
