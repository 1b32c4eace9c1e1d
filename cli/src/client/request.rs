//! A request to the API, before it has an address or a key.

use reqwest::Method;
use serde::Serialize;
use serde_json::Value;
use writ_domain::id::token;
use writ_domain::json;
use writ_engine::ports::{Clock, SystemClock};

pub const IDEMPOTENCY_KEY: &str = "Idempotency-Key";

#[derive(Clone, Default)]
pub struct Request {
    pub method: Method,
    /// The segments after `/api/v1`.
    pub path: Vec<String>,
    pub query: Vec<(&'static str, String)>,
    pub headers: Vec<(&'static str, String)>,
    pub body: Option<Value>,
}

impl Request {
    pub fn get(path: &[&str]) -> Self {
        Self::new(Method::GET, path, None)
    }

    pub fn post(path: &[&str], body: &impl Serialize) -> Self {
        Self::new(Method::POST, path, Some(json::to_value(body)))
    }

    pub fn new(method: Method, path: &[&str], body: Option<Value>) -> Self {
        let path = path.iter().map(|&segment| segment.into()).collect();
        Self { method, path, body, ..Self::default() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.retain(|(other, _)| *other != name);
        self.query.push((name, value.to_string()));
        self
    }

    /// A write gets a key if it has none, which makes it safe to send again.
    pub fn idempotency_key(&mut self) -> String {
        if let Some((_, key)) = self.headers.iter().find(|(name, _)| *name == IDEMPOTENCY_KEY) {
            return key.clone();
        }
        let key = token(&[SystemClock.random()]);
        self.headers.push((IDEMPOTENCY_KEY, key.clone()));
        key
    }
}
