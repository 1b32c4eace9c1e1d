//! Erasing personal data on request.
//!
//! A request is stored with its audit entry, as work that is due. A worker takes it from there in
//! steps that can each be made twice, so it goes on after a crash.

mod stages;
mod steps;
mod stored;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use steps::ErasureSteps;
use writ_domain::erasure::{Erasure, ErasureReport, ErasureRequest, ErasureStatus};
use writ_domain::fault::Faults;
use writ_domain::id::ErasureId;

use self::stored::StoredErasure;
use crate::base::Base;
use crate::calls::{CallStore, InFlight};
use crate::changes::{Draft, Publisher};
use crate::identity::{Caller, Permit, can};
use crate::ports::{Item, Lane};
use crate::runtime::{Clock, poll};
use crate::storage::{
    Page, PageRequest, Scheduler, Source, Storage, layout, read_concurrently, record,
};
use crate::{Error, Result};

/// How long whoever asks for an erasure is kept waiting for its first result.
const FIRST_RESULT_WAIT: Duration = Duration::from_secs(10);

/// Takes and reads requests for erasure.
pub struct Erasures {
    publisher: Arc<Publisher>,
    calls: CallStore,
    in_flight: InFlight,
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

impl Erasures {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        let Base { storage, scheduler, clock, .. } = base.clone();
        let (calls, in_flight) = (CallStore::new(base), InFlight::new(base));
        Self { publisher: publisher.clone(), calls, in_flight, storage, scheduler, clock }
    }

    /// Starts an erasure, and gives it once it is done or must wait, or else as it stands after a while.
    #[crate::boxed]
    pub async fn request(
        &self,
        caller: &Permit<can::Erase>,
        request: &ErasureRequest,
    ) -> Result<Erasure> {
        let environment = caller.environment();
        self.check(caller, request).await?;
        let change = |draft: Draft| async move {
            let id: ErasureId = draft.new_id();
            let erasure = Erasure {
                id,
                status: ErasureStatus::Running,
                request: request.clone(),
                report: ErasureReport::default(),
                requested_by: caller.name().to_owned(),
                created_at: id.0.time(),
                completed_at: None,
            };
            let stored =
                StoredErasure { erasure, due: Some(draft.at), pass: None, has_seen_all: false };
            draft.write(stored.write(environment, None, self.storage.shards()));
            // It changes no rule, and lets no call through.
            draft.leave_head();
            draft.exempt();
            draft.audit("erasure.requested", &id.to_string(), request);
            Ok(id)
        };
        let id = self.publisher.publish(&**caller, change).await?;
        let key = layout::erasure(environment, id);
        self.scheduler.enqueue(Lane::Dispatch, key, self.clock.now()).await;
        self.wait(caller, id, FIRST_RESULT_WAIT, |status| status != ErasureStatus::Running).await
    }

    /// Reads one erasure. With `wait`, it answers as soon as the erasure is done.
    #[crate::boxed]
    pub async fn get(
        &self,
        caller: &Permit<can::Erase>,
        id: &str,
        wait: Duration,
    ) -> Result<Erasure> {
        let id = id.parse().map_err(|_| Error::not_found("erasure", id))?;
        self.wait(caller, id, wait, |status| status == ErasureStatus::Done).await
    }

    /// Lists the erasures, newest first.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::Erase>,
        page: &PageRequest,
    ) -> Result<Page<Erasure>> {
        let keep = |item: &Item| {
            let erasure = record::decode::<StoredErasure>(item)?.erasure;
            Ok(is_visible(caller, &erasure).then_some(erasure))
        };
        self.storage
            .page(Source::new(None, [layout::erasures(caller.environment())]), page, keep)
            .await
    }

    async fn wait(
        &self,
        caller: &Caller,
        id: ErasureId,
        wait: Duration,
        is_over: impl Fn(ErasureStatus) -> bool,
    ) -> Result<Erasure> {
        let (until, _place) = self.in_flight.allow_wait(caller, wait);
        let key = layout::erasure(caller.environment(), id);
        let read = || async {
            let found = self.storage.load::<StoredErasure>(&key).await?.map(|(it, _)| it.erasure);
            let found = found.filter(|erasure| is_visible(caller, erasure));
            found.ok_or_else(|| Error::not_found("erasure", &id.to_string()))
        };
        poll(until, read, |erasure| is_over(erasure.status)).await
    }

    /// Refuses an id that names no call, since a slip would leave the data where it is. A caller that
    /// acts for an end user can erase no other's.
    async fn check(&self, caller: &Caller, request: &ErasureRequest) -> Result<()> {
        caller.end_user_meant(request.end_user_id.as_deref())?;
        let own = caller.end_user();
        let ids = &request.invocation_ids;
        let reads =
            ids.iter().map(|id| self.calls.end_user_of(caller.environment(), *id)).collect();
        let mut faults = Faults::default();
        for (id, found) in ids.iter().zip(read_concurrently(reads).await?) {
            if !found.is_some_and(|user| own.is_none() || own == user.as_deref()) {
                faults.add("invocationIds", format!("there is no call {id} in this environment"));
            }
        }
        Ok(faults.or(())?)
    }
}

fn is_visible(caller: &Caller, erasure: &Erasure) -> bool {
    caller.end_user().is_none_or(|own| {
        Some(own) == erasure.request.end_user_id.as_deref() || erasure.requested_by == caller.name()
    })
}
