//! Actions and their versions as they are stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use writ_domain::access::Principal;
use writ_domain::action::{Definition, Program, Spec};
use writ_domain::digest::Digest;
use writ_domain::id::{ActionId, VersionId};
use writ_domain::invocation::ActionVersion;

use super::cache::Cache;
use super::setting::{Setting, version_name};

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
