//! Where a deployment keeps its data, and its keys, for the commands that open its store themselves.

use std::path::Path;
use std::sync::Arc;

use miette::{IntoDiagnostic, Result, miette};
use secrecy::{ExposeSecret, SecretString};
use writ_local::{DataFolder, SqliteStore};
use writ_postgres::{Address, PostgresStore};
use writ_vault::{DeploymentKeys, NamedKey};

use crate::client::variable;

pub const ROOT_KEY: &str = "WRIT_ROOT_KEY";
pub const SIGNING_KEY: &str = "WRIT_SIGNING_KEY";
pub const VAULT_KEY: &str = "WRIT_VAULT_KEY";

/// Reads the key in a variable. Keys are never flags, as other users can read a process's arguments.
pub fn key_in(name: &str) -> Result<Option<NamedKey>> {
    let key = std::env::var_os(name).map(|key| NamedKey::parse(key.as_encoded_bytes(), name));
    key.transpose().into_diagnostic()
}

/// Reads the keys that every server on one PostgreSQL is given.
pub fn shared_keys() -> Result<DeploymentKeys> {
    let required = |name| {
        key_in(name)?.ok_or_else(|| {
            miette!(
                "{name} is not set. On PostgreSQL, every server needs the same {ROOT_KEY}, \
                 {SIGNING_KEY} and {VAULT_KEY}; `openssl rand -hex 32` makes a key"
            )
        })
    };
    let (root, signing) = (required(ROOT_KEY)?, required(SIGNING_KEY)?);
    Ok(DeploymentKeys { root, signing, vault: required(VAULT_KEY)? })
}

/// Opens the database at a URL, which may hold a password.
pub async fn open_database(url: &SecretString) -> Result<Arc<PostgresStore>> {
    let address = Address::parse(url.expose_secret(), variable).into_diagnostic()?;
    PostgresStore::open(&address).await.map(Arc::new).into_diagnostic()
}

/// Opens a data folder's store.
pub fn open_sqlite(folder: &DataFolder) -> Result<SqliteStore> {
    SqliteStore::open(folder).into_diagnostic()
}

/// Opens a data folder that holds a deployment, and that no server is using.
pub fn open_stopped(path: &Path) -> Result<(DataFolder, SqliteStore)> {
    let folder = DataFolder::open_existing(path).into_diagnostic()?;
    open_sqlite(&folder).map(|store| (folder, store))
}

/// An engine's error for the operator who runs the command, and so may see its cause.
pub fn report(error: writ_engine::Error) -> miette::Report {
    miette!("{}", error.cause())
}
