//! API keys as they are stored. A revoked key's record is gone; the audit log remembers it.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use writ_domain::access::{ApiKey, Principal};
use writ_domain::digest::Digest;
use writ_domain::id::KeyId;

use super::revision::Revision;
use super::setting::Setting;
use crate::Result;

/// A key's rights, and the digest by which it is recognised.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredKey {
    pub key: ApiKey,
    /// The digest of the bearer text, which is kept nowhere.
    pub digest: Digest,
    #[serde(skip)]
    principal: OnceLock<Arc<Principal>>,
}

impl StoredKey {
    pub fn new(key: ApiKey, bearer: &str) -> Self {
        Self { key, digest: Digest::of(bearer), principal: OnceLock::new() }
    }

    /// Who acts with this key.
    pub fn principal(&self) -> Arc<Principal> {
        self.principal.get_or_init(|| Arc::new(Principal::from(&self.key))).clone()
    }
}

impl Setting for StoredKey {
    const KIND: &'static str = "key";
    const KEEPS_PAST: bool = false;

    fn name(&self) -> String {
        self.key.id.to_string()
    }
}

impl Revision {
    /// Finds a key, unless it has been revoked. One that is newer than this revision is found all
    /// the same, since a miss reads the store.
    pub(crate) async fn key(&self, id: KeyId) -> Result<Option<Arc<StoredKey>>> {
        self.get(&id.to_string()).await
    }
}
