//! Invoking, approving, resolving and following.

use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::ChildStdout;

use super::*;

#[tokio::test]
async fn input_is_pairs_typed_by_the_schema_or_json_or_a_file() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    payment(&writ, json!({})).await;
    shell.write("in.yaml", "amount: 5\norder: '007'\n");
    for input in ["amount=5 order=007", r#"'{"amount":5,"order":"007"}'"#, "in.yaml", "- < in.yaml"]
    {
        shell.run(&writ.agent, &format!("invoke send {input}")).await.says("acknowledged");
        assert_eq!(writ.provider.last().json(), json!({"amount": 5, "order": "007"}));
    }
    shell.run(&writ.agent, "invoke send amount").await.fails("amount is not NAME=VALUE");
    shell.run(&writ.agent, "invoke send amount=five").await.fails("input.amount");
    shell.run(&writ.agent, r#"invoke send '{"amount":1,"amount":2}'"#).await.fails("duplicate");
    let huge = r#"invoke send '{"amount":1,"id":123456789012345678901234567890}'"#;
    shell.run(&writ.agent, huge).await.fails("input.id");
    writ.limit(json!({"amount": 900})).await;
    shell.run(&writ.agent, "preview send amount=250").await.says("2.50 USD").says("9.00 USD");
    assert_eq!(writ.provider.count(), 4);
}

#[tokio::test]
async fn without_a_schema_a_pair_is_text_unless_the_impact_measures_it() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    writ.action(json!({"impact": cents()})).await;
    shell.run(&writ.agent, "invoke send amount=5 order=1001").await.says("0.05 USD");
    assert_eq!(writ.provider.last().json(), json!({"amount": 5, "order": "1001"}));
    let emails = json!({"dimension": "emails", "amount": "count(input.to)", "bound": "exact"});
    writ.action(json!({"name": "mail", "impact": emails})).await;
    shell.run(&writ.agent, "invoke mail to=ann").await.ok();
    assert_eq!(writ.provider.last().json(), json!({"to": ["ann"]}));
}

#[tokio::test]
async fn a_call_that_did_not_succeed_is_shown_and_fails_the_command() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    payment(&writ, json!({})).await;
    writ.limit(json!({"amount": 50})).await;
    writ.policy(json!({"effect": "auto_deny", "minAmount": 100})).await;
    for (status, amount, grade) in
        [(400, 1, "failed"), (200, 60, "refused"), (200, 100, "denied"), (500, 1, "unknown")]
    {
        writ.provider.always(Answer::new(status, "{}"));
        let ran = shell.run(&writ.agent, &format!("invoke send amount={amount} --json")).await;
        has(&serde_json::from_str(&ran.fails(grade).out).unwrap(), json!({"grade": grade}));
    }
    shell.run(&writ.agent, "invoke send amount=1").await.fails("writ resolve inv_");
    let unknown = shell.json(&writ.operator, "log --status unknown --since 1h").await;
    let id = text(&unknown[0]["id"]);
    for (line, words) in [
        (format!("calls note {id} 'asked the bank'"), "asked the bank"),
        (format!("resolve {id} succeeded --evidence statement"), "acknowledged"),
        (format!("calls evidence {id}"), "statement"),
    ] {
        shell.run(&writ.operator, &line).await.says(words);
    }
}

#[tokio::test]
async fn waiting_ends_with_the_decision_or_the_timeout() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    payment(&writ, json!({"requiresApproval": true})).await;
    let waiting = shell.command(&writ.agent, "invoke send amount=5 --wait").spawn().unwrap();
    let pending = writ.approver.until("/approvals", json!([{"status": "pending"}])).await;
    let id = text(&pending[0]["id"]);
    shell
        .run(&writ.agent, &format!("approvals wait {id} --timeout 0s"))
        .await
        .fails("still pending");
    shell.run(&writ.approver, &format!("approvals approve {id}")).await.says("approved");
    Ran::from(waiting.wait_with_output().await.unwrap()).says("succeeded");
    shell.run(&writ.agent, &format!("approvals wait {id}")).await.says("approved");

    let parked = shell.json(&writ.agent, "invoke send amount=6").await;
    writ.approver.deny(&parked).await.ok();
    shell.run(&writ.agent, &format!("calls wait {}", text(&parked["id"]))).await.fails("denied");
}

#[tokio::test]
async fn review_shows_each_request_oldest_first_and_votes_as_told() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    payment(&writ, json!({"requiresApproval": true})).await;
    let mut calls = Vec::new();
    for amount in [100, 200, 300, 400] {
        calls.push(writ.agent.invoke("send", json!({"amount": amount})).await.parked());
        writ.clock.advance(Duration::from_secs(1));
    }
    shell.write("answers", "\nmaybe\na\nd too much\ns\n");
    let ran = shell.run(&writ.approver, "approvals review < answers").await;
    ran.says("Approved 1 and denied 1 of 4");
    assert!(ran.err.contains("1.00 USD") && ran.err.contains("/things"), "{}", ran.err);
    for (call, status) in
        calls.iter().zip(["succeeded", "denied", "pending_approval", "pending_approval"])
    {
        writ.becomes(call, json!({"status": status})).await;
    }
    let denied = shell.json(&writ.approver, "approvals list --status denied").await;
    has(&denied, json!([{"votes": [{"note": "too much"}]}]));
}

#[tokio::test]
async fn the_log_goes_on_past_one_page() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    writ.action(json!({"method": "GET"})).await;
    join_all((0..103).map(|_| writ.agent.invoke("send", json!({})))).await;
    assert_eq!(shell.json(&writ.operator, "log -n 102").await.as_array().unwrap().len(), 102);
    for (flags, shown) in
        [("--since 7d", 103), ("--since 7d -n 100", 100), ("-n 103", 103), ("", 20), ("-n 0", 0)]
    {
        let ran = shell.run(&writ.operator, &format!("log --json {flags}")).await;
        let calls: Vec<Value> = serde_json::from_str(ran.ok()).unwrap();
        let cut = format!("Only the newest {shown} are shown; --limit shows more.\n");
        assert_eq!((calls.len(), ran.err), (shown, if shown < 103 { cut } else { String::new() }));
    }
    assert_eq!(shell.run(&writ.operator, "log --since 7d").await.ok().lines().count(), 1 + 103);
    assert!(shell.run(&writ.operator, "audit list -n 1").await.err.contains("Only the newest 1 "));
}

/// The next call that `log --follow --json` prints.
async fn next_call(lines: &mut Lines<BufReader<ChildStdout>>) -> Value {
    let line = tokio::time::timeout(Duration::from_secs(60), lines.next_line()).await;
    serde_json::from_str(&line.unwrap().unwrap().unwrap()).unwrap()
}

#[tokio::test]
async fn following_shows_each_call_when_it_comes_and_when_it_changes() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    payment(&writ, json!({"requiresApproval": true})).await;
    let first = writ.agent.invoke("send", json!({"amount": 1})).await.parked();
    let mut child = shell.command(&writ.operator, "log --follow --json").spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut expect = async |call: &Value, status: &str| {
        has(&next_call(&mut lines).await, json!({"id": call["id"], "status": status}));
    };
    expect(&first, "pending_approval").await;
    let second = writ.agent.invoke("send", json!({"amount": 2})).await.parked();
    expect(&second, "pending_approval").await;
    writ.approver.deny(&second).await.ok();
    expect(&second, "denied").await;

    drop(lines);
    writ.agent.invoke("send", json!({"amount": 3})).await.parked();
    let ran = Ran::from(child.wait_with_output().await.unwrap());
    assert_eq!((ran.code, ran.err.as_str()), (0, ""));
}

#[tokio::test]
async fn following_shows_a_mismatch_that_comes_after_that_of_a_later_call() {
    let (writ, shell) = (Gateway::local().await, Shell::new());
    for (name, delay) in [("send", 0), ("slow", 300)] {
        let url = format!("{PROVIDER}/things");
        let verify = json!({"url": url, "status": 404, "delaySeconds": delay});
        writ.action(json!({"name": name, "verify": verify})).await;
    }
    let read_back = async |call: &Value| {
        while writ.current(call).await["readBack"] == "pending" {
            writ.advance(700).await;
        }
    };
    let first = writ.agent.invoke("send", json!({})).await.ok();
    read_back(&first).await;
    let follow = "log --follow --mismatched --json";
    let mut child = shell.command(&writ.operator, follow).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(next_call(&mut lines).await["id"], first["id"]);

    let earlier = writ.agent.invoke("slow", json!({})).await.ok();
    writ.advance(100).await;
    let later = writ.agent.invoke("send", json!({})).await.ok();
    let mut shown = Vec::new();
    for call in [&later, &earlier] {
        read_back(call).await;
        shown.push(next_call(&mut lines).await["id"].take());
    }
    assert!(shown.contains(&earlier["id"]) && shown.contains(&later["id"]), "{shown:?}");
}
