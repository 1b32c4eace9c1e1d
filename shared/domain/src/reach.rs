//! Which calls a limit or policy can apply to, and the warnings for one that can apply to none.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;

use serde_json::Value;

use crate::access::PUBLIC_PRINCIPAL;
use crate::action::Definition;
use crate::impact::CALLS;
use crate::limit::{self, NewLimit, Per};
use crate::policy::{MatchKind, PolicyTerms, Voter};
use crate::schema;

/// Why a limit or policy does nothing. It is still saved, since what it lacks may come later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub field: &'static str,
    pub message: String,
}

/// The actions and principals that limits and policies are checked against.
pub struct Reach<'a> {
    actions: BTreeMap<&'a str, &'a Definition>,
    principals: HashSet<String>,
    /// Who can vote, where the keys are known.
    voters: Option<Vec<Voter>>,
}

fn input_schema(action: &Definition) -> &Value {
    action.spec.input_schema.as_ref().unwrap_or(&Value::Null)
}

fn can_supply(action: &Definition, per: &Per) -> bool {
    match per {
        Per::Input(path) => schema::can_supply_scalar(input_schema(action), path.parts()),
        Per::Lookup(_) => action.spec.lookups.keys().any(|name| per.lookup() == Some(name)),
    }
}

fn is_public(action: &Definition) -> bool {
    action.required_scope().is_none()
}

impl<'a> Reach<'a> {
    /// Borrows these actions, and takes the principals that have keys.
    pub fn new(
        actions: impl IntoIterator<Item = &'a Definition>,
        principals: impl IntoIterator<Item = String>,
    ) -> Self {
        let actions: BTreeMap<_, _> =
            actions.into_iter().map(|action| (action.name.as_str(), action)).collect();
        let public =
            actions.values().any(|its| is_public(its)).then(|| PUBLIC_PRINCIPAL.to_owned());
        Self { actions, principals: principals.into_iter().chain(public).collect(), voters: None }
    }

    /// Adds who can vote, each with their groups. Without that, nothing is said of `approvers`.
    pub fn with_voters(self, voters: Vec<Voter>) -> Self {
        Self { voters: Some(voters), ..self }
    }

    /// Whether a limit with these terms counts the calls of some action.
    pub fn limit_applies(&self, limit: &NewLimit) -> bool {
        self.under(limit).next().is_some()
    }

    /// Whether the policy, while it is enabled, could decide a call of some action.
    pub fn policy_applies(&self, policy: &PolicyTerms) -> bool {
        policy.match_kind != MatchKind::Custom
            && self
                .named(policy.match_action_name.as_deref())
                .any(|its| policy.min_amount.is_none() || !its.spec.measures().is_empty())
    }

    /// Says where a limit holds nothing back, holds everything back, or can be evaded.
    pub fn limit_warnings(&self, limit: &NewLimit) -> Vec<Warning> {
        let NewLimit { dimension, unit, .. } = limit;
        let first = |test: &dyn Fn(&Definition) -> bool| {
            self.under(limit).find(|its| test(its)).map(|its| &its.name)
        };
        let mut warnings = Vec::new();
        let mut warn = |field, message| warnings.push(Warning { field, message });
        if !self.limit_applies(limit) {
            let why = match dimension == CALLS {
                true => "it applies to no action".to_owned(),
                false => format!(
                    "no action that it applies to declares an impact with the dimension {dimension} and the unit {unit}"
                ),
            };
            warn("dimension", format!("this limit has no effect: {why}"));
        }
        if let Some(per) = &limit.per {
            if let Some(name) = first(&|its| !can_supply(its, per)) {
                warn(
                    "per",
                    format!(
                        "this limit refuses every call of {name}, which has no single value at {per}"
                    ),
                );
            } else if let Per::Input(path) = per
                && let Some(name) =
                    first(&|its| !schema::has_one_spelling(input_schema(its), path.parts()))
            {
                warn(
                    "per",
                    format!(
                        "{per} has no pattern or enum in {name}, so another spelling that the provider accepts would get a count of its own"
                    ),
                );
            }
        }
        if !limit.scope.admits_keyless(limit.action_name.is_some())
            && let Some(name) = first(&is_public)
        {
            warn(
                "scope",
                format!(
                    "the public action {name} needs a key under this limit, unless its scope is agent or it names one action"
                ),
            );
        }
        warnings
    }

    /// The actions whose calls a limit counts.
    fn under(&self, limit: &NewLimit) -> impl Iterator<Item = &Definition> {
        self.named(limit.action_name.as_deref())
            .filter(|its| limit::counts(&limit.dimension, &limit.unit, &its.spec.measures()))
    }

    /// Says why a policy can never match, or can never get the approvals that it requires.
    pub fn policy_warnings(&self, policy: &PolicyTerms) -> Vec<Warning> {
        let amount =
            (policy.min_amount.is_some() && !self.policy_applies(policy)).then(|| Warning {
                field: "minAmount",
                message:
                    "this policy never matches: no action that it applies to declares an impact"
                        .into(),
            });
        let agent = policy.match_agent_id.as_deref().and_then(|name| self.principal_warning(name));
        let agent = agent.map(|why| Warning {
            field: "matchAgentId",
            message: format!("this policy never matches: {why}"),
        });
        let approvers = self.approver_warnings(policy).into_iter();
        let approvers = approvers.map(|message| Warning { field: "approvers", message });
        amount.into_iter().chain(agent).chain(approvers).collect()
    }

    /// Names the approvers that stand for nobody, or else says that they are too few.
    fn approver_warnings(&self, policy: &PolicyTerms) -> Vec<String> {
        let (Some(approvers), Some(voters)) = (&policy.approvers, &self.voters) else {
            return Vec::new();
        };
        let groups = approvers
            .groups
            .iter()
            .filter(|group| !voters.iter().any(|its| its.groups.contains(*group)));
        let principals = approvers
            .principals
            .iter()
            .filter(|name| !voters.iter().any(|its| its.principal == **name));
        let mut warnings: Vec<_> = groups
            .map(|group| format!("no key that can vote is in the group {group}"))
            .chain(principals.map(|name| format!("no key that can vote has the principal {name}")))
            .collect();
        let named = voters.iter().filter(|its| approvers.include(&its.principal, &its.groups));
        let named = named.map(|its| &its.principal).collect::<HashSet<_>>().len()
            + usize::from(approvers.requester);
        let required = policy.required_approvals;
        if warnings.is_empty() && named < required.into() {
            warnings.push(format!(
                "it needs {required} approvals, and only {named} of its approvers can vote"
            ));
        }
        warnings
    }

    /// A warning, if no key has this principal.
    pub fn principal_warning(&self, name: &str) -> Option<String> {
        (!self.principals.contains(name)).then(|| format!("no key has the principal {name}"))
    }

    /// The action that is named, or with `None`, every action.
    fn named<'s>(
        &'s self,
        name: Option<&str>,
    ) -> impl Iterator<Item = &'s Definition> + use<'s, 'a> {
        let bound = name.map_or(Bound::Unbounded, Bound::Included);
        self.actions.range::<str, _>((bound, bound)).map(|(_, action)| *action)
    }
}
