//! Making and listing environments.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use writ_domain::access::is_environment_name;
use writ_domain::change::Protection;
use writ_domain::fields::{Fields, Read};
use writ_domain::rule;

use super::author::Author;
use super::draft::Draft;
use super::publisher::Publisher;
use crate::config::{Config, Head, Revision};
use crate::identity::Root;
use crate::ports::{Condition, Key, Write};
use crate::storage::{layout, read_concurrently, record};
use crate::{Error, Result};

/// An environment is never renamed, so its id is its name after this.
const ID_PREFIX: &str = "env_";

/// An environment, and whether it is halted.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub id: String,
    pub name: String,
    pub halted: bool,
    pub halted_at: Option<Timestamp>,
    /// The reasons of the halts in force, oldest first, joined by `; `.
    pub halted_reason: Option<String>,
    /// Names the newest halt, for a resume that must not lift a later one.
    pub halt_id: Option<u64>,
    /// Who must approve its changes, if anyone.
    pub protection: Option<Protection>,
}

impl Environment {
    /// The id of the environment that has this name.
    pub fn id_of(name: &str) -> String {
        format!("{ID_PREFIX}{name}")
    }

    pub(super) fn at(name: &str, head: &Head) -> Self {
        Self {
            id: Self::id_of(name),
            name: name.to_owned(),
            halted: head.halt.is_some(),
            halted_at: head.halt.as_ref().map(|halt| halt.at),
            halted_reason: head.halt_reasons(),
            halt_id: head.halts().last().map(|halt| halt.id),
            protection: head.protection.clone(),
        }
    }
}

impl From<&Revision> for Environment {
    fn from(revision: &Revision) -> Self {
        Self::at(&revision.environment, &revision.head)
    }
}

/// A request to make an environment.
#[derive(ToSchema)]
pub struct NewEnvironment {
    pub name: String,
}

impl Read for NewEnvironment {
    fn read(fields: &mut Fields) -> Option<Self> {
        let name = fields.required("name", rule::word(1..=64, "_-"))?;
        if name.starts_with(ID_PREFIX) {
            fields.fault("name", format!("must not start with {ID_PREFIX}, as ids do"));
        }
        Some(Self { name })
    }
}

/// Manages the deployment's environments.
pub struct Environments {
    publisher: Arc<Publisher>,
    config: Arc<Config>,
}

impl Environments {
    pub(crate) fn new(publisher: &Arc<Publisher>, config: &Arc<Config>) -> Self {
        Self { publisher: publisher.clone(), config: config.clone() }
    }

    /// Makes an environment.
    #[crate::boxed]
    pub async fn create(&self, root: &Root, wanted: &NewEnvironment) -> Result<Environment> {
        let name = &wanted.name;
        let change = |draft: Draft| async move {
            if draft.revision.exists() {
                return Err(Error::Conflict(format!(
                    "An environment named {name} already exists."
                )));
            }
            let environment = Environment::from(&*draft.revision);
            draft.write(Write::Put(record::put(
                Key::new(layout::ENVIRONMENTS, name),
                &(),
                Condition::Always,
            )));
            draft.audit("environment.created", name, &environment);
            Ok(environment)
        };
        self.publisher.publish(Author::root(root, name), change).await
    }

    /// Has an environment's changes wait for approval, or with `None` no longer.
    #[crate::boxed]
    pub async fn protect(
        &self,
        root: &Root,
        reference: &str,
        wanted: Option<&Protection>,
    ) -> Result<Environment> {
        let name = existing_environment(&self.config, reference).await?;
        let change = |draft: Draft| async move {
            if draft.revision.head.protection.as_ref() != wanted {
                let event = if wanted.is_some() {
                    "environment.protected"
                } else {
                    "environment.unprotected"
                };
                draft.audit(event, name, &wanted);
            }
            Ok(draft.head(|head| {
                head.protection = wanted.cloned();
                Environment::at(name, head)
            }))
        };
        self.publisher.publish(Author::root(root, name), change).await
    }

    /// Lists the environments by name.
    #[crate::boxed]
    pub async fn list(&self, _: &Root) -> Result<Vec<Environment>> {
        let read = |name: String| async move {
            Ok(Environment::from(&*self.config.revision(&name).await?))
        };
        read_concurrently(self.config.environment_names().await?.into_iter().map(read).collect())
            .await
    }
}

/// The name of the environment that a name or id refers to, which must exist.
pub(super) async fn existing_environment<'a>(
    config: &Config,
    reference: &'a str,
) -> Result<&'a str> {
    let name = reference.strip_prefix(ID_PREFIX).unwrap_or(reference);
    if is_environment_name(name) && config.revision(name).await?.exists() {
        return Ok(name);
    }
    Err(Error::NoEnvironment(name.to_owned()))
}
