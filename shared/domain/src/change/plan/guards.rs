//! The checks on a change's policies and limits: that they are valid, and apply to some call.

use std::collections::HashMap;

use super::findings::Findings;
use super::outcome::{Entry, Outcome};
use crate::action::Definition;
use crate::change::edit::Target;
use crate::change::item::{Item, Kind};
use crate::change::snapshot::Snapshot;
use crate::change::step::Verb;
use crate::limit;
use crate::policy::Effect;
use crate::reach::{Reach, Warning};

type Actions<'a> = HashMap<&'a str, (&'a Entry<'a>, &'a Definition)>;

pub(super) fn check(snapshot: &Snapshot, outcome: &Outcome, findings: &mut Findings) {
    let is_guard = |(_, item): &(_, &Item)| matches!(item.kind(), Kind::Policy | Kind::Limit);
    let guards: Vec<_> = outcome.declared().filter(is_guard).collect();
    if guards.is_empty() {
        return;
    }
    let (actions, reach) = (outcome.actions(), reach(snapshot, outcome));
    for (entry, item) in guards {
        let action = item.action().and_then(|(_, name)| actions.get(name));
        if let Some((field, name)) = item.action().filter(|_| action.is_none()) {
            if snapshot.is_offline() {
                let message =
                    format!("these files have no action {name}, so the gateway must have it");
                findings.warn(entry.edit, field, message);
            } else {
                findings.add(
                    entry.edit,
                    field,
                    format!("there is no action \"{name}\"; declare it first"),
                );
            }
            continue;
        }
        let spec = action.map(|(_, action)| &action.spec);
        // A rule whose lookup is gone can still be left as it is, disabled or, if a limit, adjusted.
        let is_by_id = entry.edit.is_some_and(|edit| edit.target != Target::Named);
        let verb = entry.step.as_ref().map(|step| step.verb);
        let (is_kept, is_adjusted) =
            (is_by_id && verb.is_none(), is_by_id && matches!(verb, None | Some(Verb::Update)));
        let (checked, warnings) = match item {
            Item::Policy(policy) => (
                (policy.enabled && !is_kept).then(|| policy.check_lookups(spec)),
                reach.policy_warnings(policy),
            ),
            Item::Limit(limit) => {
                ((!is_adjusted).then(|| limit.check_lookups(spec)), reach.limit_warnings(limit))
            }
            _ => continue,
        };
        findings.add_under(entry.edit, "", checked.and_then(Result::err).unwrap_or_default());
        for Warning { field, message } in warnings {
            findings.warn(entry.edit, field, message);
        }
        check_leaves_none_bare(entry, &actions, findings);
    }
    check_overlap(outcome, findings);
}

/// The actions and principals that rules can apply to. Only a gateway knows which principals have
/// keys, so offline every principal that a policy names is assumed to have one.
fn reach<'a>(snapshot: &Snapshot, outcome: &'a Outcome) -> Reach<'a> {
    let actions = outcome.live().filter_map(Item::definition);
    if !snapshot.is_offline() {
        return Reach::new(actions, snapshot.principals.clone())
            .with_voters(snapshot.voters.clone());
    }
    let named = outcome.live().filter_map(|item| match item {
        Item::Policy(policy) => policy.match_agent_id.clone(),
        _ => None,
    });
    Reach::new(actions, named)
}

/// Refuses to move a policy or limit off an action that stays live and is not in the change. Renaming
/// an action in a file would otherwise leave the old one unguarded.
fn check_leaves_none_bare(entry: &Entry, actions: &Actions, findings: &mut Findings) {
    let restrains = |item: &&Item| match item {
        Item::Policy(policy) => policy.is_enforced() && policy.effect != Effect::AutoApprove,
        _ => true,
    };
    let before = entry.before().map(|before| &before.item).filter(restrains);
    if entry.edit.is_some_and(|edit| edit.target == Target::Named)
        && let Some(((field, old), (_, new))) =
            before.and_then(Item::action).zip(entry.state.item.action())
        && old != new
        && actions
            .get(old)
            .is_some_and(|(its, action)| its.edit.is_none() && its.is_live() && action.enabled)
    {
        let mut message = format!(
            "this takes the {} off {old}, which is not among the actions given and would stay live. \
             If that is meant, give {old} too",
            entry.state.item.kind()
        );
        if actions.get(new).is_some_and(|(its, _)| its.before().is_none()) {
            message += &format!(". To rename it, first update {old} alone, with the name {new}");
        }
        findings.add(entry.edit, field, message);
    }
}

/// Refuses each new limit that would put some call under too many.
fn check_overlap(outcome: &Outcome, findings: &mut Findings) {
    let limits = outcome.entries.iter().filter(|entry| entry.is_live()).filter_map(|entry| {
        let Item::Limit(limit) = &entry.state.item else { return None };
        Some((entry, limit.coverage()))
    });
    let (kept, new): (Vec<_>, Vec<_>) = limits
        .partition(|(entry, _)| entry.step.as_ref().is_none_or(|step| step.verb == Verb::Update));
    let mut others: Vec<_> = kept.into_iter().map(|(_, coverage)| coverage).collect();
    for (entry, coverage) in new {
        match limit::check_overlap(others.iter().copied(), coverage) {
            Ok(()) => others.push(coverage),
            Err(faults) => findings.add_under(entry.edit, "", faults),
        }
    }
}

/// The policies and limits among `unlisted` that can apply to the actions that are given.
pub(super) fn drift<'a>(outcome: &Outcome, unlisted: &[&'a Item]) -> Vec<&'a Item> {
    let reach = Reach::new(outcome.declared().filter_map(|(_, item)| item.definition()), []);
    let applies = |item: &&Item| match item {
        Item::Limit(limit) => reach.limit_applies(limit),
        Item::Policy(policy) => policy.is_enforced() && reach.policy_applies(policy),
        _ => false,
    };
    unlisted.iter().copied().filter(applies).collect()
}
