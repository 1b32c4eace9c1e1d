//! What callers may learn of the actions. It reads a revision and nothing else, so it has no state.

mod guards;
mod manifest;
mod registry;

use std::sync::Arc;

pub use guards::{Disclosure, Guards};
pub use manifest::Manifest;
pub use registry::{Alias, RegistryAudit};

use crate::config::{Action, ActionList, Version};
use crate::identity::{Caller, Permit, can};
use crate::{Error, Result};

/// How much of an action a caller may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Whole,
    /// What it takes to call it, and nothing of the provider.
    Outline,
}

/// The actions as one caller may see them.
pub struct Catalog<'a> {
    caller: &'a Caller,
    visibility: Visibility,
}

impl<'a> Catalog<'a> {
    /// Opens the catalog for a caller who may read actions, or at least call them.
    pub fn open(caller: &'a Caller) -> Result<Self> {
        let visibility = match caller.permit::<can::ReadActions>() {
            Ok(_) => Visibility::Whole,
            Err(_) if caller.can::<can::Invoke>() => Visibility::Outline,
            Err(missing) => return Err(missing),
        };
        Ok(Self { caller, visibility })
    }

    /// How much of each action the caller may see.
    pub fn visibility(&self) -> Visibility {
        self.visibility
    }

    /// Lists the actions by name.
    #[crate::boxed]
    pub async fn list(&self, with_archived: bool) -> Result<ActionList> {
        let all = self.caller.revision.actions().await?;
        let mut shown = Vec::new();
        for (index, action) in all.iter().enumerate() {
            if (with_archived || !action.archived) && self.shows(action).await? {
                shown.push(index);
            }
        }
        Ok(ActionList::new(all, shown))
    }

    /// Finds one action by name or id.
    #[crate::boxed]
    pub async fn get(&self, reference: &str) -> Result<Arc<Action>> {
        let action = self.caller.revision.unarchived_action(reference).await?;
        if !self.shows(&action).await? {
            return Err(Error::not_found("action", reference));
        }
        Ok(action)
    }

    async fn shows(&self, action: &Action) -> Result<bool> {
        Ok(self.visibility == Visibility::Whole
            || action.is_open_to(self.caller.principal())
                && self.caller.revision.why_disabled(action).await?.is_none())
    }
}

/// Reads an action and its versions, oldest first. A deleted action still has its versions.
#[crate::boxed]
pub async fn versions(
    caller: &Permit<can::ReadActions>,
    reference: &str,
) -> Result<(Arc<Action>, Vec<Version>)> {
    let action = caller.revision.existing_action(reference).await?;
    let versions = caller.revision.read_under(&format!("{}/", action.id)).await?;
    Ok((action, versions))
}
