//! Giving out access tokens: for a code, for a refresh token, or for an issuer's JWT.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use writ_domain::access::{Audience, Client, DEFAULT_ENVIRONMENT};
use writ_domain::digest::Digest;
use writ_domain::issuer::{BadJwt, Claims, Profile, is_identity_assertion};
use writ_domain::oauth::OAuthCode::{
    InvalidGrant, InvalidRequest, InvalidTarget, UnsupportedGrantType,
};
use writ_domain::oauth::{ClientId, JWT_BEARER, Parameters, Server};
use writ_domain::rule;

use super::admissions::Vouched;
use super::authorizations::{Authorization, Authorizations, CODE_PREFIX, StoredCode};
use super::confirmations::Confirmations;
use super::discovery::unusable;
use super::families::{Families, Family};
use super::providers::refused;
use crate::base::Base;
use crate::config::StoredIssuer;
use crate::identity::{ACCESS_TOKEN_PREFIX, MAX_UNCONFIRMED_TIME, Member};
use crate::ports::{Condition, Put, Write};
use crate::runtime::{Clock, Deadline};
use crate::storage::{Storage, layout, record};
use crate::{Error, Result};

/// The token endpoint's answer. It holds credentials, so it has no `Debug`.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenReply {
    pub access_token: String,
    /// Always `Bearer`.
    pub token_type: String,
    pub expires_in: i64,
    /// It works once. A workload gets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
    pub scope: String,
}

/// An access token that works once its write is committed.
struct NewToken {
    reply: TokenReply,
    digest: Digest,
    write: Write,
}

/// Answers token requests, and takes tokens back.
pub struct TokenEndpoint {
    confirmations: Arc<Confirmations>,
    authorizations: Authorizations,
    families: Families,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl TokenEndpoint {
    pub(crate) fn new(base: &Base, confirmations: &Arc<Confirmations>) -> Self {
        Self {
            confirmations: confirmations.clone(),
            authorizations: Authorizations::new(base),
            families: Families::new(base),
            storage: base.storage.clone(),
            clock: base.clock.clone(),
        }
    }

    /// Answers a token request of any grant.
    #[crate::boxed]
    pub async fn exchange(&self, server: &Server, given: &Parameters) -> Result<TokenReply> {
        let audience =
            given.get("resource").map(|resource| server.audience(resource)).transpose()?;
        match given.required("grant_type")? {
            "authorization_code" => self.redeem_code(given, audience).await,
            "refresh_token" => self.refresh(given, audience).await,
            JWT_BEARER => self.redeem_assertion(server, given, audience).await,
            _ => Err(UnsupportedGrantType
                .because(format!(
                    "grant_type must be authorization_code, refresh_token or {JWT_BEARER}."
                ))
                .into()),
        }
    }

    /// Ends an access token, or all that a refresh token's authorisation gave. Any other text ends nothing.
    #[crate::boxed]
    pub async fn revoke(&self, given: &Parameters) -> Result<()> {
        self.families.revoke(given.required("token")?).await
    }

    async fn redeem_code(
        &self,
        given: &Parameters,
        audience: Option<Audience>,
    ) -> Result<TokenReply> {
        let (code, verifier) = (given.required("code")?, given.required("code_verifier")?);
        let key = layout::oauth_grant(&Digest::of(code));
        loop {
            let found =
                if code.starts_with(CODE_PREFIX) { self.storage.load(&key).await? } else { None };
            let (stored, stamp): (StoredCode, _) =
                found.ok_or_else(|| invalid("The code is unknown."))?;
            check_holder(&stored.authorization.client, given, audience)?;
            if !stored.request.is_proved_by(verifier, given.get("redirect_uri")) {
                return Err(invalid(
                    "code_verifier or redirect_uri is not that of the authorisation request.",
                ));
            }
            if let Some(family) = &stored.family {
                self.families.end_as_stolen(family).await?;
                return Err(invalid(
                    "The code has been used, so the tokens that it gave are revoked.",
                ));
            }
            if stored.expires_at <= self.clock.now() {
                return Err(invalid("The code has expired."));
            }
            let token = self.new_token_for_person(&stored.authorization).await?;
            let (family, refresh_token) = self.families.start(&stored.authorization, token.digest);
            let spent = StoredCode { family: Some(family.id.clone()), ..stored };
            let writes =
                vec![spent.write(code, Condition::Stamped(stamp)), family.write(), token.write];
            if self.storage.commit(writes, Deadline::of_request()).await?.is_applied() {
                return Ok(TokenReply { refresh_token: Some(refresh_token), ..token.reply });
            }
        }
    }

    async fn refresh(&self, given: &Parameters, audience: Option<Audience>) -> Result<TokenReply> {
        let presented = given.required("refresh_token")?;
        loop {
            let family = self.families.find(presented).await?;
            let family: Family = family
                .ok_or_else(|| invalid("The refresh token is unknown, revoked or expired."))?;
            check_holder(&family.authorization.client, given, audience)?;
            if !family.expects(presented) {
                self.families.end_as_stolen(&family.id).await?;
                return Err(invalid(
                    "The refresh token has been used, so it and its access tokens are now revoked. Sign in again.",
                ));
            }
            let token = self.new_token_for_person(&family.authorization).await?;
            if let Some(next) =
                self.families.rotate(family, presented, token.digest, token.write).await?
            {
                return Ok(TokenReply { refresh_token: Some(next), ..token.reply });
            }
        }
    }

    async fn redeem_assertion(
        &self,
        server: &Server,
        given: &Parameters,
        asked: Option<Audience>,
    ) -> Result<TokenReply> {
        let (issuer, claims) = self.check_assertion(given.required("assertion")?).await?;
        let (now, issued) = (self.clock.now(), claims.time("iat").unwrap_or(Timestamp::MIN));
        if issued <= now - MAX_UNCONFIRMED_TIME {
            return Err(invalid(
                "The issuer's token is over an hour old. Ask the issuer for a new one.",
            ));
        }
        let client = client_of_assertion(server, &issuer, &claims, given, asked)?;
        let profile =
            Profile::read(&issuer.issuer, &claims).map_err(|why| InvalidGrant.because(why))?;
        let vouched = Vouched { issuer: &issuer, subject: None, profile, at: issued.min(now) };
        let member = self.confirmations.admissions.admit(&vouched, None).await?;
        let environment = environment_of(&member, given.get("environment"))?;
        // A suspension since the JWT was made voids it. Its `iat` is rounded down to the second.
        let since = (issued + SignedDuration::from_secs(1)).min(now);
        let authorization = Authorization { member: member.id, environment, client, since };
        let token = self.new_token(&issuer, &member, &authorization).await?;
        self.storage.commit(vec![token.write], Deadline::of_request()).await?.or_done_elsewhere();
        Ok(token.reply)
    }

    /// Finds the issuer that a JWT says it is from, and checks that it is.
    async fn check_assertion(&self, jwt: &str) -> Result<(StoredIssuer, Claims)> {
        let said = Claims::unverified(jwt).map_err(refused)?;
        let mut issuers = StoredIssuer::all(&self.storage).await?;
        issuers.retain(|it| {
            it.issuer.audience.is_some() && Some(&*it.issuer.issuer) == said.text("iss")
        });
        let fault = if issuers.is_empty() { BadJwt::Issuer } else { BadJwt::Audience };
        let with_audience = |it: StoredIssuer| {
            Some((it.issuer.audience.clone().filter(|its| said.is_for(its))?, it))
        };
        let (audience, issuer) =
            issuers.into_iter().find_map(with_audience).ok_or_else(|| refused(fault))?;
        let claims = self.confirmations.providers.verify(&issuer, jwt, &audience).await?;
        Ok((issuer, claims))
    }

    async fn new_token_for_person(&self, authorization: &Authorization) -> Result<NewToken> {
        let member =
            self.confirmations.current(authorization.member).await?.ok_or_else(no_access)?;
        let issuer =
            StoredIssuer::load(&self.storage, &member.issuer).await?.ok_or_else(no_access)?;
        // With no way to ask the issuer, a later sign-in says nothing of who holds this authorisation.
        let vouched_until = match member.renewal {
            Some(_) => member.vouched_until(),
            None => member.vouched_until().min(authorization.since + MAX_UNCONFIRMED_TIME),
        };
        match (vouched_until <= self.clock.now(), &member.renewal) {
            (false, _) => self.new_token(&issuer, &member, authorization).await,
            // The refresh token stays good, for when the provider is back.
            (true, Some(_)) => Err(unusable("it has not confirmed this person for an hour")),
            (true, None) => {
                Err(invalid("The issuer has not confirmed this person for an hour. Sign in again."))
            }
        }
    }

    async fn new_token(
        &self,
        issuer: &StoredIssuer,
        member: &Member,
        under: &Authorization,
    ) -> Result<NewToken> {
        let (now, lifetime) = (self.clock.now(), issuer.issuer.token_lifetime_seconds);
        let expires_at =
            member.vouched_until().min(now + SignedDuration::from_secs(lifetime.into()));
        let found = self.authorizations.access_token(member, under, expires_at).await?;
        let (stored, principal) = found.ok_or_else(no_access)?;
        let access_token = format!("{ACCESS_TOKEN_PREFIX}{}", self.clock.new_token());
        let digest = Digest::of(&access_token);
        let put = record::put(layout::access_token(&digest), &stored, Condition::Absent);
        let reply = TokenReply {
            access_token,
            token_type: "Bearer".into(),
            expires_in: expires_at.duration_since(now).as_secs(),
            refresh_token: None,
            scope: Vec::from_iter(principal.scopes).join(" "),
        };
        Ok(NewToken {
            reply,
            digest,
            write: Write::Put(Put { expires_at: Some(expires_at), ..put }),
        })
    }
}

/// Refuses a code or refresh token that is presented by another client, or for another resource.
fn check_holder(client: &Client, given: &Parameters, audience: Option<Audience>) -> Result<()> {
    if ClientId::recorded(given.required("client_id")?) != client.id {
        return Err(invalid("The code or refresh token was issued to another client."));
    }
    if audience.is_some_and(|audience| audience != client.audience) {
        return Err(InvalidTarget.because("resource is not the one that was authorised.").into());
    }
    Ok(())
}

/// The client that an assertion is redeemed for. One that names its client or its resource, as those
/// of MCP's enterprise-managed authorisation do, is good for no other.
fn client_of_assertion(
    server: &Server,
    issuer: &StoredIssuer,
    claims: &Claims,
    given: &Parameters,
    asked: Option<Audience>,
) -> Result<Client> {
    let is_for_an_agent = given.get("assertion").is_some_and(is_identity_assertion);
    let resources = claims.values("resource");
    let allowed = match resources.is_empty() {
        true => vec![Audience::Api, Audience::Mcp],
        false => resources.iter().filter_map(|resource| server.audience(resource).ok()).collect(),
    };
    let mut allowed = allowed.into_iter().filter(|it| *it == Audience::Mcp || !is_for_an_agent);
    let audience = allowed.find(|audience| asked.is_none_or(|asked| asked == *audience));
    let audience = audience
        .ok_or_else(|| InvalidTarget.because("The issuer's token is for another resource."))?;
    let id = match (given.get("client_id"), claims.text("client_id")) {
        (Some(given), Some(named)) if given != named => {
            return Err(invalid("The issuer's token is for another client."));
        }
        (given, named) => given.or(named).unwrap_or(&issuer.name),
    };
    let id = rule::label(1..=512)(ClientId::recorded(id).into());
    let id = id.map_err(|why| InvalidRequest.because(format!("client_id {why}.")))?;
    Ok(Client { name: format!("{id:.100}"), id, audience })
}

/// The environment that a workload names, or else its only one, or else the default one.
fn environment_of(member: &Member, named: Option<&str>) -> Result<String> {
    let all = Vec::from_iter(member.seats.keys().map(String::as_str));
    let wanted = named.unwrap_or(if let [only] = all[..] { only } else { DEFAULT_ENVIRONMENT });
    if all.contains(&wanted) {
        return Ok(wanted.to_owned());
    }
    Err(InvalidRequest.because(format!("environment must be one of {}.", all.join(", "))).into())
}

fn invalid(why: &str) -> Error {
    InvalidGrant.because(why).into()
}

fn no_access() -> Error {
    invalid("The principal has been suspended, or no grant gives it this access.")
}
