//! A preview shows what a call would do, and does none of it.

use writ_tests::*;

async fn previewed(writ: &Gateway, fields: Value) -> Value {
    writ.action(json!({"impact": cents()})).await;
    let body = merged(json!({"input": {"amount": 10}}), fields);
    writ.agent.post("/actions/send/previews", body).await.created()
}

async fn invoke(writ: &Gateway, preview: &Value, amount: u64) -> Reply {
    let body = json!({"input": {"amount": amount}, "previewId": preview["id"]});
    writ.agent.post("/actions/send/invoke", body).await
}

#[tokio::test]
async fn a_preview_shows_the_request_impact_room_and_decision() {
    let writ = Gateway::start().await;
    let limit = writ.limit(json!({"amount": 100})).await;
    writ.limit(json!({"name": "euros", "currency": "eur", "amount": 1})).await;
    writ.policy(json!({"requiredApprovals": 2})).await;
    let preview = previewed(&writ, json!({})).await;
    has(
        &preview,
        json!({
            "request": {"method": "POST", "url": format!("{}/things", writ.provider.origin)},
            "allowances": [{"name": "cap", "available": 100}],
            "decision": {"requiredApprovals": 2},
        }),
    );
    assert!(preview["impact"].to_string().contains("10") && preview["expiresAt"].is_string());
    let path = at("/actions/previews", &preview);
    has(&writ.agent.get(&path).await.ok(), json!({"request": preview["request"]}));
    writ.person("stranger", "agent").await.get(&path).await.lacks("actions:read");

    writ.operator.patch(&at("/impact-limits", &limit), json!({"amount": 50})).await.ok();
    let refreshed = writ.agent.post(&format!("{path}/refresh"), json!({})).await;
    has(&refreshed.body["data"], json!({"allowances": [{"available": 50}]}));
    assert_eq!(writ.operator.get("/actions/invocations").await.ok(), json!([]));
    assert_eq!(writ.provider.count(), 0);
}

#[tokio::test]
async fn a_preview_checks_its_input_and_shows_no_secret() {
    let writ = Gateway::start().await;
    writ.secret("K", "the vaulted value").await;
    writ.action(json!({"urlTemplate": "https://provider.test/{{input.id}}?key={{secret:K}}"}))
        .await;
    writ.agent.post("/actions/send/previews", json!({})).await.invalid("input.id");
    let preview =
        writ.agent.post("/actions/send/previews", json!({"input": {"id": 1}})).await.created();
    assert!(!preview.to_string().contains("vaulted"), "{preview}");
}

#[tokio::test]
async fn a_call_bound_to_a_preview_sends_only_what_it_showed() {
    let writ = Gateway::start().await;
    let preview = previewed(&writ, json!({})).await;
    let stale =
        writ.agent.post("/actions/send/previews", json!({"input": {"amount": 10}})).await.created();
    invoke(&writ, &preview, 11).await.fails(409, "CONFLICT").naming("input");
    has(&invoke(&writ, &preview, 10).await.ok(), json!({"status": "succeeded"}));
    writ.operator.patch("/actions/send", json!({"method": "PUT"})).await.ok();
    invoke(&writ, &stale, 10).await.fails(409, "CONFLICT");
    assert_eq!(writ.provider.only().method, "POST");
}

mod local {
    use super::*;

    #[tokio::test]
    async fn an_expired_preview_binds_no_call() {
        let writ = Gateway::local().await;
        let preview = previewed(&writ, json!({"ttlSeconds": 60})).await;
        writ.advance(60).await;
        invoke(&writ, &preview, 10).await.fails(409, "CONFLICT").naming("expired");
        assert_eq!(writ.provider.count(), 0);
    }
}
