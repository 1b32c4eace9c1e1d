//! Clients re-issue calls that they lost, and hang up on calls that are slow.

use writ_tests::*;

#[tokio::test]
async fn twenty_identical_writes_at_once_send_once() {
    let writ = Gateway::start().await;
    writ.action(json!({"impact": cents()})).await;
    let mcp = writ.agent.mcp();
    let results = join_all((0..20).map(|_| mcp.call("send", json!({"amount": 5})))).await;
    for result in &results {
        has(result, json!({"invocationId": results[0]["invocationId"], "isError": false}));
    }
    let repeats =
        results.iter().filter(|result| text(&result["next"]).contains("repeats an earlier"));
    assert_eq!(repeats.count(), 19);
    writ.provider.only();
}

#[tokio::test]
async fn a_write_is_new_when_its_key_principal_or_end_user_differs_and_a_read_always_is() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    writ.action(json!({"name": "query", "readOnly": true})).await;
    let (mcp, other) = (writ.agent.mcp(), writ.person("other", "agent").await.mcp());
    let for_user = writ.key(json!({"name": "agent", "role": "agent", "endUser": "u1"})).await.mcp();
    for (mcp, tool, key, sent) in [
        (&mcp, "send", json!(null), 1),
        (&mcp, "send", json!(""), 1),
        (&mcp, "send", json!("again"), 2),
        (&mcp, "send", json!("again"), 2),
        (&other, "send", json!(null), 3),
        (&for_user, "send", json!(null), 4),
        (&mcp, "query", json!(null), 5),
        (&mcp, "query", json!(null), 6),
    ] {
        has(
            &mcp.call(tool, json!({"n": 1, "_idempotencyKey": key})).await,
            json!({"status": "succeeded"}),
        );
        assert_eq!((writ.provider.count(), writ.provider.last().json()), (sent, json!({"n": 1})));
    }
    for key in [json!("again"), json!(7)] {
        let refused = mcp.call("send", json!({"n": 2, "_idempotencyKey": key})).await;
        assert!(refused["isError"] == true && text(&refused["next"]).contains("_idempotencyKey"));
    }
}

#[tokio::test]
async fn a_client_that_hangs_up_mid_call_leaves_a_settled_record() {
    let writ = Gateway::start().await;
    writ.action(json!({"impact": cents(), "metadata": {"supportsProgress": true}})).await;
    let mcp = writ.agent.mcp();
    for (amount, meta) in [(1, json!({})), (2, json!({"progressToken": 1}))] {
        let gate = Gate::default();
        writ.provider.always(Answer::json(200, json!({})).behind(&gate));
        let params = json!({"name": "send", "arguments": {"amount": amount}, "_meta": meta});
        tokio::select! {
            reply = mcp.send("tools/call", params) => panic!("answered early: {reply}"),
            () = writ.provider.wait_for(amount) => {}
        }
        // A whole exchange later, the gateway has seen the connection close.
        mcp.result("ping", json!({})).await;
        gate.open();
        let settled = vec![json!({"status": "succeeded", "grade": "acknowledged"}); amount];
        writ.operator.until("/actions/invocations", json!(settled)).await;
    }
    assert_eq!(writ.provider.count(), 2);
}

mod local {
    use writ_engine::ports::Clock;

    use super::*;

    #[tokio::test]
    async fn a_repeat_replaces_an_overdue_call_only_once_no_slower_clock_can_send_that() {
        let writ = Gateway::local().await;
        writ.action(json!({"requiresApproval": true, "approvalTtlSeconds": 60})).await;
        let (mcp, start) = (writ.agent.mcp(), writ.clock.now().to_string());
        let first =
            writ.current(&json!({"id": mcp.call("send", json!({})).await["invocationId"]})).await;
        writ.clock.advance(Duration::from_secs(70));
        assert_ne!(mcp.call("send", json!({})).await["invocationId"], first["id"]);
        writ.clock.set(&start);
        assert_eq!(writ.approver.approve(&first).await.status, 409);
        has(&writ.current(&first).await, json!({"status": "expired"}));
    }

    #[tokio::test]
    async fn the_guard_lasts_a_minute_after_success_and_for_as_long_as_a_call_is_open() {
        let writ = Gateway::local().await;
        writ.action(json!({})).await;
        writ.policy(json!({"conditions": {"end": "parked"}})).await;
        writ.provider.answer(|request| match request.json()["end"].as_str() {
            Some("unknown") => Answer::hang_up(),
            Some("failed") => Answer::json(400, json!({})),
            _ => Answer::json(200, json!({})),
        });
        let mcp = writ.agent.mcp();
        for (end, seconds, same) in [
            ("soon", 30, true),
            ("later", 61, false),
            ("failed", 0, false),
            ("parked", 7200, true),
            ("unknown", 7200, true),
        ] {
            let first = mcp.call("send", json!({"end": end})).await;
            writ.advance(seconds).await;
            let second = mcp.call("send", json!({"end": end})).await;
            assert_eq!(first["invocationId"] == second["invocationId"], same, "{end}");
        }
    }
}
