//! Reading an environment's configuration. `changes` writes it.
//!
//! Every change advances the environment's head, and every request reads the head first. A
//! revision is a snapshot of the settings at its head, with a cache of its own that is filled as it is
//! read. That is why a change takes effect at once on every instance, at the price of one read.
//!
//! Only the newest revision keeps its cache. What is costly to build is in a pool that they share.
//!
//! Each kind of setting has a file here, with its stored form and the ways to find one.

mod actions;
mod cache;
mod compile;
mod extensions;
mod find_actions;
mod head;
mod integrations;
mod issuers;
mod keys;
mod limits;
mod masks;
mod policies;
mod pool;
mod revision;
mod routes;
mod secrets;
mod servers;
mod setting;
mod suspensions;
mod versions;
mod webhooks;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

pub use actions::{Action, Compiled, Version};
pub(crate) use actions::{LookupUsers, Reservation};
pub use extensions::Extension;
pub use find_actions::ActionList;
pub(crate) use find_actions::unarchived;
pub(crate) use head::PublishedOverlay;
pub use head::{Halt, Head};
pub use integrations::IntegrationSummary;
pub(crate) use integrations::StoredIntegration;
pub(crate) use issuers::StoredIssuer;
pub(crate) use keys::StoredKey;
use parking_lot::RwLock;
pub(crate) use policies::PolicyVersion;
pub use revision::Revision;
pub(crate) use secrets::StoredSecret;
pub use setting::Setting;
pub(crate) use suspensions::Suspension;
pub(crate) use versions::{Past, SettingWrite};
pub(crate) use webhooks::StoredWebhook;
use writ_domain::access::DEFAULT_ENVIRONMENT;

use crate::ports::{Range, Stamp};
use crate::secrets::PrivacyKeys;
use crate::storage::{Storage, layout, record};
use crate::{Error, Result, Settings};

/// Gives each environment's present revision.
pub struct Config {
    storage: Arc<Storage>,
    settings: Arc<Settings>,
    pub(crate) keys: Arc<PrivacyKeys>,
    /// The revisions that this process has seen of each environment.
    seen: RwLock<HashMap<String, Revisions>>,
}

struct Revisions {
    newest: Arc<Revision>,
    /// Earlier ones, which slow requests may still hold.
    superseded: Vec<Weak<Revision>>,
}

impl Revisions {
    /// Takes a new revision for the newest, and gives the earlier ones that are still held.
    fn advance(&mut self, newest: Revision) -> Vec<Arc<Revision>> {
        let previous = std::mem::replace(&mut self.newest, Arc::new(newest));
        let held: Vec<_> =
            self.superseded.iter().filter_map(Weak::upgrade).chain([previous]).collect();
        self.superseded = held.iter().map(Arc::downgrade).collect();
        held
    }
}

impl Config {
    pub(crate) fn new(
        storage: &Arc<Storage>,
        settings: &Arc<Settings>,
        keys: &Arc<PrivacyKeys>,
    ) -> Self {
        Self {
            storage: storage.clone(),
            settings: settings.clone(),
            keys: keys.clone(),
            seen: RwLock::default(),
        }
    }

    /// Refuses a head that has been set back. The console's function writes the head to halt, and
    /// could otherwise have every reader use an earlier configuration.
    #[crate::boxed]
    async fn check_floor(
        &self,
        environment: &str,
        head: &Head,
        stamp: Option<Stamp>,
    ) -> Result<()> {
        let floor = self.storage.load::<u64>(&layout::floor(environment)).await?;
        // A head that has moved on since it was read is only a moment old.
        if floor.is_some_and(|(floor, _)| head.revision < floor)
            && self.storage.get(&layout::head(environment)).await?.map(|item| item.stamp) == stamp
        {
            return Err(Error::internal(
                "the environment's head names an older revision than its stored configuration, so it has been set back",
            ));
        }
        Ok(())
    }

    /// Reads the environment as it stands now. It takes one round trip, and two after a change.
    pub async fn revision(&self, environment: &str) -> Result<Arc<Revision>> {
        let item = self.storage.get(&layout::head(environment)).await?;
        let stamp = item.as_ref().map(|item| item.stamp);
        if let Some(seen) =
            self.seen.read().get(environment).filter(|seen| seen.newest.stamp == stamp)
        {
            return Ok(seen.newest.clone());
        }
        let head: Head = item.as_ref().map(record::decode).transpose()?.unwrap_or_default();
        let fresh = |pool| {
            Revision::new(
                environment,
                head.clone(),
                stamp,
                &self.storage,
                &self.settings,
                &self.keys,
                pool,
            )
        };
        // Callers choose the names, so only environments that exist are remembered.
        if stamp.is_none() {
            return Ok(Arc::new(fresh(Arc::default())));
        }
        self.check_floor(environment, &head, stamp).await?;
        let (newest, superseded) = {
            let mut all = self.seen.write();
            let first =
                || Revisions { newest: Arc::new(fresh(Arc::default())), superseded: Vec::new() };
            let seen = all.entry(environment.to_owned()).or_insert_with(first);
            let is_new = seen.newest.stamp != stamp;
            let superseded =
                if is_new { seen.advance(fresh(seen.newest.pool.clone())) } else { Vec::new() };
            (seen.newest.clone(), superseded)
        };
        // Their holders read again what they still need, as it stood at their own revisions.
        for revision in superseded {
            revision.cache.clear();
        }
        Ok(newest)
    }

    /// Lists the names of all environments, in alphabetical order.
    pub(crate) async fn environment_names(&self) -> Result<Vec<String>> {
        let all = Range::first(layout::ENVIRONMENTS, 0);
        let mut names = self.storage.scan(all, |item| Ok(item.key.sort.clone())).await?;
        names.push(DEFAULT_ENVIRONMENT.to_owned());
        names.sort();
        Ok(names)
    }
}
