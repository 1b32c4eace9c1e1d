//! `writ backup`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use serde::Serialize;

use crate::serve::DEFAULT_DATA;
use crate::terminal::{Terminal, Text};

#[derive(clap::Args)]
pub struct Options {
    /// The data folder to copy
    #[arg(long, env = "WRIT_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// The folder to make. To restore, serve it with `writ serve --data`
    destination: PathBuf,
}

#[derive(Serialize)]
struct Copied {
    data: String,
    destination: String,
}

pub fn run(Options { data, destination }: &Options, terminal: &Terminal) -> Result<()> {
    writ_local::back_up(data, destination).into_diagnostic()?;
    let [data, destination] = [data, destination].map(|folder| folder.display().to_string());
    let said = format!(
        "Copied {data} to {destination}. The copy includes the key files, so guard it as you do \
         the original."
    );
    terminal.show(&Copied { data, destination }, || Text::lines(&said))
}
