//! Calls that wait for people or a worker: parking one, what stands in its way, and moving it on a vote.
//!
//! Nothing here reads a credential or reaches a provider.

use std::sync::Arc;
use std::time::Duration;

use writ_domain::adapter::Fact;
use writ_domain::approval::{
    Approval, ApprovalKind, ApprovalStatus, Choice, NewApproval, Reconsideration, Vote,
};
use writ_domain::id::{ApprovalId, InvocationId};
use writ_domain::invocation::{Refreshed, Status};

use super::admit::Admitted;
use super::call::{Call, Disposition};
use super::recheck::recheck;
use super::store::{CallStore, Header};
use crate::approvals::Approvals;
use crate::base::Base;
use crate::config::{Action, Revision};
use crate::identity::Caller;
use crate::ledger::{Charges, Ledger};
use crate::ports::Stamp;
use crate::runtime::{Clock, Deadline};
use crate::storage::CommitOptions;
use crate::{Error, Result};

/// How long an approver is kept waiting for current facts.
const REFRESH_WAIT: Duration = Duration::from_secs(3);

/// Changes a waiting call and its approval together, always in one commit.
pub(crate) struct ParkedCalls {
    calls: Arc<CallStore>,
    approvals: Arc<Approvals>,
    ledger: Arc<Ledger>,
    clock: Arc<Clock>,
}

impl ParkedCalls {
    pub fn new(base: &Base, calls: &Arc<CallStore>) -> Self {
        let Base { approvals, ledger, clock, .. } = base.clone();
        Self { calls: calls.clone(), approvals, ledger, clock }
    }

    /// Stores a new call with a pending approval.
    #[crate::boxed]
    pub(super) async fn park(
        &self,
        caller: &Caller,
        action: &Action,
        admitted: Admitted,
    ) -> Result<Disposition> {
        let (revision, by) = (&caller.revision, caller.deadline);
        let Admitted { mut call, version, watchers, .. } = admitted;
        // Nobody should be asked to approve what can never be sent.
        let charges = Charges::of(revision, &call).await;
        if let Err(error) = charges.and_then(|charges| charges.check_can_ever_fit()) {
            return self.calls.reject(revision, call, error, by).await;
        }
        call.record.per_values = Charges::bound_values(revision, &call).await?;
        watchers.interim.offer(Arc::new(call.clone()))?;
        let record = &mut call.record;
        let asked = NewApproval {
            title: format!("{} asks to run {}", record.caller.principal, record.action.name),
            description: action.definition.description.clone(),
            payload: None,
            expires_in_seconds: version.spec.approval_ttl().as_secs() as u32,
            links: record.links.clone(),
        };
        let (id, decision) = (ApprovalId(record.id.0), record.decision.clone());
        let mut approval =
            Approval::open(id, ApprovalKind::Action, asked, caller.party(), decision);
        approval.end_by(caller.principal().expires_at);
        record.park(approval.expires_at)?;
        let writes = self.approvals.writes(revision, &approval, Some(record), None).await?;
        let options = CommitOptions { obligation: Some(&*watchers.interim), ..by.into() };
        self.calls.save_and_schedule(revision, call, &writes, options).await
    }

    /// Stores a new call that needs no votes, for a worker to send.
    #[crate::boxed]
    pub(super) async fn queue(
        &self,
        revision: &Revision,
        admitted: Admitted,
        by: Deadline,
    ) -> Result<Disposition> {
        let Admitted { mut call, version, watchers, .. } = admitted;
        watchers.interim.offer(Arc::new(call.clone()))?;
        let now = self.clock.now();
        call.record.queue(now, now + version.spec.approval_ttl())?;
        let options = CommitOptions { obligation: Some(&*watchers.interim), ..by.into() };
        self.calls.save_and_schedule(revision, call, &[], options).await
    }

    /// Gives an approval what stands in its call's way, and the quorum that the policies now want.
    #[crate::boxed]
    pub async fn assess(
        &self,
        revision: &Revision,
        approval: &mut Approval,
        call: &Call,
    ) -> Result<()> {
        let record = &call.record;
        approval.obstacle = match (approval.status, record.state().status()) {
            (ApprovalStatus::Pending, Status::PendingApproval) => {
                match self.check_waiting(revision, approval, call).await {
                    Err(Error::Refused(refusal)) => Some(refusal.message),
                    checked => checked.map(|()| record.provider_obstacle().map(str::to_owned))?,
                }
            }
            (ApprovalStatus::Approved, _) => record.why_unsent().map(str::to_owned),
            _ => record.why_unsent().filter(|_| approval.cancelled).map(str::to_owned),
        };
        Ok(())
    }

    /// Commits the vote that ends an approval, with its call's next state. False when somebody
    /// changed either of them first.
    #[crate::boxed]
    pub async fn decide(
        &self,
        revision: &Revision,
        approval: &Approval,
        stamp: Stamp,
        vote: &Vote,
        by: Deadline,
    ) -> Result<bool> {
        let mut call =
            self.calls.load_existing(&revision.environment, InvocationId(approval.id.0)).await?;
        let moved = match vote.decision {
            Choice::Approve => call.record.approve(approval.approvers(), vote.at),
            Choice::Deny => call.record.deny(vote),
        };
        if moved.is_err() {
            return Ok(false);
        }
        call.record.decision = approval.decision.clone();
        let writes =
            self.approvals.writes(revision, approval, Some(&call.record), Some(stamp)).await?;
        Ok(matches!(
            self.calls.save_and_schedule(revision, call, &writes, by).await?,
            Disposition::Recorded(_)
        ))
    }

    /// Asks a worker to read a parked call's facts again, and waits a little for them.
    pub async fn request_refresh(
        &self,
        revision: &Revision,
        id: InvocationId,
        by: Deadline,
    ) -> Result<()> {
        let (environment, now) = (&revision.environment, self.clock.now());
        let header = self.calls.load_header(environment, id).await?;
        let is_stale =
            |header: &Header| header.has_facts() && header.record().clone().request_refresh(now);
        if let Some(header) = header.filter(is_stale) {
            let mut call = self.calls.load_parts(environment, header).await?;
            call.record.request_refresh(now);
            self.calls.save_and_schedule(revision, call, &[], by).await?;
            self.calls
                .wait(environment, id, by.within(REFRESH_WAIT), |call| !call.awaits_refresh())
                .await?;
        }
        Ok(())
    }

    /// Stores new facts, and voids the votes that were cast on the old ones.
    pub(super) async fn ask_on_new_facts(
        &self,
        revision: &Revision,
        mut call: Call,
        facts: Vec<Fact>,
        by: Deadline,
    ) -> Result<Disposition> {
        call.set_review(facts).await;
        call.record.record_refresh(Refreshed::Read, self.clock.now());
        self.ask_again(revision, call, Reconsideration::NewFacts, by).await
    }

    /// Leaves a waiting call parked and its approval pending.
    pub(super) async fn ask_again(
        &self,
        revision: &Revision,
        mut call: Call,
        why: Reconsideration,
        by: Deadline,
    ) -> Result<Disposition> {
        call.record.park_again()?;
        let writes = self.approvals.reopen(revision, &call.record, why).await?;
        self.calls.save_and_schedule(revision, call, &writes, by).await
    }

    #[crate::boxed]
    async fn check_waiting(
        &self,
        revision: &Revision,
        approval: &mut Approval,
        call: &Call,
    ) -> Result<()> {
        approval.decision.raise(recheck(revision, call, self.clock.now()).await?.decision);
        self.ledger.check_fits_now(&revision.environment, &Charges::of(revision, call).await?).await
    }
}
