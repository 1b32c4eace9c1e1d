use writ_domain::action::{Placement, SecretUse, governed_changes};

use super::*;

#[test]
fn every_fault_is_named_at_once() {
    let definition = json!({
        "name": "writ_x",
        "urlTemplate": "https://api.test/{{input.idd}}/{{oops}}",
        "headers": {"Host": "x",  "X-B": "{{input.id:path}}"},
        "bodyTemplate": {"a": [{"b": "{{response.id}}"}]},
        "inputSchema": {"properties": {"id": {}}, "additionalProperties": false},
        "timeoutSeconds": 301,
        "impact": {"dimension": "money", "amount": 5, "bound": "about"},
        "verify": {"url": "https://api.test/{{input.", "match": [{"path": "a[0]"}]},
        "extra": 1,
    });
    assert_eq!(
        paths(Definition::parse(definition)),
        [
            "bodyTemplate.a.0.b",
            "extra",
            "headers.Host",
            "headers.X-B",
            "impact.amount",
            "impact.bound",
            "impact.unit",
            "name",
            "timeoutSeconds",
            "urlTemplate",
            "verify.match.0.equals",
            "verify.match.0.path",
            "verify.status",
            "verify.url",
        ]
    );
}

#[test]
fn a_url_that_is_not_what_it_seems_is_refused() {
    for url in [
        "ftp://api.test/",
        "api.test/x",
        "{{input.url}}",
        "https:///x",
        "https://user@api.test/",
        "https://api.test\\@evil.test/",
        "https://api.test/a/../b",
        "https://api.test/a/%2E%2e/b",
        "https://api.test/a#b",
        "https://api.test/a\n",
        "https://{{secret:K}}.api.test/",
        "https://api.test{{input.path}}?key={{secret:K}}",
        "https://api.test:99999/",
        "https://api.test/?a={{input.a:path}}",
        "https://api.test/{{input.a:repeat}}",
        "https://api.test/{{input.a:upper}}",
        "https://api.test/{{input}}",
        "https://api.test/<<secret:K>",
    ] {
        assert_eq!(paths(try_define(json!({"urlTemplate": url}))), ["urlTemplate"], "{url}");
    }
}

#[test]
fn fields_that_contradict_each_other_are_refused() {
    let form = json!({"content-type": "application/x-www-form-urlencoded; charset=utf-8"});
    let verify = |url| json!({"verify": {"url": url, "status": 200}});
    for (fields, path) in [
        (json!({"method": "GET", "bodyTemplate": {}}), "bodyTemplate"),
        (json!({"bodyTemplate": "text {{input.a}}"}), "bodyTemplate"),
        (json!({"bodyTemplate": [1], "headers": form}), "bodyTemplate"),
        (json!({"bodyTemplate": {"a": "{{input.a:repeat}}"}}), "bodyTemplate.a"),
        (json!({"headers": {"X-A": "1", "x-a": "2"}}), "headers.x-a"),
        (json!({"headers": {"X-A": "é"}}), "headers.X-A"),
        (json!({"headers": {"Content-Type": "{{input.a}}"}}), "headers.Content-Type"),
        (json!({"readOnly": true, "impact": one_mutation()}), "readOnly"),
        (json!({"readOnly": true, "method": "DELETE"}), "readOnly"),
        (json!({"governed": false, "impact": one_mutation()}), "governed"),
        (json!({"failWhen": [{"path": "a", "equals": "{{secret:K}}"}]}), "failWhen.0.equals"),
        (verify("http://api.test/things"), "verify.url"),
        (verify("https://api.test:8443/things"), "verify.url"),
        (verify("https://{{response.host}}/things"), "verify.url"),
        (json!({"bodyTemplate": {"a": "x".repeat(128 * 1024)}}), ""),
    ] {
        assert_eq!(paths(try_define(fields.clone())), [path], "{:.200}", fields.to_string());
    }
}

#[test]
fn a_schema_is_checked_at_every_depth() {
    for (property, path) in [
        (json!({"type": "text"}), "type"),
        (json!({"items": {"oneOf": []}}), "items.oneOf"),
        (json!({"additionalProperties": {"$ref": "#"}}), "additionalProperties.$ref"),
        (json!({"pattern": "^(?!admin)"}), "pattern"),
        (json!({"pattern": "(a)\\1"}), "pattern"),
        (json!({"type": "integer", "default": "1"}), "default"),
        (json!({"minimum": 2, "maximum": 1}), "minimum"),
        (json!({"exclusiveMinimum": true}), "exclusiveMinimum"),
        (json!({"required": ["x"], "additionalProperties": false}), "required.0"),
    ] {
        let faulty = paths(try_define(json!({"inputSchema": {"properties": {"p": property}}})));
        assert_eq!(faulty, [format!("inputSchema.properties.p.{path}")]);
    }
    assert_eq!(paths(try_define(json!({"inputSchema": {"type": "array"}}))), ["inputSchema.type"]);
}

#[test]
fn the_stored_form_is_normalised_and_reads_back_equal() {
    let definition = define(json!({
        "headers": {"Authorization": "Bearer <<secret:K>>"},
        "inputSchema": {"$schema": "http://json-schema.org/draft-04/schema#", "properties": []},
        "impact": {"dimension": "money", "unit": "USD", "amount": "input.n * 100", "bound": "exact"},
        "verify": {"url": "https://api.test/t", "status": 200, "match": [{"path": "a", "equals": null}]},
        "metadata": {"exposeToMcp": false},
    }));
    let stored = serde_json::to_value(&definition).unwrap();
    assert_eq!(stored["headers"]["Authorization"], "Bearer {{secret:K}}");
    assert_eq!(stored["inputSchema"]["properties"], json!({}));
    assert_eq!((&stored["governed"], &stored["impact"]["unit"]), (&json!(true), &json!("usd")));
    assert_eq!(stored.get("select"), Some(&Value::Null));
    assert_eq!(serde_json::from_str::<Definition>(&stored.to_string()).unwrap(), definition);
    assert_eq!(try_define(stored.clone()).unwrap(), definition);
    assert_eq!(patch(&definition, stored), definition);
    assert_eq!(patch(&definition, json!({"governed": true})), definition);
}

#[test]
fn governance_ends_with_the_last_declaration_unless_it_was_asked_for_by_itself() {
    let declared = define(json!({"impact": one_mutation()}));
    assert!(!patch(&declared, json!({"impact": null})).spec.is_governed());
    assert!(patch(&declared, json!({"impact": null, "governed": true})).spec.is_governed());

    let both = patch(&define(json!({"governed": true})), json!({"impact": one_mutation()}));
    assert_eq!(try_define(serde_json::to_value(&both).unwrap()).unwrap(), both);
    assert!(patch(&both, json!({"impact": null})).spec.is_governed());
    assert_eq!(patch(&both, json!({"governed": false})), define(json!({})));
}

#[test]
fn only_changes_that_can_loosen_an_action_need_govern() {
    let fail_when = json!({"failWhen": [{"path": "ok", "equals": false}]});
    let scope = |scope: Value| json!({"method": "GET", "metadata": {"requiredScope": scope}});
    let impact = json!({"impact": one_mutation()});
    let cases: [(Value, Value, &[&str]); 12] = [
        (json!({}), impact.clone(), &[]),
        (json!({}), fail_when.clone(), &[]),
        (impact.clone(), json!({"impact": one_mutation(), "description": "d"}), &[]),
        (impact.clone(), json!({"successWhen": [{"path": "ok", "equals": true}]}), &[]),
        (impact.clone(), fail_when, &["failWhen"]),
        (impact, json!({"governed": false}), &["impact", "governed"]),
        (json!({}), json!({"requiresApproval": true}), &["requiresApproval"]),
        (json!({"requiresApproval": true}), json!({"readOnly": true}), &["readOnly"]),
        (json!({}), scope(json!("billing.read")), &[]),
        (json!({}), scope(json!(null)), &["metadata.requiredScope"]),
        (scope(json!("billing.read")), json!({"metadata": null}), &["metadata.requiredScope"]),
        (scope(json!(null)), json!({"urlTemplate": "https://inner.test/"}), &["urlTemplate"]),
    ];
    for (fields, change, needs) in cases {
        let before = define(fields);
        assert_eq!(
            governed_changes(Some(&before), Some(&patch(&before, change.clone()))),
            needs,
            "{change}"
        );
    }
    assert_eq!(
        governed_changes(None, Some(&define(scope(json!(null))))),
        ["metadata.requiredScope"]
    );
    let gated = define(json!({"requiresApproval": true}));
    assert_eq!(governed_changes(Some(&gated), None), ["requiresApproval"]);
    assert!(governed_changes(None, Some(&gated)).is_empty());
}

#[test]
fn the_secrets_of_the_write_and_the_read_back_are_listed_once_each() {
    let program = program(json!({
        "headers": {"X-A": "{{secret:A}}", "X-B": "{{secret:A}}"},
        "bodyTemplate": {"{{secret:KEYS_ARE_TEXT}}": "{{secret:B}}"},
        "verify": {"url": "https://API.test:443/t?key={{secret:A}}", "status": 200},
    }));
    let used = |name: &str, placement| SecretUse {
        name: name.into(),
        placement,
        origin: "https://api.test".parse().unwrap(),
    };
    assert_eq!(
        program.secret_uses(),
        [used("A", Placement::Header), used("B", Placement::Body), used("A", Placement::Url)]
    );
}

#[test]
fn a_property_that_a_model_could_not_use_is_warned_of() {
    let properties = json!({"ok": {"description": "d"}, "bare": {}, "a b": {"description": "d"}});
    let warnings = define(json!({"inputSchema": {"properties": properties}})).warnings();
    assert!(warnings[0].starts_with("input.bare has no description"));
    assert!(warnings[1].starts_with("input.a b has a name that model APIs reject"));
    assert_eq!(warnings.len(), 2);
}

#[test]
fn a_json_body_under_another_content_type_is_warned_of() {
    let warnings = define(json!({"headers": {"Content-Type": "text/plain"}})).warnings();
    assert_eq!(warnings, ["the body is written as JSON, though Content-Type says text/plain"]);
}
