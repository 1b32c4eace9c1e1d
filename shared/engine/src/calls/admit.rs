//! The checks that need no commit and no provider: input, request, impact and policy.

use std::sync::Arc;

use writ_domain::access::Party;
use writ_domain::action::Prepared;
use writ_domain::id::InvocationId;
use writ_domain::invocation::{Input, Invocation, Links, Privacy};
use writ_domain::policy::{Decision, Subject};
use writ_domain::request::Digested;

use super::call::Call;
use super::watchers::Watchers;
use crate::config::{Action, Compiled, Revision};
use crate::connections::LoadedConnection;
use crate::identity::{Permit, can};
use crate::runtime::workload;
use crate::{Error, Result};

/// A call whose request is built and whose policy decision is known unless it waits for lookups.
pub(super) struct Admitted {
    pub call: Call,
    pub version: Arc<Compiled>,
    pub request: Digested,
    /// Its connection, between the preflight that read it and the sending that uses it.
    pub connection: Option<Box<LoadedConnection>>,
    pub watchers: Watchers,
}

impl Admitted {
    /// A call that nobody watches, and that has had no preflight yet.
    pub fn new(call: Call, version: Arc<Compiled>, request: Digested) -> Self {
        Self { call, version, request, connection: None, watchers: Watchers::default() }
    }
}

/// Admits a caller's new call, if the caller holds the action's own scope too.
pub(super) async fn admit(
    caller: &Permit<can::Invoke>,
    action: &Action,
    id: InvocationId,
    input: Input,
    links: Links,
) -> Result<Admitted> {
    if let Some(scope) = action.missing_scope(caller.principal()) {
        return Err(Error::MissingScope(scope.to_owned()));
    }
    admit_party(&caller.revision, caller.party(), action, id, input, links).await
}

/// Admits a new call by a party whose right to the action has been checked.
pub(super) async fn admit_party(
    revision: &Revision,
    party: Party,
    action: &Action,
    id: InvocationId,
    input: Input,
    links: Links,
) -> Result<Admitted> {
    if let Some(why) = revision.why_disabled(action).await? {
        return Err(why.into());
    }
    let current = action.current();
    let version = revision.compiled(&current).await?;
    if version.spec.require_end_user && party.end_user.is_none() {
        let message = "this action has requireEndUser: name an end user, or use a key made for one";
        return Err(Error::invalid("Writ-End-User", message));
    }
    workload::check_backlog()?;
    let size = input.size();
    let prepare = || -> Result<_> {
        let Prepared { input, request, impact } = version.program.prepare(input.into_tree(), id)?;
        Ok((Input::from(input), Digested::from(request), impact))
    };
    let (input, request, impact) = workload::offload(size, prepare).await?;
    // Defaults and templates can make either of them larger than the body that was read.
    workload::hold_request(input.size().max(request.request().size()))?;
    let mut record = Invocation::new(id, current, party, &version.spec, request.digest().clone());
    (record.impact, record.links) = (impact, links);
    let salt = record.governed.then(|| revision.keys.salt());
    record.privacy = Privacy::new(salt, version.spec.data_ttl_seconds);
    let mut call = Call::new(record, input);
    if let Some(mask) = revision.mask(version.spec.mask.as_deref()).await? {
        call.mask(mask, &revision.keys).await?;
    }
    // An action with lookups is decided in its preflight, once they have been read.
    call.record.decision = match version.program.lookups() {
        [] => decide(revision, action, &call).await?,
        _ => Decision::undecided(),
    };
    Ok(Admitted::new(call, version, request))
}

/// What the policies of `revision` say of a call.
pub(super) async fn decide(revision: &Revision, action: &Action, call: &Call) -> Result<Decision> {
    let party = &call.record.caller;
    let subject = Subject {
        action: Some((action.id, &action.definition.name)),
        input: &serde_json::Value::Null,
        impact: &call.record.impact,
        lookups: call.real_lookups().values(),
        agent: Some(&party.principal),
        groups: &party.groups,
        end_user: party.end_user.as_deref(),
        gated: action.definition.spec.requires_approval,
    };
    let mut decision = revision.decide_on(call.real_input(), &subject).await?;
    if call.record.privacy.is_masked() {
        decision.hide_causes();
    }
    Ok(decision)
}
