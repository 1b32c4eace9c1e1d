//! Carrying out a call that nothing stands in the way of: claim, send, settle, read back.

use std::sync::Arc;
use std::time::Duration;

use writ_domain::backend::Obstacle;

use super::admit::Admitted;
use super::call::{Call, Disposition};
use super::claim::{ClaimResult, Claimer};
use super::credentials::Account;
use super::host_pause::HostPauses;
use super::read_back::ReadBacks;
use super::sender::{Exchange, Sender};
use super::settle::Settlement;
use super::store::CallStore;
use super::telemetry::{self, Stage};
use super::watchers::{Milestone, Progress};
use crate::base::Base;
use crate::config::{Compiled, Revision};
use crate::ports::Outbound;
use crate::runtime::{Clock, Deadline};
use crate::storage::Storage;
use crate::{Error, Result};

/// A call is read back within its own request only with this much time left.
const MIN_TIME_TO_READ_BACK: Duration = Duration::from_secs(4);

/// Takes an admitted call through to its recorded outcome.
pub(crate) struct Executor {
    claimer: Claimer,
    sender: Arc<Sender>,
    pauses: Arc<HostPauses>,
    read_backs: Arc<ReadBacks>,
    calls: Arc<CallStore>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Executor {
    pub fn new(
        base: &Base,
        calls: &Arc<CallStore>,
        sender: &Arc<Sender>,
        read_backs: &Arc<ReadBacks>,
        pauses: &Arc<HostPauses>,
        outbound: &Arc<dyn Outbound>,
    ) -> Self {
        Self {
            claimer: Claimer::new(base, calls, outbound),
            sender: sender.clone(),
            pauses: pauses.clone(),
            read_backs: read_backs.clone(),
            calls: calls.clone(),
            storage: base.storage.clone(),
            clock: base.clock.clone(),
        }
    }

    /// Claims the call, sends it and records what came of it.
    pub(super) async fn execute(
        &self,
        revision: &Revision,
        admitted: Admitted,
        by: Deadline,
    ) -> Result<Disposition> {
        let Admitted { mut call, version, request, connection, watchers } = admitted;
        telemetry::enter(Stage::Claim);
        let claiming = async {
            let account = match connection {
                Some(connection) => Account::Loaded(&call.record.caller, connection),
                None => Account::BoundTo(&call.record),
            };
            let credentials =
                self.sender.credentials(revision, &version.program, account, by).await?;
            let claimed = self.claimer.claim(
                revision,
                &mut call,
                &request,
                &credentials,
                &watchers.interim,
                by,
            );
            Ok((claimed.await?, credentials))
        };
        let (claim, credentials) = match claiming.await {
            Ok((ClaimResult::Granted(claim), credentials)) => (claim, credentials),
            Ok((ClaimResult::Lost(disposition), _)) => return Ok(disposition),
            Err(error) => {
                return self.reject_or_postpone(revision, call, error, by).await;
            }
        };
        drop(request);
        telemetry::enter(Stage::Send);
        watchers.progress.report(Milestone::Sending);
        // A long call's first attempt is a worker's, which has this time beside that of any other step.
        let (timeout, is_extended) =
            (version.spec.timeout(), call.record.is_long() && call.record.attempts().len() == 1);
        let by = if is_extended { by.extended(timeout) } else { by };
        let exchange = self.sender.send(claim, &credentials, timeout, by).await;
        let by = if is_extended { by.min(Deadline::start()) } else { by };
        if let Exchange::Answered(reply) = &exchange
            && reply.is_rate_limited()
        {
            self.pauses.note_for(revision, &version, &call, reply).await;
        }
        let call = self.settle(revision, call, &version, exchange, &watchers.progress, by).await?;
        telemetry::settled(&revision.environment, &call.record);
        Ok(Disposition::Recorded(call))
    }

    /// Rejects a call, unless it was waiting and its host has asked for a pause before it could be sent.
    #[crate::boxed]
    pub(super) async fn reject_or_postpone(
        &self,
        revision: &Revision,
        call: Call,
        error: Error,
        by: Deadline,
    ) -> Result<Disposition> {
        if matches!(error, Error::Obstacle(Obstacle::Unreachable(_)))
            && call.stored.is_some()
            && !call.record.was_attempted()
            && let Some(end) = self.pauses.end_for(revision, &call).await?
        {
            return self.calls.postpone(revision, call, end, by).await;
        }
        self.calls.reject(revision, call, error, by).await
    }

    /// Records what came of an attempt, and reads the call back if that is due at once.
    pub(super) async fn settle(
        &self,
        revision: &Revision,
        mut call: Call,
        version: &Compiled,
        exchange: Exchange,
        progress: &Progress,
        by: Deadline,
    ) -> Result<Call> {
        telemetry::enter(Stage::Settle);
        let settlement = Settlement::of(version, &call, exchange).await;
        let inline = settlement.reads_back_at_once() && by.left() >= MIN_TIME_TO_READ_BACK;
        let (environment, id) = (&revision.environment, call.record.id);
        let change = |call: &mut Call| {
            settlement.apply(call, self.clock.now())?;
            if inline {
                call.record.begin_read_back(self.clock.now());
            }
            Ok(true)
        };
        // Only this process knows the outcome, so it tries for as long as it lives. A read that was
        // never claimed is not answered unless it is recorded, and so may be given up.
        let until = if call.stored.is_some() { Deadline::never() } else { by };
        while let Err(error) = self.calls.update(revision, &mut call, until, change).await {
            if !until.is_never() || !error.is_transient() {
                return Err(error);
            }
            self.storage.back_off(until).await?;
            let reload = || self.calls.load_existing(environment, id);
            call = Box::pin(self.storage.retry_while_unavailable(reload)).await?;
        }
        if inline && !by.has_passed() {
            progress.report(Milestone::ReadingBack);
            let settled = call.record.clone();
            let reply = settled.awaits_output().then(|| call.reply.clone());
            if let Err(error) = self.read_backs.read_back(revision, &mut call, by).await {
                tracing::warn!(invocation = %id, cause = error.cause(), "a read-back could not be recorded");
                call.record = settled;
                if let Some(reply) = reply {
                    call.reply = reply;
                }
            }
        }
        self.calls.schedule(environment, &call.record).await;
        Ok(call)
    }
}
