//! The token for one call, refreshed by one process at a time.
//!
//! Using a rotated refresh token a second time revokes the whole grant. So a process first takes a
//! lease on the connection's item, by conditional write, and the others wait for what it stores.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use secrecy::SecretString;
use writ_domain::credential::CredentialError;

use super::item::{LoadedConnection, RefreshState, StoredConnection};
use super::oauth::{GrantError, OAuthClient, OAuthClients};
use super::store::{ACCESS, Connections, REFRESH};
use crate::config::Revision;
use crate::ports::Condition;
use crate::runtime::{Clock, Deadline, Tasks, poll};
use crate::storage::Storage;
use crate::{Error, Result};

/// How long one process has the refresh to itself.
/// It is short enough that a call can outwait a dead holder, refresh, and still be sent.
const LEASE: SignedDuration = SignedDuration::from_secs(10);
/// The end of a lease, kept for storing the new tokens and for clock skew.
const TIME_TO_STORE: SignedDuration = SignedDuration::from_secs(3);
/// How long storing new tokens is retried. It is long, since the old refresh token is spent by then.
const STORE_TIMEOUT: Duration = Duration::from_secs(10);
/// The time that a request must have left to begin a refresh, so that it lives to store the result.
const MIN_TIME_LEFT: Duration = Duration::from_secs(8);

/// A token to send, and the connection as it stood when the token was taken from it.
pub(crate) struct AccessToken {
    pub value: SecretString,
    pub(super) environment: String,
    pub(super) source: StoredConnection,
}

/// Gives connections' tokens to calls, and keeps them fresh.
pub(crate) struct Tokens {
    pub(super) connections: Arc<Connections>,
    pub(super) storage: Arc<Storage>,
    oauth: OAuthClients,
    tasks: Arc<Tasks>,
    pub(super) clock: Arc<Clock>,
}

impl Tokens {
    pub fn new(
        connections: &Arc<Connections>,
        storage: &Arc<Storage>,
        oauth: OAuthClients,
        tasks: &Arc<Tasks>,
        clock: &Arc<Clock>,
    ) -> Self {
        Self {
            connections: connections.clone(),
            storage: storage.clone(),
            oauth,
            tasks: tasks.clone(),
            clock: clock.clone(),
        }
    }

    /// Opens a connection's token, after refreshing it or waiting for whoever does, if that is due.
    pub async fn access_token(
        self: &Arc<Self>,
        revision: &Revision,
        mut found: LoadedConnection,
        by: Deadline,
    ) -> Result<AccessToken> {
        let environment = &revision.environment;
        let (connection, first) = (found.stored.connection.clone(), found.stored.tokens.clone());
        let id = connection.owner.connection_id();
        loop {
            let (stored, now) = (&found.stored, self.clock.now());
            stored.check_alive(now)?;
            let is_fresh = stored.tokens != first || !stored.needs_refresh(now);
            let is_late = by.left() <= MIN_TIME_LEFT;
            let need_not_wait = stored.is_leased(now) && stored.rejected_at.is_none();
            if is_fresh || ((is_late || need_not_wait) && !stored.has_expired(now)) {
                break;
            }
            if is_late {
                return Err(Error::unavailable("a connection's token was not refreshed in time"));
            }
            if !stored.is_leased(now) {
                match self.refresh(revision, &found, by).await {
                    // A token that has some life left is better than none.
                    Err(Error::Obstacle(_)) if !stored.has_expired(self.clock.now()) => break,
                    refreshed => refreshed?,
                }
            }
            let is_free = |found: &Option<LoadedConnection>| {
                found.as_ref().is_none_or(|found| !found.stored.is_leased(self.clock.now()))
            };
            let until = Deadline::after(by.left().saturating_sub(MIN_TIME_LEFT));
            let newer = poll(until, || self.connections.load(environment, &id), is_free).await?;
            let newer = newer.filter(|newer| newer.stored.connection == connection);
            found = newer.ok_or_else(|| CredentialError::Disconnected(connection.owner.clone()))?;
        }
        let value = self
            .connections
            .unseal(environment, &connection, ACCESS, &found.stored.tokens.access)
            .await?;
        Ok(AccessToken { value, environment: environment.clone(), source: found.stored })
    }

    /// Refreshes the tokens, unless another process takes the lease first.
    async fn refresh(
        self: &Arc<Self>,
        revision: &Revision,
        found: &LoadedConnection,
        by: Deadline,
    ) -> Result<()> {
        let (environment, connection) = (revision.environment.clone(), &found.stored.connection);
        let client = self.oauth.client(revision, connection).await?;
        let token = match &found.stored.tokens.refresh {
            Some(sealed) => {
                Some(self.connections.unseal(&environment, connection, REFRESH, sealed).await?)
            }
            None => None,
        };
        let (tokens, found) = (self.clone(), found.clone());
        // A caller who hangs up must not take the only copy of the new refresh token with it.
        let task = async move {
            tokens.refresh_under_lease(&environment, found, &client, token, by).await
        };
        self.tasks.run(Deadline::start(), task).await
    }

    #[crate::boxed]
    async fn refresh_under_lease(
        &self,
        environment: &str,
        found: LoadedConnection,
        client: &OAuthClient,
        refresh_token: Option<SecretString>,
        by: Deadline,
    ) -> Result<()> {
        let until = self.clock.now() + LEASE;
        let leased = StoredConnection { state: RefreshState::Refreshing { until }, ..found.stored };
        let lease = leased.write(environment, Condition::Stamped(found.stamp));
        let Some(stamp) = self.storage.commit(vec![lease], by).await?.stamp() else {
            return Ok(());
        };
        let Ok(timeout) =
            Duration::try_from((until - TIME_TO_STORE).duration_since(self.clock.now()))
        else {
            return Ok(());
        };
        let (lifetime, is_own) = (leased.tokens.lifetime, refresh_token.is_none());
        let granted = match refresh_token {
            Some(token) => client.redeem_refresh_token(token, lifetime, timeout).await,
            None => client.sign_in(lifetime, timeout).await,
        };
        let (mut next, outcome) = match granted {
            Ok(grant) => (
                self.connections.seal(environment, leased.connection.clone(), &grant).await?,
                Ok(()),
            ),
            Err(GrantError::Dead(_)) if !is_own => {
                (StoredConnection { state: RefreshState::Revoked, ..leased.clone() }, Ok(()))
            }
            Err(error) => {
                let (owner, cause) = (leased.connection.owner.clone(), error.to_string());
                let ready = StoredConnection { state: RefreshState::Ready, ..leased.clone() };
                let error = match is_own {
                    true => CredentialError::FetchFailed { owner, cause },
                    false => CredentialError::RefreshFailed { owner, cause },
                };
                (ready, Err(error.into()))
            }
        };
        next.own_client.clone_from(&leased.own_client);
        next.retried_at = leased.rejected_at.map(|_| self.clock.now()).or(leased.retried_at);
        self.end_lease(environment, LoadedConnection { stored: leased, stamp }, &next).await?;
        outcome
    }

    /// Stores what came of a refresh. New tokens are stored even if the lease has passed to another
    /// process, since they are the only good ones. Nothing is stored over a connection that has been
    /// replaced, deleted or refreshed.
    async fn end_lease(
        &self,
        environment: &str,
        lease: LoadedConnection,
        next: &StoredConnection,
    ) -> Result<()> {
        let (by, id) = (Deadline::after(STORE_TIMEOUT), next.connection.owner.connection_id());
        let (old, mut stamp) = (lease.stored.tokens, lease.stamp);
        while !self
            .storage
            .commit(vec![next.write(environment, Condition::Stamped(stamp))], by)
            .await?
            .is_applied()
        {
            match self.connections.load(environment, &id).await? {
                Some(found)
                    if found.stored.tokens == old
                        && next.tokens != old
                        && found.stored.own_client == next.own_client
                        && found.stored.connection == next.connection =>
                {
                    stamp = found.stamp
                }
                _ => break,
            }
            self.storage.back_off(by).await?;
        }
        Ok(())
    }
}
