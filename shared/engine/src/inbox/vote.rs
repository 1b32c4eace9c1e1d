//! Deciding an approval. The last vote and its call's next state go in one commit.

use std::time::Duration;

use writ_domain::access::{Principal, Scope};
use writ_domain::approval::{Approval, ApprovalStatus, Ballot, Choice, Vote};
use writ_domain::id::ApprovalId;
use writ_domain::mask::Masker;
use writ_domain::policy::Decision;

use super::{ApprovalDetail, Inbox, parse_id};
use crate::calls::Call;
use crate::config::Revision;
use crate::identity::Caller;
use crate::ports::Stamp;
use crate::runtime::workload::offload;
use crate::{Error, Result};

/// Refuses a vote that could not be cast now. Confirming one's own agent takes no scope.
pub fn check_may_vote(caller: &Caller, approval: &Approval, choice: Choice) -> Result<()> {
    if !approval.may_be_confirmed_by(caller.principal()) {
        caller.check_holds(Scope::APPROVALS_DECIDE.0)?;
        caller.check_is_not(&approval.requested_by, "decide")?;
        check_is_named(caller.principal(), &approval.decision)?;
    }
    check_pending(approval)?;
    if choice == Choice::Approve {
        // A halt holds up no change, so that an incident can be mended.
        if approval.change_id().is_none() {
            caller.revision.check_running()?;
        }
        if let Some(why) = &approval.obstacle {
            return Err(Error::Conflict(format!(
                "The request could not be carried out now, so it cannot be approved. {why}"
            )));
        }
    }
    if approval.has_vote_of(caller.name()) {
        return Err(Error::Conflict(format!(
            "{} has already voted; it needs someone else.",
            caller.name()
        )));
    }
    Ok(())
}

/// Refuses anyone but the approvers that the policies name, if they name any.
fn check_is_named(voter: &Principal, decision: &Decision) -> Result<()> {
    let Principal { name, groups, .. } = voter;
    let Some(voters) = decision.voters().filter(|_| !decision.admits(name, groups)) else {
        return Ok(());
    };
    let groups = Vec::from_iter(groups.iter().map(String::as_str)).join(", ");
    let groups = if groups.is_empty() { "no group" } else { &groups };
    Err(Error::Forbidden(format!(
        "Only {voters} may decide this request. This key or sign-in is {name}'s, and is in {groups}."
    )))
}

/// A vote's note under its call's mask, or else its environment's.
async fn mask_note(revision: &Revision, call: Option<&Call>, note: &str) -> Result<String> {
    let masked = match call {
        Some(call) => offload(call.size(), || call.masker().map(|masker| masker.text(note))).await,
        None => revision.mask(None).await?.map(|mask| Masker::new(&mask, &()).text(note)),
    };
    Ok(masked.unwrap_or_else(|| note.to_owned()))
}

fn check_pending(approval: &Approval) -> Result<()> {
    match approval.status {
        ApprovalStatus::Pending => Ok(()),
        status => {
            Err(Error::AlreadyDecided(format!("The approval {} is already {status}.", approval.id)))
        }
    }
}

impl Inbox {
    /// Casts the caller's vote.
    #[crate::boxed]
    pub async fn vote(
        &self,
        caller: &Caller,
        id: &str,
        choice: Choice,
        ballot: Ballot,
    ) -> Result<ApprovalDetail> {
        let Ballot { note, review_version } = ballot;
        let check = |approval: &Approval| {
            check_may_vote(caller, approval, choice)?;
            let current = approval.review_version;
            if choice == Choice::Approve && review_version != current {
                return Err(Error::Conflict(format!(
                    "The facts at the provider have changed: this vote is on version {review_version} of the review, and the present one is {current}. Read the approval again, and vote on that version."
                )));
            }
            Ok(())
        };
        self.cast(caller, parse_id(id)?, choice, note, check).await
    }

    /// Takes back the caller's own parked call. One that is already decided goes on as it was.
    #[crate::boxed]
    pub async fn withdraw(&self, caller: &Caller, call: &str) -> Result<()> {
        let call = self.log.get(caller, call, Duration::ZERO).await?;
        if !caller.owns(&call.record.caller) {
            return Err(Error::Forbidden("Only whoever made a call can take it back.".into()));
        }
        let Some(id) = call.record.approval_id() else { return Ok(()) };
        let note = Some("its caller took it back".to_owned());
        match self.cast(caller, id, Choice::Deny, note, check_pending).await {
            Ok(_) | Err(Error::AlreadyDecided(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn cast(
        &self,
        caller: &Caller,
        id: ApprovalId,
        decision: Choice,
        note: Option<String>,
        check: impl Fn(&Approval) -> Result<()>,
    ) -> Result<ApprovalDetail> {
        let (revision, environment, at) =
            (&caller.revision, caller.environment(), self.clock.now());
        let (principal, authority) = (caller.name().to_owned(), caller.principal().authority);
        let groups = caller.principal().groups.clone();
        let mut vote = Vote {
            principal,
            authority,
            groups,
            by_requester: false,
            decision,
            note,
            at,
            review_version: 0,
            counts: true,
        };
        let mut has_tried = false;
        loop {
            let (mut approval, stamp) = self.approvals.load_existing(environment, id).await?;
            // The commit that seemed to lose may have landed before another was made on top of it.
            if has_tried && approval.votes.contains(&vote) {
                return self.detail(caller, approval).await;
            }
            approval.expire(self.clock.now());
            let call = self.call_of(environment, &approval).await?;
            self.assess(revision, &mut approval, call.as_ref()).await?;
            check(&approval)?;
            if !has_tried && let Some(note) = &mut vote.note {
                *note = mask_note(revision, call.as_ref(), note).await?;
            }
            vote.review_version = approval.review_version;
            vote.by_requester = approval.may_be_confirmed_by(caller.principal());
            approval.cast(vote.clone());
            if self.commit_vote(caller, &approval, stamp, &vote).await? {
                return self.detail(caller, approval).await;
            }
            has_tried = true;
            self.storage.back_off(caller.deadline).await?;
        }
    }

    /// Commits an approval that has one more vote. False when somebody changed it or its call first.
    async fn commit_vote(
        &self,
        caller: &Caller,
        approval: &Approval,
        stamp: Stamp,
        vote: &Vote,
    ) -> Result<bool> {
        let (revision, by) = (&caller.revision, caller.deadline);
        if approval.invocation_id().is_some() && approval.status != ApprovalStatus::Pending {
            return self.parked.decide(revision, approval, stamp, vote, by).await;
        }
        let writes = self.approvals.writes(revision, approval, None, Some(stamp)).await?;
        let is_applied = self.outbox.commit(writes, by).await?.is_applied();
        if is_applied && approval.status != ApprovalStatus::Pending {
            self.approvals.prompt_change(&revision.environment, approval).await;
        }
        Ok(is_applied)
    }
}
