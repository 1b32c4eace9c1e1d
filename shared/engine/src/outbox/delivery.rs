//! A worker's step for an event: posting it to its webhook.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use writ_domain::credential::CredentialError;
use writ_domain::id::WebhookId;
use writ_domain::webhook::{Notice, Receiver};

use super::Outbox;
use super::event_item::{EventItem, Failure};
use crate::config::{Config, Revision, StoredWebhook};
use crate::ports::{Condition, Key, Lane, Outbound, Outgoing, Sent, Stamp, Write};
use crate::runtime::{Clock, Deadline, Holder};
use crate::secrets::Secrets;
use crate::storage::{Backlog, Scheduler, Storage};
use crate::{Error, Result, metric};

/// Seconds from each failed try to the next: about a day in all.
const RETRY_DELAYS: [i64; 8] = [5, 30, 120, 600, 3600, 3 * 3600, 6 * 3600, 12 * 3600];
const POST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a worker has the event to itself.
const LEASE: SignedDuration = SignedDuration::from_secs(45);

/// Why a webhook did not take an event. Each is worth another try.
#[derive(Debug, thiserror::Error)]
enum PostError {
    #[error("it answered {0}")]
    Status(u16),
    #[error("{0}")]
    NoAnswer(String),
    #[error("the vault no longer has its URL")]
    UrlLost,
    #[error(transparent)]
    Transport(#[from] CredentialError),
    #[error(transparent)]
    Engine(#[from] Error),
}

/// Delivers events.
pub(crate) struct Deliveries {
    pub storage: Arc<Storage>,
    pub scheduler: Arc<Scheduler>,
    pub backlog: Arc<Backlog>,
    pub outbox: Arc<Outbox>,
    pub config: Arc<Config>,
    pub secrets: Arc<Secrets>,
    pub outbound: Arc<dyn Outbound>,
    pub clock: Arc<Clock>,
}

impl Deliveries {
    /// Takes the next step of the event at `key`, if it is due.
    #[crate::boxed]
    pub async fn deliver(&self, environment: &str, key: &Key) -> Result<()> {
        let Some((item, stamp)) = self.storage.load::<EventItem>(key).await? else {
            return Ok(());
        };
        if item.kept_until().is_some()
            || !self.scheduler.is_due(Lane::Notify, key.clone(), item.due).await
        {
            return Ok(());
        }
        let [id] = item.waiting[..] else { return self.split(environment, key, item, stamp).await };
        let (revision, id) = (self.config.revision(environment).await?, id.to_string());
        let stored = revision.get::<StoredWebhook>(&id).await?;
        // A deleted webhook is told of nothing but its deletion.
        let Some(stored) = stored.as_deref().or(item.deleted.as_ref()).cloned() else {
            return self.finish(key, item, stamp).await;
        };
        let holder = Holder::new(environment, &id, &stored.webhook.host);
        match self.backlog.enter(Lane::Notify, holder, key.clone()) {
            Some(_place) => self.attempt(&revision, &stored, key, item, stamp).await,
            None => Ok(()),
        }
    }

    /// Replaces an event for several webhooks with one for each, so that none waits for another.
    async fn split(
        &self,
        environment: &str,
        key: &Key,
        item: EventItem,
        stamp: Stamp,
    ) -> Result<()> {
        let copy = |webhook: &WebhookId| {
            EventItem { waiting: vec![*webhook], ..item.clone() }
                .create(environment, self.storage.shards())
        };
        let writes = item.waiting.iter().map(copy).chain([delete(key, stamp)]).collect();
        self.outbox.commit(writes, Deadline::start()).await?.or_done_elsewhere();
        Ok(())
    }

    /// Posts the event under a lease, and then removes it or records the failure.
    async fn attempt(
        &self,
        revision: &Revision,
        stored: &StoredWebhook,
        key: &Key,
        mut item: EventItem,
        stamp: Stamp,
    ) -> Result<()> {
        let (webhook, by, shards) = (stored.webhook.id, Deadline::start(), self.storage.shards());
        item.due = self.clock.now() + LEASE;
        let leased =
            self.storage.commit(vec![item.write(key.clone(), Some(stamp), shards)], by).await?;
        let Some(stamp) = leased.stamp() else { return Ok(()) };
        let Err(why) = self.post(revision, stored, &item).await else {
            return self.finish(key, item, stamp).await;
        };
        let cause =
            if let PostError::Engine(error) = &why { error.cause() } else { why.to_string() };
        tracing::warn!(%webhook, event = %item.id, tries = item.tries + 1, why = cause, "a webhook did not take an event");
        self.record_failure(key, item, stamp, why, by).await
    }

    /// Sets the time of the next try. After the last, the event is kept for someone to send again.
    async fn record_failure(
        &self,
        key: &Key,
        mut item: EventItem,
        stamp: Stamp,
        why: PostError,
        by: Deadline,
    ) -> Result<()> {
        let (now, delay) = (self.clock.now(), RETRY_DELAYS.get(item.tries));
        if delay.is_none() {
            tracing::error!(event = %item.id, "an event was given up after a day of tries");
            metric::count("EventsGivenUp", 1);
            // Nobody can ask for the event of a webhook that is gone.
            if item.deleted.is_some() {
                return self.finish(key, item, stamp).await;
            }
        }
        item.failure = Some(Failure {
            at: now,
            error: why.to_string(),
            count: item.failure.map_or(item.tries, |before| before.count) + 1,
            kept_until: delay.is_none().then(|| self.storage.retained_until()),
        });
        item.tries += 1;
        item.due = now + SignedDuration::from_secs(delay.copied().unwrap_or_default());
        let write = item.write(key.clone(), Some(stamp), self.storage.shards());
        self.storage.commit(vec![write], by).await?.or_done_elsewhere();
        if delay.is_some() {
            self.scheduler.enqueue(Lane::Notify, key.clone(), item.due).await;
        }
        Ok(())
    }

    /// Removes an event that needs no more tries.
    async fn finish(&self, key: &Key, item: EventItem, stamp: Stamp) -> Result<()> {
        if let Some(deleted) = item.deleted {
            self.secrets.discard(&[deleted.handle]).await;
        }
        self.storage.commit(vec![delete(key, stamp)], Deadline::start()).await?.or_done_elsewhere();
        Ok(())
    }

    async fn post(
        &self,
        revision: &Revision,
        StoredWebhook { webhook, handle }: &StoredWebhook,
        item: &EventItem,
    ) -> Result<(), PostError> {
        let revealed = self.secrets.reveal(revision.webhook_slot(webhook), handle).await?;
        let receiver = revealed.and_then(|found| Receiver::from_secret(&found.value));
        let receiver = receiver.ok_or(PostError::UrlLost)?;
        revision.settings.egress.check_transport(&receiver.url)?;
        let notice = Notice {
            id: item.id,
            environment: &revision.environment,
            event: &item.event,
            public_url: revision.settings.public_url.as_ref(),
        };
        let request = receiver.request(webhook.format, &notice, self.clock.now());
        match self.outbound.send(Outgoing::new(request, POST_TIMEOUT)).await {
            Sent::Answered(answer) if answer.status.is_success() => Ok(()),
            Sent::Answered(answer) => Err(PostError::Status(answer.status.as_u16())),
            Sent::NotSent(why) | Sent::Unknown(why) => Err(PostError::NoAnswer(why)),
        }
    }
}

fn delete(key: &Key, stamp: Stamp) -> Write {
    Write::Delete { key: key.clone(), condition: Condition::Stamped(stamp) }
}
