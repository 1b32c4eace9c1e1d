//! What lies between a process and the servers that it sends to, and what can go wrong at any of them.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::time::sleep;
use writ_engine::ports::{Answer, CONNECT_TIMEOUT, Outbound, Outgoing, Sent};

use super::process::Process;
use super::shop::Shop;
use super::tools::Tools;
use super::world::{CANARY, World, seconds};
use super::{Fault, Promise, Sabotage};

/// Why a request does not leave a process whose connections are all in use.
pub const NO_CONNECTION: &str = "no connection is free";

/// A simulated server.
pub trait Host: Send + Sync {
    /// Acts on a request, and gives the status and body of the answer, which a mishap may replace.
    fn serve(&self, exchange: &mut Exchange) -> (u16, Value);
}

/// A request that has reached a server.
pub struct Exchange<'a> {
    pub world: &'a World,
    pub request: &'a Outgoing,
    /// When its sender stops waiting.
    pub deadline: Duration,
    /// What keeps the server's own answer from the sender.
    pub mishap: Option<Fault>,
    /// Whether the server is to act on it, which it may do in spite of a mishap.
    pub is_taken: bool,
    pub is_from_worker: bool,
}

impl Exchange<'_> {
    /// A header's value, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.request.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The body, as text.
    pub fn text(&self) -> &str {
        str::from_utf8(self.request.body.as_deref().unwrap_or_default()).unwrap()
    }

    /// The fields of a body that is a form.
    pub fn form(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.text().as_bytes()).into_owned().collect()
    }

    /// The last part of the URL's path.
    pub fn last_segment(&self) -> &str {
        self.request.url.path().rsplit('/').next().unwrap()
    }
}

/// A secret that belongs to `host`. It names the host, so that it is noticed at any other.
pub fn secret(host: &str, name: &str) -> String {
    format!("{CANARY}-{host}-{name}")
}

#[async_trait]
impl Outbound for Process {
    async fn send(&self, mut request: Outgoing) -> Sent {
        let world = &self.world;
        let Ok(_connection) = self.connections.try_acquire() else {
            return Sent::NotSent(NO_CONNECTION.into());
        };
        if world.plan.sabotage == Some(Sabotage::IdempotencyKey) {
            request.headers.remove("idempotency-key");
        }
        let deadline = world.now() + request.timeout;
        let leave_by = deadline.min(world.now() + CONNECT_TIMEOUT);
        self.round_trip(async {
            // The real client's deadline likewise stops a request that a freeze has held up.
            if world.now() >= leave_by || world.strikes(Fault::ProviderUnreachable) {
                return Sent::NotSent("could not connect".into());
            }
            check_destination(world, &request);
            if Tools::takes(&request) {
                let shop = |plain| async move { self.exchange(&plain, deadline).await };
                return world.serve_tools(&request, shop).await;
            }
            self.exchange(&request, deadline).await
        })
        .await
    }
}

/// Requires that each secret in a request belongs to the request's host.
fn check_destination(world: &World, request: &Outgoing) {
    let (url, own) = (&request.url, secret(request.url.host_str().unwrap(), ""));
    let headers = request.headers.values().map(|value| value.as_bytes());
    for part in headers.chain([url.as_str().as_bytes()]).chain(request.body.as_deref()) {
        let text = String::from_utf8_lossy(part);
        let is_at_home = text.match_indices(CANARY).all(|(at, _)| text[at..].starts_with(&own));
        world.require(is_at_home, Promise::SecretsStayPut, || format!("a secret went to {url}"));
    }
}

impl Process {
    /// Has the request's host serve it. The shop answers for any host that has no server of its own.
    async fn exchange(&self, request: &Outgoing, deadline: Duration) -> Sent {
        let world = &*self.world;
        let mishap = Fault::MISHAPS.into_iter().find(|fault| world.strikes(*fault));
        let is_taken =
            mishap.is_none_or(|fault| fault != Fault::ProviderRejects && world.chance(0.5));
        let is_from_worker = self.is_worker;
        let mut exchange = Exchange { world, request, deadline, mishap, is_taken, is_from_worker };
        let host = world.host(request.url.host_str().unwrap());
        let (status, body) = host.as_deref().unwrap_or(&Shop).serve(&mut exchange);
        let (method, url, mishap) = (&request.method, &request.url, exchange.mishap);
        world.trace(|| format!("server: {method} {url}: {status} {body}, mishap: {mishap:?}"));

        let status = match mishap {
            Some(Fault::ProviderStalls) => {
                sleep(deadline.saturating_sub(world.now())).await;
                return Sent::Unknown("no answer in time".into());
            }
            Some(Fault::ProviderHangsUp) => {
                return Sent::Unknown("the connection was reset".into());
            }
            Some(Fault::ProviderRejects) => {
                world.pick(&[StatusCode::BAD_REQUEST, StatusCode::TOO_MANY_REQUESTS])
            }
            Some(_) => StatusCode::BAD_GATEWAY,
            None => StatusCode::from_u16(status).unwrap(),
        };
        // Only a long call's write has more time than this.
        let is_slow = request.timeout > seconds(24) && world.chance(0.5);
        let left = deadline.saturating_sub(world.now()).as_millis() as u64;
        sleep(if is_slow { world.between(0..left.max(1)) } else { world.jitter(1_000) }).await;
        let mut headers = HeaderMap::new();
        if status == StatusCode::TOO_MANY_REQUESTS {
            headers.insert("retry-after", world.draw(1..40).into());
        }
        Sent::Answered(Answer { status, headers, body: body.to_string().into(), truncated: false })
    }
}
