//! What people do about a call after it has been sent, short of reaching its provider.

use std::sync::Arc;
use std::time::Duration;

use writ_domain::access::Scope;
use writ_domain::invocation::{Invocation, Note, Resolution, Status};

use super::call::Call;
use super::store::{CallStore, parse_id};
use crate::identity::{Caller, Permit, can};
use crate::runtime::Clock;
use crate::{Error, Result};

/// How long a person is kept waiting for the finding of a read-back that they asked for.
const FINDING_WAIT: Duration = Duration::from_secs(3);

/// Refuses a caller who may not have this call read back.
pub fn check_may_read_back(caller: &Caller, call: &Invocation) -> Result<()> {
    caller.check_owns_or_holds(&call.caller, Scope::ACTIONS_RESOLVE)
}

/// Refuses the principal that made a call, who may not resolve it, replay it or add notes to it.
pub fn check_may_resolve(caller: &Permit<can::Resolve>, call: &Invocation) -> Result<()> {
    caller.check_is_not(&call.caller, "resolve, replay or add notes to")
}

/// Resolves unknown calls, keeps notes on calls, and asks workers for read-backs.
pub struct Investigations {
    calls: Arc<CallStore>,
    clock: Arc<Clock>,
}

impl Investigations {
    pub(crate) fn new(calls: &Arc<CallStore>, clock: &Arc<Clock>) -> Self {
        Self { calls: calls.clone(), clock: clock.clone() }
    }

    /// Asks a worker to read the call back now, and waits a little for its finding. This takes
    /// neither credentials nor a way out to the provider.
    #[crate::boxed]
    pub async fn request_read_back(&self, caller: &Caller, id: &str) -> Result<Call> {
        let (environment, id) = (caller.environment(), parse_id(id)?);
        let mut call = self.calls.load_existing(environment, id).await?;
        check_may_read_back(caller, &call.record)?;
        let request = |call: &mut Call| {
            if !call.record.can_be_read_back() {
                return Err(Error::Conflict(format!(
                    "No read-back could confirm {id}: its outcome is already final, or its action has no read-back that could find it."
                )));
            }
            call.record.request_read_back(self.clock.now());
            Ok(true)
        };
        self.calls.update(&caller.revision, &mut call, caller.deadline, request).await?;
        self.calls.schedule(environment, &call.record).await;
        let has_finding = |later: &Invocation| later.evidence() != call.record.evidence();
        self.calls.wait(environment, id, caller.deadline.within(FINDING_WAIT), has_finding).await?;
        self.calls.load_current(environment, id).await
    }

    /// Settles an `unknown` call on a person's word. Nothing is sent.
    #[crate::boxed]
    pub async fn resolve(
        &self,
        caller: &Permit<can::Resolve>,
        id: &str,
        resolution: &Resolution,
    ) -> Result<Call> {
        let resolve = |call: &mut Call| match call.record.state().status() {
            Status::Unknown => {
                Ok(call.record.resolve(resolution, caller.name(), self.clock.now())?)
            }
            status => Err(Error::Conflict(format!(
                "Only an unknown call can be resolved, and {id} is {status}."
            ))),
        };
        let call = self.change(caller, id, resolve).await?;
        self.calls.schedule(caller.environment(), &call.record).await;
        Ok(call)
    }

    /// Adds a note to a call's evidence.
    #[crate::boxed]
    pub async fn add_note(
        &self,
        caller: &Permit<can::Resolve>,
        id: &str,
        note: &Note,
    ) -> Result<Call> {
        let add =
            |call: &mut Call| Ok(call.record.add_note(note, caller.name(), self.clock.now())?);
        let call = self.change(caller, id, add).await?;
        self.calls.expire_if_overdue(caller.environment(), call).await
    }

    async fn change(
        &self,
        caller: &Permit<can::Resolve>,
        id: &str,
        change: impl Fn(&mut Call) -> Result<()>,
    ) -> Result<Call> {
        let mut call = self.calls.load_existing(caller.environment(), parse_id(id)?).await?;
        check_may_resolve(caller, &call.record)?;
        let change = |call: &mut Call| change(call).map(|()| true);
        self.calls.update(&caller.revision, &mut call, caller.deadline, change).await?;
        Ok(call)
    }
}
