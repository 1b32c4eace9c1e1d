//! `writ rotate`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use secrecy::SecretString;
use writ_engine::ports::SystemClock;
use writ_local::FileVault;
use writ_postgres::DatabaseClock;
use writ_vault::{NamedKey, Rotated};

use crate::deployment::{VAULT_KEY, key_in, open_database, open_stopped, shared_keys};
use crate::serve::DEFAULT_DATA;
use crate::terminal::{Terminal, Text};

const OLD_VAULT_KEY: &str = "WRIT_OLD_VAULT_KEY";
const UNCHANGED: &str = "These are the deployment's keys already, so nothing was changed. To replace \
    the vault key, put the new one in WRIT_VAULT_KEY and the present one in WRIT_OLD_VAULT_KEY.";

#[derive(clap::Args)]
#[command(after_help = "\
The vault key encrypts stored secrets, the signing key signs receipts, and the root key makes API keys.

For a data folder, this replaces the vault key. Stop the server first. The new key is taken from \
WRIT_VAULT_KEY, or else is generated and written to DIR/vault.key.

For PostgreSQL, it can replace all three. Set WRIT_ROOT_KEY, WRIT_SIGNING_KEY and WRIT_VAULT_KEY to \
the keys that you want, run this, and restart each server with them.

Put the vault key that you are replacing in WRIT_OLD_VAULT_KEY, unless it is in DIR/vault.key.

Examples:
  writ rotate --data /var/lib/writ
  writ rotate --store postgres://writ@db.internal/writ")]
pub struct Options {
    /// The data folder whose vault key to replace
    #[arg(long, env = "WRIT_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
    /// The PostgreSQL database whose keys to replace, in place of a folder's
    #[arg(long, env = "WRIT_STORE", value_name = "URL", hide_env_values = true)]
    store: Option<SecretString>,
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let old = key_in(OLD_VAULT_KEY)?;
    let (rotated, next_step) = match &options.store {
        Some(url) => in_database(url, old).await?,
        None => in_folder(options, old).await?,
    };
    let Rotated { root, signing, vault } = rotated;
    let mut said = String::new();
    for (name, _) in
        [("root", root), ("signing", signing), ("vault", vault)].iter().filter(|it| it.1)
    {
        said += &format!("Replaced the {name} key.\n");
    }
    if said.is_empty() {
        said += UNCHANGED;
        if options.store.is_some() {
            said += "\nIf an earlier run was cut short, restart each server with these keys now.";
        }
    } else {
        said += &next_step;
    }
    terminal.show(&rotated, || Text::lines(&said))
}

async fn in_database(url: &SecretString, old: Option<NamedKey>) -> Result<(Rotated, String)> {
    let (keys, store) = (shared_keys()?, open_database(url).await?);
    let clock = DatabaseClock::follow(&store, std::sync::Arc::new(SystemClock)).await;
    let clock = clock.into_diagnostic()?;
    let rotated = keys.replace_those_of(&*store, old.as_ref(), &*clock).await.into_diagnostic()?;
    // An earlier run that was cut short may have replaced the vault key, and so started the 15 minutes.
    let when = if rotated.vault { "within 15 minutes" } else { "now" };
    Ok((rotated, format!("Restart each server with the new keys {when}.")))
}

async fn in_folder(options: &Options, old: Option<NamedKey>) -> Result<(Rotated, String)> {
    let (new, (folder, store)) = (key_in(VAULT_KEY)?, open_stopped(&options.data)?);
    let file = options.data.join("vault.key").display().to_string();
    let next_step = format!("The new one is in {}.", if new.is_some() { VAULT_KEY } else { &file });
    let vault = FileVault::rotate(&folder, &store, old, new).await.into_diagnostic()?;
    Ok((Rotated { vault, ..Rotated::default() }, next_step))
}
