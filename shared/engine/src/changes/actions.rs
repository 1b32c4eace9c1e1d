//! Declaring, changing, archiving and restoring actions.

use std::sync::Arc;

use writ_domain::action::{Definition, DefinitionDraft};
use writ_domain::change::{Change, Edit, Item, Kind, Target};
use writ_domain::fields::Patch;

use super::draft::Draft;
use super::planner::Planner;
use super::publisher::Publisher;
use crate::config::Action;
use crate::identity::{Caller, Permit, can};
use crate::runtime::workload::offload_shared;
use crate::{Error, Result};

/// Changes an environment's actions. [`crate::catalog`] reads them.
pub struct Actions {
    publisher: Arc<Publisher>,
    planner: Arc<Planner>,
}

impl Actions {
    pub(crate) fn new(publisher: &Arc<Publisher>, planner: &Arc<Planner>) -> Self {
        Self { publisher: publisher.clone(), planner: planner.clone() }
    }

    /// Declares an action.
    #[crate::boxed]
    pub async fn create(
        &self,
        caller: &Permit<can::WriteActions>,
        wanted: &DefinitionDraft,
    ) -> Result<Action> {
        let change = |draft: Draft| async move {
            let edit = Edit::action(Target::New, wanted.clone());
            let id = self.planner.make(&draft, caller.principal(), edit, None).await?;
            Ok(Action::clone(&*draft.existing(&id.unwrap_or_default()).await?))
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Checks a definition as [`Self::create`] would, or as a change to the action of its name, and
    /// stores nothing.
    #[crate::boxed]
    pub async fn check(
        &self,
        caller: &Permit<can::WriteActions>,
        wanted: &DefinitionDraft,
    ) -> Result<Definition> {
        let change = Change::from(Edit::action(Target::Named, wanted.clone()));
        self.planner.plan(&caller.revision, caller.principal(), &change).await?;
        let definition = change.edits[0].item.as_ref().and_then(Item::definition);
        definition.cloned().ok_or_else(|| Error::internal("a faulty definition was planned"))
    }

    /// Changes the fields that `patch` gives.
    #[crate::boxed]
    pub async fn update(
        &self,
        caller: &Permit<can::WriteActions>,
        reference: &str,
        patch: &Patch<Definition>,
    ) -> Result<Action> {
        let change = |draft: Draft| async move {
            let before = draft.revision.unarchived_action(reference).await?;
            self.patch(caller, &draft, &before, patch).await
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Archives an action. It keeps its name and route, so that restoring it can never clash.
    #[crate::boxed]
    pub async fn archive(&self, caller: &Permit<can::WriteActions>, reference: &str) -> Result<()> {
        let change = |draft: Draft| async move {
            let edit =
                Edit::remove(Kind::Action, draft.revision.unarchived_action(reference).await?.id);
            self.planner.make(&draft, caller.principal(), edit, None).await.map(drop)
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Brings an archived action back. `patch` takes effect in the same commit, so that the action
    /// is never live as it was.
    #[crate::boxed]
    pub async fn restore(
        &self,
        caller: &Permit<can::WriteActions>,
        reference: &str,
        patch: &Patch<Definition>,
    ) -> Result<Action> {
        let change = |draft: Draft| async move {
            let before = draft.revision.existing_action(reference).await?;
            self.patch(caller, &draft, &before, patch).await
        };
        self.publisher.publish(&**caller, change).await
    }

    async fn patch(
        &self,
        caller: &Caller,
        draft: &Draft,
        before: &Action,
        patch: &Patch<Definition>,
    ) -> Result<Action> {
        let (id, wanted) =
            (before.id.to_string(), offload_shared(|| before.definition.patched(patch)).await);
        let edit = Edit::action(Target::Id(id.clone()), wanted);
        self.planner.make(draft, caller.principal(), edit, None).await?;
        Ok(Action::clone(&*draft.existing(&id).await?))
    }
}
