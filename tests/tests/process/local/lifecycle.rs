//! Starting, refusing to start, stopping, backing up and forgetting.

use rusqlite::Connection;
use tempfile::tempdir;
use tokio::net::TcpStream;

use super::*;

#[tokio::test]
async fn sigterm_finishes_the_call_in_flight_whatever_idle_clients_do() {
    let (home, provider, gate) = (tempdir().unwrap(), Provider::start().await, Gate::default());
    provider.always(Answer::json(200, json!({})).behind(&gate));
    let server = Process::serve(home.path(), "", "").await;
    let keys = server.set_up(&provider).await;
    let idle = TcpStream::connect(server.root.url.trim_start_matches("http://")).await.unwrap();

    let stop = async {
        provider.wait_for(1).await;
        server.stop().await
    };
    let answer_once_stopping = async {
        let log = || std::fs::read_to_string(home.path().join("log")).unwrap();
        eventually(async || log().find("finishing the calls").ok_or("not stopping")).await;
        gate.open();
    };
    let call = keys.agent.invoke("send", json!({"amount": 7}));
    let (call, ended, ()) = tokio::join!(call, stop, answer_once_stopping);
    has(&call.ok(), json!({"status": "succeeded"}));
    assert!(ended.success());
    drop(idle);
}

#[tokio::test]
async fn a_second_server_on_a_folder_is_refused_and_the_first_goes_on() {
    let home = tempdir().unwrap();
    let first = Process::serve(home.path(), "", "").await;
    let said = refusal(home.path(), "", "serve").await;
    assert!(said.contains("another Writ server is using writ-data"), "{said}");
    first.root.post("/environments", json!({"name": "still-here"})).await.created();
}

#[tokio::test]
async fn a_wrong_vault_key_is_refused_and_the_right_one_still_opens_the_secrets() {
    let (home, provider) = (tempdir().unwrap(), Provider::start().await);
    let key = |letter: &str| format!("export WRIT_VAULT_KEY={}", letter.repeat(32));
    let server = Process::serve(home.path(), &key("a"), "").await;
    let mut keys = server.set_up(&provider).await;
    server.stop().await;

    let said = refusal(home.path(), &key("b"), "serve").await;
    assert!(said.contains("the vault key in WRIT_VAULT_KEY is not the one"), "{said}");
    let server = Process::serve(home.path(), &key("a"), "").await;
    keys.follow(&server);
    keys.agent.invoke("send", json!({"amount": 7})).await.ok();
    assert_eq!(provider.only().header("x-key"), Some("hush-hush"));
}

#[tokio::test]
async fn a_newer_or_foreign_database_is_refused_and_left_as_it_was() {
    for (change, complaint) in [
        ("PRAGMA user_version = 2", "written by a newer Writ, in format 2"),
        ("PRAGMA application_id = 7", "is not a Writ database"),
    ] {
        let home = tempdir().unwrap();
        Process::serve(home.path(), "", "").await.stop().await;
        let file = home.path().join("writ-data/writ.db");
        Connection::open(&file).unwrap().execute_batch(change).unwrap();
        let before = std::fs::read(&file).unwrap();
        let said = refusal(home.path(), "", "serve").await;
        assert!(said.contains(complaint), "{said}");
        assert!(std::fs::read(&file).unwrap() == before);
    }
}

#[tokio::test]
async fn a_bad_setting_is_refused_by_name_before_anything_is_made() {
    let home = tempdir().unwrap();
    for (variable, named) in [
        ("WRIT_ALLOW_EGRESS=10.0.0.1", "--allow-egress"),
        ("WRIT_LISTEN=8750", "--listen"),
        ("WRIT_PROVIDER_URL=strip=http://127.0.0.1", "--provider-url"),
        ("WRIT_PUBLIC_URL=writ.test:80", "--public-url"),
        ("WRIT_RETENTION_DAYS=0", "--retention-days"),
    ] {
        let said = refusal(home.path(), &format!("export {variable}"), "serve").await;
        assert!(said.contains(named), "{said}");
    }
    assert!(!home.path().join("writ-data").exists());
}

#[tokio::test]
async fn a_backup_made_while_serving_restores_keys_secrets_calls_and_limits() {
    let (home, provider) = (tempdir().unwrap(), Provider::start().await);
    let original = Process::serve(home.path(), "", "").await;
    let mut keys = original.set_up(&provider).await;
    let limit = keys.limit(10).await;
    let before = keys.agent.once("first").invoke("send", json!({"amount": 7})).await.ok();
    assert!(writ(home.path(), "", "backup copy").output().await.unwrap().status.success());
    let root = original.root.key.clone();
    original.stop().await;
    std::fs::remove_dir_all(home.path().join("writ-data")).unwrap();

    let restored = Process::serve(home.path(), "", "--data copy").await;
    keys.follow(&restored);
    assert_eq!(restored.root.key, root);
    let repeat = keys.agent.once("first").invoke("send", json!({"amount": 7})).await.ok();
    has(&repeat, json!({"id": before["id"], "receipt": before["receipt"], "replayed": true}));
    has(&keys.operator.get(&limit).await.ok(), json!({"available": 3}));
    keys.agent.invoke("send", json!({"amount": 3})).await.ok();
    assert_eq!((provider.count(), provider.last().header("x-key")), (2, Some("hush-hush")));
}

#[tokio::test]
async fn a_call_that_was_parked_in_a_backup_is_not_sent_again_after_a_restore() {
    let (home, provider) = (tempdir().unwrap(), Provider::start().await);
    let original = Process::serve(home.path(), "", "").await;
    let mut keys = original.set_up(&provider).await;
    keys.operator
        .post("/approval-policies", json!({"name": "all", "matchKind": "any"}))
        .await
        .created();
    let limit = keys.limit(10).await;
    let call = keys.agent.invoke("send", json!({"amount": 7})).await.parked();
    let unsent = keys.agent.invoke("send", json!({"amount": 5})).await.parked();
    let path = at("/actions/invocations", &call);
    assert!(writ(home.path(), "", "backup copy").output().await.unwrap().status.success());
    keys.approver.approve(&call).await.ok();
    keys.agent.until(&path, json!({"status": "succeeded"})).await;
    original.stop().await;

    let restored = Process::serve(home.path(), "", "--data copy").await;
    keys.follow(&restored);
    has(&keys.agent.get(&path).await.ok(), json!({"status": "unknown"}));
    keys.approver.approve(&call).await.fails(409, "APPROVAL_ALREADY_DECIDED");
    let found = json!({"outcome": "succeeded", "evidence": "The provider shows it."});
    keys.operator.post(&format!("{path}/resolve"), found).await.ok();
    has(&keys.operator.get(&limit).await.ok(), json!({"available": 0}));
    let absent = json!({"outcome": "failed", "evidence": "The provider has no trace of it."});
    let resolve = format!("{}/resolve", at("/actions/invocations", &unsent));
    keys.operator.post(&resolve, absent).await.ok();
    has(&keys.operator.get(&limit).await.ok(), json!({"available": 3}));
    let later = keys.agent.invoke("send", json!({"amount": 1})).await.parked();
    restored.stop().await;

    let restarted = Process::serve(home.path(), "", "--data copy").await;
    keys.follow(&restarted);
    let later = keys.agent.get(&at("/actions/invocations", &later)).await.ok();
    has(&later, json!({"status": "pending_approval"}));
    provider.only();
}

#[tokio::test]
async fn calls_are_counted_in_the_metrics_and_leave_no_line_in_the_log() {
    let (home, provider) = (tempdir().unwrap(), Provider::start().await);
    // Plain http must not need a certificate store.
    let no_roots = "export SSL_CERT_FILE=/dev/null SSL_CERT_DIR=.";
    let mut server = Process::serve(home.path(), no_roots, "--metrics-listen 127.0.0.1:0").await;
    assert!(last_word(&mut server.stdout).await.ends_with("/console"));
    let metrics = last_word(&mut server.stdout).await;
    let keys = server.set_up(&provider).await;
    for _ in 0..2 {
        keys.agent.invoke("send", json!({"amount": 7})).await.ok();
    }
    let metrics = Client::new(metrics.trim_end_matches("metrics"), "").get("//metrics").await.text;
    for line in ["writ_calls_total{status=\"succeeded\"} 2", "writ_store_failures_total 0"] {
        assert!(metrics.lines().any(|found| found == line), "{metrics}");
    }
    assert_eq!(std::fs::read_to_string(home.path().join("log")).unwrap(), "");
}

#[tokio::test]
async fn a_finished_call_leaves_the_database_after_its_retention_and_an_unknown_one_stays() {
    let writ = Gateway::local_with(|options, _| options.retention_days = 2).await;
    writ.action(json!({})).await;
    writ.agent.invoke("send", json!({"note": "finished-call"})).await.ok();
    writ.provider.always(Answer::hang_up());
    writ.agent.invoke("send", json!({"note": "unknown-call"})).await.ok();
    let database = Connection::open(writ.folder().join("writ.db")).unwrap();
    let holds = |note: &str| {
        database
            .prepare("SELECT 1 FROM items WHERE instr(body, ?)")
            .unwrap()
            .exists([note])
            .unwrap()
    };
    assert!(holds("finished-call"));

    writ.clock.advance(Duration::from_hours(3 * 24));
    eventually(async || if holds("finished-call") { Err("still there") } else { Ok(()) }).await;
    assert!(holds("unknown-call"));
}
