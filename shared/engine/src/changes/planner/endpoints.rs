//! Drafting the steps of integrations and webhooks, each of which may have a value in the vault.

use secrecy::SecretString;
use writ_domain::change::{Item, PlannedStep, SecretEdit, Verb};
use writ_domain::event::Event;

use super::drafting::Drafting;
use crate::config::{IntegrationSummary, Setting, StoredIntegration, StoredWebhook};
use crate::outbox::Outbox;
use crate::ports::{Handle, Slot};
use crate::{Error, Result};

/// The secret of the one step that is given a new one.
#[derive(Clone, Copy)]
pub(crate) enum GivenSecret<'a> {
    Value(&'a SecretString),
    /// It was put in the vault when the change was proposed.
    Held(&'a Handle),
}

impl Drafting<'_> {
    pub(super) async fn integrations(
        &self,
        steps: &[PlannedStep],
        given: Option<GivenSecret<'_>>,
    ) -> Result<Vec<String>> {
        let (draft, mut ids) = (self.draft, Vec::new());
        for step in steps {
            let Item::Integration(new) = &step.item else { continue };
            let (id, before) = (&new.id, draft.get::<StoredIntegration>(&new.id).await?);
            let previous = before.as_ref().and_then(|stored| stored.client_secret.as_ref());
            let client_secret = match step.secret {
                SecretEdit::Given => {
                    Some(self.place(&draft.revision.client_secret_slot(id), previous, given).await?)
                }
                SecretEdit::Kept | SecretEdit::Removed => previous.cloned(),
            };
            let is_dropped = step.verb == Verb::Remove || step.secret == SecretEdit::Removed;
            if let Some(handle) = previous.filter(|_| is_dropped) {
                draft.discard_secret(handle);
            }
            let stored = StoredIntegration {
                id: id.clone(),
                integration: new.terms.clone(),
                client_secret: client_secret.filter(|_| step.secret != SecretEdit::Removed),
                built_in: false,
            };
            let event = self.put_or_delete(step.verb, &stored);
            draft.audit(&event, id, &IntegrationSummary::from(&stored));
            ids.push(id.clone());
        }
        Ok(ids)
    }

    /// Drafts the steps of webhooks. A deleted one is told of that, whichever events it takes.
    pub(super) async fn webhooks(
        &self,
        steps: &[PlannedStep],
        given: Option<GivenSecret<'_>>,
        outbox: &Outbox,
    ) -> Result<Vec<String>> {
        let (draft, mut ids) = (self.draft, Vec::new());
        for step in steps {
            let Item::Webhook(terms) = &step.item else { continue };
            let (event, stored) = match step.id() {
                None => {
                    let webhook = terms
                        .clone()
                        .describe(draft.new_id(), step.host.clone().unwrap_or_default());
                    let handle =
                        self.place(&draft.revision.webhook_slot(&webhook), None, given).await?;
                    ("webhook.created", StoredWebhook { webhook, handle })
                }
                Some(id) => {
                    let StoredWebhook { webhook, handle } =
                        StoredWebhook::clone(&*draft.existing(id).await?);
                    let event = if step.verb == Verb::Remove {
                        "webhook.deleted"
                    } else {
                        "webhook.updated"
                    };
                    (
                        event,
                        StoredWebhook {
                            webhook: terms.clone().describe(webhook.id, webhook.host),
                            handle,
                        },
                    )
                }
            };
            draft.audit(event, &terms.name, &stored.webhook);
            ids.push(stored.name());
            if step.verb == Verb::Remove {
                draft.delete::<StoredWebhook>(&stored.name());
                let event = Event::configured(self.author, &format!("{event} {}", terms.name));
                draft.write(outbox.announce_deletion(&draft.revision, event, stored));
            } else {
                draft.put(&stored);
            }
        }
        Ok(ids)
    }

    /// The handle of a secret that takes the place of `previous`.
    async fn place(
        &self,
        slot: &Slot,
        previous: Option<&Handle>,
        given: Option<GivenSecret<'_>>,
    ) -> Result<Handle> {
        match given.ok_or_else(|| Error::internal("a step lacks its secret"))? {
            GivenSecret::Value(value) => self.draft.store_secret(slot, previous, value).await,
            GivenSecret::Held(handle) => {
                previous.inspect(|previous| self.draft.discard_secret(previous));
                Ok(handle.clone())
            }
        }
    }
}
