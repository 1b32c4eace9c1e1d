//! The end of the OAuth 2 code flow, when the provider sends the person back.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;
use utoipa::IntoParams;
use writ_domain::access::is_environment_name;
use writ_domain::connection::Connection;
use writ_domain::digest::Digest;
use writ_domain::id::Serial;
use writ_domain::rule;

use super::item::ConnectionSummary;
use super::link::{StoredLink, VERIFIER};
use super::oauth::OAuthClients;
use super::store::Connections;
use crate::config::Config;
use crate::identity::current_principal;
use crate::ports::Condition;
use crate::runtime::{Clock, Deadline, Tasks};
use crate::storage::{Storage, layout, record};
use crate::{Error, Result};

const REDEEM_TIMEOUT: Duration = Duration::from_secs(15);

/// What a provider sends the browser back with. Providers add parameters of their own.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Callback {
    pub state: Option<String>,
    pub code: Option<String>,
    pub error: Option<String>,
    pub iss: Option<String>,
    /// Whether this is the browser in which a person asked for the link.
    #[param(ignore)]
    pub is_same_browser: bool,
}

/// Turns callbacks into connections.
pub struct Callbacks {
    connections: Arc<Connections>,
    oauth: OAuthClients,
    config: Arc<Config>,
    storage: Arc<Storage>,
    tasks: Arc<Tasks>,
    clock: Arc<Clock>,
}

impl Callbacks {
    pub(crate) fn new(
        connections: Arc<Connections>,
        oauth: OAuthClients,
        config: Arc<Config>,
        storage: Arc<Storage>,
        tasks: Arc<Tasks>,
        clock: Arc<Clock>,
    ) -> Self {
        Self { connections, oauth, config, storage, tasks, clock }
    }

    /// Ends a flow. The state is its only proof, and is spent whatever comes of it.
    pub async fn finish(self: &Arc<Self>, callback: Callback) -> Result<ConnectionSummary> {
        let (callbacks, by) = (self.clone(), Deadline::start());
        self.tasks.run(by, async move { callbacks.redeem(callback, by).await }).await
    }

    #[crate::boxed]
    async fn redeem(
        &self,
        Callback { state, code, error, iss, is_same_browser }: Callback,
        by: Deadline,
    ) -> Result<ConnectionSummary> {
        let state = state.unwrap_or_default();
        let (environment, link, verifier) = self.spend(&state, by).await?;
        if link.for_one_browser && !is_same_browser {
            return Err(failed("this link was made for someone else, or in another browser"));
        }
        let code = code.ok_or_else(|| {
            let said = error.and_then(|code| rule::word(1..=64, "_")(code.into()).ok());
            failed(format!("the provider answered {}", said.as_deref().unwrap_or("with no code")))
        })?;
        let revision = self.config.revision(environment).await?;
        if current_principal(&revision, link.made_by, self.clock.now()).await?.is_none() {
            return Err(failed("the key that made this link has been revoked"));
        }
        let client =
            self.oauth.client(&revision, &link.connection).await.map_err(|error| match error {
                Error::Obstacle(_) => {
                    failed("the integration has changed since this link was made")
                }
                other => other,
            })?;
        if client.is_other_issuer(iss.as_deref()) {
            return Err(failed("the answer came from another issuer than the integration's"));
        }
        let verifier = (!link.without_pkce).then_some(&verifier);
        let grant = client
            .redeem_code(code, verifier, link.redirect, REDEEM_TIMEOUT)
            .await
            .map_err(failed)?;
        let connection =
            Connection { connected_at: self.clock.new_id::<Serial>().time(), ..link.connection };
        let id = connection.owner.connection_id();
        let stored = self.connections.seal(environment, connection, &grant).await?;
        loop {
            let before = self.connections.load(environment, &id).await?.map(|found| found.stamp);
            let write = stored.write(environment, record::unchanged(before));
            if self.storage.commit(vec![write], by).await?.is_applied() {
                return Ok(stored.summary(self.clock.now()));
            }
            self.storage.back_off(by).await?;
        }
    }

    /// Gives the link's environment, the link and its verifier to the one request that gets to it first.
    async fn spend<'s>(
        &self,
        state: &'s str,
        by: Deadline,
    ) -> Result<(&'s str, StoredLink, SecretString)> {
        let unusable = || failed("this link is unknown, has expired or has been used");
        let environment = state
            .split('.')
            .next()
            .filter(|name| is_environment_name(name))
            .ok_or_else(unusable)?;
        let key = layout::connection_link(environment, &Digest::of(state));
        let found = self.storage.load::<StoredLink>(&key).await?;
        let (mut link, stamp) =
            found.filter(|(link, _)| self.clock.now() < link.expires_at).ok_or_else(unusable)?;
        let sealed = link.verifier.take().ok_or_else(unusable)?;
        let verifier =
            match self.connections.unseal(environment, &link.connection, VERIFIER, &sealed).await {
                Err(Error::Obstacle(_)) => return Err(unusable()),
                opened => opened?,
            };
        let spent =
            self.storage.commit(vec![link.write(key, Condition::Stamped(stamp))], by).await?;
        spent.is_applied().then_some((environment, link, verifier)).ok_or_else(unusable)
    }
}

fn failed(why: impl Display) -> Error {
    Error::invalid("", format!("The account was not connected: {why}. Ask for a new link."))
}
