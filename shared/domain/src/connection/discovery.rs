//! Finding a hosted MCP server's OAuth from its URL, as RFC 9728 and RFC 8414 describe, and
//! registering a client there, as RFC 7591 does.

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use utoipa::ToSchema;

use super::{ClientAuth, IntegrationWrite, OAuth};
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::rule::{self, refuse};
use crate::secret;

/// The ways to authenticate at a token URL that Writ has, best first. A public client comes first,
/// since a secret that is never issued can neither leak nor expire.
const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];

/// A request to make an integration of what a server says of itself.
#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct Discovery {
    /// The server's Streamable HTTP endpoint.
    #[schema(value_type = String)]
    pub url: Url,
    /// By default, those that the server asks for.
    pub scopes: Option<Vec<String>>,
    /// A client that is registered already, for a server that takes no registrations.
    pub client_id: Option<String>,
    #[schema(value_type = Option<String>, write_only)]
    pub client_secret: Option<SecretString>,
}

impl Read for Discovery {
    fn read(fields: &mut Fields) -> Option<Self> {
        let url = fields.required("url", |value| {
            OAuth::endpoint(&rule::label(1..=2048)(value)?, None).ok_or_else(|| {
                refuse("must be an http(s) URL with no user name, fragment or placeholder")
            })
        });
        let scopes = fields.optional("scopes", rule::list(0..=100, rule::label(1..=255)));
        if fields.has("clientSecret") && !fields.has("clientId") {
            fields.fault("clientSecret", "needs clientId");
        }
        let client_id = fields.optional("clientId", rule::label(1..=512));
        let client_secret = fields.optional("clientSecret", secret::value);
        Some(Self { url: url?, scopes, client_id, client_secret })
    }
}

/// Why a server's OAuth cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    #[error("{0}")]
    Unreachable(String),
    #[error(
        "the server publishes no OAuth metadata; give it a secret in a header, or declare the integration by hand"
    )]
    NoResourceMetadata,
    #[error("the server's OAuth metadata is for another resource, {0:.200}")]
    OtherResource(String),
    #[error("the server's OAuth metadata names no authorisation server")]
    NoIssuer,
    #[error("its authorisation server, {0:.200}, publishes no metadata")]
    NoIssuerMetadata(String),
    #[error("the metadata of its authorisation server names a different issuer, {0:.200}")]
    OtherIssuer(String),
    #[error("its authorisation server does not offer PKCE with S256")]
    NoPkce,
    #[error(
        "its authorisation server does not let clients register themselves; register Writ there with the redirect URI {0}, and give clientId"
    )]
    NoRegistration(String),
    #[error("its authorisation server answered {status} to the registration: {said:.300}")]
    RegistrationRefused { status: u16, said: String },
    #[error("its authorisation server's answers do not make a valid integration: {0}")]
    Invalid(Faults),
}

impl From<DiscoveryError> for Faults {
    fn from(error: DiscoveryError) -> Self {
        Self::one("url", error.to_string())
    }
}

/// The value of one parameter of a `WWW-Authenticate` header.
fn challenge_parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = challenge;
    while let Some((before, after)) = rest.split_once('=') {
        let after = after.trim_start();
        let (value, later) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if before.trim_end().rsplit([' ', ',']).next()?.eq_ignore_ascii_case(name) {
            return Some(value.trim());
        }
        rest = later;
    }
    None
}

fn well_known(url: &Url, path: &str) -> Url {
    let mut place = url.clone();
    place.set_path(path);
    place.set_query(None);
    place
}

/// What a server says of who guards it.
#[derive(Deserialize)]
pub struct ResourceMetadata {
    resource: String,
    #[serde(default)]
    authorization_servers: Vec<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

impl ResourceMetadata {
    /// Where to look for it, in order. `challenge` is that of the server's 401.
    pub fn places(server: &Url, challenge: &str) -> Vec<Url> {
        const ROOT: &str = "/.well-known/oauth-protected-resource";
        let named = challenge_parameter(challenge, "resource_metadata")
            .and_then(|url| OAuth::endpoint(url, None));
        let own = format!("{ROOT}{}", server.path().trim_end_matches('/'));
        let mut places: Vec<_> =
            named.into_iter().chain([&own, ROOT].map(|path| well_known(server, path))).collect();
        places.dedup();
        places
    }

    /// The authorisation server, if this is about `server`. A server that named another resource
    /// would be given tokens that are good for that one.
    pub fn issuer(&self, server: &Url) -> Result<Url, DiscoveryError> {
        let path = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
        let covers =
            |own: Url| own.origin() == server.origin() && path(server).starts_with(&path(&own));
        if !OAuth::endpoint(&self.resource, None).is_some_and(covers) {
            return Err(DiscoveryError::OtherResource(self.resource.clone()));
        }
        self.authorization_servers
            .first()
            .and_then(|url| OAuth::endpoint(url, None))
            .ok_or(DiscoveryError::NoIssuer)
    }
}

/// What an authorisation server says of itself.
#[derive(Deserialize)]
pub struct IssuerMetadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    pub registration_endpoint: Option<Url>,
    #[serde(default)]
    pub client_id_metadata_document_supported: bool,
    #[serde(default)]
    code_challenge_methods_supported: Vec<String>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

impl IssuerMetadata {
    /// Where to look for it, in order.
    pub fn places(issuer: &Url) -> Vec<Url> {
        let own = issuer.path().trim_end_matches('/');
        let mut paths = vec![
            format!("/.well-known/oauth-authorization-server{own}"),
            format!("/.well-known/openid-configuration{own}"),
            format!("{own}/.well-known/openid-configuration"),
        ];
        paths.dedup();
        paths.iter().map(|path| well_known(issuer, path)).collect()
    }

    /// Refuses metadata that is not `issuer`'s own, or that offers no PKCE.
    pub fn check(&self, issuer: &Url) -> Result<(), DiscoveryError> {
        if Url::parse(&self.issuer).ok().as_ref() != Some(issuer) {
            return Err(DiscoveryError::OtherIssuer(self.issuer.clone()));
        }
        let has_pkce = self.code_challenge_methods_supported.iter().any(|method| method == "S256");
        has_pkce.then_some(()).ok_or(DiscoveryError::NoPkce)
    }

    /// The best method that both sides have. One that lists none has Basic.
    fn auth_method(&self, has_secret: bool) -> &'static str {
        let offered = |method: &&str| {
            self.token_endpoint_auth_methods_supported.iter().any(|its| its == method)
        };
        AUTH_METHODS.into_iter().skip(has_secret.into()).find(offered).unwrap_or(AUTH_METHODS[1])
    }

    /// What Writ asks to be registered as.
    pub fn registration(&self, redirect: &Url) -> ClientMetadata {
        ClientMetadata {
            token_endpoint_auth_method: self.auth_method(false),
            ..ClientMetadata::public(None, redirect)
        }
    }
}

/// What Writ says of itself to an authorisation server.
#[derive(Serialize, ToSchema)]
#[schema(as = OwnClientMetadata)]
pub struct ClientMetadata {
    #[serde(skip_serializing_if = "Option::is_none")]
    client_id: Option<String>,
    client_name: &'static str,
    application_type: &'static str,
    redirect_uris: [String; 1],
    grant_types: [&'static str; 2],
    response_types: [&'static str; 1],
    token_endpoint_auth_method: &'static str,
}

impl ClientMetadata {
    /// A client with no secret. With an `id`, this is the document that is served at that URL.
    pub fn public(id: Option<&Url>, redirect: &Url) -> Self {
        Self {
            client_id: id.map(Url::to_string),
            client_name: "Writ",
            application_type: if redirect.scheme() == "https" { "web" } else { "native" },
            redirect_uris: [redirect.to_string()],
            grant_types: ["authorization_code", "refresh_token"],
            response_types: ["code"],
            token_endpoint_auth_method: AUTH_METHODS[0],
        }
    }
}

/// A client that an authorisation server knows.
#[derive(Deserialize)]
pub struct RegisteredClient {
    pub client_id: String,
    pub client_secret: Option<SecretString>,
    pub token_endpoint_auth_method: Option<String>,
}

impl Discovery {
    /// The integration `id`, whose tokens go only to the server's own host.
    pub fn integration(
        &self,
        id: &str,
        challenge: &str,
        resource: &ResourceMetadata,
        issuer: &IssuerMetadata,
        client: &RegisteredClient,
    ) -> Result<IntegrationWrite, DiscoveryError> {
        let method =
            client.token_endpoint_auth_method.as_deref().unwrap_or(issuer.auth_method(true));
        let secret = client.client_secret.as_ref().map(ExposeSecret::expose_secret);
        let secret = secret.filter(|secret| method != AUTH_METHODS[0] && !secret.is_empty());
        let client_auth = if secret.is_some() && method == AUTH_METHODS[1] {
            ClientAuth::Basic
        } else {
            ClientAuth::Body
        };
        let oauth = json!({
            "authorizeUrl": issuer.authorization_endpoint,
            "tokenUrl": issuer.token_endpoint,
            "issuer": issuer.issuer,
            "resource": resource.resource,
            "clientId": client.client_id,
            "clientSecret": secret,
            "clientAuth": client_auth,
            "scopes": self.scopes.clone().unwrap_or_else(|| scopes(challenge, resource, issuer)),
        });
        let body: Value = json!({"hosts": [self.url.host_str()], "oauth": oauth});
        IntegrationWrite::parse(id, body).map_err(DiscoveryError::Invalid)
    }
}

/// The scopes that the server's challenge asks for, or else all that it has, and the one that some
/// issuers want before they give a refresh token.
fn scopes(challenge: &str, resource: &ResourceMetadata, issuer: &IssuerMetadata) -> Vec<String> {
    const OFFLINE: &str = "offline_access";
    let asked = challenge_parameter(challenge, "scope")
        .map(|all| all.split_whitespace().map(Into::into).collect());
    let mut scopes: Vec<String> = asked.unwrap_or_else(|| resource.scopes_supported.clone());
    let has_offline = |scopes: &[String]| scopes.iter().any(|scope| scope == OFFLINE);
    if !scopes.is_empty() && has_offline(&issuer.scopes_supported) && !has_offline(&scopes) {
        scopes.push(OFFLINE.into());
    }
    scopes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenges_parameters_are_read_quoted_or_bare() {
        let challenge = r#"Bearer error_description="no scope=x, sorry", scope="a b",resource_metadata=https://a.test/m"#;
        assert_eq!(challenge_parameter(challenge, "scope"), Some("a b"));
        assert_eq!(challenge_parameter(challenge, "resource_metadata"), Some("https://a.test/m"));
        assert_eq!(challenge_parameter(challenge, "metadata"), None);
    }

    #[test]
    fn an_issuer_with_a_path_is_looked_for_in_three_places() {
        let places = IssuerMetadata::places(&"https://a.test/tenant/".parse().unwrap());
        assert_eq!(
            places.iter().map(Url::path).collect::<Vec<_>>(),
            [
                "/.well-known/oauth-authorization-server/tenant",
                "/.well-known/openid-configuration/tenant",
                "/tenant/.well-known/openid-configuration"
            ]
        );
    }

    #[test]
    fn a_resource_covers_only_its_own_origin_and_the_paths_under_it() {
        let server = "https://a.test/v1/mcp".parse().unwrap();
        for (resource, covers) in [
            ("https://a.test", true),
            ("https://a.test/v1/mcp/", true),
            ("https://a.test/v1/m", false),
            ("https://a.test:8443/v1/mcp", false),
            ("https://b.test/v1/mcp", false),
        ] {
            let metadata =
                json!({"resource": resource, "authorization_servers": ["https://id.test"]});
            let metadata: ResourceMetadata = serde_json::from_value(metadata).unwrap();
            assert_eq!(metadata.issuer(&server).is_ok(), covers, "{resource}");
        }
    }
}
