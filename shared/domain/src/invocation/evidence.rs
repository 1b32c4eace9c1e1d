//! What is known of a call, in the order it was learnt.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Invocation, Note};
use crate::json;
use crate::sizes::{self, TooLarge};

/// Anyone who made a call can ask for read-backs without end, so only the latest are kept.
const MAX_READ_BACKS: usize = 20;
/// Keeps the record well inside one stored item.
const MAX_NOTES_SIZE: usize = 128 * 1024;

/// One time that the request was, or may have been, sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub started_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response_status: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub at: Timestamp,
    pub kind: EvidenceKind,
    pub detail: String,
    /// The values that a read-back expected and found. Reading them takes `actions:read`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<String>,
    /// The principal who wrote it, if a person did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    Response,
    ReadBack,
    Note,
    /// A person's resolution, or their order to replay.
    Manual,
}

impl Invocation {
    /// Adds a person's note, unless the record has no room left.
    pub fn add_note(&mut self, note: &Note, by: &str, at: Timestamp) -> Result<(), TooLarge> {
        sizes::check("evidence of this call", json::size(&self.evidence), MAX_NOTES_SIZE)?;
        self.add_evidence(EvidenceKind::Note, note.note.clone(), Some(by), at);
        Ok(())
    }

    /// Notes that a person has had the call sent again.
    pub fn note_replay(&mut self, by: &str, at: Timestamp) {
        let detail = "Sent again under the same idempotency key.".to_owned();
        self.add_evidence(EvidenceKind::Manual, detail, Some(by), at);
    }

    pub(super) fn add_evidence(
        &mut self,
        kind: EvidenceKind,
        detail: String,
        by: Option<&str>,
        at: Timestamp,
    ) {
        self.evidence.push(Evidence {
            at,
            kind,
            detail,
            comparison: None,
            by: by.map(str::to_owned),
        });
    }

    pub(super) fn add_finding(
        &mut self,
        detail: String,
        comparison: Option<String>,
        at: Timestamp,
    ) {
        let kind = EvidenceKind::ReadBack;
        if self.evidence.iter().filter(|entry| entry.kind == kind).count() >= MAX_READ_BACKS
            && let Some(oldest) = self.evidence.iter().position(|entry| entry.kind == kind)
        {
            self.evidence.remove(oldest);
        }
        self.evidence.push(Evidence { at, kind, detail, comparison, by: None });
    }
}
