//! All the approvals that wait, as the index has them.

use std::collections::HashSet;

use writ_domain::approval::{Approval, ApprovalStatus};

use super::Approvals;
use crate::Result;
use crate::ports::{Index, Key};
use crate::storage::layout;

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
        let waiting = |partition: String| {
            let list = layout::approvals_by_status(&partition, ApprovalStatus::Pending);
            self.storage.scan_index_partition(Index::Status, list, None, usize::MAX)
        };
        let rewritten = layout::rewritten_approvals(environment);
        let (of_calls, of_changes, rewritten) = futures_util::try_join!(
            waiting(layout::approvals(environment)),
            waiting(layout::change_approvals(environment)),
            self.storage.scan_index_partition(Index::Principal, rewritten, None, usize::MAX),
        )?;
        let rewritten: HashSet<_> = rewritten.into_iter().map(|entry| entry.key).collect();
        let keys = of_calls.into_iter().chain(of_changes).map(|entry| entry.key);
        Ok(keys.map(|key| PendingEntry { is_rewritten: rewritten.contains(&key), key }).collect())
    }

    /// Reads the approval at a key of [`Self::pending`], unless it no longer waits.
    pub async fn load_pending(&self, environment: &str, key: &Key) -> Result<Option<Approval>> {
        let found = self.load_at(environment, key).await?.map(|(approval, _)| approval);
        let now = self.clock.now();
        Ok(found.filter(|its| its.status == ApprovalStatus::Pending && now < its.expires_at))
    }
}
