//! Webhooks as they are stored: a handle stands in for the URL and signing key.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use writ_domain::event::EventType;
use writ_domain::webhook::Webhook;

use super::revision::Revision;
use super::setting::Setting;
use crate::ports::{Handle, Slot};
use crate::{Error, Result};

/// A webhook's description, and the handle of its URL and signing key.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredWebhook {
    pub webhook: Webhook,
    pub handle: Handle,
}

impl Setting for StoredWebhook {
    const KIND: &'static str = "webhook";

    fn name(&self) -> String {
        self.webhook.id.to_string()
    }
}

impl Revision {
    /// Reads all the webhooks.
    pub(crate) async fn webhooks(&self) -> Result<Arc<Vec<StoredWebhook>>> {
        let all = self.all::<StoredWebhook>().await?;
        let kinds = || all.iter().flat_map(|stored| &stored.webhook.events).copied().collect();
        self.wanted_events.get_or_init(kinds);
        Ok(all)
    }

    /// Whether a webhook may take events of this kind. It reads nothing, so every call can ask.
    pub(crate) fn may_announce(&self, kind: EventType) -> bool {
        self.wanted_events.get().is_none_or(|wanted| wanted.contains(kind))
    }

    /// Finds a webhook by id or name.
    pub(crate) async fn webhook(&self, reference: &str) -> Result<StoredWebhook> {
        let all = self.all::<StoredWebhook>().await?;
        let mut named = all.iter().filter(|stored| {
            reference.parse() == Ok(stored.webhook.id) || stored.webhook.name == reference
        });
        match (named.next(), named.next()) {
            (Some(only), None) => Ok(only.clone()),
            (None, _) => Err(Error::not_found("webhook", reference)),
            _ => Err(Error::Conflict(format!(
                "Several webhooks are named \"{reference}\"; use an id."
            ))),
        }
    }

    /// Where the vault keeps a webhook's URL and signing key.
    pub(crate) fn webhook_slot(&self, webhook: &Webhook) -> Slot {
        self.slot(&format!("webhook/{}", webhook.id))
    }
}
