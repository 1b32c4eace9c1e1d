//! The part of the story that every format has: one record of each kind that format 1 stored.

use writ_tests::*;

use super::stage::{Stage, answers, check_answers};

/// Stores the shop, and gives what a later build needs to check it.
pub async fn record(stage: &Stage) -> Value {
    stage.root.post("/environments", json!({"name": "shop"})).await.created();
    let key = async |name: &str, role: &str| {
        stage.key("shop", json!({"name": name, "role": role, "scopes": ["actions:govern"]})).await
    };
    let (operator, agent) = (key("operator", "operator").await, key("agent", "agent").await);
    let (first, second) = (key("first", "approver").await, key("second", "approver").await);
    configure(&operator).await;

    let done = agent.once("done").invoke("send", large()).await.ok();
    let lost = agent.invoke("send", json!({"amount": 20, "note": "lose"})).await.ok();
    operator
        .post(&format!("{}/notes", at("/actions/effects", &lost)), json!({"note": "Asked."}))
        .await
        .ok();
    agent.invoke("send", json!({"amount": 5000, "exempt": true})).await.ok();
    agent.mcp().call("send", json!({"amount": 3})).await;
    first.deny(&agent.invoke("send", json!({"amount": 200})).await.parked()).await.ok();
    let parked = agent.invoke("send", json!({"amount": 100})).await.parked();
    first.approve(&parked).await.ok();
    operator
        .post("/approvals", json!({"title": "Ship it?", "payload": {"build": 7}}))
        .await
        .created();
    let preview =
        agent.post("/actions/send/previews", json!({"input": {"amount": 1}})).await.created();

    let lists = "actions?includeArchived=true actions/send/versions actions/effects approvals approval-policies \
        approval-policies/large/versions audit?limit=100 connections extensions impact-limits integrations/crm secrets webhooks";
    let answers =
        answers(&operator, &format!("{lists} {}", at("actions/previews", &preview))).await;
    let keys = json!({"operator": operator.key, "agent": agent.key, "second": second.key});
    json!({"keys": keys, "done": done["id"], "parked": parked["approvalId"], "answers": answers})
}

/// Checks that every list is as it was, and that a repeat is known for one and is not sent.
pub async fn check_opening(stage: &Stage, recorded: &Value) {
    let [operator, agent] = ["operator", "agent"].map(|name| stage.client(&recorded["keys"][name]));
    check_answers(&operator, &recorded["answers"]).await;
    let environments = column(&stage.root.get("/environments").await.ok(), "name");
    assert!(["default", "shop"].iter().all(|name| environments.contains(&json!(name))));
    let again = agent.once("done").invoke("send", large()).await.ok();
    has(&again, json!({"id": recorded["done"], "replayed": true}));
    let keys = serde_json::from_value(agent.get("//.well-known/jwks.json").await.body).unwrap();
    writ_domain::receipt::verify(text(&again["receipt"]), &keys).unwrap();
    let guarded = agent.mcp().call("send", json!({"amount": 3})).await;
    has(&guarded, json!({"status": "succeeded"}));
    assert!(stage.world.sent.lock().is_empty());
}

/// Gives the waiting call its last vote, changes the limit and back, and erases a call.
pub async fn check_going_on(stage: &Stage, recorded: &Value) {
    let [operator, agent, second] =
        ["operator", "agent", "second"].map(|name| stage.client(&recorded["keys"][name]));
    let call =
        second.approve(&json!({"approvalId": recorded["parked"]})).await.ok()["invocation"].clone();
    stage.sweep().await;
    operator.until(&at("/actions/invocations", &call), json!({"status": "succeeded"})).await;
    let left = json!({"available": 1000 - 10 - 20 - 3 - 100});
    has(&operator.get("/impact-limits/cap").await.ok(), left.clone());
    operator.delete("/impact-limits/cap").await.ok();
    has(&operator.post("/impact-limits", cap()).await.created(), left.clone());
    let lowered = json!({"limits": [merged(cap(), json!({"amount": 900}))]});
    let change = operator.post("/changes", lowered).await.ok();
    has(&change, json!({"status": "applied", "steps": [{"before": {"amount": 1000}}]}));
    operator.post("/changes", json!({"revertTo": change["baseRevision"]})).await.ok();
    has(&operator.get("/impact-limits/cap").await.ok(), left);
    check_erasing(stage, &agent).await;
    let sent = stage.world.sent.lock();
    let write =
        sent.iter().find(|request| request.body.as_deref() == Some(br#"{"amount":100}"#)).unwrap();
    assert_eq!(
        [&write.headers["x-key"], &write.headers["authorization"]],
        ["second value", "a token"]
    );
    assert!(sent.iter().any(|request| request.url.as_str() == "https://hooks.test/path"));
}

/// Revokes every key that has a request waiting, and sees those requests end.
pub async fn check_cancelling(stage: &Stage, recorded: &Value) {
    let reader = stage.client(&recorded["keys"]["second"]);
    let pending = "/approvals?status=pending";
    let askers = column(&reader.get(pending).await.ok(), "requestedBy");
    assert_eq!(askers.len(), 2);
    for key in stage.root.get("/keys").await.ok().as_array().unwrap() {
        if askers.contains(&key["principal"]) {
            stage.root.delete(&at("/keys", key)).await.ok();
        }
    }
    stage.sweep().await;
    reader.until(pending, json!([])).await;
}

/// Erases a call, which must still be known for the original of its repeat.
async fn check_erasing(stage: &Stage, agent: &Client) {
    // Its read-backs must end first.
    for _ in 0..5 {
        stage.clock.advance(Duration::from_secs(700));
        stage.sweep().await;
    }
    let repeat = async || agent.once("done").invoke("send", large()).await.ok();
    let call = repeat().await;
    stage.erase("shop", json!({"invocationIds": [call["id"]]})).await;
    let erased = json!({"id": call["id"], "receipt": call["receipt"], "input": {"note": absent()}});
    has(&repeat().await, erased);
}

/// Too large for a call's own item.
fn large() -> Value {
    json!({"amount": 10, "note": "é".repeat(1100)})
}

async fn configure(operator: &Client) {
    for value in ["first value", "second value"] {
        operator.put("/secrets/KEY", json!({"value": value})).await.ok();
    }
    operator.put("/integrations/crm", json!({"hosts": ["shop.test"]})).await.ok();
    operator
        .post("/connections", json!({"integration": "crm", "token": "a token"}))
        .await
        .created();
    operator.put("/extensions/acme", json!({"enabled": true, "grants": ["acme.read"]})).await.ok();
    let action = json!({"name": "send", "urlTemplate": "https://shop.test/refunds"});
    operator.post("/actions", action.clone()).await.created();
    operator.post("/actions", merged(action, json!({"name": "gone"}))).await.created();
    operator.delete("/actions/gone").await.ok();
    let verify = json!({"url": "https://shop.test/refunds", "status": 200, "match": [{"path": "id", "equals": "{{invocation.id}}"}]});
    let headers = json!({"X-Key": "{{secret:KEY}}", "Authorization": "{{connection:crm}}"});
    operator
        .patch("/actions/send", json!({"impact": cents(), "verify": verify, "headers": headers}))
        .await
        .ok();
    let policy = json!({"name": "large", "matchKind": "action", "minAmount": 100, "condition": "!has(input.exempt)"});
    operator.post("/approval-policies", policy).await.created();
    operator.patch("/approval-policies/large", json!({"requiredApprovals": 2})).await.ok();
    operator.post("/impact-limits", cap()).await.created();
    operator
        .post(
            "/webhooks",
            json!({"url": "https://hooks.test/path", "events": ["invocation.unknown"]}),
        )
        .await
        .created();
}

fn cap() -> Value {
    json!({"name": "cap", "dimension": "money", "currency": "usd", "period": "total", "amount": 1000})
}
