//! Setting an environment's default mask.

use std::sync::Arc;

use writ_domain::change::{Edit, Item, Kind, Target};
use writ_domain::mask::DefaultMask;

use super::draft::Draft;
use super::planner::Planner;
use super::publisher::Publisher;
use crate::config::Revision;
use crate::identity::{Caller, Permit, can};
use crate::{Error, Result};

/// Manages what an environment masks in all its calls.
pub struct Masks {
    publisher: Arc<Publisher>,
    planner: Arc<Planner>,
}

impl Masks {
    pub(crate) fn new(publisher: &Arc<Publisher>, planner: &Arc<Planner>) -> Self {
        Self { publisher: publisher.clone(), planner: planner.clone() }
    }

    /// Sets the mask. Leaving out anything that it masked takes the scope to govern.
    #[crate::boxed]
    pub async fn put(&self, caller: &Permit<can::WriteActions>, mask: &DefaultMask) -> Result<()> {
        self.edit(caller, || Edit::put(Target::Named, Item::Mask(mask.clone()))).await
    }

    /// Lists the mask, if there is one.
    #[crate::boxed]
    pub async fn list(&self, caller: &Permit<can::ReadActions>) -> Result<Vec<DefaultMask>> {
        Ok(caller.revision.all::<DefaultMask>().await?.to_vec())
    }

    /// Reads the mask.
    #[crate::boxed]
    pub async fn get(
        &self,
        caller: &Permit<can::ReadActions>,
        name: &str,
    ) -> Result<Arc<DefaultMask>> {
        existing(&caller.revision, name).await
    }

    /// Deletes the mask, which takes the scope to govern.
    #[crate::boxed]
    pub async fn delete(&self, caller: &Permit<can::WriteActions>, name: &str) -> Result<()> {
        self.edit(caller, || Edit::remove(Kind::Mask, name)).await
    }

    async fn edit(&self, caller: &Caller, edit: impl Fn() -> Edit + Sync) -> Result<()> {
        let edit = &edit;
        let change = |draft: Draft| async move {
            let edit = edit();
            if let Target::Id(name) = &edit.target {
                existing(&draft.revision, name).await?;
            }
            self.planner.make(&draft, caller.principal(), edit, None).await.map(drop)
        };
        self.publisher.publish(caller, change).await
    }
}

async fn existing(revision: &Revision, name: &str) -> Result<Arc<DefaultMask>> {
    revision.get(name).await?.ok_or_else(|| Error::not_found("mask", name))
}
