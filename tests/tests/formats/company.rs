//! The part of the story that holds what format 2 added.

use std::sync::atomic::Ordering::Relaxed;

use writ_domain::audit::{self, AuditEntry};
use writ_domain::digest::Digest;
use writ_tests::*;

use super::faulty_store::{CONTESTED, FaultyStore};
use super::stage::{PUBLIC_URL, Stage, answers, check_answers};
use super::world::ISSUER;
use crate::console::tab::{Page, Tab};
use crate::privacy::{CARD, TAX_ID};
use crate::servers::importing::{import, tool};
use crate::sign_on::issuer::{CLIENT_ID, CLIENT_SECRET};
use crate::sign_on::{REDIRECT_URI, VERIFIER, encoded, location, query, vote};

const DELIVERIES: &str = "/webhooks/on-call/deliveries";
/// The number of policies in a change that is too large for one commit.
const MANY: usize = 24;

/// Stores what is sealed under the first data key: a secret, a token, and masked calls.
pub async fn record_before_rotation(stage: &Stage) -> Value {
    stage.root.post("/environments", json!({"name": "company"})).await.created();
    let key = async |name: &str, role: &str, scopes: &[&str]| {
        stage.key("company", json!({"name": name, "role": role, "scopes": scopes})).await
    };
    let author = key("author", "operator", &["actions:govern", "calls:erase"]).await;
    let helper = key("helper", "agent", &["end-users:act"]).await;
    let voter = key("voter", "approver", &[]).await;
    key("leaver", "agent", &[]).await;
    author.post("/principals/leaver/suspend", json!({"reason": "Left."})).await.ok();
    configure(stage, &author).await;

    let (ann, bob) = (helper.for_user("ann"), helper.for_user("bob"));
    ann.invoke("pay", payment(10)).await.ok();
    let waiting = ann.invoke("pay", payment(100)).await.parked();
    let erased = bob.once("erased").invoke("pay", payment(20)).await.ok();
    stage.erase("company", json!({"endUserId": "bob"})).await;

    stage.world.receiver.always(Answer::new(503, ""));
    has(&helper.invoke("tip", json!({"amount": 5000})).await.ok(), json!({"grade": "refused"}));
    stage.working(author.until(DELIVERIES, json!([{"status": "retrying"}]))).await;
    json!({
        "keys": {"author": author.key, "helper": helper.key, "voter": voter.key},
        "payment": ids_of(&waiting),
        "erased": erased["id"],
    })
}

/// Stores the rest, and adds to `recorded` all that a later build needs.
pub async fn record_after_rotation(stage: &Stage, store: &FaultyStore, recorded: Value) -> Value {
    let [author, helper] = ["author", "helper"].map(|name| stage.client(&recorded["keys"][name]));
    split_count(&helper, store).await;
    declare_issuer(stage).await;
    let (session, tokens) = (sign_in(stage).await.cookies, connect_client(stage).await);
    let asked =
        stage.client(&tokens["access"]).mcp().call("db_drop", json!({"table": "old"})).await;
    let tool_call =
        author.get(&format!("/actions/invocations/{}", text(&asked["invocationId"]))).await.ok();

    stage.root.put("/environments/company/protection", json!({"approvals": 1})).await.ok();
    author.post("/changes", json!({"limits": [per_user(900)]})).await.parked();
    let proposer = author.with_header("Writ-Propose", "true");
    proposer.put("/secrets/KEY", secret("the next value")).await.parked();

    let paths = "actions actions/effects actions/invocations?action=db_drop approvals approval-policies \
        audit?limit=100 changes connections environment erasures impact-limits/busy impact-limits/per-user/counts \
        impact-limits/rolling/counts masks principals secrets servers webhooks/on-call/deliveries";
    let rest = json!({
        "toolCall": ids_of(&tool_call),
        "session": session,
        "tokens": tokens,
        "answers": answers(&author, paths).await,
        "rootAnswers": answers(&stage.root, "issuers").await,
        "overlayKey": leave_overlay(stage, store).await.key,
        "issuersTokens": stage.world.issuer.state().grants.clone(),
    });
    merged(recorded, rest)
}

/// Has the issuer know the tokens that it gave, and lets the calls of this copy of the store go on.
pub async fn resume(stage: &Stage, recorded: &Value) {
    stage.world.issuer.state().grants =
        serde_json::from_value(recorded["issuersTokens"].clone()).unwrap();
    has(
        &stage.root.post("/recovery", json!({"store": "moved"})).await.ok(),
        json!({"wasHeld": true}),
    );
}

/// Checks that every list is as it was, and goes on with all that was waiting. It takes no time.
pub async fn check(stage: &Stage, recorded: &Value) {
    let [author, helper, voter] =
        ["author", "helper", "voter"].map(|name| stage.client(&recorded["keys"][name]));
    check_answers(&author, &recorded["answers"]).await;
    check_answers(&stage.root, &recorded["rootAnswers"]).await;
    check_overlay(stage, &stage.client(&recorded["overlayKey"])).await;
    let repeat = helper.for_user("bob").once("erased").invoke("pay", payment(20)).await.ok();
    has(&repeat, json!({"id": recorded["erased"], "replayed": true, "input": {"tax": absent()}}));
    check_payment(stage, &author, recorded).await;

    // Only a call that takes back all that was lent to the count's shares has room.
    let left = author.get("/impact-limits/busy").await.ok()["available"].take();
    has(&helper.invoke("tip", json!({"amount": left})).await.ok(), json!({"status": "succeeded"}));
    has(&author.get("/impact-limits/busy").await.ok(), json!({"available": 0}));

    let changes = recorded["answers"]["/changes"].as_array().unwrap().iter();
    for change in changes.filter(|change| change["status"] == "pending_approval") {
        voter.approve(change).await.ok();
        stage.working(author.until(&at("/changes", change), json!({"status": "applied"}))).await;
    }
    has(&author.get("/impact-limits/per-user").await.ok(), json!({"amount": 900}));
    author.put("/secrets/KEY", secret("another value")).await.fails(409, "CHANGE_NEEDS_APPROVAL");

    voter.approve(&recorded["toolCall"]).await.ok();
    see_succeed(stage, &author, &recorded["toolCall"]).await;
    let [call] = &stage.world.tools.calls()[..] else { panic!("the tool was not called once") };
    assert_eq!(call.header("x-key"), Some("the next value"));
    assert!(
        stage.client(&recorded["tokens"]["access"]).mcp().actions().await.contains(&"pay".into())
    );

    stage.working(author.until(DELIVERIES, json!([]))).await;
    let failed = &recorded["answers"][DELIVERIES][0];
    assert_eq!(stage.world.receiver.last().header("webhook-id"), failed["id"].as_str());
}

/// Renews a client's token an hour on, which takes the issuer's word, and so its stored refresh token.
pub async fn check_renewal(stage: &Stage, recorded: &Value) {
    stage.clock.advance(Duration::from_mins(10));
    stage.sweep().await;
    let tokens = &recorded["tokens"];
    let form = [
        ("grant_type", "refresh_token"),
        ("client_id", text(&tokens["client"])),
        ("refresh_token", text(&tokens["refresh"])),
    ];
    let renewed = Tab::new(&stage.root.url).post("/oauth/token", &form).await;
    assert_eq!(renewed.status, 200, "{renewed}");
    stage.client(&renewed.body["access_token"]).mcp().tool("pay").await;
}

/// Approves the masked call in the console, and sees its real values sent and counted.
async fn check_payment(stage: &Stage, author: &Client, recorded: &Value) {
    let mut tab = Tab::new(&stage.root.url);
    match serde_json::from_value(recorded["session"].clone()).unwrap() {
        Some(cookies) => tab.cookies = cookies,
        None => tab = sign_in(stage).await,
    }
    assert_eq!(vote(&mut tab, &recorded["payment"]).await.status, 303);
    see_succeed(stage, author, &recorded["payment"]).await;
    let [sent] = &stage.world.bank.writes()[..] else { panic!("the payment was not sent once") };
    assert_eq!(sent.json(), payment(100));
    let credentials = [sent.header("x-key"), sent.header("authorization")];
    assert_eq!(credentials, [Some("the first value"), Some("token of ann")]);
    has(
        &author.get("/impact-limits/per-user/counts").await.ok(),
        json!([{"used": 110}, {"used": 20}]),
    );
    has(&author.get("/impact-limits/rolling/counts").await.ok(), json!([{"used": 3}]));
}

/// Reads a change through its overlay, and again once the sweep has moved that into place.
async fn check_overlay(stage: &Stage, operator: &Client) {
    let count = async || column(&operator.get("/approval-policies").await.ok(), "name").len();
    assert_eq!(count().await, MANY);
    stage.sweep().await;
    let log = stage.working(operator.get("/audit?limit=100")).await.ok();
    let mut entries: Vec<AuditEntry> = serde_json::from_value(log).unwrap();
    entries.reverse();
    assert!(entries.len() > MANY);
    assert_eq!(audit::verify(&entries, entries.len() as u64), Ok(()));
    assert_eq!(count().await, MANY);
}

async fn see_succeed(stage: &Stage, reader: &Client, call: &Value) {
    let path = at("/actions/invocations", call);
    stage.working(reader.until(&path, json!({"status": "succeeded"}))).await;
}

async fn configure(stage: &Stage, author: &Client) {
    author.put("/secrets/KEY", secret("the first value")).await.ok();
    author.put("/integrations/bank", json!({"hosts": ["bank.test"]})).await.ok();
    for user in ["ann", "bob"] {
        let connection =
            json!({"integration": "bank", "endUser": user, "token": format!("token of {user}")});
        author.post("/connections", connection).await.created();
    }
    let webhook =
        json!({"name": "on-call", "url": "https://on-call.test/", "events": ["limit.refused"]});
    author.post("/webhooks", webhook).await.created();
    let change = json!({
        "masks": [{"detect": ["card"]}],
        "servers": [{"name": "db", "url": "https://tools.test/mcp", "headers": {"X-Key": "{{secret:KEY}}"}}],
        "actions": [
            {"name": "payee", "method": "GET", "urlTemplate": "https://bank.test/payee"},
            {"name": "tip", "urlTemplate": "https://bank.test/tips", "impact": cents()},
            {
                "name": "pay", "urlTemplate": "https://bank.test/payments", "impact": cents(),
                "headers": {"X-Key": "{{secret:KEY}}", "Authorization": "{{connection:bank}}"},
                "mask": {"input": ["tax"]}, "lookups": {"payee": {"action": "payee"}},
            },
        ],
    });
    author.post("/changes", change).await.ok();
    let rules = json!({
        "policies": [
            {"name": "large", "matchKind": "action", "matchActionName": "pay", "minAmount": 100, "approvers": {"groups": ["finance"]}},
            {"name": "trial", "matchKind": "action", "matchActionName": "pay", "effect": "auto_deny", "mode": "shadow"},
        ],
        "limits": [
            per_user(500),
            {"name": "rolling", "actionName": "pay", "dimension": "calls", "window": "7d", "per": "input.tax", "amount": 10},
            {"name": "busy", "actionName": "tip", "dimension": "money", "currency": "usd", "period": "total", "amount": 1000},
        ],
    });
    author.post("/changes", rules).await.ok();
    stage.world.tools.offer(json!([tool("drop", false)]));
    assert!(stage.working(import(author, json!({}))).await.status < 300);
}

/// Has one claim meet conflicts while another changes the count, which is what splits a count.
async fn split_count(helper: &Client, store: &FaultyStore) {
    let other = async {
        eventually(async || (store.conflicts.load(Relaxed) > 1).then_some(()).ok_or("no conflict"))
            .await;
        helper.invoke("tip", json!({"amount": 2})).await.ok();
    };
    let contested = helper.invoke("tip", json!({"amount": 1, "note": CONTESTED}));
    has(&tokio::join!(contested, other).0.ok(), json!({"status": "succeeded"}));
}

/// Publishes a large change in an environment of its own, and gives that environment's operator.
async fn leave_overlay(stage: &Stage, store: &FaultyStore) -> Client {
    stage.root.post("/environments", json!({"name": "large"})).await.created();
    let operator = stage.key("large", json!({"name": "builder", "role": "operator"})).await;
    let policy = |number| json!({"name": format!("p{number}"), "matchKind": "action"});
    operator
        .post("/changes", json!({"policies": Value::from_iter((0..MANY).map(policy))}))
        .await
        .ok();
    assert!(store.has_overlay.load(Relaxed));
    operator
}

async fn declare_issuer(stage: &Stage) {
    let grant = |group, role| json!({"group": group, "role": role, "environment": "company"});
    let issuer = json!({
        "issuer": ISSUER, "clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET,
        "principalClaim": "email", "groupsClaim": "groups", "tokenLifetimeSeconds": 3600,
        "grants": [grant("staff", "agent"), grant("finance", "approver")],
    });
    stage.root.put("/issuers/company", issuer).await.ok();
}

/// A browser in which the controller has signed in to the console.
async fn sign_in(stage: &Stage) -> Tab {
    let mut tab = Tab::new(&stage.root.url);
    let departure = tab.open("/oauth/sign-in?issuer=company").await;
    through_issuer(stage, &mut tab, &departure, "controller").await.leads_to("/console");
    tab
}

/// Connects an MCP client of the clerk's, and gives its id and its tokens.
async fn connect_client(stage: &Stage) -> Value {
    let mut tab = Tab::new(&stage.root.url);
    let wanted = json!({"client_name": "Assistant", "redirect_uris": [REDIRECT_URI]});
    let client = tab.client.post("//oauth/register", wanted).await.body["client_id"].take();
    let (named, challenge) =
        ([("client_id", text(&client)), ("redirect_uri", REDIRECT_URI)], Digest::of(VERIFIER));
    let asked = [
        ("response_type", "code"),
        ("code_challenge", challenge.as_str()),
        ("code_challenge_method", "S256"),
    ];
    let request = format!("/oauth/authorize?{}", encoded(&[&named[..], &asked].concat()));
    let departure = tab.submit(&request, &[("issuer", "company")]).await;
    let back = query(location(&through_issuer(stage, &mut tab, &departure, "clerk").await));
    let proof = [
        ("grant_type", "authorization_code"),
        ("code", &*back["code"]),
        ("code_verifier", VERIFIER),
    ];
    let tokens = tab.post("/oauth/token", &[&named[..], &proof].concat()).await.body;
    json!({"client": client, "access": tokens["access_token"], "refresh": tokens["refresh_token"]})
}

async fn through_issuer(stage: &Stage, tab: &mut Tab, departure: &Reply, person: &str) -> Reply {
    let back = stage.world.issuer.sign_in(location(departure), person);
    tab.open(back.strip_prefix(PUBLIC_URL).unwrap()).await
}

fn secret(value: &str) -> Value {
    json!({"value": value, "allowedHosts": ["bank.test", "tools.test"]})
}

fn payment(amount: u64) -> Value {
    json!({"amount": amount, "tax": TAX_ID, "card": CARD})
}

fn per_user(amount: u64) -> Value {
    json!({"name": "per-user", "actionName": "pay", "dimension": "money", "currency": "usd", "period": "total", "scope": "end_user", "amount": amount})
}

fn ids_of(call: &Value) -> Value {
    json!({"id": call["id"], "approvalId": call["approvalId"]})
}
