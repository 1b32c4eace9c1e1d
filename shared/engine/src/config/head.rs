//! An environment's head.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use writ_domain::change::Protection;
use writ_domain::digest::Digest;
use writ_domain::id::ChangeId;

use crate::ports::{Stamp, Write};
use crate::storage::{layout, record};

/// The item that every change to an environment's configuration rewrites, and every request reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Head {
    /// The number of the audit entry that last changed the configuration.
    pub revision: u64,
    /// The hash of the revision's audit entry.
    pub hash: Option<Digest>,
    pub halt: Option<Halt>,
    /// Halts made while `halt` was in force, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub later_halts: Vec<Halt>,
    pub live_actions: u32,
    /// The revisions that can still be read. A head of format 1 has none, and so starts its history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) history: Option<HistoryBounds>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protection: Option<Protection>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) overlay: Option<PublishedOverlay>,
    /// Whether all its counts and repeat guards are under keyed digests. An environment that began in
    /// format 1 may have others, which are looked for too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) keyed: bool,
}

/// The revisions whose settings can be read.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct HistoryBounds {
    pub from: u64,
    /// The last one that changed a setting of which revisions are snapshots.
    pub changed: u64,
}

/// A large change that is in force, but whose items are not all in place yet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct PublishedOverlay {
    pub change: ChangeId,
    pub revision: u64,
}

impl Head {
    /// The revisions whose settings can be read.
    pub(crate) fn history(&self) -> HistoryBounds {
        self.history.unwrap_or(HistoryBounds { from: self.revision, changed: self.revision })
    }

    /// This head at the next revision.
    pub(crate) fn advanced(
        &self,
        revision: u64,
        hash: Option<Digest>,
        alters_snapshot: bool,
    ) -> Self {
        let HistoryBounds { from, changed } = self.history();
        let history =
            HistoryBounds { from, changed: if alters_snapshot { revision } else { changed } };
        let keyed = self.keyed || self.revision == 0;
        Self { revision, hash, keyed, history: Some(history), ..self.clone() }
    }

    /// The write of this head over the one that has `stamp`. A process that knows nothing of overlays
    /// or protection would see a part of a change, or make one unapproved, so it must refuse such a head.
    pub(crate) fn write(&self, environment: &str, stamp: Option<Stamp>) -> Write {
        let is_plain = self.overlay.is_none() && self.protection.is_none();
        let body = if is_plain { record::body(self) } else { record::body_of_format_2(self) };
        Write::Put(record::put_body(layout::head(environment), body, record::unchanged(stamp)))
    }

    /// The halts in force, oldest first.
    pub fn halts(&self) -> impl Iterator<Item = &Halt> {
        self.halt.iter().chain(&self.later_halts)
    }

    /// The reasons of the halts in force, as one text.
    pub fn halt_reasons(&self) -> Option<String> {
        let reasons: Vec<_> = self.halts().filter_map(|halt| halt.reason.as_deref()).collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}

/// When and why an environment's calls were stopped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Halt {
    /// The number of its audit entry, or 0 if it was stored without one.
    #[serde(default)]
    pub id: u64,
    /// The principal who made it.
    pub by: Option<String>,
    pub at: Timestamp,
    pub reason: Option<String>,
}
