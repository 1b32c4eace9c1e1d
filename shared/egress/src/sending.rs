//! Getting one request to its origin, on as many connections as may be tried.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use reqwest::Response;
use tokio::time::{Instant, timeout, timeout_at};
use writ_engine::ports::{CONNECT_TIMEOUT, Outgoing};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::idle_time::JUST_USED;
use crate::kept::{Kept, Lease};
use crate::origin::Origin;

const MAX_CONNECTIONS_TRIED: usize = 3;
const MAX_SHARED_HEAD: usize = 4 << 10;
const MAX_SHARED_BODY: usize = 60 << 10;
/// A read on a connection that may be dead is also sent on a new one, after this time or a third of its own.
const MAX_SILENCE: Duration = Duration::from_secs(2);

/// The head of a reply, and the connection on which the rest comes.
pub type Replied = (Response, Lease);

/// One request on its way.
pub struct Sending<'a> {
    origin: &'a Arc<Origin>,
    request: &'a Outgoing,
    /// It gives up connecting a little early, so that a host that never answers is known to have received nothing.
    leave_by: Instant,
    pub by: Instant,
}

impl<'a> Sending<'a> {
    pub fn new(origin: &'a Arc<Origin>, request: &'a Outgoing) -> Self {
        let (start, timeout) = (Instant::now(), request.timeout);
        let leave_by = start + timeout.mul_f32(0.9).min(CONNECT_TIMEOUT);
        Self { origin, request, leave_by, by: start + timeout }
    }

    pub async fn run(&self) -> Result<Replied, Failure> {
        let (lease, is_doubtful) = match self.origin.with_kept(Kept::take_for_write) {
            Some(lease) => (lease, false),
            None if self.request.is_repeatable
                && let Some(lease) = self.origin.with_kept(Kept::take_for_read) =>
            {
                (lease, true)
            }
            None => (Box::pin(self.connect(self.origin.wait_for_connection())).await?, false),
        };
        if matches!(lease.connection, Connection::Http2(_))
            && !self.may_share()
            && !self.origin.make_exclusive(&lease)
        {
            return Box::pin(self.on_new()).await;
        } else if is_doubtful {
            return Box::pin(self.read_on_doubtful(lease)).await;
        }
        match self.send_on(&lease).await {
            Ok(response) => Ok((response, lease)),
            Err(Failure::Refused(_) | Failure::NeedsHttp1) => Box::pin(self.on_new()).await,
            Err(failure @ Failure::NotSent(_)) => Err(failure),
            Err(failure) => {
                self.origin.suspect(&lease);
                match failure {
                    Failure::Broken(_) if lease.idle.is_some() && self.request.is_repeatable => {
                        Box::pin(self.on_new()).await.map_err(|_| failure)
                    }
                    failure => Err(failure),
                }
            }
        }
    }

    /// Whether it cannot harm other requests on its connection. Some servers end the whole
    /// connection over a long head, and a long body can use up what they all may send.
    fn may_share(&self) -> bool {
        let Outgoing { url, headers, body, .. } = self.request;
        let fields = headers.iter().map(|(name, value)| name.as_str().len() + value.len());
        url.as_str().len() + fields.sum::<usize>() <= MAX_SHARED_HEAD
            && body.as_ref().is_none_or(|body| body.len() <= MAX_SHARED_BODY)
    }

    async fn connect<E: ToString>(
        &self,
        connecting: impl Future<Output = Result<Lease, E>>,
    ) -> Result<Lease, Failure> {
        match timeout_at(self.leave_by, connecting).await {
            Ok(connected) => connected.map_err(|error| Failure::NotSent(error.to_string())),
            Err(_) => Err(Failure::NotSent("timed out".into())),
        }
    }

    /// Sends it on a new connection, and on another if that certainly did not have it processed.
    async fn on_new(&self) -> Result<Replied, Failure> {
        let mut refusal = Failure::NeedsHttp1;
        for _ in 1..MAX_CONNECTIONS_TRIED {
            let lease = self.connect(self.origin.new_connection(self.may_share())).await?;
            match self.send_on(&lease).await {
                Err(failure @ (Failure::Refused(_) | Failure::NeedsHttp1)) => refusal = failure,
                sent => return Ok((sent?, lease)),
            }
        }
        Err(refusal)
    }

    /// Sends a read on a connection that may have been closed, or dropped without a word.
    async fn read_on_doubtful(&self, lease: Lease) -> Result<Replied, Failure> {
        let response = {
            let mut first = pin!(self.send_on(&lease));
            match timeout(MAX_SILENCE.min(self.request.timeout / 3), &mut first).await {
                Ok(Ok(response)) => response,
                Ok(Err(_)) => return self.on_new().await,
                Err(_) => match self.race_with_new(first).await? {
                    Either::Left(response) => response,
                    Either::Right(replied) => {
                        self.origin.suspect(&lease);
                        return Ok(replied);
                    }
                },
            }
        };
        Ok((response, lease))
    }

    /// Sends a read on a new connection too, and gives whichever reply comes first: that of the
    /// `first` try on the left, or the new connection's on the right. If both fail, the first says why.
    async fn race_with_new(
        &self,
        first: impl Future<Output = Result<Response, Failure>> + Unpin,
    ) -> Result<Either<Response, Replied>, Failure> {
        let second = pin!(self.on_new());
        match select(first, second).await {
            Either::Left((Ok(response), _)) => Ok(Either::Left(response)),
            Either::Left((Err(failure), second)) => {
                second.await.map(Either::Right).or(Err(failure))
            }
            Either::Right((Ok(replied), _)) => Ok(Either::Right(replied)),
            Either::Right((Err(_), first)) => first.await.map(Either::Left),
        }
    }

    async fn send_on(&self, lease: &Lease) -> Result<Response, Failure> {
        if Instant::now() >= self.leave_by {
            return Err(Failure::NotSent("no time was left".into()));
        }
        let mut sending = pin!(lease.connection.send(self.request));
        let first_check = self.by.min(Instant::now() + JUST_USED);
        let sent = match timeout_at(first_check, &mut sending).await {
            Ok(sent) => sent,
            Err(_) => {
                // A server that serves one connection at a time may be waiting on an idle one.
                self.origin.with_kept(Kept::close_doubtful);
                timeout_at(self.by, sending).await.unwrap_or(Err(Failure::TimedOut))
            }
        };
        if let Err(Failure::NeedsHttp1) = sent {
            self.origin.keep_to_http1();
        }
        if let Err(Failure::NeedsHttp1 | Failure::Refused(_)) = sent {
            self.origin.discard(lease);
        }
        sent
    }
}
