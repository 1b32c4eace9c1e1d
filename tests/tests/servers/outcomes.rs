//! What each answer of a server, or the lack of one, makes of a call.

use writ_tests::*;

use super::{behind, ends, governed, send};

#[tokio::test]
async fn a_gated_tool_is_shown_as_its_call_and_runs_once_approved() {
    let arguments = json!({"database": "main", "table": "{{input.table}}"});
    let fields = json!({"requiresApproval": true, "bodyTemplate": arguments, "governed": true});
    let (writ, server) = behind(Dialect::Sessions, fields).await;
    let call = writ.agent.invoke("send", json!({"table": "users"})).await.parked();
    assert!(server.methods().is_empty());

    let params = json!({"name": "drop", "arguments": {"database": "main", "table": "users"}});
    let approval =
        writ.approver.get(&format!("/approvals/{}", text(&call["approvalId"]))).await.ok();
    let body = json!({"method": "tools/call", "params": params});
    assert!(approval.to_string().contains(&body.to_string()), "{approval}");
    writ.approver.approve(&call).await.ok();
    let done = writ.becomes(&call, json!({"status": "succeeded"})).await;
    assert!(done["receipt"].is_string());
    let [sent] = &server.calls()[..] else { panic!() };
    has(&sent.json(), body);
}

#[tokio::test]
async fn a_tools_error_fails_a_plain_call_and_leaves_a_governed_one_unknown() {
    for (fields, status) in
        [(json!({}), "failed"), (json!({"readOnly": true}), "failed"), (governed(), "unknown")]
    {
        let (writ, server) =
            behind(Dialect::Stateless, merged(fields, json!({"select": ["id"]}))).await;
        server.always(Act::tool_error("No such table."));
        let call = send(&writ).await;
        ends(&call, status, "the tool reported an error");
        assert_eq!(call["output"], json!({"isError": true, "text": "No such table."}));
    }
}

#[tokio::test]
async fn fail_when_says_which_errors_mean_that_nothing_happened() {
    let checks = json!([{"path": "reason", "equals": "locked"}, {"path": "text", "equals": "No such table."}]);
    let (writ, server) =
        behind(Dialect::Stateless, merged(governed(), json!({"failWhen": checks}))).await;
    let limit = writ.limit(json!({"amount": 100})).await;
    let structured =
        json!({"isError": true, "content": [], "structuredContent": {"reason": "locked"}});
    for (act, status) in [
        (Act::tool_error("No such table."), "failed"),
        (Act::tool_error(r#"{"reason": "locked"}"#), "failed"),
        (Act::Result(structured), "failed"),
        (Act::structured(json!({"reason": "locked"})), "failed"),
        (Act::tool_error("The disk is full."), "unknown"),
    ] {
        server.always(act);
        has(&send(&writ).await, json!({"status": status}));
    }
    has(&writ.operator.get(&at("/impact-limits", &limit)).await.ok(), json!({"available": 95}));
}

#[tokio::test]
async fn only_an_answer_that_rules_the_tool_out_fails_a_governed_call() {
    let (writ, server) = behind(Dialect::SelfContained, governed()).await;
    let wants_input = json!({"resultType": "input_required", "inputRequests": {}});
    let answers_another = r#"data: {"jsonrpc":"2.0","id":0,"result":{}}"#.to_owned() + "\n\n";
    let cases = [
        (Act::Error(200, -32020), "failed", "refused the call"),
        (Act::Error(200, -32600), "unknown", "the error -32600"),
        (Act::Error(200, -32602), "unknown", "the error -32602"),
        (Act::Error(400, -32602), "unknown", "the error -32602"),
        (Act::Error(404, -32601), "unknown", "the error -32601"),
        (Act::Error(403, -32000), "failed", "answered 403"),
        (Act::Error(200, -32603), "unknown", "the error -32603"),
        (Act::Error(502, -32602), "unknown", "answered 502"),
        (Act::Error(400, -32021), "unknown", "which Writ declines"),
        (Act::Result(wants_input), "unknown", "which Writ declines"),
        (Act::Result(json!({"resultType": "task"})), "unknown", "no final result"),
        (Act::Result(json!("done")), "unknown", "not an MCP result"),
        (Act::Events(answers_another), "unknown", "ended before the answer"),
        (Act::Events("<html>\n".into()), "unknown", "malformed"),
    ];
    for (sent, (act, status, saying)) in cases.into_iter().enumerate() {
        server.always(act);
        ends(&send(&writ).await, status, saying);
        assert_eq!(server.calls().len(), sent + 1);
    }
}

#[tokio::test]
async fn a_server_that_dies_in_mid_call_leaves_it_unknown_and_is_not_called_again() {
    let (writ, server) = behind(Dialect::Sessions, governed()).await;
    server.always(Act::Hang);
    let dies = async {
        server.wait_for(1).await;
        server.restart_as(Dialect::Sessions);
        server.always(Act::text("done"));
        server.crash();
    };
    let agent = writ.agent.once("the-drop");
    let (call, ()) = tokio::join!(agent.invoke("send", json!({"amount": 5})), dies);
    ends(&call.ok(), "unknown", "broke off");

    has(
        &agent.invoke("send", json!({"amount": 5})).await.ok(),
        json!({"status": "unknown", "replayed": true}),
    );
    assert_eq!(server.calls().len(), 1);
    has(&send(&writ).await, json!({"status": "succeeded"}));
}

#[tokio::test]
async fn a_hung_server_leaves_a_write_unknown_and_fails_a_read() {
    for (read_only, status) in [(false, "unknown"), (true, "failed")] {
        let (writ, server) =
            behind(Dialect::Sessions, json!({"timeoutSeconds": 1, "readOnly": read_only})).await;
        server.always(Act::Hang);
        ends(&send(&writ).await, status, "timed out");
        assert_eq!(server.calls().len(), 1);
    }
}

#[tokio::test]
async fn a_read_tool_serves_as_a_lookup() {
    let (writ, server) =
        behind(Dialect::Sessions, json!({"name": "count", "readOnly": true})).await;
    server.always(Act::structured(json!({"rows": 9})));
    let lookups =
        json!({"a": {"action": "count", "input": {}}, "b": {"action": "count", "input": {}}});
    writ.action(json!({"lookups": lookups})).await;
    let condition = "lookup.a.rows + lookup.b.rows > input.amount";
    writ.policy(json!({"matchActionName": "send", "condition": condition, "effect": "auto_deny"}))
        .await;

    has(
        &writ.agent.invoke("send", json!({"amount": 18})).await.ok(),
        json!({"status": "succeeded"}),
    );
    assert!(writ.agent.invoke("send", json!({"amount": 17})).await.text.contains("denied"));
    assert_eq!(writ.provider.count(), 1);
}

#[tokio::test]
async fn a_rule_about_the_tools_own_errors_says_nothing_of_a_server_that_fails() {
    let every_error = json!({"failWhen": [{"path": "isError", "equals": true}]});
    let (writ, server) = behind(Dialect::Sessions, merged(governed(), every_error)).await;
    server.always(Act::Error(200, -32603));
    ends(&send(&writ).await, "unknown", "the error -32603");
}
