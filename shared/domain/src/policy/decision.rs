//! The decision on one request, as it is stored with a call or an approval.

use std::collections::BTreeSet;
use std::mem::take;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Approvers, Effect, Quorum, ShadowDecision};
use crate::id::PolicyId;

/// What the policies decided for one request, and which of them did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub effect: Effect,
    /// Zero unless the effect is `require_approval`.
    pub required_approvals: u8,
    pub source: DecisionSource,
    pub policy_id: Option<PolicyId>,
    pub policy_name: Option<String>,
    pub policy_version: Option<u32>,
    /// Why the deciding policy could not be evaluated, if it could not. Such a policy can only make a decision stricter.
    pub error: Option<String>,
    /// What each policy that names approvers asks. All must be satisfied, and nobody else may vote.
    #[serde(default)]
    pub approvers: Vec<Quorum>,
    /// What each shadow policy that matched, or could not be evaluated, would have decided.
    #[serde(default)]
    pub shadow: Vec<ShadowDecision>,
    /// Whether the deciding policy, as it stood then, let the requester be one of the approvals.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requester_counts: bool,
}

/// What gave a decision its effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecisionSource {
    /// No policy matched.
    Default,
    /// The action's `requiresApproval`.
    Action,
    Policy,
    /// A lookup failed, so the policies were not tried.
    Lookup,
    /// The environment's protection, which alone decides a change to configuration.
    Protection,
}

impl Default for Decision {
    fn default() -> Self {
        Self::plain(Effect::AutoApprove, DecisionSource::Default)
    }
}

impl Decision {
    /// The placeholder for a call whose policies have not been evaluated yet. It denies the call.
    pub fn undecided() -> Self {
        Self::plain(Effect::AutoDeny, DecisionSource::Lookup)
    }

    /// Whether the request runs because nothing matched it.
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Everyone who may vote, or `None` if no policy names anyone.
    pub fn voters(&self) -> Option<Approvers> {
        Approvers::union(self.approvers.iter().map(|quorum| &quorum.approvers))
    }

    /// Whether a principal other than the requester, with a credential that is in `groups`, may vote.
    pub fn admits(&self, principal: &str, groups: &BTreeSet<String>) -> bool {
        let named = || self.approvers.iter().map(|quorum| &quorum.approvers);
        named().any(|approvers| approvers.include(principal, groups))
            || !(named().any(Approvers::name_others) || self.counts_requester())
    }

    /// Whether some policy asks the requester.
    pub fn admits_requester(&self) -> bool {
        self.approvers.iter().any(|quorum| quorum.approvers.requester)
    }

    /// Whether the requester's approval is one of `required_approvals`. Only the deciding policy can
    /// allow that, so no other policy takes the place of a second person.
    pub fn counts_requester(&self) -> bool {
        let mut own = self.approvers.iter().filter(|it| Some(it.policy_id) == self.policy_id);
        self.requester_counts && own.all(|quorum| quorum.approvers.requester)
    }

    /// Adds what a later decision on the same request asks of people. Nothing is ever taken away, so
    /// loosening or deleting a policy lets nobody new approve what already waits.
    pub fn raise(&mut self, mut later: Self) {
        let others_needed = |it: &Self| {
            (
                it.required_approvals.saturating_sub(it.counts_requester().into()),
                it.required_approvals,
            )
        };
        let is_stricter = others_needed(&later) > others_needed(self);
        let mut approvers = take(&mut self.approvers);
        for quorum in take(&mut later.approvers) {
            if !approvers.iter().any(|kept| kept.supersedes(&quorum)) {
                approvers.retain(|kept| !quorum.supersedes(kept));
                approvers.push(quorum);
            }
        }
        if is_stricter {
            *self = Self { shadow: take(&mut self.shadow), ..later };
        }
        self.approvers = approvers;
    }

    /// Drops the causes of failed conditions, which may quote the input.
    pub fn hide_causes(&mut self) {
        let shadows = self.shadow.iter_mut().map(|tried| &mut tried.error);
        for error in shadows.chain([&mut self.error]).flatten() {
            *error = "it could not be evaluated on this input".to_owned();
        }
    }

    /// The message that tells a caller which policy denied the call.
    pub fn denial(&self) -> String {
        let policy = self.policy_name.as_deref().unwrap_or_default();
        match &self.error {
            None => format!("The policy \"{policy}\" denies this call."),
            Some(error) => format!("The policy \"{policy}\" denies this call, because {error}."),
        }
    }

    /// A decision that names no policy.
    pub(super) fn plain(effect: Effect, source: DecisionSource) -> Self {
        let required_approvals = u8::from(effect == Effect::RequireApproval);
        Self {
            effect,
            required_approvals,
            source,
            policy_id: None,
            policy_name: None,
            policy_version: None,
            error: None,
            approvers: Vec::new(),
            shadow: Vec::new(),
            requester_counts: false,
        }
    }
}
