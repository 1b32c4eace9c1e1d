//! The requests that write a policy, and that try the policies without making a call.

use std::collections::BTreeSet;

use serde_json::Value;
use utoipa::ToSchema;

use super::{MatchKind, PolicyTerms};
use crate::fields::{Fields, Read};
use crate::{access, rule};

/// The body that creates or changes a policy.
#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct PolicyWrite {
    #[serde(flatten)]
    pub terms: PolicyTerms,
    /// Kept with the version that this write makes.
    pub change_note: Option<String>,
    /// Accepted from clients that send it. Writ does not ask for it.
    pub acknowledge_broad_scope: Option<bool>,
}

impl Read for PolicyWrite {
    fn read(fields: &mut Fields) -> Option<Self> {
        let terms = PolicyTerms::read(fields);
        let change_note = fields.optional("changeNote", rule::text(0..=1000));
        let acknowledge_broad_scope = fields.optional("acknowledgeBroadScope", rule::boolean);
        Some(Self { terms: terms?, change_note, acknowledge_broad_scope })
    }
}

/// A request to find out what the policies would decide, without making a call.
#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct Evaluation {
    /// `action`, the default, or `custom`.
    pub kind: Option<MatchKind>,
    pub action_name: Option<String>,
    pub agent_id: Option<String>,
    /// The caller's groups. By default, those of the keys of `agentId`.
    pub agent_groups: Option<BTreeSet<String>>,
    pub user_id: Option<String>,
    /// The input. `input` is another name for it.
    pub payload: Option<Value>,
    /// The outputs to take for the action's lookups, by name. Nothing is read from a provider.
    pub lookup: Option<Value>,
}

impl Read for Evaluation {
    fn read(fields: &mut Fields) -> Option<Self> {
        let kind = fields.optional("kind", rule::choice);
        let action_name = match kind {
            Some(MatchKind::Custom) => fields.optional("actionName", rule::text(1..=100)),
            _ => fields.required("actionName", rule::text(1..=100)),
        };
        let agent_id = fields.optional("agentId", access::principal());
        let agent_groups = fields.optional("agentGroups", access::groups());
        let user_id = fields.optional("userId", access::end_user());
        let payload =
            fields.optional("payload", rule::object).or(fields.optional("input", rule::object));
        let lookup = fields.optional("lookup", rule::object);
        Some(Self { kind, action_name, agent_id, agent_groups, user_id, payload, lookup })
    }
}
