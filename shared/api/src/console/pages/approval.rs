//! One request, laid out to be decided in ten seconds: what changes first, then the buttons, then
//! the exact request.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use writ_domain::access::Authority;
use writ_domain::approval::{Approval, ApprovalStatus, Choice, DecisionOrigin};
use writ_domain::impact::MONEY;
use writ_domain::invocation::Invocation;
use writ_domain::lookup::Lookups;
use writ_engine::calls::{Call, CallLog};
use writ_engine::inbox::ApprovalDetail;
use writ_engine::runtime::workload::{HEAVY, offload};

use super::ballot::{ballot, next_request};
use super::change::Change;
use super::inbox::tally;
use super::prelude::*;
use super::review::{freshness, review, shows_the_change};
use super::{call, limits};

const MEMBERS_SHOWN: usize = 12;
const CHARACTERS_SHOWN: usize = 400;

pub async fn show(context: Arc<PageContext>) -> Result<Page> {
    let detail = context.services.inbox.get(&context.caller, &context.id, Duration::ZERO).await?;
    let is_masked = detail.is_masked();
    let ApprovalDetail { approval, call, lookups } = detail;
    let (call, shown) = call.unzip();
    let record = call.as_ref().map(|call| &*call.record);
    let pending = approval.status == ApprovalStatus::Pending;

    let room = match call.as_ref().filter(|_| pending) {
        Some(call) => context.services.ledger.allowances_for_review(&context.caller, call).await?,
        None => Vec::new(),
    };
    let change = match approval.change_id() {
        Some(id) => Change::read(&context, id).await?,
        None => None,
    };
    let next = next_request(&context, &approval).await?;
    let body = || {
        html! {
            (back::<can::ReadApprovals>(&context, "/console/approvals", "Inbox"))
            .split {
                section.card.summary {
                    (summary(&context, &approval, call.as_ref()))
                    @if let Some(change) = &change { (change.overview()) }
                    @if let Some(lookups) = &lookups { (looked_up(lookups, context.now)) }
                    @if is_masked { (super::privacy::offer_to_reveal(&context, &approval)) }
                    @for room in &room { (limits::before_and_after(room, approval.requested_by.end_user.as_deref(), context.now)) }
                }
                aside {
                    (decision(&context, &approval, record, change.as_ref(), next))
                    (card("Details", "", details(&context, &approval, record)))
                }
                div {
                    @if let Some(change) = &change { (change.steps(&context)) }
                    @if let Some(erased) = record.filter(|call| call.privacy.erased_at().is_some()) {
                        (super::privacy::state_of_data(erased))
                    } @else if let Some(shown) = &shown {
                        (card("Exact request", "Secrets are added on sending", request(shown)))
                    }
                }
            }
        }
    };
    let body =
        offload(if change.is_some() { HEAVY } else { call.as_ref().map_or(0, Call::size) }, body)
            .await;
    let refresh = match record {
        _ if pending => Refresh::Every(5),
        Some(record) => call::refresh(&context, record),
        None if change.is_some_and(|change| change.summary.status.is_open()) => Refresh::Every(2),
        None => Refresh::Never,
    };
    Ok(Page::new(&approval.title, body).refreshed(refresh))
}

fn summary(context: &PageContext, approval: &Approval, call: Option<&Call>) -> Markup {
    let asker = &approval.requested_by;
    html! {
        .ends {
            (StatusLabel::of_request(approval, call.map(|call| &*call.record)))
            span.quiet {
                @if let Some((at, _)) = approval.decided { (ago(at, context.now)) }
                @else { (left(approval.expires_at, context.now)) " left to decide" }
            }
        }
        @if let Some(why) = &approval.obstacle {
            (notice(Tone::Warn, html! {
                @if approval.status == ApprovalStatus::Pending { strong { "This could not be carried out now, so it cannot be approved.  " } }
                (prose(why))
            }))
        }
        div {
            h1 {
                (line(&asker.principal))
                @if let Some(call) = call { span.quiet { " asks to run " } span.name { (call.record.action.name) } }
                @else if approval.change_id().is_some() { span.quiet { " asks to " } (line(&approval.title)) }
                @else { span.quiet { " asks: " } (line(&approval.title)) }
                @if let Some(user) = asker.end_user.as_ref().filter(|user| **user != asker.principal) { span.quiet { " for " } (user) }
                @if let Some(client) = &asker.client { span.quiet { " through " } (line(&client.name)) }
            }
            @if let Some((first, rest)) = call.and_then(|call| call.record.impact.split_first()) {
                p.figure.large[first.dimension == MONEY] {
                    (first)
                    @if !rest.is_empty() { small { " and " (impacts(rest)) } }
                }
            }
            @if let Some(description) = &approval.description { p.quiet { (prose(description)) } }
        }
        @if let Some(account) = call.and_then(|call| call.record.account.as_ref()) {
            dl.facts { (call::account(account)) }
        }
        @if let Some(call) = call.filter(|call| !call.review.is_empty()) {
            (review(&call.review))
            (freshness(approval, &call.record, context.now))
            details open[!shows_the_change(&call.review)] { summary { "The agent's input" } (members(&call.input.tree())) }
        } @else if let Some(input) = call.map(|call| call.input.tree()).as_deref().or(approval.payload.as_ref()) {
            (members(input))
        }
    }
}

/// The provider's own record, which the agent cannot have written.
fn looked_up(lookups: &Lookups, now: Timestamp) -> Markup {
    html! {
        @for (name, value) in lookups.values().as_object().into_iter().flatten() {
            div {
                h2 { "Lookup " span.name { (name) } }
                p.hint { "Writ read this from the provider " (ago(lookups.read_at(), now)) "." }
                (members(value))
            }
        }
    }
}

/// The input at a glance. When that leaves anything out, all of it follows.
fn members(input: &Value) -> Markup {
    let Some(all) = input.as_object() else { return json_block(input) };
    let shown: Vec<_> =
        all.iter().take(MEMBERS_SHOWN).map(|(name, value)| (name, unquoted(value))).collect();
    let is_long = |text: &str| text.chars().nth(CHARACTERS_SHOWN).is_some();
    let cut =
        shown.len() < all.len() || shown.iter().any(|(name, text)| is_long(name) || is_long(text));
    html! {
        dl.facts {
            @for (name, text) in &shown {
                @let value = if is_long(text) { brief(text, CHARACTERS_SHOWN) } else { prose(text) };
                (fact(brief(name, CHARACTERS_SHOWN), value))
            }
        }
        @if cut {
            details open { summary { "The list above is shortened. This is the whole of it" } (json_block(input)) }
        }
    }
}

fn decision(
    context: &PageContext,
    approval: &Approval,
    call: Option<&Invocation>,
    change: Option<&Change>,
    next: Option<Markup>,
) -> Markup {
    let body = html! {
        ul.votes aria-label="Who must approve" {
            @for (quorum, given) in approval.tally().quorums() {
                @let is_met = given >= quorum.required_approvals.into();
                li.(if is_met { Tone::Good } else { Tone::Plain }) {
                    (if is_met { Icon::Check } else { Icon::Lock })
                    div {
                        strong { (given) " of " (quorum.required_approvals) " from " (line(&quorum.approvers.to_string())) }
                        p.quiet {
                            @if approval.change_id().is_some() { "By the environment's protection" }
                            @else { "By the policy " (line(&quorum.policy_name)) }
                        }
                    }
                }
            }
        }
        ul.votes {
            @for vote in &approval.votes {
                @let approved = vote.decision == Choice::Approve;
                li.(if approved { Tone::Good } else { Tone::Stopped }) {
                    (if approved { Icon::Check } else { Icon::Stop })
                    div {
                        strong { (line(&vote.principal)) } @if approved { " approved " } @else { " denied " }
                        span.quiet { (ago(vote.at, context.now)) }
                        @if vote.review_version != approval.review_version { p.quiet { "It no longer counts: the facts have changed since." } }
                        @else if !vote.counts && !vote.is_admitted_by(&approval.decision) { p.quiet { "It no longer counts: a policy now names other approvers." } }
                        @else if !vote.counts && matches!(vote.authority, Authority::Member(_)) { p.quiet { "It no longer counts: its voter was suspended, or has lost their access." } }
                        @else if !vote.counts { p.quiet { "It no longer counts: its voter was suspended, or its key was revoked or has expired." } }
                        @if let Some(note) = &vote.note { p { (prose(note)) } }
                    }
                }
            }
        }
        @if approval.status == ApprovalStatus::Pending { (ballot(context, approval)) } @else {
            @match change.filter(|_| approval.status == ApprovalStatus::Approved) {
                Some(change) => (change.outcome()),
                None => (ending(context, approval, call)),
            }
        }
        .buttons {
            @let has_next = next.is_some();
            (next.unwrap_or_default())
            @if approval.status != ApprovalStatus::Pending {
                @if context.caller.can::<can::ReadApprovals>() {
                    a.button.primary[!has_next] href=(context.came_from().link("/console/approvals")) { "Back to the inbox" }
                }
                @if let Some(call) = call.filter(|call| CallLog::check_may_read(&context.caller, call).is_ok()) {
                    a.button href={ "/console/calls/" (call.id) } { "See the call" }
                }
            }
        }
    };
    let needs_votes = approval.decision.required_approvals > 0;
    card("Decision", if needs_votes { tally(approval) } else { String::new() }, body)
}

fn ending(context: &PageContext, approval: &Approval, call: Option<&Invocation>) -> Markup {
    let readable = |call: &&Invocation| CallLog::check_may_read(&context.caller, call).is_ok();
    let tone = StatusLabel::of_request(approval, call).tone;
    if let Some(warning) = call.and_then(|call| approval.restore_warning(call)) {
        // While the call is unknown, its outcome would only say the same again.
        let settled = call.filter(readable).filter(|call| !call.state().is_open());
        return html! { (notice(tone, html! { (warning) })) @if let Some(call) = settled { (call::outcome(context, call)) } };
    }
    match (call.filter(readable), approval.decided) {
        _ if approval.cancelled => {
            notice(tone, html! { "Writ cancelled it before it was decided." })
        }
        (_, Some((_, DecisionOrigin::System))) => {
            notice(tone, html! { "Its time ran out before it was approved." })
        }
        (_, Some((_, DecisionOrigin::Policy))) => {
            notice(tone, html! { "A policy " (approval.status) " it, with no vote." })
        }
        (Some(_), _) if approval.status == ApprovalStatus::Denied => {
            notice(tone, html! { "The call was never sent." })
        }
        _ if approval.obstacle.is_some() => {
            notice(Tone::Warn, html! { "The call was never sent." })
        }
        (Some(call), _) => call::outcome(context, call),
        (None, _) => html! {},
    }
}

fn details(context: &PageContext, approval: &Approval, call: Option<&Invocation>) -> Markup {
    html! {
        dl.facts {
            (fact("Why", html! {
                @match (&approval.decision.policy_name, call) {
                    (Some(policy), _) => { "The policy " (call::policy_link(context, approval.decision.policy_id, policy)) " applies" }
                    (None, Some(_)) => "This action always needs approval",
                    (None, None) if approval.change_id().is_some() => "The environment is protected",
                    (None, None) => "It is a free-form request",
                }
                @if let Some(error) = &approval.decision.error { ", because " (line(error)) }
            }))
            (call::shadow(&approval.decision))
            @if let Some(call) = call { (fact("Action", call::version_link(context, &call.action))) }
            (call::client(&approval.requested_by))
            @if let Some(change) = approval.change_id() { (fact("Change", html! { a href={ "/console/changes/" (change) } { code { (change) } } })) }
            (fact("Asked", date(approval.id.0.time())))
            (fact("Expires", date(approval.expires_at)))
            (fact("Approval", html! { code { (approval.id) } }))
        }
    }
}
