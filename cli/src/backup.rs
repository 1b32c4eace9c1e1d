//! `writ backup`.

use std::path::PathBuf;

use miette::IntoDiagnostic;

use crate::serve::DEFAULT_DATA;

#[derive(clap::Args)]
pub struct Options {
    /// The data folder to copy
    #[arg(long, env = "WRIT_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// The folder to make. To restore, serve it with `writ serve --data`
    destination: PathBuf,
}

pub fn run(Options { data, destination }: &Options) -> miette::Result<()> {
    writ_local::back_up(data, destination).into_diagnostic()?;
    anstream::println!(
        "Copied {} to {}. The copy includes the key files, so guard it as you do the original.",
        data.display(),
        destination.display()
    );
    Ok(())
}
