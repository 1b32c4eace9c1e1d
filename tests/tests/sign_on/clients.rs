//! MCP clients: discovery, registration, consent, and what their tokens can do.

use super::*;

#[tokio::test]
async fn a_client_finds_all_that_it_needs_from_the_url_alone() {
    let Company { writ, public, .. } = Company::start().await;
    let (url, stranger) = (&public.url, writ.agent.with_key(""));
    let challenge = format!(
        r#"Bearer resource_metadata="{url}/.well-known/oauth-protected-resource/mcp", scope="actions:invoke""#
    );
    assert_eq!(
        stranger.mcp().send("ping", json!({})).await.header("www-authenticate"),
        Some(&*challenge)
    );
    let wrong = stranger.with_key("writa_none").mcp().send("ping", json!({})).await;
    assert_eq!(
        wrong.header("www-authenticate"),
        Some(&*format!(r#"{challenge}, error="invalid_token""#))
    );
    for path in ["", "/mcp"] {
        let resource = public.get(&format!("//.well-known/oauth-protected-resource{path}")).await;
        has(
            &resource.body,
            json!({"resource": format!("{url}{path}"), "authorization_servers": [url]}),
        );
    }
    has(
        &public.get("//.well-known/oauth-authorization-server").await.body,
        json!({
            "token_endpoint": format!("{url}/oauth/token"),
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": true,
            "client_id_metadata_document_supported": true,
        }),
    );
}

#[tokio::test]
async fn the_consent_page_names_the_client_and_where_it_returns_and_asks_for_no_key() {
    let company = Company::start().await;
    let client_id = company.register("<b>Assistant</b>\u{202e}").await;
    let (request, mut tab) = (company.request(&client_id, &[]), company.tab());
    let page = tab.open(&request).await;
    page.shows(200, &["&lt;b&gt;Assistant&lt;/b&gt;U+202E", "Returns toclient.test"]);
    assert!(!page.text.contains("password") && page.header("x-frame-options") == Some("DENY"));
    assert_eq!(company.issuer.server.count(), 0);
    tab.post(&request, &[("issuer", &company.name)]).await.shows(403, &["another site"]);

    let denied = tab.submit(&request, &[("do", "deny")]).await;
    let answer = json!({"state": "the state", "iss": company.public.url});
    denied.shows(403, &["Return to client.test"]);
    assert!(denied.header("location").is_none() && denied.text.contains("error=access_denied"));
    let allowed = company.allow(&mut tab, &request, "clerk").await;
    assert!(location(&allowed).starts_with(&format!("{REDIRECT_URI}?code=")));
    has(&json!(query(location(&allowed))), answer);
    // Neither that consent nor that sign-in serves for another request, or for the console.
    tab.open(&request).await.shows(200, &["act as you?"]);
    tab.open("/console").await.leads_to("/console/sign-in");
}

#[tokio::test]
async fn a_token_for_mcp_calls_actions_for_its_person_and_does_nothing_else() {
    let company = Company::start().await;
    let writ = &company.writ;
    let scopes = ["actions:invoke", "approvals:decide", "end-users:act", "billing.refund"];
    company
        .declare(json!({"grants": [{"group": "staff", "role": "operator", "scopes": scopes}]}))
        .await
        .ok();
    writ.action(json!({"impact": cents(), "metadata": {"requiredScope": "billing.refund"}})).await;
    let client_id = company.register("Assistant").await;
    let reply = company.redeem(&client_id, &company.code(&client_id, "clerk").await, &[]).await;
    has(&reply.body, json!({"token_type": "Bearer", "scope": "actions:invoke billing.refund"}));
    let assistant = company.holder(&reply);

    let result = assistant.mcp().call("send", json!({"amount": 5})).await;
    let call =
        writ.becomes(&json!({"id": result["invocationId"]}), json!({"status": "succeeded"})).await;
    let person = "clerk@example.test";
    has(
        &call,
        json!({"principal": person, "endUserId": person, "client": {"name": "Assistant", "audience": "mcp"}}),
    );
    let receipt: Value =
        jsonwebtoken::dangerous::insecure_decode_claims(text(&call["receipt"])).unwrap();
    assert_eq!(receipt["clientId"], call["client"]["id"]);

    assert_eq!(mcp_status(&assistant.for_user("another")).await, 403);
    let others =
        writ.key(json!({"name": "other", "role": "agent", "scopes": ["billing.refund"]})).await;
    let others = others.invoke("send", json!({"amount": 5})).await.ok();
    has(
        &assistant.mcp().call("writ_status", json!({"invocationId": others["id"]})).await,
        json!({"isError": true}),
    );
    for path in ["/approvals", "/actions", "/manifest", "/actions/invocations"] {
        assistant.get(path).await.fails(401, "AUTHENTICATION_FAILED").naming("for MCP");
    }
    assert_eq!(company.tab().sign_in(&assistant.key, "/console").await.status, 401);
}

#[tokio::test]
async fn a_person_with_several_environments_chooses_one_and_one_with_none_is_told() {
    let company = Company::start().await;
    let other = company.writ.neighbour().await;
    other.action(json!({"name": "elsewhere"})).await;
    let grants = [&company.writ, &other]
        .map(|it| json!({"group": "staff", "role": "agent", "environment": it.environment}));
    company
        .declare(json!({"grants": [grants[0], grants[1], {"group": "audit", "role": "auditor"}]}))
        .await
        .ok();
    let (client_id, mut tab) = (company.register("Assistant").await, company.tab());
    let page = company.allow(&mut tab, &company.request(&client_id, &[]), "clerk").await;
    page.shows(200, &["Choose an environment", &other.environment]);
    let token = between(&page.text, r#"name="csrf" value=""#, "\"");
    let choice = |environment| [("csrf", token), ("environment", environment)];
    company
        .tab()
        .post("/oauth/environment", &choice(&other.environment))
        .await
        .shows(403, &["another browser"]);
    tab.post("/oauth/environment", &choice("closed")).await.shows(403, &["No grant"]);
    let back = tab.post("/oauth/environment", &choice(&other.environment)).await;
    let reply = company.redeem(&client_id, &query(location(&back))["code"], &[]).await;
    assert_eq!(company.holder(&reply).mcp().actions().await, ["elsewhere"]);

    company.issuer.employ("reader", &["audit"]);
    let page = company.allow(&mut tab, &company.request(&client_id, &[]), "reader").await;
    page.shows(403, &["No grant lets you call actions", "Return to client.test"]);
    assert!(page.text.contains("error=access_denied"));
}

#[tokio::test]
async fn revoking_a_refresh_token_ends_its_access_tokens_too() {
    let company = Company::start().await;
    let (first, second) = (company.connect("clerk").await, company.connect("clerk").await);
    for token in [&first.refresh, &second.access.key, "never given"] {
        assert_eq!(company.tab().post("/oauth/revoke", &[("token", token)]).await.status, 200);
    }
    assert_eq!([mcp_status(&first.access).await, mcp_status(&second.access).await], [401; 2]);
    refused(&company.try_refresh(&first).await, "invalid_grant", "revoked");
    assert_eq!(mcp_status(&company.refresh(&second).await.access).await, 200);
}

mod local {
    use std::sync::Arc;

    use async_trait::async_trait;
    use parking_lot::Mutex;
    use writ_engine::Settings;
    use writ_engine::ports::{self, Outbound, Outgoing, Sent};
    use writ_engine::services::SignOnServices;

    use super::*;

    const DOCUMENT: &str = "https://client.test/metadata.json";

    /// The public internet, on which there is one document.
    #[derive(Default)]
    struct Internet {
        document: Mutex<(Value, &'static str)>,
    }

    #[async_trait]
    impl Outbound for Internet {
        async fn send(&self, request: Outgoing) -> Sent {
            assert_eq!(request.url.host_str(), Some("127.0.0.1"), "not the issuer's");
            let loopback = ["127.0.0.0/8".parse().unwrap()].into_iter().collect();
            writ_egress::Guarded::new(loopback).send(request).await
        }

        async fn send_to_public(&self, request: Outgoing) -> Sent {
            assert_eq!(request.url.as_str(), DOCUMENT);
            let (document, caching) = self.document.lock().clone();
            let headers =
                [(reqwest::header::CACHE_CONTROL, caching.parse().unwrap())].into_iter().collect();
            let (status, body) = (Default::default(), document.to_string().into());
            Sent::Answered(ports::Answer { status, headers, body, truncated: false })
        }
    }

    #[tokio::test]
    async fn a_client_is_known_by_its_metadata_document_for_as_long_as_that_may_be_kept() {
        let company = Company::local().await;
        let internet = Arc::<Internet>::default();
        let services = SignOnServices::new(&company.writ.services().base, &(internet.clone() as _));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut tab = Tab::new(&format!("http://{}", listener.local_addr().unwrap()));
        tokio::spawn(axum::serve(listener, writ_api::sign_on(services)).into_future());
        let publish = |changes, caching| {
            let usual = json!({"client_id": DOCUMENT, "client_name": "Hosted", "redirect_uris": [REDIRECT_URI]});
            *internet.document.lock() = (merged(usual, changes), caching);
        };
        let request = company.request(DOCUMENT, &[]);
        for (changes, why) in [
            (json!({"client_id": "https://other.test/metadata.json"}), "not its own URL"),
            (json!({"client_name": null}), "no client_name"),
            (json!({"token_endpoint_auth_method": "client_secret_post"}), "only public clients"),
            (json!({"redirect_uris": ["https://other.test/back"]}), "redirect_uri is not"),
            (json!({"logo_uri": "a".repeat(20_000)}), "16 KiB"),
        ] {
            publish(changes, "no-store");
            tab.open(&request).await.shows(400, &[why]);
        }
        publish(json!({}), "public, max-age=60");
        tab.open(&request).await.shows(200, &["Let Hosted act", "Described byclient.test"]);
        publish(json!({"client_name": "Renamed"}), "max-age=60");
        tab.open(&request).await.shows(200, &["Let Hosted act"]);
        company.writ.advance(61).await;
        tab.open(&request).await.shows(200, &["Let Renamed act"]);

        let back = company.allow(&mut tab, &request, "clerk").await;
        let reply = company.redeem(DOCUMENT, &query(location(&back))["code"], &[]).await;
        company.writ.action(json!({})).await;
        let result = company.holder(&reply).mcp().call("send", json!({})).await;
        let call = company.writ.current(&json!({"id": result["invocationId"]})).await;
        has(&call, json!({"client": {"id": DOCUMENT, "name": "Renamed"}}));
    }

    #[tokio::test]
    async fn a_metadata_document_is_never_fetched_from_an_address_that_the_operator_opened() {
        let company = Company::local().await;
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        for host in ["127.0.0.1", "localhost"] {
            let id =
                format!("https://{host}:{}/client.json", listener.local_addr().unwrap().port());
            company
                .tab()
                .open(&company.request(&id, &[]))
                .await
                .shows(400, &["from a public address"]);
        }
        assert!(listener.accept().is_err());
    }

    #[tokio::test]
    async fn a_token_expires_and_a_refresh_token_gives_the_next_for_thirty_days() {
        let company = Company::local().await;
        let first = company.connect("clerk").await;
        assert_eq!(mcp_status(&first.access).await, 200);
        company.writ.advance(15 * 60).await;
        assert_eq!(mcp_status(&first.access).await, 401);
        company.writ.advance(29 * 24 * 3600).await;
        let second = company.refresh(&first).await;
        assert_eq!(mcp_status(&second.access).await, 200);
        company.writ.advance(24 * 3600).await;
        refused(&company.try_refresh(&second).await, "invalid_grant", "expired");
    }

    #[tokio::test]
    async fn strangers_store_nothing_and_no_token_is_stored_as_it_is() {
        let company = Company::local().await;
        let stored = || {
            let database =
                rusqlite::Connection::open(company.writ.folder().join("writ.db")).unwrap();
            let mut rows = database.prepare("SELECT body FROM items").unwrap();
            let bodies = rows.query_map([], |row| row.get::<_, String>(0)).unwrap();
            bodies.flatten().collect::<Vec<_>>()
        };
        let before = stored().len();
        let (client_id, mut tab) = (company.register("Assistant").await, company.tab());
        company.issuer.employ("visitor", &[]);
        company.allow(&mut tab, &company.request(&client_id, &[]), "visitor").await.shows(403, &[]);
        refused(&company.redeem(&client_id, "writc_guess", &[]).await, "invalid_grant", "unknown");
        tab.post("/oauth/revoke", &[("token", "writr_a.b")]).await;
        assert_eq!(stored().len(), before);

        let tokens = company.connect("clerk").await;
        let (family, own) = tokens.refresh.split_once('.').unwrap();
        let all = stored().concat();
        assert!(all.contains("clerk@example.test"));
        for secret in [&tokens.access.key, family, own, "upstream-", CLIENT_SECRET] {
            assert!(!all.contains(secret), "{secret}");
        }
    }

    /// A company whose store is watched, and whose public URL is served by a second process.
    async fn with_two_processes() -> (Company, Arc<Reads>) {
        let (writ, store, ports) = Reads::gateway().await;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let public = Client::new(format!("http://{}", listener.local_addr().unwrap()), "");
        let settings = Settings {
            public_url: public.url.parse().ok(),
            ..Settings::clone(&writ.services().base.settings)
        };
        tokio::spawn(
            axum::serve(listener, writ_api::everything(&ports.services(settings))).into_future(),
        );
        (Company::with_public(writ, public).await, store)
    }

    #[tokio::test]
    async fn a_revoked_token_is_refused_by_a_process_that_has_just_taken_it() {
        let (company, _) = with_two_processes().await;
        let (first, second) = (company.connect("clerk").await, company.connect("clerk").await);
        for (held, revoked) in [(&first, &first.refresh), (&second, &second.access.key)] {
            assert_eq!(mcp_status(&held.access).await, 200);
            company.tab().post("/oauth/revoke", &[("token", revoked)]).await;
            assert_eq!(mcp_status(&held.access).await, 401);
        }
    }

    #[tokio::test]
    async fn a_token_costs_a_call_no_more_round_trips_than_a_key() {
        let (company, store) = with_two_processes().await;
        company.writ.action(json!({"impact": cents()})).await;
        let key = company.writ.person("second", "agent").await;
        let [earlier, token] =
            [company.connect("controller").await.access, company.connect("clerk").await.access];
        let cost = async |holder: &Client, amount: u32| {
            let call = async {
                has(
                    &holder.mcp().call("send", json!({"amount": amount})).await,
                    json!({"status": "succeeded"}),
                )
            };
            store.round_trips(call).await
        };
        cost(&earlier, 1).await;
        assert_eq!(cost(&token, 1).await, cost(&key, 1).await);
        store.clear();
        // The token's record is read again, beside the head, if the last reading is a second old.
        let warm = cost(&token, 2).await - store.count("token#");
        assert_eq!(warm, cost(&key, 2).await);
    }

    #[tokio::test]
    async fn with_no_issuer_the_consent_page_says_so_and_asks_for_no_key() {
        let company = Company::local().await;
        company.writ.root.delete(&format!("/issuers/{}", company.name)).await.ok();
        let page =
            company.tab().open(&company.request(&company.register("Assistant").await, &[])).await;
        page.shows(403, &["Nobody can sign in here yet"]);
        assert!(!page.text.contains("<input"));
    }
}
