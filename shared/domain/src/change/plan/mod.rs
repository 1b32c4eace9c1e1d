//! The planner: a pure function of a snapshot and a change, which makes every check.
//!
//! It first works out the whole configuration that the change would leave, and then checks each
//! edit against that. So the order of a change's items plays no part in what is allowed.

mod actions;
mod credentials;
mod findings;
mod guards;
mod names;
mod outcome;
mod servers;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::findings::Findings;
pub use self::findings::Rejection;
use self::outcome::Outcome;
use super::edit::Change;
use super::item::{Item, Kind};
use super::snapshot::{Existing, Snapshot};
use super::step::{PlannedStep, Step};
use crate::access::Scope;
use crate::fault::Faults;
use crate::secret::Secret;

/// A change that has passed every check but that of its author's scopes.
pub struct Plan {
    /// In the order of their kinds.
    pub steps: Vec<PlannedStep>,
    /// Every item of the snapshot as the change leaves it, and the new ones.
    pub after: Vec<Existing>,
    /// The secrets that the change is the first to use, with their new pins.
    pub pins: Vec<Secret>,
    /// Each scope that applying it takes, with the first step that does.
    pub scopes: BTreeMap<&'static str, String>,
    pub report: PlanReport,
}

/// What a plan says beside its steps.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanReport {
    /// What is allowed but probably not meant.
    pub warnings: Faults,
    /// How many of the given items are as they should be already.
    pub unchanged: usize,
    /// What exists, is not among the given items and is kept.
    pub unlisted: Vec<Name>,
    /// The policies and limits among those that can apply to the given actions.
    pub drift: Vec<Name>,
}

/// The kind and name of an item.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = ItemName)]
pub struct Name {
    pub kind: Kind,
    pub name: String,
}

impl From<&Item> for Name {
    fn from(item: &Item) -> Self {
        Self { kind: item.kind(), name: item.name().to_owned() }
    }
}

impl Plan {
    /// The steps as people read them.
    pub fn shown_steps(&self) -> Vec<Step> {
        self.steps.iter().map(Step::from).collect()
    }

    /// Whether a protected environment takes it at once.
    pub fn only_tightens(&self) -> bool {
        self.steps.iter().all(PlannedStep::only_tightens)
    }
}

/// Plans `change`, or gives all that is wrong with it.
pub fn plan(snapshot: &Snapshot, change: &Change) -> Result<Plan, Rejection> {
    let mut findings = Findings::new(change);
    let mut outcome = Outcome::new(snapshot, change, &mut findings);
    names::check(&outcome, &mut findings);
    let pins = credentials::check(snapshot, &outcome, change, &mut findings);
    actions::check(snapshot, &outcome, &mut findings);
    guards::check(snapshot, &outcome, &mut findings);
    let warnings = findings.finish()?;
    actions::mark_governed(snapshot, &mut outcome);

    let unlisted: Vec<_> = outcome.unlisted().filter(|_| change.is_declaration).collect();
    let report = PlanReport {
        warnings,
        unchanged: outcome.declared().filter(|(entry, _)| entry.step.is_none()).count(),
        drift: guards::drift(&outcome, &unlisted).into_iter().map(Name::from).collect(),
        unlisted: unlisted.into_iter().map(Name::from).collect(),
    };
    let scopes = scopes(&outcome);
    let (steps, after) = outcome.finish();
    Ok(Plan { steps, after, pins, scopes, report })
}

fn scopes(outcome: &Outcome) -> BTreeMap<&'static str, String> {
    let mut scopes = BTreeMap::new();
    for (entry, step) in outcome.steps() {
        let (kind, name) = step.item.key();
        let uses_credentials = entry.new_uses().next().is_some();
        let needed = [
            Some(kind.facts().write),
            (!step.needs_govern.is_empty()).then_some(Scope::ACTIONS_GOVERN),
            uses_credentials.then_some(Scope::SECRETS_READ),
        ];
        for scope in needed.into_iter().flatten() {
            scopes.entry(scope.0).or_insert_with(|| format!("{kind} {name}"));
        }
    }
    scopes
}
