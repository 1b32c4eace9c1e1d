//! An integration's OAuth client, and the grant by which it gets tokens.

use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::ACCOUNT_HOST;
use crate::address::web_url;

/// Writ's OAuth client at a provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OAuth {
    /// `authorization_code` by default. With the others, Writ gets the workspace's token by itself.
    #[serde(default, skip_serializing_if = "GrantType::needs_person")]
    pub grant: GrantType,
    /// For `authorization_code`. Its host may be `{{connection.host}}`, as may that of `tokenUrl`.
    /// Both are required unless the integration is built in.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub authorize_url: String,
    #[schema(required = false)]
    pub token_url: String,
    pub client_id: String,
    #[schema(required = false)]
    pub scopes: Vec<String>,
    /// A space or a comma.
    #[schema(required = false)]
    pub scope_separator: String,
    #[schema(required = false)]
    pub client_auth: ClientAuth,
    /// The `audience` of a `client_credentials` request, or an assertion's `aud`, which is otherwise `tokenUrl`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// An assertion's `sub`, which is otherwise `clientId`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// An assertion's `kid`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_id: Option<String>,
    /// The `resource` that tokens are asked for, as an MCP server wants it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// A callback whose `iss` is another is refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
}

/// How the client's id and secret are sent to the token URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    Body,
    Basic,
}

/// How an integration's tokens are first obtained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GrantType {
    /// A person signs in at a link.
    #[default]
    AuthorizationCode,
    /// Writ shows the client's id and secret.
    ClientCredentials,
    /// Writ shows an assertion, signed with the private key in `clientSecret`.
    JwtBearer,
}

impl GrantType {
    /// Whether its accounts are connected by people.
    pub fn needs_person(&self) -> bool {
        *self == Self::AuthorizationCode
    }
}

impl OAuth {
    pub(super) const SPACE: &str = " ";

    /// The value of a request's `scope`, if it has scopes.
    pub fn scope(&self) -> Option<String> {
        (!self.scopes.is_empty()).then(|| self.scopes.join(&self.scope_separator))
    }

    /// One of its URLs, for the account at `host`.
    pub fn endpoint(text: &str, host: Option<&str>) -> Option<Url> {
        let own = format!("://{ACCOUNT_HOST}/");
        let text =
            host.map_or(text.to_owned(), |host| text.replacen(&own, &format!("://{host}/"), 1));
        let is_plain = |url: &Url| !url.authority().contains('@') && url.fragment().is_none();
        web_url(&text).filter(|url| is_plain(url) && !text.contains("{{"))
    }
}
