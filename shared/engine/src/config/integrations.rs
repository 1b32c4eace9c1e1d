//! Integrations as they are stored, laid over the built-in ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use writ_domain::connection::{Integration, built_in};

use super::revision::Revision;
use super::setting::Setting;
use crate::Result;
use crate::ports::{Handle, Slot};

/// An integration, with the handle of its client secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredIntegration {
    pub id: String,
    pub integration: Integration,
    pub client_secret: Option<Handle>,
    /// True of one that is built in and has not been declared, which is never stored.
    #[serde(skip)]
    pub built_in: bool,
}

impl Setting for StoredIntegration {
    const KIND: &'static str = "integration";

    fn name(&self) -> String {
        self.id.clone()
    }
}

/// An integration, without its client secret.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct IntegrationSummary {
    pub id: String,
    #[serde(flatten)]
    pub integration: Integration,
    pub has_client_secret: bool,
    /// Whether it is as Writ ships it.
    pub built_in: bool,
}

impl From<&StoredIntegration> for IntegrationSummary {
    fn from(stored: &StoredIntegration) -> Self {
        let StoredIntegration { id, integration, client_secret, built_in } = stored.clone();
        Self { id, integration, has_client_secret: client_secret.is_some(), built_in }
    }
}

/// Integrations by id.
pub(crate) type Integrations = BTreeMap<String, StoredIntegration>;

impl Revision {
    /// The built-in integrations, with the declared ones laid over them.
    pub(crate) async fn integrations(&self) -> Result<Arc<Integrations>> {
        self.derived("", async {
            let shipped = built_in().map(|(id, integration)| StoredIntegration {
                id: id.to_owned(),
                integration,
                client_secret: None,
                built_in: true,
            });
            let all = shipped.chain(self.read_under("").await?);
            Ok(all.map(|stored| (stored.id.clone(), stored)).collect())
        })
        .await
    }

    /// Where the vault keeps an integration's client secret. No secret's name holds a slash.
    pub(crate) fn client_secret_slot(&self, integration: &str) -> Slot {
        self.slot(&format!("oauth/{integration}"))
    }
}
