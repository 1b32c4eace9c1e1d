//! What a provider publishes: its endpoints and its signing keys.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;
use writ_domain::issuer::SigningKeys;
use writ_domain::oauth::OAuthCode;

use crate::base::Base;
use crate::ports::{Answer, Outbound, Outgoing, Sent};
use crate::runtime::Clock;
use crate::{Error, Result, Settings};

/// How long one request to a provider may take. A sign-in makes at most four in a row.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a key that the provider has withdrawn may still be believed.
const CACHE_TIME: SignedDuration = SignedDuration::from_mins(10);
/// How often anyone's requests can make Writ ask a provider again: after a failure, or for a key
/// that it does not know.
const MIN_RETRY_TIME: SignedDuration = SignedDuration::from_secs(10);

/// A provider's discovery document, as far as Writ reads it.
#[derive(Deserialize)]
pub(super) struct Metadata {
    issuer: String,
    jwks_uri: Url,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Option<Url>,
    pub userinfo_endpoint: Option<Url>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
}

/// A provider's metadata and keys, as they were read together.
pub(super) struct Published {
    pub metadata: Metadata,
    pub keys: SigningKeys,
}

#[derive(Default)]
struct Known {
    published: Option<(Result<Arc<Published>>, Timestamp)>,
    last_search_for_a_key: Option<Timestamp>,
}

/// Reads what providers publish, and keeps it for a while.
pub(super) struct Discovery {
    outbound: Arc<dyn Outbound>,
    settings: Arc<Settings>,
    clock: Arc<Clock>,
    /// By issuer URL, which only the root key chooses. One request at a time asks each provider.
    known: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Known>>>>,
}

impl Discovery {
    pub fn new(base: &Base, outbound: &Arc<dyn Outbound>) -> Self {
        let Base { settings, clock, .. } = base.clone();
        Self { outbound: outbound.clone(), settings, clock, known: Mutex::default() }
    }

    /// What the provider publishes. With `lacks_a_key` it is read afresh, since its keys may have
    /// been rotated.
    pub async fn published(&self, issuer: &str, lacks_a_key: bool) -> Result<Arc<Published>> {
        let known = self.known.lock().entry(issuer.to_owned()).or_default().clone();
        let mut known = known.lock().await;
        let now = self.clock.now();
        if lacks_a_key
            && known.last_search_for_a_key.is_none_or(|last| last + MIN_RETRY_TIME <= now)
        {
            known.last_search_for_a_key = Some(now);
            // A failure must not let a made-up key id take the good keys away.
            known.published = Some((Ok(self.fetch(issuer).await?), now + CACHE_TIME));
        }
        if let Some((published, _)) = known.published.as_ref().filter(|(_, until)| now < *until) {
            return published.clone();
        }
        let published = self.fetch(issuer).await;
        let lifetime = if published.is_ok() { CACHE_TIME } else { MIN_RETRY_TIME };
        known.published.insert((published, self.clock.now() + lifetime)).0.clone()
    }

    /// Sends a request to one of a provider's endpoints, which must be fit to carry a credential.
    pub async fn send(&self, request: Outgoing) -> Result<Answer> {
        self.settings.egress.check_transport(&request.url).map_err(unusable)?;
        match self.outbound.send(request).await {
            Sent::Answered(answer) => Ok(answer),
            Sent::NotSent(why) | Sent::Unknown(why) => Err(unusable(why)),
        }
    }

    /// Sends a request whose answer must be a success in JSON. `what` names it in an error.
    pub async fn read<T: DeserializeOwned>(&self, request: Outgoing, what: &str) -> Result<T> {
        let Answer { status, body, .. } = self.send(request).await?;
        if !status.is_success() {
            return Err(unusable(format!("its {what} answered {}", status.as_u16())));
        }
        serde_json::from_slice(&body)
            .map_err(|_| unusable(format!("its {what} is not what OpenID Connect describes")))
    }

    /// Reads what the provider publishes, and keeps nothing.
    pub async fn fetch(&self, issuer: &str) -> Result<Arc<Published>> {
        let address = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let address = Url::parse(&address).map_err(unusable)?;
        let metadata: Metadata = self.read(get(address), "discovery document").await?;
        if metadata.issuer != issuer {
            let other = &metadata.issuer;
            return Err(unusable(format!("it calls itself {other:.200}, and not {issuer}")));
        }
        let keys = self.read(get(metadata.jwks_uri.clone()), "key set").await?;
        Ok(Arc::new(Published { metadata, keys }))
    }
}

/// A request for a JSON document.
pub(super) fn get(url: Url) -> Outgoing {
    let headers =
        [(ACCEPT, "application/json"), (USER_AGENT, concat!("writ/", env!("CARGO_PKG_VERSION")))];
    let headers =
        HeaderMap::from_iter(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Outgoing {
        method: Method::GET,
        url,
        headers,
        body: None,
        timeout: REQUEST_TIMEOUT,
        is_repeatable: false,
    }
}

/// The error for a provider that is down or is set up wrongly. It says nothing of any person.
pub(super) fn unusable(why: impl std::fmt::Display) -> Error {
    OAuthCode::TemporarilyUnavailable
        .because(format!("The identity provider cannot be used: {why}."))
        .into()
}
