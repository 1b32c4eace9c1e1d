//! Asking the provider whether a write shows.

use std::sync::Arc;

use writ_domain::action::Finding;
use writ_domain::backend::Replies;
use writ_domain::reply::Reply;

use super::call::Call;
use super::in_flight::InFlight;
use super::investigate::check_may_read_back;
use super::sender::Sender;
use super::store::{CallStore, parse_id};
use super::telemetry::{self, Observation, Stage};
use crate::base::Base;
use crate::config::Revision;
use crate::identity::Caller;
use crate::runtime::{Clock, Deadline};
use crate::{Error, Result};

const NO_VALUES: &str =
    "The call cannot be read back, since its values were masked or erased and are no longer kept.";

/// Reads calls back at their providers, and records the findings.
pub struct ReadBacks {
    sender: Arc<Sender>,
    in_flight: InFlight,
    calls: Arc<CallStore>,
    clock: Arc<Clock>,
}

impl ReadBacks {
    pub(crate) fn new(base: &Base, sender: &Arc<Sender>, calls: &Arc<CallStore>) -> Self {
        Self {
            sender: sender.clone(),
            calls: calls.clone(),
            in_flight: InFlight::new(base),
            clock: base.clock.clone(),
        }
    }

    /// Reads a call back now, on the word of its caller or of someone who may resolve it.
    #[crate::boxed]
    pub async fn reconcile(&self, caller: &Caller, id: &str) -> Result<Call> {
        let mut call = self.calls.load_current(caller.environment(), parse_id(id)?).await?;
        check_may_read_back(caller, &call.record)?;
        if call.record.privacy.is_destroyed() {
            return Err(Error::Conflict(NO_VALUES.to_owned()));
        }
        let version = caller.revision.compiled(&call.record.action).await?;
        let _place = self.in_flight.enter(caller, Some(&version.spec))?;
        let observation = Observation::of_step("verify", caller.environment(), &call.record);
        let reading = self.read_back(&caller.revision, &mut call, caller.deadline);
        telemetry::observe(observation, reading).await?;
        Ok(call)
    }

    /// Reads the call back now, if that could tell anything, and records the finding.
    #[crate::boxed]
    pub(super) async fn read_back(
        &self,
        revision: &Revision,
        call: &mut Call,
        by: Deadline,
    ) -> Result<()> {
        telemetry::enter(Stage::ReadBack);
        let Some((finding, output)) = self.find(revision, call, by).await? else { return Ok(()) };
        let observe = |call: &mut Call| {
            let is_heeded = call.record.observe(&finding, self.clock.now());
            if is_heeded && output.is_some() && !call.record.awaits_confirmation() {
                call.set_reply(output.clone());
            }
            Ok(is_heeded)
        };
        self.calls.update(revision, call, by, observe).await
    }

    /// Gives the finding, and the reply that would be the call's output.
    async fn find(
        &self,
        revision: &Revision,
        call: &Call,
        by: Deadline,
    ) -> Result<Option<(Finding, Option<Reply>)>> {
        let (version, record) = (revision.compiled(&call.record.action).await?, &call.record);
        let backend = version.program.backend();
        let Some(plan) = record.read_back().filter(|_| backend.can_read_back(record)) else {
            return Ok(None);
        };
        if record.privacy.is_destroyed() {
            return Ok(Some((Finding::Unreadable(NO_VALUES.to_owned()), None)));
        }
        let step = |replies: &Replies| {
            let mut finding =
                backend.read_back(&call.real_input().tree(), record.id, &plan.response, replies)?;
            let output = backend.read_back_output(replies);
            let output = output.map(|reply| version.program.select(reply.clone()));
            let Some(masker) = call.masker() else { return Ok((finding, output)) };
            let read = replies.all().map(|reply| backend.output(reply.clone(), &|whole| whole));
            masker.finding(&mut finding, read, &plan.response);
            Ok((finding, output.map(|reply| masker.reply(reply))))
        };
        match self.sender.run_step(revision, &version, call, step, by).await {
            Err(Error::Obstacle(why)) => {
                Ok(Some((Finding::Unavailable(format!("The read-back failed: {why}")), None)))
            }
            found => found.map(Some),
        }
    }
}
