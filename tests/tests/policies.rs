//! Which calls run, wait for a person or are denied.

use writ_tests::*;

async fn paying() -> Gateway {
    let writ = Gateway::start().await;
    writ.action(json!({"impact": cents()})).await;
    writ
}

/// `succeeded`, `denied`, or how many votes the call waits for.
async fn fate(key: &Client, action: &str, input: Value) -> String {
    let reply = key.invoke(action, input).await;
    if reply.status != 202 {
        return text(&reply.ok()["status"]).to_owned();
    }
    let approval = key.get(&format!("/approvals/{}", text(&reply.parked()["approvalId"]))).await;
    approval.ok()["requiredApprovals"].to_string()
}

#[tokio::test]
async fn by_default_a_policy_asks_for_one_vote_from_the_next_call_on() {
    let writ = paying().await;
    assert_eq!(fate(&writ.agent, "send", json!({})).await, "succeeded");
    let policy = writ.policy(json!({})).await;
    let defaults = json!({"effect": "require_approval", "requiredApprovals": 1, "priority": 100, "enabled": true});
    has(&policy, defaults);
    assert_eq!(fate(&writ.agent, "send", json!({})).await, "1");
    writ.operator.patch(&at("/approval-policies", &policy), json!({"enabled": false})).await.ok();
    assert_eq!(fate(&writ.agent, "send", json!({})).await, "succeeded");
}

#[tokio::test]
async fn each_kind_of_matcher_decides_a_large_input() {
    let writ = paying().await;
    let large = |kind: &str| json!({"kind": kind, "notes": "x".repeat(20_000)});
    for (matcher, votes) in [
        (json!({"name": "a", "matchAgentId": "agent", "priority": 3}), "1"),
        (
            json!({"name": "b", "conditions": {"kind": "gift"}, "priority": 2, "requiredApprovals": 2}),
            "2",
        ),
        (
            json!({"name": "c", "condition": "input.kind == 'gift'", "priority": 1, "requiredApprovals": 3}),
            "3",
        ),
    ] {
        writ.policy(matcher).await;
        assert_eq!(fate(&writ.agent, "send", large("gift")).await, votes);
        assert_eq!(fate(&writ.agent, "send", large("sale")).await, "1");
    }
}

#[tokio::test]
async fn a_policy_warns_of_a_principal_or_an_amount_that_no_call_has() {
    let writ = paying().await;
    let policy = writ.policy(json!({"matchAgentId": "bot", "minAmount": 1})).await;
    let nobody = json!({"warnings": ["this policy never matches: no key has the principal bot"]});
    has(&policy, nobody.clone());
    let (path, bot) = (at("/approval-policies", &policy), writ.person("bot", "agent").await);
    has(&writ.operator.get(&path).await.ok(), json!({"warnings": []}));
    writ.revoke(&bot).await;
    has(&writ.operator.get("/approval-policies").await.ok(), json!([nobody]));

    writ.action(json!({"name": "free"})).await;
    let moved = json!({"matchAgentId": "agent", "matchActionName": "free"});
    let warning = "this policy never matches: no action that it applies to declares an impact";
    has(&writ.operator.patch(&path, moved).await.ok(), json!({"warnings": [warning]}));
    writ.action(json!({"name": "open", "method": "GET", "metadata": {"requiredScope": null}}))
        .await;
    let public = writ.policy(json!({"name": "keyless", "matchAgentId": "(public)"})).await;
    has(&public, json!({"warnings": []}));
}

#[tokio::test]
async fn a_denied_call_is_recorded_with_its_policy_and_takes_nothing() {
    let writ = paying().await;
    writ.limit(json!({"amount": 10})).await;
    let policy = writ.policy(json!({"effect": "auto_deny", "matchActionName": "send"})).await;
    writ.operator.patch("/actions/send", json!({"name": "post"})).await.ok();
    let call = writ.agent.invoke("post", json!({"amount": 10})).await.ok();
    has(&writ.current(&call).await, json!({"status": "denied", "grade": "denied"}));
    assert!(call["decision"].to_string().contains(text(&policy["id"])), "{call}");
    has(&writ.operator.get("/impact-limits").await.ok(), json!([{"available": 10}]));
    assert_eq!(writ.provider.count(), 0);
}

#[tokio::test]
async fn every_matcher_must_hold() {
    let writ = paying().await;
    writ.action(json!({"name": "other", "impact": cents()})).await;
    writ.policy(json!({
        "effect": "auto_deny", "matchActionName": "send", "matchAgentId": "app", "matchUserId": "u1",
        "minAmount": 50, "conditions": {"rush": true}, "condition": "input.note.startsWith('a')",
    }))
    .await;
    let app = writ.key(json!({"name": "app", "role": "agent", "scopes": ["end-users:act"]})).await;
    let stranger = writ.key(json!({"name": "stranger", "role": "agent", "endUser": "u1"})).await;
    let (u1, input) = (app.for_user("u1"), json!({"amount": 50, "rush": true, "note": "abc"}));
    assert_eq!(fate(&u1, "send", input.clone()).await, "denied");
    for (key, action, change) in [
        (&u1, "other", json!({})),
        (&stranger, "send", json!({})),
        (&app, "send", json!({})),
        (&u1, "send", json!({"amount": 49})),
        (&u1, "send", json!({"rush": "true"})),
        (&u1, "send", json!({"note": "xyz"})),
    ] {
        assert_eq!(fate(key, action, merged(input.clone(), change)).await, "succeeded");
    }
}

#[tokio::test]
async fn a_condition_sees_the_input_action_impact_agent_and_user() {
    let writ = paying().await;
    let condition = "input.order.id == 9007199254740993 && action.name == 'send' \
                     && impact.amount > 10 && agent.id == 'app' && user.id == 'u1'";
    writ.policy(json!({"condition": condition})).await;
    let app = writ.key(json!({"name": "app", "role": "agent", "endUser": "u1"})).await;
    let order = |id: u64| json!({"amount": 11, "order": {"id": id}});
    assert_eq!(fate(&app, "send", order(9_007_199_254_740_993)).await, "1");
    assert_eq!(fate(&app, "send", order(9_007_199_254_740_992)).await, "succeeded");
}

#[tokio::test]
async fn the_lowest_priority_number_decides_and_among_equals_the_strictest() {
    let writ = paying().await;
    for (name, policy, expected) in [
        ("a", json!({"effect": "auto_deny", "priority": 50}), "denied"),
        ("b", json!({"effect": "auto_approve", "priority": 10}), "succeeded"),
        ("c", json!({"requiredApprovals": 3, "priority": 10}), "3"),
        ("d", json!({"requiredApprovals": 2, "priority": 10}), "3"),
        ("e", json!({"effect": "auto_deny", "priority": 10}), "denied"),
    ] {
        writ.policy(merged(policy, json!({"name": name, "matchActionName": "send"}))).await;
        assert_eq!(fate(&writ.agent, "send", json!({})).await, expected, "after {name}");
    }
}

#[tokio::test]
async fn a_policy_that_cannot_be_evaluated_never_loosens_the_rest() {
    let writ = paying().await;
    let lenient =
        json!({"name": "a", "effect": "auto_approve", "priority": 1, "condition": "input.a > 1"});
    writ.policy(lenient).await;
    writ.policy(json!({"name": "b", "priority": 2})).await;
    assert_eq!(fate(&writ.agent, "send", json!({})).await, "1");
    assert_eq!(fate(&writ.agent, "send", json!({"a": 2})).await, "succeeded");

    writ.policy(
        json!({"name": "c", "requiredApprovals": 2, "priority": 3, "condition": "input.c > 1"}),
    )
    .await;
    assert_eq!(fate(&writ.agent, "send", json!({"a": 2, "c": 2})).await, "succeeded");
    assert_eq!(fate(&writ.agent, "send", json!({"a": 2, "c": "two"})).await, "2");
    writ.policy(json!({"name": "d", "effect": "auto_deny", "priority": 4, "minAmount": 5})).await;
    assert_eq!(fate(&writ.agent, "send", json!({"a": 2, "c": 0})).await, "denied");
}

#[tokio::test]
async fn no_policy_lifts_the_gate_of_an_action() {
    let writ = Gateway::start().await;
    writ.action(json!({"requiresApproval": true})).await;
    writ.policy(json!({"effect": "auto_approve", "priority": 1})).await;
    assert_eq!(fate(&writ.agent, "send", json!({})).await, "1");
}

#[tokio::test]
async fn a_policy_for_free_form_requests_leaves_actions_alone() {
    let writ = paying().await;
    writ.policy(json!({"matchKind": "custom", "requiredApprovals": 2})).await;
    assert_eq!(fate(&writ.agent, "send", json!({})).await, "succeeded");
    let request = writ.operator.post("/approvals", json!({"title": "Ship it?"})).await.created();
    has(&request, json!({"requiredApprovals": 2}));
    writ.policy(json!({"name": "all", "matchKind": "any", "requiredApprovals": 3})).await;
    assert_eq!(fate(&writ.agent, "send", json!({})).await, "3");
}

#[tokio::test]
async fn a_bad_policy_is_refused_with_the_place_of_each_fault() {
    let writ = paying().await;
    let save = async |body| {
        writ.operator
            .post("/approval-policies", merged(json!({"name": "p", "matchKind": "action"}), body))
            .await
    };
    let bad =
        json!({"matchKind": "all", "effect": "allow", "requiredApprovals": 21, "minAmount": -1});
    save(bad)
        .await
        .invalid("matchKind")
        .invalid("effect")
        .invalid("requiredApprovals")
        .invalid("minAmount");
    for condition in ["input.amount >", "inptu.amount > 1"] {
        save(json!({"condition": condition})).await.invalid("condition");
    }
    save(json!({"matchActionName": "missing"})).await.invalid("matchActionName");
    save(json!({})).await.created();
    save(json!({})).await.fails(409, "CONFLICT");
    let other = at("/approval-policies", &writ.policy(json!({})).await);
    writ.operator.patch(&other, json!({"name": "p"})).await.fails(409, "CONFLICT");
}

#[tokio::test]
async fn every_version_of_a_policy_outlives_it() {
    let writ = paying().await;
    let path = at("/approval-policies", &writ.policy(json!({"minAmount": 5})).await);
    let changed = writ.operator.patch(&path, json!({"minAmount": null, "priority": 7})).await.ok();
    has(&changed, json!({"name": "rule", "minAmount": null, "priority": 7}));
    assert_eq!(fate(&writ.agent, "send", json!({"amount": 1})).await, "1");
    writ.operator.delete(&path).await.ok();
    assert_eq!(fate(&writ.agent, "send", json!({"amount": 1})).await, "succeeded");
    assert_eq!(writ.operator.get("/approval-policies").await.ok(), json!([]));
    let versions = writ.operator.get(&format!("{path}/versions")).await.ok();
    assert_eq!(column(&versions, "version"), [3, 2, 1]);
}

#[tokio::test]
async fn a_dry_evaluation_names_the_decision_and_records_nothing() {
    let writ = paying().await;
    writ.policy(json!({"effect": "auto_deny", "minAmount": 50})).await;
    let auditor = writ.person("audit", "auditor").await;
    for (amount, denied) in [(50, true), (49, false)] {
        let body = json!({"kind": "action", "actionName": "send", "payload": {"amount": amount}});
        let decision = auditor.post("/approval-policies/evaluate", body).await.ok();
        assert_eq!(decision["effect"] == "auto_deny", denied, "{decision}");
    }
    assert_eq!(writ.operator.get("/actions/invocations").await.ok(), json!([]));
}

#[tokio::test]
async fn a_condition_can_ask_whether_the_call_has_an_end_user() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    let condition = "!has(user.id) && [{'id': null}].all(user, has(user.id))";
    writ.policy(json!({"effect": "auto_deny", "condition": condition})).await;
    let denied = json!({"status": "denied", "decision": {"error": null}});
    has(&writ.agent.invoke("send", json!({})).await.ok(), denied);
    let bound = writ.key(json!({"name": "app", "role": "agent", "endUser": "u1"})).await;
    has(&bound.invoke("send", json!({})).await.ok(), json!({"status": "succeeded"}));
}

#[tokio::test]
async fn a_pattern_over_thousands_of_addresses_is_decided_and_costly_conditions_fail_closed() {
    let writ = paying().await;
    let outsider = r"!input.to.all(a, a.matches(r'^[\w.+-]+@example\.com$'))";
    writ.policy(json!({"condition": outsider})).await;
    let mut to: Vec<_> = (0..5000).map(|n| format!("user{n}@example.com")).collect();
    assert_eq!(fate(&writ.agent, "send", json!({"to": to})).await, "succeeded");
    to[4999] = "user@example.org".into();
    assert_eq!(fate(&writ.agent, "send", json!({"to": to})).await, "1");

    let never = "input.to.exists(a, !(a in input.to))";
    writ.policy(json!({"name": "costly", "effect": "auto_deny", "condition": never})).await;
    assert_eq!(fate(&writ.agent, "send", json!({"to": to[..100]})).await, "succeeded");
    let call = writ.agent.invoke("send", json!({"to": to})).await.ok();
    let error = "its condition failed: the budget of 1000000 steps ran out";
    has(&call, json!({"status": "denied", "decision": {"error": error}}));
}
