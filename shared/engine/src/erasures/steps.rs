//! A worker's steps for an erasure: passes over its data, until nothing is left open.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use writ_domain::erasure::{ErasureReport, ErasureStatus};
use writ_domain::id::ErasureId;

use super::stages::Stages;
use super::stored::{Pass, Stage, StoredErasure};
use crate::Result;
use crate::base::Base;
use crate::config::Config;
use crate::ports::{Lane, Stamp, Write};
use crate::runtime::{Clock, Deadline};
use crate::storage::{Scheduler, Storage, layout};

/// For how long one step starts new batches.
const STEP_TIME: Duration = Duration::from_secs(10);
/// A call that was under way at the request may be stored after it, and be listed later still. So an
/// end user's data is gone through again once this has passed.
const LAST_PASS_DELAY: SignedDuration = SignedDuration::from_secs(90);

/// The bounds on the time between two looks at open calls, which grows with the erasure's age.
const MIN_PAUSE: SignedDuration = SignedDuration::from_secs(2);
const MAX_PAUSE: SignedDuration = SignedDuration::from_mins(5);

/// Carries out erasures.
pub(crate) struct ErasureSteps {
    stages: Stages,
    config: Arc<Config>,
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

impl ErasureSteps {
    pub fn new(base: &Base) -> Self {
        let Base { config, storage, scheduler, clock, .. } = base.clone();
        Self { stages: Stages::new(base), config, storage, scheduler, clock }
    }

    /// Takes an erasure as far as one step's time allows, if it is due.
    #[crate::boxed]
    pub async fn advance(&self, environment: &str, id: ErasureId) -> Result<()> {
        let (key, until) = (layout::erasure(environment, id), Deadline::after(STEP_TIME));
        let Some((mut stored, mut stamp)) = self.storage.load::<StoredErasure>(&key).await? else {
            return Ok(());
        };
        let Some(due) = stored.due else { return Ok(()) };
        if !self.scheduler.is_due(Lane::Dispatch, key.clone(), due).await {
            return Ok(());
        }
        let revision = self.config.revision(environment).await?;
        let mut pass = match stored.pass.take() {
            None if self.has_nothing_new(environment, &stored).await? => {
                return self.rest(environment, stored, stamp).await;
            }
            pass => pass.unwrap_or_else(|| self.new_pass(&stored)),
        };
        while pass.stage != Stage::Files {
            let writes = self
                .stages
                .next_batch(&revision, &stored.erasure, &mut pass, Deadline::start())
                .await?;
            stored.pass = Some(pass);
            let Some(saved) = self.save(environment, &stored, stamp, writes).await? else {
                return Ok(());
            };
            let Some(same) = stored.pass.take().filter(|_| !until.has_passed()) else {
                self.scheduler.enqueue(Lane::Dispatch, key, self.clock.now()).await;
                return Ok(());
            };
            (pass, stamp) = (same, saved);
        }
        self.finish(environment, stored, stamp, pass).await
    }

    /// Calls and requests are counted afresh in each pass, since they are still there to be found.
    fn new_pass(&self, stored: &StoredErasure) -> Pass {
        let ErasureReport { erased_previews, erased_connections, .. } = stored.erasure.report;
        let report = ErasureReport { erased_previews, erased_connections, ..Default::default() };
        Pass { began_at: self.clock.now(), stage: Stage::Calls, cursor: None, report }
    }

    /// Whether another pass would find what the last one did.
    async fn has_nothing_new(&self, environment: &str, stored: &StoredErasure) -> Result<bool> {
        let erasure = &stored.erasure;
        let wants_last_pass =
            !stored.has_seen_all && erasure.created_at + LAST_PASS_DELAY <= self.clock.now();
        Ok(erasure.status != ErasureStatus::Running
            && !wants_last_pass
            && self.stages.are_all_open(environment, &erasure.report).await?)
    }

    /// Clears the store's files of what a pass has erased, and only then reports that.
    async fn finish(
        &self,
        environment: &str,
        mut stored: StoredErasure,
        stamp: Stamp,
        pass: Pass,
    ) -> Result<()> {
        let Pass { report, began_at, .. } = pass;
        self.storage.scrub().await?;
        let erasure = &mut stored.erasure;
        stored.has_seen_all |= erasure.request.end_user_id.is_none()
            || erasure.created_at + LAST_PASS_DELAY <= began_at;
        let is_done = report.open_calls.is_empty() && report.open_requests.is_empty();
        erasure.status = if is_done { ErasureStatus::Done } else { ErasureStatus::Waiting };
        erasure.completed_at = is_done.then(|| erasure.completed_at.unwrap_or(self.clock.now()));
        erasure.report = report;
        self.rest(environment, stored, stamp).await
    }

    /// Stores an erasure between two passes, with the time of the next if one is needed.
    async fn rest(&self, environment: &str, mut stored: StoredErasure, stamp: Stamp) -> Result<()> {
        let (erasure, now) = (&stored.erasure, self.clock.now());
        stored.due = match erasure.status {
            ErasureStatus::Done => {
                (!stored.has_seen_all).then(|| erasure.created_at + LAST_PASS_DELAY)
            }
            _ => {
                Some(now + (now.duration_since(erasure.created_at) / 4).clamp(MIN_PAUSE, MAX_PAUSE))
            }
        };
        if self.save(environment, &stored, stamp, Vec::new()).await?.is_some()
            && let Some(due) = stored.due
        {
            self.scheduler
                .enqueue(Lane::Dispatch, layout::erasure(environment, erasure.id), due)
                .await;
        }
        Ok(())
    }

    /// Commits an erasure with `also`, and gives its new stamp unless another worker has moved it on.
    async fn save(
        &self,
        environment: &str,
        stored: &StoredErasure,
        stamp: Stamp,
        mut also: Vec<Write>,
    ) -> Result<Option<Stamp>> {
        also.insert(0, stored.write(environment, Some(stamp), self.storage.shards()));
        Ok(self.storage.commit(also, Deadline::start()).await?.stamp())
    }
}
