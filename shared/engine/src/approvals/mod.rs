//! Approvals and their votes, whatever they are for.
//!
//! This module knows nothing of calls. It gives the writes that change an approval, and whoever
//! owns the thing being approved commits them with its own.

mod cancellation;

mod filter;
mod free_form;
mod masked;
mod of_changes;
mod pending;
mod waiting;

use std::sync::Arc;

pub use filter::ApprovalFilter;
pub(crate) use masked::revealed;
pub(crate) use pending::PendingEntry;
use writ_domain::access::Scope;
use writ_domain::approval::{Approval, ApprovalKind, ApprovalStatus, Reconsideration, Vote};
use writ_domain::event::Event;
use writ_domain::id::{ApprovalId, ChangeId};
use writ_domain::invocation::Invocation;

use crate::config::Revision;
use crate::identity::principal_since;
use crate::ledger::Budgets;
use crate::outbox::Outbox;
use crate::ports::{Index, Item, Key, Put, Stamp, Write};
use crate::runtime::Clock;
use crate::storage::{Page, PageRequest, Scheduler, Storage, layout, record};
use crate::{Error, Result};

/// Reads approvals, counts their votes, and makes the writes that change them.
pub(crate) struct Approvals {
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    outbox: Arc<Outbox>,
    budgets: Arc<Budgets>,
    clock: Arc<Clock>,
}

impl Approvals {
    pub fn new(
        storage: &Arc<Storage>,
        scheduler: &Arc<Scheduler>,
        outbox: &Arc<Outbox>,
        budgets: &Arc<Budgets>,
        clock: &Arc<Clock>,
    ) -> Self {
        Self {
            storage: storage.clone(),
            scheduler: scheduler.clone(),
            outbox: outbox.clone(),
            budgets: budgets.clone(),
            clock: clock.clone(),
        }
    }

    /// Reads an approval that must exist, as it is stored.
    #[crate::boxed]
    pub async fn load_existing(
        &self,
        environment: &str,
        id: ApprovalId,
    ) -> Result<(Approval, Stamp)> {
        let found = match self.load(environment, id).await? {
            None => self.of_change(environment, ChangeId(id.0)).await?,
            found => found,
        };
        found.ok_or_else(|| Error::not_found("approval", &id.to_string()))
    }

    /// Lists the approvals that pass both what `filter` can tell from their records and `admits`,
    /// newest first.
    pub async fn list<F: Future<Output = Result<Option<Approval>>>>(
        &self,
        environment: &str,
        filter: &ApprovalFilter,
        page: &PageRequest,
        admits: impl Fn(Approval) -> F,
    ) -> Result<Page<Approval>> {
        let admits = &admits;
        let keep = |item: Item| async move {
            let mut approval = of_changes::decode(environment, &item)?;
            approval.expire(self.clock.now());
            if filter.admits_record(&approval) { admits(approval).await } else { Ok(None) }
        };
        self.storage
            .page_reading(
                filter.source(&[
                    layout::approvals(environment),
                    layout::change_approvals(environment),
                ]),
                page,
                keep,
            )
            .await
    }

    /// Voids the votes whose authority no longer holds, those whose voters the decision does not
    /// admit, and those cast on earlier facts.
    #[crate::boxed]
    pub async fn recount(&self, revision: &Revision, approval: &mut Approval) -> Result<()> {
        for vote in &mut approval.votes {
            let voter =
                principal_since(revision, vote.authority, vote.at, self.clock.now()).await?;
            // An issuer may have taken a group or the right to vote away since.
            let voter = voter.filter(|it| vote.by_requester || it.holds(Scope::APPROVALS_DECIDE));
            if let Some(voter) = &voter {
                vote.groups.retain(|group| voter.groups.contains(group));
            }
            vote.counts = vote.review_version == approval.review_version
                && voter.is_some()
                && vote.is_admitted_by(&approval.decision);
        }
        Ok(())
    }

    /// Reads the votes on an approval, if there is one, and counts them again.
    #[crate::boxed]
    pub async fn current_votes(&self, revision: &Revision, id: ApprovalId) -> Result<Vec<Vote>> {
        let Some((mut approval, _)) = self.load(&revision.environment, id).await? else {
            return Ok(Vec::new());
        };
        self.recount(revision, &mut approval).await?;
        Ok(approval.votes)
    }

    /// The writes of a new approval, or of the next state of the one that has `stamp`. They announce
    /// it unless it is only one vote further on.
    pub async fn writes(
        &self,
        revision: &Revision,
        approval: &Approval,
        call: Option<&Invocation>,
        stamp: Option<Stamp>,
    ) -> Result<Vec<Write>> {
        let mut writes = self.state_writes(&revision.environment, approval, stamp);
        writes.extend(self.mark_end(&revision.environment, approval));
        if stamp.is_none() || approval.status != ApprovalStatus::Pending {
            writes
                .extend(self.outbox.announce(revision, Event::of_approval(approval, call)).await?);
        }
        Ok(writes)
    }

    /// The writes that expire an approval, if it is pending and overdue.
    #[crate::boxed]
    pub async fn expire(
        &self,
        revision: &Revision,
        id: ApprovalId,
        call: Option<&Invocation>,
    ) -> Result<Vec<Write>> {
        let Some((mut approval, stamp)) = self.load(&revision.environment, id).await? else {
            return Ok(Vec::new());
        };
        if !approval.expire(self.clock.now()) {
            return Ok(Vec::new());
        }
        self.writes(revision, &approval, call, Some(stamp)).await
    }

    /// The writes that end a pending approval before its time. Its call announces why.
    pub async fn close(&self, environment: &str, id: ApprovalId) -> Result<Vec<Write>> {
        let Some((mut approval, stamp)) = self.load(environment, id).await? else {
            return Ok(Vec::new());
        };
        if !approval.close(self.clock.now()) {
            return Ok(Vec::new());
        }
        Ok(self.state_writes(environment, &approval, Some(stamp)))
    }

    /// The writes that make a call's approval pending, and announce it if it had been decided.
    pub async fn reopen(
        &self,
        revision: &Revision,
        call: &Invocation,
        why: Reconsideration,
    ) -> Result<Vec<Write>> {
        let (mut approval, stamp) =
            self.load_existing(&revision.environment, ApprovalId(call.id.0)).await?;
        let was_decided = approval.status != ApprovalStatus::Pending;
        approval.reopen(why);
        let mut writes = self.state_writes(&revision.environment, &approval, Some(stamp));
        if was_decided {
            writes.extend(
                self.outbox.announce(revision, Event::of_approval(&approval, Some(call))).await?,
            );
        }
        Ok(writes)
    }

    async fn load(&self, environment: &str, id: ApprovalId) -> Result<Option<(Approval, Stamp)>> {
        self.load_at(environment, &layout::approval(environment, id)).await
    }

    async fn load_at(&self, environment: &str, key: &Key) -> Result<Option<(Approval, Stamp)>> {
        let item = self.storage.get(key).await?;
        item.map(|item| Ok((of_changes::decode(environment, &item)?, item.stamp))).transpose()
    }

    /// The writes of an approval's next state. Every change goes through here, so it takes a place in
    /// its requester's budget when it comes to be pending, and gives that back however it ends.
    fn state_writes(
        &self,
        environment: &str,
        approval: &Approval,
        stamp: Option<Stamp>,
    ) -> Vec<Write> {
        let budgets = self.budgets.of(environment, &approval.requested_by.principal);
        let holds_place = approval.status == ApprovalStatus::Pending;
        let place = match (approval.holds_place, holds_place) {
            (false, true) if stamp.is_none() => Some(budgets.take_place()),
            (false, true) => Some(budgets.take_place_regardless()),
            (true, false) => Some(budgets.give_place_back()),
            _ => None,
        };
        let stored = Approval { holds_place, ..approval.clone() };
        let destroyed = stamp.and_then(|_| masked::destroy(environment, approval));
        [self.put(environment, &stored, stamp)].into_iter().chain(place).chain(destroyed).collect()
    }

    fn put(&self, environment: &str, approval: &Approval, stamp: Option<Stamp>) -> Write {
        let key = of_changes::key(environment, approval.kind, approval.id);
        let is_pending = approval.status == ApprovalStatus::Pending;
        let by_status = Key::new(
            layout::approvals_by_status(&key.partition, approval.status),
            key.sort.as_str(),
        );
        let mut entries = vec![(Index::Status, by_status)];
        if is_pending && stamp.is_some() {
            entries.push((
                Index::Principal,
                Key::new(layout::rewritten_approvals(environment), key.sort.as_str()),
            ));
        }
        // A parked call or a change expires its own approval.
        if is_pending && approval.kind == ApprovalKind::Custom {
            let shards = self.storage.shards();
            entries.push(layout::due_entry(
                layout::APPROVALS,
                approval.id.0,
                approval.expires_at,
                shards,
            ));
        }
        // An approved call may wait until the approval's end, and needs its votes then.
        let expires_at =
            (!is_pending).then(|| self.storage.retained_until().max(approval.expires_at));
        Write::Put(Put {
            entries,
            expires_at,
            ..record::put(key, approval, record::unchanged(stamp))
        })
    }
}
