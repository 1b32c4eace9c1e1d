//! What a person has let a client do, and the code that the client gets for it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::access::{Audience, Client, Principal};
use writ_domain::digest::Digest;
use writ_domain::id::MemberId;
use writ_domain::oauth::AuthorizationRequest;

use crate::base::Base;
use crate::config::Config;
use crate::identity::{AccessToken, Member, SignedIn};
use crate::ports::{Condition, Put, Write};
use crate::runtime::{Clock, Deadline};
use crate::storage::{Storage, layout, record};
use crate::{Error, Result};

/// What every authorisation code starts with.
pub(super) const CODE_PREFIX: &str = "writc_";
const CODE_LIFETIME: SignedDuration = SignedDuration::from_mins(2);

/// A member's permission for one client in one environment.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Authorization {
    pub member: MemberId,
    pub environment: String,
    pub client: Client,
    pub since: Timestamp,
}

/// An authorisation code. Once used it is kept for a while, so that a second use is noticed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredCode {
    pub authorization: Authorization,
    pub request: AuthorizationRequest,
    pub expires_at: Timestamp,
    /// The family of tokens that it was exchanged for.
    pub family: Option<Digest>,
}

impl StoredCode {
    pub fn write(&self, code: &str, condition: Condition) -> Write {
        let put = record::put(layout::oauth_grant(&Digest::of(code)), self, condition);
        Write::Put(Put { expires_at: Some(self.expires_at + SignedDuration::from_hours(1)), ..put })
    }
}

/// Turns people's consent into codes.
pub struct Authorizations {
    config: Arc<Config>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Authorizations {
    pub(crate) fn new(base: &Base) -> Self {
        let Base { config, storage, clock, .. } = base.clone();
        Self { config, storage, clock }
    }

    /// Lists the environments in which a person can give what a client asks for. There is at least one.
    #[crate::boxed]
    pub async fn environments(
        &self,
        person: &SignedIn,
        request: &AuthorizationRequest,
    ) -> Result<Vec<String>> {
        let member = Member::load(&self.storage, person.member).await?;
        let (member, _) = member.ok_or_else(|| no_access(request))?;
        let mut open = Vec::new();
        for environment in member.seats.keys() {
            let is_asked = request.environment.as_ref().is_none_or(|asked| asked == environment);
            let wanted = authorization(person, request, environment);
            if is_asked && self.access_token(&member, &wanted, Timestamp::MAX).await?.is_some() {
                open.push(environment.clone());
            }
        }
        if open.is_empty() { Err(no_access(request)) } else { Ok(open) }
    }

    /// Makes the code with which the client gets its tokens for one of those environments.
    #[crate::boxed]
    pub async fn issue_code(
        &self,
        person: &SignedIn,
        request: &AuthorizationRequest,
        environment: &str,
    ) -> Result<String> {
        if !self.environments(person, request).await?.iter().any(|open| open == environment) {
            return Err(no_access(request));
        }
        let stored = StoredCode {
            authorization: authorization(person, request, environment),
            request: request.clone(),
            expires_at: self.clock.now() + CODE_LIFETIME,
            family: None,
        };
        let code = format!("{CODE_PREFIX}{}", self.clock.new_token());
        let write = stored.write(&code, Condition::Absent);
        self.storage.commit(vec![write], Deadline::of_request()).await?.or_done_elsewhere();
        Ok(code)
    }

    /// The record of a token under an authorisation, with its principal, if it would work now.
    pub(super) async fn access_token(
        &self,
        member: &Member,
        Authorization { environment, client, since, .. }: &Authorization,
        expires_at: Timestamp,
    ) -> Result<Option<(AccessToken, Principal)>> {
        let Some(standing) = member.standing(environment) else { return Ok(None) };
        let token = AccessToken {
            environment: environment.clone(),
            standing,
            is_person: member.subject.is_some(),
            client: client.clone(),
            since: *since,
            expires_at,
        };
        let principal = token.principal(&*self.config.revision(environment).await?).await?;
        Ok(principal.map(|principal| (token, principal)))
    }
}

fn authorization(
    person: &SignedIn,
    request: &AuthorizationRequest,
    environment: &str,
) -> Authorization {
    let (environment, client) = (environment.to_owned(), request.client.clone());
    Authorization { member: person.member, environment, client, since: person.at }
}

fn no_access(request: &AuthorizationRequest) -> Error {
    let what = match request.client.audience {
        Audience::Api => "gives you access",
        Audience::Mcp => "lets you call actions",
    };
    let place = request.environment.as_deref().unwrap_or("any environment");
    Error::Forbidden(format!("No grant {what} in {place}, or your principal is suspended there."))
}
