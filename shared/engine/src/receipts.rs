//! Signing receipts, and publishing the keys that check them.

use std::sync::Arc;
use std::time::Duration;

use writ_domain::invocation::{Input, Invocation};
use writ_domain::receipt::{Claims, KeySet, Signer};

use crate::Result;
use crate::config::Revision;
use crate::ports::{Condition, Key, Range, SystemKey, Vault, Write};
use crate::runtime::Deadline;
use crate::runtime::workload::offload;
use crate::secrets::CachedKey;
use crate::storage::{Storage, layout, record};

/// How long a process goes on signing with a key that has been replaced.
const KEY_CACHE_TIME: Duration = Duration::from_mins(5);
/// A settlement waits no longer than this for the key; a worker can sign it later.
const KEY_TIMEOUT: Duration = Duration::from_secs(1);

/// Signs receipts, in the processes that may read the signing key.
pub struct Receipts {
    storage: Arc<Storage>,
    key: CachedKey<Signer>,
}

impl Receipts {
    pub(crate) fn new(storage: &Arc<Storage>, vault: &Arc<dyn Vault>) -> Self {
        Self {
            storage: storage.clone(),
            key: CachedKey::new(vault, SystemKey::Signing, KEY_CACHE_TIME),
        }
    }

    /// Lists every key that has ever signed, so that old receipts still verify.
    #[crate::boxed]
    pub async fn public_keys(&self) -> Result<KeySet> {
        Ok(KeySet {
            keys: self.storage.scan(Range::first(layout::PUBLIC_KEYS, 0), record::decode).await?,
        })
    }

    /// Gives a call the receipt that it is owed, if this process can. If not, the call stays due.
    pub(crate) async fn sign(&self, revision: &Revision, record: &mut Invocation, input: &Input) {
        if !record.owes_receipt() || !self.key.is_granted() {
            return;
        }
        let signer = match self.key.cached() {
            Some(signer) => Some(signer),
            None => Deadline::after(KEY_TIMEOUT).wait_for(self.signer()).await.and_then(Result::ok),
        };
        if let Some(signer) = signer {
            let claims =
                || Claims::of(record, input, &revision.environment, revision.head.hash.clone());
            let claims = offload(input.size(), claims).await;
            record.attach_receipt(signer.sign(&claims));
        }
    }

    /// Reads the signing key and publishes its public half, if this process may read it.
    pub(crate) async fn load_key(&self) -> Result<()> {
        if self.key.is_granted() {
            self.signer().await?;
        }
        Ok(())
    }

    /// The present key. Its public half is in the store before it signs anything.
    #[crate::boxed]
    async fn signer(&self) -> Result<Arc<Signer>> {
        let build = |secret, before: Option<Arc<Signer>>| async move {
            let signer = Signer::new(&secret);
            let public = signer.public_key();
            if before.is_none_or(|known| known.public_key() != public) {
                let key = Key::new(layout::PUBLIC_KEYS, public.kid.as_str());
                let put = Write::Put(record::put(key, public, Condition::Absent));
                self.storage
                    .commit(vec![put], Deadline::after(KEY_TIMEOUT))
                    .await?
                    .or_done_elsewhere();
            }
            Ok(signer)
        };
        self.key.get(build).await
    }
}
