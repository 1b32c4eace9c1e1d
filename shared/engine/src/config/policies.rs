//! Policies and their versions as they are stored, and deciding with them.

use serde::{Deserialize, Serialize};
use writ_domain::id::ActionId;
use writ_domain::invocation::Input;
use writ_domain::policy::{Decision, Policy, Subject};

use super::revision::Revision;
use super::setting::{Setting, version_name};
use crate::runtime::workload::{HEAVY, MAX_SMALL_SIZE, offload};
use crate::{Error, Result};

impl Setting for Policy {
    const KIND: &'static str = "policy";

    fn name(&self) -> String {
        self.id.to_string()
    }
}

/// One version of a policy. It outlives the policy, so that a recorded decision can be explained.
#[derive(Serialize, Deserialize)]
pub(crate) struct PolicyVersion(pub Policy);

impl Setting for PolicyVersion {
    const KIND: &'static str = "policy-version";
    const KEEPS_PAST: bool = false;

    fn name(&self) -> String {
        version_name(self.0.id, self.0.version)
    }
}

impl Revision {
    /// Asks this revision's policies about a call or a free-form request.
    pub(crate) async fn decide(&self, subject: &Subject<'_>) -> Result<Decision> {
        self.decide_on(&subject.input.clone().into(), subject).await
    }

    /// The same, with `input` for the subject's own. It is a tree only while the policies run.
    pub(crate) async fn decide_on(&self, input: &Input, subject: &Subject<'_>) -> Result<Decision> {
        let compile = async { Ok(self.pool.policies(self.read_under("").await?)) };
        let policies = self.derived("", compile).await?;
        let is_small = input.size() <= MAX_SMALL_SIZE;
        if !is_small && !policies.read_input_of(subject) {
            return Ok(policies.decide(subject));
        }
        if is_small
            && let Some(decision) =
                policies.decide_quickly(&Subject { input: &input.tree(), ..*subject })
        {
            return Ok(decision);
        }
        Ok(offload(HEAVY, || policies.decide(&Subject { input: &input.tree(), ..*subject })).await)
    }

    /// Lists the policies in the order in which they are tried, or only those that could decide the
    /// calls of `action`. Each has its action under the name that it has now.
    pub(crate) async fn ranked_policies(&self, action: Option<ActionId>) -> Result<Vec<Policy>> {
        let mut policies = Vec::new();
        for policy in self.all::<Policy>().await?.iter() {
            if action.is_none() || policy.concerns(action) {
                policies.push(self.with_action_name(policy).await?);
            }
        }
        policies.sort_by_key(Policy::rank);
        Ok(policies)
    }

    /// Finds a policy by id or name, with its action under the name that it has now.
    pub(crate) async fn policy(&self, reference: &str) -> Result<Policy> {
        let all = self.all::<Policy>().await?;
        let by_id = all.iter().find(|policy| reference.parse() == Ok(policy.id));
        let found = by_id.or_else(|| all.iter().find(|policy| policy.terms.name == reference));
        self.with_action_name(found.ok_or_else(|| Error::not_found("policy", reference))?).await
    }

    /// A copy of a policy, with its action under the name that it has now.
    async fn with_action_name(&self, policy: &Policy) -> Result<Policy> {
        let mut policy = policy.clone();
        policy.terms.match_action_name = self.action_name(policy.match_action_id).await?;
        Ok(policy)
    }
}
