//! Erasing a call's input, reply, lookups and notes. The rest of its record stays.

use std::borrow::Cow;

use jiff::Timestamp;
use writ_domain::id::{ApprovalId, InvocationId};
use writ_domain::invocation::{Input, personal_data};
use writ_domain::reply::Reply;

use super::CallStore;
use super::item::{Header, INPUT, LOOKUPS, Part, REPLY, REVIEW};
use crate::Result;
use crate::calls::call::{Call, Disposition};
use crate::calls::repeat::Marker;
use crate::config::Revision;
use crate::ports::{Condition, Put, Write};
use crate::runtime::Deadline;
use crate::storage::{layout, record};

/// What became of a call that was to be erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Erased {
    Done,
    /// It must end first.
    Open,
    /// There is no such call, or no longer.
    Absent,
}

impl CallStore {
    /// Erases a call that has ended, unless that was done at `since` or later.
    #[crate::boxed]
    pub async fn erase(
        &self,
        revision: &Revision,
        id: InvocationId,
        since: Timestamp,
        by: Deadline,
    ) -> Result<Erased> {
        let environment = &revision.environment;
        loop {
            // One that is past its retention is erased too, since the store may keep it for days yet.
            let item = self.storage.get(&self.key(environment, id)).await?;
            let header = item.map(|item| Header::decode(&item, Timestamp::MIN)).transpose()?;
            let Some(header) = header.flatten() else { return Ok(Erased::Absent) };
            if header.record().privacy.erased_at().is_some_and(|at| since <= at) {
                return Ok(Erased::Done);
            }
            if !personal_data::is_erasable(header.record()) {
                return Ok(Erased::Open);
            }
            let mut call = self.load_parts(environment, without_parts(header)).await?;
            personal_data::erase(&mut call.record, &call.input, self.clock.now().max(since));
            (call.input, call.masking) = (Input::default(), None);
            let writes = self.erase_around(revision, &mut call).await?;
            let saved = self.save_and_schedule(revision, call, &writes, by).await?;
            if matches!(saved, Disposition::Recorded(_)) {
                return Ok(Erased::Done);
            }
            self.storage.back_off(by).await?;
        }
    }

    /// Whether a call is there and could not be erased yet.
    pub async fn blocks_erasure(&self, environment: &str, id: InvocationId) -> Result<bool> {
        let header = self.load_header(environment, id).await?;
        Ok(header.is_some_and(|header| !personal_data::is_erasable(header.record())))
    }

    /// The end user of a call, or `None` if there is no such call.
    pub async fn end_user_of(
        &self,
        environment: &str,
        id: InvocationId,
    ) -> Result<Option<Option<String>>> {
        Ok(self.load_header(environment, id).await?.map(|it| it.into_record().caller.end_user))
    }

    /// The writes that erase what other items hold of a call.
    async fn erase_around(&self, revision: &Revision, call: &mut Call) -> Result<Vec<Write>> {
        let (environment, id) = (&revision.environment, call.record.id);
        let mut keys = [INPUT, REPLY, REVIEW, LOOKUPS]
            .map(|part| layout::blob(environment, id, part))
            .to_vec();
        if let Some(preview) = call.record.links.preview_id {
            keys.push(layout::preview(environment, preview));
            keys.push(layout::sealed_preview(environment, preview));
        }
        keys.extend(self.ledger.key_holds(revision, personal_data::holds(&mut call.record)).await?);
        let delete = |key| Write::Delete { key, condition: Condition::Always };
        let mut writes: Vec<_> = keys.into_iter().map(delete).collect();
        writes.extend(self.key_markers(revision, call).await?);
        if call.record.approval_id().is_some() {
            writes.extend(self.approvals.erase(environment, ApprovalId(id.0)).await?);
        }
        Ok(writes)
    }

    /// Moves the repeat guard of a call of format 1 under keyed digests.
    async fn key_markers(&self, revision: &Revision, call: &mut Call) -> Result<Vec<Write>> {
        let (environment, id, mut writes) = (&revision.environment, call.record.id, Vec::new());
        if call.repeat_guard.is_empty() {
            return Ok(writes);
        }
        let before = call.repeat_guard.clone();
        call.repeat_guard = before.clone().keyed(revision.keys.digests().await?, false);
        let expires_at = super::save::margin(call.stored.as_ref().and_then(|it| it.keep_until));
        for (old, new) in before.markers.iter().zip(&call.repeat_guard.markers) {
            let key = old.key(environment);
            if key != new.key(environment)
                && let Some((holder, stamp)) = self.storage.load::<InvocationId>(&key).await?
                && holder == id
            {
                writes.push(Write::Delete { key, condition: Condition::Stamped(stamp) });
                if matches!(new, Marker::Key(_)) {
                    let put = record::put(new.key(environment), &id, Condition::Always);
                    writes.push(Write::Put(Put { expires_at, ..put }));
                }
            }
        }
        Ok(writes)
    }
}

/// A stored call with nothing left to read, but for the input of one that is owed its receipt.
fn without_parts(mut header: Header) -> Header {
    let item = &mut header.item;
    if !item.record.owes_receipt() {
        item.input = Part::Inline(Cow::Owned(Input::default()));
    }
    let status = item.record.attempts().last().and_then(|attempt| attempt.response_status);
    item.reply = status.map(|status| Part::Inline(Cow::Owned(Reply::empty(status))));
    (item.review, item.lookups) = (None, None);
    header
}
