//! Handshakes, and the sessions that they open.

use std::collections::HashSet;

use writ_tests::*;

use super::{DIALECTS, behind, declare, ends, governed, send};

const HANDSHAKE: [&str; 3] = ["server/discover", "initialize", "notifications/initialized"];

#[tokio::test]
async fn a_tool_is_called_in_every_dialect() {
    for dialect in DIALECTS {
        let (writ, server) = behind(dialect, governed()).await;
        has(
            &send(&writ).await,
            json!({"status": "succeeded", "grade": "acknowledged", "body": "done"}),
        );

        let [call] = &server.calls()[..] else { panic!("{dialect:?}: {:?}", server.methods()) };
        let params = json!({"name": "drop", "arguments": {"table": "users", "amount": 5}});
        has(&call.json(), json!({"method": "tools/call", "params": params}));
        assert_eq!(call.header("mcp-name"), Some("drop"));
    }
}

#[tokio::test]
async fn a_restarted_server_gets_a_new_session_and_one_call() {
    for (before, after) in
        DIALECTS.into_iter().flat_map(|one| [(one, one), (one, DIALECTS[3]), (DIALECTS[3], one)])
    {
        let (writ, server) = behind(before, governed()).await;
        send(&writ).await;
        server.restart_as(after);
        has(&send(&writ).await, json!({"status": "succeeded"}));
        assert_eq!(server.calls().len(), 2, "{before:?} to {after:?}");
    }
}

#[tokio::test]
async fn a_refusal_of_the_call_itself_is_not_taken_for_the_end_of_its_session() {
    for (dialect, status) in
        [(Dialect::SessionsWith400, 400), (Dialect::SelfContained, 400), (Dialect::Stateless, 404)]
    {
        let (writ, server) = behind(dialect, governed()).await;
        server.always(Act::Error(status, -32000));
        has(&send(&writ).await, json!({"status": "failed", "responseStatus": status}));
        assert_eq!(server.calls().len(), 1);
    }
}

#[tokio::test]
async fn a_server_that_loses_every_session_is_asked_twice_and_no_more() {
    let (writ, server) = behind(Dialect::Sessions, governed()).await;
    server.always(Act::Error(404, -32001));
    has(&send(&writ).await, json!({"status": "failed", "responseStatus": 404}));
    assert_eq!(server.calls().len(), 2);
}

#[tokio::test]
async fn a_call_with_no_session_fails_before_its_claim() {
    let writ = Gateway::start().await;
    writ.provider.always(Answer::new(405, "This is a web page."));
    declare(&writ, &writ.provider.origin, json!({}), governed()).await;
    let limit = writ.limit(json!({"amount": 5})).await;

    let call = send(&writ).await;
    ends(&call, "failed", "405; its URL must be that of a Streamable HTTP endpoint");
    has(&call, json!({"durationMs": null}));
    has(&writ.operator.get(&at("/impact-limits", &limit)).await.ok(), json!({"available": 5}));
    assert!(writ.provider.received().iter().all(|seen| seen.json()["method"] != "tools/call"));
}

#[tokio::test]
async fn a_credential_that_the_server_rejects_is_named_as_the_cause() {
    let (writ, server) = behind(Dialect::Sessions, json!({})).await;
    server.accept_only(&["another"]);
    let call = send(&writ).await;
    ends(&call, "failed", "the server answered 401");
    has(&call, json!({"rejectionReason": "credential_unavailable"}));
}

#[tokio::test]
async fn each_account_has_a_session_of_its_own() {
    let (writ, server) = (Gateway::start().await, ToolServer::start(Dialect::Sessions).await);
    writ.operator.put("/integrations/crm", json!({"hosts": ["127.0.0.1"]})).await.ok();
    declare(&writ, &server.url, json!({"Authorization": "Bearer {{connection:crm}}"}), json!({}))
        .await;
    let agent =
        writ.key(json!({"name": "desk", "role": "agent", "scopes": ["end-users:act"]})).await;
    for user in ["ann", "bob"] {
        let account =
            json!({"integration": "crm", "endUser": user, "token": format!("token-of-{user}")});
        writ.operator.post("/connections", account).await.created();
        agent.for_user(user).invoke("send", json!({})).await.ok();
    }
    let [ann, bob] = &server.calls()[..] else { panic!() };
    assert_eq!(bob.header("authorization"), Some("Bearer token-of-bob"));
    assert_ne!(ann.header("mcp-session-id"), bob.header("mcp-session-id"));
}

#[tokio::test]
async fn agents_and_end_users_that_share_a_credential_share_no_session() {
    let (writ, server) = behind(Dialect::Sessions, json!({})).await;
    let desk =
        writ.key(json!({"name": "desk", "role": "agent", "scopes": ["end-users:act"]})).await;
    for caller in [&writ.agent, &desk, &desk.for_user("ann"), &desk.for_user("bob")] {
        has(&caller.invoke("send", json!({})).await.ok(), json!({"status": "succeeded"}));
    }
    let calls = server.calls();
    let sessions: HashSet<_> = calls.iter().map(|call| call.header("mcp-session-id")).collect();
    assert_eq!(sessions.len(), 4);
}

#[tokio::test]
async fn a_servers_own_requests_are_declined_at_once_and_its_pings_answered() {
    let (writ, server) = behind(Dialect::Sessions, json!({})).await;
    for method in ["sampling/createMessage", "elicitation/create", "roots/list"] {
        server.always(Act::Ask(method));
        let answer = &send(&writ).await["output"];
        has(answer, json!({"id": 7, "error": {"code": -32601}}));
        assert!(text(&answer["error"]["message"]).contains("no sampling, elicitation or roots"));
    }
    server.always(Act::Ask("ping"));
    has(&send(&writ).await["output"], json!({"id": 7, "result": {}, "error": absent()}));
}

#[tokio::test]
async fn names_and_marked_arguments_stay_single_header_values() {
    let headers = json!({"Region": "/where/region", "Dry": "/dry", "Unset": "/unset"});
    let tool = json!({"server": "db", "tool": "löschen", "paramHeaders": headers});
    let (writ, server) = behind(Dialect::SelfContained, json!({"mcp": tool})).await;
    let input = json!({"where": {"region": "a\r\nb: c"}, "dry": true, "unset": null});
    writ.agent.invoke("send", input).await.ok();

    let call = &server.calls()[0];
    let sent = ["mcp-name", "mcp-param-region", "mcp-param-dry", "mcp-param-unset"]
        .map(|name| call.header(name));
    assert_eq!(
        sent,
        [Some("=?base64?bMO2c2NoZW4=?="), Some("=?base64?YQ0KYjogYw==?="), Some("true"), None]
    );
}

/// A deployment has many processes, each with sessions of its own.
mod local {
    use super::*;

    #[tokio::test]
    async fn calls_that_come_together_share_one_handshake_and_later_ones_reuse_it() {
        let (writ, server) = behind(Dialect::Sessions, json!({})).await;
        join_all((0..8).map(|_| send(&writ))).await;
        send(&writ).await;

        assert_eq!(server.methods(), [&HANDSHAKE[..], &["tools/call"; 9]].concat());
        let ids: HashSet<_> = server.calls().iter().map(|call| call.json()["id"].clone()).collect();
        assert_eq!(ids.len(), 9);
    }

    #[tokio::test]
    async fn a_rotated_secret_gets_a_new_session() {
        let (writ, server) = (Gateway::start().await, ToolServer::start(Dialect::Sessions).await);
        writ.secret("KEY", "the-first-value").await;
        declare(&writ, &server.url, json!({"Authorization": "Bearer {{secret:KEY}}"}), json!({}))
            .await;
        send(&writ).await;
        writ.secret("KEY", "the-second-value").await;
        send(&writ).await;
        assert_eq!(server.methods(), [&HANDSHAKE[..], &["tools/call"]].concat().repeat(2));
    }
}

#[tokio::test]
async fn a_server_that_answers_400_to_every_error_is_not_called_again() {
    let (writ, server) = behind(Dialect::SessionsWith400, governed()).await;
    server.refuse_pings();
    server.always(Act::Error(400, -32000));
    has(&send(&writ).await, json!({"responseStatus": 400}));
    assert_eq!(server.calls().len(), 1);
}

#[tokio::test]
async fn an_approved_call_waits_out_a_429_to_its_handshake() {
    let writ = Gateway::start().await;
    writ.provider.always(Answer::new(429, "").header("Retry-After", "600"));
    declare(&writ, &writ.provider.origin, json!({}), json!({"requiresApproval": true})).await;
    let call = writ.agent.invoke("send", json!({})).await.parked();
    writ.approver.approve(&call).await.ok();
    let path = format!("{}?waitSeconds=2", at("/actions/invocations", &call));
    eventually(async || writ.provider.received().pop().ok_or("no handshake")).await;
    has(&writ.agent.get(&path).await.ok(), json!({"status": "running"}));
}
