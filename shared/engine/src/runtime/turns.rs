//! A queue for each owner of work, so that nobody waits behind another's backlog.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The principal whose share some work takes. Work without a principal shares the default one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub environment: String,
    pub principal: String,
}

/// Lets a few of each owner's tasks through at a time, in the order that they came. An owner is a
/// principal unless `K` says otherwise.
pub(crate) struct Turns<K = Owner> {
    at_once: usize,
    queues: Mutex<HashMap<K, Weak<Semaphore>>>,
}

impl<K: Clone + Eq + Hash> Turns<K> {
    pub fn new(at_once: usize) -> Self {
        Self { at_once, queues: Mutex::default() }
    }

    /// Waits for the owner's earlier tasks. The turn lasts until the result is dropped.
    pub async fn take(&self, owner: &K) -> Option<OwnedSemaphorePermit> {
        self.queue(owner).acquire_owned().await.ok()
    }

    fn queue(&self, owner: &K) -> Arc<Semaphore> {
        let mut queues = self.queues.lock();
        queues.get(owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::new(Semaphore::new(self.at_once));
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(owner.clone(), Arc::downgrade(&queue));
            queue
        })
    }
}
