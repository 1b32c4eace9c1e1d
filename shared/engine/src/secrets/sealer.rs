//! Encrypting values under one of the deployment's own keys.

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use writ_domain::digest::Digest;
use writ_domain::json;
use writ_domain::seal::SealingKey;

use super::system_key::CachedKey;
use crate::Result;
use crate::ports::{SEALING_KEY_CACHE_TIME, SystemKey, Vault};
use crate::runtime::Clock;
use crate::runtime::workload::offload;

/// Encrypts and decrypts under a system key, and takes up a new one when it is rotated.
pub(crate) struct Sealer {
    key: CachedKey<NamedKey>,
    clock: Arc<Clock>,
}

/// A key, and a name that tells it from the one that it replaced.
pub(super) struct NamedKey {
    pub key: Arc<SealingKey>,
    pub name: Digest,
}

impl Sealer {
    /// A sealer that reads `key` from the vault when it first needs it.
    pub fn new(vault: &Arc<dyn Vault>, key: SystemKey, clock: &Arc<Clock>) -> Self {
        Self { key: CachedKey::new(vault, key, SEALING_KEY_CACHE_TIME), clock: clock.clone() }
    }

    /// Encrypts a value as JSON. It opens only with the same `context`.
    pub async fn seal(&self, context: &str, value: &(impl Serialize + Sync)) -> Result<String> {
        let (key, text) = (self.key().await?, json::to_text(value));
        let nonce = self.clock.random();
        Ok(offload(text.len(), || key.seal(context, &text.into(), nonce)).await)
    }

    /// Decrypts what [`Self::seal`] made, or gives `None` for any other text.
    pub async fn open<T>(&self, context: &str, sealed: &str) -> Result<Option<T>>
    where
        T: DeserializeOwned + Send,
    {
        let key = self.key().await?;
        let open = || serde_json::from_str(key.open(context, sealed).ok()?.expose_secret()).ok();
        Ok(offload(sealed.len(), open).await)
    }

    /// The present key, for a token or other text that is sealed as it is.
    pub async fn key(&self) -> Result<Arc<SealingKey>> {
        Ok(self.named_key().await?.key.clone())
    }

    /// The key for a token that must not be lost: the last one known, if the vault does not answer.
    /// Later keys open what it seals.
    pub async fn key_or_last(&self) -> Result<Arc<SealingKey>> {
        self.key().await.or_else(|error| self.key.last().map(|last| last.key.clone()).ok_or(error))
    }

    pub(super) async fn named_key(&self) -> Result<Arc<NamedKey>> {
        let build = |secret: SecretString, _| async move {
            let name = Digest::keyed(secret.expose_secret().as_bytes(), b"its name");
            Ok(NamedKey { key: Arc::new(SealingKey::new(&secret)), name })
        };
        self.key.get(build).await
    }
}
