//! An environment beside the default one, with an operator and a provider of its own.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use writ_engine::testing::ROOT_KEY;

use super::Promise;
use super::cluster::Cluster;
use super::network::{Exchange, Host};
use super::operator::{action, issue, list_calls};
use super::request::ApiRequest;
use crate::{merged, text};

/// An environment in which one area is tried, apart from the calls and limits of the default one.
pub struct Tenant {
    pub cluster: Arc<Cluster>,
    pub operator: String,
    name: &'static str,
    provider: Arc<Provider>,
}

/// A write, as it reached a tenant's provider.
#[derive(Clone, Debug)]
pub struct Received {
    /// The `call` of its input.
    pub call: usize,
    pub id: String,
    pub at: Duration,
    pub applied: bool,
}

#[derive(Default)]
struct Provider(Mutex<Vec<Received>>);

impl Host for Provider {
    fn serve(&self, exchange: &mut Exchange) -> (u16, Value) {
        let body: Value = serde_json::from_str(exchange.text()).unwrap();
        self.0.lock().push(Received {
            call: body["call"].as_u64().unwrap() as usize,
            id: exchange.header("x-invocation").to_owned(),
            at: exchange.world.now(),
            applied: exchange.is_taken,
        });
        (200, json!({}))
    }
}

impl Tenant {
    /// Creates the environment. Its provider's host is its name under `.test`.
    pub async fn create(cluster: &Arc<Cluster>, name: &'static str) -> Self {
        cluster
            .must(ApiRequest::new(ROOT_KEY, "POST", "/environments", json!({"name": name})))
            .await;
        let provider = Arc::<Provider>::default();
        cluster.world.add_host(&format!("{name}.test"), provider.clone());
        let tenant = Self { cluster: cluster.clone(), operator: String::new(), name, provider };
        Self { operator: tenant.key("operator", "operator").await, ..tenant }
    }

    /// Issues a key for a principal.
    pub async fn key(&self, principal: &str, role: &str) -> String {
        let scopes = ["actions:govern"];
        let key =
            json!({"name": principal, "role": role, "scopes": scopes, "environment": self.name});
        issue(&self.cluster, key).await.key
    }

    /// Declares an action that writes to the tenant's provider, unless `fields` say otherwise.
    pub async fn declare(&self, name: &str, fields: Value) {
        let url = json!({"urlTemplate": format!("https://{}.test/{name}", self.name)});
        let body = action(name, merged(url, fields));
        self.cluster.must(ApiRequest::new(&self.operator, "POST", "/actions", body)).await;
    }

    /// Declares the action `direct`, and `gated`, whose calls wait for one vote for as long as `wait`.
    pub async fn declare_direct_and_gated(&self, wait: Duration) {
        self.declare("direct", json!({})).await;
        let gate = json!({"requiresApproval": true, "approvalTtlSeconds": wait.as_secs()});
        self.declare("gated", gate).await;
    }

    /// The writes that its provider has received.
    pub fn received(&self) -> Vec<Received> {
        self.provider.0.lock().clone()
    }

    /// Requires that each call was sent at most once, is in the log, and is not running or at odds
    /// with the provider. Gives the log.
    pub async fn check_calls(&self) -> Vec<Value> {
        let (world, received) = (&self.cluster.world, self.received());
        let records = list_calls(&self.cluster, &self.operator, "").await;
        for Received { id, .. } in &received {
            let sent = received.iter().filter(|other| other.id == *id).count();
            world.require(sent == 1, Promise::AtMostOnce, || format!("{id} was sent {sent} times"));
            let listed = records.iter().any(|record| record["id"] == *id);
            world
                .require(listed, Promise::NothingLostOrStuck, || format!("{id} is not in the log"));
        }
        for record in &records {
            let applied = received.iter().any(|write| record["id"] == write.id && write.applied);
            let holds = match text(&record["status"]) {
                "running" => false,
                "unknown" => true,
                status => applied == (status == "succeeded"),
            };
            let detail = || format!("the provider applied it: {applied}; it ended as {record}");
            world.require(holds, Promise::NothingLostOrStuck, detail);
        }
        records
    }
}

/// The input of the call with this number, and the name of the action that it is for.
pub fn numbered(call: usize, is_gated: bool) -> (&'static str, Value) {
    (if is_gated { "gated" } else { "direct" }, json!({"call": call, "amount": 1}))
}
