//! A caller asks for an action.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use writ_domain::invocation::{Input, Invocation, InvokeRequest, Links, Status, check_input_size};
use writ_domain::policy::Effect;

use super::admit::admit;
use super::call::{Call, Disposition};
use super::executor::Executor;
use super::park::ParkedCalls;
use super::pipeline::Pipeline;
use super::preflight::Preflights;
use super::previews::Previews;
use super::repeat::{RepeatGuard, RepeatKeys};
use super::sender::Exchange;
use super::store::{CallStore, parse_id};
use super::supervisor::Supervisor;
use super::telemetry::{self, Observation, Stage};
use super::watchers::{InterimAnswer, Milestone, Progress, Watchers};
use crate::base::Base;
use crate::config::{Action, Revision, unarchived};
use crate::identity::{Caller, Permit, can};
use crate::ledger::Budgets;
use crate::runtime::workload::offload;
use crate::runtime::{Clock, Deadline};
use crate::storage::{Obligation, Storage};
use crate::{Error, Result};

/// How long a repeat waits for an original that is still being sent.
const REPEAT_WAIT: Duration = Duration::from_secs(10);
/// Kept back from a wait for a worker, to read the call and answer.
const TIME_TO_ANSWER: Duration = Duration::from_secs(4);
const NOT_STORED: &str = "it could not be recorded in time";

/// A request to make one call.
pub struct Invoke {
    /// The action's name or id.
    pub action: String,
    pub request: InvokeRequest,
    pub idempotency_key: Option<String>,
    /// Whether a write with no key that is identical to a recent one is taken for a repeat of it.
    pub guard_repeats: bool,
    /// Whether a call that needs approval may wait for it. If not, it is refused and nothing is stored.
    pub may_await_approval: bool,
    pub progress: Progress,
    /// How long to wait for a long call, or for the call that this one repeats, before answering that
    /// it is running.
    pub max_wait: Option<Duration>,
}

impl Invoke {
    /// A call with no key, links or listener.
    pub fn plain(action: String, input: impl Into<Input>) -> Self {
        Self {
            action,
            request: InvokeRequest { input: input.into(), links: Links::default() },
            idempotency_key: None,
            guard_repeats: false,
            may_await_approval: true,
            progress: Progress::default(),
            max_wait: None,
        }
    }

    fn repeat_guard(&self, caller: &Caller, action: Option<&Action>) -> RepeatGuard {
        let keys = RepeatKeys {
            idempotency_key: self.idempotency_key.as_deref(),
            operation_key: self.request.links.operation_key.as_deref(),
            by_input: self.guard_repeats,
        };
        RepeatGuard::new(caller, keys, &self.action, action, &self.request.input)
    }
}

/// Refuses a call that needs approval, if its caller cannot wait for one.
fn check_may_wait(call: &Call, may_await_approval: bool) -> Result<()> {
    if may_await_approval || call.record.decision.effect != Effect::RequireApproval {
        return Ok(());
    }
    Err(Error::Forbidden("A policy requires approval for it, so it was not called.".into()))
}

/// Makes new calls: admits each, and then denies, parks or executes it.
pub struct Invoker {
    preflights: Arc<Preflights>,
    previews: Arc<Previews>,
    parked: ParkedCalls,
    executor: Arc<Executor>,
    supervisor: Arc<Supervisor>,
    calls: Arc<CallStore>,
    budgets: Arc<Budgets>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Invoker {
    pub(crate) fn new(base: &Base, pipeline: &Pipeline, previews: &Arc<Previews>) -> Self {
        let Pipeline { preflights, executor, supervisor, calls, .. } = pipeline.clone();
        let (parked, previews) = (ParkedCalls::new(base, &calls), previews.clone());
        let Base { budgets, storage, clock, .. } = base.clone();
        Self { preflights, previews, parked, executor, supervisor, calls, budgets, storage, clock }
    }

    /// Makes a call, or finds the one that it repeats. An error means that nothing was parked or sent.
    pub async fn invoke(
        self: &Arc<Self>,
        caller: &Permit<can::Invoke>,
        invoke: Invoke,
    ) -> Result<Call> {
        check_input_size("input", &invoke.request.input)?;
        let action = caller.revision.action(&invoke.action).await?;
        let interim = Arc::<InterimAnswer>::default();
        let task = self.clone().task(caller.clone(), action.clone(), invoke, interim.clone());
        let task = telemetry::observe(
            Observation::of_new_call(caller.environment(), action.as_deref()),
            task,
        );
        let spec = action.as_ref().map(|action| &action.definition.spec);
        self.supervisor.run(caller, spec, &interim, task).await
    }

    /// All of a call that goes on if its caller hangs up.
    #[crate::boxed]
    async fn task(
        self: Arc<Self>,
        caller: Permit<can::Invoke>,
        action: Option<Arc<Action>>,
        invoke: Invoke,
        interim: Arc<InterimAnswer>,
    ) -> Result<Call> {
        let result = self.make_or_repeat(&caller, action, invoke, &interim).await;
        telemetry::answered(&result);
        result
    }

    async fn make_or_repeat(
        &self,
        caller: &Permit<can::Invoke>,
        action: Option<Arc<Action>>,
        invoke: Invoke,
        interim: &Arc<InterimAnswer>,
    ) -> Result<Call> {
        let may_call =
            action.as_ref().is_some_and(|its| !its.archived && its.is_open_to(caller.principal()));
        let (size, max_wait) = (invoke.request.input.size(), invoke.max_wait);
        let mut guard = offload(size, || invoke.repeat_guard(caller, action.as_deref())).await;
        if !guard.is_empty() {
            let revision = &caller.revision;
            guard = guard.keyed(revision.keys.digests().await?, !revision.head.keyed);
        }
        let making = self.make(caller, action, invoke, guard.clone(), interim);
        let mut made = AssertUnwindSafe(making).catch_unwind().await.unwrap_or_else(|panic| {
            interim.bind();
            Err(Error::panicked(panic))
        });
        if !matches!(made, Ok(Disposition::Recorded(_)))
            && let Some(promised) = interim.withdraw()
        {
            made = Ok(self.keep_promise(&caller.revision, &promised, made.err()).await?);
        }
        let original = match made {
            Ok(Disposition::Recorded(call)) if call.record.is_long() => {
                let left = caller.deadline.left().saturating_sub(TIME_TO_ANSWER);
                let until = Deadline::after(left).within(max_wait.unwrap_or(left));
                return self.wait_while_running(caller, call, until).await;
            }
            Ok(Disposition::Recorded(call)) => return Ok(call),
            Ok(Disposition::Repeat(original)) => original,
            Ok(Disposition::Superseded) => {
                return Err(Error::unavailable("an earlier commit of this call landed late"));
            }
            Err(error) if error.is_server_fault() || error == Error::KeyReuse => return Err(error),
            // A repeat gets the original's answer even after the rules have changed.
            Err(refusal) => self.find_original(caller, may_call, &guard).await?.ok_or(refusal)?,
        };
        let until = caller.deadline.within(max_wait.unwrap_or(REPEAT_WAIT));
        self.answer_repeat(caller, original, interim, until).await
    }

    async fn make(
        &self,
        caller: &Permit<can::Invoke>,
        action: Option<Arc<Action>>,
        invoke: Invoke,
        guard: RepeatGuard,
        interim: &Arc<InterimAnswer>,
    ) -> Result<Disposition> {
        let (revision, by) = (&caller.revision, caller.deadline);
        let InvokeRequest { input, links } = invoke.request;
        telemetry::enter(Stage::Admit);
        revision.check_running()?;
        self.budgets.of(caller.environment(), caller.name()).check_call(input.size()).await?;
        let action = unarchived(action, &invoke.action)?;
        let mut admitted = admit(caller, &action, self.clock.new_id(), input, links).await?;
        admitted.call.repeat_guard = guard;
        admitted.call.record.trace = telemetry::traceparent();
        admitted.watchers = Watchers { progress: invoke.progress, interim: interim.clone() };
        // An action with lookups is decided only in its preflight.
        if admitted.version.program.lookups().is_empty() {
            check_may_wait(&admitted.call, invoke.may_await_approval)?;
        }
        if let Err(error) = self.preflights.bind(revision, &action, &mut admitted, by).await {
            return self.calls.reject(revision, admitted.call, error, by).await;
        }
        admitted.watchers.progress.report(Milestone::Checked);
        if !admitted.call.record.links.is_empty() {
            self.check_links(caller, &admitted.call).await?;
        }
        match admitted.call.record.decision.effect {
            Effect::AutoApprove if admitted.call.record.is_long() => {
                telemetry::enter(Stage::Park);
                self.parked.queue(revision, admitted, by).await
            }
            Effect::AutoApprove => self.executor.execute(revision, admitted, by).await,
            Effect::RequireApproval => {
                check_may_wait(&admitted.call, invoke.may_await_approval)?;
                telemetry::enter(Stage::Park);
                self.parked.park(caller, &action, admitted).await
            }
            Effect::AutoDeny => {
                admitted.call.record.deny_by_policy(self.clock.now())?;
                self.calls.save_and_schedule(revision, admitted.call, &[], by).await
            }
        }
    }

    #[crate::boxed]
    async fn check_links(&self, caller: &Caller, call: &Call) -> Result<()> {
        let Links { preview_id, retry_of, .. } = &call.record.links;
        if let Some(id) = preview_id {
            self.previews.check_matches(caller, *id, call).await?;
        }
        let Some(id) = retry_of.as_deref().and_then(|id| parse_id(id).ok()) else { return Ok(()) };
        match self.supervisor.find(caller.environment(), id).await {
            Ok(earlier) if earlier.record.state().is_open() => Err(Error::Conflict(format!(
                "retryOf names {id}, which is {} and so may still happen. Wait for it, or have it resolved first.",
                earlier.record.state().status()
            ))),
            Ok(_) | Err(Error::NotFound(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Looks for an original without trying to commit. A caller who may not call the action learns
    /// nothing of other callers' calls, not even that a key is taken.
    #[crate::boxed]
    async fn find_original(
        &self,
        caller: &Caller,
        may_call: bool,
        guard: &RepeatGuard,
    ) -> Result<Option<Call>> {
        let environment = caller.environment();
        for marker in guard.all_markers() {
            let found = self.storage.get(&marker.key(environment)).await?;
            let holder = self.calls.load_holder(environment, found.as_ref()).await?;
            if let Some(holder) = holder.filter(|call| may_call || caller.owns(&call.record.caller))
                && guard.repeats(marker, &holder.record, &holder.repeat_guard, self.clock.now())?
            {
                return Ok(Some(holder));
            }
        }
        Ok(None)
    }

    /// The answer to a repeat: the original, once it is no longer running.
    #[crate::boxed]
    async fn answer_repeat(
        &self,
        caller: &Caller,
        original: Call,
        interim: &InterimAnswer,
        until: Deadline,
    ) -> Result<Call> {
        interim.offer(Arc::new(Call { is_repeat: true, ..original.clone() }))?;
        let call = self.calls.expire_if_overdue(caller.environment(), original).await?;
        Ok(Call { is_repeat: true, ..self.wait_while_running(caller, call, until).await? })
    }

    /// Gives a stored call once it is no longer running, or as it stands at `until`.
    #[crate::boxed]
    async fn wait_while_running(
        &self,
        caller: &Caller,
        call: Call,
        until: Deadline,
    ) -> Result<Call> {
        let (environment, id) = (caller.environment(), call.record.id);
        let has_moved_on = |record: &Invocation| record.state().status() != Status::Running;
        if has_moved_on(&call.record) {
            return Ok(call);
        }
        self.calls.wait(environment, id, until, has_moved_on).await?;
        self.calls.load_current(environment, id).await
    }

    /// Stores the truth about a new call that was not made as planned, though its id may have been
    /// given out. It tries for as long as the process lives.
    #[crate::boxed]
    async fn keep_promise(
        &self,
        revision: &Revision,
        promised: &Call,
        cause: Option<Error>,
    ) -> Result<Disposition> {
        if let Some(error) = &cause {
            tracing::error!(invocation = %promised.record.id, cause = error.cause(), "a call was interrupted");
        }
        // Nothing else fails once a call has been sent.
        let may_be_sent = matches!(cause, Some(Error::Internal(_)));
        self.storage
            .retry_while_unavailable(|| self.record_unsent(revision, promised, may_be_sent))
            .await
    }

    async fn record_unsent(
        &self,
        revision: &Revision,
        promised: &Call,
        may_be_sent: bool,
    ) -> Result<Disposition> {
        let (environment, id) = (&revision.environment, promised.record.id);
        // This record also keeps a commit that is still on its way from landing.
        let save_failed = |mut call: Call, error: String| async move {
            call.record.fail_unsent(error, self.clock.now())?;
            self.calls.save_and_schedule(revision, call, &[], Deadline::never()).await
        };
        let saved =
            match save_failed(promised.clone(), format!("The call was not sent: {NOT_STORED}."))
                .await
            {
                Err(Error::KeyReuse) => {
                    let keyless = Call { repeat_guard: RepeatGuard::default(), ..promised.clone() };
                    save_failed(keyless, Error::KeyReuse.to_string()).await?
                }
                saved => saved?,
            };
        match &saved {
            Disposition::Recorded(_) => {}
            Disposition::Repeat(original) => {
                self.supervisor.alias(environment, id, original.record.id).await?
            }
            Disposition::Superseded => {
                let mut call = self.calls.load_existing(environment, id).await?;
                let record = &call.record;
                let is_own_claim = record.approval_id().is_none()
                    && !record.is_long()
                    && record.attempts().len() == 1;
                if !may_be_sent && is_own_claim && record.state().is_open() {
                    let version = revision.compiled(&record.action).await?;
                    let (unsent, nobody) =
                        (Exchange::NotSent(NOT_STORED.into()), Progress::default());
                    call = self
                        .executor
                        .settle(revision, call, &version, unsent, &nobody, Deadline::start())
                        .await?;
                }
                return Ok(Disposition::Recorded(call));
            }
        }
        Ok(saved)
    }
}
