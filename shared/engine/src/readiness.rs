//! Whether a process should be sent requests.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use writ_domain::access::DEFAULT_ENVIRONMENT;

use crate::ports::{Condition, SystemKey, Vault, Write};
use crate::runtime::Deadline;
use crate::storage::{Storage, layout, record};
use crate::{Error, Result};

const CHECK_TIMEOUT: Duration = Duration::from_secs(2);
/// Anyone may ask, so one check answers all who ask within this time.
const CACHE_TIME: Duration = Duration::from_secs(1);

/// Checks what a process needs in order to take calls.
pub struct Readiness {
    storage: Arc<Storage>,
    /// Present in a process that is the whole gateway, and so must write and seal as well as read.
    vault: Option<Arc<dyn Vault>>,
    last: Mutex<Option<(Result<()>, Deadline)>>,
}

impl Readiness {
    /// Checks a process that may only read.
    pub(crate) fn of_reader(storage: &Arc<Storage>) -> Self {
        Self { storage: storage.clone(), vault: None, last: Mutex::default() }
    }

    /// Checks a process that is the whole gateway.
    pub(crate) fn of_gateway(storage: &Arc<Storage>, vault: &Arc<dyn Vault>) -> Self {
        Self { vault: Some(vault.clone()), ..Self::of_reader(storage) }
    }

    /// Fails, within a few seconds, unless the process is ready.
    #[crate::boxed]
    pub async fn check(&self) -> Result<()> {
        let mut last = self.last.lock().await;
        if let Some((result, _)) = last.as_ref().filter(|(_, until)| !until.has_passed()) {
            return result.clone();
        }
        let by = Deadline::after(CHECK_TIMEOUT);
        let result = by.wait_for(self.probe(by)).await;
        let result =
            result.unwrap_or_else(|| Err(Error::unavailable("the store is not answering")));
        last.insert((result, Deadline::after(CACHE_TIME))).0.clone()
    }

    async fn probe(&self, by: Deadline) -> Result<()> {
        self.storage.get(&layout::head(DEFAULT_ENVIRONMENT)).await?;
        let Some(vault) = &self.vault else { return Ok(()) };
        let key = vault.system(SystemKey::Sealing).await;
        key.map_err(|error| Error::unavailable(error.to_string()))?;
        let probe = Write::Put(record::put(layout::probe(), &(), Condition::Always));
        self.storage.commit(vec![probe], by).await.map(drop)
    }
}
