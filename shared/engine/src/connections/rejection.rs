//! Recording that a provider answered 401 to a token, so that the next call refreshes it.
//!
//! The request that got the 401 is never sent again.

use std::time::Duration;

use http::StatusCode;

use super::item::LoadedConnection;
use super::tokens::{AccessToken, Tokens};
use crate::Result;
use crate::ports::Condition;
use crate::runtime::Deadline;

/// How long recording may take. It is short, since the call's own outcome has yet to be recorded,
/// and the next 401 will do as well as this one.
const RECORD_TIMEOUT: Duration = Duration::from_secs(5);

impl Tokens {
    /// Marks the token as rejected after a 401, and clears the mark after a success.
    pub async fn note_status(&self, token: &AccessToken, status: StatusCode, time_left: Duration) {
        let is_rejected = status == StatusCode::UNAUTHORIZED;
        if (is_rejected || status.is_success()) && is_rejected != token.source.rejected_at.is_some()
        {
            let by = Deadline::after(time_left.min(RECORD_TIMEOUT));
            if !matches!(by.wait_for(self.mark(token, is_rejected, by)).await, Some(Ok(()))) {
                tracing::warn!(
                    "the provider's answer to a token was not recorded on its connection"
                );
            }
        }
    }

    /// A token that has been replaced, or is being refreshed, is left alone.
    #[crate::boxed]
    async fn mark(&self, token: &AccessToken, is_rejected: bool, by: Deadline) -> Result<()> {
        let AccessToken { environment, source, .. } = token;
        let found =
            self.connections.load(environment, &source.connection.owner.connection_id()).await?;
        if let Some(LoadedConnection { mut stored, stamp }) = found
            && stored.tokens == source.tokens
            && stored.rejected_at.is_some() != is_rejected
            && !stored.is_leased(self.clock.now())
        {
            stored.rejected_at = is_rejected.then(|| self.clock.now());
            let write = stored.write(environment, Condition::Stamped(stamp));
            self.storage.commit(vec![write], by).await?.or_done_elsewhere();
        }
        Ok(())
    }
}
