//! An issuer as the root key declares it.

use std::collections::{BTreeMap, BTreeSet};

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::grant::IssuerGrant;
use crate::address::web_url;
use crate::fault::Faults;
use crate::fields::{Fields, Read};

use crate::rule::{self, refuse};
use crate::{access, json, secret};

const MAX_GRANTS: usize = 200;
/// The whole issuer goes in one audit entry.
const MAX_ISSUER_SIZE: usize = 96 * 1024;
const DEFAULT_TOKEN_SECONDS: u32 = 15 * 60;
/// The parameters of a sign-in that keep it safe.
const OWN_PARAMETERS: [&str; 10] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "nonce",
    "redirect_uri",
    "request",
    "request_uri",
    "response_mode",
    "response_type",
    "state",
];

/// A provider that Writ believes about who someone is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Issuer {
    /// Its URL, exactly as its tokens' `iss` has it.
    pub issuer: String,
    /// Writ's client at the provider. With it, people can sign in through a browser.
    pub client_id: Option<String>,
    /// With it, the provider's JWTs for this audience can be exchanged for Writ's tokens.
    pub audience: Option<String>,
    /// The claim whose value is the principal's name.
    pub principal_claim: String,
    /// The claim that lists the principal's groups.
    pub groups_claim: Option<String>,
    /// Further parameters of a sign-in at the provider, such as `prompt` or `scope`.
    #[schema(required = false)]
    pub parameters: BTreeMap<String, String>,
    /// How long Writ's access tokens last.
    #[schema(required = false, minimum = 1, maximum = 3600, default = 900)]
    pub token_lifetime_seconds: u32,
    #[schema(required = false)]
    pub links: LinkedNames,
    /// Whoever matches none of them does not get in.
    pub grants: Vec<IssuerGrant>,
}

/// The names that mean the same at this issuer as they do for keys and for other issuers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct LinkedNames {
    pub principals: BTreeSet<String>,
    pub groups: BTreeSet<String>,
}

impl Read for LinkedNames {
    fn read(fields: &mut Fields) -> Option<Self> {
        let principals = fields.optional("principals", rule::set(0..=1000, access::principal()));
        let groups = fields.optional("groups", rule::set(0..=200, access::group()));
        Some(Self {
            principals: principals.unwrap_or_default(),
            groups: groups.unwrap_or_default(),
        })
    }
}

/// A request to add or replace an issuer.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct IssuerWrite {
    #[serde(flatten)]
    pub issuer: Issuer,
    /// Left out it is kept, unless `issuer` changes. Null removes it.
    #[schema(value_type = Option<String>, write_only)]
    pub client_secret: Option<Option<SecretString>>,
}

/// The rule for an issuer's name.
pub fn issuer_name(value: Value) -> Result<String, Faults> {
    rule::word(1..=64, "_-")(value)
}

impl Read for IssuerWrite {
    fn read(fields: &mut Fields) -> Option<Self> {
        if !fields.has("clientId") && !fields.has("audience") {
            fields.fault(
                "clientId",
                "is required unless audience is given; people sign in with clientId, and workloads with audience",
            );
        } else if !fields.has("clientId") && fields.has("clientSecret") {
            fields.fault("clientSecret", "needs a clientId");
        }
        let has_groups = fields.has("groupsClaim");
        let url = fields.required("issuer", issuer_url);
        let client_id = fields.optional("clientId", rule::label(1..=512));
        let client_secret = fields.nullable("clientSecret", secret::value);
        let audience = fields.optional("audience", rule::label(1..=512));
        let principal_claim = fields.required("principalClaim", rule::label(1..=255));
        let groups_claim = fields.optional("groupsClaim", rule::label(1..=255));
        let parameters = fields.optional("parameters", parameters).unwrap_or_default();
        let lifetime = fields.optional("tokenLifetimeSeconds", rule::integer(1..=3600));
        let links = fields.optional("links", LinkedNames::from_value).unwrap_or_default();
        let grants =
            fields.required("grants", rule::list(0..=MAX_GRANTS, IssuerGrant::from_value))?;
        if !has_groups && grants.iter().any(|grant| grant.group.is_some()) {
            fields.fault("groupsClaim", "is required, since a grant matches on a group");
        }
        let issuer = Issuer {
            issuer: url?,
            client_id,
            audience,
            principal_claim: principal_claim?,
            groups_claim,
            parameters,
            token_lifetime_seconds: lifetime.unwrap_or(DEFAULT_TOKEN_SECONDS),
            links,
            grants,
        };
        if !json::fits(&issuer, MAX_ISSUER_SIZE) {
            fields.fault("", "must be at most 96 KiB of JSON");
        }
        Some(Self { issuer, client_secret })
    }
}

impl Issuer {
    /// The environments that its grants name.
    pub fn environments(&self) -> BTreeSet<&str> {
        self.grants.iter().map(|grant| grant.environment.as_str()).collect()
    }

    /// Whether a name means the same person under both, so that sessions and tokens can go on.
    pub fn names_people_as(&self, other: &Self) -> bool {
        (&self.issuer, &self.principal_claim) == (&other.issuer, &other.principal_claim)
    }
}

fn issuer_url(value: Value) -> Result<String, Faults> {
    let text = rule::label(1..=512)(value)?;
    let is_plain = web_url(&text).is_some() && !text.contains(['@', '?', '#', ' ']);
    if text.contains("/.well-known/") {
        return Err(refuse("must be the issuer's own URL, without /.well-known/…"));
    }
    is_plain.then_some(text).ok_or_else(|| refuse("must be an https URL with no query or fragment"))
}

fn parameters(value: Value) -> Result<BTreeMap<String, String>, Faults> {
    let all = rule::map(0..=20, rule::label(1..=512))(value)?;
    match all.keys().find(|name| OWN_PARAMETERS.contains(&name.as_str())) {
        Some(name) => Err(Faults::one(name, "is set by Writ")),
        None => Ok(all),
    }
}
