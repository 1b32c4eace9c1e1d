use writ_tests::*;

use super::issuer::{connect_expired, send, set_up, tokens_seen};
use super::{connect, declare, lacks_credential, loopback};
use crate::console::seen_by_approver;
use crate::console::tab::Page;

async fn acting_agent(writ: &Gateway) -> Client {
    writ.key(json!({"name": "app", "role": "agent", "scopes": ["end-users:act"]})).await
}

#[tokio::test]
async fn each_call_carries_its_own_users_token_and_never_the_workspaces() {
    let writ = Gateway::start().await;
    declare(&writ, loopback(), json!({})).await;
    let app = acting_agent(&writ).await;
    let ann = connect(&writ, json!({"endUser": "ann", "token": "token-of-ann"})).await;
    connect(&writ, json!({"endUser": "bob", "token": "token-of-bob"})).await;
    lacks_credential(&app.invoke("send", json!({"endUser": "ann"})).await.ok(), "not connected");
    connect(&writ, json!({"token": "token-of-all"})).await;
    for (client, owner) in
        [(app.for_user("ann"), "ann"), (app.for_user("bob"), "bob"), (app.clone(), "all")]
    {
        client.invoke("send", json!({"endUser": "bob"})).await.ok();
        assert_eq!(
            writ.provider.last().header("authorization").unwrap(),
            format!("Bearer token-of-{owner}")
        );
    }
    app.for_user("ann").mcp().call("send", json!({"endUser": "bob", "Writ-End-User": "bob"})).await;
    assert_eq!(writ.provider.last().header("authorization"), Some("Bearer token-of-ann"));
    writ.operator.delete(&at("/connections", &ann)).await.ok();
    for user in ["ann", "Bob", "cy"] {
        app.for_user(user).invoke("send", json!({})).await.fails(409, "END_USER_NOT_CONNECTED");
    }
    assert_eq!(writ.provider.count(), 4);
}

#[tokio::test]
async fn a_token_is_never_shown_listed_or_echoed() {
    let writ = Gateway::start().await;
    declare(&writ, loopback(), json!({})).await;
    let made = connect(&writ, json!({"token": "token-of-all"})).await;
    connect(&writ, json!({"endUser": "ann", "token": "token-of-ann"})).await;
    writ.provider
        .answer(|request| Answer::json(200, json!({"saw": request.header("authorization")})));
    has(
        &writ.agent.invoke("send", json!({})).await.ok(),
        json!({"output": {"saw": "Bearer [REDACTED]"}}),
    );
    for path in ["/connections", &at("/connections", &made), "/audit", "/actions/invocations"] {
        let reply = writ.operator.get(path).await;
        assert!(reply.status == 200 && !reply.text.contains("token-of"), "{reply}");
    }
    has(&writ.operator.get("/connections?integration=crm").await.ok(), json!([{}, {}]));
    has(
        &writ.operator.get("/connections?endUser=ann").await.ok(),
        json!([{"endUser": "ann", "status": "active"}]),
    );
    has(&writ.operator.get("/connections?integration=github").await.ok(), json!([]));
    writ.neighbour().await.operator.get(&at("/connections", &made)).await.fails(404, "NOT_FOUND");
    writ.agent.get("/connections").await.lacks("secrets:read");
    writ.agent.post("/connections", json!({})).await.lacks("secrets:write");
}

#[tokio::test]
async fn an_approval_binds_the_account() {
    let writ = Gateway::start().await;
    declare(&writ, loopback(), json!({"requiresApproval": true})).await;
    let made = connect(&writ, json!({"token": "first-token"})).await;
    let park = async || writ.agent.invoke("send", json!({})).await.parked();
    let (kept, voided) = (park().await, park().await);
    seen_by_approver(&writ, &kept).await.shows(200, &["crm, connected"]);
    let vote = writ.approver.approve(&kept).await.ok();
    has(&vote["approval"]["payload"]["account"], json!({"id": made["id"], "integration": "crm"}));
    writ.becomes(&kept, json!({"status": "succeeded"})).await;
    connect(&writ, json!({"token": "second-token"})).await;
    writ.approver.approve(&voided).await.ok();
    lacks_credential(&writ.becomes(&voided, json!({"status": "failed"})).await, "connected again");
    writ.provider.only();
}

#[tokio::test]
async fn a_token_does_not_follow_a_changed_host() {
    let writ = Gateway::start().await;
    writ.operator.put("/integrations/crm", json!({"hosts": ["127.0.0.2"]})).await.ok();
    connect(&writ, json!({"token": "for-the-old-host"})).await;
    declare(&writ, json!({"hosts": ["127.0.0.1", "127.0.0.2"]}), json!({})).await;
    lacks_credential(&writ.agent.invoke("send", json!({})).await.ok(), "reconnect");
    connect(&writ, json!({"token": "for-both-hosts"})).await;
    writ.operator.put("/integrations/crm", json!({"hosts": ["127.0.0.2"]})).await.ok();
    lacks_credential(&writ.agent.invoke("send", json!({})).await.ok(), "may not go to");
    assert_eq!(writ.provider.count(), 0);
}

#[tokio::test]
async fn an_account_is_called_and_read_back_at_its_own_host() {
    let (writ, elsewhere) = (Gateway::start().await, Provider::start().await);
    writ.secret("APP", "the-apps-secret").await;
    let action = json!({
        "urlTemplate": "http://{{connection.host}}/tickets?app={{secret:APP}}",
        "verify": {"url": "http://{{connection.host}}/tickets/{{response.id}}", "status": 200},
    });
    declare(&writ, json!({"hostTemplate": "127.0.0.1:{port}"}), action).await;
    for host in
        [json!(null), json!("127.0.0.2:80"), json!("127.0.0.1:80@x.test"), json!("127.0.0.1:80/x")]
    {
        writ.operator
            .post("/connections", json!({"integration": "crm", "token": "t", "host": host}))
            .await
            .invalid("host");
    }
    let app = acting_agent(&writ).await;
    for (user, provider) in [("ann", &writ.provider), ("bob", &elsewhere)] {
        let (host, token) =
            (provider.origin.trim_start_matches("http://"), format!("token-of-{user}"));
        connect(&writ, json!({"endUser": user, "token": token, "host": host})).await;
        let preview = app.for_user(user).post("/actions/send/previews", json!({})).await.created();
        assert_eq!(
            preview["request"]["url"],
            provider.origin.clone() + "/tickets?app={{secret:APP}}"
        );
        has(
            &app.for_user(user).invoke("send", json!({})).await.ok(),
            json!({"grade": "confirmed"}),
        );
        let bearer = format!("Bearer {token}");
        assert_eq!(
            provider
                .received()
                .iter()
                .filter(|seen| seen.header("authorization") == Some(&bearer))
                .count(),
            2
        );
        assert_eq!(provider.writes()[0].target, "/tickets?app=the-apps-secret");
    }
}

#[tokio::test]
async fn a_host_template_with_no_port_allows_one_in_the_url_or_in_the_account() {
    for in_url in [true, false] {
        let writ = Gateway::start().await;
        let port = writ.provider.origin.trim_start_matches("http://127.0.0.1");
        let (of_url, of_account) = if in_url { (port, "") } else { ("", port) };
        let url = ["http://{{connection.host}}", of_url, "/tickets"].concat();
        let action = json!({"urlTemplate": url, "verify": {"url": url, "status": 200}});
        declare(&writ, json!({"hostTemplate": "127.0.0.{last}"}), action).await;
        let host = format!("127.0.0.1{of_account}");
        connect(&writ, json!({"token": "token-of-all", "host": host})).await;
        has(&send(&writ.agent).await, json!({"grade": "confirmed"}));
        assert_eq!(tokens_seen(&writ), ["token-of-all"; 2]);
    }
}

#[tokio::test]
async fn a_token_outside_a_header_or_its_hosts_is_refused_on_save() {
    let writ = Gateway::start().await;
    writ.operator.put("/integrations/crm", loopback()).await.ok();
    let token = json!({"A": "{{connection:crm}}"});
    for (fields, path) in [
        (json!({"urlTemplate": "https://provider.test/?t={{connection:crm}}"}), "urlTemplate"),
        (json!({"bodyTemplate": {"t": "{{connection:crm}}"}}), "bodyTemplate.t"),
        (json!({"headers": {"A": "{{connection:absent}}"}}), "headers.A"),
        (json!({"headers": {"A": "{{connection:github}}"}}), "headers.A"),
        (json!({"headers": {"A": "{{connection:crm}}", "B": "{{connection:slack}}"}}), "headers.B"),
        (json!({"headers": token, "urlTemplate": "https://{{input.host}}/"}), "urlTemplate"),
        (json!({"headers": token, "urlTemplate": "https://{{connection.host}}/"}), "headers.A"),
        (
            json!({"headers": token, "urlTemplate": "https://{{connection.host}}.x.test/"}),
            "urlTemplate",
        ),
        (json!({"urlTemplate": "https://{{connection.host}}/"}), "urlTemplate"),
        (
            json!({"headers": token, "method": "GET", "metadata": {"requiredScope": null}}),
            "metadata.requiredScope",
        ),
    ] {
        writ.governor.post("/actions", definition(fields)).await.invalid(path);
    }
}

#[tokio::test]
async fn five_integrations_are_built_in_and_need_only_a_client() {
    let writ = Gateway::start().await;
    let all = writ.operator.get("/integrations").await.ok();
    assert_eq!(column(&all, "id"), ["github", "hubspot", "linear", "slack", "zendesk"]);
    // Nothing is connected, and the link is only read.
    let client = json!({"oauth": {"clientId": "app", "scopes": ["read", "write"]}});
    has(&writ.operator.put("/integrations/zendesk", client).await.ok(), json!({"builtIn": false}));
    let link = async |host| {
        writ.operator
            .post("/connections/links", json!({"integration": "zendesk", "host": host}))
            .await
    };
    link("a.b.zendesk.com").await.invalid("host");
    let made = link("Acme.zendesk.com").await.created();
    assert!(
        text(&made["url"]).starts_with("https://acme.zendesk.com/oauth/authorizations/new?"),
        "{made}"
    );
    writ.operator.delete("/integrations/zendesk").await.ok();
    has(
        &writ.operator.get("/integrations/zendesk").await.ok(),
        json!({"builtIn": true, "oauth": null}),
    );
}

#[tokio::test]
async fn an_expired_token_is_refreshed_for_a_direct_call_and_for_an_approved_one() {
    let writ = Gateway::start().await;
    let (_server, issuer) = set_up(&writ).await;
    issuer.lock().keeps_refresh_token = true;
    connect_expired(&writ).await;
    send(&writ.agent).await;
    connect_expired(&writ).await;
    writ.policy(json!({})).await;
    let call = writ.agent.invoke("send", json!({})).await.parked();
    writ.approver.approve(&call).await.ok();
    writ.becomes(&call, json!({"status": "succeeded"})).await;
    assert_eq!(tokens_seen(&writ), ["access-1", "access-2"]);
}
