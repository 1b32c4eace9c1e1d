//! After a 429, approved calls to that host wait out its `Retry-After`. Sent at once, each would fail
//! and use up its approval. The pause is in the store, since any process may meet the 429.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use writ_domain::reply::Reply;
use writ_domain::retry_after::retry_after;

use super::call::Call;
use crate::Result;
use crate::base::Base;
use crate::config::{Compiled, Revision};
use crate::ports::{Key, Put, Write};
use crate::runtime::workload::offload;
use crate::runtime::{Clock, Deadline};
use crate::storage::{Storage, layout, record};

/// How long recording may take. It is short, since the call's own outcome has yet to be recorded,
/// and the next 429 will do as well as this one.
const RECORD_TIMEOUT: Duration = Duration::from_secs(1);

/// Records and finds the pauses that providers ask for.
pub(crate) struct HostPauses {
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl HostPauses {
    pub fn new(base: &Base) -> Self {
        Self { storage: base.storage.clone(), clock: base.clock.clone() }
    }

    /// When the pause of the call's host ends, if it has one.
    pub(super) async fn end_for(
        &self,
        revision: &Revision,
        call: &Call,
    ) -> Result<Option<Timestamp>> {
        let version = revision.compiled(&call.record.action).await?;
        let Some(origin) = origin_of(&version, call).await else { return Ok(None) };
        let found = self.storage.load(&layout::host_pause(&revision.environment, &origin)).await?;
        Ok(found.map(|(end, _)| end).filter(|end| self.clock.now() < *end))
    }

    /// Records the pause that the reply to a call's own request asks for.
    #[crate::boxed]
    pub(super) async fn note_for(
        &self,
        revision: &Revision,
        version: &Compiled,
        call: &Call,
        reply: &Reply,
    ) {
        self.note(&revision.environment, origin_of(version, call).await, reply).await;
    }

    /// Records the pause that a reply from `origin` asks for.
    #[crate::boxed]
    pub(super) async fn note(&self, environment: &str, origin: Option<String>, reply: &Reply) {
        let Some((origin, end)) = origin.zip(retry_after(reply, self.clock.now())) else { return };
        let (key, by) = (layout::host_pause(environment, &origin), Deadline::after(RECORD_TIMEOUT));
        if !matches!(by.wait_for(self.extend(key, end, by)).await, Some(Ok(()))) {
            tracing::warn!("the pause that a provider asked for was not recorded");
        }
    }

    /// A pause is never shortened.
    async fn extend(&self, key: Key, end: Timestamp, by: Deadline) -> Result<()> {
        loop {
            let (known, stamp) = self.storage.load::<Timestamp>(&key).await?.unzip();
            let put = record::put(key.clone(), &end, record::unchanged(stamp));
            let write = Write::Put(Put { expires_at: Some(end), ..put });
            if known >= Some(end) || self.storage.commit(vec![write], by).await?.is_applied() {
                return Ok(());
            }
            self.storage.back_off(by).await?;
        }
    }
}

/// Where a call's request goes, which its input or its account may decide.
async fn origin_of(version: &Compiled, call: &Call) -> Option<String> {
    let (record, backend) = (&call.record, version.program.backend());
    let prepare = || backend.prepare(&call.real_input().tree(), record.id, record.basis.as_deref());
    let (request, _) = offload(call.input.size(), prepare).await.ok()?;
    request.origin(record.account.as_ref().and_then(|account| account.host.as_deref()))
}
