//! Declaring integrations. A client secret is write-only, as any secret is.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use writ_domain::access::Scope;
use writ_domain::connection::{Integration, IntegrationWrite, OAuth, built_in};
use writ_domain::fault::Faults;

use crate::auth::Caller;
use crate::config::change::Change;
use crate::config::revision::{Revision, Setting};
use crate::ports::{Handle, Slot};
use crate::{Engine, Error, Result};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredIntegration {
    pub id: String,
    pub integration: Integration,
    pub client_secret: Option<Handle>,
    /// True of one that is built in and has not been declared, which is never stored.
    #[serde(skip)]
    built_in: bool,
}

impl Setting for StoredIntegration {
    const KIND: &'static str = "integration";

    fn name(&self) -> String {
        self.id.clone()
    }
}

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

    /// No secret's name holds a slash.
    pub(super) fn client_secret_slot(&self, integration: &str) -> Slot {
        self.slot(&format!("oauth/{integration}"))
    }
}

impl Engine {
    pub async fn put_integration(
        &self,
        caller: &Caller,
        id: &str,
        body: Value,
    ) -> Result<IntegrationSummary> {
        caller.require(Scope::SECRETS_WRITE)?;
        let write = &IntegrationWrite::parse(id, body)?;
        self.check_endpoints(&write.integration)?;
        self.configure(caller, |change| async move {
            let current = change.get::<StoredIntegration>(id).await?;
            let client_secret =
                self.next_client_secret(&change, id, current.as_deref(), write).await?;
            let stored = StoredIntegration {
                id: id.to_owned(),
                integration: write.integration.clone(),
                client_secret,
                built_in: false,
            };
            let summary = IntegrationSummary::from(&stored);
            if current.as_deref() != Some(&stored) {
                let event =
                    if current.is_some() { "integration.updated" } else { "integration.created" };
                change.put(&stored);
                change.audit(event, id, &summary);
            }
            Ok(summary)
        })
        .await
    }

    /// A secret that is left out is kept, but only for the client that it was given for.
    async fn next_client_secret(
        &self,
        change: &Change,
        id: &str,
        current: Option<&StoredIntegration>,
        write: &IntegrationWrite,
    ) -> Result<Option<Handle>> {
        let previous = current.and_then(|stored| stored.client_secret.as_ref());
        let is_same_client =
            current.is_some_and(|old| write.integration.has_client_of(&old.integration));
        match (&write.client_secret, previous) {
            (Some(Some(value)), _) => {
                let slot = change.revision.client_secret_slot(id);
                self.keep_value(change, &slot, previous, value).await.map(Some)
            }
            (_, None) => Ok(None),
            (Some(None), Some(handle)) => {
                change.discard(handle);
                Ok(None)
            }
            (None, Some(handle)) if is_same_client => Ok(Some(handle.clone())),
            (None, Some(_)) => Err(Error::invalid(
                "oauth.clientSecret",
                "must be given again, or null, when the client or where it signs in changes",
            )),
        }
    }

    pub async fn integrations(&self, caller: &Caller) -> Result<Vec<IntegrationSummary>> {
        caller.require(Scope::SECRETS_READ)?;
        Ok(caller.revision.integrations().await?.values().map(Into::into).collect())
    }

    pub async fn integration(&self, caller: &Caller, id: &str) -> Result<IntegrationSummary> {
        caller.require(Scope::SECRETS_READ)?;
        let all = caller.revision.integrations().await?;
        all.get(id).map(Into::into).ok_or_else(|| Error::not_found("integration", id))
    }

    /// A built-in integration goes back to how it was shipped. The connections of any other stay,
    /// and are of no use until it is declared again.
    pub async fn delete_integration(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Scope::SECRETS_WRITE)?;
        self.configure(caller, |change| async move {
            let stored = change.get::<StoredIntegration>(id).await?;
            let stored = stored.ok_or_else(|| Error::not_found("declared integration", id))?;
            change.delete::<StoredIntegration>(id);
            change.audit("integration.deleted", id, &IntegrationSummary::from(&*stored));
            if let Some(handle) = &stored.client_secret {
                change.discard(handle);
            }
            Ok(())
        })
        .await
    }

    /// A URL on the account's own host is checked when it is used.
    fn check_endpoints(&self, integration: &Integration) -> Result<(), Faults> {
        let Some(oauth) = &integration.oauth else { return Ok(()) };
        let mut faults = Faults::default();
        for (field, url) in
            [("oauth.authorizeUrl", &oauth.authorize_url), ("oauth.tokenUrl", &oauth.token_url)]
        {
            if let Some(Err(why)) = OAuth::endpoint(url, None).map(|url| self.check_transport(&url))
            {
                faults.add(field, why);
            }
        }
        faults.or(())
    }
}
