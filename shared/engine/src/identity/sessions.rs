//! Console sessions. One names an authority and never holds a key, so it ends when that does.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::access::{Authority, DEFAULT_ENVIRONMENT};
use writ_domain::digest::Digest;
use writ_domain::id::MemberId;

use super::authenticator::Authenticator;
use super::caller::Caller;
use super::members::Member;
use crate::config::StoredIssuer;
use crate::ports::{Condition, Key, Put, SystemKey, Vault, Write};
use crate::runtime::Clock;
use crate::secrets::Sealer;
use crate::storage::{Storage, layout, record};
use crate::{Error, Result};

const ENDED: Error = Error::Unauthenticated("The session has ended. Sign in again.");

/// What a sealed session is for. One of a kind never opens as the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionKind {
    Cookie,
    /// It goes in a link, and is exchanged for a cookie.
    Ticket,
}

impl SessionKind {
    /// How long a session of this kind lasts.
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

/// One sign-in to the console.
#[derive(Serialize, Deserialize)]
pub struct Session {
    environment: String,
    #[serde(rename = "key")]
    authority: Authority,
    until: Timestamp,
    /// Random text, with which a form proves that it was served to this session.
    pub token: String,
    /// The environments that a person who signed in with an issuer may switch between.
    #[serde(skip)]
    pub environments: Vec<String>,
}

/// Proof that an issuer has just said who is at a browser.
#[derive(Clone, Serialize, Deserialize)]
pub struct SignedIn {
    pub(crate) member: MemberId,
    pub(crate) at: Timestamp,
}

impl Session {
    /// The item that exists once the session has been signed out of.
    fn end_marker(&self) -> Key {
        layout::answer(&self.environment, &Digest::of_parts(["ended session", &self.token]))
    }
}

/// Starts, resumes and ends console sessions.
pub struct Sessions {
    authenticator: Arc<Authenticator>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
    /// Encrypts what a browser keeps for Writ, under the session key.
    pub(crate) sealer: Sealer,
}

impl Sessions {
    pub(crate) fn new(
        authenticator: &Arc<Authenticator>,
        storage: &Arc<Storage>,
        vault: &Arc<dyn Vault>,
        clock: &Arc<Clock>,
    ) -> Self {
        Self {
            authenticator: authenticator.clone(),
            storage: storage.clone(),
            clock: clock.clone(),
            sealer: Sealer::new(vault, SystemKey::Session, clock),
        }
    }

    /// Lists the issuers with which people can sign in, by name.
    #[crate::boxed]
    pub async fn issuers(&self) -> Result<Vec<String>> {
        let all = StoredIssuer::all(&self.storage).await?.into_iter();
        Ok(all.filter(|it| it.issuer.client_id.is_some()).map(|it| it.name).collect())
    }

    /// Starts a session on the caller's key, and gives it sealed.
    #[crate::boxed]
    pub async fn start(&self, caller: &Caller, kind: SessionKind) -> Result<String> {
        let authority @ Authority::Key(_) = caller.principal().authority else {
            return Err(Error::Unauthenticated("That is an access token, and not a key."));
        };
        let until = self.clock.now() + kind.lifetime();
        self.sealer
            .seal(kind.context(), &self.session(caller.environment(), authority, until))
            .await
    }

    /// Starts a session for someone who has signed in with an issuer, in the first environment that
    /// they can enter.
    #[crate::boxed]
    pub async fn start_signed_in(&self, person: &SignedIn) -> Result<String> {
        let (authority, kind) = (Authority::Member(person.member), SessionKind::Cookie);
        let member = Member::load(&self.storage, person.member).await?;
        let mut environments = Vec::from_iter(member.iter().flat_map(|(it, _)| it.seats.keys()));
        environments.sort_by_key(|name| *name != DEFAULT_ENVIRONMENT);
        for environment in environments {
            let session = self.session(environment, authority, person.at + kind.lifetime());
            match self.caller(&session, kind).await {
                Err(Error::Unauthenticated(_)) => {}
                entered => return entered.and(self.sealer.seal(kind.context(), &session).await),
            }
        }
        Err(Error::Forbidden("Your principal is suspended until an operator resumes it.".into()))
    }

    /// Gives the session as it would be in another of its person's environments: its caller, and its
    /// sealed form. It ends when this one would have, and forms of this one do not work in it.
    #[crate::boxed]
    pub async fn switch(&self, session: &Session, environment: &str) -> Result<(Caller, String)> {
        let closed = || {
            Error::Forbidden(format!("You have no access to the environment {environment:.64}."))
        };
        if !session.environments.iter().any(|own| own == environment) {
            return Err(closed());
        }
        let (moved, kind) =
            (self.session(environment, session.authority, session.until), SessionKind::Cookie);
        match self.caller(&moved, kind).await {
            Err(Error::Unauthenticated(_)) => Err(closed()),
            caller => Ok((caller?, self.sealer.seal(kind.context(), &moved).await?)),
        }
    }

    /// Opens a sealed session that has not ended, and gives its caller.
    #[crate::boxed]
    pub async fn resume(&self, sealed: &str, kind: SessionKind) -> Result<(Caller, Session)> {
        let mut session: Session = self.sealer.open(kind.context(), sealed).await?.ok_or(ENDED)?;
        let now = self.clock.now();
        if session.until <= now || self.storage.get(&session.end_marker()).await?.is_some() {
            return Err(ENDED);
        }
        if let Authority::Member(id) = session.authority {
            let member = Member::load(&self.storage, id).await?;
            let (member, _) = member.filter(|(it, _)| now < it.vouched_until()).ok_or(ENDED)?;
            session.environments = member.seats.into_keys().collect();
        }
        Ok((self.caller(&session, kind).await?, session))
    }

    /// Ends the session for every copy of its cookie.
    #[crate::boxed]
    pub async fn end(&self, caller: &Caller, session: &Session) -> Result<()> {
        let marker = record::put(session.end_marker(), &(), Condition::Always);
        let write = Write::Put(Put { expires_at: Some(session.until), ..marker });
        self.storage.commit(vec![write], caller.deadline).await.map(drop)
    }

    fn session(&self, environment: &str, authority: Authority, until: Timestamp) -> Session {
        let (environment, token) = (environment.to_owned(), self.clock.new_token());
        Session { environment, authority, until, token, environments: Vec::new() }
    }

    async fn caller(&self, session: &Session, kind: SessionKind) -> Result<Caller> {
        let since = session.until - kind.lifetime();
        self.authenticator.caller(&session.environment, session.authority, since).await
    }
}
