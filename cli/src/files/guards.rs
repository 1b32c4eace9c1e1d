//! Whether the files' policies and limits guard what they seem to.

use std::collections::{HashMap, HashSet};

use writ_domain::action::Definition;
use writ_domain::limit::NewLimit;
use writ_domain::policy::{Effect, MatchKind};

use super::findings::Findings;
use super::item::{Item, Kind};
use super::load::{Declared, Files};
use super::plan::{Plan, Verb};

/// Renaming an action in a file takes its guards along, and leaves the old name live without them.
pub fn check_none_is_left_bare(plan: &Plan, findings: &mut Findings) {
    let live = unlisted_actions(plan).filter(|action| action.enabled);
    let live: HashSet<_> = live.map(|action| action.name.as_str()).collect();
    let created = plan.changes.iter().filter(|change| change.verb == Verb::Create);
    let created: HashSet<_> = created.map(|change| change.item.key()).collect();
    for change in &plan.changes {
        if let (Some(before), Some(Declared { place, item })) = (change.before, change.after)
            && restrains(&before.item)
            && let (Some((field, old)), Some((_, new))) = (before.item.target(), item.target())
            && old != new
            && live.contains(old)
        {
            let mut message = format!(
                "this takes the {} off {old}, which is not in the files and would stay live. If \
                 that is meant, give the file that declares {old} too",
                item.kind()
            );
            if created.contains(&(Kind::Action, new)) {
                message += &format!(
                    ". To rename it, first run: writ actions update {old} '{{\"name\": \"{new}\"}}'"
                );
            }
            findings.add(place.inner(field), message);
        }
    }
}

/// Warnings of those that go by an impact which no action declares, as after a slip in a currency.
pub fn idle(files: &Files, plan: &Plan) -> Findings {
    let listed = files.declared.iter().filter_map(|declared| declared.item.definition());
    let actions: HashMap<_, _> =
        listed.chain(unlisted_actions(plan)).map(|action| (action.name.as_str(), action)).collect();
    let mut warnings = Findings::default();
    for Declared { place, item } in &files.declared {
        let any = |test: &dyn Fn(&Definition) -> bool| match item.target() {
            Some((_, name)) => actions.get(name).is_some_and(|action| test(action)),
            None => actions.values().any(|action| test(action)),
        };
        match item {
            Item::Limit(limit) if !any(&|action| counts_against(action, limit)) => {
                let message = format!(
                    "this limit holds nothing back: no action under it declares an impact with \
                     the dimension {} and the unit {}",
                    limit.dimension, limit.unit
                );
                warnings.add(place.inner("dimension"), message);
            }
            Item::Policy(policy)
                if policy.min_amount.is_some()
                    && (policy.match_kind == MatchKind::Custom
                        || !any(&|action| !action.spec.measures().is_empty())) =>
            {
                let message = "this policy never matches: nothing under it declares an impact";
                warnings.add(place.inner("minAmount"), message);
            }
            _ => {}
        }
    }
    warnings
}

fn unlisted_actions<'a>(plan: &Plan<'a>) -> impl Iterator<Item = &'a Definition> {
    plan.unlisted.iter().filter_map(|item| item.definition())
}

fn counts_against(action: &Definition, limit: &NewLimit) -> bool {
    let measures = action.spec.measures();
    measures.iter().any(|part| part.dimension == limit.dimension && part.unit == limit.unit)
}

fn restrains(item: &Item) -> bool {
    match item {
        Item::Policy(policy) => policy.enabled && policy.effect != Effect::AutoApprove,
        _ => true,
    }
}
