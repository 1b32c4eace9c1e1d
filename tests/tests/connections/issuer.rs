//! A stand-in for a provider's OAuth server, and an integration that uses it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use writ_domain::digest::Digest;
use writ_tests::*;

use super::{connect, declare, loopback};

pub const CLIENT_SECRET: &str = "the-client-secret";

/// An authorisation server whose refresh tokens work once. A second use revokes the grant.
#[derive(Default)]
pub struct Issuer {
    issued: u32,
    is_revoked: bool,
    pub keeps_refresh_token: bool,
    pub challenge: String,
    pub gate: Option<Gate>,
}

impl Issuer {
    pub fn answer(&mut self, request: &Received) -> Answer {
        let form: HashMap<_, _> = request.form().into_iter().collect();
        assert_eq!((&*form["client_id"], &*form["client_secret"]), ("app", CLIENT_SECRET));
        let live = format!("refresh-{}", if self.keeps_refresh_token { 0 } else { self.issued });
        self.is_revoked |= match &*form["grant_type"] {
            "refresh_token" => form["refresh_token"] != live,
            _ => {
                form["code"] != "good"
                    || Digest::of(&form["code_verifier"]).as_str() != self.challenge
            }
        };
        if self.is_revoked {
            return Answer::json(400, json!({"error": "invalid_grant"}));
        }
        self.issued += 1;
        let refresh = (!self.keeps_refresh_token).then(|| format!("refresh-{}", self.issued));
        let access = format!("access-{}", self.issued);
        let grant = json!({"access_token": access, "token_type": "bearer", "expires_in": 3600, "refresh_token": refresh});
        self.gate.iter().fold(Answer::json(200, grant), Answer::behind)
    }
}

pub fn integration(server: &Provider, oauth: Value) -> Value {
    let (authorize, token) =
        (server.origin.clone() + "/authorize", server.origin.clone() + "/token");
    let base = json!({"authorizeUrl": authorize, "tokenUrl": token, "clientId": "app", "scopes": ["a", "b"]});
    merged(loopback(), json!({"oauth": merged(base, oauth)}))
}

pub async fn set_up(writ: &Gateway) -> (Provider, Arc<Mutex<Issuer>>) {
    let (server, issuer) = (Provider::start().await, Arc::<Mutex<Issuer>>::default());
    let shared = issuer.clone();
    server.answer(move |request| shared.lock().answer(request));
    declare(writ, integration(&server, json!({"clientSecret": CLIENT_SECRET})), json!({})).await;
    (server, issuer)
}

pub async fn connect_expired(writ: &Gateway) -> Value {
    connect(writ, json!({"token": "access-0", "refreshToken": "refresh-0", "expiresAt": "2020-01-01T00:00:00Z"})).await
}

pub async fn send(agent: &Client) -> Value {
    agent.invoke("send", json!({})).await.ok()
}

pub fn tokens_seen(writ: &Gateway) -> Vec<String> {
    writ.provider
        .received()
        .iter()
        .map(|seen| seen.header("authorization").unwrap()[7..].to_owned())
        .collect()
}
