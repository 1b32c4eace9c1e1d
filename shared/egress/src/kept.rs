//! The connections that are kept open to one origin, and which of them may take a request.
//!
//! Times are on the wall clock, since the other may stand still while a Lambda is frozen or a laptop sleeps.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::connection::Connection;
use crate::http1::Http1;
use crate::http2::Http2;
use crate::idle_time::{IdleTime, JUST_USED, MAX_IDLE};

/// How often idle connections are looked at, and pinged.
pub const INSPECTION_INTERVAL: Duration = Duration::from_millis(500);
/// How many HTTP/1.1 connections stay open for long, beside the oldest, which shows when the origin closes them.
const MAX_SPARE_CONNECTIONS: usize = 8;

/// A connection that one request is using.
pub struct Lease {
    pub connection: Connection,
    /// How long it was idle before, unless it is new.
    pub idle: Option<Duration>,
}

/// A connection in the pool.
struct Entry<C> {
    connection: C,
    used_at: SystemTime,
    /// When it was last seen open.
    seen_at: SystemTime,
    /// Whether it has been seen all the while, so that it is known when it closes.
    is_watched: bool,
    is_new: bool,
}

impl<C> Entry<C> {
    fn new(connection: C, now: SystemTime, is_new: bool) -> Self {
        Self { connection, used_at: now, seen_at: now, is_watched: !is_new, is_new }
    }

    fn idle(&self, now: SystemTime) -> Duration {
        apart(self.used_at, now)
    }

    /// Whether it has been idle for less than `time`. That says nothing of how long a server waits for a
    /// first request, so a new connection counts only if it was just made.
    fn is_within(&self, time: Duration, now: SystemTime) -> bool {
        self.idle(now) < if self.is_new { JUST_USED } else { time }
    }

    fn note_open(&mut self, idle_time: &mut IdleTime, now: SystemTime) {
        self.is_watched &= apart(self.seen_at, now) < JUST_USED;
        self.seen_at = now;
        if self.is_watched {
            idle_time.note_open(self.idle(now));
        }
    }

    fn note_closed(&self, idle_time: &mut IdleTime, now: SystemTime) {
        let idle = self.seen_at.duration_since(self.used_at).unwrap_or_default();
        // One that closes at once was ended by its last request, and not for being idle.
        if self.is_watched && apart(self.seen_at, now) < JUST_USED && idle >= JUST_USED {
            idle_time.note_closed(idle);
        }
    }
}

/// One origin's open connections.
#[derive(Default)]
pub struct Kept {
    /// The idle ones, from the oldest.
    http1: Vec<Entry<Http1>>,
    /// These stay here while they are in use. One is seen open when it answers a request, or when a
    /// ping leaves that it answers.
    http2: Vec<Entry<Arc<Http2>>>,
    pub idle_time: IdleTime,
}

impl Kept {
    pub fn is_empty(&self) -> bool {
        self.http1.is_empty() && self.http2.is_empty()
    }

    /// Whether [`Self::take_for_write`] would give one.
    pub fn has_one_for_write(&self, now: SystemTime) -> bool {
        self.http2_for_write(now).is_some() || self.has_http1_for_write(now)
    }

    /// A connection that is known to be alive, and not about to be closed.
    pub fn take_for_write(&mut self, now: SystemTime) -> Option<Lease> {
        match self.http2_for_write(now) {
            Some(index) => Some(self.take_http2(index, now)),
            None if self.has_http1_for_write(now) => self.take_http1(now),
            None => None,
        }
    }

    /// Any connection that may still be open.
    pub fn take_for_read(&mut self, now: SystemTime) -> Option<Lease> {
        let time = self.idle_time.for_read(now);
        match self.http2.iter().position(|it| has_room(it) && it.is_within(time, now)) {
            Some(index) => Some(self.take_http2(index, now)),
            None if self.http1.last()?.is_within(time, now) => self.take_http1(now),
            None => None,
        }
    }

    /// Whether an HTTP/2 connection could take a write once it has answered a ping.
    pub fn is_worth_a_ping(&self, now: SystemTime) -> bool {
        self.http2_in_time(now).next().is_some()
    }

    fn http2_in_time(&self, now: SystemTime) -> impl Iterator<Item = (usize, &Entry<Arc<Http2>>)> {
        self.http2.iter().enumerate().filter(move |(_, entry)| {
            has_room(entry) && entry.is_within(self.idle_time.for_http2_write(now), now)
        })
    }

    fn http2_for_write(&self, now: SystemTime) -> Option<usize> {
        let mut entries = self.http2_in_time(now);
        entries.find(|(_, entry)| apart(entry.seen_at, now) < JUST_USED).map(|(index, _)| index)
    }

    fn has_http1_for_write(&self, now: SystemTime) -> bool {
        self.http1.last().is_some_and(|it| it.is_within(self.idle_time.for_http1_write(now), now))
    }

    fn take_http1(&mut self, now: SystemTime) -> Option<Lease> {
        let entry = self.http1.pop()?;
        let idle = (!entry.is_new).then(|| entry.idle(now));
        Some(Lease { connection: Connection::Http1(entry.connection), idle })
    }

    fn take_http2(&mut self, index: usize, now: SystemTime) -> Lease {
        let entry = &mut self.http2[index];
        let idle = (!entry.is_new).then(|| entry.idle(now));
        (entry.used_at, entry.is_new, entry.is_watched) = (now, false, true);
        Lease { connection: Connection::Http2(entry.connection.clone()), idle }
    }

    /// Keeps a connection. One of HTTP/1.1 must not be in use. `is_new` says that it has had no request.
    pub fn add(&mut self, connection: Connection, now: SystemTime, is_new: bool) {
        match connection {
            Connection::Http1(http1) => self.http1.push(Entry::new(http1, now, is_new)),
            Connection::Http2(http2) => self.http2.push(Entry::new(http2, now, is_new)),
        }
    }

    /// Takes back a connection whose request has been answered in full.
    pub fn give_back(&mut self, connection: Connection, now: SystemTime) {
        let Connection::Http2(http2) = &connection else { return self.add(connection, now, false) };
        if let Some(entry) = self.http2.iter_mut().find(|it| Arc::ptr_eq(&it.connection, http2)) {
            (entry.used_at, entry.seen_at) = (now, now);
        }
    }

    /// Gives a connection no more requests.
    pub fn retire(&mut self, http2: &Arc<Http2>) {
        self.http2.retain(|entry| !Arc::ptr_eq(&entry.connection, http2));
    }

    /// Closes the HTTP/1.1 connections that no write could use.
    pub fn close_doubtful(&mut self, now: SystemTime) {
        let time = self.idle_time.for_http1_write(now);
        self.http1.retain(|entry| entry.is_within(time, now));
    }

    /// Closes what is too old or too many, and gives the rest to be looked at, each with the time of
    /// its last use. A connection that has just been seen open is left out.
    pub fn prune(&mut self, now: SystemTime) -> Vec<(Connection, SystemTime)> {
        self.http1.retain(|entry| entry.is_within(MAX_IDLE, now));
        let old = self.http1.partition_point(|entry| entry.idle(now) >= JUST_USED);
        if old > 1 + MAX_SPARE_CONNECTIONS {
            self.http1.drain(1..old - MAX_SPARE_CONNECTIONS);
        }
        let (idle_time, mut is_first) = (&mut self.idle_time, true);
        self.http2.retain_mut(|entry| {
            if entry.connection.is_closed() {
                entry.note_closed(idle_time, now);
                return false;
            }
            if requests_on(entry) > 0 {
                entry.used_at = now;
            }
            entry.is_within(if std::mem::take(&mut is_first) { MAX_IDLE } else { JUST_USED }, now)
        });
        let is_due = |seen_at| apart(seen_at, now) >= INSPECTION_INTERVAL / 2;
        let http1 = self.http1.iter().filter(|it| is_due(it.seen_at));
        // Some servers end a connection that is pinged too often, and with it the requests on it.
        let http2 = self.http2.iter().filter(|it| is_due(it.seen_at) && requests_on(it) == 0);
        let http1 = http1.map(|it| (Connection::Http1(it.connection.clone()), it.used_at));
        http1
            .chain(http2.map(|it| (Connection::Http2(it.connection.clone()), it.used_at)))
            .collect()
    }

    /// Notes how the HTTP/1.1 connection that was last used at `used_at` was found, if it is still idle.
    pub fn note_http1(&mut self, used_at: SystemTime, is_open: bool, now: SystemTime) {
        let Some(index) = self.http1.iter().position(|it| it.used_at == used_at) else { return };
        match is_open {
            true => self.http1[index].note_open(&mut self.idle_time, now),
            false => self.http1.remove(index).note_closed(&mut self.idle_time, now),
        }
    }

    /// Notes what came of a ping that was sent at `sent_at`.
    pub fn note_ping(&mut self, http2: &Arc<Http2>, is_answered: bool, sent_at: SystemTime) {
        let found = self.http2.iter().position(|it| Arc::ptr_eq(&it.connection, http2));
        let Some(index) = found else { return };
        match is_answered {
            true => self.http2[index].note_open(&mut self.idle_time, sent_at),
            false => self.http2.remove(index).note_closed(&mut self.idle_time, sent_at),
        }
    }
}

/// Each request on a connection holds a reference to it, as its entry does.
fn requests_on(entry: &Entry<Arc<Http2>>) -> usize {
    Arc::strong_count(&entry.connection) - 1
}

fn has_room(entry: &Entry<Arc<Http2>>) -> bool {
    requests_on(entry) < entry.connection.capacity() && !entry.connection.is_closed()
}

/// The time between two readings of the clock. Either may be the earlier:
/// threads race to the lock, and wall clocks are set back.
pub fn apart(one: SystemTime, other: SystemTime) -> Duration {
    one.duration_since(other).unwrap_or_else(|earlier| earlier.duration())
}
