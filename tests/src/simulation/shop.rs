//! The provider. It records every write that reaches it, and repeats its credential in what it says.

use serde_json::{Value, json};

use super::Promise;
use super::history::Arrival;
use super::network::{Exchange, Host};
use crate::merged;

pub const HOST: &str = "shop.test";
/// A host to which no secret is pinned.
pub const OTHER_HOST: &str = "other.test";
/// What the provider ignores before a credential.
pub const PADDING: &str = "padding-";

/// The provider of the template actions. All that it knows is in the history.
pub struct Shop;

impl Host for Shop {
    fn serve(&self, exchange: &mut Exchange) -> (u16, Value) {
        let (world, request, id) = (exchange.world, exchange.request, exchange.last_segment());
        let credential = exchange.header("x-key").trim_start_matches(PADDING);
        let order = world.history.lock().read_order(request.url.as_str(), world.now());
        let job =
            request.body.is_none().then(|| world.history.lock().job(id, world.now())).flatten();
        let applied = match &request.body {
            Some(body) => {
                let body: Value = serde_json::from_slice(body).unwrap();
                let call = body["call"].as_u64().unwrap() as usize;
                receive(exchange, call, exchange.header("x-invocation"), body, credential);
                exchange.is_taken
            }
            None => order.is_some() || job.is_some() || world.history.lock().applied(id),
        };
        let said = request.body.is_some().then(|| exchange.text());
        let body = json!({"applied": applied, "job": job, "key": credential, "said": said});
        (if applied { 200 } else { 404 }, merged(body, order.unwrap_or(json!({}))))
    }
}

/// Records a write of the call with this number and id. If the write is taken, it may start a job.
pub fn receive(exchange: &Exchange, call: usize, id: &str, body: Value, credential: &str) {
    let Exchange { world, request, is_taken, .. } = *exchange;
    let recorded = world.table.call(id).is_some();
    world.require(recorded, Promise::AtMostOnce, || format!("{id} left with no record"));
    let history = &mut *world.history.lock();
    let made = history.calls.get(call);
    let is_job = is_taken && made.is_some_and(|call| history.are_jobs[usize::from(call.gated)]);
    let is_replay = made.is_some_and(|call| call.replays > 0);
    let job_ends = is_job.then(|| world.now() + world.jitter(30_000));
    history.arrivals.push(Arrival {
        call,
        id: id.to_owned(),
        at: world.now(),
        url: request.url.to_string(),
        body,
        credential: credential.to_owned(),
        applied: is_taken && !(is_job && world.chance(0.4)),
        job_ends,
        is_replay,
    });
}
