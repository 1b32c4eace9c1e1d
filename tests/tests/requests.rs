//! How input becomes a request, beyond the table in `cases/`.

use writ_tests::*;

/// Invokes a new action, and returns what the provider received unless the input was refused.
async fn sent(writ: &Gateway, fields: Value, input: Value) -> Option<Received> {
    let name = format!("a{}", writ.operator.get("/actions").await.ok().as_array().unwrap().len());
    writ.action(merged(fields, json!({"name": name}))).await;
    let before = writ.provider.count();
    let reply = writ.agent.invoke(&name, input).await;
    if writ.provider.count() == before {
        reply.fails(400, "VALIDATION_ERROR");
        return None;
    }
    has(&reply.ok(), json!({"status": "succeeded"}));
    Some(writ.provider.last())
}

#[tokio::test]
async fn a_value_that_does_not_fit_its_place_is_refused_before_parking() {
    let writ = Gateway::start().await;
    writ.action(json!({
        "urlTemplate": "https://provider.test/a/{{input.path}}?q={{input.query}}",
        "headers": {"X-A": "{{input.header}}"},
        "bodyTemplate": {"text": "Re: {{input.text}}"},
        "requiresApproval": true,
    }))
    .await;
    for (place, values) in [
        ("path", json!([null, "", ".", [1], {}])),
        ("query", json!([{"a": 1}, [{"a": 1}]])),
        ("header", json!(["é", "a\u{0}b", "a\u{7f}", {}])),
        ("text", json!([null, [1]])),
    ] {
        for value in values.as_array().unwrap() {
            let input = merged(json!({"path": "p", "text": "t"}), json!({place: value}));
            writ.agent.invoke("send", input).await.fails(400, "VALIDATION_ERROR").naming(place);
        }
    }
    assert_eq!(writ.operator.get("/actions/invocations").await.ok(), json!([]));
}

#[tokio::test]
async fn only_unreserved_characters_reach_the_url_unencoded() {
    let writ = Gateway::start().await;
    let url = "https://provider.test/{{input.a}}?a={{input.a}}&none={{input.none}}";
    let input = json!({"a": "Az9-._~!*'()@:$,;", "none": []});
    let encoded = "Az9-._~%21%2A%27%28%29%40%3A%24%2C%3B";
    let request = sent(&writ, json!({"urlTemplate": url}), input).await.unwrap();
    assert_eq!(request.target, format!("/{encoded}?a={encoded}"));
}

#[tokio::test]
async fn a_body_template_takes_paths_lists_and_text_but_never_templates_a_key() {
    let writ = Gateway::start().await;
    let template = json!([
        "{{input.absent}}",
        "{{input.line-items.1.sku}}",
        "{{input.n}} {{input.yes}}",
        {"{{input.n}}": "{{input.null}}"},
    ]);
    let input = json!({"line-items": [{}, {"sku": 7}], "n": 2.5, "yes": true, "null": null});
    let request = sent(&writ, json!({"bodyTemplate": template}), input).await.unwrap();
    assert_eq!(request.json(), json!([7, "2.5 true", {"{{input.n}}": null}]));
}

#[tokio::test]
async fn without_a_template_only_post_put_and_patch_send_the_input() {
    let writ = Gateway::start().await;
    for (method, body) in
        [("PUT", r#"{"a":1}"#), ("PATCH", r#"{"a":1}"#), ("GET", ""), ("DELETE", "")]
    {
        let request = sent(&writ, json!({"method": method}), json!({"a": 1})).await.unwrap();
        assert_eq!((request.method.as_str(), &request.body[..]), (method, body.as_bytes()));
    }
}

#[tokio::test]
async fn integers_keep_64_bits_and_a_longer_one_is_refused() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    let input = json!({"high": u64::MAX, "low": i64::MIN});
    let call = writ.agent.invoke("send", input.clone()).await.ok();
    assert_eq!(writ.current(&call).await["input"], input);
    let longer = r#"{"input": {"id": 18446744073709551616}}"#;
    writ.agent.send(Method::POST, "/actions/send/invoke", longer).await.invalid("input.id");
    assert_eq!(writ.provider.only().json(), input);
}

#[tokio::test]
async fn the_invocation_id_goes_wherever_input_may() {
    let writ = Gateway::start().await;
    writ.action(json!({
        "urlTemplate": "https://provider.test/{{invocation.id}}",
        "headers": {"Idempotency-Key": "{{invocation.id}}"},
        "bodyTemplate": {"tag": "writ {{invocation.id}}"},
    }))
    .await;
    let call = writ.agent.invoke("send", json!({})).await.ok();
    let (id, request) = (text(&call["id"]), writ.provider.only());
    assert_eq!(request.target, format!("/{id}"));
    assert_eq!(request.header("idempotency-key"), Some(id));
    assert_eq!(request.json(), json!({"tag": format!("writ {id}")}));
}

#[tokio::test]
async fn no_inbound_header_is_passed_on_and_an_action_may_set_its_user_agent() {
    let writ = Gateway::start().await;
    writ.action(json!({})).await;
    let nosy = writ.agent.once("inbound").with_header("Cookie", "inbound");
    nosy.with_header("User-Agent", "inbound").invoke("send", json!({})).await.ok();
    let request = writ.provider.only();
    assert!(!format!("{:?}", request.headers).contains("inbound"), "{request:?}");
    assert_eq!(request.header("user-agent"), Some(concat!("writ/", env!("CARGO_PKG_VERSION"))));
    let request = sent(&writ, json!({"headers": {"user-agent": "mine"}}), json!({})).await.unwrap();
    assert_eq!(request.headers.get_all("user-agent").iter().collect::<Vec<_>>(), ["mine"]);
}

#[tokio::test]
async fn invalid_input_is_refused_with_every_fault_at_its_innermost_path() {
    let writ = Gateway::start().await;
    let schema = json!({
        "type": "object",
        "required": ["missing"],
        "additionalProperties": false,
        "properties": {
            "missing": true,
            "kind": {"enum": ["small", "large"]},
            "code": {"type": "string", "pattern": "^[A-Z]+$"},
            "name": {"type": ["string", "null"], "minLength": 2},
            "low": {"minimum": 1},
            "high": {"exclusiveMaximum": 9_007_199_254_740_993_u64},
            "few": {"minItems": 1},
            "many": {"maxItems": 1},
            "long": {"maxLength": 1},
            "zero": {"title": "Above nothing", "exclusiveMinimum": 0},
            "lines": {"items": {"additionalProperties": {"type": "integer"}}},
        },
    });
    writ.action(json!({"inputSchema": schema})).await;
    let input = json!({
        "extra": 1, "kind": "huge", "code": "abc", "name": "a", "low": 0,
        "high": 9_007_199_254_740_993_u64, "few": [], "lines": [{"n": 1}, {"n": "2"}],
        "many": [1, 2], "long": "ab", "zero": 0,
    });
    let reply = writ.agent.invoke("send", input).await;
    for path in "missing extra kind code name low high few many long zero lines.1.n".split(' ') {
        reply.invalid(&format!("input.{path}"));
    }
    reply.naming("small");
    let good = json!({"missing": 0, "name": null, "high": 9_007_199_254_740_992_u64});
    writ.agent.invoke("send", good).await.ok();
    writ.provider.only();
}

#[tokio::test]
async fn input_in_the_host_may_hold_only_host_characters() {
    let writ = Gateway::start().await;
    let url = writ.provider.origin.replace("127.0.0.1", "{{input.host}}") + "/things";
    writ.action(json!({"urlTemplate": url})).await;
    // Were one of these let through, it would still reach only this test's provider.
    let own = writ.provider.origin.trim_start_matches("http://");
    for host in [format!("{own}/x?"), format!("{own}#"), "me@127.0.0.1".to_owned()] {
        writ.agent.invoke("send", json!({"host": host})).await.invalid("input.host");
    }
    writ.agent.invoke("send", json!({"host": "127.0.0.1"})).await.ok();
    assert_eq!(writ.provider.only().target, "/things");
}

mod local {
    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    use proptest::test_runner::TestRunner;

    use super::*;

    fn awkward_text() -> impl Strategy<Value = String> {
        let pieces =
            "/ \\ . .. ? # & = % %2e %2F @ : ; \r\n \t \" é {{ }} {{secret:K}} <<secret:K>> a";
        let piece = proptest::sample::select(pieces.split(' ').chain([" "]).collect::<Vec<_>>());
        proptest::collection::vec(piece, 1..4).prop_map(|pieces| pieces.concat())
    }

    #[tokio::test]
    async fn no_input_changes_the_shape_of_a_request_or_expands_a_secret() {
        let writ = Gateway::local().await;
        writ.secret("K", "the vaulted value").await;
        writ.action(json!({
            "urlTemplate": "https://provider.test/a/{{input.path}}/z?q={{input.query}}&last=1",
            "headers": {"X-Key": "{{secret:K}}", "X-Text": "<{{input.header}}>"},
            "bodyTemplate": {"text": "Re: {{input.query}}{{input.path}}"},
        }))
        .await;
        let (mut runner, mut names) = (TestRunner::deterministic(), None);
        for _ in 0..200 {
            let texts = [(); 3].map(|()| awkward_text().new_tree(&mut runner).unwrap().current());
            let [path, query, header] = &texts;
            let before = writ.provider.count();
            let input = json!({"path": path, "query": query, "header": header});
            if writ.agent.invoke("send", input).await.status == 400 {
                assert_eq!(writ.provider.count(), before);
                continue;
            }
            let request = writ.provider.last();
            let (route, pairs) = request.target.split_once('?').unwrap();
            let segments = route.split('/').map(percent_encoding::percent_decode_str);
            let segments: Vec<_> = segments.map(|it| it.decode_utf8().unwrap()).collect();
            assert_eq!(segments, ["", "a", path, "z"]);
            let pairs: Vec<_> = form_urlencoded::parse(pairs.as_bytes()).collect();
            assert_eq!(json!(pairs), json!([["q", query], ["last", "1"]]));
            assert_eq!(request.header("x-text").unwrap(), format!("<{header}>"));
            assert_eq!(request.json(), json!({"text": format!("Re: {query}{path}")}));
            let found: Vec<_> = request.headers.keys().cloned().collect();
            assert_eq!(names.get_or_insert(found.clone()), &found);
        }
        assert!(writ.provider.count() > 100);
    }
}
