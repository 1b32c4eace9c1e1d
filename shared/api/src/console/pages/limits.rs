//! The limits as they stand, and one as it would stand after a call.

use jiff::Timestamp;
use serde_json::Value;
use writ_domain::impact::quantity;
use writ_domain::limit::{LimitScope, NewLimit, Span, describe};
use writ_engine::ledger::{Allowance, Bucket, Usage};

use super::prelude::*;

pub async fn show(context: Arc<PageContext>) -> Result<Page> {
    let meters = meters(&context, context.caller.permit()?).await?;
    let about = "Caps on the money that calls move or on how many are made, and how much is left under each.";
    Ok(Page::new(
        "Limits",
        html! { (heading("Limits", about, html! {})) section.card { (meters) } },
    ))
}

/// Every limit, each leading to its page.
pub async fn meters(context: &PageContext, reader: Permit<can::ReadLimits>) -> Result<Markup> {
    let all = context.services.limits.list(&reader, false, &Bucket::default()).await?;
    let help = html! {
        "A limit caps what all calls together may change, such as refunds in a day. Add one with "
        code { "writ apply" } "."
    };
    Ok(html! {
        @if all.is_empty() { (empty(Icon::Gauge, "No limits are set", help)) } @else {
            .limits {
                @for limit in &all {
                    (usage(html! { a href={ "/console/limits/" (limit.id) } { (line(&limit.terms.name)) } }, limit, context.now))
                }
            }
        }
    })
}

/// Whether a limit keeps a count for each agent, end user or value.
pub fn has_many_counts(terms: &NewLimit) -> bool {
    terms.scope != LimitScope::Environment || terms.per.is_some()
}

/// Whose count this is, in words.
pub fn holder(scope: LimitScope, owner: Option<&str>, value: Option<&Value>) -> String {
    let nobody = (scope == LimitScope::EndUser).then_some("Calls with no end user");
    let owner = owner.or(nobody).map(str::to_owned);
    Vec::from_iter(owner.into_iter().chain(value.map(unquoted))).join(", ")
}

/// The colour of what has been used of a limit.
pub fn fullness(available: u64, limit: u64) -> Tone {
    if available <= limit / 10 { Tone::Bad } else { Tone::Waiting }
}

pub fn usage(title: Markup, limit: &Usage, now: Timestamp) -> Markup {
    let NewLimit { dimension, unit, span, action_name, scope, per, .. } = &limit.terms;
    let amount = |amount| quantity(amount, dimension, unit);
    let parts = [
        (fullness(limit.available, limit.limit), limit.consumed),
        (Tone::Fair, limit.reserved),
        (Tone::Warn, limit.unknown_exposure),
    ];
    let is_used = parts.iter().any(|(_, part)| *part > 0);
    html! {
        .limit {
            .ends { strong { (title) } (resets(*span, limit.resets_at, now)) }
            p {
                span.figure { (amount(limit.available)) }
                span.quiet { " left" @if has_many_counts(&limit.terms) { @if is_used { " in the fullest count" } @else { " in each count" } } }
            }
            (meter(limit.limit, &parts))
            p.quiet {
                (amount(limit.limit)) " " (describe(*span, *scope, per.as_ref()))
                @if let Some(action) = action_name { ", on " (action) }
                @if is_used && has_many_counts(&limit.terms) {
                    (if limit.partial { ". Fullest of those read: " } else { ". Fullest: " })
                    (line(&holder(*scope, limit.bucket.as_deref(), limit.value.as_ref())))
                }
            }
            ul.legend {
                @for ((tone, part), word) in parts.into_iter().zip(["used", "being sent", "unknown"]) {
                    @if part > 0 { li.(tone) { (amount(part)) " " (word) } }
                }
            }
        }
    }
}

/// The room that a call has. `end_user` is the call's own.
pub fn before_and_after(room: &Allowance, end_user: Option<&str>, now: Timestamp) -> Markup {
    let owner = match (room.scope, end_user) {
        (LimitScope::Environment, _) => None,
        (LimitScope::Agent, _) => Some("this agent".to_owned()),
        (LimitScope::EndUser, Some(_)) => Some("this end user".to_owned()),
        (LimitScope::EndUser, None) => Some("calls with no end user".to_owned()),
    };
    let whose =
        Vec::from_iter(owner.into_iter().chain(room.per.iter().map(|per| format!("this {per}"))));
    let amount = |amount| quantity(amount, &room.dimension, &room.unit);
    let (available, fits) = (room.available.unwrap_or(room.limit), room.fits == Some(true));
    let (used, requested) = (room.limit - available, room.requested.unwrap_or(0));
    let tone = if fits { Tone::Waiting } else { Tone::Bad };
    html! {
        .limit {
            .ends { strong { (line(&room.name)) } (resets(room.span, room.resets_at, now)) }
            (meter(room.limit, &[(Tone::Plain, used), (tone, requested)]))
            .ends {
                span { span.quiet { "Left now " @if !whose.is_empty() { "for " (whose.join(" and ")) " " } } (amount(available)) }
                @if fits {
                    span { span.quiet { "After " } strong { (amount(available - requested)) } }
                }
            }
            @if !fits {
                (notice(Tone::Bad, html! {
                    @if room.available.is_none() { "This call has no value for the limit to count by, so it would be refused." }
                    @else if room.requested.is_some() { "This call does not fit. Approved now, it would be refused." }
                    @else { "This call gives no amount, so the limit would refuse it." }
                }))
            }
        }
    }
}

pub fn resets(span: Span, at: Option<Timestamp>, now: Timestamp) -> Markup {
    html! {
        span.quiet {
            @match (span, at) {
                (Span::Calendar(_), Some(at)) => { "Resets in " (left(at, now)) }
                (Span::Calendar(_), None) => "Never resets",
                (Span::Rolling(_), Some(at)) => { "Clears in " (left(at, now)) }
                (Span::Rolling(length), None) => { "Rolling " (length) }
            }
        }
    }
}
