//! The port through which requests leave for providers.

use std::ops::ControlFlow;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use url::Url;
use writ_domain::request::Filled;

/// How long connecting may take. Whatever its own time-out, a request leaves by then or not at all.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(18);

/// The only way out to a provider. It follows no redirect, and resends nothing that may have been
/// processed, unless it is repeatable.
#[async_trait]
pub trait Outbound: Send + Sync {
    async fn send(&self, request: Outgoing) -> Sent;

    /// Begins to connect for a request that may follow soon, and sends none.
    fn preconnect(&self, _: &Url) {}

    /// Sends to an address that a stranger chose, and so to none that the operator has opened. A
    /// client that cannot tell those apart sends nothing.
    async fn send_to_public(&self, _: Outgoing) -> Sent {
        Sent::NotSent("this process reaches no public address".into())
    }

    /// Sends a request that may be answered with an event stream. The body of such an answer is the
    /// data of the event at which `listener` stops. A port whose answers come whole need not define it.
    async fn listen(&self, request: Outgoing, _listener: &dyn Listener) -> Sent {
        self.send(request).await
    }
}

/// Hears the events of a stream as they come.
#[async_trait]
pub trait Listener: Sync {
    /// Takes one event's data, which is not yet redacted, and breaks if that is the answer.
    async fn on_event(&self, data: &str) -> ControlFlow<()>;
}

/// A request to a provider. It holds credentials, so it has no `Debug`.
#[derive(Clone)]
pub struct Outgoing {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// One deadline over the whole exchange, from name lookup to the reply's last byte.
    pub timeout: Duration,
    /// Whether it only reads, so that it may be sent again if an old connection fails it.
    pub is_repeatable: bool,
}

impl Outgoing {
    /// Gives a deadline to a request whose secrets have been filled in.
    pub fn new(Filled { method, url, headers, body, .. }: Filled, timeout: Duration) -> Self {
        Self { method, url, headers, body, timeout, is_repeatable: false }
    }
}

/// What became of a request.
/// The reasons are shown to callers, and hold nothing of the URL but its host and port.
pub enum Sent {
    /// Certainly never left: the guard, name lookup, connecting or TLS stopped it.
    NotSent(String),
    Answered(Answer),
    /// May have arrived, but no whole answer came back.
    Unknown(String),
}

/// A provider's reply, not yet redacted. `Content-Encoding` names only a coding that was not undone.
#[derive(Clone)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Whether the body went on past `sizes::REPLY_READ` or, if it is empty, could not be read.
    pub truncated: bool,
}
