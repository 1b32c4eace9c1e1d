//! Runs the simulation over many seeds, or replays one.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clap::Parser;
use parking_lot::Mutex;
use writ_tests::simulation::{Area, Plan, Report, Sabotage, contend, run, run_crowd};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Checks Writ's promises under simulated faults
#[derive(Parser)]
enum Command {
    /// Run many seeds, and name those that fail
    Seeds {
        count: u64,
        #[arg(long, default_value_t = 0)]
        from: u64,
        #[command(flatten)]
        variant: Variant,
    },
    /// Print every event of one seed
    Replay {
        seed: u64,
        #[command(flatten)]
        variant: Variant,
    },
    /// Measure callers who contend for one limit
    Contention {
        #[arg(default_value_t = 400)]
        callers: usize,
        #[arg(long, default_value_t = 20_000)]
        limit: u64,
        /// Make it a rolling limit of this many seconds, which must outlast the run
        #[arg(long)]
        window: Option<u64>,
    },
}

#[derive(Clone, Copy, clap::Args)]
struct Variant {
    /// Break one of the engine's checks, to see that caught
    #[arg(long)]
    sabotage: Option<Sabotage>,
    /// Give every run this area and no other
    #[arg(long)]
    area: Option<Area>,
    /// Simulate a crowd on one limit, which splits its count
    #[arg(long)]
    crowd: bool,
}

impl Variant {
    fn run(self, seed: u64, trace: bool) -> Report {
        let plan = Plan { seed, sabotage: self.sabotage, area: self.area, trace };
        if self.crowd { run_crowd(plan) } else { run(plan) }
    }
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Seeds { count, from, variant } => seeds(from, count, variant),
        Command::Replay { seed, variant } => {
            let report = variant.run(seed, true);
            println!("{}", report.trace.join("\n"));
            report.violations.is_empty()
        }
        Command::Contention { callers, limit, window } => {
            let contention = contend(callers, limit, window.map(Duration::from_secs));
            println!("{contention}");
            contention.sent == limit && contention.claimed_at_first_refusal == limit
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn seeds(from: u64, count: u64, variant: Variant) -> bool {
    let (began, next, failed) = (Instant::now(), AtomicU64::new(from), AtomicU64::new(0));
    let counts = Mutex::new(BTreeMap::<String, u64>::new());
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|seed| seed - from < count)
        {
            let report = std::panic::catch_unwind(|| variant.run(seed, false));
            let failure = match report {
                Ok(report) => {
                    let mut counts = counts.lock();
                    report
                        .counts
                        .into_iter()
                        .for_each(|(what, n)| *counts.entry(what).or_default() += n);
                    report.violations.first().map(|violation| format!("{violation:?}"))
                }
                Err(_) => Some("panicked".to_owned()),
            };
            if let Some(failure) = failure {
                failed.fetch_add(1, Relaxed);
                println!("seed {seed}: {failure}");
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    counts.into_inner().iter().for_each(|(what, count)| println!("{count:>10}  {what}"));
    let failed = failed.into_inner();
    println!("{failed} of {count} seeds failed, in {:.1?}", began.elapsed());
    failed == 0
}
