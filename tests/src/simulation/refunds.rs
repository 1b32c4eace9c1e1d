//! Runs whose actions are the Stripe adapter's, with a Stripe at which others refund the same payments.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::history::{Arrival, Call, History};
use super::network::{Exchange, Host};
use super::request::parameter;
use super::shop::{HOST, receive};
use super::world::{World, seconds};
use super::{Fault, Promise, STORM, Sabotage};

const ACCOUNT: &str = "acct_simulated";

/// Stripe, with one payment for each customer.
pub struct Stripe {
    /// What each payment was for.
    paid: u64,
    refunds: Mutex<Vec<Refund>>,
    /// Until when it fails every request.
    down_until: Mutex<Duration>,
}

#[derive(Debug)]
struct Refund {
    customer: u64,
    amount: u64,
    at: Duration,
    /// The id of its call. Empty for one that was made by other means.
    tag: String,
    idempotency_key: String,
    /// Whether it was a gated call's first try. Those go one at a time.
    took_its_turn: bool,
}

impl Refund {
    fn status(&self, history: &History, at: Duration) -> &'static str {
        match history.job(&self.tag, at) {
            Some("running") => "pending",
            Some("failed") => "failed",
            _ => "succeeded",
        }
    }

    fn shown(&self, number: usize, world: &World) -> Value {
        json!({
            "id": format!("re_{number}"),
            "amount": self.amount,
            "currency": "usd",
            "status": self.status(&world.history.lock(), world.now()),
            "metadata": {"writ_invocation": self.tag},
        })
    }
}

/// The fields that make an action the adapter's.
pub fn fields() -> Value {
    let config = json!({"account": ACCOUNT, "mode": "test", "currency": "usd"});
    let adapter = json!({"type": "stripe.refund", "config": config, "credentialSecret": "K"});
    json!({"adapter": adapter, "urlTemplate": null, "headers": null, "impact": null, "verify": null})
}

/// The body of a call. Its input can hold nothing else, so its number is its `runId`.
pub fn body(call: &Call) -> Value {
    let payment = format!("pi_{}", call.customer);
    let input = json!({"paymentIntent": payment, "amount": call.amount, "currency": "usd"});
    json!({"input": input, "runId": call.number.to_string()})
}

/// How much an approval's review says has been refunded already.
pub fn refunded_in(approval: &Value) -> Option<u64> {
    let mut facts = approval["payload"]["review"].as_array()?.iter();
    facts.find(|fact| fact["label"] == "Already refunded")?["amount"].as_u64()
}

impl Stripe {
    /// Puts Stripe in the shop's place.
    pub fn set_up(world: &World) -> Arc<Self> {
        let (refunds, down_until) = Default::default();
        let stripe = Arc::new(Self { paid: world.draw(15..60), refunds, down_until });
        world.add_host(HOST, stripe.clone());
        stripe
    }

    /// Refunds a little by other means, most often just as a call gets its last vote.
    pub async fn refund_elsewhere(self: Arc<Self>, world: Arc<World>) {
        for _ in 0..world.draw(0..5) {
            timeout(world.between(0..60_000), world.last_vote.notified()).await.ok();
            self.refunds.lock().push(Refund {
                customer: world.draw(0..2),
                amount: world.draw(1..4),
                at: world.now(),
                tag: String::new(),
                idempotency_key: String::new(),
                took_its_turn: false,
            });
        }
    }

    /// The sum of a customer's refunds that `counts` picks, and that had not failed by `at`.
    fn refunded(
        &self,
        history: &History,
        customer: u64,
        at: Duration,
        counts: impl Fn(&Refund) -> bool,
    ) -> u64 {
        let refunds = self.refunds.lock();
        let own = refunds.iter().filter(|refund| refund.customer == customer && counts(refund));
        own.filter(|refund| refund.status(history, at) != "failed")
            .map(|refund| refund.amount)
            .sum()
    }

    /// Makes a refund, unless one has been made under the same idempotency key or too little is left.
    fn create(&self, exchange: &mut Exchange) -> (u16, Value) {
        let (world, form) = (exchange.world, exchange.form());
        let (tag, key) =
            (&form["metadata[writ_invocation]"], exchange.header("idempotency-key").to_owned());
        let (customer, amount) =
            (customer_of(&form["payment_intent"]), form["amount"].parse().unwrap());
        let is_same = |refund: &Refund| !key.is_empty() && refund.idempotency_key == key;
        let mut number = self.refunds.lock().iter().position(is_same);
        if number.is_some() {
            world.count("adapter: replays that Stripe knew by their key".to_owned());
        }
        let refunded = self.refunded(&world.history.lock(), customer, world.now(), |_| true);
        exchange.is_taken &= number.is_none() && refunded + amount <= self.paid;
        let call = world.table.run_id(tag).parse().unwrap();
        let credential = exchange.header("authorization");
        receive(exchange, call, tag, exchange.text().into(), credential);
        let mut refunds = self.refunds.lock();
        if exchange.is_taken {
            world.count("adapter: refunds made".to_owned());
            let call = &world.history.lock().calls[call];
            let (at, took_its_turn) = (world.now(), call.gated && call.replays == 0);
            number = Some(refunds.len());
            refunds.push(Refund {
                customer,
                amount,
                at,
                tag: tag.clone(),
                idempotency_key: key,
                took_its_turn,
            });
        }
        match number {
            Some(number) => (200, refunds[number].shown(number, world)),
            None => (400, json!({"error": {"message": credential}})),
        }
    }

    /// Decides how a request fails. Stripe often goes down in the middle of a write.
    /// The first read-backs then fail too, which
    /// leaves the call to a replay.
    fn break_down(&self, exchange: &mut Exchange) {
        let (world, mut down_until) = (exchange.world, self.down_until.lock());
        // A refund takes four requests, so few would be made if each failed as often as the shop's one.
        if exchange.mishap.is_some() && world.chance(0.7) {
            (exchange.mishap, exchange.is_taken) = (None, true);
        }
        if world.now() < *down_until {
            (exchange.mishap, exchange.is_taken) = (Some(Fault::ProviderErrs), false);
        } else if exchange.request.body.is_some()
            && world.now() < seconds(STORM)
            && world.chance(0.5)
        {
            *down_until = world.now() + world.between(6_000..12_000);
            (exchange.mishap, exchange.is_taken) =
                (Some(Fault::ProviderHangsUp), world.chance(0.7));
        }
    }

    fn list(&self, exchange: &Exchange) -> Value {
        let world = exchange.world;
        let payment = parameter(exchange.request.url.as_str(), "payment_intent").unwrap();
        let is_hidden = exchange.is_from_worker && world.plan.sabotage == Some(Sabotage::Facts);
        let refunds = self.refunds.lock();
        let own = refunds.iter().enumerate().filter(|(_, it)| it.customer == customer_of(&payment));
        let shown = own.filter(|_| !is_hidden).map(|(number, refund)| refund.shown(number, world));
        json!({"data": Vec::from_iter(shown), "has_more": false})
    }

    /// Requires that each write is its call's own, and rests on facts that were read in time and that
    /// its approvers saw. A replay must have the same bytes as the first try.
    pub fn check_ending(&self, world: &World) {
        let history = &*world.history.lock();
        for arrival in &history.arrivals {
            let call = &history.calls[arrival.call];
            let own = format!("payment_intent=pi_{}&amount={}&", call.customer, call.amount);
            let first = history.arrivals.iter().find(|first| first.id == arrival.id).unwrap();
            let holds = crate::text(&arrival.body).starts_with(&own) && arrival.body == first.body;
            world.require(holds, Promise::SentAsApproved, || {
                format!("not what was asked: {arrival:?}")
            });
            if arrival.is_replay {
                world.count("adapter: replays sent".to_owned());
            } else {
                self.check_facts(world, history, arrival);
            }
        }
    }

    fn check_facts(&self, world: &World, history: &History, arrival: &Arrival) {
        let (call, began) = (&history.calls[arrival.call], history.began(arrival));
        let known = self.refunded(history, call.customer, arrival.at, |refund| {
            refund.at < began || (call.gated && refund.took_its_turn && refund.at < arrival.at)
        });
        let informed = call.reviews.iter().filter(|it| it.at <= arrival.at && it.refunded >= known);
        let informed = BTreeSet::from_iter(informed.map(|review| review.approver));
        let holds = known + call.amount <= self.paid
            && (!call.gated || informed.len() >= Call::VOTES_NEEDED);
        let detail =
            || format!("sent on old facts, with {known} refunded: {arrival:?}, {:?}", call.reviews);
        world.require(holds, Promise::SentAsApproved, detail);
    }
}

impl Host for Stripe {
    fn serve(&self, exchange: &mut Exchange) -> (u16, Value) {
        self.break_down(exchange);
        let body = match exchange.last_segment() {
            "refunds" if exchange.request.body.is_some() => return self.create(exchange),
            "refunds" => self.list(exchange),
            "account" => json!({"id": ACCOUNT}),
            id => match id.strip_prefix("re_").map(|number| number.parse::<usize>().unwrap()) {
                Some(number) => {
                    exchange.world.count("adapter: refunds read back".to_owned());
                    self.refunds.lock()[number].shown(number, exchange.world)
                }
                None => json!({
                    "livemode": false, "currency": "usd", "status": "succeeded",
                    "amount_received": self.paid, "description": exchange.header("authorization"),
                }),
            },
        };
        (200, body)
    }
}

fn customer_of(payment: &str) -> u64 {
    payment.trim_start_matches("pi_").parse().unwrap()
}
