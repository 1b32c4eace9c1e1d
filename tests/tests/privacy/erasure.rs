//! Erasing calls and end users, and what stays.

use super::*;
use crate::receipts::claims;

/// Has an end user leave `marker` in every kind of record, and erases that user.
pub async fn erase_a_whole_story(writ: &Gateway, marker: &str) {
    writ.provider.answer(echo);
    let (officer, ann) = (eraser(writ).await, agent_of_users(writ).await.for_user("ann"));
    let url = format!("{PROVIDER}/people/{{{{input.name}}}}");
    writ.action(json!({"name": "person", "method": "GET", "urlTemplate": url})).await;
    let lookups = json!({"person": {"action": "person", "input": {"name": "{{input.name}}"}}});
    writ.action(json!({"impact": cents(), "lookups": lookups})).await;
    writ.policy(json!({"minAmount": 2})).await;
    writ.limit(json!({"amount": 100, "per": "input.name"})).await;
    writ.limit(json!({"name": "tries", "dimension": "calls", "currency": null, "period": null, "window": "1h", "amount": 100, "per": "input.name"})).await;
    let input =
        |amount, padding| json!({"amount": amount, "name": marker, "text": marker.repeat(padding)});

    let labels = json!({"runId": marker, "parentSpanId": marker});
    let labelled = merged(labels.clone(), json!({"input": input(1, 1), "operationKey": marker}));
    let small = ann.once("small").post("/actions/send/invoke", labelled.clone()).await.ok();
    let notes = format!("{}/notes", at("/actions/effects", &small));
    writ.operator.post(&notes, json!({"note": marker})).await.ok();
    ann.post("/actions/send/previews", json!({"input": input(1, 1)})).await.created();
    for (verb, status) in [("approve", "succeeded"), ("deny", "denied")] {
        let body = merged(labels.clone(), json!({"input": input(2, 500)}));
        let large = ann.post("/actions/send/invoke", body).await.parked();
        writ.approver
            .post(&format!("{}/{verb}", approval(&large)), json!({"note": marker}))
            .await
            .ok();
        writ.becomes(&large, json!({"status": status})).await;
    }
    let asked = merged(labels, json!({"title": marker, "payload": input(1, 1)}));
    let request = ann.post("/approvals", asked).await.created();
    writ.approver
        .post(&format!("{}/deny", at("/approvals", &request)), json!({"note": marker}))
        .await
        .ok();
    writ.provider
        .on_write_and_read(Answer::new(400, marker.to_owned()), Answer::json(200, json!({})));
    ann.invoke("send", json!({"amount": 1, "name": format!("{marker}-rejected")})).await.ok();

    let erasure = erase(&officer, json!({"endUserId": "ann"}), "done").await;
    has(
        &erasure,
        json!({"erasedCalls": 4, "erasedRequests": 1, "erasedPreviews": 1, "openCalls": []}),
    );
    let repeat = ann.post("/actions/send/invoke", labelled).await.ok();
    has(&repeat, json!({"id": small["id"], "replayed": true}));
    for list in [
        "actions/effects",
        "approvals",
        "impact-limits",
        "impact-limits/cap/counts",
        "impact-limits/tries/counts",
        "audit",
    ] {
        let listed = writ.operator.get(&format!("/{list}")).await.ok().to_string();
        assert!(!listed.contains(marker), "{list}: {listed:.2000}");
    }
}

#[tokio::test]
async fn nothing_that_is_shown_holds_an_erased_users_data() {
    erase_a_whole_story(&Gateway::start().await, "erased-from-lists").await;
}

#[tokio::test]
async fn a_failed_delivery_loses_the_title_of_an_erased_request() {
    let writ = Gateway::start().await;
    let _hook = crate::deliveries::refused(&writ, 1).await;
    let (officer, ann) = (eraser(&writ).await, agent_of_users(&writ).await.for_user("ann"));
    let request = ann.post("/approvals", json!({"title": "Call Ann"})).await.created();
    writ.approver.post(&format!("{}/deny", at("/approvals", &request)), json!({})).await.ok();
    let are = async |expected: [&str; 2]| {
        let failed = writ.operator.get(crate::deliveries::FAILED).await.ok();
        (json!(column(&failed, "summary")) == json!(expected)).then_some(()).ok_or(failed)
    };
    eventually(async || are(["Call Ann", "No. 0"]).await).await;
    erase(&officer, json!({"endUserId": "ann"}), "done").await;
    are(["The details have been erased.", "No. 0"]).await.unwrap();
}

#[tokio::test]
async fn an_erased_call_keeps_its_record_receipt_count_and_guard() {
    let writ = Gateway::start().await;
    writ.provider.answer(echo);
    writ.action(json!({"impact": cents()})).await;
    writ.limit(json!({"amount": 10, "per": "input.tax"})).await;
    let (call, officer) =
        (writ.agent.once("k").invoke("send", personal()).await.ok(), eraser(&writ).await);
    let (other, signed) =
        (writ.agent.mcp().call("send", personal()).await, claims(&writ, &call).await);
    let request = json!({"invocationIds": [call["id"], other["invocationId"]]});
    let erasure = erase(&officer, request.clone(), "done").await;

    let erased = writ.current(&call).await;
    let kept = json!({"status": "succeeded", "responseStatus": 200, "impact": call["impact"], "principal": "agent"});
    has(&erased, merged(kept, json!({"output": null, "body": "", "inputSalt": absent()})));
    assert!(erased["input"] == json!({}) && erased["erasedAt"].is_string());
    assert_eq!(claims(&writ, &call).await, signed);
    has(
        &writ.agent.once("k").invoke("send", personal()).await.ok(),
        json!({"id": call["id"], "replayed": true}),
    );
    assert_eq!(
        writ.agent
            .once("k")
            .invoke("send", json!({"amount": 1}))
            .await
            .naming("different request")
            .status
            / 100,
        4
    );
    has(&writ.agent.invoke("send", personal()).await.ok(), json!({"grade": "refused"}));
    has(
        &writ.operator.get("/impact-limits/cap/counts").await.ok(),
        json!([{"value": null, "used": 10}]),
    );
    assert_eq!(writ.provider.count(), 2);

    let entry = json!({"event": "erasure.requested", "principal": "officer", "subject": erasure["id"], "detail": request});
    has(&writ.operator.get("/audit?limit=1").await.ok(), json!([entry]));
    has(&officer.get("/erasures").await.ok(), json!([{"id": erasure["id"], "erasedCalls": 2}]));
}

#[tokio::test]
async fn an_erasure_names_the_open_calls_and_goes_on_when_they_end() {
    let writ = Gateway::start().await;
    writ.action(json!({"requiresApproval": true, "governed": true})).await;
    let (officer, helper) = (eraser(&writ).await, agent_of_users(&writ).await);
    writ.operator.put("/integrations/crm", json!({"hosts": ["127.0.0.1"]})).await.ok();
    let mut calls = Vec::new();
    for user in ["ann", "bob"] {
        writ.operator
            .post(
                "/connections",
                json!({"integration": "crm", "endUser": user, "token": "a token"}),
            )
            .await
            .created();
        calls.push(helper.for_user(user).invoke("send", personal()).await.parked());
    }
    let erasure = erase(&officer, json!({"endUserId": "ann"}), "waiting").await;
    has(
        &erasure,
        json!({"openCalls": [calls[0]["id"]], "erasedCalls": 0, "erasedConnections": 1, "completedAt": null}),
    );
    has(&writ.operator.get("/connections").await.ok(), json!([{"endUser": "bob"}]));
    calls.push(helper.for_user("ann").invoke("send", personal()).await.parked());
    for call in &calls {
        writ.approver.deny(call).await.ok();
    }
    officer
        .until(
            &at("/erasures", &erasure),
            json!({"status": "done", "erasedCalls": 1, "openCalls": []}),
        )
        .await;
    hides(writ.operator.get(&approval(&calls[0])).await.ok());
    claims(&writ, &calls[0]).await;
    for untouched in &calls[1..] {
        has(&writ.current(untouched).await, json!({"input": personal(), "erasedAt": absent()}));
    }
}

#[tokio::test]
async fn an_erasure_takes_its_scope_and_names_what_is_wrong() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    let (call, officer) = (writ.agent.invoke("send", json!({})).await.ok(), eraser(&writ).await);
    let by_id = json!({"invocationIds": [call["id"]]});
    writ.governor.post("/erasures", by_id.clone()).await.lacks("calls:erase");
    officer.post("/erasures", json!({})).await.invalid("endUserId");
    officer
        .post("/erasures", merged(by_id.clone(), json!({"endUserId": "ann"})))
        .await
        .invalid("invocationIds");
    officer.post("/erasures", json!({"invocationIds": ["ann"]})).await.invalid("invocationIds.0");
    let stranger = eraser(&writ.neighbour().await).await;
    stranger
        .post("/erasures", by_id.clone())
        .await
        .invalid("invocationIds")
        .naming(text(&call["id"]));
    let bob = writ.key(json!({"name": "bobs", "scopes": ["calls:erase"], "endUser": "bob"})).await;
    bob.post("/erasures", by_id).await.invalid("invocationIds");
    bob.post("/erasures", json!({"endUserId": "ann"})).await.fails(403, "AUTHORIZATION_ERROR");
    has(&writ.current(&call).await, json!({"erasedAt": absent()}));
}

#[tokio::test]
async fn an_action_may_keep_its_data_for_less_long_than_its_record() {
    let writ = Gateway::start().await;
    writ.provider.answer(echo);
    writ.action(json!({"dataTtlSeconds": 1, "governed": true})).await;
    let call = writ.agent.invoke("send", personal()).await.ok();
    assert!(text(&call["body"]).contains(TAX_ID));
    hides(writ.becomes(&call, json!({"status": "succeeded", "body": ""})).await);
}

#[tokio::test]
async fn a_replay_of_past_calls_does_not_judge_an_input_that_it_lacks() {
    let writ = Gateway::start().await;
    writ.action(masked(json!({}))).await;
    writ.agent.invoke("send", personal()).await.ok();
    let policy = json!({"name": "no", "matchKind": "action", "effect": "auto_deny", "condition": "input.tax.startsWith('TX')"});
    let trial = json!({"policies": [policy], "dryRun": true, "replay": "1h"});
    let tried = writ.operator.post("/changes", trial).await.ok();
    has(&tried, json!({"replay": {"changedCount": 0, "unjudged": {"inputNotKept": 1}}}));
}
