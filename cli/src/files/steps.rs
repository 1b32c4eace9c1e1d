//! The requests that carry out a plan, in an order that is safe to stop at any point.

use std::cmp::Reverse;
use std::collections::HashSet;

use reqwest::Method;
use serde_json::{Map, Value};
use writ_domain::policy::Effect;

use super::plan::{Change, Plan, Verb};
use super::thing::Thing;
use crate::client::Request;

/// What restrains calls comes before what lets them through.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Integrations are set, which changes no stored connection.
    Integrate,
    /// Actions are removed or disabled.
    Close,
    /// A new action is made disabled, so that a limit or policy can name it.
    Prepare,
    Limit,
    /// The strictest first.
    Policy(Reverse<Effect>),
    /// A policy that let calls through goes.
    Withdraw,
    /// Live actions change.
    Alter,
    /// Policies let more calls through.
    Permit,
    /// Actions go live.
    Open,
    /// Limits and policies go, now that nothing relies on them.
    Lift,
}

pub struct Step<'a> {
    stage: Stage,
    pub change: &'a Change<'a>,
    pub request: Request,
}

pub fn steps<'a>(plan: &'a Plan<'a>) -> Vec<Step<'a>> {
    let targets = plan.changes.iter().filter_map(|change| change.after?.thing.target());
    let targets: HashSet<_> = targets.map(|(_, name)| name).collect();
    let mut steps: Vec<_> = plan.changes.iter().flat_map(|change| of(change, &targets)).collect();
    // A policy that is being changed may hand its duty to one that is being made.
    steps.sort_by_key(|step| (step.stage, step.change.verb != Verb::Create));
    steps
}

fn of<'a>(change: &'a Change<'a>, targets: &HashSet<&str>) -> Vec<Step<'a>> {
    let (thing, stage) = (change.thing, stage(change));
    let collection = thing.kind().facts().collection;
    let id = change.before.map_or(thing.name(), |stored| &stored.id);
    let (all, one) = ([collection], [collection, id]);
    let step = |stage, method, path: &[&str], body: Map<String, Value>| Step {
        stage,
        change,
        request: Request::new(method, path, Some(body.into())),
    };
    let only = |name: &str, value: Value| Map::from_iter([(name.to_owned(), value)]);
    match (change.verb, thing) {
        (Verb::Create | Verb::Update, Thing::Integration(_)) => {
            let mut terms = thing.written();
            terms.remove("id");
            vec![step(stage, Method::PUT, &one, terms)]
        }
        (Verb::Create, Thing::Action(action)) if targets.contains(thing.name()) => {
            let mut disabled = thing.written();
            disabled.extend(only("enabled", false.into()));
            let open = step(stage, Method::PATCH, &one, only("enabled", true.into()));
            let create = step(Stage::Prepare, Method::POST, &all, disabled);
            [create].into_iter().chain(action.enabled.then_some(open)).collect()
        }
        (Verb::Create, _) => vec![step(stage, Method::POST, &all, thing.written())],
        (Verb::Update, Thing::Limit(limit)) => {
            vec![step(stage, Method::PATCH, &one, only("amount", limit.amount.into()))]
        }
        (Verb::Update, _) => vec![step(stage, Method::PATCH, &one, patch(change))],
        (Verb::Restore, _) => {
            vec![step(stage, Method::POST, &[collection, id, "restore"], patch(change))]
        }
        // The old limit gives up its name and stays in force until the end.
        (Verb::Replace, _) => vec![
            step(stage, Method::PATCH, &one, only("name", format!("replaced {id}").into())),
            step(stage, Method::POST, &all, thing.written()),
            step(Stage::Lift, Method::DELETE, &one, Map::new()),
        ],
        (Verb::Remove, _) => vec![step(stage, Method::DELETE, &one, Map::new())],
    }
}

fn stage(change: &Change) -> Stage {
    let before = change.before.filter(|stored| !stored.archived);
    let was_live = before.and_then(|stored| stored.thing.definition()).map(|action| action.enabled);
    match (change.thing, change.verb == Verb::Remove) {
        (Thing::Action(action), removed) if was_live.is_some() && (removed || !action.enabled) => {
            Stage::Close
        }
        (Thing::Action(_), _) if was_live == Some(true) => Stage::Alter,
        (Thing::Action(_), _) => Stage::Open,
        (Thing::Policy(policy), removed) => {
            let is_gone = removed || !policy.enabled;
            match (policy.effect == Effect::AutoApprove, is_gone) {
                (false, false) => Stage::Policy(Reverse(policy.effect)),
                (true, true) => Stage::Withdraw,
                (true, false) => Stage::Permit,
                (false, true) => Stage::Lift,
            }
        }
        (Thing::Limit(_), false) => Stage::Limit,
        (Thing::Integration(_), false) => Stage::Integrate,
        (Thing::Limit(_) | Thing::Integration(_), true) => Stage::Lift,
    }
}

/// Every field as the files have it, and null for each that they no longer have.
fn patch(change: &Change) -> Map<String, Value> {
    let old = change.before.into_iter().flat_map(|stored| stored.thing.written());
    old.map(|(name, _)| (name, Value::Null)).chain(change.thing.written()).collect()
}
