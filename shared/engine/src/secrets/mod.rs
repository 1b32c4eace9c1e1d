//! The vault's values: secrets that users store, and the deployment's own keys.

mod privacy_keys;
mod sealer;
mod system_key;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
pub(crate) use privacy_keys::PrivacyKeys;
pub(crate) use sealer::Sealer;
use secrecy::{ExposeSecret, SecretString};
pub(crate) use system_key::CachedKey;
use writ_domain::redact::Redactor;
use writ_domain::sizes;

use crate::ports::{Handle, Slot, Vault, VaultError};
use crate::{Error, Result};

/// A secret's value, and what strikes it from replies.
pub(crate) struct Revealed {
    handle: Handle,
    pub value: SecretString,
    pub redactor: Arc<Redactor>,
}

/// A value that has just been put in the vault.
pub(crate) enum Stored {
    /// It stands alone, so it can be discarded if nothing comes to refer to it.
    New(Handle),
    /// It is kept with the value that it replaces, which discarding it would take along.
    Replacement(Handle),
}

/// Stores, reveals and discards secret values.
pub(crate) struct Secrets {
    vault: Arc<dyn Vault>,
    /// The value that each secret had when it was last used. A handle names one value for good, so
    /// a warm call never asks the vault.
    revealed: RwLock<HashMap<Slot, Arc<Revealed>>>,
}

impl Secrets {
    pub fn new(vault: &Arc<dyn Vault>) -> Self {
        Self { vault: vault.clone(), revealed: RwLock::default() }
    }

    /// Reads the value behind a handle, or `None` if the vault has lost it.
    pub async fn reveal(&self, slot: Slot, handle: &Handle) -> Result<Option<Arc<Revealed>>> {
        if let Some(known) = self.revealed.read().get(&slot).filter(|known| known.handle == *handle)
        {
            return Ok(Some(known.clone()));
        }
        let value = match self.vault.reveal(&slot, handle).await {
            Ok(value) => value,
            Err(VaultError::Missing) => return Ok(None),
            Err(VaultError::Unavailable(error)) => return Err(error.into()),
        };
        let redactor = Arc::new(Redactor::new(&value));
        let revealed = Arc::new(Revealed { handle: handle.clone(), redactor, value });
        self.revealed.write().insert(slot, revealed.clone());
        Ok(Some(revealed))
    }

    /// Puts a value in the vault, in place of `previous` if there is one.
    pub async fn store(
        &self,
        slot: &Slot,
        previous: Option<&Handle>,
        value: &SecretString,
    ) -> Result<Stored> {
        sizes::check("secret", value.expose_secret().len(), sizes::SECRET)?;
        let unavailable = |error: VaultError| Error::unavailable(error.to_string());
        if previous.is_some() {
            match self.vault.keep(slot, previous, value).await {
                // Deleted meanwhile, or behind Writ's back: a value of its own repairs that.
                Err(VaultError::Missing) => {}
                kept => return kept.map(Stored::Replacement).map_err(unavailable),
            }
        }
        self.vault.keep(slot, None, value).await.map(Stored::New).map_err(unavailable)
    }

    /// Has the vault forget values that nothing refers to. A failure only leaves one behind.
    pub async fn discard(&self, handles: &[Handle]) {
        for handle in handles {
            if let Err(VaultError::Unavailable(error)) = self.vault.discard(handle).await {
                tracing::warn!(%error, "a deleted secret's value is still in the vault");
            }
        }
    }
}
