//! Approvals as people meet them: with the thing that each is for, and with their votes' effect on it.

mod list;
mod queue;
mod reveal;
mod vote;

use std::sync::Arc;
use std::time::Duration;

pub use queue::{Denials, Queue};
pub use reveal::Reveals;
pub use vote::check_may_vote;
use writ_domain::access::Scope;
use writ_domain::approval::{Approval, ApprovalStatus, NewApproval};
use writ_domain::id::ApprovalId;
use writ_domain::invocation::State;
use writ_domain::lookup::Lookups;
use writ_domain::request::ShownRequest;

use crate::approvals::Approvals;
use crate::base::Base;
use crate::calls::{Call, CallLog, CallStore, InFlight, ParkedCalls};
use crate::config::Revision;
use crate::identity::{Caller, Permit, can};
use crate::outbox::Outbox;
use crate::runtime::{Clock, poll};
use crate::storage::Storage;
use crate::{Error, Result};

/// An approval with all that an approver must see.
pub struct ApprovalDetail {
    pub approval: Approval,
    /// The parked call, and the request that it would send.
    pub call: Option<(Call, ShownRequest)>,
    /// What the call's lookups gave, for a reader who may see that.
    pub lookups: Option<Lookups>,
}

impl ApprovalDetail {
    /// Whether a mask hides any of it.
    pub fn is_masked(&self) -> bool {
        let hides = |call: &Call| call.can_be_revealed() || call.record.privacy.is_masked();
        self.approval.masked || self.call.as_ref().is_some_and(|(call, _)| hides(call))
    }

    /// The bytes of its call's input and reply, or of its own payload.
    pub fn size(&self) -> usize {
        let of_payload = || writ_domain::json::size(&self.approval.payload);
        self.call.as_ref().map_or_else(of_payload, |(call, _)| call.size())
    }
}

/// Makes, reads and decides approvals.
pub struct Inbox {
    approvals: Arc<Approvals>,
    calls: Arc<CallStore>,
    parked: ParkedCalls,
    log: Arc<CallLog>,
    in_flight: InFlight,
    outbox: Arc<Outbox>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Inbox {
    pub(crate) fn new(base: &Base, calls: &Arc<CallStore>, log: &Arc<CallLog>) -> Self {
        let Base { approvals, outbox, storage, clock, .. } = base.clone();
        let parked = ParkedCalls::new(base, calls);
        Self {
            approvals,
            calls: calls.clone(),
            parked,
            log: log.clone(),
            in_flight: InFlight::new(base),
            outbox,
            storage,
            clock,
        }
    }

    /// Asks people to decide something that is no call. Policies may settle it at once.
    #[crate::boxed]
    pub async fn request(
        &self,
        caller: &Permit<can::RequestApprovals>,
        asked: NewApproval,
    ) -> Result<ApprovalDetail> {
        let mut approval = self.approvals.request(caller, asked).await?;
        approval.expire(self.clock.now());
        self.detail(caller, approval).await
    }

    /// Reads one approval. With `wait`, it answers as soon as the approval is no longer pending.
    #[crate::boxed]
    pub async fn get(&self, caller: &Caller, id: &str, wait: Duration) -> Result<ApprovalDetail> {
        let id = parse_id(id)?;
        let read = || async {
            let (mut approval, _) = self.approvals.load_existing(caller.environment(), id).await?;
            caller.check_owns_or_holds(&approval.requested_by, Scope::APPROVALS_READ)?;
            approval.expire(self.clock.now());
            Ok(approval)
        };
        if (caller.can::<can::Decide>() || caller.principal().is_signed_in())
            && let Some(call) = read().await?.invocation_id()
        {
            self.parked.request_refresh(&caller.revision, call, caller.deadline).await?;
        }
        let (until, _place) = self.in_flight.allow_wait(caller, wait);
        if !wait.is_zero() {
            self.approvals.wait_if_large(caller.environment(), read().await?, until).await?;
        }
        // It is read before its call, so that its review's version is never newer than the facts.
        let is_decided = |approval: &Approval| approval.status != ApprovalStatus::Pending;
        let approval = poll(until, read, is_decided).await?;
        self.detail(caller, approval).await
    }

    #[crate::boxed]
    async fn detail(&self, caller: &Caller, mut approval: Approval) -> Result<ApprovalDetail> {
        let revision = &caller.revision;
        let environment = &revision.environment;
        let Some(call) = self.call_of(environment, &approval).await? else {
            self.assess(revision, &mut approval, None).await?;
            return Ok(ApprovalDetail { approval, call: None, lookups: None });
        };
        let call = self.calls.expire_if_overdue(environment, call).await?;
        if approval.status == ApprovalStatus::Expired && *call.record.state() != State::Expired {
            // A vote came first after all.
            approval = self.approvals.load_existing(environment, approval.id).await?.0;
        }
        self.assess(revision, &mut approval, Some(&call)).await?;
        let request = revision.shown_request(&call.record, &call.input).await?;
        let decides =
            caller.can::<can::Decide>() && caller.name() != approval.requested_by.principal;
        let sees_lookups =
            !call.lookups.is_empty() && (decides || caller.can::<can::ReadActions>());
        let lookups = sees_lookups.then(|| call.lookups.clone());
        Ok(ApprovalDetail { approval, call: Some((call, request)), lookups })
    }

    /// Brings an approval up to date: its obstacle, whom the policies now ask, and which votes count.
    #[crate::boxed]
    async fn assess(
        &self,
        revision: &Revision,
        approval: &mut Approval,
        call: Option<&Call>,
    ) -> Result<()> {
        let is_pending = approval.status == ApprovalStatus::Pending;
        self.approvals.assess_requester(revision, approval).await?;
        if let Some(call) = call {
            self.parked.assess(revision, approval, call).await?;
        } else if is_pending && approval.change_id().is_some() {
            Approvals::assess_change(revision, approval);
        } else if is_pending && approval.invocation_id().is_none() {
            Approvals::assess_free_form(revision, approval).await?;
        }
        if is_pending {
            self.approvals.recount(revision, approval).await?;
        }
        Ok(())
    }

    async fn call_of(&self, environment: &str, approval: &Approval) -> Result<Option<Call>> {
        match approval.invocation_id() {
            Some(id) => self.calls.load(environment, id).await,
            None => Ok(None),
        }
    }
}

/// Reads the id of an approval. Text that is no id names no approval.
fn parse_id(id: &str) -> Result<ApprovalId> {
    id.parse().map_err(|_| Error::not_found("approval", id))
}
