//! Limits with a rolling window, a count for each customer or a count of calls, and their promise.

use std::time::Duration;

use serde_json::{Value, json};
use writ_domain::limit::MAX_CLOCK_SKEW;

use super::Promise;
use super::history::{Call, History, number_of};
use super::process::SKEW;
use super::world::{World, seconds};

/// Two customers, each as an agent might spell it.
pub const CUSTOMERS: [[&str; 2]; 2] = [["ann", " ANN"], ["7#\"]", "7#\"] "]];

/// A limit that is in force from the start.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    amount: u64,
    /// Without one, it is a total.
    window: Option<Duration>,
    per_customer: bool,
    counts_calls: bool,
    /// Whether the customer comes from a lookup. Such a limit must name an action, and counts only the direct one.
    looks_up: bool,
}

impl Rule {
    pub fn draw(world: &World, has_lookups: bool) -> Self {
        // Only a race for the last place gets past a counter without a ceiling, and this has most.
        if matches!(world.plan.sabotage, Some(super::Sabotage::Limit)) {
            let window = Some(seconds(10));
            return Self {
                amount: 1,
                window,
                per_customer: false,
                looks_up: false,
                counts_calls: true,
            };
        }
        let (rolls, counts_calls) = (world.chance(0.8), world.chance(0.3));
        let per_customer = !rolls || world.chance(0.5);
        Self {
            amount: world.draw(if counts_calls { 1..5 } else { 8..25 }),
            window: rolls.then(|| seconds(world.draw(10..40))),
            per_customer,
            looks_up: per_customer && has_lookups,
            counts_calls,
        }
    }

    /// Its declaration. `customer` is where an input names the customer.
    pub fn limit(self, name: &str, customer: &str) -> Value {
        json!({
            "name": name,
            "dimension": if self.counts_calls { "calls" } else { "money" },
            "currency": (!self.counts_calls).then_some("usd"),
            "amount": self.amount,
            "window": self.window.map(|window| format!("{}s", window.as_secs())),
            "period": self.window.is_none().then_some("total"),
            "per": self.per_customer.then_some(if self.looks_up { "lookup.order.customer" } else { customer }),
            "actionName": self.looks_up.then_some("direct"),
        })
    }

    /// No span of the window's length, by true claim time, holds more than the amount.
    pub fn check_never_exceeded(self, world: &World, history: &History, records: &[Value]) {
        let was_rejected = |id: &str| {
            records.iter().any(|record| {
                let error = record["error"].as_str().unwrap_or_default();
                let signs = ["the provider answered 4", "the provider's record reports a failure"];
                record["id"] == id && signs.iter().any(|sign| error.starts_with(sign))
            })
        };
        let counted = history.arrivals.iter();
        let counted: Vec<_> = counted
            .filter(|arrival| {
                arrival.applied
                    || self.counts_calls && !arrival.is_replay && was_rejected(&arrival.id)
            })
            .map(|arrival| (&history.calls[arrival.call], history.claims[serial(&arrival.id)]))
            .collect();
        for (first, start) in &counted {
            let end = start.saturating_add(self.window.unwrap_or(Duration::MAX));
            let inside = counted
                .iter()
                .filter(|(call, at)| self.shares(call, first) && (start..=&end).contains(&at));
            let spent: u64 = inside.map(|(call, _)| self.takes(call)).sum();
            let detail = || format!("{spent} was claimed from {start:?} on, under {self:?}");
            world.require(spent <= self.amount, Promise::NeverOverTheLimit, detail);
        }
    }

    /// Whether `call` might have found no room by the time it was `refused`.
    pub fn might_lack_room(
        self,
        history: &History,
        records: &[Value],
        call: &Call,
        refused: Duration,
    ) -> bool {
        let lingers = lingering(self.window);
        let held = records.iter().filter_map(|record| {
            let other = &history.calls[number_of(record)];
            let claimed = *history.claims.get(serial(record["id"].as_str()?))?;
            let is_given_back =
                !self.counts_calls && other.told("failed").is_some_and(|at| at < call.released());
            let overlaps = claimed <= refused && claimed.saturating_add(lingers) >= call.released();
            (self.shares(call, other) && overlaps && !is_given_back).then(|| self.takes(other))
        });
        held.sum::<u64>() + self.takes(call) > self.amount
    }

    fn shares(self, one: &Call, other: &Call) -> bool {
        !self.per_customer || one.customer == other.customer
    }

    fn takes(self, call: &Call) -> u64 {
        match self {
            Self { looks_up: true, .. } if call.gated => 0,
            Self { counts_calls: true, .. } => 1,
            _ => call.amount,
        }
    }
}

/// How long a claim may count. Room may come back late by a twelfth of the window and the allowed skew,
/// on clocks that are themselves that far apart.
pub fn lingering(window: Option<Duration>) -> Duration {
    window.map_or(Duration::MAX, |window| {
        window + window / 12 + MAX_CLOCK_SKEW.unsigned_abs() + SKEW * 2
    })
}

fn serial(id: &str) -> &str {
    id.trim_start_matches("inv_")
}
