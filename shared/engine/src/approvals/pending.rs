//! All the approvals that wait, as the index has them.

use std::collections::HashSet;

use jiff::Timestamp;
use writ_domain::approval::{Approval, ApprovalStatus};
use writ_domain::id::Serial;

use super::Approvals;
use crate::Result;
use crate::ports::{Index, IndexEntry, Key};
use crate::storage::layout;

/// Counting stops at about this many approvals of changes, and as many others.
const MAX_COUNTED: usize = 50_000;

/// Where a pending approval is. The index may lag, so it may have been decided since.
pub(crate) struct PendingEntry {
    pub key: Key,
    /// Whether it has been written again since it was made. If not, an earlier reading still holds.
    pub is_rewritten: bool,
}

impl Approvals {
    /// Lists every pending approval, without reading any.
    #[crate::boxed]
    pub async fn pending(&self, environment: &str) -> Result<Vec<PendingEntry>> {
        let rewritten = layout::rewritten_approvals(environment);
        let (pending, rewritten) = futures_util::try_join!(
            self.pending_entries(environment, usize::MAX),
            self.storage.scan_index_partition(Index::Principal, rewritten, None, usize::MAX),
        )?;
        let rewritten: HashSet<_> = rewritten.into_iter().map(|entry| entry.key).collect();
        let keys = pending.into_iter().map(|entry| entry.key);
        Ok(keys.map(|key| PendingEntry { is_rewritten: rewritten.contains(&key), key }).collect())
    }

    /// Reads the approval at a key of [`Self::pending`], unless it no longer waits.
    pub async fn load_pending(&self, environment: &str, key: &Key) -> Result<Option<Approval>> {
        let found = self.load_at(environment, key).await?.map(|(approval, _)| approval);
        let now = self.clock.now();
        Ok(found.filter(|its| its.status == ApprovalStatus::Pending && now < its.expires_at))
    }

    /// Counts the pending approvals, and says when the oldest was asked for. It reads only an index.
    pub async fn count_pending(&self, environment: &str) -> Result<(usize, Option<Timestamp>)> {
        let entries = self.pending_entries(environment, MAX_COUNTED).await?;
        let oldest = entries.iter().filter_map(|entry| entry.sort.parse::<Serial>().ok()).min();
        Ok((entries.len(), oldest.map(Serial::time)))
    }

    /// Reads about `max` entries of the pending approvals of changes, and as many of the others.
    async fn pending_entries(&self, environment: &str, max: usize) -> Result<Vec<IndexEntry>> {
        let read = |partition: String| {
            let list = layout::approvals_by_status(&partition, ApprovalStatus::Pending);
            self.storage.scan_index_partition(Index::Status, list, None, max)
        };
        let (mut all, of_changes) = futures_util::try_join!(
            read(layout::approvals(environment)),
            read(layout::change_approvals(environment)),
        )?;
        all.extend(of_changes);
        Ok(all)
    }
}
