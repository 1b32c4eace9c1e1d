//! Issuers as they are stored.
//!
//! An issuer belongs to the whole deployment. What it grants in an environment is also a setting of
//! that environment, so that a change to it takes effect at once and costs a request no read.

use serde::{Deserialize, Serialize};
use writ_domain::access::DEFAULT_ENVIRONMENT;
use writ_domain::id::IssuerId;
use writ_domain::issuer::{Issuer, IssuerAccess, issuer_name};

use super::setting::Setting;
use crate::Result;
use crate::ports::{Handle, Key, Range, Slot};
use crate::storage::{Storage, layout, record};

/// An issuer, and where its client's secret is kept.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredIssuer {
    pub name: String,
    pub id: IssuerId,
    pub issuer: Issuer,
    pub client_secret: Option<Handle>,
}

impl StoredIssuer {
    /// Reads one issuer.
    pub async fn load(storage: &Storage, name: &str) -> Result<Option<Self>> {
        if issuer_name(name.into()).is_err() {
            return Ok(None);
        }
        Ok(storage.load(&Self::key(name)).await?.map(|(stored, _)| stored))
    }

    /// Reads every issuer, in the order of their names.
    pub async fn all(storage: &Storage) -> Result<Vec<Self>> {
        storage.scan(Range::first(layout::ISSUERS, 0), record::decode).await
    }

    /// Where an issuer is stored.
    pub fn key(name: &str) -> Key {
        Key::new(layout::ISSUERS, name)
    }

    /// Where the vault keeps an issuer's client secret.
    pub fn slot(name: &str) -> Slot {
        Slot { environment: DEFAULT_ENVIRONMENT.into(), name: format!("issuer/{name}") }
    }

    /// What it grants in one environment, if anything.
    pub fn access(&self, environment: &str) -> Option<IssuerAccess> {
        IssuerAccess::of(&self.name, self.id, &self.issuer, environment)
    }
}

impl Setting for IssuerAccess {
    const KIND: &'static str = "issuer-access";
    const KEEPS_PAST: bool = false;

    fn name(&self) -> String {
        self.name.clone()
    }
}
