//! Accepts connections, and sees that slow or idle clients cannot keep others out.
//!
//! Every wait for a client has a time-out. Time-outs alone would let enough idle clients fill the
//! server, so when it is full a newcomer also displaces those that have kept it waiting longest.
//! If none has, those that have been served most are asked to leave after their replies, and to queue again.

use std::cmp::Reverse;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::Router;

use tokio::net::{TcpListener, TcpSocket};
use tokio::time::{Instant, interval, sleep};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::connection::{Connection, Phase};

const BACKLOG: u32 = 4096;
const MAX_CONNECTIONS: u64 = 10_000;
/// A client that has kept Writ waiting for less than this is never displaced.
const GRACE: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// `Answered` outlasts the minute for which load balancers keep an idle connection.
fn timeout_of(phase: Phase) -> Duration {
    match phase {
        Phase::New => Duration::from_secs(10),
        Phase::ReceivingBody => Duration::from_secs(30),
        Phase::Working => Duration::MAX,
        Phase::Answered => Duration::from_secs(75),
    }
}

/// A reply may stream for as long as a request may take.
fn timeout_when_stopping(phase: Phase) -> Duration {
    match phase {
        Phase::New | Phase::ReceivingBody => GRACE,
        Phase::Working => Duration::MAX,
        Phase::Answered => Duration::from_secs(25),
    }
}

/// Why an address cannot be served on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}")]
pub struct ListenError {
    address: SocketAddr,
    source: io::Error,
}

/// A bound socket, which closes the connections that stall or crowd out others.
pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    /// Starts listening. Connections wait until [`Self::serve`].
    pub fn bind(address: SocketAddr) -> Result<Self, ListenError> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            io::Result::Ok(Self { address: socket.local_addr()?, socket: socket.listen(BACKLOG)? })
        };
        bind().map_err(|source| ListenError { address, source })
    }

    /// Where a client on this machine reaches it.
    pub fn url(&self) -> Result<Url, url::ParseError> {
        let mut address = self.address;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        format!("http://{address}").parse()
    }

    /// Once stopped, it returns when the requests under way have been answered.
    pub async fn serve(self, router: Router, stop: CancellationToken) {
        let mut open = Open { connections: Vec::new(), most: max_connections() };
        stop.run_until_cancelled(self.accept(&router, &mut open)).await;
        drop(self);
        open.connections.iter().for_each(Connection::close_after_reply);
        while !open.connections.is_empty() {
            sleep(POLL_INTERVAL).await;
            open.time_out(timeout_when_stopping);
        }
    }

    async fn accept(&self, router: &Router, open: &mut Open) {
        let mut ticks = interval(GRACE);
        loop {
            tokio::select! {
                _ = ticks.tick() => open.time_out(timeout_of),
                accepted = self.socket.accept() => match accepted {
                    Ok((socket, _)) => {
                        // Only a connection that has already broken refuses this.
                        let _ = socket.set_nodelay(true);
                        open.make_room().await;
                        open.connections.push(Connection::serve(socket, router.clone()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "accepting a connection failed");
                        sleep(10 * POLL_INTERVAL).await;
                    }
                },
            }
        }
    }
}

/// Each client may need a second descriptor for its provider, and the store needs a few.
pub(crate) fn max_connections() -> usize {
    let files = rlimit::increase_nofile_limit(4 * MAX_CONNECTIONS).unwrap_or(1024);
    (files.saturating_sub(64) / 2).clamp(1, MAX_CONNECTIONS) as usize
}

/// Dropping a connection closes it.
struct Open {
    connections: Vec<Connection>,
    most: usize,
}

impl Open {
    fn time_out(&mut self, timeout_of: fn(Phase) -> Duration) {
        let now = Instant::now();
        self.connections.retain(|connection| {
            let (phase, lasted) = connection.phase(now);
            connection.is_open() && lasted < timeout_of(phase)
        });
    }

    async fn make_room(&mut self) {
        while self.connections.len() >= self.most {
            self.time_out(timeout_of);
            if self.connections.len() >= self.most && !self.displace() {
                self.dismiss_busiest();
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    /// Ends the connections that have made most requests, each once its reply has been sent.
    fn dismiss_busiest(&mut self) {
        self.connections.sort_by_cached_key(|connection| Reverse(connection.requests()));
        let busiest = self.connections.iter().take(self.most.div_ceil(16));
        busiest
            .filter(|connection| connection.requests() > 1)
            .for_each(Connection::close_after_reply);
    }

    /// Closes several at once, so that a crowd of newcomers does not sort the list for each.
    fn displace(&mut self) -> bool {
        let now = Instant::now();
        let waited_for = |connection: &Connection| match connection.phase(now) {
            (Phase::Working, _) => Duration::ZERO,
            (_, lasted) => lasted,
        };
        self.connections.sort_by_cached_key(|connection| Reverse(waited_for(connection)));
        let slowest = ..self.most.div_ceil(16);
        self.connections.extract_if(slowest, |connection| waited_for(connection) >= GRACE).count()
            > 0
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::post;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};

    use super::*;

    const SLOW_CALL: &str = "POST /slow HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nab";

    async fn client(open: &mut Open, sends: &str) -> DuplexStream {
        let router = Router::new()
            .route("/slow", post(async |_: String| sleep(Duration::from_secs(200)).await))
            .route("/large", post(async || "x".repeat(1 << 20)));
        let (mut client, server) = duplex(1024);
        open.make_room().await;
        open.connections.push(Connection::serve(server, router));
        client.write_all(sends.as_bytes()).await.unwrap();
        sleep(POLL_INTERVAL).await;
        client
    }

    #[tokio::test(start_paused = true)]
    async fn every_wait_for_a_client_ends_and_no_wait_for_writ_does() {
        for (sends, seconds) in [
            ("", 10),
            ("POST /slow HTTP/1.1\r\nHo", 10),
            (&SLOW_CALL[..SLOW_CALL.len() - 1], 30),
            ("GET /idle-afterwards HTTP/1.1\r\nHost: a\r\n\r\n", 75),
            ("POST /large HTTP/1.1\r\nHost: a\r\n\r\n", 75),
            (SLOW_CALL, 200 + 75),
        ] {
            let mut open = Open { connections: Vec::new(), most: 1 };
            let (start, _client) = (Instant::now(), client(&mut open, sends).await);
            while !open.connections.is_empty() {
                sleep(GRACE).await;
                open.time_out(timeout_of);
            }
            assert_eq!(start.elapsed().as_secs(), seconds, "{sends}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_newcomer_displaces_the_longest_idle_client_and_never_a_call() {
        let mut open = Open { connections: Vec::new(), most: 3 };
        let mut calling = client(&mut open, SLOW_CALL).await;
        let mut idlest = client(&mut open, "").await;
        let _others = [client(&mut open, "").await, client(&mut open, "").await];
        assert_eq!(open.connections.len(), 3);
        assert_eq!(idlest.read(&mut [0]).await.unwrap(), 0);
        assert_eq!(calling.read_u8().await.unwrap(), b'H');
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_pauses_gives_way_to_a_newcomer_after_a_reply() {
        let mut open = Open { connections: Vec::new(), most: 1 };
        let mut busy = client(&mut open, "").await;
        let keep_asking = async {
            for _ in 0..100 {
                let asked = busy.write_all(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n").await;
                if asked.is_err() || busy.read(&mut [0; 1024]).await.unwrap() == 0 {
                    return true;
                }
                sleep(GRACE / 10).await;
            }
            false
        };
        let (was_dismissed, ()) = tokio::join!(keep_asking, open.make_room());
        assert!(was_dismissed);
    }
}
