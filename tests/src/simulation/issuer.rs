//! An OpenID Connect provider, whose codes and refresh tokens work once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use data_encoding::BASE64URL_NOPAD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::network::{Exchange, Host, secret};
use super::request::{PUBLIC_URL, encoded, parameter};
use super::world::World;
use crate::merged;

/// The issuer's host.
pub const ISSUER_HOST: &str = "id.test";
const URL: &str = "https://id.test";
const CLIENT_ID: &str = "writ";
const AUDIENCE: &str = "writ-workloads";

/// One key serves every run. Ed25519 signs without chance, so a seed replays exactly.
static KEY: LazyLock<Ed25519KeyPair> =
    LazyLock::new(|| Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap());

/// The issuer. Everyone is in one group, which has their own name.
#[derive(Default)]
pub struct Issuer {
    /// The codes and refresh tokens that are still good, each with the claims that it leads to.
    grants: Mutex<BTreeMap<String, Value>>,
    /// Those for whom it no longer vouches.
    pub removed: Mutex<BTreeSet<&'static str>>,
    /// Rung as it vouches for a person.
    pub vouching: Notify,
}

impl Issuer {
    /// The body of `PUT /issuers/{name}`.
    pub fn declaration(grants: Vec<Value>) -> Value {
        json!({
            "issuer": URL, "clientId": CLIENT_ID, "clientSecret": secret(ISSUER_HOST, "client"),
            "audience": AUDIENCE, "principalClaim": "sub", "groupsClaim": "groups", "grants": grants,
            "tokenLifetimeSeconds": 3600,
        })
    }

    /// A JWT for a workload.
    pub fn assertion(world: &World, name: &str) -> String {
        sign(world, json!({"sub": name, "aud": AUDIENCE}))
    }

    /// Signs a person in at `page`, and gives the path at Writ that their browser is sent back to.
    pub fn sign_in(&self, world: &World, page: &str, name: &str) -> String {
        let asked = |name| parameter(page, name).unwrap();
        let code = format!("code-{:x}", world.bits());
        self.grants.lock().insert(code.clone(), json!({"sub": name, "nonce": asked("nonce")}));
        let answer = encoded(&[("code", &code), ("state", &asked("state"))]);
        format!("{}?{answer}", asked("redirect_uri").trim_start_matches(PUBLIC_URL))
    }

    fn tokens(&self, exchange: &Exchange) -> Option<Value> {
        let (world, form) = (exchange.world, exchange.form());
        let mut grants = self.grants.lock();
        let claims = grants.remove(form.get("code").or(form.get("refresh_token"))?)?;
        if self.removed.lock().contains(crate::text(&claims["sub"])) {
            world.count("sign-on: removed people whom the issuer was asked about".to_owned());
            return None;
        }
        if form.contains_key("refresh_token") {
            world.count("sign-on: people whom the issuer confirmed".to_owned());
        }
        self.vouching.notify_waiters();
        let refresh_token = secret(ISSUER_HOST, &format!("{:x}", world.bits()));
        grants.insert(refresh_token.clone(), json!({"sub": claims["sub"]}));
        let id_token = sign(world, merged(claims, json!({"aud": CLIENT_ID})));
        Some(json!({"id_token": id_token, "refresh_token": refresh_token}))
    }
}

impl Host for Issuer {
    fn serve(&self, exchange: &mut Exchange) -> (u16, Value) {
        let body = match exchange.last_segment() {
            "openid-configuration" => json!({
                "issuer": URL,
                "authorization_endpoint": format!("{URL}/authorize"),
                "token_endpoint": format!("{URL}/token"),
                "jwks_uri": format!("{URL}/keys"),
                "scopes_supported": ["openid", "groups", "offline_access"],
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            }),
            "keys" => {
                let x = BASE64URL_NOPAD.encode(KEY.public_key().as_ref());
                json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "x": x}]})
            }
            _ if !exchange.is_taken => return (503, json!({"error": "temporarily_unavailable"})),
            _ => match self.tokens(exchange) {
                Some(tokens) => tokens,
                None => {
                    let said = exchange.text();
                    return (400, json!({"error": "invalid_grant", "error_description": said}));
                }
            },
        };
        (200, body)
    }
}

fn sign(world: &World, claims: Value) -> String {
    let now = (world.epoch + world.now()).as_second();
    let own = json!({"iss": URL, "iat": now, "exp": now + 600, "groups": [claims["sub"]]});
    let parts = [json!({"alg": "EdDSA"}), merged(own, claims)];
    let signed = parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(KEY.sign(signed.as_bytes()).as_ref()))
}
