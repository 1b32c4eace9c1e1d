//! Reads that Writ makes for itself before it decides a call.

use writ_tests::*;

/// What the provider's record holds, and an agent must never be told.
const CUSTOMER: &str = "cus_private";

fn order(paid: u64) -> Answer {
    Answer::json(200, json!({"id": "o1", "paid": paid, "customer": CUSTOMER}))
}

fn lookup_of(action: &str) -> Value {
    json!({"action": action, "input": {"id": "{{input.order}}"}})
}

/// `send` looks up an order of which 500 was paid, and may not be for more than that.
async fn shop(fields: Value) -> Gateway {
    let writ = Gateway::start().await;
    let url = format!("{PROVIDER}/orders/{{{{input.id}}}}");
    writ.action(json!({"name": "get_order", "method": "GET", "urlTemplate": url})).await;
    let send = json!({"impact": cents(), "lookups": {"order": lookup_of("get_order")}});
    writ.action(merged(send, fields)).await;
    let condition = "input.amount > lookup.order.paid";
    writ.policy(json!({"name": "paid", "matchActionName": "send", "condition": condition, "effect": "auto_deny"})).await;
    writ.provider.on_write_and_read(Answer::json(200, json!({})), order(500));
    writ
}

fn refund(amount: u64) -> Value {
    json!({"order": "o1", "amount": amount})
}

#[tokio::test]
async fn a_rule_rests_on_the_providers_record_and_the_lookup_is_not_the_agents_call() {
    let writ = shop(json!({})).await;
    writ.policy(json!({"matchActionName": "get_order", "effect": "auto_deny"})).await;
    let claimed = merged(refund(501), json!({"lookup": {"order": {"paid": 9999}}}));
    has(&writ.agent.invoke("send", claimed).await.ok(), json!({"status": "denied"}));
    has(&writ.agent.invoke("send", refund(500)).await.ok(), json!({"status": "succeeded"}));
    assert_eq!(writ.provider.writes().len(), 1);
    assert_eq!(writ.provider.reads()[0].target, "/orders/o1");
    assert_eq!(writ.operator.get("/actions/get_order/invocations").await.ok(), json!([]));
}

#[tokio::test]
async fn lookups_are_read_side_by_side() {
    let lookups = json!({"order": lookup_of("get_order"), "again": lookup_of("get_order")});
    let (writ, gate) = (shop(json!({"lookups": lookups})).await, Gate::default());
    writ.provider.on_write_and_read(Answer::json(200, json!({})), order(500).behind(&gate));
    let both_arrive = async {
        writ.provider.wait_for(2).await;
        gate.open();
    };
    let (call, ()) = tokio::join!(writ.agent.invoke("send", refund(1)), both_arrive);
    has(&call.ok(), json!({"status": "succeeded"}));
}

#[tokio::test]
async fn a_lookup_that_fails_stops_the_call_and_quotes_nothing() {
    let writ = shop(json!({})).await;
    for (answer, why) in [
        (Answer::json(404, json!({"customer": CUSTOMER})), "answered 404"),
        (Answer::new(200, CUSTOMER), "is not JSON"),
        (Answer::json(200, json!([CUSTOMER.repeat(8_000)])), "64 KiB"),
        (Answer::hang_up(), "broke off"),
    ] {
        writ.provider.on_write_and_read(Answer::json(200, json!({})), answer);
        let reply = writ.agent.invoke("send", refund(1)).await;
        has(&reply.ok(), json!({"status": "failed", "decision": {"source": "lookup"}}));
        assert!(reply.text.contains(why) && !reply.text.contains(CUSTOMER), "{}", reply.text);
    }
    let unnamed = writ.agent.invoke("send", json!({"amount": 1})).await;
    unnamed.fails(400, "VALIDATION_ERROR").naming("lookup order");
    writ.operator.patch("/actions/get_order", json!({"enabled": false})).await.ok();
    assert!(text(&writ.agent.invoke("send", refund(1)).await.ok()["error"]).contains("disabled"));
    assert!(writ.provider.writes().is_empty());
}

#[tokio::test]
async fn the_approver_sees_the_values_and_the_agent_never_does() {
    let writ = shop(json!({})).await;
    let quoting = "int(lookup.order.customer) > 0 || input[lookup.order.customer]";
    writ.policy(json!({"matchActionName": "send", "condition": quoting})).await;
    let call = writ.agent.invoke("send", refund(1)).await.parked();
    let approval = format!("/approvals/{}", text(&call["approvalId"]));
    let seen = writ.approver.get(&approval).await.ok();
    has(&seen["payload"]["lookups"], json!({"values": {"order": {"customer": CUSTOMER}}}));
    assert!(seen["payload"]["lookups"]["readAt"].is_string());
    assert!(crate::console::seen_by_approver(&writ, &call).await.text.contains(CUSTOMER));

    let decider = writ.key(json!({"name": "both", "principal": "agent", "scopes": ["approvals:read", "approvals:decide"]})).await;
    writ.approver.approve(&call).await.ok();
    writ.becomes(&call, json!({"status": "succeeded"})).await;
    for (reader, path) in [
        (&writ.agent, approval.clone()),
        (&decider, approval),
        (&writ.agent, at("/actions/effects", &call)),
    ] {
        let reply = reader.get(&path).await;
        assert!(reply.status == 200 && !reply.text.contains(CUSTOMER), "{}", reply.text);
    }
}

#[tokio::test]
async fn a_preview_runs_them_only_for_a_key_that_reads_actions() {
    let writ = shop(json!({})).await;
    let body = json!({"input": refund(501)});
    let blind = writ.agent.post("/actions/send/previews", body.clone()).await.created();
    has(&blind, json!({"decision": null, "lookups": null}));
    assert_eq!(writ.provider.count(), 0);

    let reader = json!({"name": "reader", "principal": "agent", "role": "agent", "scopes": ["actions:read"]});
    let seen = writ.key(reader).await.post("/actions/send/previews", body).await.created();
    has(
        &seen,
        json!({"decision": {"effect": "auto_deny"}, "lookups": {"values": {"order": {"paid": 500}}}}),
    );
    has(&writ.agent.get(&at("/actions/previews", &seen)).await.ok(), json!({"lookups": null}));
}

#[tokio::test]
async fn every_check_is_made_again_at_dispatch_on_new_values() {
    let whole = merged(cents(), json!({"amount": "lookup.order.paid"}));
    for (impact, paid_now, ending) in [
        (cents(), 400, json!({"status": "succeeded"})),
        (cents(), 99, json!({"status": "failed", "rejectionReason": "policy_denies"})),
        (whole.clone(), 500, json!({"status": "succeeded", "impact": [{"amount": 500}]})),
        (whole, 900, json!({"status": "failed", "rejectionReason": "action_changed"})),
    ] {
        let writ = shop(json!({"requiresApproval": true, "impact": impact})).await;
        let call = writ.agent.invoke("send", refund(100)).await.parked();
        writ.provider.on_write_and_read(Answer::json(200, json!({})), order(paid_now));
        writ.approver.approve(&call).await.ok();
        let sent = usize::from(ending["status"] == "succeeded");
        writ.becomes(&call, ending).await;
        assert_eq!(writ.provider.writes().len(), sent);
    }
}

#[tokio::test]
async fn a_bad_lookup_or_a_rule_that_reads_a_missing_one_is_refused_at_its_place() {
    let writ = shop(json!({})).await;
    writ.action(json!({"name": "gated", "method": "GET", "requiresApproval": true})).await;
    let with_lookups = json!({"order": lookup_of("get_order")});
    writ.action(json!({"name": "nested", "method": "GET", "lookups": with_lookups})).await;
    let five: Value = (0..5).map(|n| (format!("a{n}"), lookup_of("get_order"))).collect();
    let mut cases = vec![
        (json!({"lookups": five}), "lookups"),
        (json!({"lookups": {"1st": lookup_of("get_order")}}), "lookups.1st"),
        (
            json!({"lookups": {"a": {"action": "get_order", "input": {"id": "{{secret:K}}"}}}}),
            "lookups.a.input.id",
        ),
        (
            json!({"impact": merged(cents(), json!({"amount": "lookup.order.paid"}))}),
            "impact.amount",
        ),
        (
            json!({"method": "GET", "lookups": with_lookups, "metadata": {"requiredScope": null}}),
            "metadata.requiredScope",
        ),
    ];
    let unfit = ["nothing", "send", "gated", "nested", "other"];
    cases
        .extend(unfit.map(|name| (json!({"lookups": {"a": lookup_of(name)}}), "lookups.a.action")));
    for (fields, place) in cases {
        let wanted = definition(merged(fields, json!({"name": "other"})));
        writ.governor.post("/actions", wanted).await.invalid(place);
    }
    for (action, condition) in [
        (json!("send"), "lookup.ordr.paid > 1"),
        (json!(null), "lookup.order.paid > 1"),
        (json!("send"), "size(lookup) > 1"),
    ] {
        let policy = json!({"name": "p", "matchKind": "action", "matchActionName": action, "condition": condition});
        writ.operator.post("/approval-policies", policy).await.invalid("condition");
    }
}

#[tokio::test]
async fn an_action_that_is_looked_up_stays_fit_and_takes_governing_to_change() {
    let writ = shop(json!({})).await;
    let (source, elsewhere) =
        ("/actions/get_order", json!({"urlTemplate": format!("{PROVIDER}/other")}));
    writ.governor.delete(source).await.fails(409, "CONFLICT").naming("send");
    for change in
        [json!({"name": "new"}), json!({"requiresApproval": true}), json!({"method": "POST"})]
    {
        writ.governor.patch(source, change).await.fails(409, "CONFLICT");
    }
    writ.operator.patch(source, elsewhere.clone()).await.lacks("actions:govern");
    writ.operator.patch("/actions/send", json!({"lookups": null})).await.lacks("actions:govern");
    writ.governor.patch(source, elsewhere).await.ok();

    writ.governor.delete("/actions/send").await.ok();
    writ.governor.delete(source).await.ok();
    writ.governor.post("/actions/send/restore", json!({})).await.invalid("lookups.order.action");
}

#[tokio::test]
async fn policies_can_be_tried_on_given_values_without_a_provider() {
    let writ = shop(json!({})).await;
    for (paid, effect) in [(100, "auto_approve"), (99, "auto_deny")] {
        let asked = json!({"actionName": "send", "input": refund(100), "lookup": {"order": {"paid": paid}}});
        let decision = writ.operator.post("/approval-policies/evaluate", asked).await.ok();
        has(&decision, json!({"effect": effect, "error": null}));
    }
    assert_eq!(writ.provider.count(), 0);
}
