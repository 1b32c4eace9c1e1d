//! Approved calls that change one thing at a provider go one at a time, so that each is checked
//! against what the one before it did. A lock lasts while its holder is running, so none is released.

use std::sync::Arc;

use jiff::SignedDuration;
use writ_domain::id::InvocationId;
use writ_domain::invocation::Status;

use super::call::Call;
use super::store::CallStore;
use crate::Result;
use crate::base::Base;
use crate::config::Revision;
use crate::ports::{Lane, Put, Write};
use crate::runtime::workload::offload;
use crate::runtime::{Clock, Deadline};
use crate::storage::{Scheduler, Storage, layout, record};

const RETRY_DELAY: SignedDuration = SignedDuration::from_secs(1);
/// How long a lock is kept past its holder's approval, by when the holder has long been settled.
const RETENTION: SignedDuration = SignedDuration::from_hours(24);

/// Locks the things that approved calls change.
pub(super) struct SubjectLocks {
    calls: Arc<CallStore>,
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

impl SubjectLocks {
    pub fn new(base: &Base, calls: &Arc<CallStore>) -> Self {
        let Base { storage, scheduler, clock, .. } = base.clone();
        Self { calls: calls.clone(), storage, scheduler, clock }
    }

    /// Takes the lock on the call's subject, if it has one. False while another call holds it: this
    /// one then stays due, and is queued again.
    #[crate::boxed]
    pub async fn acquire(&self, revision: &Revision, call: &Call, by: Deadline) -> Result<bool> {
        let (environment, id) = (&revision.environment, call.record.id);
        let version = revision.compiled(&call.record.action).await?;
        let subject = || version.program.backend().subject(&call.real_input().tree(), id);
        let Some(subject) = offload(call.input.size(), subject).await else {
            return Ok(true);
        };
        let subject = revision.keys.digests().await?.digest("subject", &subject);
        let key = layout::subject_lock(environment, &subject);
        let (holder, stamp) = self.storage.load::<InvocationId>(&key).await?.unzip();
        let other = match holder.filter(|holder| *holder != id) {
            Some(holder) => self.calls.load(environment, holder).await?,
            None => None,
        };
        let expires_at = call.record.approval_end().map(|end| end + RETENTION);
        let put = Put { expires_at, ..record::put(key, &id, record::unchanged(stamp)) };
        let acquired = other.is_none_or(|other| other.record.state().status() != Status::Running)
            && self.storage.commit(vec![Write::Put(put)], by).await?.is_applied();
        if !acquired {
            let again = self.clock.now() + RETRY_DELAY;
            self.scheduler.enqueue(Lane::Dispatch, self.calls.key(environment, id), again).await;
        }
        Ok(acquired)
    }
}
