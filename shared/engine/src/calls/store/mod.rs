//! Calls in the store. Every change to one goes through here, with all that must change with it.

mod cancel;
mod erase;
mod events;
mod expiry;
mod item;
mod past;
mod reject;
mod save;
mod sealed;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use writ_domain::id::InvocationId;
use writ_domain::invocation::{Invocation, Step};
use writ_domain::sizes;

pub(crate) use self::erase::Erased;
pub(super) use self::item::Header;
use self::item::{CallItem, INPUT, LOOKUPS, Part, REPLY, REVIEW, Sealed};
pub(super) use self::save::SaveResult;
use super::call::{Call, StoredState};
use crate::approvals::Approvals;
use crate::base::Base;
use crate::config::Config;
use crate::ledger::{Budgets, Ledger};
use crate::outbox::Outbox;
use crate::ports::{Item, Key, Lane, Message};
use crate::receipts::Receipts;
use crate::runtime::{Clock, Deadline, poll, workload};
use crate::storage::layout::{self, Sharded};
use crate::storage::{Lineage, Scheduler, Storage, record};
use crate::{Error, Result};

/// Reads and writes calls, with their markers, holds, receipts, events and next steps.
pub(crate) struct CallStore {
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    config: Arc<Config>,
    outbox: Arc<Outbox>,
    ledger: Arc<Ledger>,
    budgets: Arc<Budgets>,
    receipts: Arc<Receipts>,
    approvals: Arc<Approvals>,
    lineage: Arc<Lineage>,
    clock: Arc<Clock>,
}

impl CallStore {
    pub fn new(base: &Base) -> Self {
        let Base {
            storage,
            scheduler,
            config,
            outbox,
            ledger,
            receipts,
            approvals,
            lineage,
            clock,
            budgets,
            ..
        } = base.clone();
        Self {
            storage,
            scheduler,
            config,
            outbox,
            ledger,
            receipts,
            approvals,
            lineage,
            clock,
            budgets,
        }
    }

    /// Where a call's own item is.
    pub fn key(&self, environment: &str, id: InvocationId) -> Key {
        Sharded::calls(environment).key(id.0, self.storage.shards())
    }

    /// Reads a call as it is stored, though it may have expired since.
    pub async fn load(&self, environment: &str, id: InvocationId) -> Result<Option<Call>> {
        match self.load_header(environment, id).await? {
            Some(header) => self.load_parts(environment, header).await.map(Some),
            None => Ok(None),
        }
    }

    /// Reads a call's own item, whose size does not grow with its input or reply.
    pub(super) async fn load_header(
        &self,
        environment: &str,
        id: InvocationId,
    ) -> Result<Option<Header>> {
        let item = self.storage.get(&self.key(environment, id)).await?;
        Ok(item.map(|item| Header::decode(&item, self.clock.now())).transpose()?.flatten())
    }

    /// Waits until a call is `done`, overdue or not there, or the time is up. It reads no large part.
    pub(super) async fn wait(
        &self,
        environment: &str,
        id: InvocationId,
        until: Deadline,
        done: impl Fn(&Invocation) -> bool,
    ) -> Result<()> {
        if until.has_passed() {
            return Ok(());
        }
        let is_over = |header: &Option<Header>| {
            let record = header.as_ref().map(Header::record);
            record.is_none_or(|record| done(record) || record.is_overdue(self.clock.now()))
        };
        Box::pin(poll(until, || self.load_header(environment, id), is_over)).await.map(drop)
    }

    /// Reads a call that must exist, as it is stored.
    #[crate::boxed]
    pub async fn load_existing(&self, environment: &str, id: InvocationId) -> Result<Call> {
        self.load(environment, id).await?.ok_or_else(|| Error::not_found("call", &id.to_string()))
    }

    /// Reads the call that a marker's item points at.
    #[crate::boxed]
    pub(super) async fn load_holder(
        &self,
        environment: &str,
        marker: Option<&Item>,
    ) -> Result<Option<Call>> {
        match marker {
            Some(item) => self.load(environment, record::decode(item)?).await,
            None => Ok(None),
        }
    }

    /// Completes a call with the parts that are too large for its own item, and with its real values.
    #[crate::boxed]
    pub(super) async fn load_parts(&self, environment: &str, mut header: Header) -> Result<Call> {
        loop {
            let (id, stamp) = (header.record().id, header.stamp);
            let loaded = self.try_load_parts(environment, header).await;
            if matches!(loaded, Ok((_, true)) | Err(Error::Unavailable(_) | Error::Overloaded(_))) {
                return loaded.map(|(call, _)| call);
            }
            // A commit may have destroyed or erased a part since the call's own item was read. A call
            // whose real values are lost is refused when it is checked again.
            match self.load_header(environment, id).await? {
                Some(newer) if newer.stamp != stamp => header = newer,
                _ => return loaded.map(|(call, _)| call),
            }
        }
    }

    /// Gives the call, and whether any sealed values that it has were opened.
    async fn try_load_parts(&self, environment: &str, header: Header) -> Result<(Call, bool)> {
        let CallItem { record, input, reply, review, lookups, mask, sealed, repeats, keep_until } =
            header.item;
        let record = record.into_owned();
        let key = |part| layout::blob(environment, record.id, part);
        if matches!(input, Part::Separate) || matches!(reply, Some(Part::Separate)) {
            workload::reserve_reply(sizes::INPUT + sizes::REPLY_STORED).await?;
        }
        let input = self.load_part(key(INPUT), input).await?;
        let reply = match reply {
            Some(reply) => Some(self.load_part(key(REPLY), reply).await?),
            None => None,
        };
        let review = match review {
            Some(review) => self.load_part(key(REVIEW), review).await?,
            None => Vec::new(),
        };
        let lookups = match lookups {
            Some(lookups) => self.load_part(key(LOOKUPS), lookups).await?,
            None => Default::default(),
        };
        let sealed_items = Sealed::items(sealed.as_ref());
        let stored =
            Some(StoredState::of(&record, header.stamp, keep_until, reply.is_some(), sealed_items));
        let repeat_guard = repeats.into_owned();
        let mut call =
            Call { reply, review, lookups, repeat_guard, stored, ..Call::new(record, input) };
        if let Some(mask) = mask {
            call.widen_mask(&mask);
        }
        let is_whole = match sealed {
            Some(sealed) => self.unseal(environment, &mut call, sealed).await?,
            None => true,
        };
        workload::hold_reply(call.size());
        Ok((call, is_whole))
    }

    /// Asks a worker to come for the call's next step. The sweep alone looks for dead senders.
    pub async fn schedule(&self, environment: &str, record: &Invocation) {
        let Some((at, step)) = record.next_step().filter(|(_, step)| *step != Step::Abandon) else {
            return;
        };
        let group = Some(format!("{}#{}", record.action.id, record.caller.principal));
        let message = Message::Due { key: self.key(environment, record.id), group };
        self.scheduler.send(lane_of(record, step), message, at).await;
    }

    async fn load_part<T: Clone + DeserializeOwned>(
        &self,
        key: Key,
        part: Part<'_, T>,
    ) -> Result<T> {
        if let Part::Inline(value) = part {
            return Ok(value.into_owned());
        }
        let lost = || Error::internal(format!("{} has lost its {}", key.partition, key.sort));
        Ok(self.storage.load(&key).await?.ok_or_else(lost)?.0)
    }
}

/// The lane whose workers take a step.
pub(super) fn lane_of(record: &Invocation, step: Step) -> Lane {
    match step {
        Step::ReadBack => Lane::Verify,
        Step::Dispatch if record.is_long() => Lane::LongDispatch,
        _ => Lane::Dispatch,
    }
}

/// Reads the id of a call. Text that is no id names no call.
pub(crate) fn parse_id(id: &str) -> Result<InvocationId> {
    id.parse().map_err(|_| Error::not_found("call", id))
}
