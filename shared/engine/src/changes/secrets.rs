//! Storing and deleting secrets. No use case returns a value.

use std::sync::Arc;

use writ_domain::action::{SecretUse, Server};
use writ_domain::secret::{Secret, SecretName, SecretWrite};

use super::draft::Draft;
use super::publisher::Publisher;
use crate::config::{Revision, StoredSecret};
use crate::identity::{Permit, can};
use crate::runtime::Clock;
use crate::{Error, Result};

/// Manages an environment's secrets.
pub struct SecretAdmin {
    publisher: Arc<Publisher>,
    clock: Arc<Clock>,
}

impl SecretAdmin {
    pub(crate) fn new(publisher: &Arc<Publisher>, clock: &Arc<Clock>) -> Self {
        Self { publisher: publisher.clone(), clock: clock.clone() }
    }

    /// Stores or rotates a secret.
    #[crate::boxed]
    pub async fn put(
        &self,
        caller: &Permit<can::WriteSecrets>,
        name: &SecretName,
        write: &SecretWrite,
    ) -> Result<Secret> {
        let name = name.as_str();
        let change = |draft: Draft| async move {
            let current = draft.get::<StoredSecret>(name).await?;
            let before = current.as_ref().map(|stored| &stored.secret);
            let mut secret = write.apply(name, before, self.clock.now());
            if !secret.is_pinned() {
                secret.pin(&current_uses(&draft.revision).await?);
            }
            let previous = current.as_ref().map(|stored| &stored.handle);
            let handle =
                draft.store_secret(&draft.revision.slot(name), previous, &write.value).await?;
            let event = if current.is_some() { "secret.rotated" } else { "secret.created" };
            draft.show_before(&before);
            draft.audit(event, name, &secret);
            draft.put(&StoredSecret { secret: secret.clone(), handle });
            Ok(secret)
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Describes every secret, by name.
    #[crate::boxed]
    pub async fn list(&self, caller: &Permit<can::ReadSecrets>) -> Result<Vec<Secret>> {
        let all = caller.revision.all::<StoredSecret>().await?;
        Ok(all.iter().map(|stored| stored.secret.clone()).collect())
    }

    /// Describes one secret.
    #[crate::boxed]
    pub async fn get(&self, caller: &Permit<can::ReadSecrets>, name: &str) -> Result<Secret> {
        let stored = caller.revision.get::<StoredSecret>(name).await?;
        Ok(stored.ok_or_else(|| Error::not_found("secret", name))?.secret.clone())
    }

    /// Deletes a secret, even while actions use it, so that a leaked one can be cut off at once.
    #[crate::boxed]
    pub async fn delete(&self, caller: &Permit<can::WriteSecrets>, name: &str) -> Result<()> {
        let change = |draft: Draft| async move {
            let stored = draft.get::<StoredSecret>(name).await?;
            let stored = stored.ok_or_else(|| Error::not_found("secret", name))?;
            draft.exempt();
            draft.delete::<StoredSecret>(name);
            draft.audit("secret.deleted", name, &stored.secret);
            draft.discard_secret(&stored.handle);
            Ok(())
        };
        self.publisher.publish(&**caller, change).await
    }
}

/// Where the environment's actions and servers put their secrets.
async fn current_uses(revision: &Revision) -> Result<Vec<SecretUse>> {
    let (actions, origins) = (revision.actions().await?, &revision.settings.provider_urls);
    let live = actions.iter().filter(|action| !action.archived);
    let of_actions = live.flat_map(|action| action.definition.spec.uses(origins).secrets);
    Ok(of_actions.chain(revision.all().await?.iter().flat_map(Server::secret_uses)).collect())
}
