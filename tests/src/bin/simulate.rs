//! Runs the simulation over many seeds, or replays one.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use clap::Parser;
use parking_lot::Mutex;
use writ_tests::simulation::{Plan, Sabotage, contend, run};

/// Checks Writ's six promises under simulated faults
#[derive(Parser)]
enum Command {
    /// Run many seeds, and name those that fail
    Seeds {
        count: u64,
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// Break one of the engine's checks, to see that caught
        #[arg(long)]
        sabotage: Option<Sabotage>,
    },
    /// Print every event of one seed
    Replay {
        seed: u64,
        #[arg(long)]
        sabotage: Option<Sabotage>,
    },
    /// Measure callers who contend for one limit
    Contention {
        #[arg(default_value_t = 200)]
        callers: usize,
        #[arg(long, default_value_t = 2_000)]
        limit: u64,
    },
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Seeds { count, from, sabotage } => seeds(from, count, sabotage),
        Command::Replay { seed, sabotage } => {
            let report = run(Plan { seed, sabotage, trace: true });
            println!("{}", report.trace.join("\n"));
            report.violations.is_empty()
        }
        Command::Contention { callers, limit } => {
            let contention = contend(callers, limit);
            println!("{contention}");
            contention.sent == limit && contention.claimed_at_first_refusal == limit
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn seeds(from: u64, count: u64, sabotage: Option<Sabotage>) -> bool {
    let (began, next, failed) = (Instant::now(), AtomicU64::new(from), AtomicU64::new(0));
    let counts = Mutex::new(BTreeMap::<String, u64>::new());
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|seed| seed - from < count)
        {
            let report = std::panic::catch_unwind(|| run(Plan { seed, sabotage, trace: false }));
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
