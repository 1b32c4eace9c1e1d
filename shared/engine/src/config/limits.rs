//! Limits as they are stored. Their counts are the ledger's.

use writ_domain::limit::Limit;

use super::revision::Revision;
use super::setting::Setting;
use crate::{Error, Result};

impl Setting for Limit {
    const KIND: &'static str = "limit";

    fn name(&self) -> String {
        self.id.to_string()
    }
}

impl Revision {
    /// Finds a limit by id, or by name unless it is archived.
    pub(crate) async fn limit(&self, reference: &str) -> Result<Limit> {
        let all = self.all::<Limit>().await?;
        let by_id = all.iter().find(|limit| reference.parse() == Ok(limit.id));
        let found =
            by_id.or_else(|| all.iter().find(|limit| !limit.archived && limit.name == reference));
        found.cloned().ok_or_else(|| Error::not_found("limit", reference))
    }
}
