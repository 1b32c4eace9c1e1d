//! Recording whether a copied store was moved or restored, which only the root key may do.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use writ_domain::access::DEFAULT_ENVIRONMENT;
use writ_domain::fields::{Fields, Read};
use writ_domain::rule;

use super::author::Author;
use super::draft::Draft;
use super::publisher::Publisher;
use crate::Result;
use crate::base::Base;
use crate::identity::Root;
use crate::ports::Lane;
use crate::storage::{Lineage, Scheduler};

/// Why calls are held, for operators.
pub const HELD_CALLS: &str = "This store is a copy. Calls that were waiting or approved in the original \
    may have been sent from it, so they are held until the holder of the root key says whether the \
    store was moved or restored.";

/// How a store came to be a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    /// The original has not run since, and never will. Its waiting calls go on.
    Moved,
    /// The original may have run since. Its waiting calls become `unknown`.
    Restored,
}

/// A request to say what a copied store is.
#[derive(Serialize, ToSchema)]
pub struct RecoveryRequest {
    pub store: Recovery,
}

impl Read for RecoveryRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self { store: fields.required("store", rule::choice)? })
    }
}

/// What was recorded of a copied store.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovered {
    pub store: Recovery,
    /// Whether Writ had noticed that the store is a copy.
    pub was_held: bool,
}

/// Ends the hold on the calls of a copied store.
pub struct StoreRecovery {
    publisher: Arc<Publisher>,
    lineage: Arc<Lineage>,
    scheduler: Arc<Scheduler>,
}

impl StoreRecovery {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        let Base { lineage, scheduler, .. } = base.clone();
        Self { publisher: publisher.clone(), lineage, scheduler }
    }

    /// Whether calls are held because the store is a copy.
    #[crate::boxed]
    pub async fn holds_copied_calls(&self) -> Result<bool> {
        Ok(self.lineage.load().await?.is_held())
    }

    /// Records what the copy is. The workers then take the calls' next steps.
    #[crate::boxed]
    pub async fn recover(&self, root: &Root, request: RecoveryRequest) -> Result<Recovered> {
        let (store, (due, newest)) = (request.store, self.lineage.due_calls().await?);
        let change = |draft: Draft| async move {
            let mut lineage = self.lineage.load().await?;
            let recovered = Recovered { store, was_held: lineage.is_held() };
            match store {
                Recovery::Moved => lineage.release(),
                Recovery::Restored => lineage.mark_restored(newest),
            }
            draft.write(lineage.write());
            draft.audit("store.recovered", &lineage.identity, &recovered);
            Ok(recovered)
        };
        let recovered =
            self.publisher.publish(Author::root(root, DEFAULT_ENVIRONMENT), change).await?;
        if recovered.was_held || store == Recovery::Restored {
            self.scheduler.enqueue_all(Lane::Dispatch, due).await;
        }
        Ok(recovered)
    }
}
