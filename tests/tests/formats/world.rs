//! Everything outside a gateway, under host names that are the same in every run.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::Url;
use writ_domain::address::EgressRule;
use writ_egress::Guarded;
use writ_engine::ports::{self, Lane, Message, Outbound, Outgoing, Queue, Sent, Unavailable};
use writ_tests::{Dialect, Duration, FakeClock, Provider, ToolServer};

use crate::sign_on::issuer::Issuer;

pub const ISSUER: &str = "https://id.test";

/// Takes the place of every provider, and of the queue, so that due work stays due.
pub struct World {
    /// Answers for `id.test`.
    pub issuer: Issuer,
    /// Answers for `tools.test`.
    pub tools: ToolServer,
    /// Answers for `bank.test`.
    pub bank: Provider,
    /// Answers for `on-call.test`.
    pub receiver: Provider,
    pub sent: Mutex<Vec<Outgoing>>,
    /// The messages that were queued for at once.
    pub queued: Mutex<Vec<Message>>,
    client: Guarded,
}

impl World {
    pub async fn start(clock: &Arc<FakeClock>) -> Self {
        let issuer = Issuer::start(clock).await;
        issuer.state().url = ISSUER.into();
        issuer.employ("clerk", &["staff"]);
        issuer.employ("controller", &["finance"]);
        Self {
            issuer,
            tools: ToolServer::start(Dialect::Stateless).await,
            bank: Provider::start().await,
            receiver: Provider::start().await,
            sent: Mutex::default(),
            queued: Mutex::default(),
            client: Guarded::new("127.0.0.0/8".parse::<EgressRule>().into_iter().collect()),
        }
    }
}

#[async_trait]
impl Outbound for World {
    async fn send(&self, request: Outgoing) -> Sent {
        self.sent.lock().push(request.clone());
        let stand_in = match request.url.host_str().unwrap() {
            "id.test" => &self.issuer.server.origin,
            "tools.test" => &self.tools.url,
            "bank.test" => &self.bank.origin,
            "on-call.test" => &self.receiver.origin,
            _ => return echo(request),
        };
        let url = Url::parse(stand_in).unwrap().join(request.url.path()).unwrap();
        self.client.send(Outgoing { url, ..request }).await
    }
}

/// Answers with the request's body, unless that says `lose`.
fn echo(request: Outgoing) -> Sent {
    let (body, headers) = (request.body.unwrap_or_default(), Default::default());
    if body.windows(4).any(|bytes| bytes == b"lose") {
        return Sent::Unknown("no answer".into());
    }
    Sent::Answered(ports::Answer { status: Default::default(), headers, body, truncated: false })
}

#[async_trait]
impl Queue for World {
    async fn send(&self, _: Lane, message: Message, delay: Duration) -> Result<(), Unavailable> {
        if delay.is_zero() {
            self.queued.lock().push(message);
        }
        Ok(())
    }
}
