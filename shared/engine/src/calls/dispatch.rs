//! Sending a stored call: everything that allowed it is checked again first.

use std::sync::Arc;

use writ_domain::approval::{Reconsideration, Tally, Vote};
use writ_domain::backend::Obstacle;
use writ_domain::id::ApprovalId;
use writ_domain::invocation::{Refreshed, RejectionReason};

use super::admit::Admitted;
use super::call::{Call, Disposition};
use super::executor::Executor;
use super::park::ParkedCalls;
use super::pipeline::Pipeline;
use super::preflight::{Facts, PREFLIGHT_TIMEOUT, Preflights};
use super::recheck::{Rechecked, recheck};
use super::store::CallStore;
use super::telemetry::{self, Stage};
use super::watchers::Watchers;
use crate::approvals::Approvals;
use crate::base::Base;
use crate::config::Revision;
use crate::ledger::Charges;
use crate::runtime::{Clock, Deadline};
use crate::{Error, Result};

/// Sends approved calls and replays, and reads the facts of parked ones again.
pub(crate) struct Dispatcher {
    preflights: Arc<Preflights>,
    executor: Arc<Executor>,
    parked: ParkedCalls,
    calls: Arc<CallStore>,
    approvals: Arc<Approvals>,

    clock: Arc<Clock>,
}

impl Dispatcher {
    pub fn new(base: &Base, pipeline: &Pipeline) -> Self {
        let Pipeline { preflights, executor, calls, .. } = pipeline.clone();
        let Base { approvals, clock, .. } = base.clone();
        Self {
            preflights,
            executor,
            parked: ParkedCalls::new(base, &calls),
            calls,
            approvals,
            clock,
        }
    }

    /// Checks a stored call again, and then executes it, rejects it or puts it to its approvers again.
    pub(super) async fn send(
        &self,
        revision: &Revision,
        mut call: Call,
        watchers: Watchers,
        by: Deadline,
    ) -> Result<Disposition> {
        telemetry::enter(Stage::Recheck);
        let reads_by = by.within(PREFLIGHT_TIMEOUT);
        let rechecked = async {
            self.look_up_again(revision, &mut call, reads_by).await?;
            self.recheck_with_votes(revision, &call).await
        };
        let (Rechecked { version, request, decision }, votes) = match rechecked.await {
            Ok(rechecked) => rechecked,
            Err(error) => return self.executor.reject_or_postpone(revision, call, error, by).await,
        };
        let mut wanted = call.record.decision.clone();
        wanted.raise(decision);
        let tally = Tally::new(&wanted, &votes);
        call.record.approvers = tally.approvers();
        if !tally.is_met() {
            if call.record.approval_id().is_some() && !call.record.was_attempted() {
                return self
                    .parked
                    .ask_again(revision, call, Reconsideration::MoreVotes(wanted), by)
                    .await;
            }
            let unmet = tally.quorums().find(|(its, given)| *given < its.required_approvals.into());
            let policy =
                unmet.map(|(quorum, _)| &quorum.policy_name).or(wanted.policy_name.as_ref());
            let policy = policy.map_or("", String::as_str);
            let message =
                format!("The policy \"{policy}\" now requires more approvals than this call has.");
            return self
                .calls
                .reject(revision, call, Error::refused(RejectionReason::PolicyDenies, message), by)
                .await;
        }
        let mut admitted = Admitted { watchers, ..Admitted::new(call, version, request) };
        match self.preflights.repeat(revision, &mut admitted, reads_by).await {
            Ok(Facts::Compatible(_)) => self.executor.execute(revision, admitted, by).await,
            Ok(Facts::Changed(facts)) => {
                self.parked.ask_on_new_facts(revision, admitted.call, facts, by).await
            }
            Err(error) => {
                self.executor.reject_or_postpone(revision, admitted.call, error, by).await
            }
        }
    }

    /// Reads a parked call's facts again. It never ends the call, since what rules it out now may pass.
    #[crate::boxed]
    pub(super) async fn refresh(
        &self,
        revision: &Revision,
        mut call: Call,
        by: Deadline,
    ) -> Result<Disposition> {
        let facts = async {
            self.look_up_again(revision, &mut call, by.within(PREFLIGHT_TIMEOUT)).await?;
            let Rechecked { version, request, .. } =
                recheck(revision, &call, self.clock.now()).await?;
            self.preflights
                .repeat(revision, &mut Admitted::new(call.clone(), version, request), by)
                .await
        };
        let result = match facts.await {
            Ok(Facts::Changed(facts)) => {
                return self.parked.ask_on_new_facts(revision, call, facts, by).await;
            }
            Ok(Facts::Compatible(facts)) => {
                call.set_review(facts).await;
                Refreshed::Read
            }
            Err(Error::Refused(_) | Error::Obstacle(Obstacle::Unreachable(_))) => {
                Refreshed::Unavailable
            }
            Err(Error::Obstacle(why)) => {
                Refreshed::Obstructed(format!("At the last reading, {why}."))
            }
            Err(error) => return Err(error),
        };
        call.record.record_refresh(result, self.clock.now());
        self.calls.save_and_schedule(revision, call, &[], by).await
    }

    /// Reads the lookups of the version that a call was made on.
    async fn look_up_again(
        &self,
        revision: &Revision,
        call: &mut Call,
        by: Deadline,
    ) -> Result<()> {
        // A limit that was made after the call was parked goes by what its approvers were shown.
        if !call.lookups.is_empty() {
            call.record.per_values = Charges::bound_values(revision, call).await?;
        }
        let version = revision.compiled(&call.record.action).await?;
        // A mask that was set since then covers all that the call has yet to learn.
        if let Some(mask) = revision.mask(version.spec.mask.as_deref()).await? {
            call.widen_mask(&mask);
        }
        self.preflights.look_up(revision, &version, call, by).await
    }

    /// Rechecks a call, and the votes that let it through, which it gives as they count now.
    async fn recheck_with_votes(
        &self,
        revision: &Revision,
        call: &Call,
    ) -> Result<(Rechecked, Vec<Vote>)> {
        let rechecked = recheck(revision, call, self.clock.now()).await?;
        let votes = self.approvals.current_votes(revision, ApprovalId(call.record.id.0)).await?;
        if !Tally::new(&call.record.decision, &votes).is_met() {
            let message = "One of its approvers has been suspended, or their key has been revoked or has expired.";
            return Err(Error::refused(RejectionReason::AuthorityRevoked, message));
        }
        Ok((rechecked, votes))
    }
}
