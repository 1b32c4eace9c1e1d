//! Vendors, and the scopes that an operator has granted to their actions.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use writ_domain::access::{self, Scope};
use writ_domain::action::{Definition, vendor_name};
use writ_domain::fields::{Fields, Read};
use writ_domain::rule;

use super::catalog::Action;
use super::revision::{Revision, Setting};
use crate::auth::Caller;
use crate::{Engine, Error, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Extension {
    pub vendor: String,
    pub enabled: bool,
    /// An action of this vendor is live only if its `requiredScope` is among these.
    pub grants: BTreeSet<String>,
}

impl Setting for Extension {
    const KIND: &'static str = "extension";

    fn name(&self) -> String {
        self.vendor.clone()
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExtensionStanding {
    #[serde(flatten)]
    pub extension: Extension,
    /// Scopes that the vendor's actions require and that it has not been granted.
    pub missing_grants: BTreeSet<String>,
}

#[derive(ToSchema)]
pub struct ExtensionWrite {
    pub enabled: bool,
    /// Replaces the grants. Left out, they are kept.
    pub grants: Option<Vec<String>>,
}

impl Read for ExtensionWrite {
    fn read(fields: &mut Fields) -> Option<Self> {
        let enabled = fields.required("enabled", rule::boolean);
        let grants = fields.optional("grants", rule::list(0..=500, access::scope_name()));
        Some(Self { enabled: enabled?, grants })
    }
}

impl Revision {
    /// Why an extension's action is not live.
    pub(super) async fn why_not_granted(&self, definition: &Definition) -> Result<Option<String>> {
        let Some(vendor) = definition.vendor() else { return Ok(None) };
        let all = self.all::<Extension>().await?;
        let enabled = all.iter().find(|its| its.vendor == vendor && its.enabled);
        let lack = match (enabled, definition.required_scope()) {
            (None, _) => "is not enabled".to_owned(),
            (Some(its), Some(scope)) if !its.grants.contains(scope) => {
                format!("has not been granted the scope {scope}")
            }
            _ => return Ok(None),
        };
        Ok(Some(format!(
            "The action {} is not live: its vendor {vendor} {lack}. An operator can change that with PUT /api/v1/extensions/{vendor}.",
            definition.name
        )))
    }
}

impl Engine {
    pub async fn put_extension(
        &self,
        caller: &Caller,
        vendor: &str,
        body: Value,
    ) -> Result<Extension> {
        caller.require(Scope::ACTIONS_GOVERN)?;
        let vendor = &vendor_name(vendor.into())
            .map_err(|fault| Error::invalid("vendor", fault.to_string()))?;
        let wanted = &ExtensionWrite::from_value(body)?;
        self.configure(caller, |change| async move {
            let before = change.get::<Extension>(vendor).await?;
            let grants = match &wanted.grants {
                Some(grants) => grants.iter().cloned().collect(),
                None => before.as_ref().map(|its| its.grants.clone()).unwrap_or_default(),
            };
            let extension = Extension { vendor: vendor.clone(), enabled: wanted.enabled, grants };
            if before.as_deref() != Some(&extension) {
                change.put(&extension);
                change.audit("extension.updated", vendor, &extension);
            }
            Ok(extension)
        })
        .await
    }

    /// Every vendor that an operator has set or that an action names, in order.
    pub async fn extensions(&self, caller: &Caller) -> Result<Vec<ExtensionStanding>> {
        caller.require(Scope::ACTIONS_READ)?;
        let standing = |extension| ExtensionStanding { extension, missing_grants: BTreeSet::new() };
        let (set, actions) =
            (caller.revision.all::<Extension>().await?, caller.revision.all::<Action>().await?);
        let mut all: BTreeMap<_, _> =
            set.iter().map(|its| (its.vendor.as_str(), standing(its.clone()))).collect();
        for Action { definition, .. } in actions.iter().filter(|action| !action.archived) {
            let Some(vendor) = definition.vendor() else { continue };
            let unset =
                || standing(Extension { vendor: vendor.to_owned(), ..Extension::default() });
            let its = all.entry(vendor).or_insert_with(unset);
            let missing =
                definition.required_scope().filter(|scope| !its.extension.grants.contains(*scope));
            its.missing_grants.extend(missing.map(str::to_owned));
        }
        Ok(all.into_values().collect())
    }
}
