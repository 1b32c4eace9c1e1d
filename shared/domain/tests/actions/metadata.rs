use writ_domain::action::{Method, governed_changes, tool_name};

use super::*;

fn extension(changes: Value) -> Value {
    let metadata = json!({
        "vendor": "acme", "uri": "/api/v1/x/acme/orders/{id}", "method": "GET", "domain": "x.acme.shop",
        "resource": "order", "verb": "get", "outputSchema": {"type": "object"},
        "requiredScope": "orders.read", "summary": "Reads an order.",
    });
    json!({"name": null, "inputSchema": {"type": "object"}, "metadata": patched(&metadata, changes)})
}

#[test]
fn an_extension_takes_its_name_and_method_from_its_metadata() {
    let definition = define(extension(json!({})));
    assert_eq!(
        (definition.name.as_str(), definition.spec.method),
        ("x_acme_shop_order_get", Method::Get)
    );
    assert_eq!(
        (definition.vendor(), definition.required_scope()),
        (Some("acme"), Some("orders.read"))
    );
    let plain = definition
        .patched(&Patch::from_value(json!({"metadata": {"requiredScope": "orders.read"}})).unwrap())
        .finish()
        .unwrap();
    assert_eq!(governed_changes(Some(&definition), Some(&plain)), ["metadata.vendor"]);
}

#[test]
fn an_extension_stays_in_its_namespace_and_describes_itself() {
    for (field, value) in [
        ("vendor", json!("Acme")),
        ("vendor", json!("app")),
        ("uri", json!("/api/v1/x/other/a")),
        ("uri", json!("/api/v1/x/acme/../other/a")),
        ("uri", json!("/api/v1/x/acme/")),
        ("uri", json!("/api/v1/x/acme/{a}/{a}")),
        ("uri", json!("/api/v1/x/acme/a?b")),
        ("domain", json!("x.acmeish.shop")),
        ("outputSchema", json!({})),
        ("summary", json!(null)),
    ] {
        assert_eq!(
            paths(try_define(extension(json!({field: value})))),
            [format!("metadata.{field}")]
        );
    }
    assert_eq!(
        paths(try_define(extension(json!({"snapshotInclude": true})))),
        ["metadata.snapshotKey"]
    );
    assert_eq!(
        paths(try_define(patched(&extension(json!({})), json!({"inputSchema": {}})))),
        ["inputSchema"]
    );
    assert_eq!(
        paths(try_define(json!({"metadata": {"uri": "/api/v1/x/acme/a"}}))),
        ["metadata.uri"]
    );
    assert_eq!(paths(try_define(json!({"metadata": {"method": "GET"}}))), ["metadata.method"]);
}

#[test]
fn only_a_harmless_read_can_be_public() {
    let public = json!({"method": "GET", "metadata": {"requiredScope": null}});
    let stored = serde_json::to_string(&define(public.clone())).unwrap();
    assert_eq!(serde_json::from_str::<Definition>(&stored).unwrap().required_scope(), None);
    for change in [
        json!({"method": "POST", "readOnly": true}),
        json!({"governed": true}),
        json!({"requiresApproval": true}),
        json!({"headers": {"X-Key": "{{secret:K}}"}}),
        json!({"urlTemplate": "https://{{input.host}}/"}),
    ] {
        assert_eq!(paths(try_define(patched(&public, change))), ["metadata.requiredScope"]);
    }
}

#[test]
fn a_plain_action_gets_a_derived_entry_that_hides_its_provider() {
    let definition = define(json!({
        "name": "drop", "description": "Drops one.", "method": "DELETE", "impact": one_mutation(),
        "headers": {"X-Key": "{{secret:K}}"}, "metadata": {"supportsProgress": true},
    }));
    assert_eq!(
        serde_json::to_value(definition.manifest_entry(false)).unwrap(),
        json!({
            "name": "drop", "toolName": "drop", "uri": "/api/v1/x/app/drop", "method": "POST",
            "domain": "x.app.actions", "resource": "drop", "verb": "delete", "inputSchema": {"type": "object"},
            "outputSchema": {}, "requiredScope": "actions:invoke", "summary": "Drops one.",
            "sideEffects": ["Deletes data at the provider.", "Uses resource_mutations: 1."],
            "preconditions": [], "postconditions": [], "audienceClass": 2, "adminAliases": [],
            "snapshotInclude": false, "snapshotKey": null, "exposeToMcp": true, "supportsProgress": false,
            "liveContentResolution": [],
        })
    );
    assert!(definition.manifest_entry(true).supports_progress);
}

#[test]
fn a_route_matches_whole_segments_and_yields_to_a_more_literal_one() {
    let route = define(extension(json!({}))).route();
    assert_eq!(route.to_string(), "GET /api/v1/x/acme/orders/{}");
    assert_eq!(
        route.matches("/api/v1/x/acme/orders/a%2Fb"),
        Some(vec![("id".into(), "a/b".into())])
    );
    for path in ["/api/v1/x/acme/orders/", "/api/v1/x/acme/orders", "/api/v1/x/acme/orders/1/2"] {
        assert_eq!(route.matches(path), None);
    }
    assert!(define(extension(json!({"uri": "/api/v1/x/acme/orders/last"}))).route() < route);
}

#[test]
fn tool_names_fit_model_apis_and_stay_distinct() {
    assert_eq!(tool_name(&"a".repeat(64)), "a".repeat(64));
    let names = ["a".repeat(65), "a".repeat(66), "9".repeat(100), "-x".into(), "_x".into()]
        .map(|name| tool_name(&name));
    for (index, name) in names.iter().enumerate() {
        assert!(
            name.len() <= 64 && name.starts_with('a') && !names[..index].contains(name),
            "{name}"
        );
    }
}

#[test]
fn an_action_that_the_snapshot_would_pass_over_is_warned_of() {
    let warnings = |fields: Value| {
        let metadata = json!({"method": "GET", "snapshotInclude": true, "snapshotKey": "a"});
        define(patched(&json!({"metadata": metadata}), fields)).warnings()
    };
    assert_eq!(warnings(json!({"method": "GET"})), [""; 0]);
    for fields in [json!({"readOnly": true}), json!({"method": "GET", "requiresApproval": true})] {
        assert!(warnings(fields)[0].starts_with("metadata.snapshotInclude has no effect"));
    }
}

#[test]
fn an_action_cannot_require_a_scope_too_long_for_a_key_to_hold() {
    let faulty =
        |length| paths(try_define(json!({"metadata": {"requiredScope": "s".repeat(length)}})));
    assert_eq!((faulty(100), faulty(101)), (vec![], vec!["metadata.requiredScope".to_owned()]));
}
