//! A gateway on the store under test, whose workers run only when they are told to.

use std::pin::pin;
use std::sync::Arc;

use secrecy::ExposeSecret;
use writ_engine::ports::{Store, SystemKey, Vault};
use writ_engine::{Services, Settings};
use writ_tests::*;

use super::world::World;

/// Where the gateway says that it is. Its real port differs from run to run.
pub const PUBLIC_URL: &str = "https://writ.test";

pub struct Stage {
    pub root: Client,
    pub services: Services,
    pub world: Arc<World>,
    pub clock: Arc<FakeClock>,
}

impl Stage {
    pub async fn start(
        store: Arc<dyn Store>,
        vault: Arc<dyn Vault>,
        clock: Arc<FakeClock>,
    ) -> Self {
        let (world, listener) = (Arc::new(World::start(&clock).await), unused_port().await);
        let url = format!("http://{}", listener.local_addr().unwrap());
        let root = Client::new(&url, vault.system(SystemKey::Root).await.unwrap().expose_secret());
        let (queue, outbound) = (world.clone(), world.clone());
        let ports = AllPorts { store, vault, queue, outbound, clock: clock.clone() };
        let settings = Settings { public_url: PUBLIC_URL.parse().ok(), ..Settings::default() };
        let services = ports.services(settings);
        services.workers.join().await.unwrap();
        tokio::spawn(axum::serve(listener, writ_api::everything(&services)).into_future());
        Self { root, services, world, clock }
    }

    /// A new key of an environment, from the rest of the body of `POST /keys`.
    pub async fn key(&self, environment: &str, body: Value) -> Client {
        let made = self.root.post("/keys", merged(body, json!({"environment": environment})));
        self.client(&made.await.created()["key"])
    }

    /// A client with a key or token that was recorded.
    pub fn client(&self, key: &Value) -> Client {
        self.root.with_key(text(key))
    }

    /// Takes every step that is due, and those too that a slow sweep has only queued.
    pub async fn sweep(&self) {
        self.services.workers.sweep(Duration::from_secs(50)).await.unwrap();
        self.deliver_queued().await;
    }

    async fn deliver_queued(&self) {
        let messages = std::mem::take(&mut *self.world.queued.lock());
        for message in messages {
            self.services.workers.work(&message).await.unwrap();
        }
    }

    /// Delivers the queue's messages until `request` has ended.
    pub async fn working<T>(&self, request: impl Future<Output = T>) -> T {
        let mut request = pin!(request);
        loop {
            self.deliver_queued().await;
            if let Ok(answer) = tokio::time::timeout(Duration::from_millis(10), &mut request).await
            {
                return answer;
            }
        }
    }

    /// Asks for an erasure, and carries it out.
    pub async fn erase(&self, environment: &str, request: Value) {
        let key = json!({"name": "officer", "scopes": ["calls:erase"]});
        let officer = self.key(environment, key).await;
        let erasure = self.working(officer.post("/erasures", request)).await.created();
        self.working(officer.until(&at("/erasures", &erasure), json!({"status": "done"}))).await;
    }
}

/// What `reader` is answered at each of these paths, which have no slash at their start.
pub async fn answers(reader: &Client, paths: &str) -> Value {
    let mut answers = json!({});
    for path in paths.split_whitespace().map(|path| format!("/{path}")) {
        answers[&path] = reader.get(&path).await.ok();
    }
    answers
}

/// Checks that `reader` is given all that was recorded by [`answers`].
pub async fn check_answers(reader: &Client, recorded: &Value) {
    for (path, answer) in recorded.as_object().unwrap() {
        reader.until(path, answer.clone()).await;
    }
}
