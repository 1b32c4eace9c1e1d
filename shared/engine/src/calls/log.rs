//! Reading the log of calls.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use writ_domain::access::Scope;
use writ_domain::id::{InvocationId, Serial};
use writ_domain::invocation::{Evidence, Invocation};
use writ_domain::sizes;

use super::call::Call;
use super::filter::CallFilter;
use super::in_flight::InFlight;
use super::store::{CallStore, Header, parse_id};
use super::supervisor::Supervisor;
use crate::Result;
use crate::base::Base;
use crate::identity::{Caller, Permit, can};
use crate::ports::Item;
use crate::runtime::{Clock, Deadline, poll};
use crate::storage::layout;
use crate::storage::{Page, PageRequest, Source, Storage};

/// Reads calls, one at a time or by the page.
pub struct CallLog {
    calls: Arc<CallStore>,
    supervisor: Arc<Supervisor>,
    in_flight: InFlight,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl CallLog {
    pub(crate) fn new(base: &Base, calls: &Arc<CallStore>, supervisor: &Arc<Supervisor>) -> Self {
        let Base { storage, clock, .. } = base.clone();
        Self {
            calls: calls.clone(),
            supervisor: supervisor.clone(),
            in_flight: InFlight::new(base),
            storage,
            clock,
        }
    }

    /// Refuses a call that is neither the caller's own nor its to read.
    pub fn check_may_read(caller: &Caller, call: &Invocation) -> Result<()> {
        caller.check_owns_or_holds(&call.caller, Scope::ACTIONS_READ)
    }

    /// One entry of a call's evidence, as far as the caller may read it. A read-back may have found
    /// another customer's record, so its values are not for the agent that made the call.
    pub fn readable_evidence(caller: &Caller, entry: &Evidence) -> Evidence {
        let mut entry = entry.clone();
        entry.comparison.take_if(|_| !caller.can::<can::ReadActions>());
        entry
    }

    /// Reads one call. With `wait`, it answers as soon as the call has an outcome and its output.
    #[crate::boxed]
    pub async fn get(&self, caller: &Caller, id: &str, wait: Duration) -> Result<Call> {
        let id = parse_id(id)?;
        let (until, _place) = self.in_flight.allow_wait(caller, wait);
        let is_over = |call: &Call| !call.record.is_under_way();
        // A call that is not stored yet has no header to wait on, and is looked for again.
        let call = poll(
            until,
            || self.wait_and_read(caller, id, until),
            |call| is_over(call) || call.record.id != id,
        )
        .await?;
        if is_over(&call) || until.has_passed() {
            return Ok(call);
        }
        // The id stands for the call that its request repeated.
        let original = call.record.id;
        drop(call);
        self.wait_and_read(caller, original, until).await
    }

    async fn wait_and_read(
        &self,
        caller: &Caller,
        id: InvocationId,
        until: Deadline,
    ) -> Result<Call> {
        let is_over =
            |call: &Invocation| !call.is_under_way() || Self::check_may_read(caller, call).is_err();
        self.calls.wait(caller.environment(), id, until, is_over).await?;
        let mut call = self.supervisor.find(caller.environment(), id).await?;
        Self::check_may_read(caller, &call.record)?;
        if caller.owns(&call.record.caller) {
            call.disclose_salt(&caller.revision.keys).await?;
        }
        Ok(call)
    }

    /// Lists calls, newest first. It reads little more of them than one reply can hold.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::ReadActions>,
        filter: &CallFilter,
        page: &PageRequest,
    ) -> Result<Page<Call>> {
        let found = self.find(caller, filter, page).await?;
        let complete = |header| self.complete(caller.environment(), header);
        found.then_within(sizes::PAGE, Call::size, complete).await
    }

    /// Lists the same page without inputs and replies, which may each take another read.
    #[crate::boxed]
    pub async fn list_records(
        &self,
        caller: &Permit<can::ReadActions>,
        filter: &CallFilter,
        page: &PageRequest,
    ) -> Result<Page<Invocation>> {
        let record = |header: Header| async {
            if header.record().is_overdue(self.clock.now()) {
                return Ok(*self.complete(caller.environment(), header).await?.record);
            }
            Ok(header.into_record())
        };
        self.find(caller, filter, page).await?.then(record).await
    }

    async fn complete(&self, environment: &str, header: Header) -> Result<Call> {
        let call = self.calls.load_parts(environment, header).await?;
        self.calls.expire_if_overdue(environment, call).await
    }

    async fn find(
        &self,
        caller: &Caller,
        filter: &CallFilter,
        page: &PageRequest,
    ) -> Result<Page<Header>> {
        let (environment, now) = (caller.environment(), self.clock.now());
        let action = match &filter.action {
            Some(name) => Some(caller.revision.action_ever_named(name).await?),
            None => None,
        };
        let (index, lists) = filter.lists(&caller.revision, action);
        let shards = self.storage.shards();
        let just_before =
            |at: Timestamp| at.saturating_sub(SignedDuration::from_micros(1)).unwrap_or(at);
        let source = Source {
            after: filter.since.map(|at| Serial::new(just_before(at), u128::MAX).to_string()),
            before: filter.until.map(|at| Serial::first_at(at).to_string()),
            ..Source::new(index, lists.iter().flat_map(|list| list.partitions(shards)))
        };
        if page.offset > 0 && *filter == CallFilter::default() {
            // Only the calls of the page are decoded, and not those before it.
            let keep =
                |item: Item| ready(Header::is_kept(&item, now).map(|kept| kept.then_some(item)));
            let Page { items, limit, next } = self.storage.page_reading(source, page, keep).await?;
            let mut decoded = Vec::new();
            for (cursor, item) in items {
                decoded.extend(Header::decode(&item, now)?.map(|header| (cursor, header)));
            }
            return Ok(Page { items: decoded, limit, next });
        }
        let keep = |item: &Item| {
            if layout::owner(&item.key) != Some((layout::CALLS, environment)) {
                return Ok(None);
            }
            Ok(Header::decode(item, now)?
                .filter(|header| filter.admits(header.record(), action, now)))
        };
        self.storage.page(source, page, keep).await
    }
}
