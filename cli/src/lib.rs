//! The `writ` command: the local server and the API's client. It uses no AWS SDK.

mod backup;
mod changes;
mod client;
mod deployment;
mod doctor;
mod endpoints;
mod failure;
mod files;
mod help;
mod init;
mod input;
mod login;
mod mcp;
mod migrate;
mod recover;
mod review;
mod root_key;
mod rotate;
pub mod serve;
mod terminal;
mod verify;
mod yaml;

use std::process::ExitCode;
use std::thread::available_parallelism;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use miette::{IntoDiagnostic, Result};

use crate::failure::Failure;
use crate::terminal::{Terminal, Text};

/// How many tasks a busy thread runs before it looks for new input. It is more than Tokio's 61 so that
/// calls go through their stages in larger batches.
const EVENT_INTERVAL: u32 = 500;

/// Writ is a gateway between AI agents and real APIs. It checks each call against your rules, adds
/// the credential, and records what happened
#[derive(Parser)]
#[command(name = "writ", version, next_display_order = None, after_help = "\
Run `writ COMMAND --help` for a command's options and examples.

Commands find the gateway at WRIT_URL, which is http://127.0.0.1:8750 by default. They use the key \
in WRIT_KEY, or else the sign-in that `writ login` made.

To look around, start a gateway with a demo shop behind it:
  writ serve --demo

To put your own API behind Writ:
  writ serve &
  writ init >> keys.env && . ./keys.env
  writ secrets put SHOP_KEY
  writ import openapi.json --secret SHOP_KEY
  writ apply
  WRIT_KEY=$WRIT_AGENT_KEY writ invoke get-order order=1001")]
struct Arguments {
    /// Print results and errors as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

/// The commands that are more than one request. The rest are rows in [`endpoints`].
#[derive(Subcommand)]
enum Command {
    /// Run the gateway on this machine
    Serve(Box<serve::Options>),
    /// Copy a data folder, even while its server is running
    Backup(backup::Options),
    /// Move from a data folder to PostgreSQL
    Migrate(migrate::Options),
    /// Replace the keys that protect the gateway's own data
    Rotate(rotate::Options),
    /// Decide what happens to waiting calls after a move or restore
    Recover(recover::Options),
    /// Check a running deployment and report what is wrong
    Doctor(doctor::Options),
    /// Make the first operator, agent and approver keys
    Init(init::Options),
    /// Sign in with single sign-on instead of using a key
    Login(login::Options),
    /// Sign out, and delete the tokens that `writ login` saved
    Logout,
    /// Connect an MCP client over standard input and output
    Mcp(mcp::Options),
    #[command(flatten)]
    Files(files::Command),
    #[command(subcommand)]
    Approvals(Approvals),
    #[command(subcommand)]
    Audit(Audit),
    #[command(subcommand)]
    Receipt(Receipt),
    /// Print a tab-completion script for your shell
    #[command(
        after_help = "Examples:\n  writ completions fish > ~/.config/fish/completions/writ.fish"
    )]
    Completions {
        /// The shell that you use
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum Approvals {
    /// Go through the requests that wait for your vote, oldest first, and decide each one
    Review,
}

#[derive(Subcommand)]
enum Audit {
    /// Check that no entry of the audit log has been edited or removed
    Verify(verify::audit::Options),
}

#[derive(Subcommand)]
enum Receipt {
    /// Check a receipt's signature and show what it says. With --jwks, this works offline
    Verify(verify::receipt::Options),
    /// Print the gateway's public keys, with which receipts can be checked offline
    Keys,
}

fn describe() -> clap::Command {
    help::group_by_task(endpoints::describe(Arguments::command()))
}

async fn run(given: &ArgMatches, terminal: &Terminal) -> Result<ExitCode> {
    if let Some(outcome) = endpoints::run(given, terminal).await {
        return outcome;
    }
    match Command::from_arg_matches(given).into_diagnostic()? {
        Command::Serve(options) => serve::run(*options).await,
        Command::Backup(options) => backup::run(&options, terminal),
        Command::Migrate(options) => migrate::run(&options, terminal).await,
        Command::Rotate(options) => rotate::run(&options, terminal).await,
        Command::Recover(options) => recover::run(&options, terminal).await,
        Command::Doctor(options) => return doctor::run(&options, terminal).await,
        Command::Init(options) => init::run(&options, terminal).await,
        Command::Login(options) => login::run(&options, terminal).await,
        Command::Logout => login::log_out().await,
        Command::Mcp(options) => mcp::run(options).await,
        Command::Files(command) => return command.run(terminal).await,
        Command::Approvals(Approvals::Review) => review::run(terminal).await,
        Command::Audit(Audit::Verify(options)) => verify::audit::run(&options, terminal).await,
        Command::Receipt(Receipt::Verify(options)) => {
            verify::receipt::run(&options, terminal).await
        }
        Command::Receipt(Receipt::Keys) => {
            terminal.print(&Text::json(&verify::receipt::public_keys().await?))
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut describe(), "writ", &mut script);
            terminal.print(&Text::lines(&String::from_utf8_lossy(&script).replace('\t', "    ")))
        }
    }
    .map(|()| ExitCode::SUCCESS)
}

/// Runs the command that the process's arguments name, and gives its exit code.
pub fn main() -> ExitCode {
    let given = describe().get_matches();
    let terminal = Terminal::new(given.get_flag("json"));
    let workers = match given.subcommand_name() {
        // The store's writer has a thread of its own, and is left a core for it. But one serving thread
        // alone falls behind when thousands of calls end together, and others' calls then wait.
        Some("serve") => available_parallelism().map_or(1, |cores| cores.get() - 1).max(2),
        _ => 1,
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .event_interval(EVENT_INTERVAL)
        .enable_all()
        .build();
    let outcome = runtime.into_diagnostic().and_then(|runtime| {
        let outcome = runtime.block_on(run(&given, &terminal));
        // A name lookup that hangs must not hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|report| {
        let failure = Failure::from(report);
        terminal::tell(&if terminal.json { Text::json(&failure) } else { failure.text() });
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_example_in_the_help_is_a_valid_command_line() {
        fn examples(command: &clap::Command) -> Vec<String> {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let own = help.lines().filter(|line| line.starts_with("  writ ")).map(str::to_owned);
            own.chain(command.get_subcommands().flat_map(examples)).collect()
        }
        let root = super::describe();
        root.clone().debug_assert();
        let examples = examples(&root);
        assert!(examples.len() > 30);
        for example in examples {
            let words = shlex::split(example.split(['|', '<', '>', '&']).next().unwrap()).unwrap();
            if let Err(error) = root.clone().try_get_matches_from(words) {
                panic!("{example}: {error}");
            }
        }
    }
}
