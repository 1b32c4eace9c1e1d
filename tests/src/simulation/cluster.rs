//! The processes of a run, and what reaches them: requests, messages and sweeps.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{sleep, timeout};
use tower::ServiceExt;
use writ_engine::Settings;
use writ_engine::ports::{Lane, Message};
use writ_engine::workers::{Workers, step_timeout};

use super::Sabotage;
use super::process::Process;
use super::request::{ApiRequest, ApiResponse, PUBLIC_URL};
use super::shop::HOST;
use super::world::{World, seconds};

/// How long API Gateway waits for a function.
const CLIENT_TIMEOUT: Duration = seconds(30);
const VISIBILITY: Duration = seconds(60);
/// Time for the next sweep to find a step that is due, and to take it.
pub const TIME_FOR_A_SWEEP: Duration = seconds(90);

#[derive(Clone)]
struct Instance {
    process: Arc<Process>,
    workers: Arc<Workers>,
    /// Workers have none.
    router: Option<Router>,
}

pub struct Cluster {
    pub world: Arc<World>,
    /// The APIs, then the workers. A crashed process is replaced when it is next needed.
    instances: Mutex<Vec<Option<Instance>>>,
    apis: usize,
    /// How many requests each process can have open at providers.
    connections: usize,
    queue: UnboundedSender<(Lane, Message, Duration)>,
}

impl Cluster {
    pub fn start(world: &Arc<World>, apis: usize, workers: usize) -> Arc<Self> {
        Self::start_with(world, apis, workers, Settings::default().max_in_flight)
    }

    /// Starts processes that each have only so many connections.
    pub fn start_with(
        world: &Arc<World>,
        apis: usize,
        workers: usize,
        connections: usize,
    ) -> Arc<Self> {
        let (queue, messages) = unbounded_channel();
        let instances = Mutex::new(vec![None; apis + workers]);
        let cluster = Arc::new(Self { world: world.clone(), instances, apis, connections, queue });
        tokio::spawn(cluster.clone().deliver(messages));
        tokio::spawn(cluster.clone().sweep());
        cluster
    }

    fn instance(&self, is_worker: bool) -> Instance {
        let mut instances = self.instances.lock();
        let (from, to) = if is_worker { (self.apis, instances.len()) } else { (0, self.apis) };
        let number = self.world.draw(from as u64..to as u64) as usize;
        instances[number].take_if(|instance| instance.process.crashed.is_cancelled());
        let start = || {
            let (world, queue) = (self.world.clone(), self.queue.clone());
            let process = Process::new(world, number, is_worker, self.connections, queue);
            let services = process.ports().services(self.settings());
            let router = (!is_worker).then(|| writ_api::everything(&services));
            Instance { process, workers: services.workers, router }
        };
        instances[number].get_or_insert_with(start).clone()
    }

    /// As on a real server, a process has as many places as it has connections.
    fn settings(&self) -> Settings {
        let mut settings = Settings { public_url: PUBLIC_URL.parse().ok(), ..Settings::default() };
        settings.provider_urls.insert("stripe".into(), format!("https://{HOST}").parse().unwrap());
        if self.world.plan.sabotage != Some(Sabotage::Shares) {
            settings.max_in_flight = self.connections;
        }
        settings
    }

    /// One try, at any API process. None is a time-out or a broken connection.
    pub async fn ask(&self, ask: &ApiRequest) -> Option<ApiResponse> {
        let Instance { process, router, .. } = self.instance(false);
        let label = || format!("{} {} {} {}", process.name, ask.method, ask.path, ask.body);
        self.world.trace(|| format!("asking {}", label()));
        let handling = tokio::spawn(router?.oneshot(ask.to_http()));
        let response =
            timeout(CLIENT_TIMEOUT, process.crashed.run_until_cancelled(handling)).await.ok()??;
        let response = response.expect("no handler panics").unwrap();

        let (head, body) = response.into_parts();
        let status = head.status.as_u16();
        let bytes = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let text = str::from_utf8(&bytes).unwrap();
        self.world.trace(|| format!("answer to {}: {status} {text}", label()));
        self.world.watch_for_secrets("a reply", text);
        assert!(status < 500 || status == 503, "{text}");
        Some(ask.read(status, head.headers, text, process))
    }

    /// Tries again, as a client would, until the answer is not a passing fault.
    pub async fn insist(&self, ask: &ApiRequest) -> ApiResponse {
        self.insist_noting(ask, || ()).await
    }

    /// The same, and calls `unanswered` for each try that got no answer at all.
    pub async fn insist_noting(&self, ask: &ApiRequest, unanswered: impl Fn()) -> ApiResponse {
        for _ in 0..1_000 {
            match self.ask(ask).await {
                Some(told) if told.status != 503 => return told,
                Some(_) => {}
                None => unanswered(),
            }
            sleep(self.world.jitter(20_000)).await;
        }
        panic!("{} {} is never answered", ask.method, ask.path)
    }

    /// The data of a request that must succeed.
    pub async fn must(&self, ask: ApiRequest) -> Value {
        let told = self.insist(&ask).await;
        assert!(told.status < 300, "{} {} gave {}", ask.method, ask.path, told.status);
        told.data
    }

    async fn deliver(self: Arc<Self>, mut messages: UnboundedReceiver<(Lane, Message, Duration)>) {
        while let Some((lane, message, delay)) = messages.recv().await {
            let cluster = self.clone();
            tokio::spawn(async move {
                sleep(delay).await;
                let (workers, copy) = (cluster.instance(true).workers, message.clone());
                let time = step_timeout(lane);
                let working =
                    tokio::spawn(async move { workers.work_within(&copy, time).await.is_ok() });
                // As with SQS, a worker that is merely slow goes on beside the one that replaces it.
                match timeout(VISIBILITY, working).await {
                    Ok(Ok(true)) => {}
                    Ok(_) => cluster.queue.send((lane, message, VISIBILITY)).unwrap(),
                    Err(_) => cluster.queue.send((lane, message, Duration::ZERO)).unwrap(),
                }
            });
        }
    }

    async fn sweep(self: Arc<Self>) {
        sleep(self.world.between(1_000..60_000)).await;
        loop {
            let workers = self.instance(true).workers;
            tokio::spawn(async move { workers.sweep(seconds(25)).await.is_ok() });
            sleep(seconds(60)).await;
        }
    }
}
