//! The parts of a change that is too large for one request.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use writ_domain::change::Sections;
use writ_domain::digest::Digest;
use writ_domain::id::PartId;
use writ_domain::{json, sizes};

use crate::base::Base;
use crate::changes::PLAN_LIFETIME;
use crate::identity::{Caller, Permit, can};
use crate::ledger::Budgets;
use crate::ports::{Condition, Put, Write};
use crate::runtime::{Clock, workload};
use crate::storage::{Storage, layout, read_concurrently, record};
use crate::{Error, Result};

/// A part that has been stored. It changes nothing until a change names it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ChangePart)]
pub struct Part {
    pub id: PartId,
    pub expires_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct StoredPart {
    principal: String,
    size: usize,
    /// The name of its [`Sections`].
    sections: Digest,
}

/// Keeps parts until a change joins them.
pub struct Parts {
    budgets: Arc<Budgets>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Parts {
    pub(super) fn new(base: &Base) -> Self {
        let Base { budgets, storage, clock, .. } = base.clone();
        Self { budgets, storage, clock }
    }

    /// Stores a part, for its own principal to use.
    #[crate::boxed]
    pub async fn put(
        &self,
        caller: &Permit<can::ReadActions>,
        sections: &Sections,
    ) -> Result<Part> {
        let (environment, by, id) =
            (caller.environment(), caller.deadline, self.clock.new_id::<PartId>());
        let (prefix, expires_at) =
            (layout::of_change(environment, id.0), id.0.time() + PLAN_LIFETIME);
        let size = json::size(sections);
        self.budgets.of(environment, caller.name()).charge_plan(size, by).await?;
        let (name, document) = self.storage.put_document(&prefix, sections, expires_at, by).await?;
        let stored = StoredPart { principal: caller.name().to_owned(), size, sections: name };
        let put = record::put(layout::part(environment, id), &stored, Condition::Absent);
        let put = Write::Put(Put { expires_at: Some(expires_at), ..put });
        self.storage
            .commit([put].into_iter().chain(document).collect(), by)
            .await?
            .or_done_elsewhere();
        Ok(Part { id, expires_at })
    }

    /// Reads the caller's parts as one.
    pub(super) async fn join(&self, caller: &Caller, ids: &[PartId]) -> Result<Sections> {
        let environment = caller.environment();
        let missing = |id: &PartId| {
            Error::invalid(
                "parts",
                format!("{id} has expired, or is not this principal's; send it again"),
            )
        };
        let find = |id: PartId| async move {
            let found = self.storage.load::<StoredPart>(&layout::part(environment, id)).await?;
            let is_usable = |part: &StoredPart| {
                part.principal == caller.name() && self.clock.now() < id.0.time() + PLAN_LIFETIME
            };
            found.map(|(part, _)| part).filter(is_usable).ok_or_else(|| missing(&id))
        };
        let parts = read_concurrently(ids.iter().copied().map(find).collect()).await?;
        let size = parts.iter().map(|part| part.size).sum();
        sizes::check("change", size, sizes::CHANGE)?;
        workload::hold_request(size)?;
        let mut all = Sections::default();
        for (id, part) in ids.iter().zip(parts) {
            let found = self
                .storage
                .document(&layout::of_change(environment, id.0), &part.sections)
                .await?;
            all.append(found.ok_or_else(|| missing(id))?);
        }
        Ok(all)
    }
}
