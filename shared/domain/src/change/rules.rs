//! What one configuration would make of a call that has been recorded.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::item::Item;
use super::snapshot::Existing;
use crate::action::Spec;
use crate::digest::{Digest, DigestKey};
use crate::id::{ActionId, Serial};
use crate::invocation::{Invocation, RejectionReason, State};
use crate::json;
use crate::limit::{CountKey, Limit, NewLimit, Per};
use crate::policy::{Effect, Policies, Policy, PolicyTerms, Subject};

/// A stored call.
pub struct PastCall<'a> {
    pub record: &'a Invocation,
    pub input: &'a Value,
    /// What its lookups gave. They are kept only with a call that waited for approval.
    pub lookups: &'a Value,
    /// Keeps the values that limits count by out of a stored backtest.
    pub key: &'a DigestKey,
}

/// What the policies and limits make of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = ReplayVerdict)]
pub enum Verdict {
    Allowed,
    NeedsApproval,
    Denied,
    OverLimit,
    /// Its action is disabled or deleted.
    Disabled,
}

impl From<Effect> for Verdict {
    fn from(effect: Effect) -> Self {
        match effect {
            Effect::AutoApprove => Self::Allowed,
            Effect::RequireApproval => Self::NeedsApproval,
            Effect::AutoDeny => Self::Denied,
        }
    }
}

impl Verdict {
    /// What was made of a call at the time.
    pub(super) fn recorded(record: &Invocation) -> Self {
        use RejectionReason::{ImpactLimitExceeded, ImpactUnbounded};
        match record.state() {
            State::Refused { reason: ImpactLimitExceeded | ImpactUnbounded, .. } => Self::OverLimit,
            _ => record.decision.effect.into(),
        }
    }

    /// The verdict in words.
    pub fn words(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::NeedsApproval => "needs approval",
            Self::Denied => "denied",
            Self::OverLimit => "over a limit",
            Self::Disabled => "disabled",
        }
    }
}

/// The parts of a configuration that decide calls.
#[derive(Serialize, Deserialize)]
pub struct Rules {
    /// The actions that can be called.
    pub(super) actions: BTreeMap<ActionId, ActionRules>,
    policies: Vec<Policy>,
    pub(super) limits: Vec<Limit>,
    #[serde(skip)]
    compiled: std::sync::OnceLock<Compiled>,
}

struct Compiled {
    policies: Policies,
    /// The actions that have a policy which reads a lookup.
    reading_lookups: Vec<ActionId>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ActionRules {
    name: String,
    gated: bool,
    /// Stands for its version.
    spec: Digest,
    /// Stands for the fields that say what the rules see of a call.
    pub measured_by: Digest,
}

impl Rules {
    /// The rules among `items`. Those of an action that has yet to be made are left out.
    pub fn new(items: &[Existing]) -> Self {
        let id_of = |one: &Existing| one.id.parse::<ActionId>().ok();
        let ids: HashMap<_, _> =
            items.iter().filter_map(|one| Some((one.item.name(), id_of(one)?))).collect();
        let (mut actions, mut policies, mut limits) = (BTreeMap::new(), Vec::new(), Vec::new());
        for one in items.iter().filter(|one| !one.archived) {
            let action = match one.item.action().map(|(_, name)| ids.get(name)) {
                Some(None) => continue,
                action => action.flatten().copied(),
            };
            match &one.item {
                Item::Action(its) if its.enabled => {
                    actions
                        .extend(id_of(one).map(|id| (id, ActionRules::new(&its.name, &its.spec))));
                }
                Item::Policy(terms) if terms.is_enforced() => policies.push(policy(terms, action)),
                Item::Limit(terms) => limits.push(NewLimit::clone(terms).stored(no_id(), action)),
                _ => {}
            }
        }
        Self { actions, policies, limits, compiled: Default::default() }
    }

    /// Whether a waiting call that could be sent under these rules could not be under `after`.
    pub fn voids(&self, after: &Self, call: &PastCall) -> bool {
        let spec =
            |rules: &'_ Self| rules.actions.get(&call.record.action.id).map(|its| its.spec.clone());
        self.could_send(call) && (!after.could_send(call) || spec(self) != spec(after))
    }

    fn could_send(&self, call: &PastCall) -> bool {
        let fits = |(_, limit): (_, &Limit)| {
            demand(limit, call).is_some_and(|(_, amount)| amount <= limit.amount)
        };
        !matches!(self.decide(call), Verdict::Denied | Verdict::Disabled)
            && self.limits_on(call).all(fits)
    }

    /// What the policies say of a call.
    pub(super) fn decide(&self, call: &PastCall) -> Verdict {
        let PastCall { record, input, lookups, .. } = call;
        let Some(action) = self.actions.get(&record.action.id) else { return Verdict::Disabled };
        let subject = Subject {
            action: Some((record.action.id, &action.name)),
            impact: &record.impact,
            lookups,
            gated: action.gated,
            ..Subject::by(&record.caller, input)
        };
        self.compiled().policies.decide(&subject).effect.into()
    }

    /// The limits that count a call, each with its place.
    pub(super) fn limits_on(&self, call: &PastCall) -> impl Iterator<Item = (usize, &Limit)> {
        let Invocation { action, impact, .. } = call.record;
        self.limits.iter().enumerate().filter(|(_, limit)| limit.covers(action.id, impact))
    }

    /// Whether a policy of an action reads a lookup.
    pub(super) fn decides_by_lookups(&self, action: ActionId) -> bool {
        self.compiled().reading_lookups.contains(&action)
    }

    /// Whether both have the same gate and policies for an action.
    pub(super) fn decides_like(&self, other: &Self, action: ActionId) -> bool {
        let gate = |rules: &Self| rules.actions.get(&action).map(|its| its.gated);
        let concerns = |policy: &&Policy| policy.concerns(Some(action));
        gate(self) == gate(other)
            && self.policies.iter().filter(concerns).eq(other.policies.iter().filter(concerns))
    }

    fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| {
            let reading = self.policies.iter().filter(|its| its.terms.check_lookups(None).is_err());
            Compiled {
                policies: Policies::compile(self.policies.clone()),
                reading_lookups: reading.filter_map(|its| its.match_action_id).collect(),
            }
        })
    }
}

impl ActionRules {
    fn new(name: &str, spec: &Spec) -> Self {
        let measured_by = (&spec.impact, &spec.adapter, &spec.lookups);
        Self {
            name: name.to_owned(),
            gated: spec.requires_approval,
            spec: Digest::of_json(&json::to_value(spec)),
            measured_by: Digest::of_json(&json::to_value(&measured_by)),
        }
    }
}

/// The bucket that a call takes from and how much, unless the call leaves either open.
pub(super) fn demand(limit: &Limit, call: &PastCall) -> Option<(String, u64)> {
    let value = limit.per.as_ref().map(|per| match per {
        Per::Input(_) => per.value_in(call.input),
        Per::Lookup(_) => per.value_in(call.lookups),
    });
    let key = CountKey::new(limit.scope.owner(&call.record.caller), value.transpose().ok()?);
    Some((key.keyed(call.key).bucket(limit), limit.measure(&call.record.impact)?))
}

/// Ids only order policies that decide alike, so here all have the same.
fn no_id<T: From<Serial>>() -> T {
    Serial::first_at(Timestamp::UNIX_EPOCH).into()
}

fn policy(terms: &PolicyTerms, action: Option<ActionId>) -> Policy {
    Policy {
        id: no_id(),
        version: 0,
        terms: terms.clone(),
        match_action_id: action,
        change_note: None,
        deleted: false,
        created_at: Timestamp::UNIX_EPOCH,
        updated_at: Timestamp::UNIX_EPOCH,
        updated_by: String::new(),
    }
}
