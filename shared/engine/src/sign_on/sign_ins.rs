//! A person's trip to their issuer and back.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;
use writ_domain::digest::Digest;
use writ_domain::issuer::Profile;
use writ_domain::json;
use writ_domain::oauth::{AuthorizationRequest, Parameters, Server};

use super::admissions::Vouched;
use super::confirmations::Confirmations;
use super::providers::Challenge;
use crate::base::Base;
use crate::config::StoredIssuer;
use crate::identity::{Sessions, SignedIn};
use crate::runtime::Clock;
use crate::secrets::Sealer;
use crate::storage::Storage;
use crate::{Error, Result};

const CONTEXT: &str = "sign-in flow";

/// What someone signs in for.
#[derive(Clone, Serialize, Deserialize)]
pub enum Purpose {
    /// To open this page of the console.
    Console(String),
    /// To give a client what it asked for, which they have already agreed to.
    Client(Box<AuthorizationRequest>),
}

/// A sign-in that is under way. Only the browser that began it holds it, sealed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Flow {
    pub purpose: Purpose,
    /// Who came back, once someone has. It is sealed again, under a key that the console's function lacks.
    person: Option<String>,
    issuer: String,
    challenge: Challenge,
    until: Timestamp,
}

impl Flow {
    /// How long a person has to sign in.
    pub const LIFETIME: SignedDuration = SignedDuration::from_mins(15);

    /// What its person is sealed to, so that they stand for no other request.
    fn context(&self) -> String {
        format!("signed in\n{}", json::to_text(&(&self.purpose, self.until)))
    }

    /// The random text that the provider gives back, by which the browser's flow is found.
    pub fn state(&self) -> &str {
        &self.challenge.state
    }
}

/// Where to send a browser, and what it must keep meanwhile.
pub struct Departure {
    pub url: Url,
    pub flow: Flow,
}

/// Signs people in with their issuers.
pub struct SignIns {
    confirmations: Arc<Confirmations>,
    sessions: Arc<Sessions>,
    sealer: Arc<Sealer>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl SignIns {
    pub(crate) fn new(
        base: &Base,
        confirmations: &Arc<Confirmations>,
        sessions: &Arc<Sessions>,
    ) -> Self {
        let Base { sealer, storage, clock, .. } = base.clone();
        Self {
            confirmations: confirmations.clone(),
            sessions: sessions.clone(),
            sealer,
            storage,
            clock,
        }
    }

    /// Begins a sign-in with the issuer of this name.
    #[crate::boxed]
    pub async fn begin(
        &self,
        server: &Server,
        issuer: &str,
        purpose: Purpose,
    ) -> Result<Departure> {
        let stored = self.issuer(issuer).await?;
        let [state, nonce, verifier] = [(); 3].map(|()| self.clock.new_token());
        let challenge =
            Challenge { state, nonce, verifier, redirect_uri: server.redirect_uri(issuer) };
        let url = self.confirmations.providers.sign_in_page(&stored, &challenge).await?;
        let until = self.clock.now() + Flow::LIFETIME;
        Ok(Departure {
            url,
            flow: Flow { purpose, person: None, issuer: stored.name, challenge, until },
        })
    }

    /// The form in which a browser keeps a flow.
    #[crate::boxed]
    pub async fn seal(&self, flow: &Flow) -> Result<String> {
        self.sessions.sealer.seal(CONTEXT, flow).await
    }

    /// Opens the flow that a browser kept, if it is the one with this state and is not too old.
    #[crate::boxed]
    pub async fn open(&self, sealed: &str, state: &str) -> Result<Flow> {
        let is_live = |flow: &Flow| {
            Digest::of(flow.state()).matches(Digest::of(state).as_str())
                && self.clock.now() < flow.until
        };
        self.sessions.sealer.open(CONTEXT, sealed).await?.filter(is_live).ok_or_else(|| {
            Error::Forbidden(
                "This sign-in has expired, is over, or was begun in another browser. Start again."
                    .into(),
            )
        })
    }

    /// Lets in the person whom the issuer of this name has sent back with `answer`.
    #[crate::boxed]
    pub async fn finish(&self, flow: &Flow, issuer: &str, answer: &Parameters) -> Result<SignedIn> {
        if flow.issuer != issuer {
            return Err(Error::Forbidden("This sign-in was begun with another issuer.".into()));
        }
        let Confirmations { providers, admissions, .. } = &*self.confirmations;
        let stored = self.issuer(issuer).await?;
        // The issuer may remove the person as soon as it has answered, so their hour starts before it is asked.
        let asked_at = self.clock.now();
        let (claims, refresh_token) = providers.redeem(&stored, &flow.challenge, answer).await?;
        let profile = Profile::read(&stored.issuer, &claims);
        let vouched = Vouched {
            profile: profile.map_err(|why| Error::Forbidden(why.to_string()))?,
            subject: claims.text("sub").map(str::to_owned),
            issuer: &stored,
            at: asked_at,
        };
        if let Err(error) = self.confirmations.confirm_early(vouched.member_id()).await {
            tracing::warn!(cause = error.cause(), "an issuer could not be asked about a member");
        }
        // Later than any removal that was just recorded, which would void this sign-in too.
        let at = self.clock.now();
        let renewal = match &refresh_token {
            Some(token) => Some(self.confirmations.renewal(vouched.member_id(), token).await?),
            None => None,
        };
        let member = admissions.admit(&vouched, renewal).await?;
        Ok(SignedIn { member: member.id, at })
    }

    /// The same flow, once its person has come back.
    #[crate::boxed]
    pub async fn with_person(&self, flow: &Flow, person: &SignedIn) -> Result<Flow> {
        let sealed = self.sealer.seal(&flow.context(), person).await?;
        Ok(Flow { person: Some(sealed), ..flow.clone() })
    }

    /// Who has come back in this flow, if anyone has.
    #[crate::boxed]
    pub async fn person(&self, flow: &Flow) -> Result<Option<SignedIn>> {
        let Some(sealed) = &flow.person else { return Ok(None) };
        self.sealer.open(&flow.context(), sealed).await
    }

    async fn issuer(&self, name: &str) -> Result<StoredIssuer> {
        let stored = StoredIssuer::load(&self.storage, name).await?;
        stored.filter(|it| it.issuer.client_id.is_some()).ok_or_else(|| {
            Error::NotFound(format!("There is no issuer \"{name:.64}\" with which people sign in."))
        })
    }
}
