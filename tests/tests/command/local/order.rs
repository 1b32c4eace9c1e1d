//! The order of applying: no action is live before what restrains it.

use super::*;

/// Applies `file`, and gives each change that the audit log has of it, oldest first.
async fn applied(writ: &Gateway, file: Value) -> Vec<String> {
    let (shell, before) = (Shell::new(), revision(writ).await);
    shell.write("writ/all.json", file.to_string().replace(PROVIDER, &writ.provider.origin));
    shell.run(&writ.governor, "apply --prune").await.ok();
    shell.run(&writ.governor, "plan --prune").await.says("No changes");
    let log = writ.operator.get("/audit?limit=100").await.ok();
    let entries = log.as_array().unwrap().iter().rev().skip(before as usize);
    let line = |entry: &Value| {
        let is_off = entry["detail"].to_string().contains(r#""enabled":false"#);
        let name = text(&entry["subject"]).split(' ').next().unwrap();
        format!("{} {name}{}", text(&entry["event"]), if is_off { " off" } else { "" })
    };
    entries.map(line).collect()
}

fn cap(period: &str) -> Value {
    let measure = json!({"name": "cap", "dimension": "money", "unit": "usd"});
    merged(measure, json!({"period": period, "amount": 5, "actionName": "send"}))
}

fn policy(effect: &str, action: &str) -> Value {
    json!({"name": effect, "matchKind": "action", "matchActionName": action, "effect": effect})
}

#[tokio::test]
async fn a_new_action_stays_disabled_until_its_limits_and_policies_stand() {
    let writ = Gateway::local().await;
    let file = json!({
        "actions": [definition(json!({"name": "free"})), definition(json!({"impact": cents()}))],
        "policies": (["auto_approve", "require_approval", "auto_deny"].map(|effect| policy(effect, "send"))),
        "limits": [cap("day")],
    });
    let expected = [
        "action.created send off",
        "limit.created cap",
        "policy.created auto_deny",
        "policy.created require_approval",
        "policy.created auto_approve",
        "action.created free",
        "action.updated send",
    ];
    assert_eq!(applied(&writ, file).await, expected);
}

#[tokio::test]
async fn a_replaced_limit_stays_in_force_until_the_new_one_is() {
    let writ = Gateway::local().await;
    let file = |period| json!({"actions": [definition(json!({}))], "limits": [cap(period)]});
    applied(&writ, file("day")).await;
    let expected = ["limit.updated replaced", "limit.created cap", "limit.archived replaced"];
    assert_eq!(applied(&writ, file("month")).await, expected);
}

#[tokio::test]
async fn an_action_goes_before_its_safeguards_and_comes_back_after_them_as_the_file_has_it() {
    let writ = Gateway::local().await;
    let file = |fields| json!({"actions": [definition(fields)], "policies": [policy("auto_deny", "send")]});
    applied(&writ, file(json!({}))).await;
    assert_eq!(
        applied(&writ, json!({})).await,
        ["action.archived send", "policy.deleted auto_deny"]
    );
    let back = applied(&writ, file(json!({"requiresApproval": true}))).await;
    assert_eq!(back, ["policy.created auto_deny", "action.restored send"]);
}
