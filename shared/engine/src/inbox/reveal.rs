//! Showing the real values of a masked request to someone who may decide it.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use writ_domain::approval::Choice;
use writ_domain::id::InvocationId;

use super::{ApprovalDetail, Inbox, check_may_vote};
use crate::approvals;
use crate::changes::{Author, Draft, Publisher};
use crate::identity::Caller;
use crate::{Error, Result};

/// What the audit log says of a reveal.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Revealed {
    invocation_id: Option<InvocationId>,
}

/// Reveals masked requests, and audits that.
pub struct Reveals {
    inbox: Inbox,
    publisher: Arc<Publisher>,
}

impl Reveals {
    pub(crate) fn new(inbox: Inbox, publisher: &Arc<Publisher>) -> Self {
        Self { inbox, publisher: publisher.clone() }
    }

    /// Reads a pending approval without its mask. The audit entry is committed first.
    #[crate::boxed]
    pub async fn reveal(&self, caller: &Caller, id: &str) -> Result<ApprovalDetail> {
        let masked = self.inbox.get(caller, id, Duration::ZERO).await?;
        check_may_vote(caller, &masked.approval, Choice::Deny)?;
        if !masked.is_masked() {
            return Ok(masked);
        }
        let (revision, approval) = (&caller.revision, &masked.approval);
        let change = |draft: Draft| async move {
            draft.leave_head();
            draft.exempt();
            let detail = Revealed { invocation_id: approval.invocation_id() };
            draft.audit("approval.revealed", &approval.id.to_string(), &detail);
            Ok(())
        };
        self.publisher.publish(Author::from(caller).without_idempotency_key(), change).await?;
        let Some((call, _)) = &masked.call else {
            let ended = || Error::AlreadyDecided(format!("The approval {id} has just ended."));
            let approval = approvals::revealed(revision, approval).await?.ok_or_else(ended)?;
            return Ok(ApprovalDetail { approval, ..masked });
        };
        let call = call.revealed();
        let request = revision.shown_request(&call.record, &call.input).await?;
        let lookups = masked.lookups.as_ref().map(|_| call.lookups.clone());
        Ok(ApprovalDetail { call: Some((call, request)), lookups, ..masked })
    }
}
