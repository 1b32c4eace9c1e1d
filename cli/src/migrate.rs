//! `writ migrate`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use secrecy::SecretString;
use serde::Serialize;
use writ_engine::ports::{Commit, CommitError, Store, SystemKey, Vault};
use writ_engine::storage::{first_identity, succession};
use writ_local::FileVault;
use writ_vault::Fingerprints;

use crate::deployment::{VAULT_KEY, key_in, open_database, open_stopped, report};
use crate::serve::DEFAULT_DATA;
use crate::terminal::{self, Terminal, Text};

#[derive(clap::Args)]
#[command(after_help = "\
This copies every record and checks the copy. Stop the folder's server first, and use a database \
that no server has used.

Examples:
  writ migrate --data /var/lib/writ --store postgres://writ@db.internal/writ")]
pub struct Options {
    /// The data folder to copy
    #[arg(long, env = "WRIT_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// The PostgreSQL database to copy it to
    #[arg(long, env = "WRIT_STORE", value_name = "URL", hide_env_values = true)]
    store: SecretString,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Migrated {
    records: usize,
    /// Whether the folder was itself a backup or a copy, so that its waiting calls are held.
    holds_calls: bool,
}

/// The database holds the waiting calls, as any copy does, until the folder can no longer send them.
/// So if the command stops at any point, only one of the two will.
pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let (folder, source) = open_stopped(&options.data)?;
    let vault = FileVault::open(&folder, &source, key_in(VAULT_KEY)?).await.into_diagnostic()?;
    let root = vault.system(SystemKey::Root).await.into_diagnostic()?;
    let signing = vault.system(SystemKey::Signing).await.into_diagnostic()?;
    let was_backup = folder.is_backup().into_diagnostic()?;
    // A folder in format 1 has no record of its identity, by which the database is known for a copy.
    let identity = Commit::of(first_identity(&source).await.map_err(report)?);
    match source.commit(&identity).await {
        Ok(()) | Err(CommitError::ConditionFailed { .. }) => {}
        Err(error) => return Err(error).into_diagnostic(),
    }

    let database = open_database(&options.store).await?;
    let progress = terminal::progress("Copying", None);
    let records = database.import(async |after, limit| source.export(after, limit).await).await;
    progress.finish_and_clear();
    let records = records.into_diagnostic()?;
    folder.mark_as_backup().into_diagnostic()?;
    Fingerprints::of(&root, &signing).record(&*database).await.into_diagnostic()?;
    let succession = succession(&source, &*database).await.map_err(report)?.filter(|_| !was_backup);
    let migrated = Migrated { records, holds_calls: succession.is_none() };
    if let Some(write) = succession {
        database.commit(&Commit::of(write)).await.into_diagnostic()?;
    }

    let data = options.data.display();
    let mut said = format!(
        "Copied {} from {data}, and checked each.\n\
         Start the servers with --store, and with the folder's keys in WRIT_ROOT_KEY, \
         WRIT_SIGNING_KEY and WRIT_VAULT_KEY.\n\
         {data} is now a backup, which sends none of the calls that are waiting in it.",
        terminal::count(records, "record")
    );
    if migrated.holds_calls {
        said +=
            "\nIt was a copy already, so the servers hold those calls until `writ recover` is run.";
    }
    terminal.show(&migrated, || Text::lines(&said))
}
