//! Webhooks of the default environment, whose receivers fail, hang and recover.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::hmac;
use data_encoding::BASE64;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;
use writ_domain::event::EventType;
use writ_domain::invocation::personal_data::ERASED;

use super::cluster::{Cluster, TIME_FOR_A_SWEEP};
use super::history::{Call, History, number_of};
use super::network::{Exchange, Host, secret};
use super::operator::Ending;
use super::process::SKEW;
use super::request::ApiRequest;
use super::world::{World, seconds};
use super::{Fault, Promise};
use crate::text;

const PAGE_SIZE: usize = 100;

/// The server behind one webhook.
pub struct Receiver {
    name: String,
    key: hmac::Key,
    /// The events that had been stored by the time that its webhook was made.
    earlier: BTreeSet<String>,
    /// When it fails every request, and how.
    outage: (Range<Duration>, Fault),
    /// The events that have reached it, by id.
    events: Mutex<BTreeMap<String, Heard>>,
}

struct Heard {
    event: Value,
    first_at: Duration,
    /// Whether the receiver has answered it with a success.
    is_taken: bool,
}

/// Makes one or two webhooks that take every kind of event. Each has a secret in its URL.
pub async fn set_up(cluster: &Cluster, operator: &str) -> Vec<Arc<Receiver>> {
    let (world, mut receivers) = (&cluster.world, Vec::new());
    for number in 0..if world.chance(0.3) { 2 } else { 1 } {
        let name = format!("receiver{number}");
        let host = format!("{name}.test");
        let url = format!("https://{host}/{}", secret(&host, "path"));
        let body = json!({"name": name, "url": url, "events": EventType::ALL});

        let made = cluster.must(ApiRequest::new(operator, "POST", "/webhooks", body)).await;
        let earlier = world.table.events.lock().clone();
        let key = text(&made["signingKey"]).trim_start_matches("whsec_");
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64.decode(key.as_bytes()).unwrap());
        let from = world.between(0..120_000);
        let until = if world.chance(0.15) { Duration::MAX } else { from + world.jitter(200_000) };
        let outage = (from..until, world.pick(&[Fault::ProviderErrs, Fault::ProviderStalls]));
        let receiver = Arc::new(Receiver { name, key, earlier, outage, events: Mutex::default() });
        world.add_host(&host, receiver.clone());
        receivers.push(receiver);
    }

    receivers
}

impl Host for Receiver {
    fn serve(&self, exchange: &mut Exchange) -> (u16, Value) {
        let world = exchange.world;
        self.check_signature(exchange);
        world.watch_for_secrets("an event", exchange.text());
        if self.outage.0.contains(&world.now()) {
            exchange.mishap = Some(self.outage.1);
        }
        let (id, event) =
            (exchange.header("webhook-id"), exchange.text().parse::<Value>().unwrap());
        let mut events = self.events.lock();
        let is_again = events.contains_key(id);
        let first = || Heard { event: event.clone(), first_at: world.now(), is_taken: false };
        let heard = events.entry(id.to_owned()).or_insert_with(first);
        let detail = || format!("{id} came as {} and then as {event}", heard.event);
        // An erasure takes the summary out of an event that is still being tried.
        let is_erased = [&event, &heard.event].iter().any(|it| it["data"]["summary"] == ERASED);
        world.require(heard.event == event || is_erased, Promise::EventsAreDelivered, detail);
        if exchange.mishap.is_none() {
            let when = match (heard.is_taken, is_again) {
                (true, _) => "a second time",
                (false, true) => "after a failed try",
                (false, false) => "at once",
            };
            world.count(format!("webhooks: events delivered {when}"));
            heard.is_taken = true;
        }
        (200, json!({"url": exchange.request.url.as_str()}))
    }
}

impl Receiver {
    /// Checks a request as Standard Webhooks has it. Its time may be old by as long as a request may take.
    fn check_signature(&self, exchange: &Exchange) {
        let world = exchange.world;
        let (id, time) = (exchange.header("webhook-id"), exchange.header("webhook-timestamp"));
        let tag = hmac::sign(&self.key, format!("{id}.{time}.{}", exchange.text()).as_bytes());
        let age = (world.epoch + world.now()).as_second() - time.parse::<i64>().unwrap();
        let holds = exchange.header("webhook-signature")
            == format!("v1,{}", BASE64.encode(tag.as_ref()))
            && seconds(age.unsigned_abs()) <= exchange.request.timeout + SKEW + seconds(1);
        let detail = || format!("{id} is wrongly signed, or was signed {age} s ago");
        world.require(holds, Promise::EventsAreDelivered, detail);
    }

    /// Requires that each event was taken or is listed as failed, that each call had its events, and
    /// that each event is true.
    pub async fn check_ending(&self, cluster: &Cluster, operator: &str, ending: &Ending) {
        let world = &cluster.world;
        let committed = world.table.events.lock().clone();
        sleep(TIME_FOR_A_SWEEP).await;
        let failed = self.list_failed(cluster, operator).await;
        let audit = cluster.must(ApiRequest::get(operator, "/audit?limit=100")).await;
        let (events, history) = (self.events.lock(), world.history.lock());
        let require = |holds, fault: &dyn Fn() -> String| {
            world.require(holds, Promise::EventsAreDelivered, || {
                format!("{}: {}", self.name, fault())
            });
        };
        for id in committed.difference(&self.earlier) {
            let is_listed = failed.iter().any(|delivery| delivery["id"] == *id);
            if is_listed {
                world.count("webhooks: events listed as failed".to_owned());
            }
            let is_taken = events.get(id).is_some_and(|heard| heard.is_taken);
            require(is_taken || is_listed, &|| format!("{id} was neither delivered nor listed"));
        }
        for record in &ending.calls {
            let was_announced = |kind: &str, status: &Value| {
                let mut heard = events.values().map(|heard| &heard.event);
                let is_about = |it: &Value| it["invocationId"] == record["id"];
                failed.iter().any(|delivery| delivery["type"] == kind && is_about(delivery))
                    || heard.any(|event| {
                        let data = &event["data"];
                        event["type"] == kind && is_about(data) && data["status"] == *status
                    })
            };
            let holds = was_announced("invocation.finished", &record["status"])
                && (record["approvalId"].is_null()
                    || was_announced("approval.requested", &json!("pending_approval")));
            require(holds, &|| format!("an event is missing for {record}"));
        }
        for heard in events.values() {
            let holds = heard.is_true(world, &history, ending, &audit);
            require(holds, &|| format!("this did not happen: {}", heard.event));
        }
    }

    async fn list_failed(&self, cluster: &Cluster, operator: &str) -> Vec<Value> {
        let mut all = Vec::new();
        loop {
            let (name, offset) = (&self.name, all.len());
            let path = format!("/webhooks/{name}/deliveries?limit={PAGE_SIZE}&offset={offset}");
            let page = cluster.must(ApiRequest::get(operator, path)).await;
            all.extend(serde_json::from_value::<Vec<Value>>(page).unwrap());
            if all.len() < offset + PAGE_SIZE {
                return all;
            }
        }
    }
}

impl Heard {
    /// Whether what the event tells of had happened when it came.
    fn is_true(&self, world: &World, history: &History, ending: &Ending, audit: &Value) -> bool {
        let (kind, data) = (text(&self.event["type"]), &self.event["data"]);
        if kind == "configuration.changed" {
            let mut entries = audit.as_array().unwrap().iter();
            return entries.any(|entry| text(&data["summary"]).contains(text(&entry["event"])));
        }
        if kind == "limit.nearly_full" {
            let figure = |name: &str| data["limit"][name].as_u64().unwrap();
            let claimed = ending.calls.iter().filter(|it| history.was_claimed(text(&it["id"])));
            let most: u64 = claimed.map(|record| history.calls[number_of(record)].amount).sum();
            return figure("used") * 5 >= figure("amount") * 4 && figure("used") <= most;
        }
        let Some(record) = ending.calls.iter().find(|it| it["id"] == data["invocationId"]) else {
            return false;
        };
        let (id, call) = (text(&record["id"]), &history.calls[number_of(record)]);
        let had_arrived = history.arrivals.iter().any(|it| it.id == id && it.at <= self.first_at);
        let was_taken =
            had_arrived && (history.applied(id) || history.job(id, world.now()).is_some());
        let fits_its_status = match text(&data["status"]) {
            "succeeded" => was_taken,
            "failed" | "denied" | "expired" => !history.applied(id),
            "unknown" => history.was_claimed(id),
            _ => true,
        };
        let fits_its_kind = match kind {
            "approval.requested" => record["approvalId"] == data["approvalId"],
            "approval.decided" if data["approvalStatus"] == "approved" => {
                call.approvers_by(self.first_at).len() >= Call::VOTES_NEEDED
            }
            "approval.decided" => call.is_opposed,
            "approval.expired" => !had_arrived,
            "limit.refused" => record["rejectionReason"] == "impact_limit_exceeded",
            "invocation.unknown" => data["status"] == "unknown",
            _ => true,
        };
        let is_its_call = ["actionName", "principal"].iter().all(|name| data[name] == record[name]);
        is_its_call && fits_its_status && fits_its_kind
    }
}
