//! Making, changing, reading and trying out policies.

use std::sync::Arc;

use serde_json::{Map, Value};
use writ_domain::change::{Change, Edit, Item, Kind, Target};
use writ_domain::fields::Patch;
use writ_domain::id::PolicyId;
use writ_domain::invocation::check_input_size;
use writ_domain::policy::{Decision, Evaluation, MatchKind, Policy, PolicyWrite, Subject, Voter};
use writ_domain::reach::Reach;

use super::draft::Draft;
use super::planner::{Planner, voters};
use super::publisher::Publisher;
use crate::config::{Action, PolicyVersion};
use crate::identity::{Caller, Outline, Permit, can};

use crate::{Error, Result};

/// The actions and principals that an environment's limits and policies can apply to.
pub struct Subjects {
    actions: Arc<Vec<Arc<Action>>>,
    principals: Vec<Outline>,
}

impl Subjects {
    /// What says which of them a limit or policy applies to.
    pub fn reach(&self) -> Reach<'_> {
        let live = self.actions.iter().filter(|action| !action.archived);
        let names = self.principals.iter().map(|principal| principal.name.clone());
        Reach::new(live.map(|action| &action.definition), names)
            .with_voters(voters(&self.principals))
    }
}

/// Manages an environment's policies.
pub struct Policies {
    publisher: Arc<Publisher>,
    planner: Arc<Planner>,
}

impl Policies {
    pub(crate) fn new(publisher: &Arc<Publisher>, planner: &Arc<Planner>) -> Self {
        Self { publisher: publisher.clone(), planner: planner.clone() }
    }

    /// Makes a policy.
    #[crate::boxed]
    pub async fn create(
        &self,
        caller: &Permit<can::WritePolicies>,
        write: &PolicyWrite,
    ) -> Result<Policy> {
        let change =
            |draft: Draft| async move { self.save(caller, &draft, Target::New, write).await };
        self.publisher.publish(&**caller, change).await
    }

    /// Changes the fields that `patch` gives.
    #[crate::boxed]
    pub async fn update(
        &self,
        caller: &Permit<can::WritePolicies>,
        reference: &str,
        patch: &Patch<PolicyWrite>,
    ) -> Result<Policy> {
        let change = |draft: Draft| async move {
            let before = draft.revision.policy(reference).await?;
            let write = patch.apply(&before.terms)?;
            if write.terms == before.terms {
                return Ok(before);
            }
            self.save(caller, &draft, Target::Id(before.id.to_string()), &write).await
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Deletes a policy. Its versions stay.
    #[crate::boxed]
    pub async fn delete(&self, caller: &Permit<can::WritePolicies>, reference: &str) -> Result<()> {
        let change = |draft: Draft| async move {
            let edit = Edit::remove(Kind::Policy, draft.revision.policy(reference).await?.id);
            self.planner.make(&draft, caller.principal(), edit, None).await.map(drop)
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Lists the policies in the order in which they are tried; with `action`, only those that could
    /// decide its calls.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::ReadPolicies>,
        action: Option<&str>,
    ) -> Result<Vec<Policy>> {
        let Some(name) = action else { return caller.revision.ranked_policies(None).await };
        let missing = || {
            Error::invalid(
                "actionName",
                format!("there is no action \"{name}\" in this environment"),
            )
        };
        let action = caller.revision.action(name).await?.ok_or_else(missing)?;
        caller.revision.ranked_policies(Some(action.id)).await
    }

    /// Reads one policy by id or name.
    #[crate::boxed]
    pub async fn get(&self, caller: &Permit<can::ReadPolicies>, reference: &str) -> Result<Policy> {
        caller.revision.policy(reference).await
    }

    /// Lists a policy's versions, newest first. A deleted policy is found by its id.
    #[crate::boxed]
    pub async fn versions(
        &self,
        caller: &Permit<can::ReadPolicies>,
        reference: &str,
    ) -> Result<Vec<Policy>> {
        let id = match reference.parse::<PolicyId>() {
            Ok(id) => id,
            Err(_) => caller.revision.policy(reference).await?.id,
        };
        let versions = caller.revision.read_under::<PolicyVersion>(&format!("{id}/")).await?;
        if versions.is_empty() {
            return Err(Error::not_found("policy", reference));
        }
        Ok(versions.into_iter().rev().map(|version| version.0).collect())
    }

    /// Says what the policies would decide. Nothing is stored or sent.
    #[crate::boxed]
    pub async fn evaluate(
        &self,
        caller: &Permit<can::ReadPolicies>,
        asked: Evaluation,
    ) -> Result<Decision> {
        let revision = &caller.revision;
        let input = asked.payload.unwrap_or_else(|| Value::Object(Map::new()));
        check_input_size("payload", &input)?;
        let agent = asked.agent_id.as_deref();
        let groups = match asked.agent_groups {
            Some(groups) => groups,
            None => {
                let all = self.principals(caller).await?;
                let own = all.iter().filter(|principal| agent == Some(&principal.name));
                own.flat_map(|principal| principal.groups.clone()).collect()
            }
        };
        let subject = Subject {
            groups: &groups,
            ..Subject::free_form(&input, agent, asked.user_id.as_deref())
        };
        let Some(name) = asked.action_name.filter(|_| asked.kind != Some(MatchKind::Custom)) else {
            return revision.decide(&subject).await;
        };
        let action = revision.unarchived_action(&name).await?;
        let compiled = revision.compiled(&action.current()).await?;
        let (input, mut impact) = compiled.program.estimate(input.clone())?;
        let lookups = &asked.lookup.unwrap_or_default();
        compiled.program.measure_lookups(lookups, &mut impact)?;
        let (action, gated) =
            (Some((action.id, action.definition.name.as_str())), compiled.spec.requires_approval);
        revision
            .decide(&Subject { action, input: &input, impact: &impact, lookups, gated, ..subject })
            .await
    }

    /// Reads what the environment's limits and policies can apply to, for warning of idle ones.
    #[crate::boxed]
    pub async fn subjects(&self, caller: &Caller) -> Result<Subjects> {
        let actions = caller.revision.actions().await?;
        Ok(Subjects { actions, principals: self.principals(caller).await? })
    }

    /// Lists who can vote, by principal. Someone whose keys differ in their groups is listed for each.
    #[crate::boxed]
    pub async fn voters(&self, caller: &Permit<can::ReadPolicies>) -> Result<Vec<Voter>> {
        Ok(voters(&self.principals(caller).await?))
    }

    async fn principals(&self, caller: &Caller) -> Result<Vec<Outline>> {
        self.planner.snapshots.principals(&caller.revision).await
    }

    /// Drafts a policy's new terms, and gives it as they leave it.
    async fn save(
        &self,
        caller: &Caller,
        draft: &Draft,
        target: Target,
        write: &PolicyWrite,
    ) -> Result<Policy> {
        let edit = Edit::put(target, Item::Policy(write.terms.clone().into()));
        let change = Change { note: write.change_note.clone(), ..edit.into() };
        let id = self.planner.make(draft, caller.principal(), change, None).await?;
        Ok(Policy::clone(&*draft.existing(&id.unwrap_or_default()).await?))
    }
}
