//! Recording that a call was not sent: never, or not yet.

use jiff::Timestamp;
use writ_domain::backend::Obstacle;
use writ_domain::invocation::RejectionReason;

use super::CallStore;
use crate::calls::call::{Call, Disposition};
use crate::config::Revision;
use crate::error::Refusal;
use crate::runtime::Deadline;
use crate::{Error, Result};

impl CallStore {
    /// Leaves an approved call waiting until `end`.
    pub(in crate::calls) async fn postpone(
        &self,
        revision: &Revision,
        mut call: Call,
        end: Timestamp,
        by: Deadline,
    ) -> Result<Disposition> {
        call.record.postpone(end)?;
        self.save_and_schedule(revision, call, &[], by).await
    }

    /// Ends a call for a refusal or an obstacle. Any other error is passed on, and nothing is stored.
    #[crate::boxed]
    pub(in crate::calls) async fn reject(
        &self,
        revision: &Revision,
        mut call: Call,
        error: Error,
        by: Deadline,
    ) -> Result<Disposition> {
        let (reason, message) = match error {
            Error::Refused(Refusal { reason, message }) => (Some(reason), message),
            Error::Obstacle(obstacle) => {
                (reason_for(&obstacle), format!("The call was not sent: {obstacle}."))
            }
            other => return Err(other),
        };
        // A replay that is refused leaves its call as it was, since the first try may have happened.
        if call.record.was_attempted() {
            let message = call.masked(message);
            return Err(Error::Conflict(format!("The call cannot be replayed. {message}")));
        }
        match reason {
            Some(reason) => call.record.refuse(reason, message, self.clock.now())?,
            None => call.record.fail_unsent(message, self.clock.now())?,
        }
        self.save_and_schedule(revision, call, &[], by).await
    }
}

/// The rule that an obstacle amounts to. A provider that cannot be read is none: the call just fails.
fn reason_for(obstacle: &Obstacle) -> Option<RejectionReason> {
    match obstacle {
        Obstacle::Credential(_) => Some(RejectionReason::CredentialUnavailable),
        Obstacle::InvalidInput(_) => Some(RejectionReason::ActionChanged),
        Obstacle::Unreachable(_) => None,
    }
}
