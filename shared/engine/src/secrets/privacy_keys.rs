//! The keys that protect personal data in the store.
//!
//! Real values are sealed under the sealing key, which may be rotated. The key of digests must never
//! change, so it is made once and kept in the store, sealed like any other value.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use writ_domain::digest::{Digest, DigestKey};

use super::sealer::Sealer;
use crate::ports::Write;
use crate::runtime::{Clock, Deadline};
use crate::storage::{Storage, layout, record};
use crate::{Error, Result};

const DIGEST_KEY_CONTEXT: &str = "digest key";

/// The key of digests, as it is stored.
#[derive(Serialize, Deserialize)]
struct StoredKey {
    sealed: String,
    under: Digest,
}

/// The key of digests, and the sealer of the real values of masked requests.
pub(crate) struct PrivacyKeys {
    pub sealer: Arc<Sealer>,
    digests: OnceCell<DigestKey>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl PrivacyKeys {
    pub fn new(sealer: &Arc<Sealer>, storage: &Arc<Storage>, clock: &Arc<Clock>) -> Self {
        Self {
            sealer: sealer.clone(),
            digests: OnceCell::new(),
            storage: storage.clone(),
            clock: clock.clone(),
        }
    }

    /// The key of counts, repeat guards and locks. A process reads it once.
    pub async fn digests(&self) -> Result<&DigestKey> {
        match self.digests.get() {
            Some(key) => Ok(key),
            None => Box::pin(self.digests.get_or_try_init(|| self.load_digests())).await,
        }
    }

    /// Random bits for a salt.
    pub fn salt(&self) -> u128 {
        self.clock.random()
    }

    /// Reads the key of digests, or makes it. After a rotation it is sealed anew.
    async fn load_digests(&self) -> Result<DigestKey> {
        let (sealing, place, by) =
            (self.sealer.named_key().await?, layout::digest_key(), Deadline::start());
        loop {
            let (stored, stamp) = self.storage.load::<StoredKey>(&place).await?.unzip();
            let secret = match &stored {
                None => self.clock.new_token().into(),
                Some(stored) => sealing.key.open(DIGEST_KEY_CONTEXT, &stored.sealed).map_err(|_| {
                    Error::internal("the key for limits' counts and idempotency keys cannot be decrypted: put back the sealing key that was replaced")
                })?,
            };
            if stored.is_none_or(|stored| stored.under != sealing.name) {
                let sealed = sealing.key.seal(DIGEST_KEY_CONTEXT, &secret, self.clock.random());
                let stored = StoredKey { sealed, under: sealing.name.clone() };
                let put = record::put(place.clone(), &stored, record::unchanged(stamp));
                if !self.storage.commit(vec![Write::Put(put)], by).await?.is_applied() {
                    self.storage.back_off(by).await?;
                    continue;
                }
            }
            return Ok(DigestKey::new(&secret));
        }
    }
}
