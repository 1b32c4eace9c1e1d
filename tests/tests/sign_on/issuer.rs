//! An OpenID Connect provider on loopback, which a test can make misbehave.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use data_encoding::BASE64;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::{Mutex, MutexGuard};
use writ_domain::digest::Digest;
use writ_engine::ports::Clock;
use writ_tests::*;

pub const CLIENT_ID: &str = "writ";
pub const CLIENT_SECRET: &str = "the-issuers-client-secret";

/// A key that signs JWTs, with the header that it writes.
#[derive(Clone)]
pub struct SigningKey {
    pub header: Header,
    pub key: EncodingKey,
}

impl SigningKey {
    pub fn new(id: &str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let key = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
        Self { header: Header { kid: Some(id.into()), ..Header::new(Algorithm::ES256) }, key }
    }

    pub fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.key).unwrap()
    }

    pub fn public(&self) -> Value {
        let jwk = Jwk::from_encoding_key(&self.key, Algorithm::ES256).unwrap();
        merged(serde_json::to_value(jwk).unwrap(), json!({"kid": self.header.kid}))
    }
}

/// Makes an ID token of its claims, in place of the issuer's own way.
pub type Forge = Box<dyn Fn(Value, &SigningKey) -> String + Send>;

pub struct State {
    /// By `sub`. Taking someone out removes them at the provider.
    pub people: HashMap<String, Value>,
    pub key: SigningKey,
    pub forge: Option<Forge>,
    pub is_down: bool,
    pub gives_refresh_tokens: bool,
    /// Whether only the userinfo endpoint tells more than `sub`.
    pub has_thin_tokens: bool,
    /// The codes and refresh tokens that are still good, each with its `sub` and its request.
    pub grants: HashMap<String, (String, HashMap<String, String>)>,
    /// What it calls itself, which is its own origin unless a test says otherwise.
    pub url: String,
    clock: Arc<FakeClock>,
}

pub struct Issuer {
    pub server: Provider,
    /// The audience of its workloads' JWTs, which no other test's issuer has.
    pub audience: String,
    state: Arc<Mutex<State>>,
}

impl Issuer {
    pub async fn start(clock: &Arc<FakeClock>) -> Self {
        let server = Provider::start().await;
        let state = Arc::new(Mutex::new(State {
            people: HashMap::new(),
            key: SigningKey::new("first"),
            forge: None,
            is_down: false,
            gives_refresh_tokens: true,
            has_thin_tokens: false,
            grants: HashMap::new(),
            url: server.origin.clone(),
            clock: clock.clone(),
        }));
        let shared = state.clone();
        server.answer(move |request| shared.lock().answer(request));
        Self { server, audience: format!("writ-{:x}", clock.random()), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Adds or changes a person, whose principal is `sub` at `example.test`.
    pub fn employ(&self, sub: &str, groups: &[&str]) {
        let claims = json!({"email": format!("{sub}@example.test"), "email_verified": true, "groups": groups});
        self.state().people.insert(sub.into(), claims);
    }

    /// Signs a person in at `page`, and gives the address that their browser is sent back to.
    pub fn sign_in(&self, page: &str, sub: &str) -> String {
        let asked = super::query(page);
        let url = self.state().url.clone();
        assert!(page.starts_with(&format!("{url}/authorize?")), "{page}");
        assert_eq!((&*asked["client_id"], &*asked["code_challenge_method"]), (CLIENT_ID, "S256"));
        let code = self.state().grant(sub, asked.clone());
        let answer = [("code", &code), ("state", &asked["state"]), ("iss", &url)];
        format!(
            "{}?{}",
            asked["redirect_uri"],
            super::encoded(&answer.map(|(name, value)| (name, &**value)))
        )
    }

    /// The claims of a workload's JWT, with `claims` laid over them.
    pub fn workload(&self, claims: Value) -> Value {
        merged(self.state().claims("job", &self.audience), claims)
    }

    pub fn jwt(&self, claims: Value) -> String {
        let claims = self.workload(claims);
        self.state().key.sign(&claims)
    }
}

impl State {
    fn answer(&mut self, request: &Received) -> Answer {
        let at = |path| format!("{}/{path}", self.url);
        let body = match &*request.target {
            _ if self.is_down => return Answer::new(503, "down"),
            "/.well-known/openid-configuration" => json!({
                "issuer": self.url,
                "authorization_endpoint": at("authorize"),
                "token_endpoint": at("token"),
                "userinfo_endpoint": at("userinfo"),
                "jwks_uri": at("keys"),
                "scopes_supported": ["openid", "email", "groups", "offline_access"],
                "authorization_response_iss_parameter_supported": true,
            }),
            "/keys" => json!({"keys": [{"kty": "of another kind"}, self.key.public()]}),
            "/userinfo" => {
                let sub =
                    request.header("authorization").unwrap().strip_prefix("Bearer of-").unwrap();
                merged(json!({"sub": sub}), self.people[sub].clone())
            }
            _ => match self.tokens(request) {
                Some(tokens) => tokens,
                None => return Answer::json(400, json!({"error": "invalid_grant"})),
            },
        };
        Answer::json(200, body)
    }

    /// A code or a refresh token works once.
    fn tokens(&mut self, request: &Received) -> Option<Value> {
        let basic =
            format!("Basic {}", BASE64.encode(format!("{CLIENT_ID}:{CLIENT_SECRET}").as_bytes()));
        assert_eq!(request.header("authorization"), Some(&*basic));
        let form: HashMap<_, _> = request.form().into_iter().collect();
        let (sub, asked) = self.grants.remove(form.get("code").or(form.get("refresh_token"))?)?;
        if let Some(challenge) = asked.get("code_challenge") {
            assert_eq!(Digest::of(&form["code_verifier"]).as_str(), challenge);
            assert_eq!(form["redirect_uri"], asked["redirect_uri"]);
        }
        let person = self.people.get(&sub)?.clone();
        let claims = merged(self.claims(&sub, CLIENT_ID), json!({"nonce": asked.get("nonce")}));
        let claims = if self.has_thin_tokens { claims } else { merged(claims, person) };
        let id_token = match &self.forge {
            Some(forge) => forge(claims, &self.key),
            None => self.key.sign(&claims),
        };
        let refresh_token = self.gives_refresh_tokens.then(|| self.grant(&sub, HashMap::new()));
        Some(
            json!({"id_token": id_token, "access_token": format!("of-{sub}"), "refresh_token": refresh_token}),
        )
    }

    fn grant(&mut self, sub: &str, asked: HashMap<String, String>) -> String {
        let secret = format!("upstream-{:x}", self.clock.random());
        self.grants.insert(secret.clone(), (sub.into(), asked));
        secret
    }

    fn claims(&self, sub: &str, audience: &str) -> Value {
        let now = self.clock.now().as_second();
        json!({"iss": self.url, "sub": sub, "aud": audience, "iat": now, "exp": now + 300})
    }
}
