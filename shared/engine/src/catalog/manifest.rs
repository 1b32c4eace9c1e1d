//! The manifest: the live actions' metadata, and nothing of their providers.

use std::sync::Arc;

use writ_domain::access::DEFAULT_ENVIRONMENT;
use writ_domain::action::ManifestEntry;

use crate::Result;
use crate::config::{Action, ActionList, Config, Revision};
use crate::identity::Caller;

/// The live actions of one revision, as clients discover them.
pub struct Manifest {
    pub revision: Arc<Revision>,
    /// Whether only public actions are shown, as they are without a key.
    pub public_only: bool,
    entries: Arc<Entries>,
}

/// The live actions, and their entries in the same order.
struct Entries {
    live: Arc<ActionList>,
    each: Vec<Arc<ManifestEntry>>,
}

impl Manifest {
    /// The manifest of the caller's environment.
    #[crate::boxed]
    pub async fn of(caller: &Caller) -> Result<Self> {
        Self::build(caller.revision.clone(), false).await
    }

    /// The public actions of the default environment.
    #[crate::boxed]
    pub async fn public(config: &Config) -> Result<Self> {
        Self::build(config.revision(DEFAULT_ENVIRONMENT).await?, true).await
    }

    /// Goes through the entries by name.
    pub fn entries(&self) -> impl Iterator<Item = &ManifestEntry> {
        self.actions().map(|(_, entry)| entry)
    }

    /// Goes through the actions by name, each with its entry.
    pub fn actions(&self) -> impl Iterator<Item = (&Action, &ManifestEntry)> {
        let all = self.entries.live.iter().zip(self.entries.each.iter().map(Arc::as_ref));
        all.filter(|(_, entry)| !self.public_only || entry.required_scope.is_none())
    }

    async fn build(revision: Arc<Revision>, public_only: bool) -> Result<Self> {
        let entries = revision.derived("", async {
            let (live, streams) = (revision.live_actions().await?, revision.settings.streams);
            let entry =
                |action: &Action| action.derived("", || action.definition.manifest_entry(streams));
            let each = live.iter().map(entry).collect();
            Ok(Entries { live, each })
        });
        let entries = entries.await?;
        Ok(Self { revision, public_only, entries })
    }
}
