//! One state of an environment's configuration, and its cache.

use std::sync::{Arc, OnceLock};

use tokio::sync::OnceCell;
use writ_domain::access::DEFAULT_ENVIRONMENT;
use writ_domain::event::EventSet;

use super::cache::Cache;
use super::head::Head;
use super::pool::Pool;
use super::setting::Setting;
use super::versions::View;
use crate::ports::{Item, Slot, Stamp};
use crate::secrets::PrivacyKeys;
use crate::storage::{Storage, record};
use crate::{Error, Result, Settings};

/// No setting has a longer name, and a store need not take a longer key.
const MAX_NAME_LENGTH: usize = 512;

/// An environment's configuration, read as it is needed and kept until there is a newer one.
pub struct Revision {
    pub environment: String,
    pub head: Head,
    /// The head's stamp, or `None` until the environment's first change.
    pub(crate) stamp: Option<Stamp>,
    /// The deployment's settings, which are the same in every revision.
    pub(crate) settings: Arc<Settings>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) keys: Arc<PrivacyKeys>,
    pub(super) cache: Cache,
    pub(super) pool: Arc<Pool>,
    /// The kinds of event that any webhook takes, once the webhooks have been read.
    pub(super) wanted_events: OnceLock<EventSet>,
}

impl Revision {
    pub(super) fn new(
        environment: &str,
        head: Head,
        stamp: Option<Stamp>,
        storage: &Arc<Storage>,
        settings: &Arc<Settings>,
        keys: &Arc<PrivacyKeys>,
        pool: Arc<Pool>,
    ) -> Self {
        let (storage, settings) = (storage.clone(), settings.clone());
        Self {
            environment: environment.to_owned(),
            head,
            stamp,
            settings,
            storage,
            keys: keys.clone(),
            cache: Cache::default(),
            wanted_events: OnceLock::new(),
            pool,
        }
    }

    /// Whether the environment has been created, or is the one that always exists.
    pub(crate) fn exists(&self) -> bool {
        self.stamp.is_some() || self.environment == DEFAULT_ENVIRONMENT
    }

    /// Refuses while the environment is halted.
    pub fn check_running(&self) -> Result<()> {
        let Some(halt) = &self.head.halt else { return Ok(()) };
        let reason =
            self.head.halt_reasons().map(|reason| format!(": {reason}")).unwrap_or_default();
        Err(Error::Halted(format!(
            "The environment {} has been halted since {}{reason}",
            self.environment, halt.at
        )))
    }

    /// Reads one setting. One that is absent is not remembered, since callers choose the names.
    pub async fn get<T: Setting>(&self, name: &str) -> Result<Option<Arc<T>>> {
        self.get_with(name, |item| record::decode(item).map(Arc::new)).await
    }

    /// Reads one setting, which `decode` makes of its item.
    pub(super) async fn get_with<T: Setting>(
        &self,
        name: &str,
        decode: impl FnOnce(&Item) -> Result<Arc<T>>,
    ) -> Result<Option<Arc<T>>> {
        if let Some(known) = self.cache.get(name) {
            return Ok(Some(known));
        }
        if name.is_empty() || name.len() > MAX_NAME_LENGTH {
            return Ok(None);
        }
        let found = Box::pin(self.view::<T>().get(name)).await?;
        found.map(|item| Ok(self.cache.keep(name, decode(&item)?))).transpose()
    }

    /// Reads every setting of a kind, in the order of their names.
    pub async fn all<T: Setting>(&self) -> Result<Arc<Vec<T>>> {
        self.derived("", self.read_under("")).await
    }

    /// Reads the settings whose names start with `prefix`, without the cache.
    pub(crate) async fn read_under<T: Setting>(&self, prefix: &str) -> Result<Vec<T>> {
        Box::pin(self.view::<T>().scan(prefix, record::decode)).await
    }

    /// The settings of a kind, as they stood at this revision.
    pub(super) fn view<T: Setting>(&self) -> View<'_> {
        let Self { storage, environment, head, .. } = self;
        View { storage, environment, head, kind: T::KIND, keeps_past: T::KEEPS_PAST }
    }

    /// The settings of an earlier revision, unless they are not kept. Its head is of no other use.
    pub(crate) fn as_of(&self, revision: u64) -> Option<Self> {
        let overlay = self.head.overlay.filter(|overlay| overlay.revision <= revision);
        let head = Head { revision, overlay, ..Head::default() };
        let Self { environment, stamp, storage, settings, keys, .. } = self;
        (self.head.history().from..=self.head.revision)
            .contains(&revision)
            .then(|| Self::new(environment, head, *stamp, storage, settings, keys, Arc::default()))
    }

    /// Computes something from this revision once, however many callers ask for it at a time. Once
    /// the revision is superseded it may be computed again.
    pub fn derived<T: Send + Sync + 'static>(
        &self,
        name: &str,
        compute: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<Arc<T>>> {
        compute_once(self.cell(name), compute)
    }

    /// This revision's place for a value that is computed once.
    pub(super) fn cell<T: Send + Sync + 'static>(&self, name: &str) -> Arc<OnceCell<Arc<T>>> {
        self.cache.get_or_default(name)
    }

    /// Where the vault keeps one of this environment's values.
    pub(crate) fn slot(&self, name: &str) -> Slot {
        Slot { environment: self.environment.clone(), name: name.to_owned() }
    }
}

/// The value in `cell`, which the first caller to find it empty computes.
pub(super) async fn compute_once<T>(
    cell: Arc<OnceCell<Arc<T>>>,
    compute: impl Future<Output = Result<T>>,
) -> Result<Arc<T>> {
    if let Some(known) = cell.get() {
        return Ok(known.clone());
    }
    // Boxed, since every call would otherwise carry room for work that is seldom done.
    let compute = Box::pin(compute);
    cell.get_or_try_init(|| async { compute.await.map(Arc::new) }).await.cloned()
}
