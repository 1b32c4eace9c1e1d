//! A seeded simulation of the real engine and routers: several processes over one store, on a paused
//! clock, among faults. A seed decides everything, so a run replays exactly.
//!
//! The actors use the HTTP API alone, and the promises are judged from what they did and what the
//! provider received, not from the engine's own records of why.

mod accounts;
mod areas;
mod callers;
mod changes;
mod cluster;
mod contention;
mod crowd;
mod fault_profile;
mod flood;
mod history;
mod issuer;
mod lookups;
mod network;
mod oauth_client;
mod oauth_provider;
mod operator;
mod privacy;
mod process;
mod promises;
mod refunds;
mod repeats;
mod request;
mod rollouts;
mod rules;
mod sabotage;
mod scenes;
mod shop;
mod sign_on;
mod store;
mod tenant;
mod tools;
mod webhooks;
mod world;

use std::collections::BTreeMap;

use tokio::time::sleep;

pub use self::areas::Area;
use self::cluster::Cluster;
pub use self::contention::{Contention, contend};
pub use self::crowd::run_crowd;
pub use self::fault_profile::Fault;
use self::fault_profile::FaultProfile;
pub use self::promises::{Promise, Violation};
pub use self::sabotage::Sabotage;
use self::scenes::Scenes;
use self::world::{World, seconds};

/// How long faults go on. Most of what the actors do starts within it.
const STORM: u64 = 180;
/// Time for the longest freeze, the approvals' life and a few sweeps.
const CALM: u64 = 720;

#[derive(Clone, Copy, Debug, Default)]
pub struct Plan {
    pub seed: u64,
    pub sabotage: Option<Sabotage>,
    /// The one area that the run is to have, in place of those that its seed would pick.
    pub area: Option<Area>,
    /// Whether to keep a line for every event.
    pub trace: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub violations: Vec<Violation>,
    /// How often each fault struck, and how many calls ended in each way.
    pub counts: BTreeMap<String, u64>,
    pub trace: Vec<String>,
}

pub fn run(plan: Plan) -> Report {
    paused(async {
        let world = World::new(plan, FaultProfile::draw);
        let _logging = world.capture_logs();
        let cluster = Cluster::start(&world, 2, 2);
        let areas = Area::draw(&world);
        areas.iter().for_each(|area| world.count(format!("runs with {area:?}")));
        world.history.lock().areas = areas;
        let scenes = Scenes::set_up(&cluster).await;
        let cast = &scenes.cast;

        world.set_stormy(true);
        let mut actors = scenes.start();
        let bursts = [(); 2].map(|()| world.between(0..90_000));
        // A call that must first read the provider or refresh a token is less likely to get through.
        let least = if world.has(Area::Refunds) || world.has(Area::Accounts) { 9 } else { 3 };
        for _ in 0..world.draw(least..12) {
            let delay = world.pick(&bursts) + world.jitter(30_000);
            actors.spawn(callers::call(cluster.clone(), cast.clone(), delay));
        }
        // A halt that is forgotten can be caught only in a run that has one.
        let is_needed =
            |change| change == changes::Change::Halt && plan.sabotage == Some(Sabotage::Halt);
        let planned = Vec::from_iter(
            changes::Change::ALL
                .into_iter()
                .filter(|change| change.fits(&world))
                .filter(|change| world.chance(0.15) || is_needed(*change)),
        );
        for &change in &planned {
            let delay = world.pick(&bursts) + world.jitter(30_000);
            actors.spawn(changes::make(cluster.clone(), cast.clone(), change, delay));
        }
        actors.spawn(changes::make_before_dispatch(cluster.clone(), cast.clone(), planned));
        actors.spawn(operator::resolve_unknowns(cluster.clone(), cast.clone()));
        sleep(seconds(STORM)).await;

        world.set_stormy(false);
        actors.join_all().await;
        sleep(seconds(CALM)).await;
        scenes.check_ending().await;
        world.report()
    })
}

/// Runs on one thread, where time passes only while every task waits.
fn paused<T>(simulation: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(simulation)
}
