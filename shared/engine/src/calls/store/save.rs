//! Writing a call, on condition that nobody has changed it since it was read.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;

use writ_domain::invocation::{Invocation, Status, Step, personal_data};
use writ_domain::principal_budget::Budget;

use super::CallStore;
use super::item::{CallItem, INPUT, LOOKUPS, Part, REPLY, REVIEW, Sealed};
use super::sealed::{Sealing, piece_key};
use crate::Result;
use crate::calls::call::{Call, Disposition, StoredState};
use crate::calls::repeat::StaleMarkers;
use crate::calls::telemetry;
use crate::config::Revision;
use crate::ports::{Condition, Index, Key, Put, Write};
use crate::runtime::Deadline;
use crate::storage::layout::{self, Sharded};
use crate::storage::{Blocked, CommitOptions, Committed, record};

/// How much longer than their call its other items are kept, so that it never outlives them.
const RETENTION_MARGIN: Duration = Duration::from_hours(24);

/// When the items that go with a call expire, given when it does.
pub(super) fn margin(keep_until: Option<Timestamp>) -> Option<Timestamp> {
    keep_until.map(|end| end.saturating_add(RETENTION_MARGIN).unwrap_or(end))
}

/// What came of writing a call.
pub(in crate::calls) enum SaveResult {
    Saved,
    /// Somebody else changed the call first.
    Stale,
    /// The call's first commit found that it repeats this one.
    Repeat(Box<Call>),
    /// One of the other writes failed its condition.
    Blocked(Blocked),
}

impl CallStore {
    /// Commits the call, if nobody has changed it since it was read, together with `also`.
    pub(in crate::calls) async fn save(
        &self,
        revision: &Revision,
        call: &mut Call,
        also: &[Write],
        options: impl Into<CommitOptions<'_>>,
    ) -> Result<SaveResult> {
        let options: CommitOptions = options.into();
        // A call whose id has been given out is stored whatever happens, and so has no deadline.
        let is_charged = call.is_new_and_unsent() && !options.by.is_never();
        if is_charged {
            self.check_budgets(revision, &call.record).await?;
        }
        self.receipts.sign(revision, &mut call.record, &call.input).await;
        if !revision.head.keyed && call.gives_holds_back() {
            self.ledger.key_holds(revision, personal_data::holds(&mut call.record)).await?;
        }
        let sealing = match call.masking {
            Some(_) => self.seal(&revision.environment, call).await?,
            None => None,
        };
        let sealing = sealing.as_deref();
        let (environment, keep_until) = (&revision.environment, self.keep_until(call));
        // A read that was never claimed has nothing to protect by waiting for the disk.
        let durable = is_charged || call.record.state().is_open() || !call.is_plain_read();
        let options = CommitOptions { durable, ..options };
        let budgets = self.budgets.of(environment, &call.record.caller.principal);
        let events = self.new_events(revision, call).await?;
        let mut stale = StaleMarkers::default();
        let stamp = loop {
            let mut writes = self.writes(environment, call, sealing, keep_until, &stale);
            writes.extend(also.iter().chain(&events).cloned());
            if is_charged {
                budgets.charge(&mut writes);
            }
            let blocked = match self.outbox.commit(writes, options).await? {
                Committed::Applied(stamp) => break stamp,
                Committed::Blocked(blocked) => blocked,
            };
            if blocked.key == self.key(environment, call.record.id) {
                return Ok(SaveResult::Stale);
            }
            let guard = &call.repeat_guard;
            let Some(marker) = guard.marker_at(environment, &blocked.key) else {
                if is_charged {
                    budgets.check_blocked(&blocked)?;
                }
                return Ok(SaveResult::Blocked(blocked));
            };
            if let Some(mut holder) = self.load_holder(environment, blocked.found.as_ref()).await? {
                let now = self.clock.now();
                // A worker may still send an overdue call until its expiry has been stored.
                if holder.record.is_overdue(now) {
                    holder = self.expire_if_overdue(environment, holder).await?;
                }
                if guard.repeats(marker, &holder.record, &holder.repeat_guard, now)? {
                    return Ok(SaveResult::Repeat(Box::new(holder)));
                }
            }
            if stale.insert(blocked.key, blocked.found.map(|item| item.stamp)).is_some() {
                self.storage.back_off(options.by).await?;
            }
        };
        if let Some(obligation) = options.obligation {
            obligation.bind();
        }
        telemetry::saved(environment, &call.record, call.stored.as_ref());
        let sealed_items = Sealed::items(sealing.map(|it| &it.sealed));
        call.stored = Some(StoredState::of(
            &call.record,
            stamp,
            keep_until,
            call.reply.is_some(),
            sealed_items,
        ));
        Ok(SaveResult::Saved)
    }

    /// Commits a call that this process will not send, and asks a worker for its next step.
    pub async fn save_and_schedule(
        &self,
        revision: &Revision,
        mut call: Call,
        also: &[Write],
        options: impl Into<CommitOptions<'_>>,
    ) -> Result<Disposition> {
        Ok(match Box::pin(self.save(revision, &mut call, also, options)).await? {
            SaveResult::Saved => {
                self.schedule(&revision.environment, &call.record).await;
                Disposition::Recorded(call)
            }
            SaveResult::Repeat(original) => Disposition::Repeat(*original),
            SaveResult::Stale | SaveResult::Blocked(_) => Disposition::Superseded,
        })
    }

    /// Applies `change` to the newest state of a call and commits that, unless it answers false.
    pub(in crate::calls) async fn update(
        &self,
        revision: &Revision,
        call: &mut Call,
        by: Deadline,
        change: impl Fn(&mut Call) -> Result<bool>,
    ) -> Result<()> {
        while change(call)?
            && !matches!(self.save(revision, call, &[], by).await?, SaveResult::Saved)
        {
            self.storage.back_off(by).await?;
            *call = self.load_existing(&revision.environment, call.record.id).await?;
        }
        Ok(())
    }

    /// Refuses a new call that will not be sent now, if it needs a budget that is known to be spent.
    #[crate::boxed]
    async fn check_budgets(&self, revision: &Revision, record: &Invocation) -> Result<()> {
        let waits = record.approval_id().is_some();
        let needed: &[_] = if waits { &Budget::ALL } else { &[Budget::UnsentBytes] };
        self.budgets.of(&revision.environment, &record.caller.principal).check(needed).await
    }

    /// When the call's items may be removed. A call that is being sent will be final in seconds, so
    /// they get their expiry with the claim and settlement need not touch them. One that waits for a
    /// person is kept without end.
    fn keep_until(&self, call: &Call) -> Option<Timestamp> {
        let waits = call.record.state().is_open()
            && !matches!(call.record.next_step(), Some((_, Step::Abandon)));
        let set = call.stored.as_ref().and_then(|stored| stored.keep_until);
        (!waits).then(|| set.unwrap_or_else(|| self.storage.retained_until()))
    }

    fn writes(
        &self,
        environment: &str,
        call: &Call,
        sealing: Option<&Sealing>,
        keep_until: Option<Timestamp>,
        stale: &StaleMarkers,
    ) -> Vec<Write> {
        let (record, stored) = (&call.record, call.stored.as_ref());
        let renew = stored.is_none_or(|stored| stored.keep_until != keep_until);
        let expires_at = margin(keep_until);
        let blob = |name| layout::blob(environment, record.id, name);
        let new_reply = renew || stored.is_some_and(|stored| !stored.has_reply);
        let new_review = renew || stored.is_some_and(|stored| stored.review_changed);
        let mut blobs = Vec::new();
        let input =
            Part::place(Cow::Borrowed(&call.input), || renew.then(|| blob(INPUT)), &mut blobs);
        let reply = call.reply.as_ref().map(|reply| {
            Part::place(reply.for_storage(), || new_reply.then(|| blob(REPLY)), &mut blobs)
        });
        let review = (!call.review.is_empty() && record.approval_id().is_some()).then(|| {
            Part::place(
                Cow::Borrowed(&call.review),
                || new_review.then(|| blob(REVIEW)),
                &mut blobs,
            )
        });
        let lookups = (!call.lookups.is_empty() && record.approval_id().is_some()).then(|| {
            Part::place(
                Cow::Borrowed(&call.lookups),
                || new_review.then(|| blob(LOOKUPS)),
                &mut blobs,
            )
        });
        let repeats = Cow::Borrowed(&call.repeat_guard);
        let item = CallItem {
            record: Cow::Borrowed(sealing.map_or(record, |it| &it.record)),
            input,
            reply,
            review,
            lookups,
            mask: call.masking.as_ref().map(|it| Cow::Borrowed(&it.mask)),
            sealed: sealing.map(|it| it.sealed.clone()),
            repeats,
            keep_until,
        };
        let unchanged = record::unchanged(stored.map(|stored| stored.stamp));
        let mut writes = vec![Write::Put(Put {
            entries: self.index_entries(environment, record),
            expires_at: keep_until.filter(|_| !record.state().is_open()),
            ..record::put(self.key(environment, record.id), &item, unchanged)
        })];
        blobs.extend(sealing.into_iter().flat_map(|it| it.pieces.iter().cloned()));
        writes.extend(blobs.into_iter().map(|put| Write::Put(Put { expires_at, ..put })));
        for piece in Sealed::items(item.sealed.as_ref())..stored.map_or(0, |it| it.sealed_items) {
            let key = piece_key(environment, record.id, piece);
            writes.push(Write::Delete { key, condition: Condition::Always });
        }
        if renew {
            let (stale, now) = (stored.is_none().then_some(stale), self.clock.now());
            writes.extend(call.repeat_guard.writes(environment, record, stale, expires_at, now));
        }
        if stored.is_none() {
            writes.extend(call.repeat_guard.unkeyed_checks(environment, stale));
        }
        if call.gives_holds_back() {
            writes.extend(self.ledger.give_back(environment, record.holds()));
        }
        writes
    }

    fn index_entries(&self, environment: &str, record: &Invocation) -> Vec<(Index, Key)> {
        let (serial, shards, status) =
            (record.id.0, self.storage.shards(), record.state().status());
        let by_name = |name| Sharded::by_name(environment, name).key(serial, shards);
        let mut entries = vec![
            (Index::Action, Sharded::by_action(record.action.id).key(serial, shards)),
            (Index::Principal, by_name(&record.caller.principal)),
        ];
        entries.extend(record.caller.end_user.as_ref().map(|name| (Index::EndUser, by_name(name))));
        // Most calls succeed, and those are found as quickly without an index.
        if status != Status::Succeeded {
            entries
                .push((Index::Status, Sharded::by_status(environment, status).key(serial, shards)));
        } else if record.is_mismatched() {
            entries.push((Index::Status, Sharded::mismatched(environment).key(serial, shards)));
        }
        if let Some((at, _)) = record.next_step().filter(|(_, step)| *step != Step::Abandon) {
            entries.push(layout::due_call_entry(serial, at, record.approval_end(), shards));
        }
        entries
    }
}
