use std::path::Path;
use std::sync::Arc;

use writ_engine::ports::Maintenance;
use writ_local::{DataFolder, FileVault, SqliteStore};

use super::story::Stage;
use super::{formats, read, recording, write};

const FILES: [&str; 4] = ["writ.db", "root.key", "signing.key", "vault.key"];

async fn open(path: &Path) -> (Stage, Arc<SqliteStore>) {
    let folder = DataFolder::open(path).unwrap();
    let store = Arc::new(SqliteStore::open(&folder).unwrap());
    let vault = FileVault::open(&folder, &*store, None).await.unwrap();
    (Stage::new(store.clone(), Arc::new(vault)).await, store)
}

fn copy(from: &Path, to: &Path) {
    for name in FILES {
        std::fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

#[tokio::test]
async fn every_released_data_folder_opens_and_goes_on() {
    if let Some(kept) = recording("sqlite") {
        let scratch = tempfile::tempdir().unwrap();
        let (stage, store) = open(scratch.path()).await;
        write(kept.join("answers.json"), &stage.record().await);
        store.close();
        copy(scratch.path(), &kept);
    }
    for format in formats() {
        let (kept, scratch) = (format.join("sqlite"), tempfile::tempdir().unwrap());
        copy(&kept, scratch.path());
        open(scratch.path()).await.0.check(&read(kept.join("answers.json"))).await;
    }
}

#[tokio::test]
async fn the_waiting_requests_of_every_released_data_folder_end_with_their_keys() {
    for format in formats() {
        let (kept, scratch) = (format.join("sqlite"), tempfile::tempdir().unwrap());
        copy(&kept, scratch.path());
        open(scratch.path()).await.0.check_cancelling(&read(kept.join("answers.json"))).await;
    }
}

#[tokio::test]
async fn every_released_data_folder_goes_on_after_its_vault_key_is_rotated_twice() {
    for format in formats() {
        let (kept, scratch) = (format.join("sqlite"), tempfile::tempdir().unwrap());
        copy(&kept, scratch.path());
        for _ in 0..2 {
            writ(&["rotate"], scratch.path());
        }
        let key = |folder: &Path| std::fs::read(folder.join("vault.key")).unwrap();
        assert_ne!(key(&kept), key(scratch.path()));
        open(scratch.path()).await.0.check(&read(kept.join("answers.json"))).await;
    }
}

fn writ(arguments: &[&str], data: &Path) -> String {
    let mut writ = std::process::Command::new(env!("CARGO_BIN_EXE_writ-under-test"));
    let output = writ.env_clear().env("WRIT_DATA", data).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

mod postgres {
    use writ_engine::ports::SystemClock;
    use writ_tests::Postgres;
    use writ_vault::{DeploymentKeys, NamedKey, SharedVault};

    use super::*;

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn every_released_data_folder_migrates_and_goes_on() {
        for format in formats() {
            let (kept, scratch) = (format.join("sqlite"), tempfile::tempdir().unwrap());
            copy(&kept, scratch.path());
            let database = Postgres::start().await;
            let said = writ(&["migrate", "--store", &database.url()], scratch.path());
            assert!(said.contains("checked each") && !said.contains("writ recover"), "{said}");
            let key =
                |name| NamedKey::parse(std::fs::read(kept.join(name)).unwrap(), name).unwrap();
            let [root, signing, vault] = ["root.key", "signing.key", "vault.key"].map(key);
            let (keys, store) = (DeploymentKeys { root, signing, vault }, database.store().await);
            let vault =
                SharedVault::open(store.clone(), keys, Arc::new(SystemClock)).await.unwrap();
            Stage::new(store, Arc::new(vault)).await.check(&read(kept.join("answers.json"))).await;
        }
    }
}
