//! The log of invocations, and its view as effects.

use writ_tests::*;

/// The calls that a list should hold, in its order.
fn just(calls: &[&Value]) -> Value {
    calls.iter().map(|call| json!({"id": call["id"]})).collect()
}

#[tokio::test]
async fn the_log_is_newest_first_and_pages_by_cursor_or_offset() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    let mut ids = Vec::new();
    for _ in 0..21 {
        ids.insert(0, writ.agent.invoke("send", json!({})).await.ok()["id"].clone());
    }
    let page =
        async |query: &str| writ.operator.get(&format!("/actions/invocations?{query}")).await;
    let first = page("").await;
    assert_eq!(column(&first.ok(), "id"), ids[..20]);
    has(&first.body["pagination"], json!({"limit": 20, "hasMore": true}));
    assert_eq!(column(&page("limit=3&offset=4").await.ok(), "id"), ids[4..7]);

    writ.agent.invoke("send", json!({})).await.ok();
    let last =
        page(&format!("limit=1&cursor={}", text(&first.body["pagination"]["nextCursor"]))).await;
    assert_eq!(column(&last.ok(), "id"), ids[20..]);
    has(&last.body["pagination"], json!({"hasMore": false, "nextCursor": null}));

    for bad in [
        "limit=0",
        "limit=101",
        "offset=1001",
        "cursor=%21",
        "cursor=zz",
        "status=x",
        "since=x",
        "stauts=x",
    ] {
        page(bad).await.invalid(bad.split('=').next().unwrap());
    }
}

#[tokio::test]
async fn filters_narrow_the_log_alone_and_together() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    writ.action(json!({"name": "pay", "governed": true})).await;
    let other = writ.key(json!({"name": "other", "role": "agent", "endUser": "u1"})).await;
    let a = writ.agent.invoke("send", json!({})).await.ok();
    let b = other.invoke("pay", json!({})).await.ok();
    writ.provider.always(Answer::hang_up());
    let c = writ.agent.invoke("pay", json!({})).await.ok();
    let second_later = jiff::Timestamp::now() + Duration::from_secs(1);
    for (query, expected) in [
        ("invocations?action=pay", just(&[&c, &b])),
        ("send/invocations", just(&[&a])),
        ("invocations?status=succeeded", just(&[&b, &a])),
        ("invocations?grade=acknowledged", just(&[&b])),
        ("invocations?principal=agent", just(&[&c, &a])),
        ("invocations?endUserId=u1", just(&[&b])),
        ("invocations?principal=agent&action=pay&status=unknown&limit=1", just(&[&c])),
        ("invocations?principal=agent&status=succeeded&limit=1", just(&[&a])),
        (&format!("invocations?since={}", text(&b["createdAt"])), just(&[&c, &b])),
        (&format!("invocations?since={second_later}"), just(&[])),
        (&format!("invocations?until={second_later}"), just(&[&c, &b, &a])),
        ("invocations?until=2020-01-01T00:00:00Z", just(&[])),
        ("effects", just(&[&c, &b])),
        ("effects?outcome=unknown", just(&[&c])),
        ("effects?unresolved=true", just(&[&c])),
    ] {
        println!("{query}");
        writ.operator.until(&format!("/actions/{query}"), expected).await;
    }
    let effect = writ.operator.get(&at("/actions/effects", &b)).await.ok();
    has(&effect, json!({"outcome": "succeeded", "grade": "acknowledged"}));
    assert!(!effect["attempts"].is_null() && !effect["evidence"].is_null(), "{effect}");
    writ.operator.get(&at("/actions/effects", &a)).await.fails(404, "NOT_FOUND");
}

#[tokio::test]
async fn an_agent_reads_its_own_calls_and_approvals_and_no_others() {
    let writ = Gateway::start().await;
    writ.action(json!({"requiresApproval": true, "governed": true})).await;
    let call = writ.agent.invoke("send", json!({})).await.parked();
    let stranger = writ.person("stranger", "agent").await;
    let approval = format!("/approvals/{}", text(&call["approvalId"]));
    for (path, scope) in [
        (at("/actions/invocations", &call), "actions:read"),
        (at("/actions/effects", &call), "actions:read"),
        (approval, "approvals:read"),
    ] {
        writ.agent.get(&path).await.ok();
        stranger.get(&path).await.lacks(scope);
    }
}

#[tokio::test]
async fn a_key_made_for_one_end_user_does_not_read_the_calls_of_another() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    let key = async |user| writ.key(json!({"name": "app", "role": "agent", "endUser": user})).await;
    let call = key("u1").await.invoke("send", json!({})).await.ok();
    key("u2").await.get(&at("/actions/invocations", &call)).await.lacks("actions:read");
}

#[tokio::test]
async fn tracing_ids_and_the_call_that_is_retried_are_kept() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    writ.provider.always(Answer::new(400, ""));
    let first = writ.agent.invoke("send", json!({})).await.ok();
    let links = json!({"retryOf": first["id"], "runId": "run_1", "parentSpanId": "span_1"});
    let second = writ.agent.post("/actions/send/invoke", links.clone()).await.ok();
    has(&writ.current(&second).await, links);

    writ.provider.always(Answer::hang_up());
    let retry = json!({"retryOf": writ.agent.invoke("send", json!({})).await.ok()["id"]});
    writ.agent.post("/actions/send/invoke", retry).await.fails(409, "CONFLICT").naming("unknown");
    assert_eq!(writ.provider.count(), 3);
}
