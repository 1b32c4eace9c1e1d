//! What the processes of a run share: time, chance, the services and the record of what happened.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tracing::Dispatch;
use tracing::subscriber::NoSubscriber;

use super::areas::Area;
use super::history::History;
use super::network::Host;
use super::store::Table;
use super::{Fault, FaultProfile, Plan, Promise, Report, Violation};
use writ_engine::testing::MemoryVault;

/// Every secret's value starts with this.
pub const CANARY: &str = "canary";
/// Every masked value starts with this.
pub const MASKED: &str = "private-tax-";
/// A run starts this long before midnight, so that a window rolls over in the middle of it.
pub const MIDNIGHT: Duration = seconds(60);

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub struct World {
    pub plan: Plan,
    pub profile: FaultProfile,
    pub table: Table,
    pub vault: MemoryVault,
    pub history: Mutex<History>,
    /// Rung as a vote that may be a call's last sets out.
    pub last_vote: Notify,
    /// Rung when the message that should send an approved call is lost or late.
    pub dispatch_delayed: Notify,
    /// The time of day when the run began.
    pub epoch: Timestamp,
    began: Instant,
    stormy: AtomicBool,
    /// When a fault last kept a process from storing something.
    hindered: Mutex<Duration>,
    hosts: Mutex<BTreeMap<String, Arc<dyn Host>>>,
    random: Mutex<Xoshiro256PlusPlus>,
    report: Mutex<Report>,
}

impl World {
    pub fn new(
        plan: Plan,
        profile: impl FnOnce(&mut Xoshiro256PlusPlus) -> FaultProfile,
    ) -> Arc<Self> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(plan.seed);
        Arc::new(Self {
            plan,
            profile: profile(&mut random),
            table: Table::default(),
            vault: MemoryVault::default(),
            history: Mutex::default(),
            last_vote: Notify::new(),
            dispatch_delayed: Notify::new(),
            epoch: "2040-01-01T00:00:00Z".parse::<Timestamp>().unwrap() - MIDNIGHT,
            began: Instant::now(),
            stormy: AtomicBool::new(false),
            hindered: Mutex::default(),
            hosts: Mutex::default(),
            random: Mutex::new(random),
            report: Mutex::default(),
        })
    }

    /// True time, since the run began.
    pub fn now(&self) -> Duration {
        self.began.elapsed()
    }

    /// What a process's clock read, as a time since the run began.
    pub fn time_of(&self, reading: &Value) -> Duration {
        let reading: Timestamp = crate::text(reading).parse().unwrap();
        reading.duration_since(self.epoch).try_into().unwrap_or_default()
    }

    /// Whether this run uses an area.
    pub fn has(&self, area: Area) -> bool {
        self.history.lock().areas.contains(&area)
    }

    /// Whether an agent has made a call yet.
    pub fn has_calls(&self) -> bool {
        !self.history.lock().calls.is_empty()
    }

    /// Has `server` answer the requests for the host with this name.
    pub fn add_host(&self, name: &str, server: Arc<dyn Host>) {
        self.hosts.lock().insert(name.to_owned(), server);
    }

    /// The server of a host, if it has one of its own.
    pub fn host(&self, name: &str) -> Option<Arc<dyn Host>> {
        self.hosts.lock().get(name).cloned()
    }

    /// Lets faults strike for a while.
    pub async fn storm(&self, length: Duration) {
        self.set_stormy(true);
        sleep(length).await;
        self.set_stormy(false);
    }

    /// The last time at which a fault is known to keep a process from storing something.
    pub fn hindered_until(&self) -> Duration {
        self.table.down_until().max(*self.hindered.lock())
    }

    pub fn set_stormy(&self, stormy: bool) {
        self.stormy.store(stormy, Relaxed);
    }

    pub fn strikes(&self, fault: Fault) -> bool {
        let strikes = self.stormy.load(Relaxed) && self.chance(self.profile.chance(fault));
        if strikes {
            self.count(format!("fault {fault:?}"));
            if fault.hinders_storing() {
                *self.hindered.lock() = self.now();
            }
        }
        strikes
    }

    pub fn chance(&self, chance: f64) -> bool {
        chance > 0.0 && self.random.lock().random_bool(chance)
    }

    pub fn bits(&self) -> u128 {
        self.random.lock().random()
    }

    pub fn draw(&self, range: Range<u64>) -> u64 {
        self.random.lock().random_range(range)
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.draw(0..items.len() as u64) as usize].clone()
    }

    pub fn between(&self, millis: Range<u64>) -> Duration {
        Duration::from_millis(self.draw(millis))
    }

    /// A wait that is as likely to be of one order of magnitude as of another, so that both races
    /// and long gaps are common.
    pub fn jitter(&self, most_millis: u64) -> Duration {
        let halvings = self.draw(0..most_millis.ilog2().into());
        self.between(0..most_millis >> halvings)
    }

    pub fn count(&self, what: String) {
        self.trace(|| what.clone());
        *self.report.lock().counts.entry(what).or_default() += 1;
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.plan.trace {
            let line = format!("{:8.3} {}", self.now().as_secs_f64(), line());
            self.report.lock().trace.push(line);
        }
    }

    /// Records a violation of `promise` unless `holds`.
    pub fn require(&self, holds: bool, promise: Promise, detail: impl FnOnce() -> String) {
        if !holds {
            let violation = Violation { promise, detail: detail() };
            self.trace(|| format!("{violation:?}"));
            self.report.lock().violations.push(violation);
        }
    }

    pub fn watch_for_secrets(&self, place: &str, text: &str) {
        let detail = || format!("{place} holds a secret: {text}");
        self.require(!text.contains(CANARY), Promise::SecretsStayPut, detail);
        let detail = || format!("{place} holds a masked value: {text}");
        self.require(!text.contains(MASKED), Promise::PersonalDataStaysPrivate, detail);
    }

    /// Sends this thread's log to the trace, for as long as the guard lives.
    pub fn capture_logs(self: &Arc<Self>) -> tracing::subscriber::DefaultGuard {
        // While it has only one subscriber, `tracing` asks the thread that first reaches a log line
        // whether anyone wants it, and so another test's thread could silence that line here.
        static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
        LazyLock::force(&SECOND);
        let world = self.clone();
        let subscriber = tracing_subscriber::fmt().without_time().with_ansi(false);
        tracing::subscriber::set_default(
            subscriber.with_writer(move || Log(world.clone())).finish(),
        )
    }

    pub fn report(&self) -> Report {
        std::mem::take(&mut self.report.lock())
    }
}

struct Log(Arc<World>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        self.0.watch_for_secrets("the log", &line);
        self.0.trace(|| line.trim().to_owned());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
