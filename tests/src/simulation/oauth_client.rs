//! A program that gets Writ's tokens for a person or a workload, and sometimes presents a code or a
//! refresh token twice.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;
use writ_domain::digest::Digest;
use writ_domain::oauth::JWT_BEARER;

use super::Promise;
use super::cluster::Cluster;
use super::issuer::Issuer;
use super::request::{ApiRequest, ApiResponse, PUBLIC_URL, encoded, parameter};
use crate::text;

/// The issuer's name at Writ.
pub const ISSUER: &str = "company";
const REDIRECT_URI: &str = "http://127.0.0.1/writ-login";
const VERIFIER: &str = "a-verifier-that-has-at-least-forty-three-characters";

/// How a client gets its tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// It exchanges the issuer's JWT.
    Workload,
    /// It registers, and its person signs in for a token to the MCP endpoint.
    McpClient,
    /// Its person signs in for a token to the API, as with `writ login`.
    CommandLine,
}

/// The client of one principal.
pub struct OAuthClient {
    pub name: &'static str,
    pub way: Way,
    id: String,
    cluster: Arc<Cluster>,
    issuer: Arc<Issuer>,
    /// The token endpoint's last answer with tokens.
    held: Mutex<Value>,
    /// The codes and refresh tokens that have been answered with tokens.
    spent: Mutex<BTreeSet<String>>,
}

impl OAuthClient {
    pub async fn new(
        cluster: &Arc<Cluster>,
        issuer: &Arc<Issuer>,
        name: &'static str,
        way: Way,
    ) -> Self {
        let mut id = "writ-cli".to_owned();
        if way == Way::McpClient {
            let metadata = json!({"client_name": "Assistant", "redirect_uris": [REDIRECT_URI]});
            let asking = ApiRequest::to_site("POST", "/oauth/register", metadata.to_string());
            id = text(&cluster.insist(&asking).await.body["client_id"]).to_owned();
        }
        let (cluster, issuer) = (cluster.clone(), issuer.clone());
        Self { name, way, id, cluster, issuer, held: Mutex::default(), spent: Mutex::default() }
    }

    /// The last access token that it got, which may no longer work.
    pub fn access_token(&self) -> Option<String> {
        self.held.lock()["access_token"].as_str().map(str::to_owned)
    }

    /// Tries to get tokens if it has none.
    pub async fn ensure_token(&self) {
        if self.access_token().is_none() {
            self.renew().await;
        }
    }

    /// Tries to get new tokens, and keeps the old ones if it cannot.
    pub async fn renew(&self) {
        let mut tokens = None;
        let refresh_token = self.held.lock()["refresh_token"].as_str().map(str::to_owned);
        if let Some(token) = refresh_token {
            tokens = self.spend(&token, &self.refreshing(&token), "refresh tokens").await;
        }
        for _ in 0..3 {
            if tokens.is_none() {
                tokens = if self.way == Way::Workload {
                    self.exchange().await
                } else {
                    self.sign_in().await
                };
            }
        }
        if let Some(tokens) = tokens {
            *self.held.lock() = tokens;
        }
    }

    async fn exchange(&self) -> Option<Value> {
        let assertion = Issuer::assertion(&self.cluster.world, self.name);
        let fields = [("grant_type", JWT_BEARER), ("assertion", &assertion)];
        let told = self.cluster.insist(&ApiRequest::form("/oauth/token", &fields)).await;
        (told.status == 200).then(|| {
            self.cluster.world.count("sign-on: JWTs exchanged".to_owned());
            told.body
        })
    }

    /// Takes the person's browser through the consent page and the issuer, and redeems the code.
    async fn sign_in(&self) -> Option<Value> {
        let (cluster, challenge) = (&self.cluster, Digest::of(VERIFIER));
        let audience = if self.way == Way::McpClient { "mcp" } else { "api" };
        let query = encoded(&[
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", REDIRECT_URI),
            ("code_challenge", challenge.as_str()),
            ("code_challenge_method", "S256"),
            ("resource", &format!("{PUBLIC_URL}/{audience}")),
        ]);
        let (path, open) = (format!("/oauth/authorize?{query}"), |path| {
            ApiRequest::to_site("GET", path, String::new())
        });
        let cookie = cookie_of(&cluster.insist(&open(path.clone())).await)?;
        let consent =
            ApiRequest::form(&path, &[("issuer", ISSUER), ("csrf", cookie.split_once('=')?.1)]);
        let departure = cluster.insist(&consent.with("cookie", &cookie)).await;
        let back = self.issuer.sign_in(&cluster.world, location_of(&departure)?, self.name);
        let arrival = cluster.insist(&open(back).with("cookie", &cookie_of(&departure)?)).await;
        let code = parameter(location_of(&arrival)?, "code")?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("client_id", &self.id),
            ("code", &code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", REDIRECT_URI),
        ];
        self.spend(&code, &ApiRequest::form("/oauth/token", &fields), "codes").await
    }

    fn refreshing(&self, token: &str) -> ApiRequest {
        let fields =
            [("grant_type", "refresh_token"), ("client_id", &self.id), ("refresh_token", token)];
        ApiRequest::form("/oauth/token", &fields)
    }

    /// Presents a code or refresh token, now and then twice. Requires that it works once, and that a
    /// second use ends the tokens that the first gave.
    async fn spend(&self, grant: &str, request: &ApiRequest, kind: &str) -> Option<Value> {
        let (cluster, world) = (&self.cluster, &self.cluster.world);
        let delays =
            [Duration::ZERO].into_iter().chain(world.chance(0.2).then(|| world.jitter(2_000)));
        let answers = join_all(delays.map(async |delay| {
            sleep(delay).await;
            cluster.insist(request).await
        }))
        .await;
        let is_noticed = answers.iter().any(|told| told.body.to_string().contains("has been used"));
        let mut tokens = None;
        for told in answers.into_iter().filter(|told| told.status == 200) {
            world.count(format!("sign-on: {kind} redeemed"));
            let is_first = self.spent.lock().insert(grant.to_owned());
            world.require(is_first, Promise::GrantsWorkOnce, || format!("{grant} worked twice"));
            tokens = Some(told.body);
        }
        if let Some(ended) = tokens.take_if(|_| is_noticed) {
            world.count("sign-on: tokens ended by a second use".to_owned());
            let told = cluster.insist(&self.refreshing(text(&ended["refresh_token"]))).await;
            let detail = || format!("{grant} was used twice, and its tokens still work");
            world.require(told.status != 200, Promise::GrantsWorkOnce, detail);
        }
        tokens
    }
}

/// The name and value of the first cookie that an answer sets.
fn cookie_of(told: &ApiResponse) -> Option<String> {
    Some(told.headers.get("set-cookie")?.to_str().ok()?.split(';').next()?.to_owned())
}

fn location_of(told: &ApiResponse) -> Option<&str> {
    told.headers.get("location")?.to_str().ok()
}
