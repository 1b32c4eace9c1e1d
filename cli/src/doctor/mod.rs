//! `writ doctor`.

mod outside;
mod report;

use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;
use miette::Result;
use serde_json::json;
use tokio::time::{Instant, sleep};
use writ_engine::checkup::{Checkup, Part, Status};

use self::report::Report;
use crate::client::{Client, Request};
use crate::failure::Failure;
use crate::root_key::RootKey;
use crate::terminal::{Terminal, progress};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[command(after_help = "\
It checks the routes, the store, the background workers, the stored secrets, the clocks, the public \
URL and sign-on. It changes no configuration, and exits with status 1 if anything has failed.

Examples:
  writ doctor
  writ doctor --wait 300 --json")]
pub struct Options {
    /// How long to wait for the background workers to answer. On AWS, some run only once a minute
    #[arg(long, value_name = "SECONDS", default_value_t = 100, value_parser = clap::value_parser!(u64).range(..=600))]
    wait: u64,
    #[command(flatten)]
    root_key: RootKey,
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<ExitCode> {
    let (client, mut report) = (Client::without_key()?, Report::default());
    let health = outside::check_health(&client).await?;
    let is_up = health.status == Status::Ok;
    report.add([health]);
    if is_up {
        report.add(outside::check_routes(&client).await?);
        let wait = Duration::from_secs(options.wait);
        match options.root_key.act(async |root| follow(root, wait, &mut report).await).await {
            Ok(checkup) => report.add([outside::check_public_url(&client, &checkup).await?]),
            Err(error) => match error.downcast_ref::<Failure>() {
                Some(failure) if !failure.refuses_the_key() => {
                    report.add([outside::unanswered(failure)])
                }
                _ => return Err(error),
            },
        }
    }
    report.close(options.wait);
    terminal.show(&report, || report.text())?;
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Starts a checkup, and notes its findings until all have come or the time is up. A poll that
/// fails is a finding only if it is the last.
async fn follow(root: &Client, wait: Duration, report: &mut Report) -> Result<Checkup> {
    let (until, _spinner) = (Instant::now() + wait, progress("Waiting for the workers", None));
    let asked_at = Timestamp::now();
    let mut checkup: Checkup = root.read(Request::post(&["checkups"], &json!({}))).await?;
    report.add([outside::check_clock(asked_at, checkup.now, Timestamp::now())]);
    let mut failed_poll = None;
    loop {
        report.add(checkup.checks.iter().cloned());
        let is_pending = checkup.checks.iter().any(|check| check.status == Status::Pending);
        if !is_pending || Instant::now() >= until {
            report.add(failed_poll);
            return Ok(checkup);
        }
        sleep(POLL_INTERVAL).await;
        let request = Request::get(&["checkups", &checkup.id.to_string()]);
        failed_poll = match root.read::<Checkup>(request).await {
            Ok(later) => {
                checkup = later;
                None
            }
            Err(error) => Some(Part::Routes.check("admin", Status::Failed, error.to_string())),
        };
    }
}
