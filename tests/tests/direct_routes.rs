//! Calling an action at its own route, with a key and without.

use writ_tests::*;

async fn publish(writ: &Gateway, name: &str, method: &str, uri: &str) {
    let properties = json!({"id": {"type": "integer"}, "full": {"type": "boolean"}, "tags": {"type": "array", "items": {"type": "string"}}});
    let metadata = json!({"method": method, "uri": format!("/api/v1/x/app{uri}")});
    let schema = json!({"type": "object", "properties": properties});
    writ.action(
        json!({"name": name, "method": method, "inputSchema": schema, "metadata": metadata}),
    )
    .await;
}

#[tokio::test]
async fn a_plain_action_has_a_route_that_parks_and_replays_like_any_call() {
    let writ = Gateway::start().await;
    writ.action(json!({"impact": cents()})).await;
    writ.policy(json!({"minAmount": 50})).await;
    let agent = writ.agent.once("k");
    let call = agent.post("/x/app/send", json!({"amount": 1})).await.ok();
    has(&call, json!({"actionName": "send", "grade": "acknowledged"}));
    let again = agent.post("//api/v2/x/app/send", json!({"amount": 1})).await.ok();
    has(&again, json!({"id": call["id"], "replayed": true}));
    writ.agent.post("/x/app/send", json!({"amount": 50})).await.parked();
    writ.agent.get("/x/app/send").await.fails(404, "NOT_FOUND");
    writ.neighbour().await.agent.post("/x/app/send", json!({})).await.fails(404, "NOT_FOUND");
    assert_eq!(writ.provider.only().json(), json!({"amount": 1}));
}

#[tokio::test]
async fn input_is_the_path_with_the_query_or_the_body_and_text_takes_the_schemas_type() {
    let writ = Gateway::start().await;
    publish(&writ, "show", "GET", "/items/{id}").await;
    publish(&writ, "edit", "PATCH", "/items/{id}").await;
    publish(&writ, "drop", "DELETE", "/items/{id}").await;
    let dropped = json!({"actionName": "drop", "input": {"id": 7}});
    has(&writ.agent.delete("/x/app/items/7").await.ok(), dropped);
    let shown = writ.agent.get("/x/app/items/7?full=true&tags=a+b&tags=007").await.ok();
    assert_eq!(shown["input"], json!({"id": 7, "full": true, "tags": ["a b", "007"]}));
    writ.agent.patch("/x/app/items/7", json!({"full": false, "id": 7})).await.ok();
    assert_eq!(writ.provider.last().json(), json!({"id": 7, "full": false}));

    writ.agent.get("/x/app/items/seven").await.invalid("input.id");
    writ.agent.get("/x/app/items/7?id=8").await.invalid("input.id");
    writ.agent.patch("/x/app/items/7", json!({"id": 8})).await.invalid("input.id");
    writ.agent.patch("/x/app/items/7?full=true", json!({})).await.invalid("input.full");
    writ.agent.patch("/x/app/items/7", json!({"full": "true"})).await.invalid("input.full");
    writ.agent.patch("/x/app/items/7", json!([])).await.invalid("");
    assert_eq!(writ.provider.count(), 3);
}

#[tokio::test]
async fn the_most_literal_route_that_matches_wins_and_no_two_are_the_same() {
    let writ = Gateway::start().await;
    publish(&writ, "notes", "GET", "/{id}/notes").await;
    publish(&writ, "any", "GET", "/{id}").await;
    publish(&writ, "first", "GET", "/1").await;
    for (path, name) in [("1", "first"), ("2", "any"), ("1/notes", "notes")] {
        has(&writ.agent.get(&format!("/x/app/{path}")).await.ok(), json!({"actionName": name}));
    }
    writ.agent.get("/x/app/1/other").await.fails(404, "NOT_FOUND");
    writ.operator.patch("/actions/first", json!({"enabled": false})).await.ok();
    writ.agent.get("/x/app/1").await.fails(409, "ACTION_DISABLED");
    let twin = json!({"method": "GET", "metadata": {"uri": "/api/v1/x/app/{other}"}});
    writ.operator.post("/actions", definition(twin)).await.fails(409, "CONFLICT");
}

#[tokio::test]
async fn a_public_action_of_the_default_environment_takes_no_key_and_leaves_no_record() {
    let writ = Gateway::start().await;
    // A deployment's default environment is shared, so the name is this test's own.
    let name = format!("open_{}", writ.environment);
    let keys = json!({"name": &name, "role": "operator", "scopes": ["actions:govern"], "environment": "default"});
    let governor = writ.key(keys).await;
    let public = json!({
        "name": name, "method": "GET", "urlTemplate": "https://provider.test/rates?of={{input.of}}",
        "select": ["rate"], "metadata": {"requiredScope": null},
    });
    writ.operator.post("/actions", public.clone()).await.lacks("actions:govern");
    governor.post("/actions", public).await.created();
    writ.provider.always(Answer::json(200, json!({"rate": 2, "internal": 1})));

    let nobody = writ.agent.with_key("");
    let call = nobody.get(&format!("/x/app/{name}?of=eur")).await.ok();
    assert_eq!((&call["status"], &call["output"]), (&json!("succeeded"), &json!({"rate": 2})));
    assert_eq!(writ.provider.only().target, "/rates?of=eur");
    governor.get(&at("/actions/invocations", &call)).await.fails(404, "NOT_FOUND");
    assert!(column(&nobody.get("/manifest").await.ok()["actions"], "name").contains(&json!(name)));
}

mod local {
    use super::*;

    #[tokio::test]
    async fn a_key_that_may_not_invoke_reaches_the_public_actions_of_its_environment_and_no_others()
    {
        let default = Gateway::local().await;
        for writ in [&default, &default.neighbour().await] {
            writ.action(json!({"method": "GET", "metadata": {"requiredScope": null}})).await;
            writ.action(json!({"name": "private", "method": "GET"})).await;
            let call = writ.approver.get("/x/app/send").await.ok();
            has(&call, json!({"status": "succeeded", "principal": "(public)"}));
            assert_eq!(writ.operator.get("/actions/invocations").await.ok(), json!([]));
            writ.policy(json!({})).await;
            for name in ["private", "absent", "send"] {
                writ.approver.get(&format!("/x/app/{name}")).await.lacks("actions:invoke");
            }
            writ.agent.get("/x/app/send").await.parked();
            writ.provider.only();
        }
    }

    #[tokio::test]
    async fn without_a_key_nothing_else_is_reached_and_policies_and_halts_still_hold() {
        let writ = Gateway::local().await;
        let public =
            |name| json!({"name": name, "method": "GET", "metadata": {"requiredScope": null}});
        writ.action(public("open")).await;
        writ.action(json!({"name": "private", "method": "GET"})).await;
        writ.neighbour().await.action(public("elsewhere")).await;
        let nobody = writ.agent.with_key("");
        for name in ["private", "elsewhere", "absent"] {
            nobody.get(&format!("/x/app/{name}")).await.fails(401, "AUTHENTICATION_FAILED");
        }
        nobody.with_key("wrong").get("/x/app/open").await.fails(401, "AUTHENTICATION_FAILED");
        has(&nobody.get("/manifest").await.ok(), json!({"actions": [{"name": "open"}]}));

        writ.policy(json!({})).await;
        nobody.get("/x/app/open").await.fails(401, "AUTHENTICATION_FAILED");
        assert_eq!(writ.approver.get("/approvals").await.ok(), json!([]));
        writ.operator.post("/environment/halt", json!({"reason": "incident"})).await.ok();
        let halted = nobody.get("/x/app/open").await;
        assert!(!halted.fails(409, "ENVIRONMENT_HALTED").text.contains("incident"));
        assert_eq!(writ.provider.count(), 0);
    }
}
