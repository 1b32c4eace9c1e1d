//! Console sessions. One names a key and never holds it, so it ends when that key does.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use writ_domain::digest::Digest;
use writ_domain::id::{KeyId, token};
use writ_domain::json;
use writ_domain::seal::SealingKey;

use crate::auth::Caller;
use crate::engine::Deadline;
use crate::ports::{Condition, Key, Put, SystemKey, Write};
use crate::storage::{layout, record};
use crate::{Engine, Error, Result};

/// How long a process goes on using a session key that has been replaced.
const REREAD_AFTER: std::time::Duration = std::time::Duration::from_mins(1);
const OVER: Error = Error::Unauthenticated("The session has ended. Sign in again.");

/// What a sealed session is for. One of a kind never opens as the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    Cookie,
    /// Goes in a link, and is exchanged for a cookie.
    Ticket,
}

impl Pass {
    pub fn lifetime(self) -> SignedDuration {
        SignedDuration::from_hours(match self {
            Self::Cookie => 4,
            Self::Ticket => 1,
        })
    }

    fn context(self) -> &'static str {
        match self {
            Self::Cookie => "console cookie",
            Self::Ticket => "console ticket",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Session {
    environment: String,
    key: KeyId,
    until: Timestamp,
    /// Random. A form proves with it that it was served to this session.
    pub token: String,
}

impl Session {
    /// Exists once the session has been signed out of.
    fn end_marker(&self) -> Key {
        layout::once(&self.environment, &Digest::of_parts(["ended session", &self.token]))
    }
}

#[derive(Default)]
pub struct SessionKey(tokio::sync::Mutex<Option<(Arc<SealingKey>, Deadline)>>);

impl Engine {
    /// A sealed session for the caller's key.
    pub async fn start_session(&self, caller: &Caller, pass: Pass) -> Result<String> {
        let session = Session {
            environment: caller.revision.environment.clone(),
            key: caller.key().id,
            until: self.now() + pass.lifetime(),
            token: self.new_token(),
        };
        let (text, nonce) = (json::to_text(&session).into(), self.ports.clock.random());
        Ok(self.session_key().await?.seal(pass.context(), &text, nonce))
    }

    pub async fn resume_session(&self, sealed: &str, pass: Pass) -> Result<(Caller, Session)> {
        let text = self.session_key().await?.open(pass.context(), sealed).map_err(|_| OVER)?;
        let session: Session = serde_json::from_str(text.expose_secret()).map_err(|_| OVER)?;
        if session.until <= self.now()
            || self.ports.store.get(&session.end_marker()).await?.is_some()
        {
            return Err(OVER);
        }
        Ok((self.caller_with_key(&session.environment, session.key).await?, session))
    }

    /// Ends the session for every copy of its cookie.
    pub async fn end_session(&self, caller: &Caller, session: &Session) -> Result<()> {
        let marker = record::put(session.end_marker(), &(), Condition::Always);
        let write = Write::Put(Put { expires_at: Some(session.until), ..marker });
        self.commit(vec![write], caller.deadline).await.map(drop)
    }

    /// Text that nobody can guess.
    pub fn new_token(&self) -> String {
        token(&[self.ports.clock.random()])
    }

    async fn session_key(&self) -> Result<Arc<SealingKey>> {
        let mut known = self.session_key.0.lock().await;
        if let Some((key, _)) = known.as_ref().filter(|(_, until)| !until.left().is_zero()) {
            return Ok(key.clone());
        }
        let secret = self.ports.vault.system(SystemKey::Session).await;
        let secret = secret.map_err(|error| Error::unavailable(format!("session key: {error}")))?;
        let key = Arc::new(SealingKey::new(&secret));
        *known = Some((key.clone(), Deadline::after(REREAD_AFTER)));
        Ok(key)
    }
}
