//! An MCP client that issues the same write again and again with no idempotency key, and so relies on
//! the guard against repeats.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::sleep;

use super::Promise;
use super::cluster::Cluster;
use super::process::SKEW;
use super::request::ApiRequest;
use super::tenant::{Tenant, numbered};
use super::world::seconds;
use crate::text;

/// How long after its success a call still stands for an identical one.
const REPEAT_WINDOW: Duration = seconds(60);
const APPROVAL_TIME: Duration = seconds(60);

/// The client, its approver and their environment.
pub struct Repeats {
    tenant: Tenant,
    agent: String,
    approver: String,
    answered: Mutex<Vec<Repeat>>,
}

/// A request that was answered with an earlier call.
#[derive(Debug)]
struct Repeat {
    write: usize,
    began: Duration,
    original: String,
}

impl Repeats {
    pub async fn set_up(cluster: &Arc<Cluster>) -> Arc<Self> {
        let tenant = Tenant::create(cluster, "repeats").await;
        tenant.declare_direct_and_gated(APPROVAL_TIME).await;
        let agent = tenant.key("agent", "agent").await;
        let approver = tenant.key("approver", "approver").await;
        Arc::new(Self { tenant, agent, approver, answered: Mutex::default() })
    }

    /// Issues each of two writes a few times, at once or far apart.
    pub async fn run(self: Arc<Self>) {
        let world = &self.tenant.cluster.world;
        join_all((0..2).map(async |write| {
            let is_gated = world.chance(0.5);
            sleep(world.jitter(60_000)).await;
            join_all((0..3).map(async |_| {
                let is_late = world.chance(0.3);
                sleep(if is_late { world.between(50_000..80_000) } else { world.jitter(30_000) })
                    .await;
                self.issue_and_decide(write, is_gated).await;
            }))
            .await;
        }))
        .await;
    }

    /// Issues a write. If that makes a call which waits, it may be approved, perhaps just as its
    /// approval runs out and the client issues the write once more.
    async fn issue_and_decide(&self, write: usize, is_gated: bool) {
        let (cluster, world) = (&self.tenant.cluster, &self.tenant.cluster.world);
        let answer = self.issue(write, is_gated).await;
        let Some(approval) = answer["approvalId"].as_str() else { return };
        if answer["replayed"] == true || world.chance(0.2) {
            return;
        }
        let at_the_last_moment = world.chance(0.6);
        sleep(if at_the_last_moment {
            APPROVAL_TIME - world.jitter(4_000)
        } else {
            world.jitter(3_000)
        })
        .await;
        cluster.insist(&ApiRequest::approve(&self.approver, approval)).await;
        if at_the_last_moment {
            self.issue(write, is_gated).await;
        }
    }

    async fn issue(&self, write: usize, is_gated: bool) -> Value {
        let (cluster, world) = (&self.tenant.cluster, &self.tenant.cluster.world);
        let ((tool, arguments), began) = (numbered(write, is_gated), world.now());
        let told = cluster.insist(&ApiRequest::tool_call(&self.agent, tool, arguments)).await;
        world.count("MCP in: calls without a key".to_owned());
        let original = text(&told.data["id"]).to_owned();
        if told.data["replayed"] == true {
            world.count("MCP in: repeats known by their arguments".to_owned());
            self.answered.lock().push(Repeat { write, began, original });
        }
        told.data
    }

    /// Requires that the guard held for as long as the manual says, and no longer.
    pub async fn check_ending(&self) {
        let records = self.tenant.check_calls().await;
        let world = &self.tenant.cluster.world;
        let stored = |record: &Value| world.table.call(text(&record["id"])).unwrap();
        for (earlier, later) in records.iter().flat_map(|a| records.iter().map(move |b| (a, b))) {
            if earlier["input"] == later["input"]
                && earlier["id"] != later["id"]
                && stored(earlier).first <= stored(later).first
            {
                world.count("MCP in: writes made anew once the guard had ended".to_owned());
                let holds = stored(later).first + SKEW * 2 >= self.guarded_until(earlier);
                let detail = || format!("a repeat became a second call: {later} after {earlier}");
                world.require(holds, Promise::AtMostOnce, detail);
            }
        }
        for repeat in self.answered.lock().iter() {
            let original = records.iter().find(|record| record["id"] == repeat.original);
            let holds = original.is_some_and(|record| {
                let ended = match text(&record["status"]) {
                    "unknown" => Duration::MAX,
                    "succeeded" => stored(record).last + REPEAT_WINDOW + SKEW * 2,
                    _ => stored(record).last,
                };
                record["input"]["call"] == repeat.write && repeat.began <= ended
            });
            let detail = || format!("a new write was taken for a repeat: {repeat:?}");
            world.require(holds, Promise::NothingLostOrStuck, detail);
        }
    }

    /// Until when a call certainly stood for any that was identical.
    fn guarded_until(&self, record: &Value) -> Duration {
        let world = &self.tenant.cluster.world;
        match text(&record["status"]) {
            "unknown" => Duration::MAX,
            "succeeded" => {
                let write = self.tenant.received().into_iter().find(|its| record["id"] == its.id);
                write.map_or(Duration::MAX, |write| write.at + REPEAT_WINDOW)
            }
            "expired" => world.time_of(&record["createdAt"]) + APPROVAL_TIME,
            _ => world.time_of(&record["completedAt"]),
        }
    }
}
