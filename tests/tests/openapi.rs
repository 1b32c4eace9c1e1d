//! The OpenAPI document of Writ's own API.

use std::collections::HashSet;

use writ_tests::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/api/openapi.json");

fn document() -> Value {
    serde_json::to_value(writ_api::openapi()).unwrap()
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(members) => {
            members.values().flat_map(references).chain(value["$ref"].as_str()).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn the_written_document_is_the_one_that_the_code_describes() {
    let generated = format!("{:#}\n", document());
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(FILE, &generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(FILE).unwrap().lines().eq(generated.lines()),
        "shared/api/openapi.json is out of date. Refresh it with:\n  \
         UPDATE_OPENAPI=1 cargo test -p writ-tests --test main openapi"
    );
}

#[test]
fn every_reference_resolves() {
    let document = document();
    let all: HashSet<_> = references(&document).into_iter().collect();
    let dangling: Vec<_> =
        all.iter().filter(|target| document.pointer(&target[1..]).is_none()).collect();
    assert!(all.len() > 20 && dangling.is_empty(), "{dangling:?}");
}

#[test]
fn an_imports_auth_is_not_described_as_an_actions() {
    let document = document();
    let auth = &document["components"]["schemas"]["Options"]["properties"]["auth"];
    let described = document.pointer(&references(auth)[0][1..]).unwrap();
    assert!(described["properties"]["secretName"].is_object(), "{described}");
}

#[test]
fn every_route_of_the_api_has_its_own_id_its_parameters_and_the_failure_envelope() {
    let (document, mut ids) = (document(), HashSet::new());
    has(
        &document["components"]["securitySchemes"]["key"],
        json!({"type": "http", "scheme": "bearer"}),
    );
    for route in writ_api::routes().iter().filter(|route| route.path.starts_with("/api/")) {
        let path = route.path.replace("{version}", "v1").replace("{*", "{");
        let operation = &document["paths"][&path][route.method.as_str().to_lowercase()];
        assert!(ids.insert(text(&operation["operationId"])), "{path}");
        assert_eq!(
            references(&operation["responses"]["default"]),
            ["#/components/schemas/FailureBody"]
        );
        let mut responses = operation["responses"].as_object().unwrap().values();
        assert!(responses.all(|response| response["description"].is_string()), "{path}");
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        assert_eq!(parameters.filter(|its| its["in"] == "path").count(), path.matches('{').count());
    }
}

#[tokio::test]
async fn the_document_is_served_without_a_key() {
    let reply = Gateway::start().await.agent.with_key("").get("/openapi.json").await;
    assert_eq!((reply.status, reply.header("content-type")), (200, Some("application/json")));
    assert!(reply.text == include_str!("../../shared/api/openapi.json"));
}
