//! Routes for limits.

use writ_domain::limit::{LimitChange, NewLimit};
use writ_domain::reach::Reach;
use writ_domain::rule;
use writ_engine::ledger::{Bucket, Count, Usage};

use super::prelude::*;
use crate::http::extract::include_archived;

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(create_limit, list_limits))
        .routes(routes!(list_counts))
        .routes(routes!(get_limit, update_limit, archive_limit))
}

#[derive(Serialize, ToSchema)]
struct LimitView {
    #[serde(flatten)]
    limit: Usage,
    /// Where the limit holds nothing back, holds everything back, or can be evaded.
    warnings: Vec<String>,
}

impl LimitView {
    fn new(limit: Usage, reach: &Reach) -> Self {
        let warnings = reach.limit_warnings(&limit.terms);
        Self { limit, warnings: warnings.into_iter().map(|warning| warning.message).collect() }
    }
}

#[derive(Serialize, ToSchema)]
struct ArchivedLimit {
    #[serde(flatten)]
    limit: Usage,
    deleted: bool,
}

/// Makes a limit, or restores an archived one with the same terms and its count.
///
/// Requires `impact-limits:write`.
#[utoipa::path(post, path = "/impact-limits", request_body = NewLimit, responses((status = CREATED, body = Success<LimitView>)))]
async fn create_limit(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::WriteLimits>>,
) -> Result<Response> {
    let limit = admin.limits.create(&caller, &NewLimit::from_value(body)?).await?;
    Ok(created(LimitView::new(limit, &admin.policies.subjects(&caller).await?.reach())))
}

/// Lists the limits and how full each is.
///
/// Requires `impact-limits:read`.
#[utoipa::path(get, path = "/impact-limits", params(Cursor, Bucket, ("includeArchived" = Option<bool>, Query)), responses((status = OK, body = Success<Vec<LimitView>>)))]
async fn list_limits(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadLimits>>,
    query: Query,
) -> Result<Response> {
    let (from, with_archived, bucket) = query
        .read(|fields| (Cursor::read(fields), include_archived(fields), Bucket::read(fields)))?;
    let limits = admin.limits.list(&caller, with_archived, &bucket).await?;
    let subjects = admin.policies.subjects(&caller).await?;
    let reach = subjects.reach();
    Ok(from.list(limits.into_iter().map(|limit| LimitView::new(limit, &reach))))
}

/// Gets a limit by id or name.
///
/// Requires `impact-limits:read`.
#[utoipa::path(get, path = "/impact-limits/{id}", params(Bucket), responses((status = OK, body = Success<LimitView>)))]
async fn get_limit(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadLimits>>,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let limit = admin.limits.get(&caller, &id, &query.read(Bucket::read)?).await?;
    Ok(ok(LimitView::new(limit, &admin.policies.subjects(&caller).await?.reach())))
}

/// Lists a limit's counts that hold anything, fullest first.
///
/// Requires `impact-limits:read`.
#[utoipa::path(get, path = "/impact-limits/{id}/counts", params(Cursor, Bucket, ("limit" = Option<usize>, Query, description = "Only this many of the fullest.", minimum = 1)), responses((status = OK, body = Success<Vec<Count>>)))]
async fn list_counts(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadLimits>>,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let (from, bucket, max) = query.read(|fields| {
        let max = fields.optional("limit", rule::from_text(rule::integer(1..=1 << 31)));
        (Cursor::read(fields), Bucket::read(fields), max.unwrap_or(usize::MAX))
    })?;
    Ok(from.list(admin.limits.counts(&caller, &id, &bucket).await?.into_iter().take(max)))
}

/// Changes a limit's name or amount.
///
/// Requires `impact-limits:write`.
#[utoipa::path(patch, path = "/impact-limits/{id}", request_body = LimitChange, responses((status = OK, body = Success<LimitView>)))]
async fn update_limit(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    Edit(caller, body): Edit<Permit<can::WriteLimits>>,
) -> Result<Response> {
    let limit = admin.limits.update(&caller, &id, &LimitChange::from_value(body)?).await?;
    Ok(ok(LimitView::new(limit, &admin.policies.subjects(&caller).await?.reach())))
}

/// Archives a limit, so that it applies to no later call.
///
/// Requires `impact-limits:write`.
#[utoipa::path(delete, path = "/impact-limits/{id}", responses((status = OK, body = Success<ArchivedLimit>)))]
async fn archive_limit(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    Edit(caller, _): Edit<Permit<can::WriteLimits>>,
) -> Result<Response> {
    Ok(ok(ArchivedLimit { limit: admin.limits.archive(&caller, &id).await?, deleted: true }))
}
