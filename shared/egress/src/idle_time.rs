//! How long an origin keeps an idle connection, by what it has said and shown.
//!
//! A write on a connection that the provider has just closed, or that something on the way has dropped
//! without a word, ends as unknown and costs a person's attention. That a connection looks open proves
//! nothing, so an origin of which nothing is known gets writes only on one that was just used.

use std::time::{Duration, SystemTime};

use http::HeaderMap;

/// A connection that was used this recently is taken to be open. Common servers keep an idle one for
/// at least two to five seconds.
pub const JUST_USED: Duration = Duration::from_secs(1);
/// No connection is kept idle for longer.
pub const MAX_IDLE: Duration = Duration::from_secs(90);
/// The time for a request to arrive before the origin would close its connection.
const MARGIN: Duration = Duration::from_secs(1);
/// How long an origin is doubted after an idle connection to it has failed without warning.
const DOUBT: Duration = Duration::from_secs(3600);

/// What is known of how long one origin keeps an idle connection open.
#[derive(Default)]
pub struct IdleTime {
    /// The `timeout` of its `Keep-Alive` header.
    said: Option<Duration>,
    /// The longest that a connection was idle and then answered.
    answered_after: Duration,
    /// How long the last connection that it closed had been seen idle.
    closed_after: Option<Duration>,
    doubted_until: Option<SystemTime>,
}

impl IdleTime {
    /// Notes a reply on an HTTP/1.1 connection that had been idle for this long.
    pub fn note_reply(&mut self, headers: &HeaderMap, idle: Duration) {
        self.said = keep_alive_timeout(headers);
        self.answered_after = self.answered_after.max(idle);
    }

    pub fn note_closed(&mut self, idle: Duration) {
        self.closed_after = Some(idle);
        self.answered_after = self.answered_after.min(idle);
    }

    /// Notes a connection that is still open. If it has outlived the last close, that had another
    /// cause, such as a restart.
    pub fn note_open(&mut self, idle: Duration) {
        self.closed_after.take_if(|closed| idle > *closed + MARGIN);
    }

    pub fn doubt(&mut self, now: SystemTime) {
        *self = Self { doubted_until: Some(now + DOUBT), ..Self::default() };
    }

    /// How long an HTTP/1.1 connection may have been idle, and still take a write.
    pub fn for_http1_write(&self, now: SystemTime) -> Duration {
        let known = self.said.into_iter().chain(self.closed_after).min();
        self.safely_within(known.unwrap_or(self.answered_after), now)
    }

    /// The same for an HTTP/2 connection, which its pings show to be alive.
    pub fn for_http2_write(&self, now: SystemTime) -> Duration {
        self.safely_within(self.closed_after.unwrap_or(MAX_IDLE), now)
    }

    /// The same for a request that may be sent again.
    pub fn for_read(&self, now: SystemTime) -> Duration {
        self.safely_within(self.said.unwrap_or(MAX_IDLE), now)
    }

    fn safely_within(&self, time: Duration, now: SystemTime) -> Duration {
        match self.doubted_until {
            Some(end) if now < end => JUST_USED,
            _ => time.saturating_sub(MARGIN).clamp(JUST_USED, MAX_IDLE),
        }
    }
}

fn keep_alive_timeout(headers: &HeaderMap) -> Option<Duration> {
    let mut parameters = headers.get("keep-alive")?.to_str().ok()?.split(',');
    let seconds = parameters.find_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        name.trim().eq_ignore_ascii_case("timeout").then(|| value.trim().parse().ok())?
    });
    seconds.map(Duration::from_secs)
}
