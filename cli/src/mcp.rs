//! `writ mcp`: each line of standard input is posted to `/mcp`, and each answer is a line of output.

use std::collections::HashMap;
use std::sync::Arc;

use data_encoding::BASE64;
use futures_util::TryStreamExt;
use miette::{IntoDiagnostic, Result, bail};
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, RequestBuilder, Response};
use serde::Serialize;
use serde_json::Value;
use sse_stream::SseStream;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::{AbortHandle, JoinSet};
use writ_domain::access::Audience;
use writ_domain::json;

use crate::client::Client;
use crate::failure::Failure;
use crate::terminal::{Terminal, Text, tell};

const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;

#[derive(clap::Args)]
#[command(after_help = "\
Give this command to an MCP client that starts its servers as programs. It passes each message on \
to the gateway, with the key in WRIT_KEY or the sign-in from `writ login --mcp`. A client that \
speaks HTTP can use the gateway's /mcp address directly.

Examples:
  writ mcp
  writ mcp --search --end-user customer-42")]
pub struct Options {
    /// Offer three tools that search for, describe and call actions, instead of one tool for each
    /// action. Use it when there are many actions
    #[arg(long)]
    search: bool,
    /// The end user on whose behalf every call is made
    #[arg(long, value_name = "ID")]
    end_user: Option<String>,
}

#[derive(Serialize)]
struct ErrorReply<'a> {
    jsonrpc: &'static str,
    id: &'a Value,
    error: Error,
}

#[derive(Serialize)]
struct Error {
    code: i32,
    message: String,
}

struct Bridge {
    client: Client,
    options: Options,
    output: Terminal,
    /// What `initialize` agreed on, in the revisions that have it.
    revision: Mutex<Option<String>>,
}

pub async fn run(options: Options) -> Result<()> {
    let (client, output) = (Client::from_env_for(Audience::Mcp)?, Terminal::new(true));
    let bridge = Arc::new(Bridge { client, options, output, revision: Mutex::default() });
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    let (mut tasks, mut open) = (JoinSet::new(), HashMap::<String, AbortHandle>::new());
    while let Some(line) = lines.next_segment().await.into_diagnostic()? {
        if line.trim_ascii().is_empty() {
            continue;
        }
        while tasks.try_join_next().is_some() {}
        open.retain(|_, task| !task.is_finished());
        match serde_json::from_slice::<Value>(json::without_bom(&line)) {
            Err(fault) => bridge.refuse(&Value::Null, PARSE_ERROR, fault.to_string())?,
            // Over HTTP, hanging up is how a request is cancelled.
            Ok(message) if message["method"] == "notifications/cancelled" => {
                let task = open.remove(&message["params"]["requestId"].to_string());
                task.inspect(AbortHandle::abort);
            }
            Ok(message) if message["method"] == "initialize" => bridge.relay(message, line).await?,
            Ok(message) => {
                let (id, bridge) = (message["id"].to_string(), bridge.clone());
                open.insert(id, tasks.spawn(async move { bridge.relay(message, line).await }));
            }
        }
    }
    while tasks.join_next().await.is_some() {}
    Ok(())
}

impl Bridge {
    /// A request always gets an answer, or its client would wait for ever.
    async fn relay(&self, message: Value, line: Vec<u8>) -> Result<()> {
        let Err(report) = self.post(&message, line).await else { return Ok(()) };
        let failure = Failure::from(report);
        tell(&failure.text());
        match request_id(&message) {
            Some(id) => self.refuse(id, INTERNAL_ERROR, failure.message),
            None => Ok(()),
        }
    }

    /// The line goes as it came, so that its numbers keep every digit.
    async fn post(&self, message: &Value, line: Vec<u8>) -> Result<()> {
        let response =
            match self.client.signed(self.request(message)?).await?.body(line).send().await {
                Ok(response) if response.status().is_client_error() => {
                    return self.pass_on_refusal(message, response).await;
                }
                outcome => self.client.accept(outcome).await?,
            };
        let media = response.headers().get(CONTENT_TYPE);
        let mut is_answered = request_id(message).is_none();
        let mut take = |text: &str| {
            if text.trim().is_empty() {
                return Ok(());
            }
            let answer: Value = serde_json::from_str(text).into_diagnostic()?;
            is_answered |= answer.get("method").is_none();
            self.pass_on(&answer)
        };
        if media.is_some_and(|media| media.as_bytes().starts_with(b"text/event-stream")) {
            let mut events = SseStream::new(reqwest::Body::from(response));
            while let Some(event) = events.try_next().await.into_diagnostic()? {
                take(&event.data.unwrap_or_default())?;
            }
        } else {
            take(&response.text().await.into_diagnostic()?)?;
        }
        miette::ensure!(is_answered, "the gateway hung up before it answered");
        Ok(())
    }

    /// The protocol's own errors come with an HTTP error status too.
    async fn pass_on_refusal(&self, message: &Value, response: Response) -> Result<()> {
        let status = response.status();
        let mut answer: Value = response.json().await.unwrap_or_default();
        if answer.get("jsonrpc").is_none() {
            bail!("{status}: {}", answer["error"]["message"].as_str().unwrap_or_default());
        }
        answer["id"] = message["id"].clone();
        self.pass_on(&answer)
    }

    fn request(&self, message: &Value) -> Result<RequestBuilder> {
        let (params, agreed) = (&message["params"], self.revision.lock().clone());
        let revision = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let name = ["name", "uri", "taskId"].iter().find_map(|member| params[member].as_str());
        let headers = [
            ("MCP-Protocol-Version", revision.map(str::to_owned).or(agreed)),
            ("Mcp-Method", message["method"].as_str().map(header_text)),
            ("Mcp-Name", name.map(header_text)),
            ("Writ-End-User", self.options.end_user.clone()),
        ];
        let request = self
            .client
            .at(Method::POST, ["mcp"])?
            .query(self.options.search.then_some(("mode", "search")).as_slice())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream");
        let given = headers.into_iter().filter_map(|(name, value)| Some((name, value?)));
        Ok(given.fold(request, |request, (name, value)| request.header(name, value)))
    }

    fn pass_on(&self, answer: &Value) -> Result<()> {
        if let Some(revision) = answer["result"]["protocolVersion"].as_str() {
            *self.revision.lock() = Some(revision.to_owned());
        }
        self.output.print(&Text::lines(&answer.to_string()))
    }

    fn refuse(&self, id: &Value, code: i32, message: String) -> Result<()> {
        let reply = ErrorReply { jsonrpc: "2.0", id, error: Error { code, message } };
        self.pass_on(&json::to_value(&reply))
    }
}

/// The id of a request. A notification has none, and nor has the client's answer to the server.
fn request_id(message: &Value) -> Option<&Value> {
    message.get("method").and(message.get("id"))
}

/// MCP's form for a value that a header cannot hold as it is.
fn header_text(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.starts_with("=?") {
        return text.to_owned();
    }
    format!("=?base64?{}?=", BASE64.encode(text.as_bytes()))
}
