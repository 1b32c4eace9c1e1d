//! `writ backup`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result, bail};
use secrecy::SecretString;
use serde::Serialize;

use crate::serve::DEFAULT_DATA;
use crate::terminal::{Terminal, Text};

const FOR_POSTGRES: &str = "PostgreSQL is backed up with its own tools: `pg_dump --format=custom`, or \
    its continuous archiving. Keep WRIT_VAULT_KEY apart from the backup, whose secrets cannot be read without it. \
    After a restore, the calls that were waiting are held until you run `writ recover --restored`";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  writ backup /backups/writ-monday")]
pub struct Options {
    /// The data folder to copy
    #[arg(long, env = "WRIT_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// The deployment's PostgreSQL database. This command cannot copy one, and says what to use instead
    #[arg(long, env = "WRIT_STORE", value_name = "URL", hide_env_values = true)]
    store: Option<SecretString>,
    /// The new folder to copy to. To restore it, run `writ serve --data`
    #[arg(required_unless_present = "store")]
    destination: Option<PathBuf>,
}

#[derive(Serialize)]
struct Copied {
    data: String,
    destination: String,
}

pub fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let Options { data, store: None, destination: Some(destination) } = options else {
        bail!(FOR_POSTGRES);
    };
    writ_local::back_up(data, destination).into_diagnostic()?;
    let [data, destination] = [data, destination].map(|folder| folder.display().to_string());
    let said = format!(
        "Copied {data} to {destination}. The copy includes the key files, so guard it as you do \
         the original."
    );
    terminal.show(&Copied { data, destination }, || Text::lines(&said))
}
