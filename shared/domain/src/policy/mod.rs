//! Approval policies: rules that let a request run, make it wait for people, or deny it.

mod approvers;
mod condition;
mod decision;
mod matching;
mod precedence;
mod request;
mod shadow;
mod subject;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

pub use self::approvers::{Approvers, Quorum, Voter};
pub use self::decision::{Decision, DecisionSource};
pub use self::matching::Policies;
pub use self::request::{Evaluation, PolicyWrite};
pub use self::shadow::ShadowDecision;
pub use self::subject::Subject;
use crate::action::Spec;
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::id::{ActionId, PolicyId};
use crate::{access, json, limit, lookup, rule};

const MAX_CONDITIONS_BYTES: usize = 8 * 1024;

/// The kind of request that a policy is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MatchKind {
    Any,
    Action,
    /// Free-form approval requests.
    Custom,
}

/// What a policy does to a request that it matches, from the most lenient to the strictest.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    AutoApprove,
    #[default]
    RequireApproval,
    AutoDeny,
}

/// Whether a policy decides, or only records what it would have decided.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyMode {
    #[default]
    Enforce,
    Shadow,
}

/// A policy as an operator writes it. All its matchers must hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyTerms {
    pub name: String,
    pub match_kind: MatchKind,
    pub match_action_name: Option<String>,
    /// An end user.
    pub match_user_id: Option<String>,
    /// A principal.
    pub match_agent_id: Option<String>,
    /// Holds when the declared impact is at least this.
    pub min_amount: Option<u64>,
    /// Values that top-level input fields must equal.
    pub conditions: Option<Value>,
    /// CEL over `input`, `action.name`, `impact.amount`, `agent.id`, `agent.groups` and `user.id`.
    pub condition: Option<String>,
    #[schema(required = false)]
    pub effect: Effect,
    #[schema(required = false, minimum = 1, maximum = 20, default = 1)]
    pub required_approvals: u8,
    /// Who may vote. By default, anyone who holds `approvals:decide`.
    pub approvers: Option<Approvers>,
    /// The match with the lowest number decides.
    #[schema(required = false, default = 100)]
    pub priority: i32,
    #[schema(required = false, default = true)]
    pub enabled: bool,
    #[serde(default)]
    pub mode: PolicyMode,
}

impl PolicyTerms {
    /// Whether the policy takes part in real decisions.
    pub fn is_enforced(&self) -> bool {
        self.enabled && self.mode == PolicyMode::Enforce
    }

    /// Refuses a condition that reads a lookup which `action`, the one that it names, does not have.
    pub fn check_lookups(&self, action: Option<&Spec>) -> Result<(), Faults> {
        let compiled =
            self.condition.as_deref().and_then(|text| condition::Condition::compile(text).ok());
        let mut names = compiled.iter().flat_map(|condition| &condition.lookups);
        names
            .try_for_each(|name| lookup::check_declared(name, action))
            .map_err(|faults| faults.under("condition"))
    }
}

impl Read for PolicyTerms {
    fn read(fields: &mut Fields) -> Option<Self> {
        fields.not_offered(&["matchTags"]);
        let name = fields.required("name", rule::label(1..=200));
        let match_kind = fields.required("matchKind", rule::choice);
        let match_action_name = fields.optional("matchActionName", rule::text(1..=100));
        let match_user_id = fields.optional("matchUserId", access::end_user());
        let match_agent_id = fields.optional("matchAgentId", access::principal());
        let min_amount = fields.optional("minAmount", limit::amount());
        let conditions = fields.optional("conditions", rule::object);
        let condition = fields.optional("condition", condition::checked);
        let effect = fields.optional("effect", rule::choice).unwrap_or_default();
        let required_approvals =
            fields.optional("requiredApprovals", rule::integer(1..=20)).unwrap_or(1);
        let approvers = fields.optional("approvers", Approvers::from_value);
        let priority =
            fields.optional("priority", rule::integer(i32::MIN..=i32::MAX)).unwrap_or(100);
        let enabled = fields.optional("enabled", rule::boolean).unwrap_or(true);
        let mode = fields.optional("mode", rule::choice).unwrap_or_default();
        if let Some(Approvers { groups, principals, requester }) = &approvers {
            let others = principals.iter().filter(|name| match_agent_id.as_ref() != Some(name));
            if effect != Effect::RequireApproval {
                fields.fault("approvers", "can be set only when the effect is require_approval");
            } else if groups.is_empty()
                && others.count() + usize::from(*requester) < required_approvals.into()
            {
                let message = format!(
                    "names too few people for any request to be approved: requiredApprovals is {required_approvals}, and nobody votes on their own request"
                );
                fields.fault("approvers.principals", message);
            } else if *requester && match_kind == Some(MatchKind::Custom) {
                fields.fault(
                    "approvers.requester",
                    "applies only to calls, so it cannot be set when matchKind is custom",
                );
            }
        }
        if match_kind == Some(MatchKind::Custom) && match_action_name.is_some() {
            fields.fault("matchActionName", "cannot match when matchKind is custom; use action");
        }
        if let Some(conditions) = &conditions {
            if json::size(conditions) > MAX_CONDITIONS_BYTES {
                fields.fault("conditions", "must be at most 8 KiB of JSON");
            }
            fields
                .faults()
                .merge(json::check_integers(conditions, "conditions").err().unwrap_or_default());
        }
        Some(Self {
            name: name?,
            match_kind: match_kind?,
            match_action_name,
            match_user_id,
            match_agent_id,
            min_amount,
            conditions,
            condition,
            effect,
            required_approvals,
            approvers,
            priority,
            enabled,
            mode,
        })
    }
}

/// One version of a policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    pub id: PolicyId,
    pub version: u32,
    #[serde(flatten)]
    pub terms: PolicyTerms,
    /// What `matchActionName` named when it was set. The policy follows that action through renames.
    pub match_action_id: Option<ActionId>,
    pub change_note: Option<String>,
    /// True only in the last version of a deleted policy.
    pub deleted: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub updated_by: String,
}

impl Policy {
    /// Whether the policy is about this action, or with `None`, about free-form requests.
    pub fn concerns(&self, action: Option<ActionId>) -> bool {
        let other_kind = if action.is_some() { MatchKind::Custom } else { MatchKind::Action };
        self.terms.match_kind != other_kind
            && self.match_action_id.is_none_or(|own| Some(own) == action)
    }
}
