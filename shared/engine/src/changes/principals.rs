//! Listing an environment's principals, and suspending and resuming one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use writ_domain::access::{Role, Scope};
use writ_domain::fields::{Fields, Read};
use writ_domain::rule;

use super::author::Author;
use super::draft::Draft;
use super::halts::{Detail, HaltRequest};
use super::precedence::Priority;
use super::publisher::Publisher;
use crate::approvals::Approvals;
use crate::base::Base;
use crate::config::{Revision, StoredKey, Suspension};
use crate::identity::{Caller, Permit, RosterEntry, can};
use crate::runtime::Clock;
use crate::{Error, Result};

/// A person or agent that has a key, has come in through an issuer, or is suspended.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrincipalSummary {
    pub name: String,
    /// The issuer that it belongs to.
    #[serde(default)]
    pub issuer: Option<String>,
    /// How many of its keys have not expired. Its roles and groups are those of these keys, and
    /// those that it had when its issuer last vouched for it.
    pub keys: usize,
    pub roles: BTreeSet<Role>,
    pub groups: BTreeSet<String>,
    pub suspended: bool,
    /// Names the suspension in force, for a resume that must lift no later one.
    pub suspension_id: Option<u64>,
    pub suspended_at: Option<Timestamp>,
    pub suspended_by: Option<String>,
    pub suspended_reason: Option<String>,
}

impl PrincipalSummary {
    fn under(self, suspension: Option<&Suspension>) -> Self {
        Self {
            suspended: suspension.is_some(),
            suspension_id: suspension.map(|its| its.id),
            suspended_at: suspension.map(|its| its.at),
            suspended_by: suspension.map(|its| its.by.clone()),
            suspended_reason: suspension.and_then(|its| its.reason.clone()),
            ..self
        }
    }
}

/// A request to lift a principal's suspension.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct LiftRequest {
    pub reason: Option<String>,
    /// The principal's `suspensionId` as it was read. If it is under another, it is not resumed.
    pub suspension_id: Option<u64>,
}

impl Read for LiftRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        let suspension_id =
            fields.optional("suspensionId", rule::from_text(rule::integer(0..=u64::MAX)));
        Some(Self { reason: HaltRequest::read(fields)?.reason, suspension_id })
    }
}

/// Lists, suspends and resumes principals.
pub struct Principals {
    publisher: Arc<Publisher>,
    approvals: Arc<Approvals>,
    clock: Arc<Clock>,
}

impl Principals {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        let Base { approvals, clock, .. } = base.clone();
        Self { publisher: publisher.clone(), approvals, clock }
    }

    /// Refuses a caller who may neither suspend nor read the audit log, which tells of every key.
    pub fn check_may_list(caller: &Caller) -> Result<()> {
        if caller.can::<can::Halt>() { Ok(()) } else { caller.check_holds(Scope::AUDIT_READ.0) }
    }

    /// Lists the environment's principals by name.
    #[crate::boxed]
    pub async fn list(&self, caller: &Caller) -> Result<Vec<PrincipalSummary>> {
        Self::check_may_list(caller)?;
        Ok(self.summaries(&caller.revision).await?.into_values().collect())
    }

    /// Stops all that a principal does, and has a worker end its waiting requests. Suspending one
    /// that is suspended changes nothing.
    ///
    /// Nobody suspends themselves, and the publisher checks an author again as it commits. So of two
    /// who suspend each other at once only one succeeds, and somebody is always left to resume.
    #[crate::boxed]
    pub async fn suspend(
        &self,
        caller: &Permit<can::Halt>,
        name: &str,
        request: &HaltRequest,
    ) -> Result<PrincipalSummary> {
        if name == caller.name() {
            return Err(Error::Forbidden(
                "A principal cannot suspend itself, since it could not undo that; someone else must.".into(),
            ));
        }
        let change = |draft: Draft| async move {
            let principal = self.summary(&draft.revision, name).await?;
            if principal.suspended {
                return Ok(principal);
            }
            let (at, reason) = (self.clock.now(), &request.reason);
            let suspension = Suspension {
                principal: name.to_owned(),
                id: draft.first_entry,
                by: caller.name().to_owned(),
                at,
                reason: reason.clone(),
                is_lifted: false,
            };
            draft.exempt();
            draft.put(&suspension);
            draft.write(self.approvals.plan_cancellation(caller.environment(), name));
            draft.audit("principal.suspended", name, &Detail { at, reason });
            Ok(principal.under(Some(&suspension)))
        };
        self.publisher
            .publish(Author::from(&**caller).with_priority(Priority::Revocation), change)
            .await
    }

    /// Lets a suspended principal's keys work again. Resuming one that is not suspended changes nothing.
    #[crate::boxed]
    pub async fn resume(
        &self,
        caller: &Permit<can::Halt>,
        name: &str,
        request: &LiftRequest,
    ) -> Result<PrincipalSummary> {
        let LiftRequest { reason, suspension_id } = request;
        let change = |draft: Draft| async move {
            let principal = self.summary(&draft.revision, name).await?;
            let Some(suspension) = draft.revision.suspension(name).await? else {
                return Ok(principal);
            };
            if suspension_id.is_some_and(|id| id != suspension.id) {
                return Err(Error::Conflict(format!(
                    "The principal \"{name}\" was not resumed, because it is now under suspension number {}. Read that one's reason first.",
                    suspension.id
                )));
            }
            draft.show_before(&Detail { at: suspension.at, reason: &suspension.reason });
            draft.put(&Suspension { is_lifted: true, ..suspension });
            draft.audit("principal.resumed", name, &Detail { at: self.clock.now(), reason });
            Ok(principal.under(None))
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Finds a principal that must exist, so that a mistyped name never seems to have been suspended.
    async fn summary(&self, revision: &Revision, name: &str) -> Result<PrincipalSummary> {
        self.summaries(revision)
            .await?
            .remove(name)
            .ok_or_else(|| Error::not_found("principal", name))
    }

    async fn summaries(&self, revision: &Revision) -> Result<BTreeMap<String, PrincipalSummary>> {
        let named = |name: &String| PrincipalSummary { name: name.clone(), ..Default::default() };
        let (mut all, now) = (BTreeMap::new(), self.clock.now());
        for suspension in revision.all::<Suspension>().await?.iter().filter(|its| !its.is_lifted) {
            let name = &suspension.principal;
            all.insert(name.clone(), named(name).under(Some(suspension)));
        }
        for RosterEntry { issuer, roles, outline } in RosterEntry::all(revision).await? {
            let summary = all.entry(outline.name).or_insert_with_key(named);
            (summary.issuer, summary.roles, summary.groups) = (Some(issuer), roles, outline.groups);
        }
        for stored in revision.all::<StoredKey>().await?.iter() {
            let holder = stored.principal();
            let summary = all.entry(holder.name.clone()).or_insert_with_key(named);
            if !holder.has_expired(now) {
                summary.keys += 1;
                summary.roles.extend(holder.role);
                summary.groups.extend(holder.groups.iter().cloned());
            }
        }
        Ok(all)
    }
}
