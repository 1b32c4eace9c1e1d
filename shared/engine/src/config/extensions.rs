//! Vendors, and the scopes that an operator has granted to their actions.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use writ_domain::action::Definition;

use super::revision::Revision;
use super::setting::Setting;
use crate::Result;
use crate::error::Disabled;

/// What an operator allows one vendor's actions.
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

impl Revision {
    /// Why an extension's action is not live.
    pub(super) async fn why_not_granted(
        &self,
        definition: &Definition,
    ) -> Result<Option<Disabled>> {
        let Some(vendor) = definition.vendor() else { return Ok(None) };
        let all = self.all::<Extension>().await?;
        let enabled = all.iter().find(|its| its.vendor == vendor && its.enabled);
        let (action, vendor) = (definition.name.clone(), vendor.to_owned());
        Ok(match (enabled, definition.required_scope()) {
            (None, _) => Some(Disabled::VendorNotEnabled { action, vendor }),
            (Some(its), Some(scope)) if !its.grants.contains(scope) => {
                Some(Disabled::ScopeNotGranted { action, vendor, scope: scope.to_owned() })
            }
            _ => None,
        })
    }
}
