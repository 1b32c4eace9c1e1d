use std::time::Duration;

use serde_json::{Value, json};
use url::Url;
use writ_domain::connection::IntegrationWrite;
use writ_domain::seal::SealingKey;

use super::{Fixture, command};
use crate::connections::{Callback, ConnectionStatus};
use crate::ports::SEALING_KEY_CACHE_TIME;
use crate::{Error, Settings};

/// The integration `crm`, with these members in its OAuth client.
pub(super) fn crm(client: Value) -> IntegrationWrite {
    let oauth = json!({
        "authorizeUrl": "https://auth.example.com/authorize",
        "tokenUrl": "https://auth.example.com/token",
        "clientId": "writ",
    });
    let oauth = writ_domain::fields::patched(&oauth, client);
    IntegrationWrite::parse("crm", json!({"hosts": ["api.example.com"], "oauth": oauth})).unwrap()
}

/// A fixture whose action `send` uses an account of `crm`.
async fn integrated() -> Fixture {
    let public_url = "https://writ.example.com".parse().ok();
    let fixture = Fixture::with_settings(Settings { public_url, ..Settings::default() }).await;
    fixture.admin.integrations.put(&fixture.may().await, "crm", &crm(json!({}))).await.unwrap();
    fixture.action(json!({"headers": {"Authorization": "Bearer {{connection:crm}}"}})).await;
    fixture
}

/// Connects the workspace's account, lets its token expire, and gives the connection's id.
async fn connect_expired(fixture: &Fixture) -> String {
    let wanted = command(json!({
        "integration": "crm",
        "token": "old-access",
        "refreshToken": "old-refresh",
        "expiresAt": "2030-01-15T13:00:00Z",
    }));
    let made = fixture.admin.accounts.connect(&fixture.may().await, wanted).await.unwrap();
    fixture.clock.advance(Duration::from_hours(1));
    made.id
}

fn grant(fixture: &Fixture) {
    let tokens = json!({"access_token": "new-access", "token_type": "bearer", "expires_in": 3600});
    fixture.provider.reply(200, tokens);
}

#[tokio::test]
async fn an_expired_token_is_refreshed_once_and_stored_sealed() {
    let fixture = integrated().await;
    connect_expired(&fixture).await;
    grant(&fixture);
    for _ in 0..2 {
        fixture.call(json!({})).await.unwrap();
    }
    let requests = fixture.provider.requests();
    let paths = Vec::from_iter(requests.iter().map(|request| request.url.path()));
    assert_eq!(paths, ["/token", "/things", "/things"]);
    assert_eq!(requests[2].headers["authorization"], "Bearer new-access");
    for item in fixture.store.items() {
        assert!(!item.body.contains("new-access") && !item.body.contains("old-refresh"));
    }
}

#[tokio::test]
async fn a_revoked_grant_needs_reconnecting_and_is_not_tried_again() {
    let fixture = integrated().await;
    let id = connect_expired(&fixture).await;
    fixture.provider.reply(400, json!({"error": "invalid_grant"}));
    for _ in 0..2 {
        fixture.call(json!({})).await.unwrap();
    }
    let found = fixture.admin.accounts.get(&fixture.may().await, &id).await.unwrap();
    assert_eq!(found.status, ConnectionStatus::NeedsReconnect);
    assert_eq!(fixture.provider.requests().len(), 1);
}

#[tokio::test]
async fn a_link_connects_its_end_user_once() {
    let fixture = integrated().await;
    let whose = command(json!({"integration": "crm", "endUser": "one"}));
    let link = fixture.admin.accounts.create_link(&fixture.may().await, &whose).await.unwrap();
    let url = Url::parse(&link.url).unwrap();
    let state = url.query_pairs().find(|(name, _)| name == "state").unwrap().1;
    let finish = async || {
        let (state, code) = (Some(state.to_string()), Some("code".to_owned()));
        fixture
            .invoking()
            .callbacks
            .finish(Callback { state, code, error: None, iss: None, is_same_browser: false })
            .await
    };
    grant(&fixture);
    assert_eq!(finish().await.unwrap().end_user.as_deref(), Some("one"));
    assert!(matches!(finish().await, Err(Error::Invalid(_))));
    assert_eq!(fixture.provider.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_running_process_takes_up_a_new_sealing_key_and_still_opens_what_the_old_one_sealed() {
    let fixture = Fixture::new().await;
    let key = async || fixture.base.sealer.key().await.unwrap();
    let before = key().await.seal("token", &"hush".into(), 7);
    fixture.vault.rotate_sealing_key("newer");
    tokio::time::advance(SEALING_KEY_CACHE_TIME).await;
    let after = key().await.seal("token", &"hush".into(), 7);
    assert!(key().await.open("token", &before).is_ok());
    assert!(SealingKey::new(&"newer".into()).open("token", &after).is_ok());
}
