//! What a change to configuration would do: each step as a diff, and its replay on past calls.

use std::time::Duration;

use writ_domain::change::{BacktestReport, ChangeStatus, ChangeSummary, Step, Verb};
use writ_domain::id::ChangeId;
use writ_engine::changes::ChangeDetails;

use super::differences::Differences;
use super::named::NamedActions;
use super::prelude::*;

const CALLS_SHOWN: usize = 10;
const FIELDS_SHOWN: usize = 4;
const CHARACTERS_SHOWN: usize = 100;
/// A page takes no further step once it is this long, so that it fits in a function's reply.
const MAX_PAGE_SIZE: usize = 1024 * 1024;

/// A change, with all that an approver must see of it.
pub struct Change {
    pub summary: ChangeSummary,
    details: ChangeDetails,
    backtest: Option<BacktestReport>,
    /// The position of the first step on the page.
    first_step: usize,
}

impl Change {
    /// Reads a change, unless it is past its retention.
    pub async fn read(context: &PageContext, id: ChangeId) -> Result<Option<Self>> {
        let (history, caller) = (&context.services.history, &context.caller);
        let (summary, details) = match history.get(caller, &id.to_string(), Duration::ZERO).await {
            Err(Error::NotFound(_)) => return Ok(None),
            found => found?,
        };
        let backtest = history.backtest_summary(caller, &summary).await?;
        Ok(Some(Self { summary, details, backtest, first_step: context.query.offset()? }))
    }

    /// Its size, its warnings and its replay.
    pub fn overview(&self) -> Markup {
        let ChangeDetails { steps, report } = &self.details;
        let loosening = steps.iter().filter(|step| step.loosens).count();
        html! {
            p { (count(steps.len(), "step")) ", of which " (loosening) " may loosen something."
                @if let Some(revision) = self.summary.revert_to { " It goes back to revision " (revision) "." } }
            @for warning in report.warnings.iter().take(CALLS_SHOWN) { (notice(Tone::Warn, line(&warning.to_string()))) }
            @if let Some(backtest) = &self.backtest { (replay(backtest)) }
        }
    }

    /// One page of its steps.
    pub fn steps(&self, context: &PageContext) -> Markup {
        let (all, first) = (&self.details.steps, self.first_step);
        let mut size = 0;
        let fits = |shown: &Markup| {
            let has_room = size < MAX_PAGE_SIZE;
            size += shown.0.len();
            has_room
        };
        let shown: Vec<_> = all.iter().skip(first).take(ROWS).map(step).take_while(fits).collect();
        let end = first.saturating_add(shown.len());
        let next = (end < all.len()).then(|| end.to_string());
        let place = match shown.len() {
            0 => String::new(),
            count if count == all.len() => String::new(),
            _ => format!("{} to {end} of {}", first + 1, all.len()),
        };
        html! {
            (card("Steps", place, html! { @for step in shown { (step) } }))
            (pager(context, next.as_deref()))
        }
    }

    /// What became of it.
    pub fn outcome(&self) -> Markup {
        let ChangeSummary { status, revision, reason, .. } = &self.summary;
        match status {
            ChangeStatus::Applied => {
                notice(Tone::Good, html! { "It was applied, as revision " (revision) "." })
            }
            ChangeStatus::PendingApproval => {
                notice(Tone::Waiting, html! { "None of it is in force yet." })
            }
            ChangeStatus::Applying => notice(Tone::Waiting, html! { "It is being applied." }),
            _ => notice(
                Tone::Warn,
                html! {
                    strong { "None of it was applied. " } (prose(reason.as_deref().unwrap_or_default()))
                },
            ),
        }
    }
}

fn step(step: &Step) -> Markup {
    let verb = match step.change {
        Verb::Create => "Create",
        Verb::Update => "Update",
        Verb::Restore => "Restore",
        Verb::Replace => "Replace",
        Verb::Remove => "Remove",
    };
    let changes = step.diff(|item| pretty(item) + "\n");
    html! {
        div.step {
            .ends {
                h3 { (verb) " " (step.kind) " " span.name { (line(&step.name)) } }
                @if step.loosens { (badge(Tone::Warn, "May loosen")) } @else { (badge(Tone::Good, "Only tightens")) }
            }
            @if !step.needs_govern.is_empty() {
                p.hint { "It needs the scope " code { "actions:govern" } ", for " (step.needs_govern.join(", ")) "." }
            }
            @if let Some(remark) = step.remark() { p { (line(&remark)) } }
            @if let (Some(before), Some(after)) = (&step.before, &step.after) {
                (Differences::between(Some(before), after, &NamedActions::default()).list(FIELDS_SHOWN, CHARACTERS_SHOWN))
            }
            @if !changes.is_empty() { (diff(&changes)) }
        }
    }
}

fn replay(report: &BacktestReport) -> Markup {
    let BacktestReport { calls, changed, changed_count, unjudged, next_cursor, .. } = report;
    let shown = &changed[..changed.len().min(CALLS_SHOWN)];
    html! {
        div {
            h2 { "Replay" }
            p {
                @if next_cursor.is_some() { "Still running. So far, of " } @else { "Of " }
                (count(*calls as usize, "call")) " since " (date(report.since)) ", "
                strong { (changed_count) } " would have been decided differently."
            }
            @for (why, number) in unjudged {
                p.hint { (count(*number as usize, "call")) " could not be replayed: " (why.words()) "." }
            }
        }
        @if !shown.is_empty() {
            dl.facts {
                @for call in shown {
                    (fact(
                        html! { a href={ "/console/calls/" (call.invocation_id) } { (brief(&call.action_name, 40)) } },
                        html! { (call.was.words()) " → " strong { (call.now.words()) } },
                    ))
                }
            }
            @if *changed_count > shown.len() as u64 { p.hint { "These are the oldest. The API lists them all." } }
        }
    }
}
