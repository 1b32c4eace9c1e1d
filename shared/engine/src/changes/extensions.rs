//! Enabling vendors, and granting scopes to their actions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use utoipa::ToSchema;
use writ_domain::access;
use writ_domain::action::vendor_name;
use writ_domain::fields::{Fields, Read};
use writ_domain::rule;

use super::draft::Draft;
use super::publisher::Publisher;
use crate::config::Extension;
use crate::identity::{Permit, can};
use crate::{Error, Result};

/// A vendor's extension, and what its actions still lack.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExtensionStatus {
    #[serde(flatten)]
    pub extension: Extension,
    /// Scopes that the vendor's actions require and that it has not been granted.
    pub missing_grants: BTreeSet<String>,
}

/// A request to enable or disable a vendor.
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

/// Manages an environment's extensions.
pub struct Extensions {
    publisher: Arc<Publisher>,
}

impl Extensions {
    pub(crate) fn new(publisher: &Arc<Publisher>) -> Self {
        Self { publisher: publisher.clone() }
    }

    /// Sets whether a vendor is enabled, and what it is granted.
    #[crate::boxed]
    pub async fn put(
        &self,
        caller: &Permit<can::Govern>,
        vendor: &str,
        wanted: &ExtensionWrite,
    ) -> Result<Extension> {
        let vendor = &vendor_name(vendor.into())
            .map_err(|fault| Error::invalid("vendor", fault.to_string()))?;
        let change = |draft: Draft| async move {
            let before = draft.get::<Extension>(vendor).await?;
            let grants = match &wanted.grants {
                Some(grants) => grants.iter().cloned().collect(),
                None => before.as_ref().map(|its| its.grants.clone()).unwrap_or_default(),
            };
            let extension = Extension { vendor: vendor.clone(), enabled: wanted.enabled, grants };
            if before.as_deref() != Some(&extension) {
                draft.show_before(&before.as_deref());
                draft.put(&extension);
                draft.audit("extension.updated", vendor, &extension);
            }
            Ok(extension)
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Lists every vendor that an operator has set or that an action names, in order.
    #[crate::boxed]
    pub async fn list(&self, caller: &Permit<can::ReadActions>) -> Result<Vec<ExtensionStatus>> {
        let status = |extension| ExtensionStatus { extension, missing_grants: BTreeSet::new() };
        let set = caller.revision.all::<Extension>().await?;
        let actions = caller.revision.actions().await?;
        let mut all: BTreeMap<_, _> =
            set.iter().map(|its| (its.vendor.as_str(), status(its.clone()))).collect();
        for action in actions.iter().filter(|action| !action.archived) {
            let definition = &action.definition;
            let Some(vendor) = definition.vendor() else { continue };
            let unset = || status(Extension { vendor: vendor.to_owned(), ..Extension::default() });
            let its = all.entry(vendor).or_insert_with(unset);
            let missing =
                definition.required_scope().filter(|scope| !its.extension.grants.contains(*scope));
            its.missing_grants.extend(missing.map(str::to_owned));
        }
        Ok(all.into_values().collect())
    }
}
