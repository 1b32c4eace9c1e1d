//! Follows each guide of the manual as a reader would, with a loopback provider in place of the real one.

mod local;
mod reader;

use std::collections::HashMap;

use writ_tests::*;

use self::reader::Reader;
use crate::servers::official::{FILESYSTEM, Process};

/// Follows a guide at a running gateway, with each text of `swaps` replaced.
async fn follow(writ: &Gateway, guide: &str, swaps: &[(&str, &str)]) -> Reader {
    let mut reader = Reader::at(&writ.root);
    reader.follow(guide, swaps).await;
    reader
}

#[tokio::test]
async fn refunds_keep_to_the_payment_the_customers_cap_and_finances_word() {
    let writ = Gateway::start().await;
    writ.provider.answer(|request| match request.target.strip_prefix("/v1/payment_intents/") {
        Some(id) => Answer::json(
            200,
            json!({"id": id, "customer": "cus_1", "currency": "usd", "amount_received": 15000}),
        ),
        None => Answer::json(200, json!({"id": "re_1", "status": "succeeded"})),
    });
    let swaps = [("https://api.stripe.com", &*writ.provider.origin)];
    let reader = follow(&writ, include_str!("../../../docs/guides/refunds.md"), &swaps).await;

    reader.saw(&[
        "confirmed",
        "No payment twice",
        "denied",
        "pending_approval",
        "impact_limit_exceeded",
        "cus_1",
    ]);
    let sent: Vec<_> = writ.provider.writes().into_iter().map(|write| write.body).collect();
    assert_eq!(sent, ["payment_intent=pi_1&amount=2500", "payment_intent=pi_2&amount=15000"]);
}

#[tokio::test]
async fn a_labels_removal_is_read_back() {
    let writ = Gateway::start().await;
    let mut labels = json!([{"name": "needs triage"}, {"name": "bug"}]);
    writ.provider.answer(move |request| {
        if !request.is_read() {
            labels = json!([{"name": "bug"}]);
        }
        Answer::json(200, json!({"number": 12, "labels": labels}))
    });
    let swaps = [("https://api.github.com", &*writ.provider.origin)];
    let reader = follow(&writ, include_str!("../../../docs/guides/github-label.md"), &swaps).await;

    reader.saw(&["confirmed", "The read-back matched"]);
    let sent: Vec<_> = writ
        .provider
        .received()
        .iter()
        .map(|seen| format!("{} {}", seen.method, seen.target))
        .collect();
    assert_eq!(
        sent,
        [
            "DELETE /repos/OWNER/NAME/issues/12/labels/needs%20triage",
            "GET /repos/OWNER/NAME/issues/12"
        ]
    );
}

#[tokio::test]
async fn each_reply_carries_its_own_users_refreshed_token() {
    let (writ, issuer) = (Gateway::start().await, Provider::start().await);
    issuer.answer(|request| {
        let form: HashMap<_, _> = request.form().into_iter().collect();
        assert_eq!((&*form["client_id"], &*form["client_secret"]), ("writ", "typed-6"));
        let grant = match form.get("code") {
            Some(code) => json!({"access_token": "stale", "expires_in": 0, "refresh_token": code}),
            None => json!({"access_token": format!("from-{}", form["refresh_token"])}),
        };
        Answer::json(200, grant)
    });
    let on_loopback = format!(
        "hostTemplate: 127.0.0.1:{{port}}\n    oauth:\n      tokenUrl: {}/token",
        issuer.origin
    );
    let swaps = [
        ("https://{{", "http://{{"),
        ("example.zendesk.com", writ.provider.origin.trim_start_matches("http://")),
        ("oauth:", &on_loopback),
    ];
    let mut codes = ["ann", "bob"].into_iter();
    let browser = async |line: &str| {
        if let Some((_, rest)) = line.split_once("&state=") {
            let (code, state) = (codes.next().unwrap(), rest.split('&').next().unwrap());
            let callback = format!("//oauth/callback?code={code}&state={state}");
            let reply = writ.root.with_key("").get(&callback).await;
            assert_eq!(reply.status, 200, "{reply}");
        }
    };
    let mut reader = Reader::at(&writ.root);
    let guide = include_str!("../../../docs/guides/zendesk-reply.md");
    reader.follow_with_browser(guide, &swaps, browser).await;

    reader.saw(&["user-3"]);
    let seen = |request: &Received| {
        format!("{} {}", request.target, request.header("authorization").unwrap())
    };
    let sent: Vec<_> = writ.provider.received().iter().map(seen).collect();
    assert_eq!(sent, ["/api/v2/tickets/7 Bearer from-ann", "/api/v2/tickets/8 Bearer from-bob"]);
}

#[tokio::test]
async fn an_imported_operation_is_called_over_mcp() {
    let writ = Gateway::start().await;
    let swaps = [("https://notes.example.com", &*writ.provider.origin)];
    let reader = follow(&writ, include_str!("../../../docs/guides/import-to-mcp.md"), &swaps).await;

    reader.saw(&[r#""name":"getNote""#, r#""grade":"acknowledged""#]);
    let sent = writ.provider.only();
    assert_eq!(
        (sent.json(), sent.header("authorization")),
        (json!({"text": "Hello"}), Some("Bearer typed-3"))
    );
}

#[tokio::test]
async fn an_unknown_call_is_found_and_settled_without_a_second_send() {
    let writ = Gateway::start().await;
    writ.provider.always(Answer::hang_up());
    let swaps = [("https://bank.example.com", &*writ.provider.origin)];
    let reader = follow(&writ, include_str!("../../../docs/guides/unknown-call.md"), &swaps).await;

    reader.saw(&["unknown", "Resolved as failed by operator"]);
    assert_eq!(writ.provider.only().json()["reference"], reader.last("inv_"));
}

#[tokio::test]
async fn a_merge_waits_for_the_approver_and_a_pull_request_is_replayed() {
    let writ = Gateway::start().await;
    let swaps = [("https://shop.example.com", &*writ.provider.origin)];
    let reader = follow(&writ, include_str!("../../../docs/guides/pull-requests.md"), &swaps).await;

    reader.saw(&[
        "waits for approval",
        "Applied 2 changes",
        "1 call of refund: allowed -> needs approval",
    ]);
    assert_eq!(writ.provider.only().json(), json!({"amount": 7500}));
}

#[tokio::test]
#[ignore = "run by tests/clients/run"]
async fn the_official_filesystem_server_is_gated_in_three_commands() {
    let (writ, server) = (Gateway::start().await, Process::start(FILESYSTEM).await);
    let (url, folder) = (server.url(), server.file("").display().to_string());
    // On a shared deployment, another guide has made the environment of this name.
    let own = format!("--environment {}-notes", writ.environment);
    let swaps = [
        ("http://127.0.0.1:8931/mcp", &*url),
        ("/srv/notes/", &*folder),
        ("--environment notes", &*own),
    ];
    let reader = follow(&writ, include_str!("../../../docs/guides/mcp-server.md"), &swaps).await;

    reader.saw(&["pending_approval", "Ship it.", "No changes"]);
    assert_eq!(std::fs::read_to_string(server.file("plan.txt")).unwrap(), "Ship it.");
}
