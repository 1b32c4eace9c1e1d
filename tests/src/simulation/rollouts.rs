//! Changes of many items, in an environment of their own, while others read it and call it.
//!
//! Each generation describes every action anew, and moves their gate between the actions themselves
//! and a policy. So a reader who saw a part of two could list both, or call past either gate.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::future::join;
use serde_json::{Value, json};
use tokio::time::sleep;
use writ_domain::audit::{self, AuditEntry};
use writ_engine::testing::ROOT_KEY;

use super::cluster::Cluster;
use super::operator::action;
use super::promises::Promise;
use super::request::ApiRequest;
use super::tenant::Tenant;
use super::world::seconds;
use crate::{at, column, text};

const ENVIRONMENT: &str = "rollouts";
const GENERATIONS: u64 = 2;
/// One change of this many actions fits in a commit, and one of that many does not.
const SIZES: [usize; 2] = [2, 32];

pub struct Rollouts {
    cluster: Arc<Cluster>,
    operator: String,
    approver: String,
    agent: String,
    size: usize,
    is_protected: bool,
    /// The last generation that is known to be applied, and the last that may be.
    applied: AtomicU64,
    released: AtomicU64,
}

impl Rollouts {
    pub async fn set_up(cluster: &Arc<Cluster>) -> Arc<Self> {
        let tenant = Tenant::create(cluster, ENVIRONMENT).await;
        let rollouts = Self {
            cluster: cluster.clone(),
            approver: tenant.key("approver", "approver").await,
            agent: tenant.key("agent", "agent").await,
            operator: tenant.operator,
            size: cluster.world.pick(&SIZES),
            is_protected: cluster.world.chance(0.5),
            applied: AtomicU64::new(0),
            released: AtomicU64::new(0),
        };
        cluster.must(rollouts.request(0)).await;
        if rollouts.is_protected {
            let path = format!("/environments/{ENVIRONMENT}/protection");
            cluster.must(ApiRequest::new(ROOT_KEY, "PUT", path, json!({"approvals": 1}))).await;
        }
        Arc::new(rollouts)
    }

    fn request(&self, generation: u64) -> ApiRequest {
        let by_policy = generation.is_multiple_of(2);
        let fields = json!({"description": generation.to_string(), "requiresApproval": !by_policy});
        let actions: Vec<_> =
            (0..self.size).map(|number| action(&format!("a{number}"), fields.clone())).collect();
        let policies =
            Vec::from_iter(by_policy.then(|| json!({"name": "gate", "matchKind": "action"})));
        let body = json!({"actions": actions, "policies": policies, "prune": true});
        ApiRequest::new(&self.operator, "POST", "/changes", body)
            .once(format!("generation {generation}"))
    }

    /// Rolls out each generation, once the one before has been applied.
    pub async fn run(self: Arc<Self>) {
        for generation in 1..=GENERATIONS {
            sleep(self.cluster.world.jitter(60_000)).await;
            join(self.roll_out(generation), self.watch()).await;
        }
    }

    async fn roll_out(&self, generation: u64) {
        let (cluster, world) = (&self.cluster, &self.cluster.world);
        if !self.is_protected {
            self.released.store(generation, Relaxed);
        }
        let mut change = cluster.must(self.request(generation)).await;
        world.count(format!("rollout of {} answered {}", self.size, text(&change["status"])));
        if let Some(approval) = change["approvalId"].as_str() {
            sleep(world.jitter(1_000)).await;
            self.released.store(generation, Relaxed);
            cluster.insist(&ApiRequest::approve(&self.approver, approval)).await;
        }
        for _ in 0..100 {
            if !matches!(text(&change["status"]), "pending_approval" | "applying") {
                break;
            }
            sleep(seconds(10)).await;
            change = cluster.must(ApiRequest::get(&self.operator, at("/changes", &change))).await;
        }
        let is_applied = change["status"] == "applied";
        world.require(is_applied, Promise::NothingLostOrStuck, || {
            format!("a change ended as {change}")
        });
        self.applied.fetch_max(if is_applied { generation } else { 0 }, Relaxed);
    }

    /// Reads and calls for a while, most often just as a change sets out.
    async fn watch(&self) {
        let world = &self.cluster.world;
        for number in 0..12 {
            sleep(world.jitter(40 << number)).await;
            let least = self.applied.load(Relaxed);
            if let Some(told) = self.cluster.ask(&ApiRequest::get(&self.operator, "/actions")).await
            {
                self.check_whole(least, &told.data);
            }
            let action = format!("a{}", world.draw(0..self.size as u64));
            let call = ApiRequest::invoke(&self.agent, &action, json!({"amount": 1, "call": 0}));
            if let Some(told) = self.cluster.ask(&call).await.filter(|told| told.status != 503) {
                let holds = told.data["decision"]["effect"] == "require_approval";
                world.require(holds, Promise::ChangesBiteAtOnce, || {
                    format!("past both gates: {}", told.data)
                });
            }
        }
    }

    /// Requires of a list of the actions that it is all of one generation, which could be in force.
    fn check_whole(&self, least: u64, actions: &Value) {
        let Some(first) = actions[0]["description"].as_str() else { return };
        let (all, most) = (column(actions, "description"), self.released.load(Relaxed));
        let holds =
            all == vec![first; self.size] && (least..=most).contains(&first.parse().unwrap());
        let detail =
            || format!("generations {least} to {most} were possible, and a reader saw {all:?}");
        self.cluster.world.require(holds, Promise::ChangesBiteAtOnce, detail);
    }

    /// Requires, once all is at rest, the last generation and an audit log that has each step once.
    pub async fn check_ending(&self) {
        let get = |path: String| self.cluster.must(ApiRequest::get(&self.operator, path));
        self.check_whole(self.applied.load(Relaxed), &get("/actions".into()).await);
        let length = get("/environment".into()).await["auditEntries"].as_u64().unwrap();
        let mut entries = Vec::<AuditEntry>::new();
        for offset in (0..length).step_by(100) {
            let page = get(format!("/audit?limit=100&offset={offset}")).await;
            entries.extend(serde_json::from_value::<Vec<_>>(page).unwrap());
        }
        entries.reverse();
        let updates =
            entries.iter().filter(|entry| entry.body.change.event == "action.updated").count();
        let verdict = audit::verify(&entries, length);
        let holds = verdict.is_ok() && updates == self.size * GENERATIONS as usize;
        let detail =
            || format!("the audit log has {updates} updates, and its chain is {verdict:?}");
        self.cluster.world.require(holds, Promise::NothingLostOrStuck, detail);
    }
}
