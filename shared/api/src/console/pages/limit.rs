//! One limit: every count that it keeps, and its use over time.

use writ_domain::invocation::Invocation;
use writ_domain::limit::{Limit, LimitScope, describe};
use writ_engine::PageRequest;
use writ_engine::calls::CallFilter;
use writ_engine::ledger::{Bucket, Count};

use super::chart::{self, Series};
use super::limits::{self, holder};
use super::named::NamedActions;
use super::prelude::*;
use crate::console::params::Params;

/// With the one that tells whether there are more, this is two of the store's batches.
const CALLS_CHARTED: usize = 999;

pub async fn show(context: Arc<PageContext>) -> Result<Page> {
    let (reader, service) = (&context.caller.permit()?, &context.services.limits);
    let limit = service.terms(reader, &context.id).await?;
    let actions = NamedActions::read(&context, Vec::from_iter(limit.action)).await?;
    let action = limit.action.and_then(|id| actions.name(id));
    let (now, owner) = if limits::has_many_counts(&limit.terms(None)) {
        counts(&context, reader, &limit).await?
    } else {
        let usage = service.get(reader, &context.id, &Bucket::default()).await?;
        (html! { section.card { (limits::usage(html! { "Now" }, &usage, context.now)) } }, None)
    };
    let about = html! {
        (limit.quantity(limit.amount)) " " (describe(limit.span, limit.scope, limit.per.as_ref()))
        @if let (Some(id), Some(name)) = (limit.action, action) {
            ", on " (link::<can::ReadActions>(&context, &format!("/console/actions/{id}"), name))
        }
        ". " (history_link(&context, limit.id))
    };
    let over_time = match context.query.get("cursor").filter(|cursor| *cursor != "0") {
        Some(_) => html! {},
        None => over_time(&context, &limit, owner).await?,
    };
    let body = html! {
        (back::<can::ReadLimits>(&context, "/console/limits", "Limits"))
        (heading(line(&limit.name), about, html! { @if limit.archived { (badge(Tone::Bad, "Archived")) } }))
        (over_time)
        (now)
    };
    Ok(Page::new(&limit.name, body))
}

/// The counts that the search finds, and the agent or end user that it names exactly.
async fn counts(
    context: &PageContext,
    reader: &Permit<can::ReadLimits>,
    limit: &Limit,
) -> Result<(Markup, Option<String>)> {
    let (service, typed) = (&context.services.limits, context.query.get("q"));
    let form = search_form(context, "Agent, end user or value", "Search counts");
    let (all, is_whole) = match service.counts(reader, &context.id, &Bucket::default()).await {
        Err(Error::Conflict(_)) if typed.is_some() => {
            let has_both = limit.scope != LimitScope::Environment && limit.per.is_some();
            let [owner, value] =
                match typed.filter(|_| has_both).and_then(|it| it.split_once(", ")) {
                    Some((owner, value)) => [Some(owner), Some(value)],
                    None => [typed, typed],
                }
                .map(|text| text.map(str::to_owned));
            let exact = Bucket { principal: owner.clone(), end_user_id: owner, value };
            (service.counts(reader, &context.id, &exact).await?, false)
        }
        Err(Error::Conflict(_)) => (Vec::new(), false),
        all => (all?, true),
    };
    let search = Search::of(context);
    let named =
        all.iter().map(|its| (holder(limit.scope, its.bucket.as_deref(), its.value.as_ref()), its));
    let mut found: Vec<_> = named.filter(|(name, _)| search.finds([name.as_str()])).collect();
    let is_named = |its: &Count| typed.is_some() && its.bucket.as_deref() == typed;
    found.sort_by_key(|(_, its)| !is_named(its));
    let owner =
        found.first().filter(|(_, its)| is_named(its)).and_then(|(_, its)| its.bucket.clone());

    let slice = Slice::of(context, found.len())?;
    let used = found.iter().fold(0, |sum: u64, (_, its)| sum.saturating_add(its.used));
    let full = found.iter().filter(|(_, its)| its.available == 0).count();
    let none = match (is_whole, search.is_empty()) {
        (false, _) => empty(
            Icon::Search,
            "Too many counts to list",
            "Search for one by its exact name or value, or by both with a comma between.",
        ),
        (true, false) => no_match("count", &context.path),
        (true, true) => {
            empty(Icon::Scale, "Nothing is counted now", "A count appears with its first call.")
        }
    };
    let about = format!(
        "{} with {} used in all, and {} full",
        count(found.len(), "count"),
        limit.quantity(used),
        number(full)
    );
    let markup = html! {
        (card("Counts", about, html! {
            (form)
            @if slice.rows(&found).is_empty() { (no_rows(&context.query, None, none)) }
            @else { ul.rows { @for (name, its) in slice.rows(&found) { (row(context, limit, name, its)) } } }
        }))
        (slice.pager(context))
    };
    Ok((markup, owner))
}

fn row(context: &PageContext, limit: &Limit, name: &str, count: &Count) -> Markup {
    let content = html! {
        strong { (line(name)) }
        span.amount { (limit.quantity(count.used)) }
        span.whole { (meter(limit.amount, &[(limits::fullness(count.available, limit.amount), count.used)])) }
        (limits::resets(limit.span, count.resets_at, context.now))
        span.quiet.end { (limit.quantity(count.available)) " left" }
    };
    html! {
        li.count {
            @match &count.bucket {
                Some(owner) => a href=(query_link(&context.path, "q", owner)) { (content) },
                None => .row { (content) },
            }
        }
    }
}

/// What calls took from the limit, or from one owner's counts. A count is kept only for its own
/// period, so this is read from the calls.
async fn over_time(context: &PageContext, limit: &Limit, owner: Option<String>) -> Result<Markup> {
    let Ok(reader) = context.caller.permit() else {
        return Ok(card("Use over time", "", needs(can::ReadActions::SCOPE)));
    };
    let field = if limit.scope == LimitScope::Agent { "principal" } else { "endUserId" };
    let action = limit.action.map(|id| id.to_string());
    let query = Params::default().with("action", action.as_deref()).with(field, owner.as_deref());
    let query = query.with("until", context.query.get("until"));
    let filter =
        query.read(&["action", field, "until"], |fields| Some(CallFilter::read(fields)))?;
    let found = context
        .services
        .log
        .list_records(&reader, &filter, &PageRequest::first(CALLS_CHARTED))
        .await?;

    let taken = |call: &Invocation| {
        let holds = call.holds().iter().filter(|hold| hold.counter.limit == limit.id);
        let amount = holds.map(|hold| hold.amount).reduce(u64::saturating_add)?;
        let at = call.attempts().first().map_or(call.created_at(), |attempt| attempt.started_at);
        call.is_counted().then_some((at, usize::from(call.state().is_open()), amount))
    };
    let points: Vec<_> = found.items.iter().filter_map(|(_, call)| taken(call)).collect();
    let series = [(Tone::Waiting, "Used"), (Tone::Warn, "Unsettled")]
        .map(|(tone, word)| Series { label: StatusLabel { tone, word }, href: None });
    let oldest =
        found.items.last().map(|(_, call)| call.created_at()).filter(|_| found.next.is_some());
    let caption = html! {
        "Taken by " (count(points.len(), "call"))
        @if let Some(owner) = &owner { " of " (line(owner)) }
        @if let Some(oldest) = oldest { " since " (date(oldest)) } "."
    };
    let until = |at: Option<String>| context.query.with("until", at.as_deref()).link(&context.path);
    let links = html! {
        span.related {
            @if let Some(oldest) = oldest { a href=(until(Some(oldest.to_string()))) { "Earlier" } }
            @if filter.until.is_some() { a href=(until(None)) { "Latest" } }
            a href=(query.link("/console/calls")) { "See the calls" }
        }
    };
    let chart = chart::stacked(&points, &series, |amount| limit.quantity(amount), caption);
    let none = || html! { p.quiet { "None of the latest " (count(found.items.len(), "call")) " took from it." } };
    Ok(card("Use over time", links, chart.unwrap_or_else(none)))
}
