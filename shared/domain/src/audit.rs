//! The hash chain of an environment's configuration changes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::digest::Digest;
use crate::id::KeyId;
use crate::json;

/// What one change did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEvent {
    /// The kind of thing and what befell it, such as `action.updated`.
    pub event: String,
    /// The thing's name.
    pub subject: String,
    /// The thing as the change left it. Never a secret's value.
    pub detail: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditBody {
    pub environment: String,
    /// Counts from 1, with no gaps.
    pub revision: u64,
    pub at: Timestamp,
    pub principal: String,
    /// Null for the root key.
    pub key_id: Option<KeyId>,
    #[serde(flatten)]
    pub change: AuditEvent,
    pub previous_hash: Option<Digest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    #[serde(flatten)]
    pub body: AuditBody,
    /// SHA-256 of the other members as compact JSON, sorted by name.
    pub hash: Digest,
}

impl AuditBody {
    pub fn hash(&self) -> Digest {
        Digest::of_json(&json::to_value(self))
    }

    pub fn seal(self) -> AuditEntry {
        AuditEntry { hash: self.hash(), body: self }
    }
}
