//! Prompting the workers. The store says what is due; a message only says where to look.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::layout;
use crate::Result;
use crate::ports::{Key, Lane, MAX_DELAY, Message, Queue};
use crate::runtime::Clock;

/// How early a message may come and still be queued again. It is the most by which clocks may differ.
const NEARLY_DUE: SignedDuration = SignedDuration::from_secs(4);

const MAX_CONCURRENT_SENDS: usize = 64;

/// Queues messages for the items that have a step due.
pub(crate) struct Scheduler {
    queue: Arc<dyn Queue>,
    clock: Arc<Clock>,
}

impl Scheduler {
    pub fn new(queue: Arc<dyn Queue>, clock: &Arc<Clock>) -> Self {
        Self { queue, clock: clock.clone() }
    }

    /// Asks for a worker at `at`. A failure loses nothing, since the item stays due for the sweep.
    pub async fn enqueue(&self, lane: Lane, key: Key, at: Timestamp) {
        let group =
            layout::webhook_of(&key).or(layout::owner(&key).map(|(_, environment)| environment));
        let group = group.map(str::to_owned);
        self.send(lane, Message::Due { key, group }, at).await;
    }

    /// The same, for a message whose group is finer than its key tells.
    pub async fn send(&self, lane: Lane, message: Message, at: Timestamp) {
        let delay = Duration::try_from(at.duration_since(self.clock.now())).unwrap_or_default();
        if delay <= MAX_DELAY
            && let Err(error) = self.queue.send(lane, message, delay).await
        {
            tracing::warn!(%error, "a message was not queued; the sweep will find its work");
        }
    }

    /// Asks for a worker now, for an item that no sweep would find.
    pub async fn try_enqueue(&self, lane: Lane, key: Key) -> Result<()> {
        Ok(self.queue.send(lane, Message::due(key), Duration::ZERO).await?)
    }

    /// Asks for a worker for each of these items, at once.
    pub async fn enqueue_all(&self, lane: Lane, keys: Vec<Key>) {
        let now = self.clock.now();
        let sends: Vec<_> = keys.into_iter().map(|key| self.enqueue(lane, key, now)).collect();
        stream::iter(sends).buffer_unordered(MAX_CONCURRENT_SENDS).count().await;
    }

    /// Whether `at` has come. If it nearly has, the item is queued again for then.
    pub async fn is_due(&self, lane: Lane, key: Key, at: Timestamp) -> bool {
        let now = self.clock.now();
        if now < at && at <= now + NEARLY_DUE {
            self.enqueue(lane, key, at).await;
        }
        at <= now
    }
}
