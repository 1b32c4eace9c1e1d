//! Ending the waiting requests of a key that was revoked or a principal that was suspended.

use writ_domain::id::{ApprovalId, Serial};

use super::Workers;
use crate::calls::CallSteps;
use crate::config::Revision;
use crate::runtime::Deadline;
use crate::{Error, Result};

impl Workers {
    /// Takes one step of a cancellation: the next few of its principal's requests.
    #[crate::boxed]
    pub(super) async fn continue_cancellation(
        &self,
        calls: &CallSteps,
        environment: &str,
        serial: Serial,
    ) -> Result<()> {
        let by = Deadline::start();
        let Some((work, page)) = self.approvals.next_to_cancel(environment, serial).await? else {
            return Ok(());
        };
        let revision = self.config.revision(environment).await?;
        // One at a time, since they all give their places back to one count.
        for (_, id) in page.items {
            match self.cancel_if_unauthorized(calls, &revision, id, by).await {
                Err(Error::Internal(cause)) => {
                    tracing::error!(approval = %id, cause, "a request was not cancelled");
                }
                result => result?,
            }
        }
        self.approvals.advance_cancellation(environment, work, page.next).await
    }

    /// Cancels a pending approval, with its call, if its requester has lost its authority.
    #[crate::boxed]
    pub(super) async fn cancel_if_unauthorized(
        &self,
        calls: &CallSteps,
        revision: &Revision,
        id: ApprovalId,
        by: Deadline,
    ) -> Result<()> {
        let Some(approval) = self.approvals.load_to_cancel(revision, id).await? else {
            return Ok(());
        };
        match approval.invocation_id() {
            Some(call) => calls.cancel(revision, call, by).await,
            None => self.approvals.cancel_free_form(revision, id, by).await,
        }
    }
}
