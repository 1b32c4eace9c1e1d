//! Watching the store's reads, so that a test knows when a request has begun to wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::task;
use writ_engine::ports::{
    Commit, CommitError, Index, IndexEntry, Item, Key, Range, Store, Unavailable,
};

use crate::{AllPorts, Gateway, eventually};

/// A store that notes which task has been given which item.
pub struct Reads {
    store: Arc<dyn Store>,
    seen: Mutex<Vec<(Option<task::Id>, Key)>>,
    round_trips: AtomicUsize,
}

impl Reads {
    /// A [`Gateway::wired`] whose reads are watched, with its ports.
    pub async fn gateway() -> (Gateway, Arc<Self>, AllPorts) {
        let mut made = None;
        let watch = |ports: &mut AllPorts| {
            let reads = Arc::new(Self {
                store: ports.store.clone(),
                seen: Mutex::default(),
                round_trips: 0.into(),
            });
            ports.store = reads.clone();
            made = Some((reads, ports.clone()));
        };
        let writ = Gateway::wired(watch).await;
        let (reads, ports) = made.unwrap();
        (writ, reads, ports)
    }

    /// How many requests the store gets while `work` runs.
    pub async fn round_trips(&self, work: impl Future) -> usize {
        let before = self.round_trips.load(Relaxed);
        work.await;
        self.round_trips.load(Relaxed) - before
    }

    /// The store, for one more request.
    fn counted(&self) -> &dyn Store {
        self.round_trips.fetch_add(1, Relaxed);
        &*self.store
    }

    /// How many items have been given whose partition starts with `prefix`.
    pub fn count(&self, prefix: &str) -> usize {
        self.seen.lock().iter().filter(|(_, key)| key.partition.starts_with(prefix)).count()
    }

    /// Forgets the reads so far.
    pub fn clear(&self) {
        self.seen.lock().clear();
    }

    /// Waits until `tasks` tasks have each been given, `times` times, an item whose partition starts
    /// with `prefix`.
    pub async fn wait_for(&self, prefix: &str, tasks: usize, times: usize) {
        eventually(async || {
            let mut counts = HashMap::<_, usize>::new();
            for (task, key) in self.seen.lock().iter() {
                *counts.entry(*task).or_default() += usize::from(key.partition.starts_with(prefix));
            }
            match counts.values().filter(|count| **count >= times).count() {
                seen if seen < tasks => Err(format!("{seen} of {tasks} tasks read {prefix}")),
                _ => Ok(()),
            }
        })
        .await;
    }
}

#[async_trait]
impl Store for Reads {
    async fn get(&self, key: &Key) -> Result<Option<Item>, Unavailable> {
        let found = self.counted().get(key).await?;
        self.seen.lock().extend(found.as_ref().map(|item| (task::try_id(), item.key.clone())));
        Ok(found)
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        self.counted().commit(commit).await
    }

    async fn range(&self, range: &Range) -> Result<Vec<Item>, Unavailable> {
        self.counted().range(range).await
    }

    async fn index(&self, index: Index, range: &Range) -> Result<Vec<IndexEntry>, Unavailable> {
        self.counted().index(index, range).await
    }

    fn shards(&self) -> u8 {
        self.store.shards()
    }

    async fn identity(&self) -> Result<String, Unavailable> {
        self.store.identity().await
    }
}
