//! What callers may learn of the actions: their metadata, and nothing of their providers.

use std::sync::Arc;

use writ_domain::access::DEFAULT_ENVIRONMENT;
use writ_domain::action::ManifestEntry;

use super::catalog::Action;
use super::revision::Revision;
use crate::auth::Caller;
use crate::{Engine, Result};

pub struct Manifest {
    pub revision: Arc<Revision>,
    /// Without a key, only public actions are shown.
    pub public_only: bool,
    entries: Arc<Vec<ManifestEntry>>,
}

impl Manifest {
    /// By name.
    pub fn entries(&self) -> impl Iterator<Item = &ManifestEntry> {
        self.entries.iter().filter(|entry| !self.public_only || entry.required_scope.is_none())
    }
}

impl Engine {
    pub async fn manifest(&self, caller: Option<&Caller>) -> Result<Manifest> {
        let revision = match caller {
            Some(caller) => caller.revision.clone(),
            None => self.revision(DEFAULT_ENVIRONMENT).await?,
        };
        let entries = revision.derived("manifest", async {
            let entry = |action: &Action| action.definition.manifest_entry(self.settings.streams);
            Ok(revision.live_actions().await?.iter().map(entry).collect())
        });
        let entries = entries.await?;
        Ok(Manifest { revision, public_only: caller.is_none(), entries })
    }
}
