//! A call expires at its time, whether or not a worker has got to it.
//!
//! The expiry is stored before anyone is told of it. Otherwise a worker that began just in time, or
//! whose clock is behind, could send a call that its caller has been told will never be sent.

use writ_domain::id::{ApprovalId, InvocationId};

use super::CallStore;
use writ_domain::limit::Hold;

use crate::calls::call::{Call, Disposition};
use crate::ledger::Charges;
use crate::runtime::Deadline;
use crate::storage::Custody;
use crate::{Error, Result};

impl CallStore {
    /// Reads a call that must exist, as it stands now.
    #[crate::boxed]
    pub async fn load_current(&self, environment: &str, id: InvocationId) -> Result<Call> {
        self.expire_if_overdue(environment, self.load_existing(environment, id).await?).await
    }

    /// Gives a stored call as it stands now, which takes a commit if it has just expired.
    #[crate::boxed]
    pub async fn expire_if_overdue(&self, environment: &str, mut call: Call) -> Result<Call> {
        let (id, by) = (call.record.id, Deadline::start());
        while call.record.is_overdue(self.clock.now()) {
            let saved = self.save_expired(environment, call, by).await?;
            if let Disposition::Recorded(expired) = saved {
                return Ok(expired);
            }
            self.storage.back_off(by).await?;
            call = self.load_existing(environment, id).await?;
        }
        Ok(call)
    }

    /// Puts a call that a copy of the store shows as waiting in front of a person, so that it cannot
    /// be sent twice.
    #[crate::boxed]
    pub(in crate::calls) async fn mark_unknown(
        &self,
        environment: &str,
        call: Call,
        by: Deadline,
    ) -> Result<Disposition> {
        let closed = self.approvals.close(environment, ApprovalId(call.record.id.0)).await?;
        let revision = self.config.revision(environment).await?;
        // If it was sent, it spent its amount, whether or not there is room for that here.
        let holds = match Charges::of(&revision, &call).await {
            Err(Error::Refused(_)) => Vec::new(),
            charges => charges?.holds(self.clock.now()),
        };
        let save = |holds: Vec<Hold>| {
            let (mut call, revision) = (call.clone(), &revision);
            let mut writes = self.ledger.take_regardless(environment, &holds);
            writes.extend_from_slice(&closed);
            async move {
                call.record.presume_sent(holds, self.clock.now())?;
                self.save_and_schedule(revision, call, &writes, by).await
            }
        };
        match save(holds).await? {
            // A count that would overflow must not leave the call waiting to be sent.
            Disposition::Superseded => save(Vec::new()).await,
            saved => Ok(saved),
        }
    }

    #[crate::boxed]
    async fn save_expired(
        &self,
        environment: &str,
        mut call: Call,
        by: Deadline,
    ) -> Result<Disposition> {
        if !call.record.is_harmless_to_repeat()
            && self.lineage.custody(&call.record).await? != Custody::Own
        {
            return self.mark_unknown(environment, call, by).await;
        }
        call.record.expire()?;
        let (revision, record) = (self.config.revision(environment).await?, &call.record);
        let approval =
            self.approvals.expire(&revision, ApprovalId(record.id.0), Some(record)).await?;
        self.save_and_schedule(&revision, call, &approval, by).await
    }
}
