//! Many callers on one limit, over a store whose transactions take 10 ms and cancel when they overlap.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::cluster::Cluster;
use super::fault_profile::FaultProfile;
use super::history::Cap;
use super::operator::{action, limit, member};
use super::request::ApiRequest;
use super::world::{World, seconds};
use super::{Fault, Plan, paused};
use crate::merged;

/// A deployment with one action under one limit.
pub(super) struct OneLimit {
    pub cluster: Arc<Cluster>,
    pub operator: String,
    agent: String,
    /// The limit's id.
    pub id: String,
}

impl OneLimit {
    /// Without a `window`, the limit is a total.
    pub async fn set_up(cluster: Arc<Cluster>, amount: u64, window: Option<Duration>) -> Self {
        let operator = member(&cluster, "operator", "operator").await.key;
        let agent = member(&cluster, "agent", "agent").await.key;
        let mut terms = limit("one", Cap { amount, daily: false, since: Duration::ZERO });
        if let Some(window) = window {
            let window = format!("{}s", window.as_secs());
            terms = merged(terms, json!({"period": null, "window": window}));
        }
        let post = |path, body: Value| cluster.must(ApiRequest::new(&operator, "POST", path, body));
        post("/actions", action("pay", json!({}))).await;
        let id = crate::text(&post("/impact-limits", terms).await["id"]).to_owned();
        Self { cluster, operator, agent, id }
    }

    /// The request of the call with this number.
    pub fn pay(&self, call: usize, amount: u64) -> ApiRequest {
        ApiRequest::invoke(&self.agent, "pay", json!({"call": call, "amount": amount}))
    }
}

/// Each caller makes calls of 1, one after another, until the limit refuses it.
#[derive(Debug, Default)]
pub struct Contention {
    pub sent: u64,
    /// How many had been claimed when the first refusal came.
    pub claimed_at_first_refusal: u64,
    pub requests: u64,
    pub unavailable: u64,
    /// Simulated time until the last write reached the provider.
    pub took: Duration,
}

impl Contention {
    /// The calls that were sent in a second of simulated time.
    pub fn rate(&self) -> f64 {
        self.sent as f64 / self.took.as_secs_f64()
    }

    /// The percentage of requests that were answered 503.
    pub fn percent_unavailable(&self) -> f64 {
        100.0 * self.unavailable as f64 / self.requests as f64
    }
}

/// Lets `callers` spend a limit of `amount`. A `window` must outlast that.
pub fn contend(callers: usize, amount: u64, window: Option<Duration>) -> Contention {
    paused(async {
        let profile =
            FaultProfile { chances: vec![(Fault::Conflict, 1.0)], commit_millis: (10, 10) };
        let world = World::new(Plan::default(), |_| profile);
        // As on Lambda, there is a process for each caller, which must find out for itself what is busy.
        let shop = OneLimit::set_up(Cluster::start(&world, callers, 1), amount, window).await;

        world.set_stormy(true);
        let (began, ask) = (world.now(), shop.pay(0, 1));
        let tally =
            Mutex::new(Contention { claimed_at_first_refusal: u64::MAX, ..Contention::default() });
        join_all((0..callers).map(async |_| {
            loop {
                let told = shop.cluster.ask(&ask).await.expect("an answer in time");
                tally.lock().requests += 1;
                if told.status == 503 {
                    tally.lock().unavailable += 1;
                    sleep(seconds(1)).await;
                } else if told.data["grade"] == "refused" {
                    let claimed = world.history.lock().claims.len() as u64;
                    let mut tally = tally.lock();
                    tally.claimed_at_first_refusal = tally.claimed_at_first_refusal.min(claimed);
                    break;
                }
            }
        }))
        .await;
        let arrivals = &world.history.lock().arrivals;
        let took = arrivals.last().map_or(Duration::ZERO, |last| last.at - began);
        Contention { sent: arrivals.len() as u64, took, ..tally.into_inner() }
    })
}

impl fmt::Display for Contention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sent, requests, unavailable, took, .. } = self;
        let (rate, share) = (self.rate(), self.percent_unavailable());
        write!(
            f,
            "{sent} calls sent in {took:.1?}, {rate:.0} a second; {unavailable} of {requests} requests answered 503 ({share:.1}%)"
        )
    }
}
