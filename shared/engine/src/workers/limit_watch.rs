//! The sweep's look at the limits of environments whose webhooks take `limit.nearly_full`.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use writ_domain::event::EventType;
use writ_domain::id::LimitId;
use writ_domain::limit::Limit;

use crate::base::Base;
use crate::config::{Config, Revision};
use crate::ledger::{Ledger, NearlyFull};
use crate::outbox::Outbox;
use crate::runtime::{Clock, Deadline};
use crate::{Error, Result};

const MIN_INTERVAL: SignedDuration = SignedDuration::from_secs(10);
/// A limit with many counters is looked at less often, so that reading them stays a small share of the store's work.
const PAUSE_PER_COUNTER: SignedDuration = SignedDuration::from_millis(2);
/// How long a limit is left alone when its read fails or is cut short, so that later ones get their turn.
const PAUSE_AFTER_FAILURE: SignedDuration = SignedDuration::from_mins(5);
const MAX_CONCURRENT_ENVIRONMENTS: usize = 4;

/// Announces the counts that are nearly full.
pub(super) struct LimitWatch {
    config: Arc<Config>,
    ledger: Arc<Ledger>,
    outbox: Arc<Outbox>,
    clock: Arc<Clock>,
    next_look: Mutex<Timestamp>,
    /// The limits that are left alone for longer than that, and until when.
    paused: Mutex<HashMap<LimitId, Timestamp>>,
}

impl LimitWatch {
    pub fn new(base: &Base) -> Self {
        let Base { config, ledger, outbox, clock, .. } = base.clone();
        let (next_look, paused) = (Mutex::new(Timestamp::MIN), Mutex::default());
        Self { config, ledger, outbox, clock, next_look, paused }
    }

    /// Looks at every environment, unless this process just has. A failure waits for the next look.
    #[crate::boxed]
    pub async fn sweep(&self, by: Deadline) {
        if !self.begin_look() {
            return;
        }
        let log = |result: Result<()>| {
            if let Err(error) = result {
                tracing::warn!(cause = error.cause(), "limits could not be checked for fullness");
            }
        };
        let look = async {
            stream::iter(self.config.environment_names().await?)
                .for_each_concurrent(MAX_CONCURRENT_ENVIRONMENTS, |name| async move {
                    log(self.look_at_environment(&name, by).await)
                })
                .await;
            Ok(())
        };
        log(by.wait_for(look).await.unwrap_or_else(|| Err(Error::unavailable("it took too long"))));
    }

    fn begin_look(&self) -> bool {
        let (mut next_look, now) = (self.next_look.lock(), self.clock.now());
        // A time that is further off than the interval was set before the clock went back.
        if now < *next_look && *next_look <= now + MIN_INTERVAL {
            return false;
        }
        *next_look = now + MIN_INTERVAL;
        self.paused.lock().retain(|_, until| now < *until);
        true
    }

    async fn look_at_environment(&self, environment: &str, by: Deadline) -> Result<()> {
        let revision = self.config.revision(environment).await?;
        let is_wanted = revision.webhooks().await?.iter().any(|stored| {
            stored.webhook.events.contains(&EventType::LimitNearlyFull)
                && stored.webhook.groups.is_empty()
        });
        if !is_wanted {
            return Ok(());
        }
        for limit in revision.all::<Limit>().await?.iter() {
            if !limit.archived && !self.paused.lock().contains_key(&limit.id) {
                self.look_at(&revision, limit, by).await?;
            }
        }
        Ok(())
    }

    async fn look_at(&self, revision: &Revision, limit: &Limit, by: Deadline) -> Result<()> {
        // Set beforehand, since a read that is cut short never returns.
        self.paused.lock().insert(limit.id, self.clock.now() + PAUSE_AFTER_FAILURE);
        let NearlyFull { found, searched } =
            self.ledger.nearly_full(&revision.environment, limit).await?;
        let pause = PAUSE_PER_COUNTER.saturating_mul(searched.try_into().unwrap_or(i32::MAX));
        if pause > MIN_INTERVAL {
            self.paused.lock().insert(limit.id, self.clock.now() + pause);
        } else {
            self.paused.lock().remove(&limit.id);
        }
        for (mark, event) in found {
            let writes = [mark].into_iter().chain(self.outbox.announce(revision, event).await?);
            self.outbox.commit(writes.collect(), by).await?.or_done_elsewhere();
        }
        Ok(())
    }
}
