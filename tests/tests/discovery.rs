//! The manifest, the snapshot, the compatibility document and the audit of aliases.

use writ_tests::*;

async fn include(writ: &Gateway, name: &str, key: &str, fields: Value) {
    let metadata = json!({"snapshotInclude": true, "snapshotKey": key});
    let read = json!({"name": name, "method": "GET", "urlTemplate": format!("{PROVIDER}/{name}"), "metadata": metadata});
    writ.action(merged(read, fields)).await;
}

#[tokio::test]
async fn no_discovery_document_names_a_provider_a_header_or_a_secret() {
    let writ = Gateway::start().await;
    writ.secret("SHOP_TOKEN", "a-long-secret-value").await;
    writ.action(json!({"headers": {"X-Shop-Auth": "{{secret:SHOP_TOKEN}}"}})).await;
    writ.action(json!({"name": "ask", "method": "GET"})).await;
    writ.action(json!({"name": "off", "enabled": false})).await;
    let manifest = writ.approver.get("/manifest").await.ok();
    assert_eq!(column(&manifest["actions"], "name"), ["ask", "send"]);
    let mcp = writ.agent.mcp();
    assert_eq!(
        column(&mcp.result("resources/list", json!({})).await["resources"], "uri"),
        ["writ://manifest", "writ://snapshot", "writ://compatibility"]
    );
    assert_eq!(mcp.read("writ://manifest").await, manifest);
    let compatibility = writ.agent.get("/compatibility").await.ok();
    assert_eq!(mcp.read("writ://compatibility").await, compatibility);
    let all = json!([manifest, compatibility, mcp.tools().await]).to_string();
    for hidden in ["127.0.0.1", "/things", "X-Shop-Auth", "SHOP_TOKEN"] {
        assert!(!all.contains(hidden), "{hidden}");
    }
}

#[tokio::test]
async fn the_snapshots_reads_are_made_side_by_side() {
    let (writ, gate) = (Gateway::start().await, Gate::default());
    for name in ["a", "b", "c"] {
        include(&writ, name, &format!("shop.{name}"), json!({})).await;
    }
    writ.provider.always(Answer::json(200, json!(1)).behind(&gate));
    let release = async {
        writ.provider.wait_for(3).await;
        gate.open();
    };
    let (reply, ()) = tokio::join!(writ.agent.get("/snapshot"), release);
    assert_eq!(reply.ok(), json!({"shop": {"a": 1, "b": 1, "c": 1}}));
}

#[tokio::test]
async fn a_read_that_fails_clashes_or_needs_approval_spoils_nothing_else_and_parks_nothing() {
    let writ = Gateway::start().await;
    include(&writ, "a_good", "shop.stock", json!({})).await;
    include(&writ, "broken", "down.here", json!({})).await;
    include(&writ, "clashing", "shop.stock.deeper", json!({})).await;
    include(&writ, "gated", "gated", json!({"requiresApproval": true})).await;
    include(&writ, "needy", "needy", json!({"inputSchema": {"required": ["id"]}})).await;
    include(&writ, "ruled", "ruled", json!({})).await;
    include(&writ, "text", "motd", json!({})).await;
    writ.policy(json!({"matchActionName": "ruled"})).await;
    writ.provider.answer(|request| match request.target.as_str() {
        "/broken" => Answer::new(500, "no"),
        "/text" => Answer::new(200, "Hello"),
        _ => Answer::json(200, json!({"left": 3})),
    });
    let reply = writ.agent.get("/snapshot").await;
    assert_eq!(reply.ok(), json!({"shop": {"stock": {"left": 3}}, "motd": "Hello"}));
    assert_eq!(column(&reply.body["errors"], "action"), ["broken", "clashing", "needy", "ruled"]);
    assert_eq!(writ.approver.get("/approvals").await.ok(), json!([]));
    assert_eq!(writ.provider.count(), 4);
    assert_eq!(writ.agent.mcp().read("writ://snapshot").await["data"], reply.ok());
}

#[tokio::test]
async fn a_read_that_needs_approval_once_its_lookups_are_known_is_left_out_and_asks_nobody() {
    let writ = Gateway::start().await;
    let url = format!("{PROVIDER}/plan");
    writ.action(json!({"name": "get_plan", "method": "GET", "urlTemplate": url})).await;
    include(&writ, "usage", "usage", json!({"lookups": {"plan": {"action": "get_plan"}}})).await;
    writ.policy(json!({"matchActionName": "usage", "condition": "lookup.plan.private"})).await;
    writ.provider.always(Answer::json(200, json!({"private": true})));
    let reply = writ.agent.get("/snapshot").await;
    let message = "A policy requires approval for it, so it was not called.";
    assert_eq!(writ.approver.get("/approvals").await.ok(), json!([]));
    has(&reply.body["errors"][0], json!({"action": "usage", "message": message}));
    assert_eq!(writ.provider.count(), 1);
}

#[tokio::test]
async fn the_compatibility_document_follows_an_actions_version() {
    let writ = Gateway::start().await;
    let resolution = json!({"rerenders": ["page"]});
    writ.action(json!({"metadata": {"liveContentResolution": resolution}})).await;
    let action = writ.operator.patch("/actions/send", json!({"timeoutSeconds": 5})).await.ok();
    let document = writ.agent.get("/compatibility").await.ok();
    let contract = json!({"version": 2, "versionId": action["currentVersionId"], "liveContentResolution": resolution});
    has(&document, json!({"apiVersions": ["v1", "v2"], "actions": [contract]}));
    assert_eq!(document["mcpVersions"][0], "2026-07-28");
    writ.agent.with_key("").get("/compatibility").await.fails(401, "AUTHENTICATION_FAILED");
}

#[tokio::test]
async fn the_audit_lists_aliases_and_their_clashes_and_an_alias_is_never_a_route() {
    let writ = Gateway::start().await;
    writ.action(json!({"name": "a", "metadata": {"adminAliases": ["old_save", "own", "b"]}})).await;
    writ.action(json!({"name": "b", "metadata": {"adminAliases": ["old_save"]}})).await;
    let alias = |alias, actions: &[&str]| json!({"alias": alias, "actions": actions});
    let expected = json!({
        "aliases": [alias("b", &["a"]), alias("old_save", &["a", "b"]), alias("own", &["a"])],
        "clashes": [alias("b", &["a", "b"]), alias("old_save", &["a", "b"])],
    });
    assert_eq!(writ.operator.get("/registry/audit").await.ok(), expected);
    writ.agent.get("/registry/audit").await.lacks("actions:read");
    writ.agent.post("/x/app/own", json!({})).await.fails(404, "NOT_FOUND");
    writ.agent.invoke("own", json!({})).await.fails(404, "NOT_FOUND");
}
