//! The `writ` command: the local server and the API's client. It uses no AWS SDK.

mod backup;
pub mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use miette::IntoDiagnostic;

/// The gateway through which AI agents act on real APIs
#[derive(Parser)]
#[command(name = "writ", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway on this machine
    Serve(Box<serve::Options>),
    /// Copy a data folder, even while it is being served
    Backup(backup::Options),
}

impl Command {
    async fn run(self) -> miette::Result<()> {
        match self {
            Command::Serve(options) => serve::run(*options).await,
            Command::Backup(options) => backup::run(&options),
        }
    }
}

pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    // A path or name broken across lines could not be copied or searched for.
    let _ = miette::set_hook(Box::new(|_| {
        Box::new(miette::MietteHandlerOpts::new().wrap_lines(false).build())
    }));
    let outcome = tokio::runtime::Runtime::new().into_diagnostic().and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(report) => {
            anstream::eprintln!("{report:?}");
            ExitCode::FAILURE
        }
    }
}
