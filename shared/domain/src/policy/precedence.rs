//! How the policies that match a request combine into one decision.

use std::cmp::Reverse;

use super::{Decision, DecisionSource, Effect, Policy, Quorum, ShadowDecision, Subject};

/// A policy that matches a request or, with an `error`, may do so.
pub(super) struct Match<'a> {
    pub policy: &'a Policy,
    pub error: Option<String>,
}

impl Decision {
    /// The decision of one policy alone.
    fn by(Match { policy, error }: &Match) -> Self {
        let (effect, required_approvals) = strictness(policy);
        Self {
            required_approvals,
            policy_id: Some(policy.id),
            policy_name: Some(policy.terms.name.clone()),
            policy_version: Some(policy.version),
            error: error.clone(),
            ..Self::plain(effect, DecisionSource::Policy)
        }
    }

    /// What `matches` decide together.
    pub(super) fn of<'a>(
        matches: impl Iterator<Item = &'a Match<'a>> + Clone,
        subject: &Subject,
    ) -> Self {
        let unmatched =
            if subject.action.is_some() { Effect::AutoApprove } else { Effect::RequireApproval };
        let gate = if subject.gated { Effect::RequireApproval } else { Effect::AutoApprove };
        let certain = matches.clone().filter(|found| found.error.is_none());
        let first = certain.min_by_key(|found| found.policy.rank());
        let first = first.map_or_else(|| Self::plain(unmatched, DecisionSource::Default), Self::by);
        let floors = matches.clone().filter(|found| found.error.is_some()).map(Self::by);
        let mut decision =
            floors.fold(first, Self::at_least).at_least(Self::plain(gate, DecisionSource::Action));
        // Priority decides whether approval is needed. The approvers of every match are still required.
        if decision.effect == Effect::RequireApproval {
            for quorum in matches.clone().filter_map(|found| Quorum::of(found.policy)) {
                decision.required_approvals =
                    decision.required_approvals.max(quorum.required_approvals);
                decision.approvers.push(quorum);
            }
            let asks_requester = |found: &Match| {
                found.policy.terms.approvers.as_ref().is_some_and(|it| it.requester)
            };
            // Input that makes a condition fail must not let the requester approve in place of the
            // second person whom that policy requires.
            let needs_another = |found: &Match| {
                found.error.is_some()
                    && !asks_requester(found)
                    && strictness(found.policy).1 >= decision.required_approvals
            };
            let decides = |found: &Match| Some(found.policy.id) == decision.policy_id;
            let counts = matches.clone().any(|found| decides(found) && asks_requester(found))
                && !matches.clone().any(needs_another);
            decision.requester_counts = counts;
        }
        decision
    }

    /// The stricter of this decision and `floor`.
    fn at_least(self, floor: Self) -> Self {
        if (floor.effect, floor.required_approvals) > (self.effect, self.required_approvals) {
            floor
        } else {
            self
        }
    }
}

impl ShadowDecision {
    /// Compares `enforced`, the decision with `policy` in force, with the `real` one.
    pub(super) fn new(
        policy: &Policy,
        error: Option<String>,
        enforced: &Decision,
        real: &Decision,
    ) -> Self {
        let Decision { effect, required_approvals, .. } = *enforced;
        let own = Quorum::of(policy).filter(|_| effect == Effect::RequireApproval);
        let asks_others =
            own.as_ref().is_some_and(|own| !real.approvers.iter().any(|asked| asked.implies(own)));
        Self {
            policy_id: policy.id,
            policy_name: policy.terms.name.clone(),
            policy_version: policy.version,
            effect,
            required_approvals,
            approvers: own.map(|own| own.approvers),
            error,
            differs: asks_others
                || (effect, required_approvals) != (real.effect, real.required_approvals),
        }
    }
}

impl Policy {
    /// Sorts policies so that the first match decides.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.terms.priority, Reverse(strictness(self)), self.id)
    }
}

/// A policy's effect and number of approvals, which order policies from lenient to strict.
fn strictness(policy: &Policy) -> (Effect, u8) {
    let terms = &policy.terms;
    (
        terms.effect,
        if terms.effect == Effect::RequireApproval { terms.required_approvals } else { 0 },
    )
}
