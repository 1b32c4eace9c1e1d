//! One client's connection, and whether it is the client or Writ that is being waited for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tower::ServiceExt;

/// Bounds a request's head, and what a connection holds in memory.
const BUFFER: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The first request's head has not all come.
    New,
    ReceivingBody,
    /// Writ is handling a request. In every other phase it is waiting for the client.
    Working,
    /// From a reply's first byte until the next request's head has come.
    Answered,
}

pub struct Connection {
    state: Arc<State>,
    task: JoinHandle<()>,
}

struct State {
    phase: Mutex<(Phase, Instant)>,
    requests: AtomicU64,
    last_request: Notify,
}

impl State {
    fn enter(&self, phase: Phase) {
        *self.phase.lock() = (phase, Instant::now());
    }
}

/// Travels with a request's body, which is dropped when it has been read or is not wanted.
struct Receiving(Arc<State>);

impl Drop for Receiving {
    fn drop(&mut self) {
        let phase = &mut self.0.phase.lock().0;
        if *phase == Phase::ReceivingBody {
            *phase = Phase::Working;
        }
    }
}

impl Connection {
    pub fn serve(
        socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        router: Router,
    ) -> Self {
        let phase = Mutex::new((Phase::New, Instant::now()));
        let state =
            Arc::new(State { phase, requests: AtomicU64::new(0), last_request: Notify::new() });
        Self { state: state.clone(), task: tokio::spawn(answer(socket, router, state)) }
    }

    /// The present phase, and how long it has lasted.
    pub fn phase(&self, now: Instant) -> (Phase, Duration) {
        let (phase, since) = *self.state.phase.lock();
        (phase, now - since)
    }

    /// How many requests the client has made on it.
    pub fn requests(&self) -> u64 {
        self.state.requests.load(Ordering::Relaxed)
    }

    pub fn is_open(&self) -> bool {
        !self.task.is_finished()
    }

    pub fn close_after_reply(&self) {
        self.state.last_request.notify_one();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn answer(socket: impl AsyncRead + AsyncWrite + Unpin, router: Router, state: Arc<State>) {
    let service = service_fn(|request: Request<Incoming>| {
        state.requests.fetch_add(1, Ordering::Relaxed);
        let empty = request.body().is_end_stream();
        state.enter(if empty { Phase::Working } else { Phase::ReceivingBody });
        let receiving = Receiving(state.clone());
        let request = request.map(|body| {
            body.map_err(move |error| {
                let _ = &receiving;
                error
            })
        });
        let (reply, state) = (router.clone().oneshot(request), state.clone());
        async move { reply.await.inspect(|_| state.enter(Phase::Answered)) }
    });
    // The listener keeps the time-outs, which spares every request a timer.
    let mut builder = http1::Builder::new();
    builder.header_read_timeout(None).max_buf_size(BUFFER);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(socket), service));
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        () = state.last_request.notified() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
