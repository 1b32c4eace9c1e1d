//! The workspace's account in an integration whose client signs in as itself.
//!
//! Nobody connects it. The first call that needs it stores a connection with no token, which is then
//! fetched, shared and renewed under the same lease as any other.

use std::time::Duration;

use writ_domain::connection::{Connection, Owner};
use writ_domain::digest::Digest;

use super::item::{LoadedConnection, OwnClient, RefreshState, SealedTokens, StoredConnection};
use super::store::Connections;
use crate::config::{Revision, StoredIntegration};
use crate::runtime::Deadline;
use crate::storage::record;
use crate::{Error, Result};

const STORE_TIMEOUT: Duration = Duration::from_secs(4);

impl Connections {
    /// Reads the connection of `account`. It takes the place of one that was made for another client,
    /// and drops a token that was fetched with another secret.
    #[crate::boxed]
    pub(super) async fn own_account(
        &self,
        revision: &Revision,
        integration: &StoredIntegration,
        account: Digest,
        owner: Owner,
    ) -> Result<LoadedConnection> {
        let (environment, by) = (&revision.environment, Deadline::after(STORE_TIMEOUT));
        let secret = integration.client_secret.clone();
        let client = OwnClient { account, secret, revision: revision.head.revision };
        loop {
            let found = self.load(environment, &owner.connection_id()).await?;
            let known = found.as_ref().and_then(|found| found.stored.own_client.clone());
            let is_same_account =
                known.as_ref().is_some_and(|known| known.account == client.account);
            match (found.as_ref(), known) {
                (Some(found), Some(known)) if is_same_account && known.secret == client.secret => {
                    return Ok(found.clone());
                }
                (_, Some(known)) if known.revision > client.revision => {
                    return Err(Error::unavailable("the integration changed during the call"));
                }
                _ => {}
            }
            let connection = match found.as_ref().filter(|_| is_same_account) {
                Some(found) => found.stored.connection.clone(),
                None => Connection {
                    owner: owner.clone(),
                    bounds: integration.integration.bounds(None)?,
                    connected_at: self.clock.now(),
                },
            };
            let stored = StoredConnection {
                connection,
                tokens: SealedTokens::default(),
                state: RefreshState::Ready,
                rejected_at: None,
                retried_at: None,
                own_client: Some(client.clone()),
            };
            let write =
                stored.write(environment, record::unchanged(found.map(|found| found.stamp)));
            if let Some(stamp) = self.storage.commit(vec![write], by).await?.stamp() {
                return Ok(LoadedConnection { stored, stamp });
            }
            self.storage.back_off(by).await?;
        }
    }
}
