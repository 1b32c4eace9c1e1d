//! Listing approvals. Who may decide one that waits depends on the policies as they are now.

use writ_domain::approval::{Approval, Choice};
use writ_domain::id::ActionId;

use super::{ApprovalDetail, Inbox, check_may_vote};
use crate::Result;
use crate::approvals::ApprovalFilter;
use crate::config::Revision;
use crate::identity::{Caller, Permit, can};
use crate::storage::{Page, PageRequest};

/// An approval, with what a filter may ask of its call.
pub(super) struct Candidate {
    pub approval: Approval,
    action: Option<ActionId>,
}

/// A reader's filter, with its action found.
pub(super) struct Criteria<'a> {
    caller: &'a Caller,
    filter: &'a ApprovalFilter,
    action: Option<ActionId>,
}

impl<'a> Criteria<'a> {
    /// Refuses a filter that names no action there has ever been.
    pub async fn new(caller: &'a Caller, filter: &'a ApprovalFilter) -> Result<Self> {
        let action = match &filter.action {
            Some(reference) => Some(caller.revision.action_ever_named(reference).await?),
            None => None,
        };
        Ok(Self { caller, filter, action })
    }

    /// Whether it asks for anything that an approval's own record cannot answer.
    pub fn needs_call(&self) -> bool {
        self.action.is_some() || self.filter.group.is_some() || self.filter.can_decide.is_some()
    }

    /// Whether an approval passes the filter.
    pub fn admits(&self, Candidate { approval, action }: &Candidate) -> bool {
        let is_asked =
            |group| approval.decision.voters().is_some_and(|all| all.groups.contains(group));
        let may_vote = || check_may_vote(self.caller, approval, Choice::Deny).is_ok();
        self.filter.admits_record(approval)
            && (self.action.is_none() || self.action == *action)
            && self.filter.group.as_ref().is_none_or(is_asked)
            && self.filter.can_decide.is_none_or(|wanted| wanted == may_vote())
    }
}

impl Inbox {
    /// Lists approvals, newest first.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::ReadApprovals>,
        filter: &ApprovalFilter,
        page: &PageRequest,
    ) -> Result<Page<ApprovalDetail>> {
        let criteria = &Criteria::new(caller, filter).await?;
        let admits = |approval: Approval| async move {
            // Who was asked to decide one that has ended is in its record.
            let needs_call = approval.decided.is_none() || criteria.action.is_some();
            let needs_call = needs_call && criteria.needs_call();
            let candidate = self.candidate(&caller.revision, approval, needs_call).await?;
            Ok(criteria.admits(&candidate).then_some(candidate.approval))
        };
        let found = self.approvals.list(caller.environment(), filter, page, admits).await?;
        found.then(|approval| self.detail(caller, approval)).await
    }

    /// Makes an approval ready for a filter. If that `needs_call`, it reads the call, and whom the
    /// policies now ask.
    pub(super) async fn candidate(
        &self,
        revision: &Revision,
        mut approval: Approval,
        needs_call: bool,
    ) -> Result<Candidate> {
        if !needs_call {
            return Ok(Candidate { approval, action: None });
        }
        let call = self.call_of(&revision.environment, &approval).await?;
        if approval.decided.is_none() {
            self.assess(revision, &mut approval, call.as_ref()).await?;
        }
        Ok(Candidate { approval, action: call.map(|call| call.record.action.id) })
    }
}
