//! Refresh tokens, which rotate. All that follow from one code are a family, in one record.
//!
//! A token is its family's secret and then one of its own. So one that has been used is still known
//! for the family's, and shows that two parties hold it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::digest::Digest;

use super::authorizations::Authorization;
use crate::Result;
use crate::base::Base;
use crate::identity::{ACCESS_TOKEN_PREFIX, Authenticator, TOKEN_CACHE_TIME};
use crate::ports::{Condition, Put, Stamp, Write};
use crate::runtime::{Clock, Deadline};
use crate::storage::{Storage, layout, record};

const PREFIX: &str = "writr_";
/// How long a family lasts, after which its person must sign in again.
const LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The tokens of one authorisation.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Family {
    /// The digest of its secret.
    pub id: Digest,
    pub authorization: Authorization,
    /// The one refresh token that has not been used.
    next: Digest,
    /// The newest access token, and the one before it, which a request in flight may hold.
    access_tokens: (Digest, Option<Digest>),
    expires_at: Timestamp,
    #[serde(skip)]
    stamp: Option<Stamp>,
}

impl Family {
    /// Whether this is its newest refresh token.
    pub fn expects(&self, token: &str) -> bool {
        self.next.matches(Digest::of(token).as_str())
    }

    /// The write that stores it, if it is still as it was read.
    pub fn write(&self) -> Write {
        let put = record::put(layout::oauth_grant(&self.id), self, record::unchanged(self.stamp));
        Write::Put(Put { expires_at: Some(self.expires_at), ..put })
    }
}

/// Starts, rotates and ends families.
pub(super) struct Families {
    authenticator: Arc<Authenticator>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Families {
    pub fn new(base: &Base) -> Self {
        let Base { authenticator, storage, clock, .. } = base.clone();
        Self { authenticator, storage, clock }
    }

    /// Makes a family that has yet to be stored, and gives it with its first refresh token.
    pub fn start(&self, authorization: &Authorization, access_token: Digest) -> (Family, String) {
        let secret = format!("{PREFIX}{}", self.clock.new_token());
        let token = self.new_token(&secret);
        let family = Family {
            id: Digest::of(secret),
            authorization: authorization.clone(),
            next: Digest::of(&token),
            access_tokens: (access_token, None),
            expires_at: authorization.since + LIFETIME,
            stamp: None,
        };
        (family, token)
    }

    /// Finds the family of a refresh token, used or not, unless the family has ended.
    pub async fn find(&self, token: &str) -> Result<Option<Family>> {
        let Some(secret) = secret_of(token) else { return Ok(None) };
        Ok(self.load(&Digest::of(secret)).await?.filter(|it| self.clock.now() < it.expires_at))
    }

    /// Commits a new access token together with the next refresh token, and gives that. `None` means
    /// that the family changed first.
    pub async fn rotate(
        &self,
        family: Family,
        used: &str,
        access_token: Digest,
        write: Write,
    ) -> Result<Option<String>> {
        let token = self.new_token(secret_of(used).unwrap_or_default());
        let (newest, oldest) = family.access_tokens;
        let family = Family {
            next: Digest::of(&token),
            access_tokens: (access_token, Some(newest)),
            ..family
        };
        let is_applied = self.commit(vec![family.write(), write], oldest.as_slice()).await?;
        Ok(is_applied.then_some(token))
    }

    /// Ends an access token, or the family of a refresh token.
    pub async fn revoke(&self, token: &str) -> Result<()> {
        let digest = Digest::of(token);
        if let Some(secret) = secret_of(token) {
            self.end(&Digest::of(secret)).await?;
        } else if token.starts_with(ACCESS_TOKEN_PREFIX)
            && self.storage.get(&layout::access_token(&digest)).await?.is_some()
        {
            self.commit_revocation(Vec::new(), &[digest]).await?;
        }
        Ok(())
    }

    /// Ends a family whose code or refresh token has been used twice.
    pub async fn end_as_stolen(&self, id: &Digest) -> Result<()> {
        if let Some(Authorization { member, client, environment, .. }) = self.end(id).await? {
            tracing::warn!(%member, client = ?client.id, environment, "a code or refresh token was used twice");
        }
        Ok(())
    }

    /// Gives the authorisation, if this is what ended it.
    async fn end(&self, id: &Digest) -> Result<Option<Authorization>> {
        while let Some(Family { authorization, access_tokens, stamp, .. }) = self.load(id).await? {
            let delete =
                Write::Delete { key: layout::oauth_grant(id), condition: record::unchanged(stamp) };
            let tokens = Vec::from_iter(access_tokens.1.into_iter().chain([access_tokens.0]));
            if self.commit_revocation(vec![delete], &tokens).await? {
                return Ok(Some(authorization));
            }
        }
        Ok(None)
    }

    /// As [`Self::commit`], and then waits until no process can still take the tokens.
    async fn commit_revocation(&self, writes: Vec<Write>, ended: &[Digest]) -> Result<bool> {
        let is_applied = self.commit(writes, ended).await?;
        if is_applied {
            tokio::time::sleep(TOKEN_CACHE_TIME).await;
        }
        Ok(is_applied)
    }

    /// Commits `writes`, and with them the end of some access tokens.
    async fn commit(&self, mut writes: Vec<Write>, ended: &[Digest]) -> Result<bool> {
        let delete = |token| Write::Delete {
            key: layout::access_token(token),
            condition: Condition::Always,
        };
        writes.extend(ended.iter().map(delete));
        let committed = self.storage.commit(writes, Deadline::of_request()).await?;
        ended.iter().for_each(|token| self.authenticator.tokens.forget(token));
        Ok(committed.is_applied())
    }

    async fn load(&self, id: &Digest) -> Result<Option<Family>> {
        let found = self.storage.load::<Family>(&layout::oauth_grant(id)).await?;
        Ok(found.map(|(family, stamp)| Family { stamp: Some(stamp), ..family }))
    }

    fn new_token(&self, secret: &str) -> String {
        format!("{secret}.{}", self.clock.new_token())
    }
}

fn secret_of(token: &str) -> Option<&str> {
    token.split_once('.').map(|(secret, _)| secret).filter(|secret| secret.starts_with(PREFIX))
}
