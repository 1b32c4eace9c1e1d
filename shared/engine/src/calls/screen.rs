//! Turning a principal with a spent budget away before its request's body is parsed.

use std::sync::Arc;

use writ_domain::principal_budget::Budget;

use super::repeat::RepeatKeys;
use crate::base::Base;
use crate::identity::{Permit, can};
use crate::ledger::Budgets;
use crate::runtime::workload::offload;
use crate::storage::Storage;
use crate::{Error, Result};

/// The early refusals. They only save work: the commit of a request is what holds it to its budgets.
pub struct Screen {
    budgets: Arc<Budgets>,
    storage: Arc<Storage>,
}

impl Screen {
    pub(crate) fn new(base: &Base) -> Self {
        Self { budgets: base.budgets.clone(), storage: base.storage.clone() }
    }

    /// Refuses a preview that there is no budget for.
    #[crate::boxed]
    pub async fn preview(&self, caller: &Permit<can::Invoke>) -> Result<()> {
        self.budgets.of(caller.environment(), caller.name()).check(&[Budget::UnsentBytes]).await
    }

    /// Refuses a large call while a budget is spent, unless one of its keys names an earlier call.
    pub async fn call(
        &self,
        caller: &Permit<can::Invoke>,
        size: usize,
        idempotency_key: Option<&str>,
        operation_key: impl FnOnce() -> Option<String> + Send,
    ) -> Result<()> {
        let environment = caller.environment();
        let checked = self.budgets.of(environment, caller.name()).check_call(size).await;
        if let Err(Error::BudgetSpent(_)) = checked {
            let operation_key = offload(size, operation_key).await;
            let operation_key = operation_key.as_deref();
            let keys = RepeatKeys { idempotency_key, operation_key, by_input: false };
            let (key, unkeyed) = (caller.revision.keys.digests().await?, keys.markers(caller));
            let keyed: Vec<_> = unkeyed.iter().map(|marker| marker.keyed(key)).collect();
            let unkeyed = if caller.revision.head.keyed { Vec::new() } else { unkeyed };
            for marker in [keyed, unkeyed].concat() {
                if self.storage.get(&marker.key(environment)).await?.is_some() {
                    return Ok(());
                }
            }
        }
        checked
    }
}
