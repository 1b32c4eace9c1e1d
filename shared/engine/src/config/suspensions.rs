//! Suspensions as they are stored. A principal's latest stays once it is lifted, since what the
//! principal did before it is void for good.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::revision::Revision;
use super::setting::Setting;
use crate::Result;

/// The latest suspension of one principal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Suspension {
    pub principal: String,
    /// The number of its audit entry.
    pub id: u64,
    /// The principal who made it.
    pub by: String,
    pub at: Timestamp,
    pub reason: Option<String>,
    pub is_lifted: bool,
}

impl Setting for Suspension {
    const KIND: &'static str = "suspension";
    const KEEPS_PAST: bool = false;

    fn name(&self) -> String {
        self.principal.clone()
    }
}

impl Revision {
    /// Finds a principal's latest suspension. Most have none, and only the whole list remembers that.
    pub(crate) async fn last_suspension(&self, principal: &str) -> Result<Option<Suspension>> {
        let all = self.all::<Suspension>().await?;
        Ok(all.iter().find(|suspension| suspension.principal == principal).cloned())
    }

    /// Finds the suspension that a principal is under now.
    pub(crate) async fn suspension(&self, principal: &str) -> Result<Option<Suspension>> {
        Ok(self.last_suspension(principal).await?.filter(|suspension| !suspension.is_lifted))
    }
}
