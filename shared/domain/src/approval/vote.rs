//! One approver's vote.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::first_review;
use crate::access::Authority;
use crate::id::KeyId;
use crate::policy::{Approvers, Decision};

/// Which way an approver voted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    Approve,
    Deny,
}

/// One approver's vote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Vote {
    pub principal: String,
    #[serde(rename = "keyId")]
    #[schema(value_type = KeyId)]
    pub authority: Authority,
    /// The groups of the key that cast it.
    #[serde(default)]
    pub groups: BTreeSet<String>,
    /// Whether its voter confirmed their own agent's call. Such a vote stands for no group.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_requester: bool,
    pub decision: Choice,
    pub note: Option<String>,
    pub at: Timestamp,
    /// The version of the review that it was cast on.
    #[serde(default = "first_review")]
    pub review_version: u32,
    /// False once its key has been revoked or has expired, the review has a later version, or the
    /// policies no longer name its voter.
    pub counts: bool,
}

impl Vote {
    /// Whether a decision lets its voter vote.
    pub fn is_admitted_by(&self, decision: &Decision) -> bool {
        if self.by_requester {
            decision.admits_requester()
        } else {
            decision.admits(&self.principal, &self.groups)
        }
    }

    /// Whether its voter is one of these approvers.
    pub fn is_from(&self, approvers: &Approvers) -> bool {
        if self.by_requester {
            approvers.requester
        } else {
            approvers.include(&self.principal, &self.groups)
        }
    }
}
