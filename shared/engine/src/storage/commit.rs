//! Committing with retries, which turns a store's four answers into two.

use std::time::Duration;

use super::Storage;
use crate::ports::{Commit, CommitError, Item, Key, Stamp, Write};
use crate::runtime::Deadline;
use crate::{Error, Result};

const MIN_BACKOFF: Duration = Duration::from_millis(8);
const MAX_BACKOFF: Duration = Duration::from_millis(500);

/// The result of a commit, once its retries are over.
#[must_use]
pub(crate) enum Committed {
    /// Every write was applied, under this stamp.
    Applied(Stamp),
    Blocked(Blocked),
}

impl Committed {
    /// The commit's stamp, if it was applied.
    pub fn stamp(&self) -> Option<Stamp> {
        if let Self::Applied(stamp) = self { Some(*stamp) } else { None }
    }

    pub fn is_applied(&self) -> bool {
        self.stamp().is_some()
    }

    /// Discards the result, for a commit that is blocked only if another has done the same work.
    pub fn or_done_elsewhere(self) {}
}

/// The write whose condition failed, with its item as it then stood. Nothing was applied.
pub(crate) struct Blocked {
    pub key: Key,
    pub found: Option<Item>,
    /// Whether no condition failed, and the commit gave way at its [`CommitOptions::contested`] item.
    pub gave_way: bool,
}

/// How one commit is made.
#[derive(Clone, Copy)]
pub(crate) struct CommitOptions<'a> {
    /// When to stop retrying.
    pub by: Deadline,
    /// See [`Commit::durable`].
    pub durable: bool,
    pub obligation: Option<&'a dyn Obligation>,
    /// An item that the caller can write another in place of. At a conflict the commit is then given up,
    /// as blocked by that item, unless an earlier try may yet land.
    pub contested: Option<&'a Key>,
}

impl From<Deadline> for CommitOptions<'_> {
    fn from(by: Deadline) -> Self {
        Self { by, durable: true, obligation: None, contested: None }
    }
}

/// A duty to learn a commit's result, which may come into force while the commit is retried.
pub(crate) trait Obligation: Sync {
    /// Brings it into force, since a try may have landed.
    fn bind(&self);

    /// Whether it is in force, so that the commit is retried past its deadline.
    fn is_binding(&self) -> bool;
}

impl Storage {
    /// Commits the writes, all or none. The first must be a conditional put: a retry knows its own
    /// first try by the stamp on that item. After an error they may or may not have been applied.
    pub async fn commit(
        &self,
        writes: Vec<Write>,
        options: impl Into<CommitOptions<'_>>,
    ) -> Result<Committed> {
        let CommitOptions { by, durable, obligation, mut contested } = options.into();
        let commit = Commit { stamp: Stamp(self.clock.random()), writes: writes.into(), durable };
        let mut backoff = MIN_BACKOFF;
        loop {
            let error = match self.store.commit(&commit).await {
                Ok(()) => return Ok(Committed::Applied(commit.stamp)),
                Err(CommitError::ConditionFailed { found: Some(item), .. })
                    if item.stamp == commit.stamp =>
                {
                    return Ok(Committed::Applied(commit.stamp));
                }
                Err(CommitError::ConditionFailed { write, found }) => {
                    let key = commit.writes[write].key().clone();
                    return Ok(Committed::Blocked(Blocked { key, found, gave_way: false }));
                }
                Err(error) => error,
            };
            if matches!(error, CommitError::Indeterminate(_)) {
                contested = None;
                obligation.inspect(|obligation| obligation.bind());
            }
            let pause = self.jitter(backoff);
            let must_finish = by.is_never() || obligation.is_some_and(Obligation::is_binding);
            if let (Some(key), CommitError::Conflict, false) = (contested, &error, must_finish) {
                let key = key.clone();
                return Ok(Committed::Blocked(Blocked { key, found: None, gave_way: true }));
            }
            if !must_finish && (matches!(error, CommitError::Rejected(_)) || by.left() <= pause) {
                return Err(Error::unavailable(error.to_string()));
            }
            tokio::time::sleep(pause).await;
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
    }

    /// Waits a moment after losing a race, unless the time is up.
    pub async fn back_off(&self, by: Deadline) -> Result<()> {
        self.back_off_again(0, by).await
    }

    /// The same, for longer with each of the races that were `lost` before.
    pub async fn back_off_again(&self, lost: u32, by: Deadline) -> Result<()> {
        if by.has_passed() {
            return Err(Error::unavailable("a record kept changing while it was being written"));
        }
        let longest = MIN_BACKOFF.saturating_mul(2u32.saturating_pow(lost)).min(MAX_BACKOFF);
        tokio::time::sleep(self.jitter(longest)).await;
        Ok(())
    }

    /// Runs `step` again for as long as it fails for a reason that may pass.
    pub async fn retry_while_unavailable<T, F: Future<Output = Result<T>>>(
        &self,
        step: impl Fn() -> F,
    ) -> Result<T> {
        loop {
            match step().await {
                Err(error) if error.is_transient() => {
                    tokio::time::sleep(self.jitter(MAX_BACKOFF)).await
                }
                result => return result,
            }
        }
    }

    fn jitter(&self, max: Duration) -> Duration {
        max * u32::from(self.clock.random() as u16) / u32::from(u16::MAX)
    }
}
