//! Discovering a hosted server's OAuth, and registering there.

use std::collections::HashMap;

use reqwest::Url;
use writ_tests::*;

/// Has the gateway's provider be a server at `/v1/mcp` and its issuer at `/id`. `issuer` is laid over
/// the issuer's metadata, and `resource` over the server's.
fn host(writ: &Gateway, resource: Value, issuer: Value) -> Value {
    let origin = writ.provider.origin.clone();
    let at = |path: &str| format!("{origin}{path}");
    let resource = merged(
        json!({"resource": at("/v1/mcp"), "authorization_servers": [at("/id")], "scopes_supported": ["all"]}),
        resource,
    );
    let usual = json!({
        "issuer": at("/id"),
        "authorization_endpoint": at("/id/authorize"),
        "token_endpoint": at("/id/token"),
        "registration_endpoint": at("/id/register"),
        "code_challenge_methods_supported": ["S256"],
        "scopes_supported": ["offline_access"],
    });
    let (issuer, challenge) = (
        merged(usual, issuer),
        format!(r#"Bearer resource_metadata="{}", scope="read write""#, at("/about")),
    );
    let url = at("/v1/mcp");
    writ.provider.answer(move |request| match request.target.as_str() {
        "/v1/mcp" if request.header("authorization") == Some("Bearer access-of-ann") => {
            let tools = json!([{"name": "me", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}}]);
            Answer::json(200, json!({"result": {"supportedVersions": ["2026-07-28"], "tools": tools, "structuredContent": {"name": "Ann"}}}))
        }
        "/v1/mcp" => Answer::new(401, "").header("WWW-Authenticate", &challenge),
        "/about" => Answer::json(200, resource.clone()),
        "/id/.well-known/openid-configuration" => Answer::json(200, issuer.clone()),
        "/id/register" => Answer::json(201, json!({"client_id": "registered", "client_secret": "issued-secret"})),
        "/id/token" => Answer::json(200, json!({"access_token": "access-of-ann", "token_type": "bearer"})),
        _ => Answer::new(404, ""),
    });
    json!({"url": url})
}

async fn discover(writ: &Gateway, body: Value) -> Reply {
    writ.operator.post("/integrations/crm/discover", body).await
}

/// The parameters of a new link for Ann.
async fn link(writ: &Gateway) -> HashMap<String, String> {
    let link = writ
        .operator
        .post("/connections/links", json!({"integration": "crm", "endUser": "ann"}))
        .await
        .created();
    Url::parse(text(&link["url"])).unwrap().query_pairs().into_owned().collect()
}

async fn come_back(writ: &Gateway, link: &HashMap<String, String>, issuer: &str) -> Reply {
    writ.root
        .with_key("")
        .get(&format!("//oauth/callback?code=good&state={}&iss={issuer}", link["state"]))
        .await
}

#[tokio::test]
async fn writ_registers_itself_and_a_person_connects_their_own_account() {
    let writ = Gateway::start().await;
    let server = host(&writ, json!({}), json!({}));
    let found = discover(&writ, server.clone()).await;
    let oauth = json!({"clientId": "registered", "clientAuth": "basic", "scopes": ["read", "write", "offline_access"]});
    has(&found.ok(), json!({"oauth": oauth, "hasClientSecret": true}));
    assert!(!found.text.contains("issued-secret"));
    let registration = writ.provider.last().json();

    let link = link(&writ).await;
    assert_eq!(
        (json!([link["redirect_uri"]]), json!(link["resource"])),
        (registration["redirect_uris"].clone(), server["url"].clone())
    );
    assert_eq!(come_back(&writ, &link, &format!("{}/id", writ.provider.origin)).await.status, 200);
    assert!(writ.provider.last().form().contains(&("resource".into(), link["resource"].clone())));

    let headers = json!({"headers": {"Authorization": "Bearer {{connection:crm}}"}});
    writ.operator.put("/servers/crm", merged(server, headers)).await.ok();
    let import =
        async |client: &Client| client.post("/actions/import", json!({"server": "crm"})).await;
    import(&writ.operator).await.fails(424, "SERVER_UNREAD").naming("is not connected");
    let desk = writ.key(json!({"name": "desk", "role": "operator", "scopes": ["end-users:act", "actions:invoke"]})).await;
    import(&desk.for_user("ann")).await.ok();
    has(
        &desk.for_user("ann").invoke("crm_me", json!({})).await.ok(),
        json!({"output": {"name": "Ann"}}),
    );
    assert!(desk.for_user("bob").invoke("crm_me", json!({})).await.text.contains("not connected"));
    has(&writ.operator.get("/servers/crm/tools").await.ok(), json!([{"state": "imported"}]));
}

#[tokio::test]
async fn a_code_from_another_issuer_is_never_sent_to_this_ones_token_url() {
    let writ = Gateway::start().await;
    discover(&writ, host(&writ, json!({}), json!({}))).await.ok();
    let refused = come_back(&writ, &link(&writ).await, "https://honest.test").await;
    assert!(refused.status == 400 && refused.text.contains("another issuer"), "{refused}");
    assert_eq!(writ.provider.last().target, "/id/register");
}

#[tokio::test]
async fn metadata_that_does_not_hold_together_registers_nothing() {
    let writ = Gateway::start().await;
    for (resource, issuer, saying) in [
        (json!({"resource": "https://bank.test/mcp"}), json!({}), "another resource"),
        (json!({"resource": null}), json!({}), "publishes no OAuth metadata"),
        (json!({"authorization_servers": []}), json!({}), "names no authorisation server"),
        (json!({}), json!({"issuer": "https://honest.test"}), "a different issuer"),
        (json!({}), json!({"code_challenge_methods_supported": ["plain"]}), "PKCE"),
        (json!({}), json!({"registration_endpoint": null}), "give clientId"),
    ] {
        discover(&writ, host(&writ, resource, issuer)).await.invalid("url").naming(saying);
    }
    assert!(writ.provider.received().iter().all(|request| request.target != "/id/register"));
    writ.operator.get("/integrations/crm").await.fails(404, "NOT_FOUND");
    writ.agent
        .post("/integrations/crm/discover", json!({"url": PROVIDER}))
        .await
        .lacks("secrets:write");
}

#[tokio::test]
async fn a_client_that_was_registered_by_hand_is_used_as_it_is() {
    let writ = Gateway::start().await;
    let server = host(
        &writ,
        json!({}),
        json!({"token_endpoint_auth_methods_supported": ["none", "client_secret_post"]}),
    );
    let own = json!({"clientId": "ours", "clientSecret": "our-own-secret", "scopes": ["read"]});
    let oauth = json!({"clientId": "ours", "clientAuth": "body", "scopes": ["read"]});
    has(
        &discover(&writ, merged(server, own)).await.ok(),
        json!({"oauth": oauth, "hasClientSecret": true}),
    );
    assert!(writ.provider.received().iter().all(|request| request.target != "/id/register"));
}

mod local {
    use super::*;

    #[tokio::test]
    async fn without_registration_the_client_is_the_url_of_writs_own_metadata() {
        const DOCUMENT: &str = "https://writ.test/.well-known/oauth-client.json";
        let writ =
            Gateway::local_with(|options, _| options.public_url = "https://writ.test".parse().ok())
                .await;
        let issuer =
            json!({"registration_endpoint": null, "client_id_metadata_document_supported": true});
        let found = discover(&writ, host(&writ, json!({}), issuer)).await.ok();
        has(&found, json!({"oauth": {"clientId": DOCUMENT}, "hasClientSecret": false}));

        let served = writ.root.with_key("").get("//.well-known/oauth-client.json").await;
        has(
            &served.body,
            json!({"client_id": DOCUMENT, "redirect_uris": ["https://writ.test/oauth/callback"]}),
        );
    }
}
