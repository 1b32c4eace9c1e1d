//! Routes for changes of many items, their history and their replays.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::RawValue;
use writ_domain::change::{
    BacktestReport, ChangeRequest, ChangeSummary, PlanReport, Sections, Step,
};
use writ_domain::rule::{self, from_text};
use writ_domain::sizes;
use writ_engine::PageRequest;
use writ_engine::changes::ChangeDetails;
use writ_engine::identity::Caller;
use writ_engine::proposals::{DryRun, Part, Submitted};

use super::prelude::*;
use crate::http::success::page;

/// Leaves room in a reply for the rest of the plan and for a page of its replay.
const MAX_STEPS_SIZE: usize = sizes::PAGE / 2;

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(submit_change, list_changes))
        .routes(routes!(send_part))
        .routes(routes!(get_change))
        .routes(routes!(list_steps))
        .routes(routes!(get_replay))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ChangeView<'a> {
    #[serde(flatten)]
    summary: &'a ChangeSummary,
    environment: &'a str,
    #[schema(value_type = Vec<Step>)]
    steps: Vec<Box<RawValue>>,
    /// Where the steps go on, if they are too many for one reply.
    next_steps_cursor: Option<String>,
    #[serde(flatten)]
    report: &'a PlanReport,
    /// In a dry run's answer, the first page. Otherwise all that has been found so far, with the
    /// first 100 changed calls.
    replay: Option<BacktestReport>,
    /// In a dry run's answer, the scopes that applying takes and the key lacks, each with a step.
    #[serde(skip_serializing_if = "Option::is_none")]
    lacks: Option<BTreeMap<&'a str, String>>,
    /// In a dry run's answer, whether it would wait for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    needs_approval: Option<bool>,
    /// In a dry run's answer, how many waiting calls could then not be sent. Takes `approvals:read`.
    #[serde(skip_serializing_if = "Option::is_none")]
    voided_calls: Option<usize>,
}

async fn view(
    admin: &AdminServices,
    caller: &Caller,
    id: &str,
    wait: Duration,
    dry_run: Option<DryRun>,
) -> Result<Response> {
    let (summary, ChangeDetails { steps, report }) = &admin.history.get(caller, id, wait).await?;
    let (needs_approval, voided_calls) =
        dry_run.as_ref().map(|its| (its.needs_approval, its.voided_calls)).unzip();
    let (lacks, replay) = match dry_run {
        Some(DryRun { lacks, backtest, .. }) => (Some(lacks), backtest),
        None => (None, admin.history.backtest_summary(caller, summary).await?),
    };
    let write = || {
        let (steps, pagination) = Cursor::default().cut_to(MAX_STEPS_SIZE, steps);
        ok(ChangeView {
            summary,
            environment: caller.environment(),
            steps,
            next_steps_cursor: pagination.and_then(|pagination| pagination.next_cursor),
            report,
            replay,
            lacks,
            needs_approval,
            voided_calls: voided_calls.flatten(),
        })
    };
    Ok(offload(HEAVY, write).await)
}

/// Plans a change and, unless it is a dry run, applies it whole or has it wait for approval.
///
/// Requires `actions:read`, the scope to read each section, and to apply it the scopes of its
/// steps.
#[utoipa::path(
    post, path = "/changes", request_body = ChangeRequest,
    responses(
        (status = OK, body = Success<ChangeView>, description = "It is `planned` or `applied`"),
        (status = ACCEPTED, body = Success<ChangeView>, description = "It is `pending_approval` or `applying`")
    )
)]
async fn submit_change(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::ReadActions>, { sizes::CHANGE_REQUEST }>,
) -> Result<Response> {
    let request = ChangeRequest::from_value(body)?;
    let Submitted { id, dry_run } = admin.proposals.submit(&caller, request).await?;
    view(&admin, &caller, &id.to_string(), Duration::ZERO, dry_run).await
}

/// Keeps some of a change's items for an hour, for a change that names them in `parts`.
///
/// Requires `actions:read`.
#[utoipa::path(post, path = "/changes/parts", request_body = Sections, responses((status = CREATED, body = Success<Part>)))]
async fn send_part(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::ReadActions>, { sizes::CHANGE_REQUEST }>,
) -> Result<Response> {
    Ok(created(admin.proposals.parts.put(&caller, &Sections::from_value(body)?).await?))
}

/// Lists the changes, newest first.
///
/// Requires `audit:read`.
#[utoipa::path(get, path = "/changes", params(PageRequest), responses((status = OK, body = Success<Vec<ChangeSummary>>)))]
async fn list_changes(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadAudit>>,
    query: Query,
) -> Result<Response> {
    Ok(page(&admin.history.list(&caller, &query.read(PageRequest::read)?).await?, |change| change))
}

/// Gets a change.
///
/// With `waitSeconds`, it waits that long for the change to end. Reading another principal's
/// requires `audit:read`, or `approvals:read` if it has an approval.
#[utoipa::path(get, path = "/changes/{id}", params(("waitSeconds" = Option<u32>, Query)), responses((status = OK, body = Success<ChangeView>)))]
async fn get_change(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    view(&admin, &caller, &id, query.wait()?, None).await
}

/// Lists a change's steps, for whoever may read the change.
#[utoipa::path(get, path = "/changes/{id}/steps", params(Cursor), responses((status = OK, body = Success<Vec<Step>>)))]
async fn list_steps(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let from = query.read(Cursor::read)?;
    let (_, details) = admin.history.get(&caller, &id, Duration::ZERO).await?;
    Ok(offload(HEAVY, || from.list(details.steps)).await)
}

/// Gets one page of a change's replay, which is computed when it is first asked for.
///
/// Requires the right to read the change, and `actions:read`.
#[utoipa::path(
    get, path = "/changes/{id}/replay",
    params(("cursor" = Option<String>, Query, description = "The `nextCursor` of the page before")),
    responses((status = OK, body = Success<BacktestReport>))
)]
async fn get_replay(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let cursor =
        query.read(|fields| fields.optional("cursor", from_text(rule::integer(1..=1 << 30))))?;
    Ok(ok(admin.proposals.backtests.page(&caller, &id, cursor.unwrap_or(1)).await?))
}
