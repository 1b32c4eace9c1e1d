//! Making, changing and reading impact limits. Their counts are the ledger's.

use std::sync::Arc;

use writ_domain::change::{Edit, Item, Kind, Target};
use writ_domain::limit::{Limit, LimitChange, NewLimit};

use super::draft::Draft;
use super::planner::Planner;
use super::publisher::Publisher;
use crate::base::Base;
use crate::identity::{Caller, Permit, can};
use crate::ledger::{Bucket, Count, Ledger, Usage};

use crate::{Error, Result};

/// Manages an environment's limits.
pub struct Limits {
    publisher: Arc<Publisher>,
    ledger: Arc<Ledger>,
    planner: Planner,
}

impl Limits {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        Self {
            publisher: publisher.clone(),
            ledger: base.ledger.clone(),
            planner: Planner::new(base),
        }
    }

    /// Makes a limit. Counts are kept by id, so an archived one with these terms comes back with its own.
    #[crate::boxed]
    pub async fn create(
        &self,
        caller: &Permit<can::WriteLimits>,
        wanted: &NewLimit,
    ) -> Result<Usage> {
        let change = |draft: Draft| async move {
            self.save(caller, &draft, Edit::put(Target::New, Item::Limit(wanted.clone()))).await
        };
        self.publish(caller, change).await
    }

    /// Changes a limit's name or amount. Lowering it gives nothing back: counted calls stay counted.
    #[crate::boxed]
    pub async fn update(
        &self,
        caller: &Permit<can::WriteLimits>,
        reference: &str,
        wanted: &LimitChange,
    ) -> Result<Usage> {
        let change = |draft: Draft| async move {
            let before = draft.revision.limit(reference).await?;
            if before.archived {
                let name = &before.name;
                return Err(Error::Conflict(format!(
                    "The limit \"{name}\" is archived; make a new one."
                )));
            }
            let mut terms = before.terms(draft.revision.action_name(before.action).await?);
            terms.name = wanted.name.clone().unwrap_or(terms.name);
            terms.amount = wanted.amount.unwrap_or(terms.amount);
            self.save(
                caller,
                &draft,
                Edit::put(Target::Id(before.id.to_string()), Item::Limit(terms)),
            )
            .await
        };
        self.publish(caller, change).await
    }

    /// Archives a limit, so that it applies to no later call.
    #[crate::boxed]
    pub async fn archive(
        &self,
        caller: &Permit<can::WriteLimits>,
        reference: &str,
    ) -> Result<Usage> {
        let change = |draft: Draft| async move {
            let id = draft.revision.limit(reference).await?.id;
            self.save(caller, &draft, Edit::remove(Kind::Limit, id)).await
        };
        self.publish(caller, change).await
    }

    /// Lists the limits and how full each is, oldest first.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::ReadLimits>,
        with_archived: bool,
        bucket: &Bucket,
    ) -> Result<Vec<Usage>> {
        let all = caller.revision.all::<Limit>().await?;
        let limits = all.iter().filter(|limit| with_archived || !limit.archived).cloned().collect();
        self.ledger.usage(&caller.revision, limits, bucket).await
    }

    /// Reads one limit and how full it is.
    #[crate::boxed]
    pub async fn get(
        &self,
        caller: &Permit<can::ReadLimits>,
        reference: &str,
        bucket: &Bucket,
    ) -> Result<Usage> {
        self.usage(caller, caller.revision.limit(reference).await?, bucket).await
    }

    /// Reads one limit, and none of its counts.
    #[crate::boxed]
    pub async fn terms(&self, caller: &Permit<can::ReadLimits>, reference: &str) -> Result<Limit> {
        caller.revision.limit(reference).await
    }

    /// Lists the counts of one limit that hold anything, fullest first.
    #[crate::boxed]
    pub async fn counts(
        &self,
        caller: &Permit<can::ReadLimits>,
        reference: &str,
        bucket: &Bucket,
    ) -> Result<Vec<Count>> {
        let limit = caller.revision.limit(reference).await?;
        self.ledger.counts(caller.environment(), &limit, bucket).await
    }

    /// Drafts an edit, and gives its limit as that leaves it.
    async fn save(&self, caller: &Caller, draft: &Draft, edit: Edit) -> Result<Limit> {
        let known = if let Target::Id(id) = &edit.target { Some(id.clone()) } else { None };
        let id = self.planner.make(draft, caller.principal(), edit, None).await?.or(known);
        Ok(Limit::clone(&*draft.existing(&id.unwrap_or_default()).await?))
    }

    async fn publish<F: Future<Output = Result<Limit>>>(
        &self,
        caller: &Caller,
        change: impl Fn(Draft) -> F,
    ) -> Result<Usage> {
        let limit = self.publisher.publish(caller, change).await?;
        self.usage(caller, limit, &Bucket::default()).await
    }

    async fn usage(&self, caller: &Caller, limit: Limit, bucket: &Bucket) -> Result<Usage> {
        Ok(self.ledger.usage(&caller.revision, vec![limit], bucket).await?.remove(0))
    }
}
