//! Routes for approval policies.

use writ_domain::fields::Patch;
use writ_domain::policy::{Decision, Evaluation, Policy, PolicyWrite, Voter};
use writ_domain::reach::Reach;
use writ_domain::rule::{self, from_text};
use writ_engine::Error;

use super::prelude::*;
use crate::http::success::{Deleted, Pagination, deleted, paginated};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(create_policy, list_policies))
        .routes(routes!(get_policy, update_policy, delete_policy))
        .routes(routes!(list_policy_versions))
        .routes(routes!(get_policy_version))
        .routes(routes!(evaluate_policies))
        .routes(routes!(list_approvers))
}

#[derive(Serialize, ToSchema)]
struct PolicyView {
    #[serde(flatten)]
    policy: Policy,
    /// Why the policy never matches, if it cannot.
    warnings: Vec<String>,
}

impl PolicyView {
    fn new(policy: Policy, reach: &Reach) -> Self {
        let warnings = reach.policy_warnings(&policy.terms);
        Self { policy, warnings: warnings.into_iter().map(|warning| warning.message).collect() }
    }
}

#[derive(Serialize, ToSchema)]
struct Evaluated {
    #[serde(flatten)]
    decision: Decision,
    /// Says so if `agentId` is the principal of no key.
    warnings: Vec<String>,
}

/// Makes a policy.
///
/// Requires `policies:write`.
#[utoipa::path(post, path = "/approval-policies", request_body = PolicyWrite, responses((status = CREATED, body = Success<PolicyView>)))]
async fn create_policy(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::WritePolicies>>,
) -> Result<Response> {
    let policy = admin.policies.create(&caller, &PolicyWrite::from_value(body)?).await?;
    Ok(created(PolicyView::new(policy, &admin.policies.subjects(&caller).await?.reach())))
}

/// Lists the policies in the order in which they are tried.
///
/// Requires `policies:read`.
#[utoipa::path(get, path = "/approval-policies", params(Cursor, ("actionName" = Option<String>, Query)), responses((status = OK, body = Success<Vec<PolicyView>>)))]
async fn list_policies(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadPolicies>>,
    query: Query,
) -> Result<Response> {
    let (from, action) = query.read(|fields| {
        (Cursor::read(fields), fields.optional("actionName", rule::text(1..=100)))
    })?;
    let policies = admin.policies.list(&caller, action.as_deref()).await?;
    let subjects = admin.policies.subjects(&caller).await?;
    let reach = subjects.reach();
    Ok(from.list(policies.into_iter().map(|policy| PolicyView::new(policy, &reach))))
}

/// Gets a policy by id or name.
///
/// Requires `policies:read`.
#[utoipa::path(get, path = "/approval-policies/{id}", responses((status = OK, body = Success<PolicyView>)))]
async fn get_policy(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadPolicies>>,
    Segment(id): Segment,
) -> Result<Response> {
    let policy = admin.policies.get(&caller, &id).await?;
    Ok(ok(PolicyView::new(policy, &admin.policies.subjects(&caller).await?.reach())))
}

/// Changes the given fields of a policy.
///
/// A condition that is null is removed. Requires `policies:write`.
#[utoipa::path(patch, path = "/approval-policies/{id}", request_body = Object, responses((status = OK, body = Success<PolicyView>)))]
async fn update_policy(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::WritePolicies>>,
) -> Result<Response> {
    let policy = admin.policies.update(&caller, &id, &Patch::from_value(body)?).await?;
    Ok(ok(PolicyView::new(policy, &admin.policies.subjects(&caller).await?.reach())))
}

/// Deletes a policy.
///
/// Its versions stay. Requires `policies:write`.
#[utoipa::path(delete, path = "/approval-policies/{id}", responses((status = OK, body = Success<Deleted>)))]
async fn delete_policy(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    Edit(caller, _): Edit<Permit<can::WritePolicies>>,
) -> Result<Response> {
    Ok(deleted(admin.policies.delete(&caller, &id).await?))
}

/// Lists a policy's versions, newest first.
///
/// Requires `policies:read`.
#[utoipa::path(
    get, path = "/approval-policies/{id}/versions",
    params(("limit" = Option<u8>, Query), ("cursor" = Option<String>, Query), ("before" = Option<u32>, Query, description = "Only versions below this")),
    responses((status = OK, body = Success<Vec<Policy>>))
)]
async fn list_policy_versions(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadPolicies>>,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let (limit, before) = query.read(|fields| {
        let [before, cursor] = ["before", "cursor"]
            .map(|name| fields.optional(name, from_text(rule::integer(1..=u32::MAX))));
        (
            fields.optional("limit", from_text(rule::integer(1..=100))).unwrap_or(100),
            before.or(cursor),
        )
    })?;
    let mut versions = admin.policies.versions(&caller, &id).await?;
    versions.retain(|policy| before.is_none_or(|before| policy.version < before));
    versions.truncate(limit);
    let next = versions.last().map(|oldest| oldest.version).filter(|version| *version > 1);
    Ok(paginated(versions, Some(Pagination::before(limit, next))))
}

/// Gets one version of a policy, even of a deleted policy.
///
/// Requires `policies:read`.
#[utoipa::path(get, path = "/approval-policies/{id}/versions/{number}", responses((status = OK, body = Success<Policy>)))]
async fn get_policy_version(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadPolicies>>,
    Segment((id, number)): Segment<(String, u32)>,
) -> Result<Response> {
    let found = admin
        .policies
        .versions(&caller, &id)
        .await?
        .into_iter()
        .find(|policy| policy.version == number);
    Ok(ok(found.ok_or_else(|| Error::not_found("policy version", &number.to_string()))?))
}

/// Shows what the policies would decide.
///
/// Nothing is stored or sent. Requires `policies:read`.
#[utoipa::path(post, path = "/approval-policies/evaluate", request_body = Evaluation, responses((status = OK, body = Success<Evaluated>)))]
async fn evaluate_policies(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::ReadPolicies>>,
) -> Result<Response> {
    let asked = Evaluation::from_value(body)?;
    let agent = asked.agent_id.clone();
    let decision = admin.policies.evaluate(&caller, asked).await?;
    let subjects = admin.policies.subjects(&caller).await?;
    let warnings =
        agent.and_then(|name| subjects.reach().principal_warning(&name)).into_iter().collect();
    Ok(ok(Evaluated { decision, warnings }))
}

/// Lists the principals that have a key that can vote, with their groups.
///
/// Requires `policies:read`.
#[utoipa::path(get, path = "/approvers", params(Cursor), responses((status = OK, body = Success<Vec<Voter>>)))]
async fn list_approvers(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadPolicies>>,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.policies.voters(&caller).await?))
}
