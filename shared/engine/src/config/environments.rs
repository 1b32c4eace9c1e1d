//! Environments, and the switch that halts one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use writ_domain::access::{DEFAULT_ENVIRONMENT, Scope, is_environment_name};
use writ_domain::fields::{Fields, Read};
use writ_domain::rule;

use super::revision::{Halt, Head, Revision};
use crate::auth::{Caller, Root};
use crate::ports::{Condition, Key, Range, Write};
use crate::storage::{layout, record, scan};
use crate::{Engine, Error, Result};

/// An environment is never renamed, so its id is its name after this.
const ID_PREFIX: &str = "env_";

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub id: String,
    pub name: String,
    pub halted: bool,
    pub halted_at: Option<Timestamp>,
    pub halted_reason: Option<String>,
}

impl Environment {
    pub fn id_of(name: &str) -> String {
        format!("{ID_PREFIX}{name}")
    }

    fn at(name: &str, head: &Head) -> Self {
        let (halted_at, halted_reason) =
            head.halt.clone().map_or((None, None), |halt| (Some(halt.at), halt.reason));
        Self {
            id: Self::id_of(name),
            name: name.to_owned(),
            halted: halted_at.is_some(),
            halted_at,
            halted_reason,
        }
    }
}

impl From<&Revision> for Environment {
    fn from(revision: &Revision) -> Self {
        Self::at(&revision.environment, &revision.head)
    }
}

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

#[derive(ToSchema)]
pub struct HaltRequest {
    pub reason: Option<String>,
}

impl Read for HaltRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self {
            reason: fields
                .optional("reason", rule::text(0..=500))
                .filter(|reason| !reason.is_empty()),
        })
    }
}

impl Engine {
    pub async fn create_environment(&self, root: &Root, body: Value) -> Result<Environment> {
        let name = &NewEnvironment::from_value(body)?.name;
        self.configure(root.in_environment(name), |change| async move {
            if exists(&change.revision) {
                return Err(Error::Conflict(format!(
                    "An environment named {name} already exists."
                )));
            }
            let environment = Environment::from(&*change.revision);
            change.write(Write::Put(record::put(
                Key::new(layout::ENVIRONMENTS, name),
                &(),
                Condition::Always,
            )));
            change.audit("environment.created", name, &environment);
            Ok(environment)
        })
        .await
    }

    pub async fn environments(&self, _: &Root) -> Result<Vec<Environment>> {
        let names = self.environment_names().await?;
        let read =
            |name: String| async move { Ok(Environment::from(&*self.revision(&name).await?)) };
        scan::side_by_side(names.into_iter().map(read).collect()).await
    }

    pub async fn halt(&self, caller: &Caller, body: Value) -> Result<Environment> {
        self.switch(caller, true, body).await
    }

    pub async fn resume(&self, caller: &Caller, body: Value) -> Result<Environment> {
        let environment = self.switch(caller, false, body).await?;
        self.ring_for_approved_calls(&environment.name).await;
        Ok(environment)
    }

    async fn switch(&self, caller: &Caller, halted: bool, body: Value) -> Result<Environment> {
        caller.require(Scope::ENVIRONMENTS_HALT)?;
        let reason = &HaltRequest::from_value(body)?.reason;
        self.configure(caller, |change| async move {
            let before = Environment::from(&*change.revision);
            if before.halted == halted {
                return Ok(before);
            }
            let halt = Halt { at: self.now(), reason: reason.clone() };
            change.audit(
                if halted { "environment.halted" } else { "environment.resumed" },
                &before.name,
                &halt,
            );
            Ok(change.head(|head| {
                head.halt = halted.then_some(halt);
                Environment::at(&before.name, head)
            }))
        })
        .await
    }

    /// Sorted.
    pub(crate) async fn environment_names(&self) -> Result<Vec<String>> {
        let all = Range::first(layout::ENVIRONMENTS, 0);
        let mut names =
            scan::whole(&*self.ports.store, all, |item| Ok(item.key.sort.clone())).await?;
        names.push(DEFAULT_ENVIRONMENT.to_owned());
        names.sort();
        Ok(names)
    }

    /// The name of the environment that a name or id refers to.
    pub(crate) async fn environment_named<'a>(&self, reference: &'a str) -> Result<&'a str> {
        let name = reference.strip_prefix(ID_PREFIX).unwrap_or(reference);
        if is_environment_name(name) && exists(&*self.revision(name).await?) {
            return Ok(name);
        }
        Err(Error::NotFound(format!(
            "There is no environment \"{name}\". Make it with POST /api/v1/environments."
        )))
    }
}

fn exists(revision: &Revision) -> bool {
    revision.stamp.is_some() || revision.environment == DEFAULT_ENVIRONMENT
}
