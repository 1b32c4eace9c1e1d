//! A store that fails some commits of a recording, to leave records that only a race or a crash does.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use async_trait::async_trait;
use writ_engine::ports::*;

/// The claim of a call with this word in its input meets conflicts, until a count has been split.
pub const CONTESTED: &str = "contested";

/// Besides those conflicts, it lets no overlay be moved into place.
pub struct FaultyStore {
    inner: Arc<dyn Store>,
    pub conflicts: AtomicUsize,
    pub has_overlay: AtomicBool,
    is_split: AtomicBool,
}

impl FaultyStore {
    pub fn new(inner: Arc<dyn Store>) -> Self {
        Self { inner, conflicts: 0.into(), has_overlay: false.into(), is_split: false.into() }
    }

    fn fault_of(&self, write: &Write) -> Option<CommitError> {
        if write.key().partition.ends_with("#moves") {
            self.is_split.store(true, Relaxed);
        }
        match write {
            Write::Delete { key, .. } if key.partition.contains("#overlay#") => {
                self.has_overlay.store(true, Relaxed);
                Some(CommitError::Rejected("the overlay is to stay".into()))
            }
            Write::Put(put) if put.body.contains(CONTESTED) && !self.is_split.load(Relaxed) => {
                self.conflicts.fetch_add(1, Relaxed);
                Some(CommitError::Conflict)
            }
            _ => None,
        }
    }
}

#[async_trait]
impl Store for FaultyStore {
    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        match commit.writes.iter().find_map(|write| self.fault_of(write)) {
            Some(fault) => Err(fault),
            None => self.inner.commit(commit).await,
        }
    }

    async fn get(&self, key: &Key) -> Result<Option<Item>, Unavailable> {
        self.inner.get(key).await
    }

    async fn range(&self, range: &Range) -> Result<Vec<Item>, Unavailable> {
        self.inner.range(range).await
    }

    async fn index(&self, index: Index, range: &Range) -> Result<Vec<IndexEntry>, Unavailable> {
        self.inner.index(index, range).await
    }

    async fn identity(&self) -> Result<String, Unavailable> {
        self.inner.identity().await
    }

    async fn scrub(&self) -> Result<(), Unavailable> {
        self.inner.scrub().await
    }

    fn shards(&self) -> u8 {
        self.inner.shards()
    }
}
