//! Connected accounts: whose account a call acts on, and where that account's token may go.

mod assertion;
mod built_in;
mod client;
mod discovery;
mod integration;
mod request;
mod write;

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

pub use self::assertion::BadSigningKey;
pub use self::built_in::built_in;
pub use self::client::{ClientAuth, GrantType, OAuth};
pub use self::discovery::{
    ClientMetadata, Discovery, DiscoveryError, IssuerMetadata, RegisteredClient, ResourceMetadata,
};
pub use self::integration::Integration;
pub use self::request::{AccountRef, ConnectionFilter, NewConnection};
pub use self::write::{IntegrationWrite, integration_id};
use crate::secret_use::{Placement, SecretUse};

use crate::json;
pub use crate::owner::Owner;
use crate::secret::HostEntry;

/// Stands for the account's own host, in an action's URL and an integration's OAuth URLs.
pub const ACCOUNT_HOST: &str = "{{connection.host}}";

/// How an action uses an integration's token. It is always in a header.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectionUse {
    pub integration: String,
    pub target: Target,
    /// The secrets that go to the account's own host, which is known only when a call is made.
    pub secrets: Vec<(String, Placement)>,
}

impl ConnectionUse {
    /// How its secrets are used, once the account's host is known to be `origin`.
    pub fn secret_uses(&self, origin: &Url) -> impl Iterator<Item = SecretUse> {
        self.secrets.iter().map(|(name, placement)| SecretUse {
            name: name.clone(),
            placement: *placement,
            origin: origin.clone(),
        })
    }
}

/// The scheme, host and port that an action's requests go to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Literal(Url),
    /// The connected account's own host, which may itself have a port.
    AccountHost {
        scheme: &'static str,
        port: Option<u16>,
    },
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(url) => url.fmt(f),
            Self::AccountHost { scheme, port } => {
                write!(f, "{scheme}://{ACCOUNT_HOST}{}/", after_host(*port))
            }
        }
    }
}

impl Target {
    /// `None` if it needs the account's host, and the account has none.
    pub fn origin(&self, host: Option<&str>) -> Option<Url> {
        match self {
            Self::Literal(url) => Some(url.clone()),
            Self::AccountHost { scheme, port } => {
                Url::parse(&format!("{scheme}://{}{}", host?, after_host(*port))).ok()
            }
        }
    }
}

/// A port as a URL writes it.
pub(crate) fn after_host(port: Option<u16>) -> String {
    port.map(|port| format!(":{port}")).unwrap_or_default()
}

/// Where an account's tokens may go. It is fixed when they are stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bounds {
    pub hosts: Vec<HostEntry>,
    /// The account's own host, for an integration with a `hostTemplate`.
    pub host: Option<String>,
    pub token_url: Option<Url>,
}

impl Bounds {
    /// Whether the tokens may go to `origin`.
    pub fn covers(&self, origin: &Url) -> bool {
        self.host
            .as_deref()
            .is_some_and(|own| own == origin.authority() || Some(own) == origin.host_str())
            || self.hosts.iter().any(|entry| entry.covers(origin))
    }
}

/// The account that a call is bound to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    /// The connection's id.
    pub id: String,
    pub integration: String,
    pub host: Option<String>,
    /// When it was connected. Writ treats an account that is connected again as a different one.
    pub connected_at: Timestamp,
}

/// All that is known of a connection but its tokens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    pub owner: Owner,
    pub bounds: Bounds,
    pub connected_at: Timestamp,
}

impl Connection {
    /// The account, as a call's record names it.
    pub fn account(&self) -> Account {
        Account {
            id: self.owner.connection_id(),
            integration: self.owner.integration.clone(),
            host: self.bounds.host.clone(),
            connected_at: self.connected_at,
        }
    }

    /// What a token is sealed to, so that it opens for no other owner, host or token URL.
    pub fn context(&self, environment: &str, purpose: &str) -> String {
        format!("{purpose}\n{environment}\n{}", json::to_text(self))
    }
}
