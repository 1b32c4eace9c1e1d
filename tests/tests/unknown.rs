//! A call whose reply was lost is found by read-back or resolved by a person, and never sent again.

use writ_tests::*;

fn by_tag() -> Value {
    let checks = json!([{"path": "*.tag", "equals": "{{invocation.id}}"}]);
    json!({"url": "https://provider.test/things", "status": 200, "match": checks})
}

/// Loses the reply to a call of 10 against a limit of 100.
async fn lose(writ: &Gateway, verify: Value) -> Value {
    writ.action(json!({"impact": cents(), "verify": verify})).await;
    writ.limit(json!({"amount": 100})).await;
    writ.provider.on_write_and_read(Answer::hang_up(), Answer::json(200, json!([])));
    let call = writ.agent.invoke("send", json!({"amount": 10})).await.ok();
    has(&call, json!({"status": "unknown", "grade": "unknown"}));
    call
}

fn show(writ: &Gateway, call: &Value) {
    writ.provider.always(Answer::json(200, json!([{"tag": "other"}, {"tag": call["id"]}])));
}

#[tokio::test]
async fn a_lost_reply_is_found_by_read_back() {
    let writ = Gateway::start().await;
    let call = lose(&writ, by_tag()).await;
    show(&writ, &call);
    writ.becomes(&call, json!({"status": "succeeded", "grade": "confirmed"})).await;
    let used = json!([{"consumed": 10, "unknownExposure": 0, "available": 90}]);
    writ.operator.until("/impact-limits", used).await;
    assert_eq!(writ.provider.writes().len(), 1);
}

#[tokio::test]
async fn resolving_as_failed_gives_the_hold_back_once() {
    let writ = Gateway::start().await;
    let call = lose(&writ, Value::Null).await;
    writ.agent.invoke("send", json!({"amount": 30})).await.ok();
    let (path, body) = (
        at("/actions/invocations", &call) + "/resolve",
        json!({"outcome": "failed", "evidence": "Not there."}),
    );
    let replies = join_all((0..4).map(|_| writ.operator.post(&path, body.clone()))).await;
    let mut statuses: Vec<_> = replies.iter().map(|reply| reply.status).collect();
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409]);
    has(&writ.current(&call).await, json!({"status": "failed", "grade": "failed"}));
    writ.operator.until("/impact-limits", json!([{"unknownExposure": 30, "available": 70}])).await;
}

#[tokio::test]
async fn resolving_as_succeeded_acknowledges_the_call_and_keeps_the_evidence() {
    let writ = Gateway::start().await;
    let call = lose(&writ, Value::Null).await;
    let effect = at("/actions/effects", &call);
    let noted =
        writ.operator.post(&format!("{effect}/notes"), json!({"note": "Asked support."})).await;
    has(&noted.body, json!({"success": true}));
    let body =
        json!({"outcome": "succeeded", "reason": "On the statement.", "externalReference": "re_1"});
    writ.operator.post(&format!("{effect}/resolve"), body).await.ok();
    let resolved = writ.operator.get(&effect).await;
    has(&resolved.ok(), json!({"status": "succeeded", "grade": "acknowledged"}));
    for kept in ["Asked support.", "On the statement.", "re_1", "operator"] {
        assert!(resolved.text.contains(kept), "{resolved}");
    }
    writ.operator.until("/impact-limits", json!([{"consumed": 10, "available": 90}])).await;
    writ.provider.only();
}

#[tokio::test]
async fn an_ungoverned_call_is_resolved_and_still_has_no_grade() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    writ.provider.always(Answer::hang_up());
    let call = writ.agent.invoke("send", json!({})).await.ok();
    let body = json!({"outcome": "succeeded", "evidence": "It is there."});
    writ.operator.post(&(at("/actions/invocations", &call) + "/resolve"), body).await.ok();
    has(&writ.current(&call).await, json!({"status": "succeeded", "grade": null, "receipt": null}));
}

#[tokio::test]
async fn resolving_takes_evidence_and_someone_other_than_the_caller() {
    let writ = Gateway::start().await;
    let call = lose(&writ, Value::Null).await;
    let path = at("/actions/effects", &call) + "/resolve";
    let good = json!({"outcome": "failed", "reason": "Not there."});
    let caller = writ.key(json!({"name": "b", "role": "operator", "principal": "agent"})).await;
    for (deed, body) in
        [("resolve", &good), ("notes", &json!({"note": "Mine."})), ("replay", &json!({}))]
    {
        let reply =
            caller.post(&format!("{}/{deed}", at("/actions/effects", &call)), body.clone()).await;
        reply.fails(403, "AUTHORIZATION_ERROR").naming("someone else");
    }
    writ.operator.post(&path, json!({"outcome": "failed"})).await.fails(400, "VALIDATION_ERROR");
    let bad =
        merged(good, json!({"outcome": "maybe", "partialEffect": "none", "actualImpact": []}));
    writ.operator
        .post(&path, bad)
        .await
        .invalid("outcome")
        .invalid("partialEffect")
        .invalid("actualImpact");
    has(&writ.current(&call).await, json!({"status": "unknown"}));
}

mod local {
    use super::*;
    use crate::faults::local::delivering;

    #[tokio::test]
    async fn without_a_usable_rule_a_call_stays_unknown_and_keeps_its_hold() {
        let needs_reply = merged(by_tag(), json!({"url": "https://provider.test/{{response.id}}"}));
        let status_only = merged(by_tag(), json!({"match": []}));
        for verify in [Value::Null, needs_reply, status_only] {
            let writ = Gateway::local().await;
            let call = lose(&writ, verify).await;
            show(&writ, &call);
            writ.operator.post(&(at("/actions/effects", &call) + "/reconcile"), json!({})).await;
            writ.advance(200 * 86_400).await;
            writ.operator
                .until("/actions/invocations?status=unknown", json!([{"id": call["id"]}]))
                .await;
            writ.operator
                .until("/impact-limits", json!([{"unknownExposure": 10, "available": 90}]))
                .await;
            writ.provider.only();
        }
    }

    #[tokio::test]
    async fn a_miss_proves_nothing_and_the_search_ends_after_six_hours() {
        let writ = delivering(0).await;
        let call = lose(&writ, by_tag()).await;
        let at_once = writ.provider.reads().len();
        for _ in 0..14 {
            writ.advance(3_700).await;
        }
        assert_eq!(writ.provider.reads().len() - at_once, 4 + 6);
        has(&writ.current(&call).await, json!({"status": "unknown"}));
        show(&writ, &call);
        writ.operator.post(&(at("/actions/effects", &call) + "/reconcile"), json!({})).await.ok();
        has(&writ.current(&call).await, json!({"grade": "confirmed"}));
        assert_eq!(writ.provider.writes().len(), 1);
    }
}
