//! Finding a connection to one origin: a kept one, one that answers a ping, or a new one.

use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use http::header::CONNECTION;
use http::{HeaderMap, Version};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};
use url::Url;
use writ_engine::ports::CONNECT_TIMEOUT;

use crate::coding::list;
use crate::connection::Connection;
use crate::dial::{DialError, Dialer};
use crate::idle_time::JUST_USED;
use crate::kept::{INSPECTION_INTERVAL, Kept, Lease, apart};

/// A connection that takes longer to answer a ping gets no more requests.
const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// A write waits this long for a ping's answer, or else for as long as the last dial took.
const MIN_WAIT_FOR_PING: Duration = Duration::from_millis(250);

/// Reads the wall clock.
pub type WallClock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// A scheme, host and port, with its connections.
pub struct Origin {
    url: Url,
    dialer: Arc<Dialer>,
    clock: WallClock,
    state: Mutex<State>,
    inspecting: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    kept: Kept,
    /// A connection that is being made ready for a request still to come.
    ahead: Option<JoinHandle<Result<(), DialError>>>,
    dial_time: Duration,
    needs_http1: bool,
    has_inspector: bool,
}

impl Origin {
    pub fn new(url: Url, dialer: Arc<Dialer>, clock: WallClock) -> Self {
        Self { url, dialer, clock, state: Mutex::default(), inspecting: Default::default() }
    }

    pub fn now(&self) -> SystemTime {
        (self.clock)()
    }

    /// Reads or changes the kept connections, at the present time.
    pub fn with_kept<T>(&self, work: impl FnOnce(&mut Kept, SystemTime) -> T) -> T {
        work(&mut self.state.lock().kept, self.now())
    }

    /// Begins to make a connection ready for a write, unless one is.
    pub fn preconnect(self: &Arc<Self>) {
        let mut state = self.state.lock();
        if state.kept.has_one_for_write(self.now())
            || state.ahead.as_ref().is_some_and(|task| !task.is_finished())
        {
            return;
        }
        let origin = self.clone();
        state.ahead = Some(tokio::spawn(async move {
            origin.ping_if_useful().await;
            let began = origin.now();
            if !origin.with_kept(|kept, now| kept.has_one_for_write(now))
                && let Ok(dialled) = timeout(CONNECT_TIMEOUT, origin.dial()).await
                // One that took longer may have been made before a freeze.
                && apart(began, origin.now()) < 2 * JUST_USED
            {
                let connection = dialled?;
                origin.keep(|kept, now| kept.add(connection, now, true));
            }
            Ok(())
        }));
    }

    /// A connection for a write, when none was at hand.
    pub async fn wait_for_connection(self: &Arc<Self>) -> Result<Lease, DialError> {
        let ahead = self.state.lock().ahead.take().filter(|task| !task.is_finished());
        match ahead {
            Some(task) => task.await.unwrap_or(Ok(()))?,
            None => self.ping_if_useful().await,
        }
        match self.with_kept(Kept::take_for_write) {
            Some(lease) => Ok(lease),
            None => self.new_connection(true).await,
        }
    }

    /// A new connection, which other requests may use too if it speaks HTTP/2 and `is_shared`.
    pub async fn new_connection(self: &Arc<Self>, is_shared: bool) -> Result<Lease, DialError> {
        let connection = self.dial().await?;
        if is_shared && let Connection::Http2(_) = connection {
            self.keep(|kept, now| kept.add(connection.clone(), now, false));
        }
        Ok(Lease { connection, idle: None })
    }

    async fn dial(&self) -> Result<Connection, DialError> {
        let (start, needs_http1) = (Instant::now(), self.state.lock().needs_http1);
        let connection = self.dialer.dial(&self.url, !needs_http1).await?;
        self.state.lock().dial_time = start.elapsed();
        Ok(connection)
    }

    async fn ping_if_useful(&self) {
        let wait = {
            let state = self.state.lock();
            state.kept.is_worth_a_ping(self.now()).then(|| state.dial_time.max(MIN_WAIT_FOR_PING))
        };
        if let Some(wait) = wait {
            let _ = timeout(wait, self.inspect()).await;
        }
    }

    /// Takes an HTTP/2 connection that has had no request yet out of the pool, and says whether
    /// `lease` now has it to itself.
    pub fn make_exclusive(&self, lease: &Lease) -> bool {
        let (Connection::Http2(http2), None) = (&lease.connection, lease.idle) else {
            return false;
        };
        self.discard(lease);
        Arc::strong_count(http2) == 1
    }

    /// Offers HTTP/2 no more.
    pub fn keep_to_http1(&self) {
        self.state.lock().needs_http1 = true;
    }

    /// Takes back a connection whose request has been answered in full, with this version and these headers.
    pub fn give_back(
        self: &Arc<Self>,
        Lease { connection, idle }: Lease,
        version: Version,
        headers: &HeaderMap,
    ) {
        let says = |option: &str| {
            list(headers, CONNECTION).any(|item| item.eq_ignore_ascii_case(option.as_bytes()))
        };
        if says("close") || version == Version::HTTP_10 && !says("keep-alive") {
            return;
        }
        self.keep(|kept, now| {
            if version != Version::HTTP_2 {
                kept.idle_time.note_reply(headers, idle.unwrap_or_default());
            }
            kept.give_back(connection, now);
        });
    }

    /// Whether a connection is still open, after a reply that was not read to its end.
    pub async fn is_open(&self, connection: &Connection) -> bool {
        match connection {
            Connection::Http1(http1) => http1.reach(&self.url).await.is_ok(),
            Connection::Http2(http2) => !http2.is_closed(),
        }
    }

    /// Adds to the kept connections, and sees that they are inspected.
    fn keep(self: &Arc<Self>, add: impl FnOnce(&mut Kept, SystemTime)) {
        let mut state = self.state.lock();
        add(&mut state.kept, self.now());
        if !std::mem::replace(&mut state.has_inspector, true) {
            tokio::spawn(Self::inspect_while_any(Arc::downgrade(self)));
        }
    }

    async fn inspect_while_any(origin: Weak<Self>) {
        let mut ticks = interval_at(Instant::now() + INSPECTION_INTERVAL, INSPECTION_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let Some(origin) = origin.upgrade() else { return };
            origin.inspect().await;
            let mut state = origin.state.lock();
            if state.kept.is_empty() {
                state.has_inspector = false;
                return;
            }
        }
    }

    /// Finds out which of the kept connections are still open.
    pub async fn inspect(&self) {
        let _alone = self.inspecting.lock().await;
        let look_at = |(connection, used_at)| async move {
            match &connection {
                Connection::Http1(_) => {
                    let is_open = self.is_open(&connection).await;
                    self.with_kept(|kept, now| kept.note_http1(used_at, is_open, now));
                }
                Connection::Http2(http2) => {
                    let sent_at = self.now();
                    let is_answered = timeout(PING_TIMEOUT, http2.ping()).await.unwrap_or(false);
                    self.with_kept(|kept, _| kept.note_ping(http2, is_answered, sent_at));
                }
            }
        };
        join_all(self.with_kept(Kept::prune).into_iter().map(look_at)).await;
    }

    /// Stops using a connection that has failed a request.
    pub fn discard(&self, Lease { connection, .. }: &Lease) {
        if let Connection::Http2(http2) = connection {
            self.with_kept(|kept, _| kept.retire(http2));
        }
    }

    /// Takes note of a connection that broke or fell silent, if its having been idle may be the cause.
    pub fn suspect(&self, lease: &Lease) {
        if lease.idle.is_some_and(|idle| idle >= JUST_USED) {
            self.discard(lease);
            self.with_kept(|kept, now| kept.idle_time.doubt(now));
        }
    }
}
