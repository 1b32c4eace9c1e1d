//! Finding the pending approvals whose requesters have lost their authority.
//!
//! The change that takes an authority away leaves a [`Cancellation`] in its own commit, and a worker
//! goes through the inbox with it. Such a request cannot be approved in the meantime.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::approval::{AUTHORITY_LOST, Approval, ApprovalStatus};
use writ_domain::id::{ApprovalId, Serial};
use writ_domain::invocation::Invocation;

use super::{ApprovalFilter, Approvals};
use crate::Result;
use crate::config::Revision;
use crate::identity::principal_since;
use crate::ports::{Condition, Item, Lane, Put, Stamp, Write};
use crate::runtime::Deadline;
use crate::storage::{Page, PageRequest, layout, record};

/// A request that was under way at the change may be stored after it, and be listed later still. So
/// the inbox is gone through again once this has passed.
const LAST_PASS_DELAY: SignedDuration = SignedDuration::from_secs(90);
/// How many approvals one step of a worker takes.
const MAX_PER_STEP: usize = 50;

/// The work of going through the inbox for one principal's requests, and how far that has come.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cancellation {
    #[serde(skip)]
    stored: Option<(Serial, Stamp)>,
    principal: String,
    due: Timestamp,
    is_last_pass: bool,
    cursor: Option<String>,
}

impl Approvals {
    /// The write that has a worker cancel those of a principal's requests whose authority is gone.
    pub fn plan_cancellation(&self, environment: &str, principal: &str) -> Write {
        let (principal, due) = (principal.to_owned(), self.clock.now());
        let work = Cancellation { stored: None, principal, due, is_last_pass: false, cursor: None };
        self.cancellation_write(environment, &work)
    }

    /// Reads a cancellation that is due, with the next of its principal's pending approvals.
    pub async fn next_to_cancel(
        &self,
        environment: &str,
        serial: Serial,
    ) -> Result<Option<(Cancellation, Page<ApprovalId>)>> {
        let key = layout::cancellation(environment, serial);
        let Some((work, stamp)) = self.storage.load::<Cancellation>(&key).await? else {
            return Ok(None);
        };
        if !self.scheduler.is_due(Lane::Dispatch, key, work.due).await {
            return Ok(None);
        }
        let pending =
            ApprovalFilter { status: Some(ApprovalStatus::Pending), ..Default::default() };
        let wanted =
            PageRequest { cursor: work.cursor.clone(), ..PageRequest::first(MAX_PER_STEP) };
        // A damaged record must not keep the others waiting.
        let keep = |item: &Item| {
            let its_own = |approval: &Approval| approval.requested_by.principal == work.principal;
            Ok(record::decode(item).ok().filter(its_own).map(|approval| approval.id))
        };
        let page = self
            .storage
            .page(pending.source(&[layout::approvals(environment)]), &wanted, keep)
            .await?;
        Ok(Some((Cancellation { stored: Some((serial, stamp)), ..work }, page)))
    }

    /// Records that a cancellation has come as far as `cursor`, or to the end of a pass.
    pub async fn advance_cancellation(
        &self,
        environment: &str,
        work: Cancellation,
        cursor: Option<String>,
    ) -> Result<()> {
        let Some((serial, stamp)) = work.stored else { return Ok(()) };
        let (key, now) = (layout::cancellation(environment, serial), self.clock.now());
        let next = match cursor {
            Some(_) => Cancellation { cursor, due: now, ..work },
            None if work.is_last_pass => {
                let done = Write::Delete { key, condition: Condition::Stamped(stamp) };
                return self.storage.commit(vec![done], Deadline::start()).await.map(drop);
            }
            None => Cancellation {
                cursor,
                due: serial.time() + LAST_PASS_DELAY,
                is_last_pass: true,
                ..work
            },
        };
        let write = self.cancellation_write(environment, &next);
        if self.storage.commit(vec![write], Deadline::start()).await?.is_applied() {
            self.scheduler.enqueue(Lane::Dispatch, key, next.due).await;
        }
        Ok(())
    }

    /// Reads an approval if it is stored as pending though its requester has lost its authority.
    pub async fn load_to_cancel(
        &self,
        revision: &Revision,
        id: ApprovalId,
    ) -> Result<Option<Approval>> {
        let Some((approval, _)) = self.load(&revision.environment, id).await? else {
            return Ok(None);
        };
        Ok(self.awaits_cancelling(revision, &approval).await?.then_some(approval))
    }

    /// Says on an approval that it is cancelled, or is about to be. A worker is asked for the latter,
    /// since a key may have ended with no cancellation to follow it.
    pub async fn assess_requester(
        &self,
        revision: &Revision,
        approval: &mut Approval,
    ) -> Result<()> {
        let is_about_to = self.awaits_cancelling(revision, approval).await?;
        // A change's own worker looks at its author in every sweep.
        if is_about_to && approval.change_id().is_none() {
            let key = layout::approval(&revision.environment, approval.id);
            self.scheduler.enqueue(Lane::Dispatch, key, self.clock.now()).await;
        }
        if is_about_to || approval.cancelled {
            approval.obstacle = Some(AUTHORITY_LOST.to_owned());
        }
        Ok(())
    }

    /// The writes that cancel an approval and announce that, if it is pending.
    pub async fn cancel(
        &self,
        revision: &Revision,
        id: ApprovalId,
        call: Option<&Invocation>,
    ) -> Result<Vec<Write>> {
        let (mut approval, stamp) = self.load_existing(&revision.environment, id).await?;
        approval.cancelled = approval.close(self.clock.now());
        if !approval.cancelled {
            return Ok(Vec::new());
        }
        self.writes(revision, &approval, call, Some(stamp)).await
    }

    /// Cancels a free-form request, unless it has ended.
    pub async fn cancel_free_form(
        &self,
        revision: &Revision,
        id: ApprovalId,
        by: Deadline,
    ) -> Result<()> {
        loop {
            let writes = self.cancel(revision, id, None).await?;
            if writes.is_empty() || self.outbox.commit(writes, by).await?.is_applied() {
                return Ok(());
            }
            self.storage.back_off(by).await?;
        }
    }

    /// Whether a pending approval has lost its requester. One that is overdue is left to expire.
    async fn awaits_cancelling(&self, revision: &Revision, approval: &Approval) -> Result<bool> {
        let (authority, now) = (approval.requested_by.authority, self.clock.now());
        Ok(approval.status == ApprovalStatus::Pending
            && now < approval.expires_at
            && principal_since(revision, authority, approval.id.0.time(), now).await?.is_none())
    }

    fn cancellation_write(&self, environment: &str, work: &Cancellation) -> Write {
        let (serial, stamp) = work.stored.unzip();
        let serial = serial.unwrap_or_else(|| self.clock.new_id());
        let key = layout::cancellation(environment, serial);
        let due = layout::due_entry(layout::CANCELLATIONS, serial, work.due, self.storage.shards());
        Write::Put(Put { entries: vec![due], ..record::put(key, work, record::unchanged(stamp)) })
    }
}
