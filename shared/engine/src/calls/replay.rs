//! Sending an `unknown` call again, on an operator's word and under the provider's idempotency key.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use writ_domain::invocation::{Invocation, Status};

use super::call::{Call, Disposition};
use super::dispatch::Dispatcher;
use super::investigate::check_may_resolve;
use super::pipeline::Pipeline;
use super::store::{CallStore, parse_id};
use super::supervisor::Supervisor;
use super::telemetry::{self, Observation};
use super::watchers::{InterimAnswer, Watchers};
use crate::base::Base;
use crate::config::Compiled;
use crate::identity::{Caller, Permit, can};
use crate::runtime::Clock;
use crate::{Error, Result};

/// How long after its first attempt a call may be replayed. Providers keep an idempotency key
/// for a day.
const REPLAY_WINDOW: SignedDuration = SignedDuration::from_hours(23);
/// How often one call may be sent. Each attempt adds to its record.
const MAX_ATTEMPTS: usize = 20;

/// Replays unknown calls.
pub struct Replays {
    dispatcher: Dispatcher,
    supervisor: Arc<Supervisor>,
    calls: Arc<CallStore>,
    clock: Arc<Clock>,
}

impl Replays {
    pub(crate) fn new(base: &Base, pipeline: &Pipeline) -> Self {
        let Pipeline { supervisor, calls, .. } = pipeline.clone();
        Self {
            dispatcher: Dispatcher::new(base, pipeline),
            supervisor,
            calls,
            clock: base.clock.clone(),
        }
    }

    /// Sends the call again. An error means that nothing was sent, and anything but success leaves
    /// the call `unknown`.
    pub async fn replay(self: &Arc<Self>, caller: &Permit<can::Resolve>, id: &str) -> Result<Call> {
        let call = self.calls.load_existing(caller.environment(), parse_id(id)?).await?;
        check_may_resolve(caller, &call.record)?;
        let version = caller.revision.compiled(&call.record.action).await?;
        if let Some(why) = why_not_replayable(&call.record, &version, self.clock.now()) {
            return Err(Error::Conflict(format!("{id} cannot be replayed: it {why}.")));
        }
        caller.revision.check_running()?;
        let interim = Arc::<InterimAnswer>::default();
        let (replays, asker, shared) = (self.clone(), Caller::clone(caller), interim.clone());
        let observation = Observation::of_step("replay", caller.environment(), &call.record);
        let task = Box::pin(async move {
            replays.send_again(&asker, call, &shared).await.inspect_err(|_| drop(shared.withdraw()))
        });
        let task = telemetry::observe(observation, task);
        self.supervisor.run(caller, Some(&version.spec), &interim, task).await
    }

    #[crate::boxed]
    async fn send_again(
        &self,
        caller: &Caller,
        mut call: Call,
        interim: &Arc<InterimAnswer>,
    ) -> Result<Call> {
        call.record.note_replay(caller.name(), self.clock.now());
        let watchers = Watchers { interim: interim.clone(), ..Watchers::default() };
        match self.dispatcher.send(&caller.revision, call, watchers, caller.deadline).await? {
            Disposition::Recorded(call) => Ok(call),
            Disposition::Repeat(_) | Disposition::Superseded => Err(Error::Conflict(
                "The call changed meanwhile, and was not sent again. Read it again.".into(),
            )),
        }
    }
}

fn why_not_replayable(call: &Invocation, version: &Compiled, now: Timestamp) -> Option<String> {
    let status = call.state().status();
    Some(match call.attempts().first() {
        _ if !version.program.backend().can_replay() => {
            "does not use an adapter whose provider takes an idempotency key, so it could happen twice".to_owned()
        }
        _ if status != Status::Unknown => format!("is {status}, not unknown"),
        None => {
            "was restored from a backup, which does not say whether or when it was sent".to_owned()
        }
        Some(first) if first.started_at + REPLAY_WINDOW <= now => {
            "was sent over 23 hours ago, and the provider may have forgotten its idempotency key"
                .to_owned()
        }
        Some(_) if call.attempts().len() >= MAX_ATTEMPTS => {
            format!("has been sent {MAX_ATTEMPTS} times")
        }
        Some(_) => return None,
    })
}
