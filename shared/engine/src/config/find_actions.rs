//! Finding a revision's actions, and whether they can be called.

use std::sync::Arc;

use writ_domain::id::ActionId;

use super::actions::{Action, Reservation};
use super::revision::Revision;
use crate::error::Disabled;
use crate::storage::record;
use crate::{Error, Result};

/// Some of a revision's actions, in the order of their names.
pub struct ActionList {
    all: Arc<Vec<Arc<Action>>>,
    shown: Vec<usize>,
}

impl ActionList {
    /// The actions at the places `shown` in `all`.
    pub(crate) fn new(all: Arc<Vec<Arc<Action>>>, mut shown: Vec<usize>) -> Self {
        shown.sort_unstable_by_key(|index| &all[*index].definition.name);
        Self { all, shown }
    }

    /// Goes through the actions.
    pub fn iter(&self) -> impl Iterator<Item = &Action> {
        self.shown.iter().map(|index| &*self.all[*index])
    }
}

impl Revision {
    /// Finds an action by name or id, archived or not.
    pub async fn action(&self, reference: &str) -> Result<Option<Arc<Action>>> {
        if reference.parse::<ActionId>().is_ok() {
            return self.get_with(reference, |item| self.pool.action(item)).await;
        }
        match self.get::<Reservation>(reference).await?.filter(|_| !reference.contains('/')) {
            Some(reserved) => self.action_by_id(reserved.by).await,
            None => Ok(None),
        }
    }

    /// Finds an action by id, archived or not.
    pub(crate) async fn action_by_id(&self, id: ActionId) -> Result<Option<Arc<Action>>> {
        self.get_with(&id.to_string(), |item| self.pool.action(item)).await
    }

    /// Reads every action, archived or not.
    pub(crate) async fn actions(&self) -> Result<Arc<Vec<Arc<Action>>>> {
        let read =
            async { Box::pin(self.view::<Action>().scan("", |item| self.pool.action(item))).await };
        self.derived("", read).await
    }

    /// Finds an action that must exist, archived or not.
    pub(crate) async fn existing_action(&self, reference: &str) -> Result<Arc<Action>> {
        self.action(reference).await?.ok_or_else(|| Error::not_found("action", reference))
    }

    /// Finds the action that has this name or id, or else the last that had the name. A call keeps the
    /// name that it was made under.
    pub(crate) async fn action_ever_named(&self, reference: &str) -> Result<ActionId> {
        if let Some(action) = self.action(reference).await? {
            return Ok(action.id);
        }
        let read = async { self.view::<Reservation>().former(record::decode::<Reservation>).await };
        let former = self.derived("former", read).await?;
        let last = former.iter().rfind(|reserved| reserved.text == reference);
        last.map(|reserved| reserved.by).ok_or_else(|| Error::not_found("action", reference))
    }

    /// Finds an action that must exist and not be archived.
    pub async fn unarchived_action(&self, reference: &str) -> Result<Arc<Action>> {
        unarchived(self.action(reference).await?, reference)
    }

    /// The name that an action has now.
    pub(crate) async fn action_name(&self, action: Option<ActionId>) -> Result<Option<String>> {
        let Some(id) = action else { return Ok(None) };
        Ok(self.action_by_id(id).await?.map(|action| action.definition.name.clone()))
    }

    /// Why an action that exists cannot be called now.
    pub async fn why_disabled(&self, action: &Action) -> Result<Option<Disabled>> {
        let name = || action.definition.name.clone();
        Ok(if action.archived {
            Some(Disabled::Deleted { action: name() })
        } else if !action.definition.enabled {
            Some(Disabled::ByOperator { action: name() })
        } else {
            self.why_not_granted(&action.definition).await?
        })
    }

    /// The actions that can be called now, by whoever holds their scopes.
    #[crate::boxed]
    pub async fn live_actions(&self) -> Result<Arc<ActionList>> {
        self.derived("live", async {
            let all = self.actions().await?;
            let mut shown = Vec::new();
            for (index, action) in all.iter().enumerate() {
                if self.why_disabled(action).await?.is_none() {
                    shown.push(index);
                }
            }
            Ok(ActionList::new(all, shown))
        })
        .await
    }
}

/// The action that was found for `reference`, unless there is none or it is archived.
pub(crate) fn unarchived(action: Option<Arc<Action>>, reference: &str) -> Result<Arc<Action>> {
    match action {
        Some(action) if action.archived => Err(Error::ActionDeleted(reference.to_owned())),
        found => found.ok_or_else(|| Error::not_found("action", reference)),
    }
}
