//! `plan`, `apply` and `export`.

use super::*;

const SHOP: &str = "
variables: { cap: 500 }
x-cents: &cents { dimension: money, unit: usd, amount: input.amount, bound: exact }
actions:
  - name: pay
    description: no
    urlTemplate: ${url}/pay
    requiresApproval: true
    timeoutSeconds: 5
    impact: *cents
policies:
  - { name: big, matchKind: action, matchActionName: pay, minAmount: 100, priority: 7 }
limits:
  - { name: cap, dimension: money, currency: USD, period: day, amount: '${cap}', actionName: pay }
";

async fn shop() -> (Gateway, Shell, String) {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    let file = SHOP.replace("${url}", &writ.provider.origin);
    shell.write("writ/shop.yaml", &file);
    shell.run(&writ.operator, "apply").await.says("Applied 3 changes");
    (writ, shell, file)
}

#[tokio::test]
async fn applying_again_changes_nothing_however_the_file_was_saved() {
    let (writ, shell, file) = shop().await;
    let action = writ.operator.get("/actions/pay").await.ok();
    has(&action, json!({"description": "no", "enabled": true, "impact": cents()}));
    let before = revision(&writ).await;
    shell.write("writ/shop.yaml", format!("\u{FEFF}{}", file.replace('\n', "\r\n")));
    shell.run(&writ.operator, "apply").await.says("No changes");
    assert_eq!(revision(&writ).await, before);
}

#[tokio::test]
async fn variables_come_from_flags_then_files_then_defaults() {
    let (writ, shell, _) = shop().await;
    shell.write("writ/production.yaml", "cap: 700");
    for (flags, amount) in [("", 700), ("--var cap=900", 900)] {
        shell.run(&writ.operator, &format!("apply --vars writ/production.yaml {flags}")).await.ok();
        has(&writ.operator.get("/impact-limits/cap").await.ok(), json!({"amount": amount}));
    }
    shell.run(&writ.operator, "apply writ/shop.yaml --var capp=1").await.fails("--var capp");
}

#[tokio::test]
async fn a_plan_is_a_diff_that_marks_what_needs_govern_and_apply_needs_that_scope_first() {
    let (writ, shell, file) = shop().await;
    let looser = file.replace("    requiresApproval: true\n    timeoutSeconds: 5\n", "");
    shell.write(
        "writ/shop.yaml",
        looser.replace("cap: 500", "cap: 600").replace(", priority: 7", ""),
    );
    let auditor = writ.person("reader", "auditor").await;
    let before = revision(&writ).await;
    let plan = shell.run(&auditor, "plan").await;
    plan.says("~ update action pay  [needs actions:govern: requiresApproval]\n")
        .says("    - requiresApproval: true\n")
        .says("    - amount: 500\n    + amount: 600\n");
    assert_eq!(shell.run(&writ.operator, "plan --exit-code").await.code, 3);
    shell
        .run(&writ.operator, "apply")
        .await
        .fails("nothing was changed: this key lacks actions:govern");
    assert_eq!(revision(&writ).await, before);

    shell.run(&writ.governor, "apply").await.ok();
    let action = writ.operator.get("/actions/pay").await.ok();
    has(&action, json!({"requiresApproval": false, "timeoutSeconds": 15}));
    shell.run(&writ.operator, "plan --exit-code").await.says("No changes");
}

#[tokio::test]
async fn going_back_to_a_limits_earlier_period_brings_its_count_back() {
    let (writ, shell, file) = shop().await;
    writ.clock.set("2040-01-10T10:00:00Z");
    let call = writ.agent.invoke("pay", json!({"amount": 500})).await.parked();
    writ.approver.approve(&call).await.ok();
    writ.becomes(&call, json!({"status": "succeeded"})).await;
    for (period, available) in [("month", 500), ("day", 0)] {
        shell.write("writ/shop.yaml", file.replace("period: day", &format!("period: {period}")));
        shell.run(&writ.operator, "apply").await.says("~ replace limit cap");
        let limits = json!([{"name": "cap", "period": period, "available": available}]);
        has(&writ.operator.get("/impact-limits").await.ok(), limits);
    }
}

#[tokio::test]
async fn a_policy_or_limit_added_by_hand_is_drift_if_it_can_apply_to_the_files_actions() {
    let (writ, shell, _) = shop().await;
    writ.action(json!({"impact": cents()})).await;
    writ.policy(json!({"name": "elsewhere", "matchActionName": "send"})).await;
    writ.policy(json!({"name": "free-form", "matchKind": "custom"})).await;
    writ.policy(json!({"name": "off", "enabled": false})).await;
    writ.limit(json!({"name": "euros", "currency": "eur", "amount": 1})).await;
    writ.limit(json!({"name": "other", "actionName": "send", "amount": 1})).await;
    shell.run(&writ.operator, "plan --exit-code").await.says("No changes");

    writ.policy(json!({"name": "let all", "effect": "auto_approve", "priority": 1})).await;
    let ran = shell.run(&writ.operator, "plan --exit-code").await;
    assert_eq!(ran.code, 3);
    assert!(ran.out.contains("! drift policy let all") && !ran.out.contains("No changes"));
    writ.limit(json!({"name": "dollars", "amount": 1})).await;
    let drift =
        json!([{"kind": "policy", "name": "let all"}, {"kind": "limit", "name": "dollars"}]);
    has(&shell.json(&writ.operator, "plan").await, json!({"changes": [], "drift": drift}));

    shell.write("bare.yaml", "actions: []");
    let blind = writ.key(json!({"name": "blind", "scopes": ["actions:read"]})).await;
    shell.run(&blind, "plan bare.yaml --exit-code").await.fails("lacks the scope policies:read");
}

#[tokio::test]
async fn nothing_is_removed_without_prune() {
    let (writ, shell, _) = shop().await;
    shell.write("writ/shop.yaml", "actions: []");
    shell.run(&writ.governor, "apply").await.says("action pay, policy big, limit cap");
    writ.operator.get("/actions/pay").await.ok();
    shell.write("empty.yaml", "# nothing\n");
    shell.run(&writ.governor, "apply empty.yaml --prune").await.fails("is empty");
    shell.run(&writ.governor, "apply --prune").await.says("3 to remove");
    assert_eq!(shell.json(&writ.operator, "export").await, json!({}));
}

#[tokio::test]
async fn renaming_an_action_in_a_file_never_leaves_the_old_one_live_without_its_guards() {
    let (writ, shell, file) = shop().await;
    shell.write("writ/shop.yaml", file.replace("ame: pay", "ame: pay_order"));
    let ran = shell.run(&writ.governor, "apply").await;
    ran.fails("takes the policy off pay").fails("takes the limit off pay").fails("To rename it");
    shell.run(&writ.governor, "plan --prune").await.says("- remove action pay ");
    shell.run(&writ.governor, r#"actions update pay '{"name": "pay_order"}'"#).await.ok();
    shell.run(&writ.governor, "apply").await.says("No changes");
}

#[tokio::test]
async fn a_plan_warns_of_a_limit_or_policy_that_no_declared_impact_reaches() {
    let (writ, shell, file) = shop().await;
    for (from, to, paths) in [
        ("cap: 500", "cap: 600", json!([])),
        ("action, matchActionName: pay", "custom", json!([{"path": "policies.0.minAmount"}])),
        ("priority: 7", "matchAgentId: agent", json!([])),
        ("priority: 7", "matchAgentId: agnet", json!([{"path": "policies.0.matchAgentId"}])),
        ("USD", "UDS", json!([{"path": "limits.0.dimension"}])),
        ("impact: *cents", "", json!([{"path": "policies.0.minAmount"}, {"line": 14}])),
    ] {
        shell.write("writ/shop.yaml", file.replace(from, to));
        has(&shell.json(&writ.governor, "plan").await["warnings"], paths);
    }
    shell.run(&writ.governor, "apply").await.says("2 warnings").says("limit has no effect");
    shell.offline("check").await.says("limit has no effect");
    let create = "limits create sms --dimension sms --amount 1 --period day";
    shell.run(&writ.operator, create).await.says("limit has no effect");
}

#[tokio::test]
async fn a_limit_reaches_an_adapter_only_in_what_that_adapter_counts() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    writ.operator.put("/secrets/KEY", json!({"value": "a-credential"})).await.ok();
    let stripe = json!({"account": "acct_1", "mode": "test", "currency": "usd"});
    for (kind, config, warnings) in [
        ("stripe.refund", stripe, json!([])),
        (
            "resend.email_send",
            json!({"domain": "shop.test"}),
            json!([{"path": "limits.0.dimension"}]),
        ),
    ] {
        let adapter = json!({"type": kind, "config": config, "credentialSecret": "KEY"});
        let limit =
            json!({"name": "few", "dimension": "resource_mutations", "period": "day", "amount": 1});
        let file = json!({"actions": [{"name": "act", "adapter": adapter}], "limits": [limit]});
        shell.write("writ/all.json", file.to_string());
        has(&shell.json(&writ.operator, "plan").await["warnings"], warnings);
    }
}

#[tokio::test]
async fn an_export_plans_no_change_and_rebuilds_another_environment() {
    let (writ, shell, _) = shop().await;
    let awkward = json!([
        "no", "1.10", "007", "${cap}", "$${x}", "a: b #c", " x\r\n\t", "\u{202e}", null, 1e-7, 1.0
    ]);
    let body = json!({"<<": awkward, "1.10": {}, "price": "${{input.price}}", "n": u64::MAX});
    writ.action(json!({"name": "007", "bodyTemplate": body, "governed": true, "enabled": false}))
        .await;
    writ.operator.patch("/actions/007", json!({"impact": cents()})).await.ok();
    let public = json!({"name": "open", "method": "GET", "metadata": {"requiredScope": null}});
    writ.action(public).await;
    writ.policy(json!({"name": "true", "condition": "input.a == \"b\"", "enabled": false})).await;
    for (file, flag) in [("all.yaml", ""), ("all.json", "--json")] {
        shell.run(&writ.operator, &format!("export {flag} > {file}")).await.ok();
        shell.run(&writ.operator, &format!("plan {file} --prune")).await.says("No changes");
    }
    let other = writ.neighbour().await;
    shell.run(&other.governor, "apply all.yaml").await.says("Applied 6 changes");
    assert_eq!(shell.run(&other.operator, "export").await.ok(), shell.read("all.yaml"));
}

#[tokio::test]
async fn integrations_and_adapters_apply_and_a_client_secret_stays_out_of_files() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    let origin = &writ.provider.origin;
    let oauth = json!({"authorizeUrl": format!("{origin}/a"), "tokenUrl": format!("{origin}/t"), "clientId": "one"});
    let headers = json!({"Authorization": "Bearer {{connection:shop}}"});
    let config = json!({"account": "acct_1", "mode": "test", "currency": "usd"});
    let adapter = json!({"type": "stripe.refund", "config": config, "credentialSecret": "STRIPE"});
    let file = |oauth: Value| {
        let actions = json!([
            {"name": "send", "urlTemplate": origin, "headers": headers},
            {"name": "refund", "adapter": adapter, "enabled": false},
        ]);
        let shop = json!({"id": "shop", "hosts": ["127.0.0.1"], "oauth": oauth});
        json!({"actions": actions, "integrations": [shop]}).to_string()
    };
    shell.write("writ/all.json", file(oauth.clone()));
    shell.write("value", "hidden-value\n");
    let before = revision(&writ).await;
    shell.run(&writ.operator, "apply").await.fails("STRIPE");
    assert_eq!(revision(&writ).await, before);
    for (line, words) in [
        ("secrets put STRIPE < value", "STRIPE"),
        ("apply", "Applied 3 changes"),
        ("integrations put shop --client-secret < value", "has client secret  yes"),
        ("connections create shop < value", "shop"),
        ("connections list", "shop"),
        ("connections link shop --end-user u1", "client_id=one"),
        ("export > all.yaml", ""),
        ("plan all.yaml --prune", "No changes"),
    ] {
        assert!(!shell.run(&writ.operator, line).await.says(words).out.contains("hidden-value"));
    }
    writ.agent.invoke("send", json!({})).await.ok();
    assert_eq!(writ.provider.last().header("authorization"), Some("Bearer hidden-value"));
    for (change, complaint) in
        [("clientSecret", "no place in a file"), ("clientId", "its secret together")]
    {
        shell.write("writ/all.json", file(merged(oauth.clone(), json!({change: "two"}))));
        shell.run(&writ.operator, "apply").await.fails(complaint);
    }
}
