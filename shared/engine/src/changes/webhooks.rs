//! Making, listing and deleting webhooks. No use case returns a URL.

use std::sync::{Arc, OnceLock};

use writ_domain::change::{Edit, Item, Kind, SecretEdit, Target};
use writ_domain::fault::Faults;
use writ_domain::webhook::{NewWebhook, Receiver, Webhook};

use super::draft::Draft;
use super::planner::{GivenSecret, Planner};
use super::publisher::Publisher;
use crate::Result;
use crate::config::StoredWebhook;
use crate::identity::{Permit, can};
use crate::runtime::Clock;

/// Manages an environment's webhooks.
pub struct Webhooks {
    publisher: Arc<Publisher>,
    planner: Arc<Planner>,
    clock: Arc<Clock>,
}

impl Webhooks {
    pub(crate) fn new(
        publisher: &Arc<Publisher>,
        planner: &Arc<Planner>,
        clock: &Arc<Clock>,
    ) -> Self {
        Self { publisher: publisher.clone(), planner: planner.clone(), clock: clock.clone() }
    }

    /// Makes a webhook, and gives it with its signing key. A repeat under one idempotency key has none.
    #[crate::boxed]
    pub async fn create(
        &self,
        caller: &Permit<can::ManageWebhooks>,
        wanted: NewWebhook,
    ) -> Result<(Webhook, Option<String>)> {
        let egress = &caller.revision.settings.egress;
        egress.check_transport(&wanted.url).map_err(|error| Faults::from(error).under("url"))?;
        let receiver =
            Receiver::new(wanted.url.clone(), [self.clock.random(), self.clock.random()]);
        let (wanted, secret, drafted) = (&wanted, &receiver.to_secret(), &OnceLock::new());
        let change = |draft: Draft| async move {
            let edit = Edit {
                secret: SecretEdit::Given,
                host: Some(wanted.host().to_owned()),
                ..Edit::put(Target::New, Item::Webhook(wanted.terms()))
            };
            let id = self
                .planner
                .make(&draft, caller.principal(), edit, Some(GivenSecret::Value(secret)))
                .await?;
            let webhook =
                draft.existing::<StoredWebhook>(&id.unwrap_or_default()).await?.webhook.clone();
            drafted.get_or_init(|| webhook.id);
            Ok(webhook)
        };
        let made: Webhook = self.publisher.publish(&**caller, change).await?;
        let signing_key = (drafted.get() == Some(&made.id)).then(|| receiver.signing_key());
        Ok((made, signing_key))
    }

    /// Lists the webhooks, oldest first.
    #[crate::boxed]
    pub async fn list(caller: &Permit<can::ManageWebhooks>) -> Result<Vec<Webhook>> {
        let all = caller.revision.all::<StoredWebhook>().await?;
        Ok(all.iter().map(|stored| stored.webhook.clone()).collect())
    }

    /// Reads one webhook by id or name.
    #[crate::boxed]
    pub async fn get(caller: &Permit<can::ManageWebhooks>, reference: &str) -> Result<Webhook> {
        Ok(caller.revision.webhook(reference).await?.webhook)
    }

    /// Deletes a webhook. It is told of that, whichever events it takes. Others that it has not had
    /// are dropped.
    #[crate::boxed]
    pub async fn delete(
        &self,
        caller: &Permit<can::ManageWebhooks>,
        reference: &str,
    ) -> Result<()> {
        let change = |draft: Draft| async move {
            let edit =
                Edit::remove(Kind::Webhook, draft.revision.webhook(reference).await?.webhook.id);
            self.planner.make(&draft, caller.principal(), edit, None).await.map(drop)
        };
        self.publisher.publish(&**caller, change).await
    }
}
