//! Due work. The table is the truth: a message only says where to look, and the sweep finds whatever
//! no message told of.

mod cancel;
mod due;
mod gauges;
mod limit_watch;
mod probes;
mod startup;
mod sweep;

use std::sync::Arc;
use std::time::Duration;

pub use gauges::Gauges;
pub use sweep::Swept;
use writ_domain::action::MAX_TIMEOUT_SECONDS;

use writ_domain::id::{ApprovalId, ChangeId, ErasureId, InvocationId, Serial};

use self::limit_watch::LimitWatch;
use crate::Result;
use crate::approvals::Approvals;
use crate::base::Base;
use crate::calls::{CallSteps, Pipeline, Timing};
use crate::changes::Publisher;
use crate::checkup::{Probes, VaultChecks};
use crate::config::Config;
use crate::erasures::ErasureSteps;
use crate::ledger::Ledger;
use crate::outbox::Deliveries;
use crate::ports::{Key, Lane, Message, Outbound};
use crate::proposals::ChangeSteps;
use crate::receipts::Receipts;
use crate::runtime::{Clock, Deadline, REQUEST_TIMEOUT, Tasks};
use crate::sign_on::Confirmations;
use crate::storage::{Backlog, Lineage, Scheduler, Storage, layout};

const MAX_CONCURRENT_STEPS: usize = 64;

/// The time that a worker of this lane must have for one step.
pub fn step_timeout(lane: Lane) -> Duration {
    match lane {
        Lane::LongDispatch => REQUEST_TIMEOUT + Duration::from_secs(MAX_TIMEOUT_SECONDS.into()),
        Lane::Dispatch | Lane::Verify | Lane::Notify | Lane::Changes => REQUEST_TIMEOUT,
    }
}

/// Takes the steps that no request is waiting for: those of calls, events, changes or members, or all.
pub struct Workers {
    calls: Option<CallSteps>,
    erasures: Option<Box<ErasureSteps>>,
    deliveries: Option<Deliveries>,
    confirmations: Option<Arc<Confirmations>>,
    limits: Option<Box<LimitWatch>>,
    changes: Option<Box<ChangeSteps>>,
    probes: Probes,
    vault_checks: VaultChecks,
    approvals: Arc<Approvals>,
    ledger: Arc<Ledger>,
    receipts: Arc<Receipts>,
    lineage: Arc<Lineage>,
    config: Arc<Config>,
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    backlog: Arc<Backlog>,
    tasks: Arc<Tasks>,
    clock: Arc<Clock>,
}

impl Workers {
    /// Wires the workers of a process that takes only the steps of calls and approvals.
    pub fn for_calls(base: &Base, outbound: &Arc<dyn Outbound>) -> Self {
        Self::idle(base).with_calls(base, &Pipeline::new(base, outbound))
    }

    /// Wires the workers of a process that only delivers events.
    pub fn for_events(base: &Base, outbound: &Arc<dyn Outbound>) -> Self {
        Self { deliveries: Some(deliveries(base, outbound)), ..Self::idle(base) }
    }

    /// Wires the workers of a process that only takes the steps of changes.
    pub fn for_changes(base: &Base) -> Self {
        let changes = ChangeSteps::new(base, &Arc::new(Publisher::new(base)));
        Self { changes: Some(changes.into()), ..Self::idle(base) }
    }

    /// Wires the workers of a process that only asks issuers about their members.
    pub fn for_members(base: &Base, outbound: &Arc<dyn Outbound>) -> Self {
        let confirmations = Some(Arc::new(Confirmations::new(base, outbound)));
        Self { confirmations, ..Self::idle(base) }
    }

    /// Wires the workers of a process that is the whole gateway.
    pub(crate) fn with_pipeline(
        base: &Base,
        pipeline: &Pipeline,
        publisher: &Arc<Publisher>,
        outbound: &Arc<dyn Outbound>,
    ) -> Self {
        Self {
            changes: Some(ChangeSteps::new(base, publisher).into()),
            deliveries: Some(deliveries(base, outbound)),
            ..Self::for_members(base, outbound).with_calls(base, pipeline)
        }
    }

    fn with_calls(self, base: &Base, pipeline: &Pipeline) -> Self {
        let limits = Some(Box::new(LimitWatch::new(base)));
        let erasures = Some(ErasureSteps::new(base).into());
        Self { calls: Some(CallSteps::new(base, pipeline)), erasures, limits, ..self }
    }

    /// Workers that take no kind of step yet.
    fn idle(base: &Base) -> Self {
        Self {
            calls: None,
            erasures: None,
            confirmations: None,
            limits: None,
            deliveries: None,
            changes: None,
            probes: Probes::new(base),
            vault_checks: VaultChecks::new(base),
            approvals: base.approvals.clone(),
            ledger: base.ledger.clone(),
            receipts: base.receipts.clone(),
            lineage: base.lineage.clone(),
            config: base.config.clone(),
            storage: base.storage.clone(),
            scheduler: base.scheduler.clone(),
            backlog: base.backlog.clone(),
            tasks: base.tasks.clone(),
            clock: base.clock.clone(),
        }
    }

    /// Handles one message of any lane, in a request's time. After an error it should be delivered again.
    pub async fn work(self: &Arc<Self>, message: &Message) -> Result<()> {
        self.work_within(message, REQUEST_TIMEOUT).await
    }

    /// The same, for a worker that is sure to live for `time`. Unless that is enough for any long
    /// call, it passes such a call on to their own lane.
    pub async fn work_within(self: &Arc<Self>, message: &Message, time: Duration) -> Result<()> {
        let may_be_long = time >= step_timeout(Lane::LongDispatch);
        let by = if may_be_long { Deadline::after(time) } else { Deadline::start() };
        let Message::Due { key, .. } = message;
        let (workers, key) = (self.clone(), key.clone());
        let step = async move {
            let result = workers.advance(&key, Timing::WhenDue { may_be_long }).await;
            workers.backlog.wake().await;
            result
        };
        self.tasks.run(by, step).await
    }

    #[crate::boxed]
    async fn advance(&self, key: &Key, timing: Timing) -> Result<()> {
        if let Some((layout::PROBES, _)) = layout::owner(key) {
            return self.answer_queued_probe(key).await;
        }
        let (Some((kind, environment)), Ok(serial)) =
            (layout::owner(key), key.sort.parse::<Serial>())
        else {
            return Ok(());
        };
        if let (layout::CHANGES, Some(changes)) = (kind, &self.changes) {
            return changes.advance(environment, ChangeId(serial)).await;
        }
        if let (layout::ERASURES, Some(erasures)) = (kind, &self.erasures) {
            return erasures.advance(environment, ErasureId(serial)).await;
        }
        match (kind, &self.calls, &self.deliveries) {
            (layout::CALLS, Some(calls), _) => {
                calls.advance(environment, InvocationId(serial), timing).await
            }
            (layout::APPROVALS, Some(calls), _) => {
                let revision = self.config.revision(environment).await?;
                let id = ApprovalId(serial);
                self.cancel_if_unauthorized(calls, &revision, id, Deadline::start()).await?;
                self.approvals.expire_if_due(&revision, id).await
            }
            (layout::LISTINGS, Some(calls), _) => calls.lister.answer(environment, serial).await,
            (layout::CANCELLATIONS, Some(calls), _) => {
                self.continue_cancellation(calls, environment, serial).await
            }
            (layout::EVENTS, _, Some(deliveries)) => deliveries.deliver(environment, key).await,
            // Format 1 queued events with calls.
            (layout::EVENTS, _, None) => {
                self.scheduler.enqueue(Lane::Notify, key.clone(), self.clock.now()).await;
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn deliveries(base: &Base, outbound: &Arc<dyn Outbound>) -> Deliveries {
    let Base { storage, scheduler, backlog, outbox, config, secrets, clock, .. } = base.clone();
    Deliveries {
        storage,
        scheduler,
        backlog,
        outbox,
        config,
        secrets,
        outbound: outbound.clone(),
        clock,
    }
}
