//! Reading connections, and sealing and opening their tokens.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use secrecy::SecretString;
use writ_domain::access::Party;
use writ_domain::connection::{Connection, ConnectionUse, Owner};
use writ_domain::credential::CredentialError;

use super::item::{
    ConnectionSummary, Grant, LoadedConnection, RefreshState, SealedTokens, StoredConnection,
    needs_reconnect,
};
use crate::Result;
use crate::config::Revision;
use crate::ports::Item;
use crate::runtime::Clock;
use crate::secrets::Sealer;
use crate::storage::{Page, PageRequest, Source, Storage, layout, record};

/// A token is refreshed this long before it expires, so that it outlasts the call that uses it.
const REFRESH_MARGIN: SignedDuration = SignedDuration::from_secs(60);
pub(super) const ACCESS: &str = "access token";
pub(super) const REFRESH: &str = "refresh token";

/// Connections in the store. It reaches no provider.
pub(crate) struct Connections {
    pub(super) storage: Arc<Storage>,
    pub(super) clock: Arc<Clock>,
    pub(super) sealer: Arc<Sealer>,
}

impl Connections {
    pub fn new(storage: &Arc<Storage>, sealer: &Arc<Sealer>, clock: &Arc<Clock>) -> Self {
        Self { storage: storage.clone(), clock: clock.clone(), sealer: sealer.clone() }
    }

    /// Reads a connection by its id.
    pub async fn load(&self, environment: &str, id: &str) -> Result<Option<LoadedConnection>> {
        let found = self.storage.load(&layout::connection(environment, id)).await?;
        Ok(found.map(|(stored, stamp)| LoadedConnection { stored, stamp }))
    }

    /// Lists the connections that `keep` lets through.
    pub async fn list(
        &self,
        environment: &str,
        page: &PageRequest,
        keep: impl Fn(&ConnectionSummary) -> bool,
    ) -> Result<Page<ConnectionSummary>> {
        let summarise = |item: &Item| {
            Ok(Some(record::decode::<StoredConnection>(item)?.summary(self.clock.now()))
                .filter(&keep))
        };
        self.storage
            .page(Source::new(None, [layout::connections(environment)]), page, summarise)
            .await
    }

    /// Reads the connection that an action uses for `party`, and refuses one that it cannot use. A
    /// call that names an end user has only that user's account, and one that names none only the
    /// workspace's, unless the integration is shared.
    pub async fn usable(
        &self,
        revision: &Revision,
        wanted: &ConnectionUse,
        party: &Party,
    ) -> Result<LoadedConnection> {
        let (id, all) = (&wanted.integration, revision.integrations().await?);
        let stored = all.get(id).ok_or_else(|| CredentialError::IntegrationDeleted(id.clone()))?;
        let integration = &stored.integration;
        let end_user = integration.account_holder(party).map(ToOwned::to_owned);
        let owner = Owner { integration: id.clone(), end_user };
        if let Some(user) = &owner.end_user
            && revision.suspension(user).await?.is_some()
        {
            return Err(CredentialError::OwnerSuspended(owner).into());
        }
        let found = match integration.own_account().filter(|_| owner.end_user.is_none()) {
            Some(account) => self.own_account(revision, stored, account, owner).await?,
            None => {
                let found = self.load(&revision.environment, &owner.connection_id()).await?;
                let found = found.filter(|found| found.stored.own_client.is_none());
                found.ok_or(CredentialError::NotConnected(owner))?
            }
        };
        integration.admits(id, &wanted.target)?;
        let (connection, bounds) = (&found.stored.connection, &found.stored.connection.bounds);
        let still_fits = integration.bounds(bounds.host.as_deref()).is_ok();
        let origin = wanted
            .target
            .origin(bounds.host.as_deref())
            .filter(|origin| still_fits && bounds.covers(origin));
        let origin = origin
            .ok_or_else(|| needs_reconnect(connection, "it was connected for another host"))?;
        revision.settings.egress.check_transport(&origin)?;
        found.stored.check_alive(self.clock.now())?;
        Ok(found)
    }

    /// Makes the stored form of a connection that has just been granted tokens.
    pub async fn seal(
        &self,
        environment: &str,
        connection: Connection,
        grant: &Grant,
    ) -> Result<StoredConnection> {
        let key = self.sealer.key_or_last().await?;
        let seal = |purpose, token| {
            key.seal(&connection.context(environment, purpose), token, self.clock.random())
        };
        // A token that lives for less than the margin would otherwise be refreshed for every call.
        let early = |end: Timestamp| {
            end - (end.duration_since(self.clock.now()) / 4)
                .clamp(SignedDuration::ZERO, REFRESH_MARGIN)
        };
        let tokens = SealedTokens {
            access: seal(ACCESS, &grant.access),
            refresh: grant.refresh.as_ref().map(|token| seal(REFRESH, token)),
            expires_at: grant.expires_at,
            refresh_at: grant.expires_at.map(early),
            lifetime: grant.lifetime,
        };
        Ok(StoredConnection {
            connection,
            tokens,
            state: RefreshState::Ready,
            rejected_at: None,
            retried_at: None,
            own_client: None,
        })
    }

    /// Opens a value that was sealed for this connection and purpose.
    pub(super) async fn unseal(
        &self,
        environment: &str,
        connection: &Connection,
        purpose: &str,
        sealed: &str,
    ) -> Result<SecretString> {
        let opened =
            self.sealer.key().await?.open(&connection.context(environment, purpose), sealed);
        Ok(opened.map_err(|_| {
            needs_reconnect(connection, "its record or the sealing key has been changed")
        })?)
    }
}
