//! Signing receipts, and publishing the keys that check them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use writ_domain::receipt::{Claims, KeySet, Signer};

use crate::calls::Call;
use crate::config::revision::Revision;
use crate::engine::Deadline;
use crate::ports::{Condition, Key, Range, SystemKey, Write};
use crate::storage::{layout, record, scan};
use crate::{Engine, Error, Result};

/// How long a process goes on signing with a key that has been replaced.
const REREAD_AFTER: Duration = Duration::from_mins(5);
/// A settlement waits no longer than this for the key; a worker can sign it later.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SigningKey {
    known: RwLock<Option<(Arc<Signer>, Deadline)>>,
    reading: tokio::sync::Mutex<()>,
}

impl SigningKey {
    fn fresh(&self) -> Option<Arc<Signer>> {
        self.known
            .read()
            .as_ref()
            .filter(|(_, until)| !until.left().is_zero())
            .map(|(signer, _)| signer.clone())
    }
}

impl Engine {
    /// Every key that has ever signed, so that old receipts still verify.
    pub async fn public_keys(&self) -> Result<KeySet> {
        Ok(KeySet {
            keys: scan::whole(
                &*self.ports.store,
                Range::first(layout::PUBLIC_KEYS, 0),
                record::decode,
            )
            .await?,
        })
    }

    /// Gives the call the receipt that it is owed, if this process can. If not, the call stays due.
    pub(crate) async fn sign(&self, revision: &Revision, call: &mut Call) {
        if !call.record.owes_receipt() || !self.ports.vault.holds(SystemKey::Signing) {
            return;
        }
        let signer = match self.signing_key.fresh() {
            Some(signer) => Some(signer),
            None => tokio::time::timeout(PATIENCE, Box::pin(self.signer()))
                .await
                .ok()
                .and_then(Result::ok),
        };
        let claims = Claims::of(
            &call.record,
            &call.input,
            &revision.environment,
            revision.head.hash.clone(),
        );
        call.record.receipt = signer.map(|signer| signer.sign(&claims));
    }

    /// The present key. Its public half is in the store before it signs anything.
    pub(crate) async fn signer(&self) -> Result<Arc<Signer>> {
        let _turn = self.signing_key.reading.lock().await;
        if let Some(signer) = self.signing_key.fresh() {
            return Ok(signer);
        }
        let secret = self.ports.vault.system(SystemKey::Signing).await;
        let signer = Arc::new(Signer::new(
            &secret.map_err(|error| Error::unavailable(format!("signing key: {error}")))?,
        ));
        let public = signer.public_key();
        if self
            .signing_key
            .known
            .read()
            .as_ref()
            .is_none_or(|(known, _)| known.public_key() != public)
        {
            let put = record::put(
                Key::new(layout::PUBLIC_KEYS, public.kid.as_str()),
                public,
                Condition::Absent,
            );
            // Blocked means that it is there already.
            self.commit(vec![Write::Put(put)], Deadline::after(PATIENCE)).await?.ok();
        }
        *self.signing_key.known.write() = Some((signer.clone(), Deadline::after(REREAD_AFTER)));
        Ok(signer)
    }
}
