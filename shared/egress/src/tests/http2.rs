//! When an HTTP/2 connection is used again, and when a request is sent again.

use std::collections::VecDeque;

use bytes::Bytes;
use futures_util::future::join_all;
use h2::Reason;
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::*;

/// What the provider does with a request, in place of echoing its body.
#[derive(Clone, Copy)]
enum Act {
    Reset(Reason),
    HangUp,
    /// Answers once this many requests have come in all.
    WaitFor(usize),
}

#[derive(Default)]
struct Seen {
    script: VecDeque<Act>,
    connections: usize,
    requests: Vec<http::request::Parts>,
}

#[derive(Clone)]
struct Provider {
    seen: Arc<Mutex<Seen>>,
    requests: watch::Sender<usize>,
    /// The connections with a lower number are dropped without a word.
    dropped_below: watch::Sender<usize>,
}

async fn start() -> (Provider, Caller) {
    let own = rcgen::generate_simple_self_signed(["api.test".into()]).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(own.cert.der().clone()).unwrap();
    let key = PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions();
    let tls = tls.unwrap().with_no_client_auth();
    let mut tls = tls.with_single_cert(vec![own.cert.der().clone()], key.into()).unwrap();
    tls.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
    let (acceptor, listener) =
        (TlsAcceptor::from(Arc::new(tls)), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let url =
        format!("https://api.test:{}/pay?key=hush#part", listener.local_addr().unwrap().port());
    let provider = Provider {
        seen: Arc::default(),
        requests: Default::default(),
        dropped_below: Default::default(),
    };
    let serving = provider.clone();
    tokio::spawn(async move {
        for number in 0.. {
            let (socket, _) = listener.accept().await.unwrap();
            socket.set_nodelay(true).unwrap();
            let (provider, accepting) = (serving.clone(), acceptor.accept(socket));
            provider.seen.lock().connections += 1;
            tokio::spawn(async move {
                let Ok(mut socket) = accepting.await else { return };
                if socket.get_ref().1.alpn_protocol() != Some(b"h2") {
                    let _ = socket.read(&mut [0; 4096]).await;
                    let _ = socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await;
                    return std::future::pending().await;
                }
                let mut dropped = provider.dropped_below.subscribe();
                let mut serving = std::pin::pin!(provider.serve(socket));
                tokio::select! {
                    biased;
                    _ = async { dropped.wait_for(|below| number < *below).await.map(drop) } => {
                        std::future::pending().await
                    }
                    _ = &mut serving => {}
                }
            });
        }
    });
    (provider, Caller::new(&Time::default(), &url, roots))
}

impl Provider {
    async fn serve(&self, socket: impl AsyncRead + AsyncWrite + Unpin) -> Result<(), h2::Error> {
        let mut connection = h2::server::handshake(socket).await?;
        while let Some(accepted) = connection.accept().await {
            let (request, mut reply) = accepted?;
            let (head, mut body) = request.into_parts();
            self.seen.lock().requests.push(head);
            self.requests.send_modify(|count| *count += 1);
            let act = self.seen.lock().script.pop_front();
            let count = match act {
                Some(Act::Reset(reason)) => {
                    reply.send_reset(reason);
                    continue;
                }
                Some(Act::HangUp) => break,
                Some(Act::WaitFor(count)) => count,
                None => 0,
            };
            let mut requests = self.requests.subscribe();
            tokio::spawn(async move {
                let _ = requests.wait_for(|seen| *seen >= count).await;
                let mut echo = reply.send_response(http::Response::new(()), false)?;
                while let Some(data) = body.data().await.transpose()? {
                    body.flow_control().release_capacity(data.len())?;
                    echo.send_data(data, false)?;
                }
                echo.send_data(Bytes::new(), true)
            });
        }
        Ok(())
    }

    fn will(&self, acts: impl IntoIterator<Item = Act>) {
        self.seen.lock().script.extend(acts);
    }

    /// The numbers of connections and of requests.
    fn counts(&self) -> (usize, usize) {
        let seen = self.seen.lock();
        (seen.connections, seen.requests.len())
    }
}

#[tokio::test]
async fn a_request_and_a_reply_larger_than_the_windows_arrive_whole() {
    let (provider, caller) = start().await;
    let body = Bytes::from_iter((0..900_000).map(|at| (at % 251) as u8));
    let mut request = Outgoing { body: Some(body.clone()), ..caller.request() };
    request.headers.insert("keep-alive", HeaderValue::from_static("timeout=5"));
    let Sent::Answered(answer) = caller.guarded.send(request).await else { panic!("no answer") };
    assert!(answer.body == body && !answer.truncated);
    let head = provider.seen.lock().requests.remove(0);
    assert_eq!(head.uri.to_string(), caller.url.as_str().replace("#part", ""));
    assert_eq!(
        (&head.headers[CONTENT_LENGTH], &head.headers[ACCEPT]),
        (&900_000.into(), &"*/*".parse().unwrap())
    );
}

#[tokio::test]
async fn a_request_with_a_long_head_cannot_end_the_connection_of_others() {
    let (provider, caller) = start().await;
    caller.write().await;
    provider.will([Act::HangUp]);
    let mut long = caller.request();
    long.url.set_query(Some(&"x".repeat(9000)));
    assert!(told(caller.guarded.send(long).await).starts_with("unknown"));
    assert_eq!((&*caller.write().await, provider.counts()), ("200", (2, 3)));
}

#[tokio::test]
async fn a_large_request_dials_once_and_its_connection_is_not_shared() {
    let (provider, caller) = start().await;
    let large = Outgoing { body: Some(vec![0; 70_000].into()), ..caller.request() };
    assert_eq!((&*told(caller.guarded.send(large).await), provider.counts()), ("200", (1, 1)));
    assert_eq!((&*caller.write().await, provider.counts()), ("200", (2, 2)));
}

#[tokio::test]
async fn a_certificate_that_is_not_trusted_stops_the_request() {
    let (provider, caller) = start().await;
    let stranger = Caller::new(&caller.time, caller.url.as_str(), RootCertStore::empty());
    let told = stranger.write().await;
    assert!(told.starts_with("not sent") && told.contains("certificate"), "{told}");
    assert_eq!(provider.counts().1, 0);
}

#[tokio::test]
async fn pings_keep_one_connection_ready_for_writes() {
    let (provider, caller) = start().await;
    for gap in [2.0, 5.0, 60.0, 0.0] {
        assert_eq!(caller.write().await, "200");
        caller.wait(gap, async || {}).await;
    }
    assert_eq!(provider.counts(), (1, 4));
}

#[tokio::test]
async fn after_a_freeze_a_connection_takes_a_write_only_once_it_has_answered_a_ping() {
    let (provider, caller) = start().await;
    let origin = caller.guarded.pool.origin_of(&caller.url);
    let is_ready = || origin.with_kept(|kept, now| kept.has_one_for_write(now));
    caller.write().await;
    caller.freeze(30.0);
    assert!(!is_ready());
    origin.inspect().await;
    assert!(is_ready());
    assert_eq!((&*caller.write().await, provider.counts()), ("200", (1, 2)));
}

#[tokio::test]
async fn nothing_is_lost_to_a_connection_that_was_dropped_without_a_word() {
    let (provider, caller) = start().await;
    caller.write().await;
    for (dropped, is_read) in [(1, false), (2, true)] {
        provider.dropped_below.send_replace(dropped);
        caller.freeze(2.0);
        assert_eq!(if is_read { caller.read().await } else { caller.write().await }, "200");
    }
    assert_eq!(provider.counts().1, 3);
}

#[tokio::test]
async fn a_write_is_sent_again_only_if_the_server_says_that_it_was_not_processed() {
    for (act, outcome, requests) in [
        (Act::Reset(Reason::REFUSED_STREAM), "200", 3),
        (Act::Reset(Reason::HTTP_1_1_REQUIRED), "204", 2),
        (Act::Reset(Reason::NO_ERROR), "unknown", 2),
        (Act::Reset(Reason::INTERNAL_ERROR), "unknown", 2),
        (Act::HangUp, "unknown", 2),
    ] {
        let (provider, caller) = start().await;
        caller.write().await;
        provider.will([act]);
        let told = caller.write().await;
        assert!(told.starts_with(outcome), "{told}");
        assert_eq!(provider.counts().1, requests, "{told}");
    }
}

#[tokio::test]
async fn a_write_that_is_refused_every_time_was_not_sent() {
    let (provider, caller) = start().await;
    provider.will([Act::Reset(Reason::REFUSED_STREAM); 9]);
    assert!(caller.write().await.starts_with("not sent"));
    assert_eq!(provider.counts(), (3, 3));
}

#[tokio::test]
async fn a_goaway_frees_only_the_requests_after_the_one_that_it_names() {
    for (last, reason, is_free) in [(0, 0, true), (1, 0, false), (0, 2, false)] {
        let (own, mut server) = tokio::io::duplex(1 << 16);
        let connection = crate::http2::Http2::handshake(Box::new(own)).await.unwrap();
        let request =
            Caller::new(&Time::default(), "https://api.test", RootCertStore::empty()).request();
        let going_away = async move {
            let settings = [0, 0, 0, 4, 0, 0, 0, 0, 0];
            let goaway = [0, 0, 12, 7, 0, 0, 0, 0, 0, 0, 0, 0, last, 0, 0, 0, reason];
            server.write_all(&[&settings[..], &goaway, b"hush"].concat()).await.unwrap();
            server.shutdown().await.unwrap();
            server
        };
        let (sent, _) = tokio::join!(biased; connection.send(&request), going_away);
        assert_eq!(matches!(sent, Err(Failure::Refused(_))), is_free, "{last} {reason}: {sent:?}");
        assert!(!format!("{sent:?}").contains("hush"));
    }
}

#[tokio::test]
async fn requests_past_a_connections_share_do_not_wait_for_those_on_it() {
    let (provider, caller) = start().await;
    caller.write().await;
    provider.will([Act::WaitFor(111); 110]);
    let told = join_all((0..110).map(|_| caller.write())).await;
    assert!(told.iter().all(|told| told == "200"), "{told:?}");
    assert!(provider.counts().0 > 1);
}
