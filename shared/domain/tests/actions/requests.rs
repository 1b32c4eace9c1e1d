use writ_domain::schema::input_from_text;

use super::*;

fn form(template: Value) -> Program {
    program(
        json!({"headers": {"Content-Type": "application/x-www-form-urlencoded"}, "bodyTemplate": template}),
    )
}

#[test]
fn values_are_encoded_for_their_place_in_the_url() {
    for (template, input, sent) in [
        (
            "/é x/{{ input.a.1.b-c }}.json",
            json!({"a": [0, {"b-c": true}]}),
            "/%C3%A9%20x/true.json",
        ),
        ("/%2{{input.a}}?q=%{{input.a}}%&k=%2F", json!({"a": "e"}), "/%252e?q=%25e%25&k=%2F"),
        (
            "/{{input.a:csv}}?p={{input.a:pipes}}&s={{input.a:spaces}}",
            json!({"a": [1, "b"]}),
            "/1,b?p=1%7Cb&s=1%20b",
        ),
        ("?flag&a={{input.a:csv}}&b={{input.b}}", json!({"a": [], "b": []}), "/?flag"),
        ("/?q={{{input.a}}}", json!({"a": "x"}), "/?q=%7Bx%7D"),
    ] {
        let program =
            program(json!({"method": "GET", "urlTemplate": format!("https://api.test{template}")}));
        assert_eq!(send(&program, input).unwrap().url.as_str(), format!("https://api.test{sent}"));
    }
}

#[test]
fn input_chooses_a_host_only_from_host_characters() {
    let program =
        program(json!({"urlTemplate": "https://{{input.sub}}.api.test:{{input.port}}/t"}));
    assert_eq!(
        send(&program, json!({"sub": "eu", "port": 8443})).unwrap().url.as_str(),
        "https://eu.api.test:8443/t"
    );
    for sub in ["evil.test/", "evil.test#", "a@b", "", "é", "a:1", "a%2f"] {
        assert_eq!(paths(send(&program, json!({"sub": sub, "port": 1}))), ["input.sub"], "{sub}");
    }
    assert!(paths(send(&program, json!({"sub": "a", "port": "x"}))).contains(&"input.port".into()));
}

#[test]
fn every_unusable_value_is_named_at_once() {
    let program = program(json!({
        "urlTemplate": "https://api.test/{{input.a}}?b={{input.b}}",
        "headers": {"X-C": "{{input.c}}"},
        "bodyTemplate": {"d": "for {{input.d}}"},
        "impact": {"dimension": "emails", "amount": "count(input.e)", "bound": "exact"},
    }));
    let faulty = paths(send(&program, json!({"b": [{}], "c": "é", "d": null, "e": "one"})));
    assert_eq!(faulty, ["input.a", "input.b", "input.c", "input.d", "input.e"]);
    assert_eq!(paths(send(&program, json!([]))), ["input"]);
}

#[test]
fn absent_values_leave_no_gap_in_a_body() {
    let template =
        json!({"a": "{{input.a}}", "l": ["{{input.a}}", "{{input.b}}", 2], "t": "{{input.t:csv}}"});
    let input = json!({"b": "x y", "t": [1, "a,b"]});
    let as_json = send(&program(json!({"bodyTemplate": template})), input.clone()).unwrap();
    assert_eq!(body_of(&as_json), r#"{"l":["x y",2],"t":"1,a,b"}"#);
    assert_eq!(
        body_of(&send(&form(template), input).unwrap()),
        "l%5B0%5D=x+y&l%5B1%5D=2&t=1,a%2Cb"
    );
}

#[test]
fn an_item_that_a_form_leaves_out_takes_no_index() {
    let input = json!({"n": null, "l": ["a", null, [], {"k": null}, [null, "b"], ""]});
    let sent = |template| {
        body_of(&send(&form(template), input.clone()).unwrap())
            .replace("%5B", "[")
            .replace("%5D", "]")
    };
    assert_eq!(sent(json!(null)), "l[0]=a&l[1][0]=b&l[2]=");
    assert_eq!(sent(json!({"t": [null, "{{input.n}}", {"k": "{{input.x}}"}, 1]})), "t[0]=1");
}

#[test]
fn a_string_that_is_the_whole_body_is_quoted_only_as_json() {
    let sent = |media: &str, value: Value| {
        let action = json!({"headers": {"Content-Type": media}, "bodyTemplate": "{{input.a}}"});
        assert_eq!(define(action.clone()).warnings(), [""; 0]);
        let request = send(&program(action), json!({"a": value})).unwrap();
        request.body.is_some().then(|| body_of(&request).to_owned())
    };
    let text = "é \"b\"\n";
    for media in ["text/plain", "Text/CSV; charset=utf-8", "image/svg+xml", "application/x-ndjson"]
    {
        assert_eq!(sent(media, json!(text)).unwrap(), text, "{media}");
    }
    let vendors = ["application/ld+json", "application/x-amz-json-1.1", "application/vnd.a.json"];
    for media in ["application/json", "Application/JSON; charset=utf-8"].into_iter().chain(vendors)
    {
        assert_eq!(sent(media, json!(text)).unwrap(), r#""é \"b\"\n""#, "{media}");
    }
    assert_eq!(sent("text/plain", json!(null)), None);
    assert_eq!(sent("text/plain", json!({"k": 1})).unwrap(), r#"{"k":1}"#);
}

#[test]
fn an_approver_sees_a_text_body_exactly_as_it_is_sent() {
    let action = json!({"headers": {"Content-Type": "text/plain"}, "bodyTemplate": "{{input.a}}"});
    let program = program(action);
    for text in [r#"{"a":1,"a":2}"#, r#""quoted""#, "[1, 2]", "\u{feff}{}", " "] {
        let prepared = program.prepare(json!({"a": text}), id()).unwrap();
        assert_eq!(prepared.request.shown().body, Some(json!(text).into()));
    }
}

#[test]
fn a_post_without_a_body_has_no_type() {
    for template in ["", "{{input.absent}}"] {
        let request = send(&program(json!({"bodyTemplate": template})), json!({"a": 1})).unwrap();
        assert_eq!((request.body, request.headers.get("content-type")), (None, None));
    }
    assert_eq!(paths(send(&form(json!("{{input.a}}")), json!({"a": [1]}))), ["input.a"]);
}

#[test]
fn a_slot_and_text_that_looks_like_one_are_shown_alike_but_bound_apart() {
    let request = |template: &str| {
        let program = program(json!({"bodyTemplate": {"k": template, "id": "{{invocation.id}}"}}));
        program.prepare(json!({"a": "{{secret:K}}"}), id()).unwrap().request
    };
    let (slot, text) = (request("{{secret:K}}"), request("{{input.a}}"));
    assert_eq!(
        slot.shown().body,
        Some(json!({"k": "{{secret:K}}", "id": id().to_string()}).into())
    );
    assert_eq!(slot.shown(), text.shown());
    assert_ne!(slot.digest(), text.digest());
    assert_ne!(slot.digest(), request("{{secret:L}}").digest());
}

#[test]
fn a_secret_that_cannot_be_sent_is_named_but_not_shown() {
    let program = program(json!({"headers": {"X-Key": "{{secret:K}}"}}));
    let request = program.prepare(json!({}), id()).unwrap().request;
    let error = request.fill(&|_| Some("hunter2\r\nX: 1".into())).err().unwrap().to_string();
    assert!(error.contains("{{secret:K}}") && !error.contains("hunter2"), "{error}");
    assert!(request.fill(&|_| None).is_err());
}

#[test]
fn a_governed_action_refuses_either_spelling_of_a_secret_in_values_and_names() {
    let program = program(json!({"governed": true}));
    for input in [
        json!({"a": "<<secret:K>>"}),
        json!({"a": ["{{{ secret:K }}"]}),
        json!({"{{secret:K}}": 1}),
    ] {
        assert!(send(&program, input).is_err());
    }
    assert!(send(&program, json!({"a": "the secret: {{name}}"})).is_ok());
}

#[test]
fn defaults_reach_every_depth_and_apply_once() {
    let line = json!({"properties": {"qty": {"default": 1}}, "required": ["qty"]});
    let properties = json!({"lines": {"items": line}, "first": patched(&line, json!({"default": {}})), "note": {"default": "n"}});
    let program = program(json!({"inputSchema": {"properties": properties}}));
    let prepared = program.prepare(json!({"lines": [{}, {"qty": 2}], "note": null}), id()).unwrap();
    assert_eq!(
        prepared.input,
        json!({"lines": [{"qty": 1}, {"qty": 2}], "note": null, "first": {"qty": 1}})
    );
    assert_eq!(program.prepare(prepared.input.clone(), id()).unwrap(), prepared);
}

#[test]
fn invalid_input_is_told_what_to_send_instead() {
    let properties = json!({
        "kind": {"enum": ["a", "b"]}, "n": {"type": ["integer", "null"]}, "id": {},
        "none": {"additionalProperties": false}, "list": {"items": {"maximum": 9007199254740992u64}},
    });
    let program = program(
        json!({"inputSchema": {"properties": properties, "required": ["id"], "additionalProperties": false}}),
    );
    let input =
        json!({"kind": "c", "n": 1.5, "x": 1, "none": {"y": 1}, "list": [1, 9007199254740993u64]});
    let mut faults: Vec<_> =
        program.prepare(input, id()).unwrap_err().iter().map(ToString::to_string).collect();
    faults.sort();
    assert_eq!(
        faults,
        [
            "input.id: is required",
            r#"input.kind: must be one of ["a","b"]"#,
            "input.list.1: must be at most 9007199254740992",
            "input.n: must be of type null or integer",
            "input.none.y: is not a known field; this object takes no fields",
            "input.x: is not a known field; the fields are kind, n, id, none, list",
        ]
    );
}

#[test]
fn small_input_cannot_grow_into_a_huge_request() {
    let many = vec![json!({}); 5_000];
    let defaults = json!({"properties": {"a": {"items": {"properties": {"p": {"default": "x".repeat(10_000)}}}}}});
    for (program, input) in [
        (program(json!({"inputSchema": defaults})), json!({"a": many})),
        (form(json!(null)), json!({"k".repeat(50_000): vec![0; 50_000]})),
        (
            program(json!({"bodyTemplate": vec!["{{input.a}}"; 1_000]})),
            json!({"a": "x".repeat(100_000)}),
        ),
        (
            program(json!({"urlTemplate": "https://api.test/?a={{input.a}}"})),
            json!({"a": vec![0; 50_000]}),
        ),
    ] {
        assert_eq!(paths(send(&program, input)), ["input"]);
    }
}

#[test]
fn an_impact_is_a_whole_amount_or_none() {
    let amount = |expression: &str, input: Value| {
        let impact = json!({"dimension": "credits", "amount": expression, "bound": "exact"});
        program(json!({"impact": impact}))
            .prepare(input, id())
            .map(|prepared| prepared.impact[0].amount)
            .ok()
    };
    assert_eq!(amount("input.a.0*3", json!({"a": [4.0]})), Some(Some(12)));
    assert_eq!(amount("count(input.a) * 2", json!({"a": []})), Some(Some(0)));
    assert_eq!(amount("input.a", json!({"a": i64::MAX})), Some(Some(i64::MAX as u64)));
    assert_eq!(amount("count(input.a)", json!({})), Some(None));
    for bad in [json!(-1), json!(1.5), json!("1"), json!(true), json!(i64::MAX)] {
        assert_eq!(amount("input.a * 2", json!({"a": bad})), None);
    }
    for expression in [
        "",
        "-1",
        "+1",
        "1.5",
        "2 * input.a",
        "input.a * 2 * 2",
        "count(1)",
        "9223372036854775807 * 2",
    ] {
        let impact = json!({"dimension": "credits", "amount": expression, "bound": "exact"});
        assert_eq!(paths(try_define(json!({"impact": impact}))), ["impact.amount"], "{expression}");
    }
}

#[test]
fn text_from_a_query_takes_the_type_that_the_schema_asks_for() {
    let schema = json!({"properties": {
        "n": {"type": "integer"}, "s": {"type": "string"}, "b": {"type": "boolean"}, "e": {"enum": [1, 2]},
        "one": {"type": "array", "items": {"type": "number"}}, "bad": {"type": "integer"},
    }});
    let pairs =
        form_urlencoded::parse(b"n=7&s=7&b=true&e=2&one=1.5&bad=x&two=1&two=2").into_owned();
    assert_eq!(
        Value::from(input_from_text(Some(&schema), pairs)),
        json!({"n": 7, "s": "7", "b": true, "e": 2, "one": [1.5], "bad": "x", "two": ["1", "2"]})
    );
}
