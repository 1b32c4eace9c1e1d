//! Declaring integrations. A client secret is write-only, as any secret is.

use std::sync::Arc;

use writ_domain::change::{Edit, Item, Kind, NamedIntegration, SecretEdit, Target};
use writ_domain::connection::{Discovery, IntegrationWrite, integration_id};

use super::draft::Draft;
use super::planner::{GivenSecret, Planner};
use super::publisher::Publisher;
use crate::config::{IntegrationSummary, StoredIntegration};
use crate::connections::Discoverer;
use crate::identity::{Permit, can};
use crate::ports::Outbound;
use crate::{Error, Result};

/// Manages an environment's integrations.
pub struct Integrations {
    publisher: Arc<Publisher>,
    planner: Arc<Planner>,
    discoverer: Discoverer,
}

impl Integrations {
    pub(crate) fn new(
        publisher: &Arc<Publisher>,
        planner: &Arc<Planner>,
        outbound: &Arc<dyn Outbound>,
    ) -> Self {
        let discoverer = Discoverer(outbound.clone());
        Self { publisher: publisher.clone(), planner: planner.clone(), discoverer }
    }

    /// Declares an integration, or replaces the one that has this id.
    #[crate::boxed]
    pub async fn put(
        &self,
        caller: &Permit<can::WriteSecrets>,
        id: &str,
        write: &IntegrationWrite,
    ) -> Result<IntegrationSummary> {
        let change = |draft: Draft| async move {
            let named = NamedIntegration { id: id.to_owned(), terms: write.integration.clone() };
            let (secret, given) = match &write.client_secret {
                None => (SecretEdit::Kept, None),
                Some(None) => (SecretEdit::Removed, None),
                Some(Some(value)) => (SecretEdit::Given, Some(GivenSecret::Value(value))),
            };
            let edit = Edit { secret, ..Edit::put(Target::Named, Item::Integration(named.into())) };
            self.planner.make(&draft, caller.principal(), edit, given).await?;
            Ok(IntegrationSummary::from(&*draft.existing::<StoredIntegration>(id).await?))
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Declares the integration that a hosted MCP server describes, with a client that is registered there.
    #[crate::boxed]
    pub async fn discover(
        &self,
        caller: &Permit<can::WriteSecrets>,
        id: &str,
        wanted: &Discovery,
    ) -> Result<IntegrationSummary> {
        integration_id(id.into()).map_err(|faults| faults.under("id"))?;
        let write = self.discoverer.discover(&caller.revision, id, wanted, caller.deadline).await?;
        self.put(caller, id, &write).await
    }

    /// Lists the built-in and the declared integrations, by id.
    #[crate::boxed]
    pub async fn list(&self, caller: &Permit<can::ReadSecrets>) -> Result<Vec<IntegrationSummary>> {
        Ok(caller.revision.integrations().await?.values().map(Into::into).collect())
    }

    /// Reads one integration.
    #[crate::boxed]
    pub async fn get(
        &self,
        caller: &Permit<can::ReadSecrets>,
        id: &str,
    ) -> Result<IntegrationSummary> {
        let all = caller.revision.integrations().await?;
        all.get(id).map(Into::into).ok_or_else(|| Error::not_found("integration", id))
    }

    /// Deletes an integration. A built-in one goes back to how it was shipped. The connections of
    /// any other stay, and are of no use until it is declared again.
    #[crate::boxed]
    pub async fn delete(&self, caller: &Permit<can::WriteSecrets>, id: &str) -> Result<()> {
        let change = |draft: Draft| async move {
            let stored = draft.get::<StoredIntegration>(id).await?;
            stored.ok_or_else(|| Error::not_found("declared integration", id))?;
            let edit = Edit::remove(Kind::Integration, id);
            self.planner.make(&draft, caller.principal(), edit, None).await.map(drop)
        };
        self.publisher.publish(&**caller, change).await
    }
}
