//! Confirming a write from the provider's own record.

use writ_tests::*;

use crate::console::tab::{Page, Tab};

fn rule(fields: Value) -> Value {
    let checks = json!([{"path": "state", "equals": "done"}]);
    let url = "https://provider.test/things/{{response.id}}";
    json!({"verify": merged(json!({"url": url, "status": 200, "match": checks}), fields)})
}

fn showing(writ: &Gateway, read: Answer) {
    writ.provider.on_write_and_read(Answer::json(201, json!({"id": "r/1", "n": 42})), read);
}

fn state(state: &str) -> Answer {
    Answer::json(200, json!({"state": state}))
}

#[tokio::test]
async fn a_matching_read_back_confirms_the_call_before_the_reply() {
    let writ = Gateway::start().await;
    writ.secret("K", "the vaulted value").await;
    let headers = json!({"X-Key": "{{secret:K}}", "Idempotency-Key": "{{invocation.id}}", "Content-Type": "application/json"});
    writ.action(merged(rule(json!({})), json!({"headers": headers, "select": ["n"]}))).await;
    showing(&writ, state("done"));
    let call = writ.agent.invoke("send", json!({})).await.ok();
    let confirmed = json!({"status": "succeeded", "grade": "confirmed", "readBack": "matched", "responseStatus": 201});
    has(&call, confirmed.clone());
    has(&writ.current(&call).await, confirmed);
    let [_, read] = &writ.provider.received()[..] else { panic!("not a write and a read") };
    assert_eq!((read.method.as_str(), read.target.as_str()), ("GET", "/things/r%2F1"));
    assert_eq!(read.header("x-key"), Some("the vaulted value"));
    assert_eq!((read.header("idempotency-key"), read.header("content-type")), (None, None));
}

#[tokio::test]
async fn a_deletion_is_read_back_by_its_status_at_a_url_made_of_input_and_a_secret() {
    let writ = Gateway::start().await;
    writ.secret("K", "the vaulted value").await;
    let url = "https://provider.test/things/{{input.id}}?key={{secret:K}}";
    writ.action(json!({"method": "DELETE", "verify": {"url": url, "status": 404}})).await;
    for (status, grade) in [(404, "confirmed"), (200, "acknowledged")] {
        showing(&writ, Answer::new(status, ""));
        has(&writ.agent.invoke("send", json!({"id": "a/b"})).await.ok(), json!({"grade": grade}));
        assert_eq!(writ.provider.last().target, "/things/a%2Fb?key=the%20vaulted%20value");
    }
}

#[tokio::test]
async fn checks_are_typed_and_hold_only_on_evidence() {
    let writ = Gateway::start().await;
    let n = |equals| json!([{"path": "n", "equals": equals}]);
    let gone = json!([{"path": "tags.*", "equals": "{{input.tag}}", "absent": true}]);
    let body = |body: &'static str| Answer::new(200, body);
    let cases = [
        (n(json!("{{response.n}}")), body(r#"{"n": 42.0}"#), true),
        (n(json!(42)), body(r#"{"n": "42"}"#), false),
        (n(json!(9_007_199_254_740_993_u64)), body(r#"{"n": 9007199254740992}"#), false),
        (n(json!(42)), Answer::new(202, r#"{"n": 42}"#), false),
        (n(json!("{{input.absent}}")), body(r#"{"n": null}"#), false),
        (
            json!([{"path": "tags.*", "equals": "{{input.tag}}"}]),
            body(r#"{"tags": ["a", "b"]}"#),
            true,
        ),
        (gone.clone(), body(r#"{"tags": ["a"]}"#), true),
        (gone.clone(), body(r#"{"tags": ["a", "b"]}"#), false),
        (gone.clone(), body("<html>"), false),
        (gone, body(r#"{"tags": []}"#).header("Link", "</things?page=2>; rel=\"next\""), false),
        (json!([]), body("<html>"), true),
    ];
    for (number, (checks, read, confirms)) in cases.into_iter().enumerate() {
        let name = format!("a{number}");
        writ.action(merged(rule(json!({"match": checks})), json!({"name": name}))).await;
        showing(&writ, read);
        let call = writ.agent.invoke(&name, json!({"tag": "b"})).await.ok();
        let grade = if confirms { "confirmed" } else { "acknowledged" };
        has(&call, json!({"status": "succeeded", "grade": grade}));
    }
}

#[tokio::test]
async fn a_write_that_shows_late_goes_from_acknowledged_to_confirmed() {
    let writ = Gateway::start().await;
    writ.action(rule(json!({}))).await;
    showing(&writ, state("queued"));
    let call = writ.agent.invoke("send", json!({})).await.ok();
    has(&call, json!({"status": "succeeded", "grade": "acknowledged"}));
    showing(&writ, state("done"));
    let later = writ.becomes(&call, json!({"grade": "confirmed", "readBack": "matched"})).await;
    assert_ne!(later["receipt"], call["receipt"]);
    assert_eq!(writ.provider.writes().len(), 1);
}

#[tokio::test]
async fn the_caller_may_ask_for_a_read_back_now_under_the_rule_it_ran_with() {
    let writ = Gateway::start().await;
    writ.action(rule(json!({"delaySeconds": 900}))).await;
    showing(&writ, state("done"));
    let call = writ.agent.invoke("send", json!({})).await.ok();
    has(&call, json!({"grade": "acknowledged", "readBack": "pending"}));
    writ.provider.only();
    writ.governor.patch("/actions/send", json!({"verify": null})).await.ok();
    writ.agent.post(&(at("/actions/effects", &call) + "/reconcile"), json!({})).await.ok();
    writ.becomes(&call, json!({"grade": "confirmed"})).await;
}

#[tokio::test]
async fn the_values_that_a_read_back_compared_are_not_for_the_agent() {
    let writ = Gateway::start().await;
    let checks = json!([{"path": "state", "equals": "{{input.state}}"}]);
    writ.action(rule(json!({"match": checks}))).await;
    showing(&writ, state("another-customers"));
    let call = writ.agent.invoke("send", json!({"state": "done"})).await.ok();
    let (path, page) = (at("/actions/effects", &call), at("/console/calls", &call));
    let reconciled = writ.agent.post(&format!("{path}/reconcile"), json!({})).await.ok();
    let finding = json!({"detail": "state does not equal input.state", "comparison": absent()});
    for effect in [reconciled, writ.agent.get(&path).await.ok()] {
        has(&effect["evidence"][1], finding.clone());
        assert!(!effect.to_string().contains("another-customers"), "{effect}");
    }
    let own = Tab::of(&writ.agent).await.open(&page).await;
    assert!(!own.shows(200, &["state does not equal"]).text.contains("another-customers"));
    let values = json!({"comparison": r#"expected "done", found "another-customers""#});
    has(&writ.operator.get(&path).await.ok()["evidence"][1], values);
}

#[tokio::test]
async fn a_rejected_write_is_not_read_back() {
    let writ = Gateway::start().await;
    writ.action(rule(json!({}))).await;
    writ.provider.on_write_and_read(Answer::json(400, json!({"id": "r1"})), state("done"));
    has(&writ.agent.invoke("send", json!({})).await.ok(), json!({"grade": "failed"}));
    writ.provider.only();
}

mod local {
    use super::*;
    use crate::faults::local::delivering;

    #[tokio::test]
    async fn read_backs_follow_their_schedule_and_then_stop() {
        for (read, verdict) in
            [(state("queued"), "mismatch"), (Answer::new(503, ""), "unavailable")]
        {
            let writ = delivering(0).await;
            writ.action(rule(json!({}))).await;
            showing(&writ, read);
            let call = writ.agent.invoke("send", json!({})).await.ok();
            for (seconds, reads) in
                [(20, 2), (45, 3), (30, 3), (110, 4), (300, 4), (330, 5), (86_400, 5)]
            {
                writ.advance(seconds).await;
                assert_eq!(writ.provider.reads().len(), reads, "after a further {seconds} s");
            }
            let last = json!({"status": "succeeded", "grade": "acknowledged", "readBack": verdict});
            has(&writ.current(&call).await, last);
        }
    }

    #[tokio::test]
    async fn a_delayed_read_back_survives_a_restart() {
        let writ = Gateway::local().await;
        writ.action(rule(json!({"delaySeconds": 600}))).await;
        showing(&writ, state("done"));
        let call = writ.agent.invoke("send", json!({})).await.ok();
        writ.advance(500).await;
        writ.provider.only();
        writ.clock.advance(Duration::from_secs(200));
        writ.restart().await.becomes(&call, json!({"grade": "confirmed"})).await;
    }
}
