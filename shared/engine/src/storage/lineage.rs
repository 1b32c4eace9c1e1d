//! Noticing that a store is a copy.
//!
//! The original may have sent the calls that were waiting when it was copied. So the store keeps a
//! record of its own identity, and while that is another store's those calls are held, until the
//! holder of the root key says which case it is.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use writ_domain::id::InvocationId;
use writ_domain::invocation::Invocation;

use super::layout::{self, Sharded};
use super::{Storage, record};
use crate::ports::{Index, Key, Stamp, Store, Write};
use crate::runtime::Deadline;
use crate::{Error, Result};

/// The store's record of itself. Each id in it stands for all the waiting calls up to that one.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LineageRecord {
    pub identity: String,
    held_through: Option<InvocationId>,
    restored_through: Option<InvocationId>,
    #[serde(skip)]
    stamp: Option<Stamp>,
    /// Whether the stored identity is another store's. Until that is recorded, every call is held.
    #[serde(skip)]
    is_new_copy: bool,
}

impl LineageRecord {
    pub fn is_held(&self) -> bool {
        self.is_new_copy || self.held_through.is_some()
    }

    /// Whether the call is held, if it is one that waits.
    pub fn holds(&self, id: InvocationId) -> bool {
        Some(id) > self.restored_through && (self.is_new_copy || Some(id) <= self.held_through)
    }

    /// Lets the held calls go on.
    pub fn release(&mut self) {
        self.held_through = None;
    }

    /// Marks the held calls as possibly sent by the original, or if none is held, all up to `newest`.
    pub fn mark_restored(&mut self, newest: InvocationId) {
        self.restored_through =
            self.held_through.take().filter(|_| !self.is_new_copy).or(Some(newest));
    }

    pub fn write(&self) -> Write {
        Write::Put(record::put(layout::lineage(), self, record::unchanged(self.stamp)))
    }
}

/// Whether a waiting call may be sent from this store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Custody {
    Own,
    /// Not until an operator says what the copy is.
    Held,
    /// Never, since the original may have sent it.
    Restored,
}

/// The write that gives a store its first record of itself. Its condition fails if it has one.
#[crate::boxed]
pub async fn first_identity(store: &dyn Store) -> Result<Write> {
    Ok(LineageRecord { identity: store.identity().await?, ..LineageRecord::default() }.write())
}

/// The write that lets the store `to`, which has just been filled from `from`, take that one's place
/// without holding its calls. There is none if `from` was itself a copy that nobody had noticed.
#[crate::boxed]
pub async fn succession(from: &dyn Store, to: &dyn Store) -> Result<Option<Write>> {
    let Some(item) = to.get(&layout::lineage()).await? else { return Ok(None) };
    let stored: LineageRecord = record::decode(&item)?;
    if stored.identity != from.identity().await? {
        return Ok(None);
    }
    let (identity, stamp) = (to.identity().await?, Some(item.stamp));
    Ok(Some(LineageRecord { identity, stamp, ..stored }.write()))
}

/// Keeps the store's record of its own identity.
pub(crate) struct Lineage {
    storage: Arc<Storage>,
}

impl Lineage {
    pub(crate) fn new(storage: &Arc<Storage>) -> Self {
        Self { storage: storage.clone() }
    }

    /// Says whether a waiting call may be sent from this store.
    pub(crate) async fn custody(&self, call: &Invocation) -> Result<Custody> {
        let (lineage, id) = (self.load().await?, Some(call.id));
        Ok(if id <= lineage.restored_through && !call.is_harmless_to_repeat() {
            Custody::Restored
        } else if id <= lineage.held_through || lineage.is_new_copy {
            Custody::Held
        } else {
            Custody::Own
        })
    }

    /// Stores the identity of a store that has none, or of a new copy with the calls that it holds.
    pub(crate) async fn record_identity(&self) -> Result<LineageRecord> {
        let mut lineage = self.load().await?;
        if lineage.is_new_copy {
            lineage.held_through = Some(self.due_calls().await?.1);
        }
        if lineage.is_new_copy || lineage.stamp.is_none() {
            self.storage
                .commit(vec![lineage.write()], Deadline::start())
                .await?
                .or_done_elsewhere();
        }
        Ok(lineage)
    }

    /// Records, for a process that alone owns a backup, that every call waiting in it was restored.
    pub(crate) async fn record_restore(&self) -> Result<()> {
        let restored_through = Some(self.due_calls().await?.1);
        let lineage = LineageRecord { held_through: None, restored_through, ..self.load().await? };
        let committed = self.storage.commit(vec![lineage.write()], Deadline::start()).await?;
        committed
            .stamp()
            .map(drop)
            .ok_or_else(|| Error::unavailable("another process is using the backup"))
    }

    /// Reads the stored record, under the store's present identity.
    pub(crate) async fn load(&self) -> Result<LineageRecord> {
        let identity = self.storage.store.identity().await?;
        Ok(match self.storage.load::<LineageRecord>(&layout::lineage()).await? {
            Some((stored, stamp)) => {
                let is_new_copy = stored.identity != identity;
                LineageRecord { identity, stamp: Some(stamp), is_new_copy, ..stored }
            }
            None => LineageRecord { identity, ..LineageRecord::default() },
        })
    }

    /// Lists the calls that have a next step, with an id that none of them is past, even if this
    /// clock is behind the one that made them.
    pub(crate) async fn due_calls(&self) -> Result<(Vec<Key>, InvocationId)> {
        let due = self.storage.scan_index(Index::Due, Sharded::due(), None, usize::MAX).await?;
        let is_call = |key: &Key| matches!(layout::owner(key), Some((layout::CALLS, _)));
        let keys: Vec<_> = due.into_iter().map(|entry| entry.key).filter(is_call).collect();
        let ids = keys.iter().filter_map(|key| key.sort.parse().ok()).map(InvocationId);
        let newest = ids.fold(self.storage.clock.new_id(), Ord::max);
        Ok((keys, newest))
    }
}
