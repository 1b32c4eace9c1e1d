//! A change's steps, replay and outcome, for a person.

use std::collections::BTreeMap;

use writ_domain::change::{BacktestReport, ChangeStatus, ChangeSummary, Step, Verb};

use writ_domain::id::{ApprovalId, ChangeId};

use crate::terminal::{BAD, DIM, GOOD, PLAIN, STRONG, Text, WARY, count};
use crate::yaml;

/// Each step as a diff.
pub fn steps(steps: &[Step]) -> Text {
    let mut text = Text::default();
    for step in steps {
        text.append(heading(step));
        if let Some(remark) = step.remark() {
            text.line(DIM, format!("    {remark}"));
        }
        let diff = step.diff(|item| yaml::write(item).unwrap_or_else(|_| format!("{item:#}\n")));
        text.append(self::diff(&diff));
        text.line(PLAIN, "");
    }
    text
}

/// A unified diff, indented under its heading.
pub fn diff(diff: &str) -> Text {
    let mut text = Text::default();
    // The first line only says where the first hunk is.
    for line in diff.lines().skip(1) {
        match line.split_at_checked(1) {
            Some(("@", _)) | None => text.line(DIM, "      ..."),
            Some((sign @ "+", rest)) => text.line(GOOD, format!("    {sign} {rest}")),
            Some((sign @ "-", rest)) => text.line(BAD, format!("    {sign} {rest}")),
            Some((_, rest)) => text.line(DIM, format!("      {rest}")),
        };
    }
    text
}

fn heading(step: &Step) -> Text {
    let (style, sign) = match step.change {
        Verb::Create | Verb::Restore => (GOOD, '+'),
        Verb::Update | Verb::Replace => (WARY, '~'),
        Verb::Remove => (BAD, '-'),
    };
    let mut text = Text::default();
    text.add(style.bold(), format!("{sign} {}", step.headline()));
    if !step.needs_govern.is_empty() {
        text.add(BAD.bold(), format!("  [needs actions:govern: {}]", step.needs_govern.join(", ")));
    }
    text.line(PLAIN, "");
    text
}

/// What a replay found, with the calls that would go alike on one line.
pub fn replay(report: &BacktestReport) -> Text {
    let BacktestReport { calls, changed, changed_count, unjudged, since, .. } = report;
    let mut text = Text::default();
    let so_far = if report.next_cursor.is_some() { " so far" } else { "" };
    let calls = count(*calls as usize, "call");
    text.line(
        STRONG,
        format!(
            "Replayed {calls} since {since:.0}{so_far}: {changed_count} would have been decided differently."
        ),
    );
    let mut alike = BTreeMap::new();
    for call in changed {
        let kind = (&call.action_name, call.was.words(), call.now.words());
        alike.entry(kind).or_insert((0, call.invocation_id)).0 += 1;
    }
    for ((action, was, now), (number, first)) in alike {
        text.add(WARY, format!("  {} of {action}: {was} -> {now}", count(number, "call")));
        text.line(DIM, format!(", such as {first}"));
    }
    if let more @ 1.. = changed_count.saturating_sub(changed.len() as u64) {
        text.line(DIM, format!("  and {more} more"));
    }
    for (why, number) in unjudged {
        text.line(
            DIM,
            format!(
                "  {} could not be replayed: {}.",
                count(*number as usize, "call"),
                why.words()
            ),
        );
    }
    text
}

/// Where a change stands, and what to do next.
pub fn outcome(change: &ChangeSummary) -> Text {
    let ChangeSummary { id, revision, base_revision, .. } = change;
    let steps = count(change.step_count, "change");
    let mut text = Text::default();
    match (change.status, change.approval_id) {
        (ChangeStatus::Applied, _) if change.step_count == 0 => &mut text,
        (ChangeStatus::Applied, _) => text
            .add(GOOD, format!("Applied {steps}, as revision {revision}."))
            .line(DIM, format!(" `writ revert {base_revision}` goes back.")),
        (ChangeStatus::PendingApproval, Some(approval)) => text.append(waiting(*id, approval)),
        (status, _) => {
            let why = change.reason.as_deref().unwrap_or_default();
            text.line(WARY, format!("The change {id} is {status}. {why}").trim_end())
        }
    };
    text
}

/// Says that a change waits, and how it is decided.
pub fn waiting(change: ChangeId, approval: ApprovalId) -> Text {
    let mut text = Text::default();
    text.line(WARY, format!("Nothing has changed yet: {change} waits for approval."));
    text.line(
        DIM,
        format!(
            "Someone else runs `writ approvals approve {approval}`, or decides it in the console."
        ),
    );
    text
}
