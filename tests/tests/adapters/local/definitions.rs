use writ_tests::*;

use super::stage::{KEY, adapter, gateway};

fn refund(config: Value) -> Value {
    let base = json!({"account": "acct_1", "mode": "test", "currency": "usd"});
    adapter("stripe.refund", merged(base, config))
}

#[tokio::test]
async fn an_adapter_supplies_the_schema_and_impact_and_pins_its_secret() {
    let writ = gateway().await;
    let action = writ.action(refund(json!({}))).await;
    let schema =
        json!({"required": ["paymentIntent", "amount", "currency"], "additionalProperties": false});
    has(
        &action,
        json!({"governed": true, "secrets": ["KEY"], "warnings": [], "inputSchema": schema}),
    );
    let pins = json!({"allowedHosts": ["127.0.0.1"], "allowedPlacements": ["header"]});
    has(&writ.operator.get("/secrets/KEY").await.ok(), pins);
    has(&writ.agent.get("/manifest").await.ok(), json!({"actions": [{"inputSchema": schema}]}));
    let impact = json!({"dimension": "money", "unit": "usd", "amount": "input.amount"});
    has(&writ.agent.get("/actions/send").await.ok(), json!({"impact": impact}));
}

#[tokio::test]
async fn what_an_adapter_supplies_or_does_not_know_is_refused_by_name() {
    let writ = gateway().await;
    writ.operator
        .put("/secrets/ELSEWHERE", json!({"value": KEY, "allowedHosts": ["other.test"]}))
        .await
        .ok();
    let beside = |fields| merged(refund(json!({})), fields);
    let with = |name: &str, value: &str| json!({"adapter": merged(refund(json!({}))["adapter"].clone(), json!({name: value}))});
    let file = |config| {
        adapter(
            "github.file_update",
            merged(json!({"owner": "o", "repo": "r", "branch": "b"}), config),
        )
    };
    for (fields, path) in [
        (beside(json!({"impact": cents()})), "impact"),
        (beside(json!({"governed": true})), "governed"),
        (beside(json!({"verify": {"url": PROVIDER, "status": 200}})), "verify"),
        (beside(json!({"urlTemplate": PROVIDER})), "urlTemplate"),
        (beside(json!({"method": "GET"})), "method"),
        (beside(json!({"inputSchema": {"type": "object"}})), "inputSchema"),
        (with("type", "stripe.charge"), "adapter.type"),
        (with("credentialSecret", "ABSENT"), "adapter.credentialSecret"),
        (with("credentialSecret", "ELSEWHERE"), "adapter.credentialSecret"),
        (refund(json!({"mode": "prod"})), "adapter.config.mode"),
        (refund(json!({"acount": "acct_1"})), "adapter.config.acount"),
        (file(json!({"repo": ".."})), "adapter.config.repo"),
        (file(json!({"branch": "refs/heads/main"})), "adapter.config.branch"),
        (file(json!({"pathPrefix": "docs/../"})), "adapter.config.pathPrefix"),
        (
            adapter(
                "resend.email_send",
                json!({"domain": "a.test", "fromAddresses": ["x@b.test"]}),
            ),
            "adapter.config.fromAddresses.0",
        ),
    ] {
        writ.governor.post("/actions", definition(fields)).await.invalid(path);
    }
}

#[tokio::test]
async fn changing_an_adapters_settings_takes_govern_and_renews_its_schema() {
    let writ = gateway().await;
    writ.action(refund(json!({}))).await;
    has(
        &writ.operator.patch("/actions/send", json!({"description": "Refunds"})).await.ok(),
        json!({"version": 1}),
    );
    let euros = refund(json!({"currency": "eur"}));
    writ.operator.patch("/actions/send", euros.clone()).await.lacks("actions:govern");
    let changed = writ.governor.patch("/actions/send", euros).await.ok();
    has(
        &changed,
        json!({"version": 2, "inputSchema": {"properties": {"currency": {"enum": ["eur"]}}}}),
    );
}

#[tokio::test]
async fn a_call_of_a_template_action_is_never_replayed() {
    let writ = gateway().await;
    writ.action(json!({"governed": true})).await;
    writ.provider.always(Answer::hang_up());
    let call = writ.agent.invoke("send", json!({})).await.ok();
    let replay = format!("{}/replay", at("/actions/effects", &call));
    writ.operator.post(&replay, json!({})).await.fails(409, "CONFLICT").naming("idempotency key");
    writ.provider.only();
}
