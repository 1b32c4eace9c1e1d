//! Declaring, changing, archiving and restoring actions.

use std::collections::BTreeSet;

use serde_json::Value;
use writ_domain::access::Scope;
use writ_domain::action::{Definition, Uses, governed_changes};
use writ_domain::digest::Digest;
use writ_domain::id::ActionId;
use writ_domain::{json, sizes};

use super::catalog::{Action, Taken, Version};
use super::change::Change;
use super::secrets::pin_first_uses;
use crate::auth::Caller;
use crate::{Engine, Error, Result};

impl Engine {
    pub async fn create_action(&self, caller: &Caller, body: Value) -> Result<Action> {
        caller.require(Scope::ACTIONS_WRITE)?;
        let body = &body;
        check_size(body)?;
        self.configure(caller, |change| async move {
            let vetter = self.vetter(caller, &change.revision).await?;
            let definition = Definition::parse(body.clone(), &|wanted| vetter.vet(wanted))?;
            self.save_action(caller, &change, None, definition).await
        })
        .await
    }

    pub async fn update_action(
        &self,
        caller: &Caller,
        reference: &str,
        patch: Value,
    ) -> Result<Action> {
        caller.require(Scope::ACTIONS_WRITE)?;
        let patch = &patch;
        check_size(patch)?;
        self.configure(caller, |change| async move {
            let before = change.revision.unarchived_action(reference).await?;
            let vetter = self.vetter(caller, &change.revision).await?;
            let vetted = before.definition.patched(patch.clone(), &|wanted| vetter.vet(wanted));
            // An action whose secret is gone can still be disabled or renamed.
            let definition = vetted.or_else(|faults| {
                let unvetted = before.definition.patched(patch.clone(), &|_| Ok(())).ok();
                unvetted.filter(|after| after.spec == before.definition.spec).ok_or(faults)
            })?;
            if definition == before.definition {
                return Ok(Action::clone(&before));
            }
            self.save_action(caller, &change, Some(&before), definition).await
        })
        .await
    }

    /// The action keeps its name and route, so that restoring it can never clash.
    pub async fn archive_action(&self, caller: &Caller, reference: &str) -> Result<()> {
        caller.require(Scope::ACTIONS_WRITE)?;
        self.configure(caller, |change| async move {
            let before = change.revision.unarchived_action(reference).await?;
            require_govern(caller, Some(&before.definition), None)?;
            let action =
                Action { archived: true, updated_at: self.now(), ..Action::clone(&before) };
            change.head(|head| head.live_actions = head.live_actions.saturating_sub(1));
            change.put(&action);
            change.audit("action.archived", &action.definition.name, &action.current());
            Ok(())
        })
        .await
    }

    /// `patch` takes effect in the same commit, so that the action is never live as it was.
    pub async fn restore_action(
        &self,
        caller: &Caller,
        reference: &str,
        patch: Value,
    ) -> Result<Action> {
        caller.require(Scope::ACTIONS_WRITE)?;
        let patch = &patch;
        check_size(patch)?;
        self.configure(caller, |change| async move {
            let before = change.revision.existing_action(reference).await?;
            let vetter = self.vetter(caller, &change.revision).await?;
            let definition =
                before.definition.patched(patch.clone(), &|wanted| vetter.vet(wanted))?;
            if before.archived {
                require_govern(caller, None, Some(&definition))?;
                adopt_secrets(caller, &change, &definition).await?;
            } else if definition == before.definition {
                return Ok(Action::clone(&before));
            }
            self.save_action(caller, &change, Some(&before), definition).await
        })
        .await
    }

    /// Reads a definition as saving it would, and stores nothing.
    pub async fn check_action(&self, caller: &Caller, body: Value) -> Result<Definition> {
        caller.require(Scope::ACTIONS_WRITE)?;
        check_size(&body)?;
        let vetter = self.vetter(caller, &caller.revision).await?;
        Ok(Definition::parse(body, &|wanted| vetter.vet(wanted))?)
    }

    /// Adds a new action, or the next state of `before`, to a change.
    pub(super) async fn save_action(
        &self,
        caller: &Caller,
        change: &Change,
        before: Option<&Action>,
        definition: Definition,
    ) -> Result<Action> {
        require_govern(caller, before.map(|action| &action.definition), Some(&definition))?;
        let id = before.map_or_else(|| self.new_id(), |action| action.id);
        take_name_and_route(change, id, before.map(|action| &action.definition), &definition)
            .await?;
        let (version_id, version, secrets) = match before {
            Some(same) if same.definition.spec == definition.spec => {
                (same.version_id, same.version, same.secrets.clone())
            }
            _ => {
                let secrets = adopt_secrets(caller, change, &definition).await?;
                let (version_id, version) =
                    (self.new_id(), before.map_or(1, |action| action.version + 1));
                let (spec, created_by) = (definition.spec.clone(), caller.principal().to_owned());
                change.put(&Version { id: version_id, action: id, version, spec, created_by });
                (version_id, version, secrets)
            }
        };
        if before.is_none_or(|action| action.archived) {
            count_live(change)?;
        }
        let action = Action {
            id,
            definition,
            version_id,
            version,
            secrets,
            archived: false,
            updated_at: self.now(),
        };
        change.put(&action);
        let event = match before {
            None => "action.created",
            Some(before) if before.archived => "action.restored",
            Some(_) => "action.updated",
        };
        change.audit(event, &action.definition.name, &action);
        Ok(action)
    }
}

fn check_size(body: &Value) -> Result<()> {
    sizes::check("definition", json::size(body), sizes::DEFINITION).map_err(Error::TooLarge)
}

fn require_govern(
    caller: &Caller,
    before: Option<&Definition>,
    after: Option<&Definition>,
) -> Result<()> {
    let fields = governed_changes(before, after);
    if fields.is_empty() || caller.key().holds(Scope::ACTIONS_GOVERN) {
        return Ok(());
    }
    let (scope, fields) = (Scope::ACTIONS_GOVERN.0, fields.join(", "));
    Err(Error::Forbidden(format!(
        "This key lacks the scope {scope}, which this change to {fields} needs."
    )))
}

/// Pins the secrets that a definition is the first to use, and names all that it uses.
async fn adopt_secrets(
    caller: &Caller,
    change: &Change,
    definition: &Definition,
) -> Result<Vec<String>> {
    let Uses { secrets, connection } = definition.spec.uses(&change.revision.origins);
    let at_account_host = connection.iter().flat_map(|used| &used.secrets).map(|(name, _)| name);
    let names: BTreeSet<_> =
        secrets.iter().map(|found| &found.name).chain(at_account_host).cloned().collect();
    if !names.is_empty() || connection.is_some() {
        caller.require(Scope::SECRETS_READ)?;
    }
    pin_first_uses(change, &secrets).await?;
    Ok(names.into_iter().collect())
}

fn count_live(change: &Change) -> Result<()> {
    change.head(|head| {
        head.live_actions += 1;
        if head.live_actions <= sizes::LIVE_ACTIONS {
            return Ok(());
        }
        Err(Error::invalid("", "an environment holds at most 5,000 live actions; delete one first"))
    })
}

async fn take_name_and_route(
    change: &Change,
    id: ActionId,
    before: Option<&Definition>,
    after: &Definition,
) -> Result<()> {
    // A name holds no slash, so the two never meet.
    let texts = |of: &Definition| {
        [of.name.clone(), format!("route/{}", Digest::of(of.route().to_string()))]
    };
    let clashes = [
        format!(
            "The name {} is taken in this environment, perhaps by a deleted action.",
            after.name
        ),
        format!(
            "Another action, perhaps a deleted one, already has the method and uri {}.",
            after.route()
        ),
    ];
    for text in before.into_iter().flat_map(texts) {
        change.delete::<Taken>(&text);
    }
    for (text, clash) in texts(after).into_iter().zip(clashes) {
        if change.get::<Taken>(&text).await?.is_some() {
            return Err(Error::Conflict(clash));
        }
        change.put(&Taken { text, by: id });
    }
    Ok(())
}
