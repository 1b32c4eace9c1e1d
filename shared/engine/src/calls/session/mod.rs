//! Sessions with MCP servers, over Streamable HTTP.
//!
//! A session is only what the two sides agreed on: a revision, and perhaps an id. It holds no socket
//! and no task, so it outlasts a freeze, and each message is one exchange through the outbound port.

mod handshake;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use writ_domain::access::Party;
use writ_domain::digest::Digest;
use writ_domain::request::Filled;

pub(super) use self::handshake::NoSession;
use self::wire::{Session, Wire};
use crate::ports::{Answer, Outbound, Sent};
use crate::runtime::{Clock, Deadline};

/// Past this many, the session that has been idle longest is forgotten.
const MAX_SESSIONS: usize = 4096;

/// A server's URL with one credential, for one principal and end user. Each has a session of its own,
/// since a server may keep what one call read or did for the next.
pub(super) struct Endpoint {
    request: Filled,
    key: Digest,
}

impl Endpoint {
    pub fn new(environment: &str, party: &Party, request: Filled) -> Self {
        let headers = request.headers.iter();
        let headers =
            headers.flat_map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]);
        let end_user = party.end_user.as_deref().unwrap_or_default();
        let place =
            [environment, &party.principal, end_user, request.url.as_str()].map(str::as_bytes);
        Self { key: Digest::of_parts(place.into_iter().chain(headers)), request }
    }
}

struct Entry {
    session: Arc<OnceCell<Arc<Session>>>,
    used_at: Timestamp,
}

/// One process's sessions.
pub(super) struct Sessions {
    wire: Wire,
    entries: Mutex<HashMap<Digest, Entry>>,
    clock: Arc<Clock>,
}

impl Sessions {
    pub fn new(outbound: &Arc<dyn Outbound>, clock: &Arc<Clock>) -> Self {
        Self { wire: Wire::new(outbound, clock), entries: Mutex::default(), clock: clock.clone() }
    }

    /// Makes sure that the endpoint has a session.
    pub async fn open(&self, endpoint: &Endpoint, by: Deadline) -> Result<(), NoSession> {
        self.session(endpoint, by).await.map(drop)
    }

    /// Sends a message, before `send_by` if that is given. It goes a second time only if the server
    /// turned the first away for a session that it no longer has, and so ran nothing.
    pub async fn send(
        &self,
        endpoint: &Endpoint,
        message: &Filled,
        timeout: Duration,
        send_by: Option<Timestamp>,
    ) -> Result<Sent, NoSession> {
        let (by, mut may_renew) = (Deadline::after(timeout), true);
        loop {
            let session = self.session(endpoint, by).await?;
            if by.has_passed() || send_by.is_some_and(|end| self.clock.now() >= end) {
                return Err(NoSession::TimedOut);
            }
            let sent = self.wire.send(&session, &endpoint.request, message, by).await;
            match &sent {
                Sent::Answered(answer) if self.has_ended(&session, endpoint, answer, by).await => {
                    self.forget(endpoint, &session);
                }
                _ => return Ok(sent),
            }
            if !std::mem::take(&mut may_renew)
                || !self.was_only_the_session(endpoint, &sent, by).await
            {
                return Ok(sent);
            }
        }
    }

    /// Whether a new session cures a refusal. A server that answers 400 to everything may have run the tool.
    async fn was_only_the_session(&self, endpoint: &Endpoint, sent: &Sent, by: Deadline) -> bool {
        if !matches!(sent, Sent::Answered(its) if its.status == StatusCode::BAD_REQUEST) {
            return true;
        }
        let Ok(fresh) = self.session(endpoint, by).await else { return false };
        let probed = self.wire.probe(&fresh, &endpoint.request, by).await;
        matches!(probed, Sent::Answered(its) if its.status.is_success())
    }

    /// Whether `answer` turns away the session, and not the message.
    async fn has_ended(
        &self,
        session: &Session,
        endpoint: &Endpoint,
        answer: &Answer,
        by: Deadline,
    ) -> bool {
        match answer.status {
            StatusCode::NOT_FOUND => session.has_id(),
            // Many servers say this of an id that they do not know, and all of a revision that they
            // have stopped speaking. Then they say the same to a message that cannot be at fault.
            StatusCode::BAD_REQUEST => matches!(
                self.wire.probe(session, &endpoint.request, by).await,
                Sent::Answered(probed) if probed.status == StatusCode::BAD_REQUEST
            ),
            _ => false,
        }
    }

    /// Callers that come together share one handshake.
    async fn session(&self, endpoint: &Endpoint, by: Deadline) -> Result<Arc<Session>, NoSession> {
        let cell = self.cell(&endpoint.key);
        let open =
            || async { handshake::open(&self.wire, &endpoint.request, by).await.map(Arc::new) };
        by.wait_for(cell.get_or_try_init(open)).await.ok_or(NoSession::TimedOut)?.cloned()
    }

    fn cell(&self, key: &Digest) -> Arc<OnceCell<Arc<Session>>> {
        let (used_at, mut entries) = (self.clock.now(), self.entries.lock());
        if let Some(entry) = entries.get_mut(key) {
            entry.used_at = used_at;
            return entry.session.clone();
        }
        if entries.len() >= MAX_SESSIONS
            && let Some((idlest, _)) = entries.iter().min_by_key(|(_, entry)| entry.used_at)
        {
            let idlest = idlest.clone();
            entries.remove(&idlest);
        }
        let session = Arc::<OnceCell<_>>::default();
        entries.insert(key.clone(), Entry { session: session.clone(), used_at });
        session
    }

    /// Forgets a session, unless another call has replaced it already.
    fn forget(&self, endpoint: &Endpoint, ended: &Arc<Session>) {
        let mut entries = self.entries.lock();
        let present = entries.get(&endpoint.key).and_then(|entry| entry.session.get());
        if present.is_some_and(|session| Arc::ptr_eq(session, ended)) {
            entries.remove(&endpoint.key);
        }
    }
}
