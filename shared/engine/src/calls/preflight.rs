//! What must be read before a call is shown, parked or sent: its lookups, its connected account, and
//! whatever its back end checks at the provider. A call with none passes straight through.

use std::sync::Arc;
use std::time::Duration;

use writ_domain::adapter::{Fact, Preflight};
use writ_domain::backend::{Obstacle, Replies};
use writ_domain::credential::CredentialError;
use writ_domain::invocation::Invocation;
use writ_domain::policy::Effect;
use writ_domain::rule;

use super::admit::{Admitted, decide};
use super::call::Call;
use super::sender::Sender;
use super::telemetry::{self, Stage};
use crate::base::Base;
use crate::config::{Action, Revision};
use crate::connections::Connections;
use crate::runtime::workload::offload;
use crate::runtime::{Clock, Deadline};
use crate::{Error, Result};

/// How long a preflight may take. It leaves the time that a claim needs.
pub(super) const PREFLIGHT_TIMEOUT: Duration = Duration::from_secs(14);

/// The facts that a second preflight of a stored call found.
pub(super) enum Facts {
    /// Its votes still hold on them.
    Compatible(Vec<Fact>),
    /// It could be sent, but not on the votes that were cast before they were read.
    Changed(Vec<Fact>),
}

/// Binds calls to their accounts and to the provider's state.
pub(crate) struct Preflights {
    pub(super) connections: Arc<Connections>,
    pub(super) sender: Arc<Sender>,
    pub(super) clock: Arc<Clock>,
}

impl Preflights {
    pub fn new(base: &Base, sender: &Arc<Sender>) -> Self {
        Self {
            connections: base.connections.clone(),
            sender: sender.clone(),
            clock: base.clock.clone(),
        }
    }

    /// Binds a new call to what it finds. What is the caller's own fault is no obstacle, but an error.
    pub(super) async fn bind(
        &self,
        revision: &Revision,
        action: &Action,
        admitted: &mut Admitted,
        by: Deadline,
    ) -> Result<()> {
        let program = &admitted.version.program;
        if program.lookups().is_empty() && !program.needs_preflight() {
            return Ok(());
        }
        telemetry::enter(Stage::Preflight);
        let by = by.within(PREFLIGHT_TIMEOUT);
        let read = async {
            let Admitted { call, version, .. } = &mut *admitted;
            if !version.program.lookups().is_empty() {
                self.look_up(revision, version, call, by).await?;
                let mut impact = call.record.impact.clone();
                let measured =
                    version.program.measure_lookups(call.real_lookups().values(), &mut impact);
                measured.map_err(|faults| Obstacle::Unreachable(faults.to_string()))?;
                call.record.impact = impact;
                call.record.decision = decide(revision, action, call).await?;
            }
            // Nothing more is read, or shown, for a call that a policy denies.
            if call.record.decision.effect == Effect::AutoDeny {
                return Ok(());
            }
            self.run(revision, admitted, by).await
        };
        let result = Box::pin(read).await;
        result.map_err(|error| blame_caller(error, &admitted.call))
    }

    /// As [`Self::bind`], but it reads no lookup, and so leaves the call undecided.
    pub(super) async fn bind_undecided(
        &self,
        revision: &Revision,
        admitted: &mut Admitted,
        by: Deadline,
    ) -> Result<()> {
        let result = self.run(revision, admitted, by).await;
        result.map_err(|error| blame_caller(error, &admitted.call))
    }

    /// Looks again at a stored call. It keeps what it was bound to, which must still be so.
    pub(super) async fn repeat(
        &self,
        revision: &Revision,
        admitted: &mut Admitted,
        by: Deadline,
    ) -> Result<Facts> {
        let Admitted { call, version, request, connection, .. } = admitted;
        if !version.program.needs_preflight() {
            return Ok(Facts::Compatible(Vec::new()));
        }
        telemetry::enter(Stage::Preflight);
        // The first try may itself be why the facts have changed, or nothing is left to do.
        let is_replay = call.record.was_attempted();
        let mut fresh = Admitted::new(call.clone(), version.clone(), request.clone());
        match self.run(revision, &mut fresh, by).await {
            Ok(()) => check_same_binding(&call.record, &fresh.call.record)?,
            Err(Error::Obstacle(Obstacle::InvalidInput(_))) if is_replay => {}
            Err(Error::Obstacle(Obstacle::Credential(CredentialError::NotConnected(owner)))) => {
                return Err(CredentialError::Disconnected(owner).into());
            }
            Err(error) => return Err(error),
        }
        *connection = fresh.connection;
        let (backend, facts) = (version.program.backend(), fresh.call.real_review().to_vec());
        let compare = || {
            backend.voids_votes(
                &call.real_input().tree(),
                call.record.id,
                call.real_review(),
                &facts,
            )
        };
        let voids_votes = !is_replay
            && call.record.approval_id().is_some()
            && offload(call.input.size(), compare).await;
        Ok(if voids_votes { Facts::Changed(facts) } else { Facts::Compatible(facts) })
    }

    #[crate::boxed]
    async fn run(&self, revision: &Revision, admitted: &mut Admitted, by: Deadline) -> Result<()> {
        let Admitted { call, version, request, connection, .. } = admitted;
        if let Some(wanted) = version.program.connection_use() {
            let found = self.connections.usable(revision, wanted, &call.record.caller).await?;
            call.record.account = Some(found.stored.connection.account());
            *connection = Some(Box::new(found));
        }
        let (backend, id) = (version.program.backend(), call.record.id);
        let step = |replies: &Replies| backend.preflight(&call.real_input().tree(), id, replies);
        let by = by.within(PREFLIGHT_TIMEOUT);
        let Preflight { facts, basis } =
            self.sender.run_step(revision, version, call, step, by).await?;
        if basis != call.record.basis {
            let prepare = || {
                let prepared = backend.prepare(&call.real_input().tree(), id, basis.as_deref());
                prepared.map(|(request, _)| request.into())
            };
            *request = offload(call.input.size(), prepare).await?;
            (call.record.request, call.record.basis) = (request.digest().clone(), basis);
        }
        call.set_review(facts).await;
        Ok(())
    }
}

/// Refuses a call that would now be bound to something else than it was then.
pub(super) fn check_same_binding(then: &Invocation, now: &Invocation) -> Result<(), Obstacle> {
    if then.account != now.account {
        return Err(CredentialError::AccountReplaced.into());
    }
    if then.basis != now.basis {
        let changed = "what it would overwrite has changed at the provider since it was shown";
        return Err(Obstacle::InvalidInput(rule::refuse(changed)));
    }
    Ok(())
}

/// Turns an obstacle that is the caller's own fault into an error of its request, and masks any other.
fn blame_caller(error: Error, call: &Call) -> Error {
    match error {
        Error::Obstacle(Obstacle::InvalidInput(faults)) => match call.masker() {
            Some(masker) => faults.reworded(|message| masker.text(message)).into(),
            None => faults.into(),
        },
        Error::Obstacle(Obstacle::Credential(CredentialError::NotConnected(owner)))
            if owner.end_user.is_some() =>
        {
            Error::EndUserNotConnected(owner)
        }
        Error::Obstacle(Obstacle::Credential(CredentialError::Rejected(why))) => {
            CredentialError::Rejected(call.masked(why)).into()
        }
        Error::Obstacle(Obstacle::Unreachable(why)) => {
            Obstacle::Unreachable(call.masked(why)).into()
        }

        other => other,
    }
}
