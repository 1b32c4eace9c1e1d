//! A crowd on one limit, which splits its count, among faults, changes of the cap, calls that give their
//! holds back, and a function of a release that knows nothing of shares.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, join3};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;
use writ_domain::invocation::Invocation;
use writ_engine::ports::{Commit, Key, Stamp, Write};

use super::cluster::Cluster;
use super::contention::OneLimit;
use super::fault_profile::FaultProfile;
use super::request::ApiRequest;
use super::rules::lingering;
use super::world::{World, seconds};
use super::{Fault, Plan, Promise, Report, paused};

const CALLERS: usize = 24;
const ROUNDS: usize = 4;
const CALLS_PER_ROUND: usize = 4;
/// Time for the longest freeze and a few sweeps.
const CALM: Duration = seconds(360);

/// One cap. It may have been in force since it was asked for, and was once that was acknowledged.
#[derive(Clone, Copy, Debug)]
struct Era {
    cap: u64,
    asked: Duration,
    acknowledged: Duration,
}

/// A call, as its caller saw it.
struct Attempt {
    amount: u64,
    began: Duration,
    /// The grade that it was answered with, and when.
    told: Option<(Value, Duration)>,
}

/// Room that was taken, by a call or by the old function.
#[derive(Clone, Copy, Debug)]
struct Spending {
    amount: u64,
    began: Duration,
    claimed: Duration,
    /// When it happened, if it did.
    applied: Option<Duration>,
    /// When it had certainly been given back.
    returned: Option<Duration>,
    is_counted: bool,
}

struct Crowd {
    world: Arc<World>,
    shop: OneLimit,
    window: Option<Duration>,
    eras: Mutex<Vec<Era>>,
    attempts: Mutex<Vec<Attempt>>,
    spent_by_old: Mutex<Vec<Spending>>,
}

/// Runs one seed of the crowd, and judges the promise of limits.
pub fn run_crowd(plan: Plan) -> Report {
    paused(async {
        let world = World::new(plan, |random| {
            // A crowd meets each fault hundreds of times as often as the few calls of another run.
            let mut profile = FaultProfile::draw(random);
            for (fault, chance) in &mut profile.chances {
                *chance = match fault {
                    Fault::Conflict => 1.0,
                    Fault::ProviderRejects => 0.15,
                    Fault::ClockSkew => *chance,
                    Fault::Crash | Fault::Freeze | Fault::Outage => *chance / 100.0,
                    _ => *chance / 10.0,
                };
            }
            profile
        });
        let _logging = world.capture_logs();
        let window = world.chance(0.5).then(|| seconds(world.draw(10..20)));
        let cap = world.draw(400..900);
        let shop = OneLimit::set_up(Cluster::start(&world, 6, 1), cap, window).await;
        let era = Era { cap, asked: Duration::ZERO, acknowledged: Duration::ZERO };
        let (eras, attempts, spent_by_old) = (vec![era].into(), Mutex::default(), Mutex::default());
        let crowd = Crowd { world: world.clone(), shop, window, eras, attempts, spent_by_old };

        world.set_stormy(true);
        for _ in 0..ROUNDS {
            let calling = join_all((0..CALLERS).map(|_| crowd.call_in_a_row()));
            join3(calling, crowd.change_cap(), crowd.spend_as_old_function()).await;
            sleep(world.jitter(20_000)).await;
        }
        world.set_stormy(false);
        sleep(CALM).await;
        crowd.spend_the_rest().await;

        let spendings = crowd.spendings();
        crowd.check_never_exceeded(&spendings);
        crowd.check_refusals(&spendings);
        world.report()
    })
}

impl Crowd {
    async fn call_in_a_row(&self) {
        for _ in 0..CALLS_PER_ROUND {
            let amounts = if self.world.chance(0.03) { 20..120 } else { 1..4 };
            self.call(self.world.draw(amounts)).await;
        }
    }

    /// Makes one call, and gives its grade.
    async fn call(&self, amount: u64) -> Value {
        let number = self.attempts.lock().len();
        self.attempts.lock().push(Attempt { amount, began: self.world.now(), told: None });
        let told = self.shop.cluster.ask(&self.shop.pay(number, amount)).await;
        let grade =
            told.map_or(Value::Null, |mut told| told.data.get_mut("grade").map(Value::take).into());
        self.attempts.lock()[number].told = Some((grade.clone(), self.world.now()));
        grade
    }

    /// Now and then changes the cap in the middle of a round, perhaps to one that it has had before.
    async fn change_cap(&self) {
        let world = &self.world;
        if world.chance(0.4) {
            return;
        }
        sleep(world.between(0..800)).await;
        let eras = self.eras.lock().clone();
        let (earlier, number) = (world.pick(&eras).cap, eras.len());
        let cap = if world.chance(0.4) { earlier } else { world.draw(150..1_200) };
        self.eras.lock().push(Era { cap, asked: world.now(), acknowledged: Duration::MAX });
        let change = json!({"amount": cap});
        let change = ApiRequest::new(&self.shop.operator, "PATCH", "/impact-limits/one", change);
        self.shop.cluster.must(change.once(format!("cap{number}"))).await;
        self.eras.lock()[number].acknowledged = world.now();
    }

    /// Takes from a total and gives back to it with the very writes of version 0.1.0, which has no
    /// rolling limits.
    async fn spend_as_old_function(&self) {
        let (world, key) = (&self.world, Key::new(format!("used#default#{}#0", self.shop.id), "*"));
        let add = async |amount, ceiling| {
            let write = Write::Add { key: key.clone(), amount, ceiling, expires_at: None };
            let commit = Commit { stamp: Stamp(0), writes: [write].into(), durable: true };
            world.transact(&commit).await.is_ok()
        };
        for _ in 0..if self.window.is_none() { 12 } else { 0 } {
            sleep(world.between(0..150)).await;
            let (amount, began) = (world.draw(1..12), world.now());
            if !add(amount.cast_signed(), self.least_cap(began, began)).await {
                continue;
            }
            let claimed = world.now();
            let is_returned = world.chance(0.3) && add(-amount.cast_signed(), 0).await;
            world.count("spent by an old function".to_owned());
            self.spent_by_old.lock().push(Spending {
                amount,
                began,
                claimed,
                applied: (!is_returned).then_some(claimed),
                returned: is_returned.then(|| world.now()),
                is_counted: !is_returned,
            });
        }
    }

    /// At rest, the limit reports just the room that nobody holds, and one call can take all of it.
    async fn spend_the_rest(&self) {
        let holding = self.spendings().into_iter().filter(|spending| spending.is_counted);
        let held = if self.window.is_none() { holding.map(|its| its.amount).sum() } else { 0 };
        let room = self.least_cap(self.world.now(), self.world.now()).saturating_sub(held);
        let ask = ApiRequest::get(&self.shop.operator, "/impact-limits/one");
        let available = self.shop.cluster.must(ask).await["available"].take();
        self.require(available == room, || format!("{room} is left, but {available} is available"));
        if room > 0 {
            self.call(room).await;
        }
        let grade = self.call(1).await;
        self.require(grade == "refused", || format!("a call past the limit ended as {grade}"));
    }

    /// The lowest cap that may have been in force at some time in a span.
    fn least_cap(&self, from: Duration, to: Duration) -> u64 {
        let eras = self.eras.lock();
        let ends = eras.iter().skip(1).map(|next| next.acknowledged).chain([Duration::MAX]);
        let in_force = eras.iter().zip(ends).filter(|(era, end)| era.asked <= to && from <= *end);
        in_force.map(|(era, _)| era.cap).min().unwrap()
    }

    /// Everything that has taken room: the old function's spending, and each call that was claimed.
    fn spendings(&self) -> Vec<Spending> {
        let (history, attempts) = (self.world.history.lock(), self.attempts.lock());
        let applied = history.arrivals.iter().filter(|arrival| arrival.applied);
        let applied: HashMap<_, _> = applied.map(|arrival| (arrival.call, arrival.at)).collect();
        let of_calls = self.world.table.truth.items().into_iter().filter_map(|item| {
            let claimed = *history.claims.get(&item.key.sort)?;
            let mut stored: Value = serde_json::from_str(&item.body).unwrap();
            let call = stored["data"]["input"]["here"]["call"].as_u64().unwrap() as usize;
            let record: Invocation =
                serde_json::from_value(stored["data"]["record"].take()).unwrap();
            if record.holds().iter().any(|hold| hold.share.is_some()) {
                let what = if record.is_counted() { "kept" } else { "given back" };
                self.world.count(format!("holds from a share {what}"));
            }
            let Attempt { amount, began, ref told } = attempts[call];
            let returned = told.as_ref().filter(|(grade, _)| grade == "failed").map(|(_, at)| *at);
            let (applied, is_counted) = (applied.get(&call).copied(), record.is_counted());
            Some(Spending { amount, began, claimed, applied, returned, is_counted })
        });
        of_calls.chain(self.spent_by_old.lock().iter().copied()).collect()
    }

    /// What happened under a cap fits it, together with what had happened before it was asked for.
    fn check_never_exceeded(&self, spendings: &[Spending]) {
        let eras = self.eras.lock();
        let ends = eras.iter().skip(1).map(|next| next.asked).chain([Duration::MAX]);
        for (era, end) in eras.iter().zip(ends) {
            let is_under = |its: &Spending| {
                its.began > era.acknowledged && its.applied.is_some_and(|at| at < end)
            };
            let is_before = |its: &Spending| its.applied.is_some_and(|at| at < era.asked);
            for last in spendings.iter().filter(|its| is_under(its)) {
                let start = last.claimed.saturating_sub(self.window.unwrap_or(Duration::MAX));
                let inside = spendings.iter().filter(|its| {
                    (is_under(its) || is_before(its))
                        && (start..=last.claimed).contains(&its.claimed)
                });
                let spent: u64 = inside.map(|its| its.amount).sum();
                self.require(spent <= era.cap, || format!("{spent} was spent under {era:?}"));
            }
        }
    }

    /// Even counting everything that might have held room at the time, the limit must lack it.
    fn check_refusals(&self, spendings: &[Spending]) {
        for (number, Attempt { amount, began, told }) in self.attempts.lock().iter().enumerate() {
            let Some((_, refused)) = told.as_ref().filter(|(grade, _)| grade == "refused") else {
                continue;
            };
            self.world.count("refusals".to_owned());
            let might_hold = spendings.iter().filter(|its| {
                its.claimed <= *refused
                    && its.claimed.saturating_add(lingering(self.window)) >= *began
                    && its.returned.is_none_or(|at| at >= *began)
            });
            let held: u64 = might_hold.map(|its| its.amount).sum();
            let cap = self.least_cap(*began, *refused);
            let detail = || format!("call {number} of {amount} was refused at {held} of {cap}");
            self.require(held + amount > cap, detail);
        }
    }

    fn require(&self, holds: bool, detail: impl FnOnce() -> String) {
        self.world.require(holds, Promise::NeverOverTheLimit, detail);
    }
}
