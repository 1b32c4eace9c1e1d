//! The SQLite store, the vault and the folder that holds them.

mod local {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;
    use std::sync::Arc;

    use jiff::Timestamp;
    use secrecy::ExposeSecret;
    use tempfile::{TempDir, tempdir};
    use writ_engine::ports::Condition::Always;
    use writ_engine::ports::*;
    use writ_local::{DataFolder, Error, FileVault, SqliteStore, back_up};
    use writ_tests::store_suite::{commit, put};
    use writ_vault::NamedKey;

    const GIVEN: &str = "0123456789abcdef0123456789abcdef";

    fn store() -> (Arc<SqliteStore>, TempDir) {
        let data = tempdir().unwrap();
        (Arc::new(SqliteStore::open(&DataFolder::open(data.path()).unwrap()).unwrap()), data)
    }

    async fn vault(data: &Path, given: Option<&str>) -> Result<FileVault, Error> {
        let folder = DataFolder::open(data)?;
        FileVault::open(
            &folder,
            &SqliteStore::open(&folder)?,
            given.map(|key| NamedKey::parse(key, "given").unwrap()),
        )
        .await
    }

    writ_tests::store_suite!(store());

    #[tokio::test]
    async fn pruning_removes_what_has_expired_with_its_entries_and_nothing_else() {
        let (store, _data) = store();
        writ_tests::store_suite::check_pruning(store).await;
    }

    #[tokio::test]
    async fn the_log_stays_bounded_under_writes_that_never_pause() {
        let (store, data) = store();
        for round in 0..250 {
            let body = (round % 10).to_string().repeat(MAX_BODY_SIZE);
            let writes = [Write::Put(put(&Key::new("blob#", "a"), &body, Always))].into();
            store.commit(&Commit { stamp: Stamp(round), writes, durable: false }).await.unwrap();
        }
        let log = fs::metadata(data.path().join("writ.db-wal")).unwrap().len();
        assert!(log < 40 << 20, "{log} bytes");
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_backup_made_during_writes_holds_whole_commits() {
        let ((store, data), backups) = (store(), tempdir().unwrap());
        let keys = [Key::new("call#", "a"), Key::new("used#", "a")];
        let write = async |body: &str| {
            commit(&*store, keys.iter().map(|key| Write::Put(put(key, body, Always)))).await
        };
        write("first").await.unwrap();
        let copy = backups.path().join("copy");
        let (from, to) = (data.path().to_owned(), copy.clone());
        let backup = std::thread::spawn(move || back_up(&from, &to));
        while !backup.is_finished() {
            write("later").await.unwrap();
        }
        backup.join().unwrap().unwrap();

        let restored = SqliteStore::open(&DataFolder::open(&copy).unwrap()).unwrap();
        let stamp = async |key| restored.get(key).await.unwrap().unwrap().stamp;
        assert_eq!(stamp(&keys[0]).await, stamp(&keys[1]).await);
        assert!(matches!(back_up(data.path(), &copy), Err(Error::Exists(_))));
        assert!(matches!(back_up(backups.path(), &copy), Err(Error::NoData(_))));
    }

    #[tokio::test]
    async fn a_marker_is_held_before_while_and_after_it_is_filed_and_through_a_crash() {
        let ((store, data), copies) = (store(), tempdir().unwrap());
        let key = |n: u32| Key::new(format!("idem#default#{}", n.reverse_bits()), "-");
        let take = |n| Write::Put(put(&key(n), "first", Condition::Absent));
        let are_held = async |store: &SqliteStore, taken: u32| {
            for n in (0..taken).step_by(7) {
                let body = if n % 50 == 0 { "second" } else { "first" };
                assert_eq!(store.get(&key(n)).await.unwrap().unwrap().body, body, "{n}");
            }
            assert_eq!(store.get(&key(taken)).await.unwrap(), None);
        };
        for round in 0..3 {
            let (first, end) = (round * 700, (round + 1) * 700);
            let taking = async {
                for start in (first..end).step_by(50) {
                    let stamp = commit(&*store, (start..start + 50).map(take)).await.unwrap();
                    let again = commit(&*store, [take(end + 1), take(start + 1)]).await;
                    assert!(matches!(
                        again,
                        Err(CommitError::ConditionFailed { write: 1, found: Some(_) })
                    ));
                    let second = put(&key(start), "second", Condition::Stamped(stamp));
                    commit(&*store, [Write::Put(second)]).await.unwrap();
                }
            };
            tokio::join!(taking, store.prune(Timestamp::now())).1.unwrap();
            are_held(&store, end).await;
            let copy = copies.path().join(round.to_string());
            back_up(data.path(), &copy).unwrap();
            let copy = DataFolder::open(&copy).unwrap();
            are_held(&SqliteStore::open(&copy).unwrap(), end).await;
        }

        let expired =
            Put { expires_at: Some(Timestamp::UNIX_EPOCH), ..put(&key(2100), "old", Always) };
        commit(&*store, [Write::Put(expired)]).await.unwrap();
        store.prune(Timestamp::now()).await.unwrap();
        are_held(&store, 2100).await;
        let file = rusqlite::Connection::open(data.path().join("writ.db")).unwrap();
        assert!(!file.prepare("SELECT 1 FROM unfiled").unwrap().exists([]).unwrap());
    }

    #[tokio::test]
    async fn only_their_owner_can_read_the_folder_and_its_files() {
        let parent = tempdir().unwrap();
        let (data, copy) = (parent.path().join("a/data"), parent.path().join("b/copy"));
        vault(&data, None).await.unwrap();
        back_up(&data, &copy).unwrap();
        let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        for (folder, count) in [(data, 5), (copy, 6)] {
            assert_eq!(mode(&folder), 0o700);
            let files = fs::read_dir(folder).unwrap().map(|file| mode(&file.unwrap().path()));
            assert_eq!(files.collect::<Vec<_>>(), vec![0o600; count]);
        }
    }

    #[tokio::test]
    async fn a_handle_opens_after_a_restart_and_only_for_its_slot() {
        let data = tempdir().unwrap();
        let slot = |environment: &str| Slot { environment: environment.into(), name: "A".into() };
        let first = vault(data.path(), Some(GIVEN)).await.unwrap();
        let handle = first.keep(&slot("one"), None, &"hush-hush".into()).await.unwrap();
        let second = vault(data.path(), Some(&format!("{GIVEN}\n"))).await.unwrap();
        assert_eq!(
            second.reveal(&slot("one"), &handle).await.unwrap().expose_secret(),
            "hush-hush"
        );
        assert_eq!(second.reveal(&slot("two"), &handle).await.err(), Some(VaultError::Missing));
    }

    #[tokio::test]
    async fn a_lost_vault_key_is_never_replaced_by_a_new_one() {
        let data = tempdir().unwrap();
        vault(data.path(), Some(GIVEN)).await.unwrap();
        assert!(matches!(vault(data.path(), None).await, Err(Error::NoVaultKey(_))));
        assert!(!data.path().join("vault.key").exists());
    }

    #[tokio::test]
    async fn replacing_a_key_file_rotates_the_key_however_an_editor_saved_it() {
        let data = tempdir().unwrap();
        let running = vault(data.path(), None).await.unwrap();
        for (key, name) in [(SystemKey::Root, "root.key"), (SystemKey::Signing, "signing.key")] {
            let file = data.path().join(name);
            let made = running.system(key).await.unwrap();
            assert_eq!(fs::read_to_string(&file).unwrap().trim(), made.expose_secret());
            fs::write(&file, format!("\u{feff}{GIVEN}\r\n")).unwrap();
            assert_eq!(running.system(key).await.unwrap().expose_secret(), GIVEN);
        }
        for unfit in ["", "short", &format!("{GIVEN}\n{GIVEN}")] {
            fs::write(data.path().join("root.key"), unfit).unwrap();
            assert!(running.system(SystemKey::Root).await.is_err());
            assert!(matches!(
                vault(data.path(), None).await,
                Err(Error::Vault(writ_vault::Error::UnfitKey(_)))
            ));
        }
    }
}
