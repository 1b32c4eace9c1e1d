//! A worker's steps for a stored call. Each is conditional on the record, so a doubled message does nothing.

use std::sync::Arc;

use writ_domain::id::InvocationId;
use writ_domain::invocation::Step;

use super::call::Call;
use super::dispatch::Dispatcher;
use super::host_pause::HostPauses;
use super::list_tools::ToolLister;
use super::pipeline::Pipeline;
use super::read_back::ReadBacks;
use super::sender::Exchange;
use super::settle::Settlement;
use super::store::{CallStore, SaveResult, lane_of};
use super::subject_lock::SubjectLocks;
use super::telemetry::{self, Observation};
use super::watchers::Watchers;
use crate::Result;
use crate::base::Base;
use crate::config::{Config, Revision};
use crate::ports::Lane;
use crate::receipts::Receipts;
use crate::runtime::workload::{self, Capacity, Workload};
use crate::runtime::{Clock, Deadline, Holder};
use crate::storage::{Backlog, Custody, Lineage, Scheduler};

/// When a call's step is to be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timing {
    WhenDue {
        /// Whether the worker will live long enough to send a long call.
        may_be_long: bool,
    },
    /// No sender can be alive, so none is waited for. Other steps are left to the workers.
    AfterRestart,
}

/// Takes the next steps of stored calls.
pub(crate) struct CallSteps {
    dispatcher: Dispatcher,
    locks: SubjectLocks,
    pub lister: ToolLister,
    pauses: Arc<HostPauses>,
    read_backs: Arc<ReadBacks>,
    calls: Arc<CallStore>,
    config: Arc<Config>,
    lineage: Arc<Lineage>,
    receipts: Arc<Receipts>,
    scheduler: Arc<Scheduler>,
    capacity: Arc<Capacity>,
    backlog: Arc<Backlog>,
    clock: Arc<Clock>,
}

impl CallSteps {
    pub fn new(base: &Base, pipeline: &Pipeline) -> Self {
        let Pipeline { read_backs, calls, pauses, .. } = pipeline.clone();
        let Base { config, lineage, receipts, scheduler, backlog, clock, .. } = base.clone();
        let (dispatcher, locks) =
            (Dispatcher::new(base, pipeline), SubjectLocks::new(base, &calls));
        Self {
            capacity: base.capacity.clone(),
            lister: ToolLister::new(base, pipeline),
            dispatcher,
            locks,
            pauses,
            read_backs,
            calls,
            config,
            lineage,
            receipts,
            scheduler,
            backlog,
            clock,
        }
    }

    /// Takes the call's next step, if it is due. One that reaches a provider needs a place first.
    #[crate::boxed]
    pub async fn advance(&self, environment: &str, id: InvocationId, timing: Timing) -> Result<()> {
        let by = Deadline::start();
        let Some(header) = self.calls.load_header(environment, id).await? else { return Ok(()) };
        let (record, key) = (header.record(), self.calls.key(environment, id));
        let Some((due, step)) = record.next_step() else { return Ok(()) };
        let is_waiting = record.approval_end().is_some();
        let custody = if is_waiting { self.lineage.custody(record).await? } else { Custody::Own };
        let load = |header| self.calls.load_parts(environment, header);
        if custody == Custody::Restored {
            return self.calls.mark_unknown(environment, load(header).await?, by).await.map(drop);
        }
        let is_due = match timing {
            Timing::WhenDue { .. } => self.scheduler.is_due(Lane::Verify, key.clone(), due).await,
            Timing::AfterRestart => step == Step::Abandon,
        };
        if (is_due || custody == Custody::Held) && record.is_overdue(self.clock.now()) {
            return self.calls.expire_if_overdue(environment, load(header).await?).await.map(drop);
        }
        if !is_due || custody == Custody::Held {
            return Ok(());
        }
        let revision = &self.config.revision(environment).await?;
        // While the environment is halted the call stays due, and resuming queues it again.
        if step == Step::Dispatch && revision.head.halt.is_some() {
            return Ok(());
        }
        let lane = lane_of(record, step);
        if lane == Lane::LongDispatch && timing != (Timing::WhenDue { may_be_long: true }) {
            self.calls.schedule(environment, record).await;
            return Ok(());
        }
        let _place = match step {
            Step::Expire | Step::Abandon | Step::Sign | Step::Erase => None,
            Step::Refresh | Step::Dispatch | Step::ReadBack => {
                let host = revision.compiled(&record.action).await?.spec.provider_host();
                let holder = Holder::new(environment, &record.caller.principal, &host);
                let Some(place) = self.backlog.enter(lane, holder, key) else {
                    return Ok(());
                };
                Some(place)
            }
        };
        let observation = Observation::of_step(name_of(step), environment, record);
        let take_step = Box::pin(async {
            workload::assign(environment, &header.record().caller.principal);
            let call = load(header).await?;
            match step {
                Step::Expire => Ok(()),
                Step::Refresh => self.dispatcher.refresh(revision, call, by).await.map(drop),
                Step::Dispatch => self.dispatch(revision, call, by).await,
                Step::Abandon => self.abandon(revision, call, by).await,
                Step::Sign => self.sign(revision, call, by).await,
                Step::ReadBack => self.read_back(revision, call, by).await,
                Step::Erase => self.calls.erase(revision, id, due, by).await.map(drop),
            }
        });
        Workload::new(&self.capacity).scope(telemetry::observe(observation, take_step)).await
    }

    /// Ends a waiting call whose caller has lost its authority.
    #[crate::boxed]
    pub async fn cancel(&self, revision: &Revision, id: InvocationId, by: Deadline) -> Result<()> {
        self.calls.cancel(revision, id, by).await
    }

    async fn dispatch(&self, revision: &Revision, call: Call, by: Deadline) -> Result<()> {
        if let Some(end) = self.pauses.end_for(revision, &call).await? {
            self.calls.postpone(revision, call, end, by).await?;
        } else if self.locks.acquire(revision, &call, by).await? {
            self.dispatcher.send(revision, call, Watchers::default(), by).await?;
        }
        Ok(())
    }

    async fn abandon(&self, revision: &Revision, mut call: Call, by: Deadline) -> Result<()> {
        let version = revision.compiled(&call.record.action).await?;
        let silence = Exchange::Unknown(
            "the process that was sending it stopped before it recorded one".into(),
        );
        Settlement::of(&version, &call, silence).await.apply(&mut call, self.clock.now())?;
        self.calls.save_and_schedule(revision, call, &[], by).await.map(drop)
    }

    /// Saving a call signs it, once the key is at hand.
    async fn sign(&self, revision: &Revision, call: Call, by: Deadline) -> Result<()> {
        self.receipts.load_key().await?;
        self.calls.save_and_schedule(revision, call, &[], by).await.map(drop)
    }

    async fn read_back(&self, revision: &Revision, mut call: Call, by: Deadline) -> Result<()> {
        call.record.begin_read_back(self.clock.now());
        if let SaveResult::Saved = self.calls.save(revision, &mut call, &[], by).await? {
            self.read_backs.read_back(revision, &mut call, by).await?;
            self.calls.schedule(&revision.environment, &call.record).await;
        }
        Ok(())
    }
}

/// What a step's span is called.
fn name_of(step: Step) -> &'static str {
    match step {
        Step::Expire => "expire",
        Step::Refresh => "refresh",
        Step::Dispatch => "dispatch",
        Step::Abandon => "abandon",
        Step::Sign => "sign",
        Step::ReadBack => "verify",
        Step::Erase => "erase",
    }
}
