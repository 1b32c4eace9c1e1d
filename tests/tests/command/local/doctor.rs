//! `writ doctor`, on gateways that each have one part broken.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use secrecy::SecretString;
use writ_engine::Settings;
use writ_engine::ports::*;
use writ_tests::*;

use super::{Shell, revision};

/// Ports that fail at whatever a test has named.
struct Breakable {
    inner: AllPorts,
    broken: Mutex<Vec<String>>,
}

impl Breakable {
    fn is_broken(&self, what: impl AsRef<str>) -> bool {
        self.broken.lock().iter().any(|it| it == what.as_ref())
    }

    fn try_to(&self, what: impl AsRef<str>) -> Result<(), Unavailable> {
        if self.is_broken(what) { Err(Unavailable("access denied".into())) } else { Ok(()) }
    }
}

#[async_trait]
impl Store for Breakable {
    async fn get(&self, key: &Key) -> Result<Option<Item>, Unavailable> {
        self.try_to("read")?;
        self.inner.store.get(key).await
    }

    async fn range(&self, range: &Range) -> Result<Vec<Item>, Unavailable> {
        self.inner.store.range(range).await
    }

    async fn index(&self, index: Index, range: &Range) -> Result<Vec<IndexEntry>, Unavailable> {
        self.try_to(format!("index {index:?}"))?;
        self.inner.store.index(index, range).await
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        self.try_to("write").map_err(|error| CommitError::Rejected(error.0))?;
        self.inner.store.commit(commit).await
    }

    fn shards(&self) -> u8 {
        self.inner.store.shards()
    }

    async fn identity(&self) -> Result<String, Unavailable> {
        Ok(if self.is_broken("copy") { "a copy" } else { "the original" }.into())
    }
}

#[async_trait]
impl Queue for Breakable {
    async fn send(&self, lane: Lane, message: Message, delay: Duration) -> Result<(), Unavailable> {
        self.try_to(format!("send {lane:?}"))?;
        if self.is_broken(format!("deliver {lane:?}")) {
            return Ok(());
        }
        if self.is_broken(format!("clock {lane:?}")) {
            let clock = FakeClock::default();
            clock.advance(Duration::from_hours(1));
            let ports = AllPorts { clock: Arc::new(clock), ..self.inner.clone() };
            ports.services(Settings::default()).workers.work(&message).await.unwrap();
            return Ok(());
        }
        self.inner.queue.send(lane, message, delay).await
    }
}

#[async_trait]
impl Vault for Breakable {
    async fn keep(
        &self,
        slot: &Slot,
        previous: Option<&Handle>,
        value: &SecretString,
    ) -> Result<Handle, VaultError> {
        self.inner.vault.keep(slot, previous, value).await
    }

    async fn reveal(&self, slot: &Slot, handle: &Handle) -> Result<SecretString, VaultError> {
        self.try_to(format!("secret {}", slot.name)).map_err(|_| VaultError::Missing)?;
        self.inner.vault.reveal(slot, handle).await
    }

    async fn discard(&self, handle: &Handle) -> Result<(), VaultError> {
        self.inner.vault.discard(handle).await
    }

    async fn system(&self, key: SystemKey) -> Result<SecretString, VaultError> {
        self.try_to(format!("key {key:?}"))?;
        self.inner.vault.system(key).await
    }

    fn holds(&self, _: SystemKey) -> bool {
        true
    }
}

async fn broken(what: &str) -> Gateway {
    let mut breakable = None;
    let writ = Gateway::wired(|ports| {
        let its = Arc::new(Breakable { inner: ports.clone(), broken: Mutex::default() });
        (ports.store, ports.queue, ports.vault) = (its.clone(), its.clone(), its.clone());
        breakable = Some(its);
    })
    .await;
    writ.secret("KEPT", "a-value-that-is-kept").await;
    writ.secret("LOST", "a-value-that-is-lost").await;
    breakable.unwrap().broken.lock().push(what.to_owned());
    writ
}

/// Runs the command while the gateway sweeps, and gives each check that did not pass.
async fn faults(writ: &Gateway, options: &str) -> Vec<String> {
    let sweeping = async {
        loop {
            writ.services().workers.sweep(Duration::from_secs(20)).await.ok();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let (shell, line) = (Shell::new(), format!("--json doctor {options}"));
    let ran =
        tokio::select! { ran = shell.run(&writ.root, &line) => ran, never = sweeping => never };
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    let checks = report["checks"].as_array().unwrap();
    let has_failed = checks.iter().any(|check| check["status"] == "failed");
    assert_eq!((ran.code, &report["ok"]), (has_failed.into(), &json!(!has_failed)));
    assert!(!ran.out.contains("a-value-that"), "{}", ran.out);
    let faults =
        checks.iter().filter(|check| check["status"] != "ok" && check["detail"] != "none is set");
    let line =
        |it: &Value| ["status", "part", "name", "detail"].map(|name| text(&it[name])).join(" ");
    faults.map(line).collect()
}

#[tokio::test]
async fn a_sound_server_passes_and_its_configuration_stays_as_it_was() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    writ.secret("KEPT", "a-value-that-is-kept").await;
    let before = revision(&writ).await;
    let ran = shell.run(&writ.root, "doctor").await;
    println!("{}", ran.out);
    ran.says("Nothing has failed.").says("1 of 1 can be read").says("leads to this gateway");
    assert_eq!(ran.out.lines().filter(|line| line.starts_with("ok ")).count(), 23, "{}", ran.out);
    assert_eq!(revision(&writ).await, before);
    shell.run(&writ.operator, "doctor").await.fails("WRIT_KEY is not the root key");
    assert_eq!(writ.root.get("/checkups/chk_none").await.status, 404);
}

#[tokio::test]
async fn each_part_that_fails_is_named_and_no_other() {
    let cases = [
        ("read", "failed store items the gateway cannot read them"),
        ("write", "failed store items the commit was rejected: access denied"),
        ("copy", "failed store identity it is a copy"),
        ("send Notify", "failed queue notify access denied"),
        ("send Verify", "failed queue verify access denied"),
        ("index Status", "failed sweep calls access denied"),
        ("key Session", "failed vault session key"),
        ("key Sealing", "failed vault sealing key"),
        (
            "secret LOST",
            "failed vault secrets these are lost, and must be set again: LOST in default",
        ),
        ("clock Changes", "failed clock processes two processes' clocks are at least 3"),
    ];
    let check = async |(what, expected): (&str, &str)| {
        let found = faults(&broken(what).await, "").await;
        assert!(matches!(&found[..], [only] if only.starts_with(expected)), "{what}: {found:?}");
    };
    futures_util::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn a_queue_or_a_sweep_that_never_answers_is_named_once_the_time_is_up() {
    let (writ, shell) = (broken("deliver Changes").await, Shell::new());
    let ran = shell.run(&writ.root, "doctor --wait 1").await;
    ran.fails("the account's Lambda concurrency");
    let lines =
        Vec::from_iter(ran.out.lines().map(|it| Vec::from_iter(it.split_whitespace()).join(" ")));
    for expected in [
        "FAILED queue changes in 1 s, no worker has taken a message",
        "FAILED sweep calls in 1 s, it has not run",
        "FAILED sweep members in 1 s, it has not run",
    ] {
        assert!(lines.contains(&expected.to_owned()), "no {expected:?} in:\n{}", ran.out);
    }
}

#[tokio::test]
async fn a_public_url_that_leads_elsewhere_an_issuer_that_is_down_and_a_wrong_clock_are_named() {
    let writ =
        Gateway::local_with(|options, other| options.public_url = other.origin.parse().ok()).await;
    let issuer = Provider::start().await;
    issuer.always(writ_tests::Answer::new(503, ""));
    let grants = json!([{"group": "staff", "role": "agent"}]);
    let company = json!({"issuer": issuer.origin, "audience": "writ", "principalClaim": "sub", "groupsClaim": "groups", "grants": grants});
    writ.root.put("/issuers/company", company).await.ok();
    writ.clock.advance(Duration::from_mins(1));
    let found = faults(&writ, "").await;
    let [clock, url, sign_on] = &found[..] else { panic!("{found:?}") };
    assert!(clock.starts_with("warning clock this machine it is "), "{clock}");
    assert!(
        url.starts_with("failed public_url") && url.ends_with("other than this gateway"),
        "{url}"
    );
    assert!(
        sign_on.starts_with("failed sign_on company") && sign_on.contains("answered 503"),
        "{sign_on}"
    );
    assert_eq!(writ.provider.only().header("authorization"), None);
}

#[tokio::test]
async fn a_proxy_that_answers_in_place_of_a_function_is_named() {
    let proxy = Provider::start().await;
    proxy.answer(|request| match request.target.as_str() {
        "/healthz" => writ_tests::Answer::json(200, json!({})),
        _ => writ_tests::Answer::json(500, json!({"message": "Internal Server Error"})),
    });
    let ran = Shell::new().run(&Client::new(&proxy.origin, "key"), "doctor").await;
    for function in ["invoke", "approve", "sign-on", "admin"] {
        ran.fails(&format!("FAILED   routes {function} "));
    }
}
