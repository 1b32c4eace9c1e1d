//! The approvals that wait, all of them and the most urgent first, and denying many at once.
//!
//! No index is in that order, so every one must be known. A process reads each once for a revision,
//! and after that only those that have been written again.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use writ_domain::approval::{ApprovalStatus, Ballot, Choice};
use writ_domain::id::ApprovalId;

use super::list::{Candidate, Criteria};
use super::{ApprovalDetail, Inbox};
use crate::Result;
use crate::approvals::{ApprovalFilter, PendingEntry};
use crate::identity::{Caller, Permit, can};
use crate::ports::Key;
use crate::storage::read_concurrently;

/// How long one request goes on reading or denying approvals. The next takes up the rest.
const BATCH_TIMEOUT: Duration = Duration::from_secs(8);
const GLANCE_TIMEOUT: Duration = Duration::from_millis(200);
/// So many are read however long that takes, so that a short queue is always whole.
const MIN_READ: usize = 64;

/// The pending approvals that a process has read, without their texts and payloads.
type Known = Mutex<HashMap<Key, Arc<Candidate>>>;

/// The approvals that wait and pass a filter.
pub struct Queue {
    /// The one that expires soonest comes first.
    pub ids: Vec<ApprovalId>,
    /// Whether so many wait that some have yet to be read.
    pub is_partial: bool,
}

/// What became of an order to deny many approvals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Denials {
    pub denied: usize,
    /// Those that had been decided, or were not the caller's to decide.
    pub refused: usize,
    /// Those that there was no time for, or that the store did not answer about.
    pub left: usize,
}

impl Inbox {
    /// Finds every approval that waits and passes `filter`.
    #[crate::boxed]
    pub async fn queue(
        &self,
        caller: &Permit<can::ReadApprovals>,
        filter: &ApprovalFilter,
    ) -> Result<Queue> {
        self.queue_within(caller, filter, BATCH_TIMEOUT).await
    }

    /// The same for a page that has more urgent things to show. It is sooner partial.
    #[crate::boxed]
    pub async fn glance(
        &self,
        caller: &Permit<can::ReadApprovals>,
        filter: &ApprovalFilter,
    ) -> Result<Queue> {
        self.queue_within(caller, filter, GLANCE_TIMEOUT).await
    }

    async fn queue_within(
        &self,
        caller: &Permit<can::ReadApprovals>,
        filter: &ApprovalFilter,
        time: Duration,
    ) -> Result<Queue> {
        let criteria = Criteria::new(caller, filter).await?;
        let (mut all, is_partial) = self.candidates(caller, criteria.needs_call(), time).await?;
        let now = self.clock.now();
        all.retain(|its| now < its.approval.expires_at && criteria.admits(its));
        all.sort_unstable_by_key(|its| (its.approval.expires_at, its.approval.id));
        Ok(Queue { ids: all.iter().map(|its| its.approval.id).collect(), is_partial })
    }

    /// Reads some of a queue in full, leaving out those that no longer wait.
    #[crate::boxed]
    pub async fn waiting(
        &self,
        caller: &Permit<can::ReadApprovals>,
        ids: &[ApprovalId],
    ) -> Result<Vec<ApprovalDetail>> {
        let read = |id: ApprovalId| async move {
            let (mut approval, _) = self.approvals.load_existing(caller.environment(), id).await?;
            approval.expire(self.clock.now());
            self.detail(caller, approval).await
        };
        let mut all = read_concurrently(ids.iter().copied().map(read).collect()).await?;
        all.retain(|detail| detail.approval.status == ApprovalStatus::Pending);
        Ok(all)
    }

    /// Casts the caller's denial on each of these approvals, as a vote of its own.
    #[crate::boxed]
    pub async fn deny_all(
        &self,
        caller: &Permit<can::Decide>,
        ids: &[ApprovalId],
        ballot: &Ballot,
    ) -> Result<Denials> {
        let until = caller.deadline.within(BATCH_TIMEOUT);
        let deny = |id: ApprovalId| async move {
            let none = Denials::default();
            if until.has_passed() {
                return Ok(Denials { left: 1, ..none });
            }
            match self.vote(caller, &id.to_string(), Choice::Deny, ballot.clone()).await {
                Ok(_) => Ok(Denials { denied: 1, ..none }),
                Err(error) if error.is_server_fault() => {
                    error.report(id);
                    Ok(Denials { left: 1, ..none })
                }
                Err(_) => Ok(Denials { refused: 1, ..none }),
            }
        };
        let each = read_concurrently(ids.iter().copied().map(deny).collect()).await?;
        let sum = |part: fn(&Denials) -> usize| each.iter().map(part).sum();
        Ok(Denials {
            denied: sum(|its| its.denied),
            refused: sum(|its| its.refused),
            left: sum(|its| its.left),
        })
    }

    /// Every pending approval, and whether there was no time to read some.
    async fn candidates(
        &self,
        caller: &Caller,
        needs_call: bool,
        time: Duration,
    ) -> Result<(Vec<Arc<Candidate>>, bool)> {
        let revision = &caller.revision;
        let name = if needs_call { "with calls" } else { "alone" };
        let known = revision.derived(name, async { Ok(Known::default()) }).await?;
        let (mut found, mut unread) = (HashMap::new(), Vec::new());
        let entries = self.approvals.pending(caller.environment()).await?;
        {
            let known = known.lock();
            for PendingEntry { key, is_rewritten } in entries {
                // Votes matter only to the filters that need the call.
                match known.get(&key).filter(|_| !(is_rewritten && needs_call)) {
                    Some(candidate) => found.extend([(key, candidate.clone())]),
                    None => unread.push(key),
                }
            }
        }
        let (until, is_partial) = (caller.deadline.within(time), &AtomicBool::new(false));
        let read = |(place, key): (usize, Key)| async move {
            if place >= MIN_READ && until.has_passed() {
                is_partial.store(true, Ordering::Relaxed);
                return Ok(None);
            }
            let Some(approval) = self.approvals.load_pending(caller.environment(), &key).await?
            else {
                return Ok(None);
            };
            let mut candidate = self.candidate(revision, approval, needs_call).await?;
            let approval = &mut candidate.approval;
            (approval.title, approval.description, approval.payload) = Default::default();
            Ok(Some((key, Arc::new(candidate))))
        };
        let fresh = read_concurrently(unread.into_iter().enumerate().map(read).collect()).await?;
        found.extend(fresh.into_iter().flatten());
        let all = found.values().cloned().collect();
        *known.lock() = found;
        Ok((all, is_partial.load(Ordering::Relaxed)))
    }
}
