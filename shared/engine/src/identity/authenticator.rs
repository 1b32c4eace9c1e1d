//! Turning a credential into an [`Identity`], and asking later whether its authority still holds.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join;
use jiff::Timestamp;
use secrecy::ExposeSecret;
use writ_domain::access::{Audience, Authority, Bearer, Principal};
use writ_domain::digest::Digest;

use super::access_tokens::{ACCESS_TOKEN_PREFIX, AccessToken, AccessTokens};
use super::caller::{Caller, Identity, Root};
use super::members::member_principal;
use crate::config::{Config, Revision};
use crate::ports::{SystemKey, Vault, VaultError};
use crate::runtime::{Clock, Deadline};
use crate::storage::Storage;
use crate::{Error, Result};

pub(crate) const NOT_A_KEY: Error = Error::Unauthenticated(
    "The key is unknown, revoked or expired. The root key works only for keys, issuers, environments and recovery.",
);
const NOT_A_TOKEN: Error = Error::Unauthenticated(
    "The token is unknown, revoked or expired, or its principal has lost its access.",
);
/// How often a token that is not the root key may cause a read of the vault.
const ROOT_KEY_CACHE_TIME: Duration = Duration::from_secs(1);

/// The principal that an authority stands for, unless it has been revoked or has run out, or the
/// principal is suspended.
///
/// This is the one place that says whether an authority still holds: for a request, a session, a
/// parked call, a vote, a link or a change.
pub(crate) fn current_principal(
    revision: &Revision,
    authority: Authority,
    now: Timestamp,
) -> impl Future<Output = Result<Option<Arc<Principal>>>> {
    unsuspended_principal(revision, authority, Timestamp::MAX, now)
}

/// The principal of an authority that holds now. A member that lost its access after `since` counts
/// as having none, even if it has it again.
async fn unsuspended_principal(
    revision: &Revision,
    authority: Authority,
    since: Timestamp,
    now: Timestamp,
) -> Result<Option<Arc<Principal>>> {
    let principal = match authority {
        Authority::Key(id) => revision.key(id).await?.map(|stored| stored.principal()),
        Authority::Member(id) => member_principal(revision, id, since).await?.map(Arc::new),
        Authority::Anonymous => None,
    };
    let Some(principal) = principal.filter(|principal| !principal.has_expired(now)) else {
        return Ok(None);
    };
    Ok(revision.suspension(&principal.name).await?.is_none().then_some(principal))
}

/// As [`current_principal`], for a call, vote or session that was made at `since`. A suspension
/// after that voids it, even once the principal has been resumed.
pub(crate) async fn principal_since(
    revision: &Revision,
    authority: Authority,
    since: Timestamp,
    now: Timestamp,
) -> Result<Option<Arc<Principal>>> {
    let Some(principal) = unsuspended_principal(revision, authority, since, now).await? else {
        return Ok(None);
    };
    let last = revision.last_suspension(&principal.name).await?;
    Ok(last.is_none_or(|suspension| suspension.at < since).then_some(principal))
}

/// Checks credentials.
pub struct Authenticator {
    config: Arc<Config>,
    pub(crate) tokens: AccessTokens,
    vault: Arc<dyn Vault>,
    clock: Arc<Clock>,
    /// What the vault last said of the root key, and until when that serves to refuse other tokens.
    root_digest: tokio::sync::Mutex<Option<(Result<Digest>, Deadline)>>,
}

impl Authenticator {
    pub(crate) fn new(
        config: &Arc<Config>,
        storage: &Arc<Storage>,
        vault: &Arc<dyn Vault>,
        clock: &Arc<Clock>,
    ) -> Self {
        let (config, vault, clock) = (config.clone(), vault.clone(), clock.clone());
        Self {
            config,
            tokens: AccessTokens::new(storage),
            vault,
            clock,
            root_digest: Default::default(),
        }
    }

    /// Checks a key or token that is sent to the API, and the end user that the request names.
    pub fn authenticate(
        &self,
        bearer: &str,
        end_user: Option<&str>,
    ) -> impl Future<Output = Result<Identity>> {
        self.authenticate_for(Audience::Api, bearer, end_user)
    }

    /// As [`Self::authenticate`], for either audience. A key is good for both.
    pub async fn authenticate_for(
        &self,
        audience: Audience,
        bearer: &str,
        end_user: Option<&str>,
    ) -> Result<Identity> {
        let Some(bearer) = Bearer::parse(bearer) else {
            if bearer.starts_with(ACCESS_TOKEN_PREFIX) {
                let caller = self.authenticate_token(audience, bearer).await?;
                return caller.act_for(end_user).map(Identity::Caller);
            }
            return self.authenticate_root(bearer).await;
        };
        let deadline = Deadline::of_request();
        let revision = self.config.revision(bearer.environment).await?;
        let stored = revision.key(bearer.key).await?;
        let stored = stored.filter(|stored| stored.digest.matches(bearer.digest().as_str()));
        let (stored, authority) = (stored.ok_or(NOT_A_KEY)?, Authority::Key(bearer.key));
        let Some(principal) = current_principal(&revision, authority, self.clock.now()).await?
        else {
            let suspension = revision.suspension(&stored.key.principal).await?;
            return Err(suspension.map_or(NOT_A_KEY, |its| Error::Suspended(its.principal)));
        };
        Caller::new(revision, principal, deadline).act_for(end_user).map(Identity::Caller)
    }

    /// The caller behind an authority that has held since a sign-in. Whoever asks must have proof
    /// that the request has that authority.
    pub(super) async fn caller(
        &self,
        environment: &str,
        authority: Authority,
        since: Timestamp,
    ) -> Result<Caller> {
        let deadline = Deadline::of_request();
        let revision = self.config.revision(environment).await?;
        let principal = principal_since(&revision, authority, since, self.clock.now()).await?;
        Ok(Caller::new(revision, principal.ok_or(NOT_A_KEY)?, deadline))
    }

    #[crate::boxed]
    async fn authenticate_token(&self, audience: Audience, bearer: &str) -> Result<Caller> {
        let deadline = Deadline::of_request();
        let (token, revision) = self.token_and_revision(&Digest::of(bearer)).await?;
        if token.client.audience != audience {
            return Err(Error::Unauthenticated(match audience {
                Audience::Api => "This token is for MCP, and not for the API.",
                Audience::Mcp => "This token is for the API, and not for MCP.",
            }));
        }
        let principal = token.principal(&revision).await?.ok_or(NOT_A_TOKEN)?;
        Ok(Caller::new(revision, Arc::new(principal), deadline))
    }

    /// A token that has been seen before names its environment, so the two are then read side by side.
    async fn token_and_revision(
        &self,
        digest: &Digest,
    ) -> Result<(Arc<AccessToken>, Arc<Revision>)> {
        let token = async { self.tokens.find(digest, self.clock.now()).await?.ok_or(NOT_A_TOKEN) };
        if let Some(known) = self.tokens.last_known(digest) {
            return try_join(token, self.config.revision(&known.environment)).await;
        }
        let token = token.await?;
        let revision = self.config.revision(&token.environment).await?;
        Ok((token, revision))
    }

    /// Checks the root key. The cached digest serves only to refuse, so a replaced key stops at once.
    #[crate::boxed]
    async fn authenticate_root(&self, bearer: &str) -> Result<Identity> {
        let deadline = Deadline::of_request();
        if !self.vault.holds(SystemKey::Root) {
            return Err(NOT_A_KEY);
        }
        let given = Digest::of(bearer);
        let check = |root: &Result<Digest>| {
            root.clone()?.matches(given.as_str()).then_some(()).ok_or(NOT_A_KEY)
        };
        let mut known = self.root_digest.lock().await;
        if let Some((root, _)) = known.as_ref().filter(|(_, until)| !until.has_passed()) {
            check(root)?;
        }
        if known.as_ref().is_some_and(|(root, _)| check(root).is_ok()) {
            // Only guesses take turns at the vault, so a revocation waits for no other request.
            drop(known);
            let root = self.read_root_digest().await;
            if let Err(refusal) = check(&root) {
                *self.root_digest.lock().await = Some((root, Deadline::after(ROOT_KEY_CACHE_TIME)));
                return Err(refusal);
            }
        } else {
            let root = self.read_root_digest().await;
            check(&known.insert((root, Deadline::after(ROOT_KEY_CACHE_TIME))).0)?;
        }
        Ok(Identity::Root(Root { idempotency_key: None, deadline }))
    }

    async fn read_root_digest(&self) -> Result<Digest> {
        match self.vault.system(SystemKey::Root).await {
            Ok(root) => Ok(Digest::of(root.expose_secret())),
            Err(VaultError::Missing) => Err(NOT_A_KEY),
            Err(VaultError::Unavailable(error)) => Err(error.into()),
        }
    }
}
