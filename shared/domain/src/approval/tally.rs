//! Counting votes against a decision.

use super::{Choice, Vote};
use crate::policy::{Decision, Effect, Quorum};

/// The approvals that count towards a decision.
pub struct Tally<'a> {
    decision: &'a Decision,
    approvals: Vec<&'a Vote>,
}

impl<'a> Tally<'a> {
    /// Leaves out denials, void votes, and the votes of those whom `decision` does not admit.
    pub fn new(decision: &'a Decision, votes: &'a [Vote]) -> Self {
        let approvals = votes.iter().filter(|vote| {
            vote.counts && vote.decision == Choice::Approve && vote.is_admitted_by(decision)
        });
        Self { decision, approvals: approvals.collect() }
    }

    /// The principals whose approvals count.
    pub fn approvers(&self) -> Vec<String> {
        self.approvals.iter().map(|vote| vote.principal.clone()).collect()
    }

    /// Each quorum, with the approvals that it has. One vote counts for all that name its voter.
    pub fn quorums(&self) -> impl Iterator<Item = (&'a Quorum, usize)> {
        self.decision.approvers.iter().map(|quorum| {
            let is_named = |vote: &&&Vote| vote.is_from(&quorum.approvers);
            (quorum, self.approvals.iter().filter(is_named).count())
        })
    }

    /// The fewest approvals that could satisfy the decision, with those that it has.
    pub fn required(&self) -> usize {
        let missing = self
            .quorums()
            .map(|(quorum, given)| usize::from(quorum.required_approvals).saturating_sub(given));
        let by_quorums =
            missing.max().filter(|more| *more > 0).map(|more| self.approvals.len() + more);
        let is_extra = |vote: &&Vote| vote.by_requester && !self.decision.counts_requester();
        let extra = usize::from(self.approvals.iter().any(is_extra));
        by_quorums.unwrap_or(0).max(usize::from(self.decision.required_approvals) + extra)
    }

    /// Whether the request has all that the decision asks.
    pub fn is_met(&self) -> bool {
        self.decision.effect != Effect::AutoDeny && self.approvals.len() >= self.required()
    }
}
