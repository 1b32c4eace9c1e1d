//! Drafting the steps of policies and limits.

use writ_domain::change::{Item, PlannedStep, Verb};
use writ_domain::id::ActionId;
use writ_domain::limit::Limit;
use writ_domain::policy::Policy;

use super::drafting::Drafting;
use crate::Result;
use crate::config::{PolicyVersion, Reservation};
use crate::ledger::Ledger;

impl Drafting<'_> {
    pub(super) async fn policies(&self, steps: &[PlannedStep]) -> Result<Vec<String>> {
        let (draft, mut ids) = (self.draft, Vec::new());
        let all = draft.revision.all::<Policy>().await?;
        for step in steps {
            let Item::Policy(terms) = &step.item else { continue };
            let before = step.id().and_then(|id| id.parse().ok());
            let before = all.iter().find(|policy| Some(policy.id) == before);
            let policy = Policy {
                id: before.map_or_else(|| draft.new_id(), |policy| policy.id),
                version: before.map_or(1, |policy| policy.version + 1),
                terms: *terms.clone(),
                match_action_id: self.action_of(step).await?,
                change_note: self.note.map(str::to_owned),
                deleted: step.verb == Verb::Remove,
                created_at: before.map_or(draft.at, |policy| policy.created_at),
                updated_at: draft.at,
                updated_by: self.author.to_owned(),
            };
            let (id, event) = (policy.id.to_string(), self.put_or_delete(step.verb, &policy));
            draft.audit(&event, &terms.name, &policy);
            draft.put(&PolicyVersion(policy));
            ids.push(id);
        }
        Ok(ids)
    }

    /// Drafts the steps of limits.
    ///
    /// Counts are kept by id, so a new limit takes the id of an archived one that counted the same
    /// calls in the same way, even of one that this change archives.
    pub(super) async fn limits(
        &self,
        steps: &[PlannedStep],
        ledger: &Ledger,
    ) -> Result<Vec<String>> {
        let (draft, mut ids) = (self.draft, Vec::new());
        let all = draft.revision.all::<Limit>().await?;
        let before = |step: &PlannedStep| {
            let id = step.id()?.parse().ok()?;
            all.iter().find(|limit| limit.id == id)
        };
        let mut spare: Vec<_> = all.iter().filter(|limit| limit.archived).collect();
        for (step, old) in steps.iter().filter_map(|step| Some((step, before(step)?))) {
            spare.retain(|limit| limit.id != old.id);
            if matches!(step.verb, Verb::Remove | Verb::Replace) {
                self.save_limit("limit.archived", &Limit { archived: true, ..old.clone() });
                spare.push(old);
            }
        }
        for step in steps {
            let Item::Limit(terms) = &step.item else { continue };
            let mut limit = terms.clone().stored(draft.new_id(), self.action_of(step).await?);
            let (event, id) = match (step.verb, before(step)) {
                (Verb::Remove, Some(old)) => (None, old.id),
                (Verb::Update, Some(old)) => (Some("limit.updated"), old.id),
                (Verb::Restore, Some(old)) => (Some("limit.restored"), old.id),
                _ => {
                    let mut alike = Vec::new();
                    for old in spare.iter().filter(|old| old.counts_like(&limit)) {
                        alike.push((
                            ledger.fullest(&draft.revision.environment, old).await?,
                            old.id,
                        ));
                    }
                    let fullest = alike.into_iter().max();
                    fullest.map_or((Some("limit.created"), limit.id), |(_, id)| {
                        (Some("limit.restored"), id)
                    })
                }
            };
            if let Some(event) = event {
                limit.id = id;
                spare.retain(|old| old.id != id);
                self.save_limit(event, &limit);
            }
            ids.push(id.to_string());
        }
        Ok(ids)
    }

    fn save_limit(&self, event: &str, limit: &Limit) {
        self.draft.put(limit);
        self.draft.audit(event, &limit.name, limit);
    }

    /// The id of the action that a step's policy or limit names.
    async fn action_of(&self, step: &PlannedStep) -> Result<Option<ActionId>> {
        match step.item.action() {
            Some((_, name)) => Ok(Some(self.draft.existing::<Reservation>(name).await?.by)),
            None => Ok(None),
        }
    }
}
