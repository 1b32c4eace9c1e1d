//! Making and revoking keys. A revoked key's record is gone; the audit log remembers it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use writ_domain::access::{ApiKey, Bearer, DEFAULT_ENVIRONMENT, NewKey};
use writ_domain::digest::Digest;
use writ_domain::fields::Read;
use writ_domain::id::KeyId;

use super::revision::{Revision, Setting};
use crate::auth::Root;
use crate::storage::scan::side_by_side;
use crate::{Engine, Error, Result};

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredKey {
    pub key: ApiKey,
    /// Of the bearer text, which is kept nowhere.
    pub digest: Digest,
}

impl Setting for StoredKey {
    const KIND: &'static str = "key";

    fn name(&self) -> String {
        self.key.id.to_string()
    }
}

impl Revision {
    /// `None` once the key is revoked.
    pub(crate) async fn key(&self, id: KeyId) -> Result<Option<Arc<StoredKey>>> {
        self.get(&id.to_string()).await
    }
}

impl Engine {
    /// The key and its bearer text. A repeat under one `Idempotency-Key` has no text, since none is stored.
    pub async fn create_key(&self, root: &Root, body: Value) -> Result<(ApiKey, Option<String>)> {
        let wanted = NewKey::from_value(body)?;
        if wanted.expires_at.is_some_and(|end| end <= self.now()) {
            return Err(Error::invalid("expiresAt", "must be in the future"));
        }
        let environment = self
            .environment_named(wanted.environment.as_deref().unwrap_or(DEFAULT_ENVIRONMENT))
            .await?;
        let key = wanted.grant(self.new_id(), environment);
        let bearer = Bearer::mint(&key, self.ports.clock.random());
        let stored = &StoredKey { digest: Digest::of(&bearer), key };
        let made: ApiKey = self
            .configure(root.in_environment(environment), |change| async move {
                change.put(stored);
                change.audit("key.created", &stored.key.name, &stored.key);
                Ok(stored.key.clone())
            })
            .await?;
        let bearer = (made.id == stored.key.id).then_some(bearer);
        Ok((made, bearer))
    }

    /// The keys of one environment or of all, oldest first.
    pub async fn keys(&self, _: &Root, environment: Option<&str>) -> Result<Vec<ApiKey>> {
        let names = match environment {
            Some(reference) => vec![self.environment_named(reference).await?.to_owned()],
            None => self.environment_names().await?,
        };
        let read =
            |name: String| async move { self.revision(&name).await?.all::<StoredKey>().await };
        let lists = side_by_side(names.into_iter().map(read).collect()).await?;
        let mut keys: Vec<_> =
            lists.iter().flat_map(|list| list.iter()).map(|stored| stored.key.clone()).collect();
        keys.sort_by_key(|key| key.id);
        Ok(keys)
    }

    pub async fn revoke_key(&self, root: &Root, id: &str) -> Result<()> {
        let keys = self.keys(root, None).await?;
        let key = keys.iter().find(|key| id.parse() == Ok(key.id));
        // With no such key, a repeat of an earlier revocation may still have its answer.
        let environment = key.map_or(DEFAULT_ENVIRONMENT, |key| &key.environment);
        self.configure(root.in_environment(environment), |change| async move {
            let missing = || Error::NotFound(format!("There is no key \"{id:.128}\"."));
            let stored = change.get::<StoredKey>(id).await?.ok_or_else(missing)?;
            change.delete::<StoredKey>(id);
            change.audit("key.revoked", &stored.key.name, &stored.key);
            Ok(())
        })
        .await
    }
}
