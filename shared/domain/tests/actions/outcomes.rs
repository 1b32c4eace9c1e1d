use writ_domain::action::Finding;
use writ_domain::backend::Verdict;
use writ_domain::backend::{Obstacle, ReadRequest, Replies, Stop};

use super::*;

fn verified(url: &str, checks: Value) -> Program {
    program(json!({
        "headers": {
            "Authorization": "{{secret:K}}", "Idempotency-Key": "{{invocation.id}}", "If-Match": "v1",
            "Content-Type": "application/json", "X-HTTP-Method-Override": "DELETE",
        },
        "verify": {"url": format!("https://api.test{url}"), "status": 200, "match": checks},
    }))
}

/// The read that a read-back asks for, given what was kept of the write's reply.
fn read_of(program: &Program, input: &Value, kept: &Value) -> Result<ReadRequest, Obstacle> {
    match program.backend().read_back(input, id(), kept, &Replies::default()).unwrap_err() {
        Stop::Read(read) => Ok(*read),
        Stop::Obstacle(obstacle) => Err(obstacle),
    }
}

/// What a read-back finds when the provider answers it with `reply`.
fn finding(program: &Program, input: &Value, reply: Reply) -> Finding {
    let mut replies = Replies::default();
    replies.add(read_of(program, input, &Value::Null).unwrap(), reply);
    program.backend().read_back(input, id(), &Value::Null, &replies).unwrap()
}

#[test]
fn only_a_rejection_proves_that_a_write_did_not_happen() {
    let judge =
        |status| program(json!({})).backend().judge(&answer(status, json!({})), &json!({}), id());
    assert_eq!(judge(204), Verdict::Succeeded);
    assert!(matches!(judge(429), Verdict::Failed(_)));
    for status in [302, 500] {
        assert!(matches!(judge(status), Verdict::Unknown(_)));
    }
}

#[test]
fn an_error_inside_a_success_is_a_failure_and_no_sign_of_success_is_unknown() {
    let program = program(json!({
        "failWhen": [{"path": "ok", "equals": false}, {"path": "errors.*.fatal", "equals": true}],
        "successWhen": [{"path": "ok", "equals": true}],
    }));
    let judge = |reply: Reply| program.backend().judge(&reply, &json!({}), id());
    assert_eq!(judge(answer(200, json!({"ok": true}))), Verdict::Succeeded);
    assert!(matches!(
        judge(answer(200, json!({"ok": true, "errors": [{}, {"fatal": true}]}))),
        Verdict::Failed(_)
    ));
    assert!(matches!(judge(answer(200, json!({"ok": "true"}))), Verdict::Unknown(_)));
    assert!(matches!(
        judge(Reply { truncated: true, ..answer(200, json!({"ok": false})) }),
        Verdict::Unknown(_)
    ));
}

#[test]
fn a_read_back_is_a_get_built_from_the_few_values_that_were_kept() {
    let checks = json!([{"path": "a", "equals": "{{response.big}}"}, {"path": "b", "equals": "{{response.data.0}}"}]);
    let program = verified("/t/{{response.data.0.id}}?v={{response.v}}", checks);
    let reply =
        answer(201, json!({"data": [{"id": "a/b"}], "v": 2, "big": "x".repeat(9_000), "other": 1}));
    let kept = program.backend().plan_read_back(Some(&reply)).unwrap().response;
    assert_eq!(kept, json!({"data": {"0": {"id": "a/b"}}, "v": 2}));
    let shown = read_of(&program, &json!({}), &kept).unwrap().request().shown();
    assert_eq!(
        serde_json::to_value(shown).unwrap(),
        json!({"method": "GET", "url": "https://api.test/t/a%2Fb?v=2", "headers": {"authorization": "{{secret:K}}"}, "body": null})
    );
    let error =
        read_of(&program, &json!({}), &json!({"data": [{"id": 1}]})).unwrap_err().to_string();
    assert!(error.contains("response.v"), "{error}");
}

#[test]
fn a_value_of_the_response_is_kept_whole_though_a_part_of_it_was_named_first() {
    let checks = json!([{"path": "items", "equals": "{{response.items}}"}]);
    let program = verified("/t/{{response.items.0.id}}", checks);
    let body = json!({"items": [{"id": "a", "count": 2}, {"id": "b"}]});
    let reply = answer(200, body.clone());
    let kept = program.backend().plan_read_back(Some(&reply)).unwrap().response;
    assert_eq!(kept, body);
    let mut replies = Replies::default();
    replies.add(read_of(&program, &json!({}), &kept).unwrap(), reply);
    let found = program.backend().read_back(&json!({}), id(), &kept, &replies).unwrap();
    assert_eq!(found, Finding::Matched);
}

#[test]
fn only_a_rule_with_a_match_and_no_use_of_the_response_can_recover_a_call() {
    let can_recover =
        |url, checks| verified(url, checks).backend().plan_read_back(None).unwrap().can_recover;
    assert!(can_recover("/t", json!([{"path": "*.tag", "equals": "{{invocation.id}}"}])));
    assert!(!can_recover("/t", json!([])));
    assert!(!can_recover("/t", json!([{"path": "id", "equals": "{{response.id}}"}])));
    assert!(!can_recover("/t/{{response.id}}", json!([{"path": "a", "equals": 1}])));
}

#[test]
fn a_read_back_compares_by_type_and_tells_a_miss_from_an_outage() {
    let program = verified("/t", json!([{"path": "n", "equals": "{{input.n}}"}]));
    let check = |status, body, input| finding(&program, &input, answer(status, body));
    assert_eq!(check(200, json!({"n": 42.0}), json!({"n": 42})), Finding::Matched);
    assert!(matches!(check(200, json!({"n": "42"}), json!({"n": 42})), Finding::Mismatch(_)));
    assert!(matches!(check(200, json!({"n": null}), json!({})), Finding::Mismatch(_)));
    assert!(matches!(check(404, json!({"n": 42}), json!({"n": 42})), Finding::Mismatch(_)));
    for status in [301, 401, 403, 429, 503] {
        assert!(matches!(
            check(status, json!({"n": 42}), json!({"n": 42})),
            Finding::Unavailable(_)
        ));
    }
}

#[test]
fn absence_is_shown_only_by_a_whole_last_page() {
    let program = verified("/t", json!([{"path": "labels.*", "equals": "bug", "absent": true}]));
    let holds = |headers: &[_], body: &str| {
        let reply = read(headers, body.as_bytes(), false, SECRET);
        finding(&program, &json!({}), reply) == Finding::Matched
    };
    assert!(holds(
        &[("link", "</t?next=1>; rel=\"prev\"")],
        r#"{"labels":["a"],"has_more":false}"#
    ));
    assert!(!holds(&[], r#"{"labels":["a","bug"]}"#));
    assert!(!holds(&[], "<html>"));
    assert!(!holds(&[], r#"{"labels":[],"has_more":true}"#));
    assert!(!holds(
        &[("link", "</1>; rel=prev"), ("link", "</3>; REL=\"last next\"")],
        r#"{"labels":[]}"#
    ));
}

#[test]
fn select_keeps_the_shape_and_digits_of_what_it_picks() {
    let program = program(json!({"select": ["items.*.id", "items.0.name", "total", "missing.x"]}));
    let body = r#"{"items":[{"id":1,"name":"a"},{"id":123456789012345678901234567890,"name":"b"}],"total":1.50,"x":0}"#;
    let reply = read(&[], body.as_bytes(), false, SECRET);
    assert_eq!(
        program.select(reply.clone()).body,
        r#"{"items":[{"id":1,"name":"a"},{"id":123456789012345678901234567890}],"total":1.50}"#
    );
    assert_eq!(program.select(Reply { status: 422, ..reply.clone() }).body, body);
    assert_eq!(program.select(Reply { truncated: true, ..reply }).body, "");
    assert_eq!(program.select(read(&[], b"queued", false, SECRET)).body, "queued");
    let with_a_bad_byte = read(&[], b"{\"total\":1,\"x\":\"\xE9\"}", false, SECRET);
    assert!(with_a_bad_byte.base64);
    assert_eq!(program.select(with_a_bad_byte).body, "");
    let picture = read(&[], b"\x89PNG\0", false, SECRET);
    assert_eq!(program.select(picture.clone()), picture);
}
