//! Whether a stored call may still be sent. It reads no credential and calls no provider, so the
//! same check serves an approval's readers, its votes and its dispatch.

use std::sync::Arc;

use jiff::Timestamp;

use writ_domain::access::Principal;
use writ_domain::action::Prepared;
use writ_domain::invocation::RejectionReason;
use writ_domain::policy::{Decision, Effect};
use writ_domain::request::Digested;

use super::admit::decide;
use super::call::Call;
use crate::config::{Compiled, Revision, StoredSecret};
use crate::identity::principal_since;
use crate::ledger::Charges;
use crate::runtime::workload::offload;
use crate::{Error, Result};

/// A stored call that may be sent, given the votes that `decision` needs.
pub(super) struct Rechecked {
    pub version: Arc<Compiled>,
    pub request: Digested,
    pub decision: Decision,
}

/// Refuses a call unless all that its approval bound is still so, and all that allowed it still does.
#[crate::boxed]
pub(super) async fn recheck(revision: &Revision, call: &Call, now: Timestamp) -> Result<Rechecked> {
    use RejectionReason::*;
    let record = &call.record;
    let action = revision.action_by_id(record.action.id).await?;
    let action =
        action.ok_or_else(|| Error::refused(ActionDisabled, "The action no longer exists."))?;
    if let Some(why) = revision.why_disabled(&action).await? {
        return Err(Error::refused(ActionDisabled, why.to_string()));
    }
    let version = revision.compiled(&action.current()).await?;
    let prepare = || {
        let input = call.real_input().tree().into_owned();
        let prepared = version.program.prepare_on(input, record.id, record.basis.as_deref());
        prepared.map(|Prepared { request, impact, .. }| (Digested::from(request), impact))
    };
    let (request, mut impact) = match offload(call.input.size(), prepare).await {
        Ok((request, impact))
            if action.version_id == record.action.version_id
                && *request.digest() == record.request =>
        {
            (request, impact)
        }
        _ => {
            return Err(Error::refused(
                ActionChanged,
                "The action changed after this call was made.",
            ));
        }
    };
    if version.program.measure_lookups(call.real_lookups().values(), &mut impact).is_err()
        || impact != record.impact
    {
        return Err(Error::refused(ActionChanged, "The call's impact changed after it was made."));
    }
    let principal =
        principal_since(revision, record.caller.authority, record.created_at(), now).await?;
    let may_act_for_end_user =
        |it: &Principal| record.caller.end_user.as_deref().is_none_or(|user| it.may_act_for(user));
    let Some(principal) = principal.filter(|it| action.is_open_to(it) && may_act_for_end_user(it))
    else {
        return Err(Error::refused(
            AuthorityRevoked,
            "The key that made this call may no longer make it.",
        ));
    };
    let mut in_present_groups = call.clone();
    in_present_groups.record.caller.groups = principal.groups.clone();
    let decision = decide(revision, &action, &in_present_groups).await?;
    if decision.effect == Effect::AutoDeny {
        return Err(Error::refused(PolicyDenies, decision.denial()));
    }
    for wanted in version.program.secret_uses() {
        if revision.get::<StoredSecret>(&wanted.name).await?.is_none() {
            let message = format!("The secret {} has been deleted.", wanted.name);
            return Err(Error::refused(CredentialUnavailable, message));
        }
    }
    // A replay already has its holds.
    if !record.was_attempted() {
        if record.per_values.have_changed(call.real_lookups().values()) {
            let message =
                "A looked-up value that a limit counts by changed after this call was made.";
            return Err(Error::refused(ActionChanged, message));
        }
        Charges::of(revision, call).await?.check_can_ever_fit()?;
    }
    Ok(Rechecked { version, request, decision })
}
