//! The data folders and the PostgreSQL databases.

use std::path::Path;
use std::sync::Arc;

use tempfile::{TempDir, tempdir};
use writ_engine::ports::{Store, Vault};
use writ_local::{DataFolder, FileVault, SqliteStore, back_up};
use writ_tests::Value;

use super::{read, recordings, shop, story, to_record, write};

const KEY_FILES: [&str; 3] = ["root.key", "signing.key", "vault.key"];

async fn vault_of(folder: &DataFolder, store: &dyn Store) -> Arc<dyn Vault> {
    Arc::new(FileVault::open(folder, store, None).await.unwrap())
}

async fn open(path: &Path) -> (Arc<dyn Store>, Arc<dyn Vault>) {
    let folder = DataFolder::open(path).unwrap();
    let store = Arc::new(SqliteStore::open(&folder).unwrap());
    (store.clone(), vault_of(&folder, &*store).await)
}

fn copy(from: &Path, to: &Path) {
    for name in KEY_FILES.into_iter().chain(["writ.db"]) {
        std::fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

/// A copy of each data folder that was recorded, with what it answered.
fn data_folders() -> Vec<(TempDir, Value)> {
    let copy_of = |kept: &Path| {
        let scratch = tempdir().unwrap();
        copy(kept, scratch.path());
        (scratch, read(kept.join("answers.json")))
    };
    recordings("sqlite").iter().map(|kept| copy_of(kept)).collect()
}

async fn record(kept: &Path) {
    let scratch = tempdir().unwrap();
    let [data, saved] = ["data", "saved"].map(|name| scratch.path().join(name));
    let folder = DataFolder::open(&data).unwrap();
    let store = Arc::new(SqliteStore::open(&folder).unwrap());
    let rotate = async || {
        FileVault::rotate(&folder, &*store, None, None).await.unwrap();
        vault_of(&folder, &*store).await
    };
    let vault = vault_of(&folder, &*store).await;
    let answers = story::record(store.clone(), vault, Arc::default(), rotate).await;
    write(kept.join("answers.json"), &answers);
    // The copy is made while the store is open, since closing it would empty the table `unfiled`.
    back_up(&data, &saved).unwrap();
    copy(&saved, kept);
}

#[tokio::test]
async fn every_recorded_data_folder_opens_and_goes_on() {
    if let Some(kept) = to_record("sqlite") {
        record(&kept).await;
    }
    for (folder, recorded) in data_folders() {
        let (store, vault) = open(folder.path()).await;
        story::check(store, vault, &recorded).await;
    }
}

#[tokio::test]
async fn the_waiting_requests_of_every_recorded_data_folder_end_with_their_keys() {
    for (folder, recorded) in data_folders() {
        let (store, vault) = open(folder.path()).await;
        shop::check_cancelling(&story::resume(store, vault, &recorded).await, &recorded).await;
    }
}

#[tokio::test]
async fn every_recorded_data_folder_goes_on_after_its_vault_key_is_rotated_twice() {
    for (folder, mut recorded) in data_folders() {
        let key = || std::fs::read(folder.path().join("vault.key")).unwrap();
        let before = key();
        for _ in 0..2 {
            writ(&["rotate"], folder.path());
        }
        assert_ne!(key(), before);
        // A rotation ends the console's sessions.
        recorded.pointer_mut("/company/session").map(Value::take);
        let (store, vault) = open(folder.path()).await;
        story::check(store, vault, &recorded).await;
    }
}

fn writ(arguments: &[&str], data: &Path) -> String {
    let mut writ = std::process::Command::new(env!("CARGO_BIN_EXE_writ-under-test"));
    let output = writ.env_clear().env("WRIT_DATA", data).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

mod postgres {
    use secrecy::ExposeSecret;
    use writ_tests::{FakeClock, Postgres};
    use writ_vault::{DeploymentKeys, NamedKey, SharedVault, new_key};

    use super::*;

    const DUMP: &str = "dump.sql";

    fn keys_in(folder: &Path) -> DeploymentKeys {
        let key = |name| NamedKey::parse(std::fs::read(folder.join(name)).unwrap(), name).unwrap();
        let [root, signing, vault] = KEY_FILES.map(key);
        DeploymentKeys { root, signing, vault }
    }

    async fn shared_vault(
        store: Arc<dyn Store>,
        keys: DeploymentKeys,
        clock: Arc<FakeClock>,
    ) -> Arc<dyn Vault> {
        Arc::new(SharedVault::open(store, keys, clock).await.unwrap())
    }

    async fn check(database: &Postgres, keys: DeploymentKeys, recorded: &Value) {
        let store = database.store().await;
        story::check(store.clone(), shared_vault(store, keys, Arc::default()).await, recorded)
            .await;
    }

    async fn record(kept: &Path) {
        let (database, clock) = (Postgres::start().await, Arc::<FakeClock>::default());
        let store = database.store().await;
        let [root, signing, vault, old] =
            [(); 4].map(|()| NamedKey { value: new_key(), source: String::new() });
        let keys = DeploymentKeys { root, signing, vault };
        let old_keys = DeploymentKeys { vault: old.clone(), ..keys.clone() };
        let rotate = async || {
            keys.replace_those_of(&*store, Some(&old), &*clock).await.unwrap();
            shared_vault(store.clone(), keys.clone(), clock.clone()).await
        };
        let vault = shared_vault(store.clone(), old_keys, clock.clone()).await;
        let answers = story::record(store.clone(), vault, clock.clone(), rotate).await;
        write(kept.join("answers.json"), &answers);
        for (name, key) in KEY_FILES.into_iter().zip([&keys.root, &keys.signing, &keys.vault]) {
            std::fs::write(kept.join(name), key.value.expose_secret()).unwrap();
        }
        // Bodies are dumped as text. The lines that are left out would stop an older psql.
        let dump = "PGOPTIONS='-c bytea_output=escape' pg_dump --no-owner";
        database.run(&format!("{dump} | grep -Ev '^.(un)?restrict ' >{DUMP}")).await;
        std::fs::copy(database.folder().join(DUMP), kept.join(DUMP)).unwrap();
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn every_recorded_database_opens_and_goes_on() {
        if let Some(kept) = to_record("postgres") {
            record(&kept).await;
        }
        for kept in recordings("postgres") {
            let database = Postgres::start().await;
            std::fs::copy(kept.join(DUMP), database.folder().join(DUMP)).unwrap();
            database.run(&format!("psql -U writ -v ON_ERROR_STOP=1 -1 -f {DUMP}")).await;
            check(&database, keys_in(&kept), &read(kept.join("answers.json"))).await;
        }
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn every_recorded_data_folder_migrates_and_goes_on() {
        for (folder, recorded) in data_folders() {
            let database = Postgres::start().await;
            let said = writ(&["migrate", "--store", &database.url()], folder.path());
            // A folder of format 1 cannot tell that it is a copy.
            let is_held = recorded.get("company").is_some();
            assert!(
                said.contains("checked each") && said.contains("writ recover") == is_held,
                "{said}"
            );
            check(&database, keys_in(folder.path()), &recorded).await;
        }
    }
}
