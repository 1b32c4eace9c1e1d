//! Registering clients, and finding out what one is from its id.

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;
use http::header::CACHE_CONTROL;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;
use writ_domain::json;
use writ_domain::oauth::OAuthCode::InvalidClient;
use writ_domain::oauth::{ClientId, ClientMetadata};

use super::discovery::get;
use crate::ports::{Outbound, Sent};
use crate::runtime::Clock;
use crate::{Error, Result};

const MAX_DOCUMENT_SIZE: usize = 16 * 1024;
const MAX_DOCUMENTS_KEPT: usize = 256;
/// How many documents are fetched at once. Strangers choose the addresses, and so how long each takes.
const MAX_FETCHES_AT_ONCE: usize = 16;
const DEFAULT_CACHE_SECONDS: u32 = 5 * 60;
const MAX_CACHE_SECONDS: u32 = 60 * 60;

/// Knows the clients that may ask people for tokens.
pub struct Clients {
    outbound: Arc<dyn Outbound>,
    clock: Arc<Clock>,
    documents: Mutex<HashMap<Url, (ClientMetadata, Timestamp)>>,
    fetches: Semaphore,
}

impl Clients {
    pub(crate) fn new(outbound: &Arc<dyn Outbound>, clock: &Arc<Clock>) -> Self {
        let (outbound, clock) = (outbound.clone(), clock.clone());
        Self {
            outbound,
            clock,
            documents: Mutex::default(),
            fetches: Semaphore::new(MAX_FETCHES_AT_ONCE),
        }
    }

    /// Gives a new client its id, and the metadata that it is registered with. It stores nothing.
    pub fn register(&self, wanted: &Value) -> Result<(String, ClientMetadata)> {
        let metadata = ClientMetadata::read(wanted)?;
        Ok((metadata.register(&self.clock.new_token())?, metadata))
    }

    /// What the client with this id says of itself.
    #[crate::boxed]
    pub async fn find(&self, id: &str) -> Result<ClientMetadata> {
        let url = match ClientId::parse(id)? {
            ClientId::Known(metadata) => return Ok(metadata),
            ClientId::Document(url) => url,
        };
        let now = self.clock.now();
        if let Some((metadata, _)) =
            self.documents.lock().get(&url).filter(|(_, until)| now < *until)
        {
            return Ok(metadata.clone());
        }
        let (metadata, lifetime) = self.fetch(&url).await?;
        let mut documents = self.documents.lock();
        if documents.len() >= MAX_DOCUMENTS_KEPT {
            documents.clear();
        }
        documents.insert(url, (metadata.clone(), now + lifetime));
        Ok(metadata)
    }

    async fn fetch(&self, url: &Url) -> Result<(ClientMetadata, SignedDuration)> {
        let busy = Error::Overloaded("it is reading many clients' metadata");
        let _place = self.fetches.try_acquire().map_err(|_| busy)?;
        let unread = |why| InvalidClient.because(format!("The client's metadata document {why}."));
        // The cause would tell a stranger which names resolve inside the network.
        let Sent::Answered(answer) = self.outbound.send_to_public(get(url.clone())).await else {
            return Err(unread("could not be fetched from a public address").into());
        };
        let is_whole = answer.status == 200 && answer.body.len() <= MAX_DOCUMENT_SIZE;
        let document = is_whole.then(|| json::parse(&answer.body).ok()).flatten();
        let document = document
            .ok_or_else(|| unread("must be answered with 200 and at most 16 KiB of JSON"))?;
        Ok((ClientMetadata::read_document(url, &document)?, cache_time(&answer.headers)))
    }
}

/// How long a document's own `Cache-Control` lets it be kept.
fn cache_time(headers: &HeaderMap) -> SignedDuration {
    let lines = headers.get_all(CACHE_CONTROL).iter().filter_map(|line| line.to_str().ok());
    let limits = lines.flat_map(|line| line.split(',')).filter_map(|directive| {
        match &*directive.trim().to_ascii_lowercase() {
            "no-store" | "no-cache" => Some(0),
            other => other.strip_prefix("max-age=")?.parse().ok(),
        }
    });
    SignedDuration::from_secs(
        limits.min().unwrap_or(DEFAULT_CACHE_SECONDS).min(MAX_CACHE_SECONDS).into(),
    )
}
