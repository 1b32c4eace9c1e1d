//! Reading the audit log, which every published change writes.

mod filter;
mod outlines;
mod search;

use std::sync::Arc;
use std::time::Duration;

pub use filter::AuditFilter;
use outlines::Outlines;
pub use search::{AuditGroup, AuditRecord};
use writ_domain::audit::AuditEntry;

use super::chain::ChainEnd;
use crate::config::{Config, Revision};
use crate::identity::{Caller, Permit, can};
use crate::runtime::poll;
use crate::storage::{Page, PageRequest, Source, Storage, layout, record};
use crate::{Error, Result};

/// How long a reader waits for the rest of a large change's entries.
const OVERLAY_TIMEOUT: Duration = Duration::from_secs(15);

/// Reads the audit log.
pub struct AuditLog {
    storage: Arc<Storage>,
    config: Arc<Config>,
    outlines: Outlines,
}

impl AuditLog {
    pub(crate) fn new(storage: &Arc<Storage>, config: &Arc<Config>) -> Self {
        Self { storage: storage.clone(), config: config.clone(), outlines: Outlines::new(storage) }
    }

    /// How many entries have been written, whether or not they are all still there.
    #[crate::boxed]
    pub async fn length(&self, caller: &Caller) -> Result<u64> {
        Ok(ChainEnd::read(&self.storage, &self.config, caller.environment()).await?.tip.revision)
    }

    /// Lists the entries, newest first.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::ReadAudit>,
        page: &PageRequest,
    ) -> Result<Page<AuditEntry>> {
        self.wait_until_whole(caller).await?;
        let source = Source::new(None, [layout::audit_log(caller.environment())]);
        self.storage.page(source, page, |item| record::decode(item).map(Some)).await
    }

    /// The entries of a large change are numbered at once, and put in place after that.
    async fn wait_until_whole(&self, caller: &Caller) -> Result<()> {
        let is_whole = |revision: &Arc<Revision>| revision.head.overlay.is_none();
        let (until, read) = (caller.deadline.within(OVERLAY_TIMEOUT), || {
            self.config.revision(caller.environment())
        });
        if is_whole(&caller.revision) || is_whole(&poll(until, read, is_whole).await?) {
            return Ok(());
        }
        Err(Error::unavailable("a large change's audit entries are being written"))
    }
}
