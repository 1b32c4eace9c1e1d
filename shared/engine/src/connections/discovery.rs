//! Asking a hosted MCP server how its accounts sign in, and registering there. No stored credential
//! takes part.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;
use writ_domain::connection::{
    Discovery, DiscoveryError, IntegrationWrite, IssuerMetadata, RegisteredClient, ResourceMetadata,
};
use writ_domain::fault::Faults;
use writ_domain::json;

use super::link::{client_document_url, redirect_url};
use crate::config::Revision;
use crate::ports::{Answer, Outbound, Outgoing, Sent};
use crate::runtime::Deadline;
use crate::runtime::workload::offload;
use crate::{Error, Result};

/// How long discovery may take. It leaves the time to store the integration.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(15);
const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

/// Makes integrations of what servers publish.
pub(crate) struct Discoverer(pub Arc<dyn Outbound>);

impl Discoverer {
    /// The integration `id` for the server that `wanted` names, with a client that its issuer knows.
    #[crate::boxed]
    pub async fn discover(
        &self,
        revision: &Revision,
        id: &str,
        wanted: &Discovery,
        by: Deadline,
    ) -> Result<IntegrationWrite> {
        let redirect = redirect_url(&revision.settings)?;
        let inquiry = Inquiry { outbound: &*self.0, revision, by: by.within(DISCOVERY_TIMEOUT) };
        let refusal = inquiry.send(&wanted.url, Some(PING.into())).await?;
        let challenges =
            refusal.headers.get_all(WWW_AUTHENTICATE).iter().filter_map(|its| its.to_str().ok());
        let challenge = challenges.collect::<Vec<_>>().join(", ");

        let resource: Option<ResourceMetadata> =
            inquiry.first_of(ResourceMetadata::places(&wanted.url, &challenge)).await?;
        let resource = resource.ok_or_else(|| unusable(DiscoveryError::NoResourceMetadata))?;
        let place = resource.issuer(&wanted.url).map_err(unusable)?;
        let issuer: Option<IssuerMetadata> =
            inquiry.first_of(IssuerMetadata::places(&place)).await?;
        let issuer =
            issuer.ok_or_else(|| unusable(DiscoveryError::NoIssuerMetadata(place.to_string())))?;
        issuer.check(&place).map_err(unusable)?;

        let client = inquiry.client(wanted, &issuer, &redirect).await?;
        wanted.integration(id, &challenge, &resource, &issuer, &client).map_err(unusable)
    }
}

fn unusable(error: DiscoveryError) -> Error {
    Faults::from(error).into()
}

/// The requests of one discovery.
struct Inquiry<'a> {
    outbound: &'a dyn Outbound,
    revision: &'a Revision,
    by: Deadline,
}

impl Inquiry<'_> {
    /// The client that was given, or a new registration, or else the URL of Writ's own metadata,
    /// which only an issuer that can reach Writ is able to use.
    async fn client(
        &self,
        wanted: &Discovery,
        issuer: &IssuerMetadata,
        redirect: &Url,
    ) -> Result<RegisteredClient> {
        let known = |client_id| RegisteredClient {
            client_id,
            client_secret: wanted.client_secret.clone(),
            token_endpoint_auth_method: None,
        };
        let document = client_document_url(&self.revision.settings)?;
        match (&wanted.client_id, &issuer.registration_endpoint) {
            (Some(id), _) => Ok(known(id.clone())),
            (None, Some(endpoint)) => {
                self.register(endpoint, json::to_text(&issuer.registration(redirect))).await
            }
            _ if issuer.client_id_metadata_document_supported && document.scheme() == "https" => {
                Ok(known(document.into()))
            }
            _ => Err(unusable(DiscoveryError::NoRegistration(redirect.to_string()))),
        }
    }

    async fn register(&self, endpoint: &Url, metadata: String) -> Result<RegisteredClient> {
        let answer = self.send(endpoint, Some(metadata)).await?;
        if let Some(client) = document(&answer).await {
            return Ok(client);
        }
        let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        let said = body["error_description"].as_str().or(body["error"].as_str());
        let (status, said) =
            (answer.status.as_u16(), said.unwrap_or("it gave no client").to_owned());
        Err(unusable(DiscoveryError::RegistrationRefused { status, said }))
    }

    /// The document at the first of `places` that has one.
    async fn first_of<T: DeserializeOwned + Send>(&self, places: Vec<Url>) -> Result<Option<T>> {
        for place in places {
            let answer = self.send(&place, None).await?;
            if let Some(found) = document(&answer).await {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// A GET, or the POST of `body`. What comes back says where tokens go, so it travels as they do.
    async fn send(&self, url: &Url, body: Option<String>) -> Result<Answer> {
        self.revision
            .settings
            .egress
            .check_transport(url)
            .map_err(|error| Faults::from(error).under("url"))?;
        let mut headers = HeaderMap::from_iter([(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        )]);
        headers.extend(
            body.as_ref().map(|_| (CONTENT_TYPE, HeaderValue::from_static("application/json"))),
        );
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let request = Outgoing {
            method,
            url: url.clone(),
            headers,
            body: body.map(Into::into),
            timeout: self.by.left(),
            is_repeatable: false,
        };
        match self.outbound.send(request).await {
            Sent::Answered(answer) => Ok(answer),
            Sent::NotSent(why) | Sent::Unknown(why) => {
                Err(unusable(DiscoveryError::Unreachable(why)))
            }
        }
    }
}

async fn document<T: DeserializeOwned + Send>(answer: &Answer) -> Option<T> {
    let read = || serde_json::from_slice(&answer.body).ok();
    offload(answer.body.len(), read).await.filter(|_| answer.status.is_success())
}
