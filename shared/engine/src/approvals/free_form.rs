//! Requests that are no call: making one, and expiring it.

use serde_json::{Map, Value};
use writ_domain::access::Party;
use writ_domain::approval::{Approval, ApprovalKind, NewApproval};
use writ_domain::digest::Digest;
use writ_domain::id::ApprovalId;
use writ_domain::invocation::check_input_size;
use writ_domain::policy::{Decision, Effect, Subject};
use writ_domain::principal_budget::Budget;

use super::{Approvals, masked};
use crate::config::Revision;
use crate::identity::{Caller, Permit, can};
use crate::ports::Lane;
use crate::runtime::Deadline;
use crate::storage::idempotency::PriorAnswer;
use crate::storage::{Committed, layout};
use crate::{Error, Result};

impl Approvals {
    /// Stores a free-form request, which policies may settle at once. A repeat gives the first one.
    #[crate::boxed]
    pub async fn request(
        &self,
        caller: &Permit<can::RequestApprovals>,
        asked: NewApproval,
    ) -> Result<Approval> {
        let (environment, by) = (caller.environment(), caller.deadline);
        let budgets = self.budgets.of(environment, caller.name());
        let id = self.clock.new_id();
        let key = layout::approval(environment, id);
        let approval = loop {
            let slot = match self.prior_request(caller).await? {
                PriorAnswer::Found(id, _) => {
                    return Ok(self.load_existing(environment, id).await?.0);
                }
                PriorAnswer::None(slot) => slot,
            };
            budgets.check(&Budget::ALL).await?;
            let mut approval = open(caller, id, asked.clone()).await?;
            let sealed = masked::mask(&caller.revision, &mut approval).await?;
            let mut writes = self.writes(&caller.revision, &approval, None, None).await?;
            // Before the budgets' writes, so that a repeat is known for one even when they are spent.
            writes.splice(1..1, slot.fill(&id));
            writes.extend(sealed);
            budgets.charge(&mut writes);
            match self.outbox.commit(writes, by).await? {
                Committed::Blocked(blocked) if blocked.key != key => {
                    budgets.check_blocked(&blocked)?;
                    self.storage.back_off(by).await?
                }
                _ => break approval,
            }
        };
        self.scheduler.enqueue(Lane::Dispatch, key, approval.expires_at).await;
        Ok(approval)
    }

    /// Looks for an earlier request under the caller's idempotency key.
    async fn prior_request(&self, caller: &Caller) -> Result<PriorAnswer<ApprovalId>> {
        let (environment, name) = (caller.environment(), Some(caller.name()));
        let given = caller.idempotency_key.as_deref();
        let mut keyed = given.cloned();
        // The digest is of the whole request, from which a masked or erased value could be guessed.
        if let Some(keyed) = &mut keyed {
            let key = caller.revision.keys.digests().await?;
            keyed.request = Digest::of(key.digest("request", keyed.request.as_str()));
        }
        match self.storage.prior_answer(environment, name, keyed.as_ref()).await {
            // Format 1 stored it without a key.
            Err(Error::KeyReuse) => self.storage.prior_answer(environment, name, given).await,
            prior => prior,
        }
    }

    /// Holds a pending free-form request to what the policies now say of it.
    pub async fn assess_free_form(revision: &Revision, approval: &mut Approval) -> Result<()> {
        let real = masked::revealed(revision, approval).await?;
        let payload = real.as_ref().unwrap_or(approval).payload.as_ref();
        let mut now = decide(revision, &approval.requested_by, payload).await?;
        if approval.masked {
            now.hide_causes();
        }
        if now.effect == Effect::AutoDeny {
            let policy = now.policy_name.as_deref().unwrap_or_default();
            approval.obstacle = Some(format!("The policy \"{policy}\" now denies this request."));
        }
        approval.decision.raise(now);
        Ok(())
    }

    /// Expires a free-form request if its time has come. A parked call expires its own approval.
    pub async fn expire_if_due(&self, revision: &Revision, id: ApprovalId) -> Result<()> {
        let environment = &revision.environment;
        let Some((approval, _)) = self.load(environment, id).await? else { return Ok(()) };
        if approval.kind != ApprovalKind::Custom
            || !self
                .scheduler
                .is_due(Lane::Dispatch, layout::approval(environment, id), approval.expires_at)
                .await
        {
            return Ok(());
        }
        let writes = self.expire(revision, id, None).await?;
        if !writes.is_empty() {
            self.outbox.commit(writes, Deadline::start()).await?.or_done_elsewhere();
        }
        Ok(())
    }
}

/// Makes the request, with what the policies say of it.
async fn open(caller: &Caller, id: ApprovalId, asked: NewApproval) -> Result<Approval> {
    check_input_size("payload", asked.payload.as_ref().unwrap_or(&Value::Null))?;
    let decision = decide(&caller.revision, &caller.party(), asked.payload.as_ref()).await?;
    let mut approval = Approval::open(id, ApprovalKind::Custom, asked, caller.party(), decision);
    approval.end_by(caller.principal().expires_at);
    Ok(approval)
}

/// What the policies of `revision` say of a free-form request.
async fn decide(revision: &Revision, party: &Party, payload: Option<&Value>) -> Result<Decision> {
    let nothing = Value::Object(Map::new());
    revision.decide(&Subject::by(party, payload.unwrap_or(&nothing))).await
}
