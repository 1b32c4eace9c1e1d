//! A request to erase personal data, and how far it has come.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::fields::{Fields, Read};
use crate::id::{ApprovalId, ErasureId, InvocationId};
use crate::{access, rule};

const MAX_CALLS: usize = 500;

/// Whose data is to be erased. Exactly one of the two is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErasureRequest {
    /// All calls, previews and free-form requests that were made for this end user, and their connections.
    pub end_user_id: Option<String>,
    /// Up to 500 calls.
    #[schema(required = false)]
    pub invocation_ids: BTreeSet<InvocationId>,
}

impl Read for ErasureRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        match (fields.has("endUserId"), fields.has("invocationIds")) {
            (false, false) => {
                fields.fault("endUserId", "is required unless invocationIds is given")
            }
            (true, true) => fields.fault("invocationIds", "cannot be given beside endUserId"),
            _ => {}
        }
        let ids = fields.optional("invocationIds", rule::set(1..=MAX_CALLS, rule::parsed));
        Some(Self {
            end_user_id: fields.optional("endUserId", access::end_user()),
            invocation_ids: ids.unwrap_or_default(),
        })
    }
}

/// Where an erasure stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErasureStatus {
    Running,
    /// All else is erased, and it goes on by itself when its open calls and requests have ended.
    Waiting,
    Done,
}

/// What an erasure has found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ErasureReport {
    pub erased_calls: u64,
    /// Free-form requests.
    pub erased_requests: u64,
    pub erased_previews: u64,
    pub erased_connections: u64,
    /// The first 100 calls that must end first: they wait, run, are unknown, or are still being read back.
    pub open_calls: Vec<InvocationId>,
    /// The first 100 free-form requests that are still pending.
    pub open_requests: Vec<ApprovalId>,
}

/// One erasure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Erasure {
    pub id: ErasureId,
    pub status: ErasureStatus,
    #[serde(flatten)]
    pub request: ErasureRequest,
    #[serde(flatten)]
    pub report: ErasureReport,
    pub requested_by: String,
    pub created_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}
