//! What an actor sends to Writ, and what it gets back.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderMap, Request};
use serde_json::{Value, json};

use super::process::Process;
use crate::text;

/// Where browsers and issuers reach the deployment.
pub const PUBLIC_URL: &str = "https://writ.test";
const MCP_PATH: &str = "/mcp";

/// A request, which can be sent any number of times.
pub struct ApiRequest {
    pub method: &'static str,
    pub path: String,
    headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl ApiRequest {
    /// A request to the REST API.
    pub fn new(key: &str, method: &'static str, path: impl Into<String>, body: Value) -> Self {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        Self::to_site(method, format!("/api/v1{}", path.into()), body).by(key)
    }

    pub fn get(key: &str, path: impl Into<String>) -> Self {
        Self::new(key, "GET", path, Value::Null)
    }

    /// A request to a path outside the REST API, with no key.
    pub fn to_site(method: &'static str, path: impl Into<String>, body: String) -> Self {
        Self { method, path: path.into(), headers: Vec::new(), body }
    }

    /// A form that is posted to a path outside the REST API.
    pub fn form(path: &str, fields: &[(&str, &str)]) -> Self {
        Self::to_site("POST", path, encoded(fields))
            .with("content-type", "application/x-www-form-urlencoded")
    }

    /// A call of an action through the REST API.
    pub fn invoke(key: &str, action: &str, input: Value) -> Self {
        Self::new(key, "POST", format!("/actions/{action}/invoke"), json!({"input": input}))
    }

    /// A vote for an approval.
    pub fn approve(key: &str, approval: &str) -> Self {
        Self::new(key, "POST", format!("/approvals/{approval}/approve"), json!({}))
    }

    /// A call of an action through the MCP endpoint.
    pub fn tool_call(key: &str, tool: &str, arguments: Value) -> Self {
        let params = json!({"name": tool, "arguments": arguments});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        Self::to_site("POST", MCP_PATH, message.to_string())
            .by(key)
            .with("accept", "application/json, text/event-stream")
            .with("content-type", "application/json")
            .with("mcp-protocol-version", "2025-11-25")
    }

    pub fn once(self, idempotency_key: String) -> Self {
        self.with("idempotency-key", &idempotency_key)
    }

    /// Adds a header.
    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }

    fn by(self, key: &str) -> Self {
        self.with("authorization", &format!("Bearer {key}"))
    }

    /// Whether it is for the MCP endpoint.
    pub fn is_tool_call(&self) -> bool {
        self.path == MCP_PATH
    }

    /// The request as a router takes it.
    pub fn to_http(&self) -> Request<Body> {
        let start = Request::builder().method(self.method).uri(&self.path);
        let head = self.headers.iter().fold(start, |head, (name, value)| head.header(*name, value));
        head.body(self.body.clone().into()).unwrap()
    }

    /// Reads the answer to it. A tool's result is read as the REST API would have put it.
    pub fn read(
        &self,
        status: u16,
        headers: HeaderMap,
        body: &str,
        by: Arc<Process>,
    ) -> ApiResponse {
        let mut body: Value = serde_json::from_str(body).unwrap_or_default();
        let (status, data) = match self.is_tool_call() && status == 200 {
            true => read_envelope(&body["result"]["structuredContent"]),
            false => (status, body.get_mut("data").map(Value::take).unwrap_or_default()),
        };
        ApiResponse { status, data, body, headers, by }
    }
}

/// An answer from one process.
pub struct ApiResponse {
    pub status: u16,
    /// Null in a failure.
    pub data: Value,
    /// The rest of a body that is JSON.
    pub body: Value,
    pub headers: HeaderMap,
    /// The process that answered.
    pub by: Arc<Process>,
}

/// The status and the call that a tool's result stands for. A model learns from `next` whether to call again.
fn read_envelope(envelope: &Value) -> (u16, Value) {
    let next = envelope["next"].as_str().unwrap_or_default();
    if envelope["invocationId"].is_null() {
        return (if next.contains("make the same call again") { 503 } else { 409 }, Value::Null);
    }
    let (id, status) = (text(&envelope["invocationId"]), &envelope["status"]);
    let approval = (status == "pending_approval").then(|| id.replacen("inv_", "apr_", 1));
    let replayed = next.starts_with("This repeats an earlier");
    let grade = &envelope["grade"];
    (
        200,
        json!({"id": id, "status": status, "grade": grade, "approvalId": approval, "replayed": replayed}),
    )
}

/// Fields as a form or a query has them.
pub fn encoded(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()
}

/// One parameter of a URL's query.
pub fn parameter(url: &str, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(url.split_once('?')?.1.as_bytes());
    pairs.find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
}
