//! What a server does before it serves.

use futures_util::{StreamExt, stream};
use writ_domain::invocation::Status;

use super::{MAX_CONCURRENT_STEPS, Workers};
use crate::Result;
use crate::calls::Timing;
use crate::ports::{Index, IndexEntry};
use crate::storage::layout::Sharded;

impl Workers {
    /// Starts beside other servers. A call that is being sent may be theirs, so it is left to the sweep.
    #[crate::boxed]
    pub async fn join(&self) -> Result<()> {
        self.receipts.load_key().await?;
        self.lineage.record_identity().await.map(drop)
    }

    /// Starts as the store's only server, and marks every call that was left sending as unknown.
    #[crate::boxed]
    pub async fn recover(&self) -> Result<()> {
        self.join().await?;
        self.advance_all(Sharded::running()).await
    }

    /// In place of [`Self::recover`], for a store that is a backup: calls left waiting are unknown too.
    #[crate::boxed]
    pub async fn recover_from_backup(&self) -> Result<()> {
        self.receipts.load_key().await?;
        self.lineage.record_restore().await?;
        for environment in self.config.environment_names().await? {
            self.advance_all(Sharded::by_status(&environment, Status::PendingApproval)).await?;
        }
        self.advance_all(Sharded::running()).await
    }

    /// Takes the steps that a restart calls for. One that fails stays due for the sweep, and stops nothing.
    async fn advance_all(&self, by_status: Sharded) -> Result<()> {
        let calls = self.storage.scan_index(Index::Status, by_status, None, usize::MAX).await?;
        let step = |IndexEntry { key, .. }| async move {
            if let Err(error) = self.advance(&key, Timing::AfterRestart).await {
                tracing::error!(item = key.sort, cause = error.cause(), "a step failed");
            }
        };
        let steps: Vec<_> = calls.into_iter().map(step).collect();
        stream::iter(steps).buffer_unordered(MAX_CONCURRENT_STEPS).count().await;
        Ok(())
    }
}
