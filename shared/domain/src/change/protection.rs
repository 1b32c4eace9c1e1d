//! What a protected environment asks of a change.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::fields::{Fields, Read};
use crate::id::Serial;
use crate::policy::{Approvers, Decision, DecisionSource, Effect, Quorum};
use crate::rule;

/// Who must approve an environment's changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Protection {
    /// How many people, other than a change's author.
    #[schema(minimum = 1, maximum = 20)]
    pub approvals: u8,
    /// Who may vote. By default, anyone who holds `approvals:decide`.
    pub approvers: Option<Approvers>,
}

impl Read for Protection {
    fn read(fields: &mut Fields) -> Option<Self> {
        let approvals = fields.required("approvals", rule::integer(1..=20));
        let approvers = fields.optional("approvers", Approvers::from_value);
        if approvers.as_ref().is_some_and(|approvers| approvers.requester) {
            fields.fault(
                "approvers.requester",
                "cannot approve a change: its author never votes on it",
            );
        } else if let Some((approvers, approvals)) = approvers.as_ref().zip(approvals)
            && approvers.groups.is_empty()
            && approvers.principals.len() < approvals.into()
        {
            let message = format!(
                "names too few people for any change to be approved: approvals is {approvals}"
            );
            fields.fault("approvers.principals", message);
        }
        Some(Self { approvals: approvals?, approvers })
    }
}

impl Protection {
    /// What a change's votes are counted against. No policy has a part in it.
    pub fn decision(&self) -> Decision {
        let quorum = |approvers| Quorum {
            policy_id: Serial::first_at(Timestamp::UNIX_EPOCH).into(),
            policy_name: "protection".into(),
            policy_version: 0,
            required_approvals: self.approvals,
            approvers,
        };
        Decision {
            effect: Effect::RequireApproval,
            required_approvals: self.approvals,
            source: DecisionSource::Protection,
            approvers: self.approvers.clone().map(quorum).into_iter().collect(),
            ..Decision::default()
        }
    }
}
