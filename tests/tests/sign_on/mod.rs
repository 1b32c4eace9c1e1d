//! Signing on through an issuer: the console, MCP clients and workloads.

mod accounts;
mod clients;
mod console;
pub mod issuer;
mod leaving;
mod names;
mod official;
mod refusals;
mod requester;
mod workloads;

use std::collections::HashMap;

use writ_domain::digest::Digest;
use writ_domain::oauth::JWT_BEARER;
use writ_engine::ports::Clock;
use writ_tests::*;

use self::issuer::{CLIENT_ID, CLIENT_SECRET, Issuer};
use crate::console::tab::{Page, Tab, between};

pub const REDIRECT_URI: &str = "https://client.test/back";
pub const VERIFIER: &str = "a-verifier-that-has-at-least-forty-three-characters";

/// A gateway with an issuer. `staff` may call actions and `finance` may vote: `clerk` is in the
/// first, and `controller` in both.
pub struct Company {
    pub writ: Gateway,
    pub issuer: Issuer,
    /// The issuer's name, which no other test's has.
    pub name: String,
    /// The gateway at its public URL, with no key.
    pub public: Client,
}

/// A client's tokens.
struct Tokens {
    client_id: String,
    access: Client,
    refresh: String,
}

impl Company {
    pub async fn start() -> Self {
        Self::at(Gateway::start().await).await
    }

    pub async fn local() -> Self {
        Self::at(Gateway::local().await).await
    }

    async fn at(writ: Gateway) -> Self {
        let public = public(&writ).await;
        Self::with_public(writ, public).await
    }

    async fn with_public(writ: Gateway, public: Client) -> Self {
        let issuer = Issuer::start(&writ.clock).await;
        issuer.employ("clerk", &["staff"]);
        issuer.employ("controller", &["staff", "finance"]);
        let name = format!("id-{:x}", writ.clock.random() as u32);
        let company = Self { writ, issuer, name, public };
        company.declare(json!({})).await.ok();
        company
    }

    /// Declares the issuer with `changes` laid over its usual fields. A grant is for the test's own
    /// environment unless it names another.
    pub async fn declare(&self, changes: Value) -> Reply {
        self.declare_as(&self.name, changes).await
    }

    async fn declare_as(&self, name: &str, changes: Value) -> Reply {
        let usual = json!({
            "issuer": self.issuer.server.origin, "clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET,
            "audience": self.issuer.audience, "principalClaim": "email", "groupsClaim": "groups",
            "grants": [{"group": "staff", "role": "agent"}, {"group": "finance", "role": "approver"}],
        });
        let mut body = merged(usual, changes);
        for grant in body["grants"].as_array_mut().unwrap() {
            *grant = merged(json!({"environment": self.writ.environment}), grant.clone());
        }
        self.writ.root.put(&format!("/issuers/{name}"), body).await
    }

    pub fn tab(&self) -> Tab {
        Tab::new(&self.public.url)
    }

    /// Goes to the issuer as a page has said, signs in there and comes back.
    pub async fn through_issuer(&self, tab: &mut Tab, departure: &Reply, sub: &str) -> Reply {
        tab.open(self.path(&self.issuer.sign_in(location(departure), sub))).await
    }

    async fn try_sign_in(&self, tab: &mut Tab, sub: &str) -> Reply {
        let departure = tab.open(&format!("/oauth/sign-in?issuer={}", self.name)).await;
        self.through_issuer(tab, &departure, sub).await
    }

    /// A browser in which this person has signed in to the console.
    async fn console(&self, sub: &str) -> Tab {
        let mut tab = self.tab();
        self.try_sign_in(&mut tab, sub).await.leads_to("/console");
        tab
    }

    async fn register(&self, name: &str) -> String {
        let wanted = json!({"client_name": name, "redirect_uris": [REDIRECT_URI]});
        let made = self.public.post("//oauth/register", wanted).await;
        assert_eq!(made.status, 201, "{made}");
        text(&made.body["client_id"]).to_owned()
    }

    /// The path of a client's authorisation request, with `changes` to its usual parameters.
    fn request(&self, client_id: &str, changes: &[(&str, &str)]) -> String {
        let (challenge, resource) = (Digest::of(VERIFIER), format!("{}/mcp", self.public.url));
        let usual = [
            ("response_type", "code"),
            ("client_id", client_id),
            ("redirect_uri", REDIRECT_URI),
            ("state", "the state"),
            ("code_challenge", challenge.as_str()),
            ("code_challenge_method", "S256"),
            ("resource", &resource),
        ];
        format!("/oauth/authorize?{}", encoded(&changed(&usual, changes)))
    }

    /// Allows a request and signs in.
    pub async fn allow(&self, tab: &mut Tab, request: &str, sub: &str) -> Reply {
        let departure = tab.submit(request, &[("issuer", &self.name)]).await;
        self.through_issuer(tab, &departure, sub).await
    }

    async fn code(&self, client_id: &str, sub: &str) -> String {
        let back = self.allow(&mut self.tab(), &self.request(client_id, &[]), sub).await;
        query(location(&back))["code"].clone()
    }

    async fn redeem(&self, client_id: &str, code: &str, changes: &[(&str, &str)]) -> Reply {
        let usual = [
            ("grant_type", "authorization_code"),
            ("client_id", client_id),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", REDIRECT_URI),
        ];
        self.token(&changed(&usual, changes)).await
    }

    /// The tokens of an MCP client called `Assistant` that this person has connected.
    async fn connect(&self, sub: &str) -> Tokens {
        let client_id = self.register("Assistant").await;
        let reply = self.redeem(&client_id, &self.code(&client_id, sub).await, &[]).await;
        self.tokens(&client_id, &reply)
    }

    async fn try_refresh(&self, held: &Tokens) -> Reply {
        let Tokens { client_id, refresh, .. } = held;
        self.token(&[
            ("grant_type", "refresh_token"),
            ("client_id", client_id),
            ("refresh_token", refresh),
        ])
        .await
    }

    async fn refresh(&self, held: &Tokens) -> Tokens {
        self.tokens(&held.client_id, &self.try_refresh(held).await)
    }

    async fn exchange(&self, jwt: &str, more: &[(&str, &str)]) -> Reply {
        self.token(&[&[("grant_type", JWT_BEARER), ("assertion", jwt)], more].concat()).await
    }

    async fn token(&self, form: &[(&str, &str)]) -> Reply {
        self.tab().post("/oauth/token", form).await
    }

    #[track_caller]
    fn tokens(&self, client_id: &str, reply: &Reply) -> Tokens {
        let refresh = reply.body["refresh_token"].as_str().unwrap_or_default().to_owned();
        Tokens { client_id: client_id.to_owned(), access: self.holder(reply), refresh }
    }

    /// A client with the access token of a token endpoint's reply.
    #[track_caller]
    fn holder(&self, reply: &Reply) -> Client {
        assert_eq!(
            (reply.status, reply.header("cache-control")),
            (200, Some("no-store")),
            "{reply}"
        );
        self.writ.agent.with_key(text(&reply.body["access_token"]))
    }

    /// Has a client call `send`, which must wait, and gives the call.
    async fn park(&self, by: &Tokens) -> Value {
        let result = by
            .access
            .mcp()
            .call("send", json!({"_idempotencyKey": format!("{:x}", self.writ.clock.random())}))
            .await;
        has(&result, json!({"status": "pending_approval"}));
        self.writ.current(&json!({"id": result["invocationId"]})).await
    }

    /// Declares `send`, and a policy that has these approvers decide it.
    async fn gate(&self, policy: Value) {
        self.writ.action(json!({})).await;
        self.writ.policy(policy).await;
    }

    #[track_caller]
    pub fn path<'a>(&self, url: &'a str) -> &'a str {
        url.strip_prefix(&self.public.url).unwrap_or_else(|| panic!("{url} is not the gateway's"))
    }
}

/// The gateway at its public URL, which on a deployment need not be the one that the tests use.
async fn public(writ: &Gateway) -> Client {
    let metadata = writ.agent.with_key("").get("//.well-known/oauth-authorization-server").await;
    Client::new(text(&metadata.body["issuer"]), "")
}

pub async fn vote(tab: &mut Tab, call: &Value) -> Reply {
    tab.submit(&page_of(call), &[("do", "approve")]).await
}

fn page_of(call: &Value) -> String {
    format!("/console/approvals/{}", text(&call["approvalId"]))
}

/// The status with which the MCP server answers a token.
async fn mcp_status(holder: &Client) -> u16 {
    holder.mcp().send("ping", json!({})).await.status
}

#[track_caller]
fn refused(reply: &Reply, code: &str, words: &str) {
    let says_it = reply.body["error_description"].as_str().is_some_and(|why| why.contains(words));
    assert!(
        reply.status >= 400 && reply.body["error"] == code && says_it,
        "not {code}, {words}: {reply}"
    );
}

#[track_caller]
pub fn location(reply: &Reply) -> &str {
    reply
        .header("location")
        .unwrap_or_else(|| panic!("no redirect: {} {}", reply.status, reply.words()))
}

pub fn query(url: &str) -> HashMap<String, String> {
    reqwest::Url::parse(url).unwrap().query_pairs().into_owned().collect()
}

pub fn encoded(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

fn changed<'a>(
    usual: &[(&'a str, &'a str)],
    changes: &[(&'a str, &'a str)],
) -> Vec<(&'a str, &'a str)> {
    let kept = usual.iter().filter(|(name, _)| changes.iter().all(|(other, _)| other != name));
    kept.chain(changes).copied().collect()
}
