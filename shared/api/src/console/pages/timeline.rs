//! All that is known of a call, in the order in which it happened.

use jiff::Timestamp;
use writ_domain::approval::{Choice, Vote};
use writ_domain::invocation::{Attempt, Evidence, EvidenceKind, Invocation, Stage, State};
use writ_engine::calls::CallLog;

use super::prelude::*;

struct Entry {
    at: Timestamp,
    tone: Tone,
    title: Markup,
    detail: Option<String>,
}

/// `votes` is `None` when the key may not read the call's approval.
pub fn timeline(context: &PageContext, call: &Invocation, votes: Option<&[Vote]>) -> Markup {
    let now = context.now;
    let mut entries: Vec<_> = votes.into_iter().flatten().map(of_vote).collect();
    entries.extend(call.attempts().iter().map(of_attempt));
    entries.extend(call.evidence().iter().map(|evidence| of_evidence(context, evidence, call)));
    entries.extend(of_rejection(call));
    entries.sort_by_key(|entry| entry.at);
    entries.insert(0, of_request(call, votes.is_none()));
    let next_read_back = call.read_back().as_ref().and_then(|plan| plan.due());
    html! {
        ol.timeline {
            @for Entry { at, tone, title, detail } in entries {
                li.(tone) {
                    .ends { strong { (title) } span.quiet { (moment(at, Precision::Second)) } }
                    @if let Some(detail) = detail { p.quiet { (prose(&detail)) } }
                }
            }
            @if call.is_being_reconciled(now) {
                li.waiting.ahead { span role="status" { "Writ is reading the provider's record…" } }
            } @else if let Some(at) = next_read_back {
                li.plain.ahead {
                    span.quiet { @if at <= now { "A read-back is due" } @else { "Next read-back in " (left(at, now)) } }
                }
            }
        }
    }
}

fn of_request(call: &Invocation, name_approvers: bool) -> Entry {
    let detail = (call.decision.required_approvals > 0).then(|| {
        let wanted = count(call.decision.required_approvals.into(), "approval");
        match &call.approvers[..] {
            given @ [_, ..] if name_approvers => format!("Approved by {}.", given.join(", ")),
            _ => format!("This call requires {wanted}."),
        }
    });
    let title = html! { "Requested by " (line(&call.caller.principal)) };
    Entry { at: call.created_at(), tone: Tone::Plain, title, detail }
}

fn of_vote(vote: &Vote) -> Entry {
    let (tone, word) = match vote.decision {
        Choice::Approve => (Tone::Good, "Approved by "),
        Choice::Deny => (Tone::Stopped, "Denied by "),
    };
    let title = html! { (word) (line(&vote.principal)) };
    Entry { at: vote.at, tone, title, detail: vote.note.clone() }
}

fn of_attempt(attempt: &Attempt) -> Entry {
    let detail = attempt.duration_ms.map(|ms| match attempt.response_status {
        Some(status) => format!("HTTP {status} after {ms} ms."),
        None => format!("No reply after {ms} ms."),
    });
    Entry { at: attempt.started_at, tone: Tone::Waiting, title: html! { "Sending began" }, detail }
}

/// What an entry of a call's evidence says to this reader.
pub fn words_of(context: &PageContext, evidence: &Evidence) -> String {
    match CallLog::readable_evidence(&context.caller, evidence) {
        Evidence { detail, comparison: Some(values), .. } => format!("{detail}: {values}"),
        Evidence { detail, .. } => detail,
    }
}

fn of_evidence(context: &PageContext, evidence: &Evidence, call: &Invocation) -> Entry {
    let sent_afterwards =
        call.attempts().iter().skip(1).any(|again| again.started_at >= evidence.at);
    let word = match evidence.kind {
        EvidenceKind::Response => "Result",
        EvidenceKind::ReadBack => "Read back",
        EvidenceKind::Note => "Note",
        EvidenceKind::Manual if sent_afterwards => "Replayed",
        EvidenceKind::Manual => "Resolved",
    };
    // The entry that gave the call its outcome has that outcome's colour.
    let decisive = if call.is_mismatched() {
        call.evidence().iter().rfind(|each| each.kind == EvidenceKind::ReadBack) == Some(evidence)
    } else {
        call.completed_at() == Some(evidence.at) && evidence.kind != EvidenceKind::Note
    };
    Entry {
        at: evidence.at,
        tone: if decisive { StatusLabel::of_call(call).tone } else { Tone::Plain },
        title: html! {
            (word) @if let Some(by) = &evidence.by { " by " (line(by)) }
            @if evidence.kind == EvidenceKind::Manual && !sent_afterwards {
                // A resolution as failed is final, so it is still what the call stands on.
                @if decisive && matches!(call.state(), State::Failed { .. }) { ": it did not happen" } @else { ": it happened" }
            }
        },
        detail: Some(words_of(context, evidence)),
    }
}

/// An ending that neither a vote nor an attempt tells of.
fn of_rejection(call: &Invocation) -> Option<Entry> {
    let by_vote = matches!(call.state(), State::Denied { by_policy: false, .. });
    let at = call.completed_at().filter(|_| call.state().stage() == Stage::Rejected && !by_vote)?;
    let StatusLabel { tone, word } = StatusLabel::of_call(call);
    Some(Entry { at, tone, title: html! { (word) }, detail: Some("It was never sent.".into()) })
}
