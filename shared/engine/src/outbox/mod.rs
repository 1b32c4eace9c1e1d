//! Events for webhooks.
//!
//! An event is an item, written in the commit of the change that it tells of, and delivered later by
//! a worker. So none is lost, and no call waits for a receiver.

mod delivery;
mod event_item;
mod failed;

use std::sync::Arc;

pub(crate) use delivery::Deliveries;
pub use failed::{Delivery, DeliveryStatus};
use writ_domain::event::Event;
use writ_domain::id::WebhookId;

use self::event_item::EventItem;
use crate::Result;
use crate::config::{Revision, StoredWebhook};
use crate::ports::{Condition, Key, Lane, Put, Write};
use crate::runtime::Clock;
use crate::storage::{CommitOptions, Committed, Scheduler, Storage, layout};

/// Turns events into writes for their callers' commits.
pub(crate) struct Outbox {
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

impl Outbox {
    pub fn new(storage: &Arc<Storage>, scheduler: &Arc<Scheduler>, clock: &Arc<Clock>) -> Self {
        Self { storage: storage.clone(), scheduler: scheduler.clone(), clock: clock.clone() }
    }

    /// The write that will deliver `event`, if any webhook wants it.
    #[crate::boxed]
    pub async fn announce(&self, revision: &Revision, event: Event) -> Result<Option<Write>> {
        let all = revision.webhooks().await?;
        let webhooks = all.iter().map(|stored| &stored.webhook);
        let waiting: Vec<_> =
            webhooks.filter(|webhook| webhook.takes(&event)).map(|its| its.id).collect();
        Ok((!waiting.is_empty()).then(|| self.write(revision, event, waiting, None)))
    }

    /// The write that will tell a webhook of its own deletion, and then discard its URL.
    pub fn announce_deletion(
        &self,
        revision: &Revision,
        event: Event,
        deleted: StoredWebhook,
    ) -> Write {
        self.write(revision, event, vec![deleted.webhook.id], Some(deleted))
    }

    /// Commits writes that may hold new events or cancellations, and then asks a worker for each of those.
    pub async fn commit(
        &self,
        writes: Vec<Write>,
        options: impl Into<CommitOptions<'_>>,
    ) -> Result<Committed> {
        let [events, cancellations] = [layout::EVENTS, layout::CANCELLATIONS].map(|kind| {
            Vec::from_iter(writes.iter().filter_map(|write| new_item(kind, write)).cloned())
        });
        let committed = self.storage.commit(writes, options).await?;
        if committed.is_applied() {
            self.scheduler.enqueue_all(Lane::Notify, events).await;
            self.scheduler.enqueue_all(Lane::Dispatch, cancellations).await;
        }
        Ok(committed)
    }

    fn write(
        &self,
        revision: &Revision,
        event: Event,
        waiting: Vec<WebhookId>,
        deleted: Option<StoredWebhook>,
    ) -> Write {
        let (id, due) = (self.clock.new_id(), self.clock.now());
        let item = EventItem { id, event, waiting, tries: 0, due, deleted, failure: None };
        item.create(&revision.environment, self.storage.shards())
    }
}

/// The key of the item that a write creates, if it is of this kind.
fn new_item<'a>(kind: &str, write: &'a Write) -> Option<&'a Key> {
    let Write::Put(Put { key, condition: Condition::Absent, .. }) = write else { return None };
    layout::owner(key).is_some_and(|(its, _)| its == kind).then_some(key)
}
