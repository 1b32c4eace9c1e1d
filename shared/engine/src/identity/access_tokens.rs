//! Access tokens as requests present them.
//!
//! A token is random text that names a stored record, as a key is, so a function that checks tokens
//! holds nothing with which to make one. The record never changes, but a revocation deletes it. So
//! a process trusts what it has read for a second, and a revocation lets that second pass before it answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use writ_domain::access::{Client, Principal, TokenUse};
use writ_domain::digest::Digest;

use super::members::Standing;
use crate::Result;
use crate::config::Revision;
use crate::runtime::Deadline;
use crate::storage::{Storage, layout};

/// What every access token starts with.
pub(crate) const ACCESS_TOKEN_PREFIX: &str = "writa_";
const MAX_REMEMBERED: usize = 10_000;
/// For how long a process takes a token without reading its record again.
pub(crate) const TOKEN_CACHE_TIME: Duration = Duration::from_secs(1);

/// What an access token stands for.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AccessToken {
    pub environment: String,
    pub standing: Standing,
    pub is_person: bool,
    pub client: Client,
    /// When its holder was authorised. A suspension after that ends it for good.
    pub since: Timestamp,
    pub expires_at: Timestamp,
}

impl AccessToken {
    /// The principal that it lets its holder be, unless that has lost its access or been suspended.
    pub async fn principal(&self, revision: &Revision) -> Result<Option<Principal>> {
        let Some(principal) = self.standing.principal(revision, self.since).await? else {
            return Ok(None);
        };
        let suspension = revision.last_suspension(&principal.name).await?;
        if suspension.is_some_and(|its| !its.is_lifted || self.since <= its.at) {
            return Ok(None);
        }
        let token = TokenUse { client: self.client.clone(), expires_at: self.expires_at };
        Ok(principal.with_token(token, self.is_person))
    }
}

/// Finds access tokens, and remembers those that it has found.
pub(crate) struct AccessTokens {
    storage: Arc<Storage>,
    found: RwLock<HashMap<Digest, Found>>,
}

/// A token as it was read. Its age is told by two clocks, since the monotonic one may stand still while
/// a Lambda is frozen, and the wall clock may be set back.
struct Found {
    token: Arc<AccessToken>,
    read_at: Timestamp,
    until: Deadline,
}

impl Found {
    fn is_fresh(&self, now: Timestamp) -> bool {
        !self.until.has_passed()
            && now.duration_since(self.read_at).unsigned_abs() < TOKEN_CACHE_TIME
    }
}

impl AccessTokens {
    pub fn new(storage: &Arc<Storage>) -> Self {
        Self { storage: storage.clone(), found: RwLock::default() }
    }

    /// What a token stood for when this process last read it. It may have ended since.
    pub fn last_known(&self, digest: &Digest) -> Option<Arc<AccessToken>> {
        self.found.read().get(digest).map(|found| found.token.clone())
    }

    /// Finds a token that has neither expired nor been revoked.
    pub async fn find(&self, digest: &Digest, now: Timestamp) -> Result<Option<Arc<AccessToken>>> {
        let is_live = |token: &Arc<AccessToken>| now < token.expires_at;
        if let Some(found) = self.found.read().get(digest).filter(|found| found.is_fresh(now)) {
            return Ok(Some(found.token.clone()).filter(is_live));
        }
        // The time runs from before the read, which may miss a revocation that lands during it.
        let until = Deadline::after(TOKEN_CACHE_TIME);
        let stored = self.storage.load(&layout::access_token(digest)).await?;
        let Some(token) = stored.map(|(token, _)| Arc::new(token)).filter(is_live) else {
            self.forget(digest);
            return Ok(None);
        };
        let mut found = self.found.write();
        if found.len() >= MAX_REMEMBERED {
            found.clear();
        }
        found.insert(digest.clone(), Found { token: token.clone(), read_at: now, until });
        Ok(Some(token))
    }

    /// Forgets a token that has ended.
    pub fn forget(&self, digest: &Digest) {
        self.found.write().remove(digest);
    }
}
