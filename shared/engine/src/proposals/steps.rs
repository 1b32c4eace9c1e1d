//! A worker's steps for a change: following its approval, applying it, and ending it otherwise.

use std::sync::Arc;

use jiff::Timestamp;
use writ_domain::access::Principal;
use writ_domain::approval::{AUTHORITY_LOST, Approval, ApprovalStatus};
use writ_domain::change::{Change, ChangeStatus, Step};
use writ_domain::id::ChangeId;

use super::backtests::Backtests;
use crate::approvals::Approvals;
use crate::base::Base;
use crate::changes::{
    Author, Draft, Entry, GivenSecret, History, Overlays, Planner, Publisher, StoredChange,
    TOUCHED, Waiting,
};
use crate::config::{Config, Revision};
use crate::identity::principal_since;
use crate::ports::{Lane, Stamp};
use crate::runtime::workload::{HEAVY, offload};
use crate::runtime::{Clock, Deadline};
use crate::secrets::Secrets;
use crate::storage::{Scheduler, Storage, layout};
use crate::{Error, Result};

/// Takes the steps of changes that no request is waiting for.
pub(crate) struct ChangeSteps {
    publisher: Arc<Publisher>,
    planner: Planner,
    history: History,
    overlays: Overlays,
    waiting: Waiting,
    backtests: Backtests,
    approvals: Arc<Approvals>,
    config: Arc<Config>,
    secrets: Arc<Secrets>,
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

/// An open change, as one step read it.
struct Open<'a> {
    revision: &'a Revision,
    stored: StoredChange,
    stamp: Stamp,
    by: Deadline,
}

impl ChangeSteps {
    pub fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        let Base { approvals, config, secrets, storage, scheduler, clock, .. } = base.clone();
        Self {
            publisher: publisher.clone(),
            planner: Planner::new(base),
            history: History::new(base),
            overlays: Overlays::new(base),
            waiting: Waiting::new(base),
            backtests: Backtests::new(base),
            approvals,
            config,
            secrets,
            storage,
            scheduler,
            clock,
        }
    }

    /// Takes whichever step of a change is due.
    #[crate::boxed]
    pub async fn advance(&self, environment: &str, id: ChangeId) -> Result<()> {
        let by = Deadline::start();
        let found = self.history.load(environment, id).await?;
        let Some((stored, stamp)) = found.filter(|(its, _)| its.summary.status.is_open()) else {
            return self.overlays.settle(environment, id, by).await.map(drop);
        };
        let approval = match stored.summary.approval_id {
            Some(_) => self.approvals.of_change(environment, id).await?.map(|(its, _)| its),
            None => None,
        };
        let revision = &*self.config.revision(environment).await?;
        let author =
            principal_since(revision, stored.author.authority, id.0.time(), self.clock.now());
        let (author, open) = (author.await?, Open { revision, stored, stamp, by });
        match (approval, author) {
            (Some(approval), author) if approval.status == ApprovalStatus::Pending => {
                self.wait(open, &approval, author.is_some()).await
            }
            (Some(approval), _) if approval.status != ApprovalStatus::Approved => {
                let (status, why) = ending(&approval);
                self.end(open, status, why).await
            }
            (_, None) => self.end(open, ChangeStatus::Stale, AUTHORITY_LOST.to_owned()).await,
            (approval, Some(author)) => {
                let decided = approval.and_then(|approval| approval.decided);
                let at = decided.map_or(open.stored.summary.created_at, |(at, _)| at);
                match self.apply(&open, &author, at).await {
                    Err(refusal) if !refusal.is_server_fault() => {
                        self.end(open, ChangeStatus::Stale, refusal.to_string()).await
                    }
                    outcome => outcome,
                }
            }
        }
    }

    /// Ends an approval that has run out or lost its author, or else goes on with its backtest.
    async fn wait(&self, open: Open<'_>, approval: &Approval, has_author: bool) -> Result<()> {
        let Open { revision, stored, by, .. } = &open;
        let (environment, id) = (&revision.environment, stored.summary.id);
        if !has_author || approval.expires_at <= self.clock.now() {
            self.approvals.end_change(revision, id, *by).await?;
        } else {
            let report = self.history.backtests.summary(environment, id).await?;
            let Some(page) = report.and_then(|its| its.next_cursor?.parse().ok()) else {
                return Ok(());
            };
            self.backtests.page_of(environment, stored, page, *by).await?;
        }
        self.scheduler
            .enqueue(Lane::Changes, layout::change(environment, id), self.clock.now())
            .await;
        Ok(())
    }

    async fn apply(&self, open: &Open<'_>, author: &Principal, at: Timestamp) -> Result<()> {
        let (environment, summary) = (&open.revision.environment, &open.stored.summary);
        let steps = &self.history.details(environment, &open.stored).await?.steps;
        let edits = offload(HEAVY, || steps.iter().filter_map(Step::edit).collect()).await;
        let change = &Change { edits, note: summary.note.clone(), ..Change::default() };
        let redraft = |draft: Draft| async move {
            let found = self.history.load(environment, summary.id).await?;
            let Some((mut stored, stamp)) = found.filter(|(its, _)| its.summary.status.is_open())
            else {
                return Ok(());
            };
            if summary.approval_id.is_some() {
                stored.summary.approvers = self.count_votes(&draft.revision, summary.id).await?;
            }
            match &stored.held.write {
                Some(write) => self.waiting.redraft(&draft, write).await?,
                None => {
                    let secret = stored.held.secrets.first().map(GivenSecret::Held);
                    self.plan_again(&draft, author, change, steps, secret).await?;
                    // A step shows no secret's version, so only this tells that it has a newer one.
                    if summary.approval_id.is_some() && draft.discards() != stored.held.replaces {
                        return Err(Error::Conflict(TOUCHED.into()));
                    }
                }
            }
            if summary.approval_id.is_some() {
                draft.audit("change.approved", &summary.id.to_string(), &stored.summary.approvers);
            }
            draft.enter(Entry::Stored(stored, stamp));
            Ok(())
        };
        let has_approval = summary.approval_id.is_some();
        let author = Author::resuming(environment, author, (summary.id, at), has_approval, open.by);
        self.publisher.publish(author, redraft).await
    }

    /// Drafts a change, as long as planning it again gives the very steps that it was stored with.
    async fn plan_again(
        &self,
        draft: &Draft,
        author: &Principal,
        change: &Change,
        steps: &[Step],
        secret: Option<GivenSecret<'_>>,
    ) -> Result<()> {
        let planned = self.planner.plan(&draft.revision, author, change).await;
        let planned = planned.map_err(|error| match error {
            Error::Invalid(faults) => Error::Conflict(format!("{TOUCHED} {faults}")),
            other => other,
        })?;
        if offload(HEAVY, || planned.plan.shown_steps() != steps).await {
            return Err(Error::Conflict(TOUCHED.into()));
        }
        self.planner.draft(draft, author, &planned, secret).await.map(drop)
    }

    /// The principals whose votes satisfy the protection of `revision`.
    async fn count_votes(&self, revision: &Revision, id: ChangeId) -> Result<Vec<String>> {
        let short = || {
            Error::Conflict("The votes for this change no longer satisfy the environment's protection. Submit it again.".into())
        };
        let (mut approval, _) =
            self.approvals.of_change(&revision.environment, id).await?.ok_or_else(short)?;
        Approvals::assess_change(revision, &mut approval);
        self.approvals.recount(revision, &mut approval).await?;
        let is_met = approval.status == ApprovalStatus::Approved && approval.tally().is_met();
        is_met.then(|| approval.approvers()).ok_or_else(short)
    }

    /// Records that a change will not be applied, and has the vault forget what it held.
    async fn end(&self, open: Open<'_>, status: ChangeStatus, why: String) -> Result<()> {
        let Open { revision, mut stored, stamp, by } = open;
        (stored.summary.status, stored.summary.reason) = (status, Some(why));
        let held = std::mem::take(&mut stored.held);
        let write = self.history.write(&revision.environment, &stored, Some(stamp));
        if self.storage.commit(vec![write], by).await?.is_applied() {
            self.secrets.discard(&held.secrets).await;
        }
        Ok(())
    }
}

/// What becomes of a change whose approval has ended without passing, and why.
fn ending(approval: &Approval) -> (ChangeStatus, String) {
    match (approval.status, approval.votes.last()) {
        (ApprovalStatus::Denied, Some(vote)) => {
            (ChangeStatus::Denied, format!("{} denied it.", vote.principal))
        }
        _ if approval.cancelled => (ChangeStatus::Expired, AUTHORITY_LOST.to_owned()),
        _ => (ChangeStatus::Expired, "Nobody decided in time.".to_owned()),
    }
}
