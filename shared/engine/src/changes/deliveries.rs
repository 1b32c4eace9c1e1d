//! A webhook's failed deliveries, for whoever manages webhooks. Sending one again changes no
//! configuration, and tells its receiver nothing that was not meant for it.

use std::sync::Arc;

use crate::base::Base;
use crate::identity::{Permit, can};
use crate::outbox::{Delivery, Outbox};
use crate::storage::{Page, PageRequest};
use crate::{Error, Result};

/// Lists failed deliveries, and sends them again.
pub struct FailedDeliveries {
    outbox: Arc<Outbox>,
}

impl FailedDeliveries {
    pub(crate) fn new(base: &Base) -> Self {
        Self { outbox: base.outbox.clone() }
    }

    /// Lists the events that a webhook was sent and has not taken, newest first.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::ManageWebhooks>,
        webhook: &str,
        page: &PageRequest,
    ) -> Result<Page<Delivery>> {
        self.outbox.failed(caller.revision.webhook(webhook).await?.webhook.id, page).await
    }

    /// Sends one of them again now, under its own id.
    #[crate::boxed]
    pub async fn resend(
        &self,
        caller: &Permit<can::ManageWebhooks>,
        webhook: &str,
        event: &str,
    ) -> Result<Delivery> {
        let webhook = caller.revision.webhook(webhook).await?.webhook.id;
        let missing = || Error::not_found("failed delivery", event);
        let id = event.parse().map_err(|_| missing())?;
        self.outbox.resend(caller.environment(), webhook, id).await?.ok_or_else(missing)
    }

    /// Sends one page of them again now, and gives that page.
    #[crate::boxed]
    pub async fn resend_page(
        &self,
        caller: &Permit<can::ManageWebhooks>,
        webhook: &str,
        page: &PageRequest,
    ) -> Result<Page<Delivery>> {
        let webhook = caller.revision.webhook(webhook).await?.webhook.id;
        let resend =
            |failed: Delivery| self.outbox.resend(caller.environment(), webhook, failed.id);
        let Page { items, limit, next } =
            self.outbox.failed(webhook, page).await?.then(resend).await?;
        let items = items.into_iter().filter_map(|(cursor, resent)| Some((cursor, resent?)));
        Ok(Page { items: items.collect(), limit, next })
    }
}
