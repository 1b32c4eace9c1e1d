//! Configuration files, and the commands for them.

mod apply;
mod check;
mod example;
mod export;
mod findings;
mod import;
mod import_folder;
mod import_source;
mod load;
mod report;
mod schema;
mod servers;
mod submit;
mod variables;

use std::process::ExitCode;

use miette::Result;

use self::example::Example;
use crate::terminal::{Terminal, Text};

/// The folder that is read when no path is given.
const FOLDER: &str = "writ";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check configuration files for mistakes, without a gateway
    #[command(after_help = "Examples:\n  writ check\n  writ check stripe.yaml --var currency=eur")]
    Check(load::Selection),
    /// Show what `writ apply` would change
    Plan(apply::PlanOptions),
    /// Apply files of actions, policies and limits to the gateway
    Apply(apply::ApplyOptions),
    /// Go back to an earlier revision of the configuration
    Revert(apply::RevertOptions),
    /// Print the gateway's configuration as one file
    #[command(after_help = "Examples:\n  mkdir -p writ\n  writ export > writ/all.yaml")]
    Export(export::Options),
    /// Write action files from an OpenAPI document or an MCP server
    Import(import::Options),
    /// Print an example configuration file to start from
    #[command(arg_required_else_help = true)]
    #[command(after_help = "Examples:\n  mkdir -p writ\n  writ example stripe > writ/stripe.yaml")]
    Example {
        /// The API that the example is for
        provider: Example,
    },
    /// Print the JSON Schema of configuration files, for editors
    #[command(after_help = "Examples:\n  writ schema > writ.schema.json")]
    Schema,
}

impl Command {
    pub async fn run(self, terminal: &Terminal) -> Result<ExitCode> {
        match self {
            Self::Check(selection) => check::run(&selection, terminal),
            Self::Plan(options) => return apply::plan(&options, terminal).await,
            Self::Apply(options) => apply::apply(&options, terminal).await,
            Self::Revert(options) => apply::revert(&options, terminal).await,
            Self::Export(options) => export::run(&options, terminal).await,
            Self::Import(options) => import::run(&options, terminal).await,
            Self::Example { provider } => provider.print(terminal),
            Self::Schema => terminal.print(&Text::json(&schema::generate())),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}
