//! What people do about a call after it has been sent.

use std::time::Duration;

use serde_json::Value;
use writ_domain::access::Scope;
use writ_domain::fields::Read;
use writ_domain::invocation::{EvidenceKind, Note, Resolution, Status};

use super::call::Call;
use crate::auth::Caller;
use crate::{Engine, Error, Result};

/// How long a person is kept waiting for the finding of a read-back that they asked for.
const WAIT_FOR_FINDING: Duration = Duration::from_secs(3);

impl Engine {
    /// Reads the call back now.
    pub async fn reconcile(&self, caller: &Caller, id: &str) -> Result<Call> {
        let mut call = self.present_call(&caller.revision.environment, id).await?;
        caller.require_own_or(&call.record.caller, Scope::ACTIONS_RESOLVE)?;
        self.read_back(&caller.revision, &mut call, caller.deadline).await?;
        Ok(call)
    }

    /// Asks a worker to read the call back now, and waits a little for its finding. This takes
    /// neither credentials nor a way out to the provider.
    pub async fn request_read_back(&self, caller: &Caller, id: &str) -> Result<Call> {
        let environment = &caller.revision.environment;
        let mut call = self.stored_call(environment, id).await?;
        caller.require_own_or(&call.record.caller, Scope::ACTIONS_RESOLVE)?;
        self.update(&caller.revision, &mut call, caller.deadline, |call| {
            if !call.record.can_be_read_back() {
                return Err(Error::Conflict(format!(
                    "No read-back could confirm {id}: it is settled, or its action has no rule that can."
                )));
            }
            call.record.request_read_back(self.now());
            Ok(true)
        })
        .await?;
        self.ring_for(environment, &call.record).await;
        let found = |later: &Call| later.record.evidence != call.record.evidence;
        self.poll(WAIT_FOR_FINDING, || self.present_call(environment, id), found).await
    }

    /// Settles an `unknown` call on a person's word. Nothing is sent.
    pub async fn resolve(&self, caller: &Caller, id: &str, body: Value) -> Result<Call> {
        let mut call = self.call_to_investigate(caller, id, "resolve").await?;
        let resolution = Resolution::from_value(body)?;
        self.update(&caller.revision, &mut call, caller.deadline, |call| {
            match call.record.state.status() {
                Status::Unknown => {
                    call.record.resolve(&resolution, caller.principal(), self.now());
                    Ok(true)
                }
                status => Err(Error::Conflict(format!(
                    "Only an unknown call can be resolved, and {id} is {status}."
                ))),
            }
        })
        .await?;
        self.ring_for(&caller.revision.environment, &call.record).await;
        Ok(call)
    }

    pub async fn add_note(&self, caller: &Caller, id: &str, body: Value) -> Result<Call> {
        let mut call = self.call_to_investigate(caller, id, "add notes to").await?;
        let Note { note } = Note::from_value(body)?;
        self.update(&caller.revision, &mut call, caller.deadline, |call| {
            if !call.record.has_room_for_notes() {
                return Err(Error::TooLarge(
                    "This call's notes have reached their limit of 128 KiB.".into(),
                ));
            }
            call.record.record(
                EvidenceKind::Note,
                note.clone(),
                Some(caller.principal()),
                self.now(),
            );
            Ok(true)
        })
        .await?;
        self.present(&caller.revision.environment, call).await
    }

    pub(super) async fn call_to_investigate(
        &self,
        caller: &Caller,
        id: &str,
        deed: &str,
    ) -> Result<Call> {
        caller.require(Scope::ACTIONS_RESOLVE)?;
        let call = self.stored_call(&caller.revision.environment, id).await?;
        caller.require_other_than(&call.record.caller, deed)?;
        Ok(call)
    }
}
