//! The only outbound HTTP client. It implements the engine's `Outbound` port, and may depend on
//! nothing of Writ but the domain and that port.
//!
//! It follows no redirect, reads no proxy variable and resends nothing that may have left. Beneath
//! reqwest, hyper moves a request to another connection only when it gets it back unwritten.

mod dial;
mod pool;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH};
use http::{HeaderValue, Method};
use reqwest::{Client, Request};
use tokio::time::{Instant, timeout_at};
use url::{Host, Url};
use writ_domain::address::EgressRules;
use writ_domain::sizes::REPLY_READ;
use writ_engine::ports::{Answer, Outbound, Outgoing, Sent};

use crate::dial::{Dial, Lookup, NOT_ALLOWED, Resolver, SystemLookup};
use crate::pool::Pools;

/// Connects only where the rules allow.
pub struct Guarded {
    rules: EgressRules,
    pools: Pools,
}

impl Guarded {
    /// Does no work: the trusted roots are read at the first https request.
    pub fn new(rules: EgressRules) -> Self {
        Self::with_lookup(rules, Arc::new(SystemLookup))
    }

    fn with_lookup(rules: EgressRules, lookup: Arc<dyn Lookup>) -> Self {
        Self { pools: Pools::new(Resolver { rules: rules.clone(), lookup }), rules }
    }

    /// A name is checked when it is resolved. An address is never resolved, so it is checked here.
    async fn client_for(&self, url: &Url, port: u16) -> Result<Client, String> {
        let literal = match url.host() {
            Some(Host::Ipv4(address)) => Some(address.into()),
            Some(Host::Ipv6(address)) => Some(address.into()),
            Some(Host::Domain(_)) | None => None,
        };
        if literal.is_some_and(|address| !self.rules.may_connect(None, address, port)) {
            return Err(NOT_ALLOWED.into());
        }
        self.pools.client(url.scheme(), SystemTime::now()).await
    }
}

#[async_trait]
impl Outbound for Guarded {
    async fn send(&self, outgoing: Outgoing) -> Sent {
        let (start, timeout) = (Instant::now(), outgoing.timeout);
        let port = outgoing.url.port_or_known_default().unwrap_or_default();
        let place = format!("{}:{port}", outgoing.url.host_str().unwrap_or_default());
        let not_sent = |why| Sent::NotSent(format!("could not connect to {place}: {why}"));
        let unknown = |why| Sent::Unknown(format!("the exchange with {place} broke off: {why}"));

        let client = match self.client_for(&outgoing.url, port).await {
            Ok(client) => client,
            Err(why) => return not_sent(why),
        };
        // Connecting gives up a little early, so that a host that never answers is known to have
        // received nothing.
        let dial = Dial { port, by: start + timeout.mul_f32(0.9) };
        if Instant::now() >= dial.by {
            return not_sent("no time was left".into());
        }
        match timeout_at(start + timeout, dial.scope(exchange(client, outgoing))).await {
            Ok(Ok(answer)) => Sent::Answered(answer),
            Ok(Err(error)) if error.is_connect() || error.is_builder() => not_sent(cause(error)),
            Ok(Err(error)) => unknown(cause(error)),
            Err(_) => unknown(format!("timed out after {:.1} s", timeout.as_secs_f32())),
        }
    }
}

async fn exchange(client: Client, outgoing: Outgoing) -> reqwest::Result<Answer> {
    let mut response = client.execute(request(outgoing)).await?;
    let (mut body, mut truncated) = (Vec::new(), false);
    while !truncated {
        let chunk = match response.chunk().await {
            Ok(Some(chunk)) => chunk,
            Ok(None) => break,
            // A refusal's status says all that matters, where a success may be undone by its body.
            Err(_) if response.status().is_client_error() => {
                truncated = true;
                break;
            }
            Err(error) => return Err(error),
        };
        let room = REPLY_READ - body.len();
        truncated = chunk.len() > room;
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
    }
    let headers = std::mem::take(response.headers_mut());
    Ok(Answer { status: response.status(), headers, body: body.into(), truncated })
}

fn request(Outgoing { method, url, mut headers, body, .. }: Outgoing) -> Request {
    // A secret echoed in an encoding that is not undone here would get past redaction.
    headers.remove(ACCEPT_ENCODING);
    // Many servers answer 411 to a write that states no length.
    let empty = body.as_ref().is_none_or(|body| body.is_empty());
    if empty && matches!(method, Method::POST | Method::PUT | Method::PATCH) {
        headers.insert(CONTENT_LENGTH, HeaderValue::from(0));
    }
    let mut request = Request::new(method, url);
    *request.headers_mut() = headers;
    *request.body_mut() = body.map(Into::into);
    request
}

/// The innermost error says what happened. The URL is left out because it may hold a secret.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut innermost: &dyn Error = &error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    innermost.to_string()
}
