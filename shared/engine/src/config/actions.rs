//! Actions and their versions as they are stored, and finding them.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use writ_domain::access::Principal;
use writ_domain::action::{Definition, Program, Spec};
use writ_domain::connection::ACCOUNT_HOST;
use writ_domain::digest::Digest;
use writ_domain::id::{ActionId, VersionId};
use writ_domain::invocation::{ActionVersion, Input, Invocation};
use writ_domain::request::ShownRequest;

use super::cache::Cache;
use super::revision::{Revision, Setting, compute_once, version_name};
use crate::error::Disabled;
use crate::runtime::workload::{offload, offload_shared};
use crate::storage::record;
use crate::{Error, Result};

/// An action, at its present version.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub id: ActionId,
    pub definition: Definition,
    pub version_id: VersionId,
    pub version: u32,
    /// The secrets that its present version uses.
    pub secrets: Vec<String>,
    pub archived: bool,
    pub updated_at: Timestamp,
    #[serde(skip)]
    pub(crate) derived: Cache,
}

impl Setting for Action {
    const KIND: &'static str = "action";

    fn name(&self) -> String {
        self.id.to_string()
    }
}

impl Action {
    /// Names the version that a call made now is bound to.
    pub fn current(&self) -> ActionVersion {
        let name = self.definition.name.clone();
        ActionVersion { id: self.id, name, version_id: self.version_id, version: self.version }
    }

    /// Computes something from this action and `context`, once for all the revisions that leave both
    /// as they are. One value of each type is kept.
    pub fn derived<T: Send + Sync + 'static>(
        &self,
        context: &str,
        compute: impl FnOnce() -> T,
    ) -> Arc<T> {
        let place = self.derived.get_or_default::<Mutex<Option<(String, Arc<T>)>>>("");
        let mut kept = place.lock();
        match &*kept {
            Some((known, value)) if known == context => value.clone(),
            _ => kept.insert((context.to_owned(), Arc::new(compute()))).1.clone(),
        }
    }

    /// Whether it can be called without a key.
    pub fn is_public(&self) -> bool {
        !self.archived && self.definition.required_scope().is_none()
    }

    /// The scope that `principal` lacks to invoke this action.
    pub fn missing_scope(&self, principal: &Principal) -> Option<&str> {
        principal.missing_scope_to_call(self.definition.required_scope())
    }

    /// Whether `principal` holds every scope that invoking this action takes.
    pub fn is_open_to(&self, principal: &Principal) -> bool {
        self.missing_scope(principal).is_none()
    }
}

/// One version of an action, written once and never changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub id: VersionId,
    pub action: ActionId,
    pub version: u32,
    pub spec: Spec,
    pub created_by: String,
}

impl Setting for Version {
    const KIND: &'static str = "version";
    const KEEPS_PAST: bool = false;

    fn name(&self) -> String {
        version_name(self.action, self.version)
    }
}

/// Reserves something that only one action may have: a name, or a route.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reservation {
    pub text: String,
    pub by: ActionId,
}

impl Reservation {
    /// What an action reserves. A name holds no slash, so the two never meet.
    pub fn texts(of: &Definition) -> [String; 2] {
        [of.name.clone(), format!("route/{}", Digest::of(of.route().to_string()))]
    }
}

impl Setting for Reservation {
    const KIND: &'static str = "taken";

    fn name(&self) -> String {
        self.text.clone()
    }
}

/// The live actions that look one action up.
#[derive(Serialize, Deserialize)]
pub(crate) struct LookupUsers {
    pub source: String,
    pub users: BTreeSet<ActionId>,
}

impl Setting for LookupUsers {
    const KIND: &'static str = "looked-up";

    fn name(&self) -> String {
        self.source.clone()
    }
}

/// A version, ready to run.
pub struct Compiled {
    pub spec: Spec,
    pub program: Program,
}

/// Some of a revision's actions, in the order of their names.
pub struct ActionList {
    all: Arc<Vec<Arc<Action>>>,
    shown: Vec<usize>,
}

impl ActionList {
    /// The actions at the places `shown` in `all`.
    pub(crate) fn new(all: Arc<Vec<Arc<Action>>>, mut shown: Vec<usize>) -> Self {
        shown.sort_unstable_by_key(|index| &all[*index].definition.name);
        Self { all, shown }
    }

    /// Goes through the actions.
    pub fn iter(&self) -> impl Iterator<Item = &Action> {
        self.shown.iter().map(|index| &*self.all[*index])
    }
}

impl Revision {
    /// Finds an action by name or id, archived or not.
    pub async fn action(&self, reference: &str) -> Result<Option<Arc<Action>>> {
        if reference.parse::<ActionId>().is_ok() {
            return self.get_with(reference, |item| self.pool.action(item)).await;
        }
        match self.get::<Reservation>(reference).await?.filter(|_| !reference.contains('/')) {
            Some(reserved) => self.action_by_id(reserved.by).await,
            None => Ok(None),
        }
    }

    /// Finds an action by id, archived or not.
    pub(crate) async fn action_by_id(&self, id: ActionId) -> Result<Option<Arc<Action>>> {
        self.get_with(&id.to_string(), |item| self.pool.action(item)).await
    }

    /// Reads every action, archived or not.
    pub(crate) async fn actions(&self) -> Result<Arc<Vec<Arc<Action>>>> {
        let read =
            async { Box::pin(self.view::<Action>().scan("", |item| self.pool.action(item))).await };
        self.derived("", read).await
    }

    /// Finds an action that must exist, archived or not.
    pub(crate) async fn existing_action(&self, reference: &str) -> Result<Arc<Action>> {
        self.action(reference).await?.ok_or_else(|| Error::not_found("action", reference))
    }

    /// Finds the action that has this name or id, or else the last that had the name. A call keeps the
    /// name that it was made under.
    pub(crate) async fn action_ever_named(&self, reference: &str) -> Result<ActionId> {
        if let Some(action) = self.action(reference).await? {
            return Ok(action.id);
        }
        let read = async { self.view::<Reservation>().former(record::decode::<Reservation>).await };
        let former = self.derived("former", read).await?;
        let last = former.iter().rfind(|reserved| reserved.text == reference);
        last.map(|reserved| reserved.by).ok_or_else(|| Error::not_found("action", reference))
    }

    /// Finds an action that must exist and not be archived.
    pub async fn unarchived_action(&self, reference: &str) -> Result<Arc<Action>> {
        unarchived(self.action(reference).await?, reference)
    }

    /// The id of the action that a policy or limit names in `field`, if it names one.
    pub(crate) async fn action_id_in(
        &self,
        field: &str,
        name: Option<&str>,
    ) -> Result<Option<ActionId>> {
        let Some(name) = name else { return Ok(None) };
        let missing =
            || Error::invalid(field, format!("there is no action \"{name}\"; declare it first"));
        Ok(Some(self.action(name).await?.ok_or_else(missing)?.id))
    }

    /// The name that an action has now.
    pub(crate) async fn action_name(&self, action: Option<ActionId>) -> Result<Option<String>> {
        let Some(id) = action else { return Ok(None) };
        Ok(self.action_by_id(id).await?.map(|action| action.definition.name.clone()))
    }

    /// Why an action that exists cannot be called now.
    pub async fn why_disabled(&self, action: &Action) -> Result<Option<Disabled>> {
        let name = || action.definition.name.clone();
        Ok(if action.archived {
            Some(Disabled::Deleted { action: name() })
        } else if !action.definition.enabled {
            Some(Disabled::ByOperator { action: name() })
        } else {
            self.why_not_granted(&action.definition).await?
        })
    }

    /// The actions that can be called now, by whoever holds their scopes.
    #[crate::boxed]
    pub async fn live_actions(&self) -> Result<Arc<ActionList>> {
        self.derived("live", async {
            let all = self.actions().await?;
            let mut shown = Vec::new();
            for (index, action) in all.iter().enumerate() {
                if self.why_disabled(action).await?.is_none() {
                    shown.push(index);
                }
            }
            Ok(ActionList::new(all, shown))
        })
        .await
    }

    /// Compiles a version of an action, or finds it compiled.
    pub async fn compiled(&self, wanted: &ActionVersion) -> Result<Arc<Compiled>> {
        let cell =
            self.pool.version(wanted).unwrap_or_else(|| self.cell(&wanted.version_id.to_string()));
        compute_once(cell, async {
            let spec = self.spec_of(wanted).await?;
            let compile = || Program::compile(&spec, &self.settings.provider_urls);
            let compiled =
                if spec.input_schema.is_some() { offload_shared(compile).await } else { compile() };
            let program = compiled.map_err(|faults| {
                Error::internal(format!("{} does not compile: {faults}", wanted.version_id))
            })?;
            Ok(Compiled { spec, program })
        })
        .await
    }

    /// The request of a recorded call, as people see it. Only its digest is stored, so it is built again.
    #[crate::boxed]
    pub async fn shown_request(&self, record: &Invocation, input: &Input) -> Result<ShownRequest> {
        let version = self.compiled(&record.action).await?;
        let (Compiled { spec, program }, basis) = (&*version, record.basis.as_deref());
        let show = || -> Result<_> {
            if record.privacy.shows_input() {
                let input = input.tree().into_owned();
                return Ok(program.prepare_on(input, record.id, basis)?.request.shown());
            }
            // A masked input need not pass the schema, and may not make a request at all.
            let masked = record.privacy.is_masked().then(|| input.tree());
            let built = masked.and_then(|it| program.backend().prepare(&it, record.id, basis).ok());
            let shown = built.map(|(request, _)| request.shown()).unwrap_or_else(|| {
                let (method, url) = (spec.method, spec.url_template.clone());
                ShownRequest { method, url, headers: Default::default(), body: None }
            });
            Ok(ShownRequest { url: shown.url.replace("%2A", "*"), ..shown })
        };
        let mut shown = offload(input.size(), show).await?;
        if let Some(host) = record.account.as_ref().and_then(|account| account.host.as_deref()) {
            shown.url = shown.url.replacen(ACCOUNT_HOST, host, 1);
        }
        Ok(shown)
    }

    async fn spec_of(&self, wanted: &ActionVersion) -> Result<Spec> {
        let action = self.action_by_id(wanted.id).await?;
        if let Some(action) = action.filter(|action| action.version_id == wanted.version_id) {
            return Ok(action.definition.spec.clone());
        }
        let version = self.get::<Version>(&version_name(wanted.id, wanted.version)).await?;
        let missing = || Error::internal(format!("{} is missing", wanted.version_id));
        Ok(version.ok_or_else(missing)?.spec.clone())
    }
}

/// The action that was found for `reference`, unless there is none or it is archived.
pub(crate) fn unarchived(action: Option<Arc<Action>>, reference: &str) -> Result<Arc<Action>> {
    match action {
        Some(action) if action.archived => Err(Error::ActionDeleted(reference.to_owned())),
        found => found.ok_or_else(|| Error::not_found("action", reference)),
    }
}
