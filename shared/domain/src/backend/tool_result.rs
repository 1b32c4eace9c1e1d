//! An MCP server's answer to a `tools/call`, read as the reply of an ordinary provider.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::reply::Reply;
use crate::{json, sizes};

/// JSON-RPC's code for a message that could not be parsed, then MCP's for wrong headers and a wrong
/// revision. A server gives each before it runs the tool.
const REFUSALS: [i64; 3] = [-32700, -32020, -32022];
/// JSON-RPC's codes for a bad request, method or parameters. Servers also give them after the tool has
/// run, such as for a result that fails its schema, and may then answer 400 or 404.
const LATE_REFUSALS: [i64; 3] = [-32600, -32601, -32602];
/// The tool ran until it needed something of its client.
const MISSING_CAPABILITY: i64 = -32021;
const DECLINED: &str =
    "the tool asked its client for sampling, elicitation or roots, which Writ declines";

/// How a tool's call ended. The texts quote nothing of the server's.
pub(crate) enum Ending {
    Completed,
    /// The tool ran, and reported an error or could not go on.
    ToolError(String),
    /// The server did not run the tool.
    Refused(String),
    /// The server failed, perhaps after the tool ran.
    ServerError(String),
    /// The status is no 2xx, and says what any provider's would.
    HttpError,
    /// The answer is no whole result.
    Unreadable(String),
}

/// What a server answered.
pub(crate) struct ToolResult {
    pub ending: Ending,
    /// The structured content, or else the text, with the other content blocks as attachments.
    pub output: Reply,
}

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    result: Option<CallResult<'a>>,
    error: Option<RpcError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallResult<'a> {
    result_type: Option<String>,
    content: Option<Vec<Value>>,
    /// Kept as it was written, so that no number is rounded.
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct RpcError {
    code: i64,
    #[serde(default)]
    message: String,
}

impl ToolResult {
    pub fn read(reply: &Reply) -> Self {
        let text = Some(reply.body.as_str()).filter(|_| !reply.truncated && !reply.base64);
        let response = text.and_then(|text| serde_json::from_str::<Response>(text).ok());
        let (result, error) = response.map_or((None, None), |its| (its.result, its.error));
        let with_body =
            |body| Reply { body, headers: reply.headers.clone(), ..Reply::empty(reply.status) };
        let failure = |ending, text: &str, code| Self {
            ending,
            output: with_body(error_body(None, text, code)),
        };
        let server_error = |code, message: &str| {
            let why = format!("the server answered with the error {code}");
            failure(Ending::ServerError(why), message, Some(code))
        };
        let as_it_is = |ending| Self { ending, output: reply.clone() };
        match (result, error) {
            (_, Some(RpcError { code: MISSING_CAPABILITY, message })) => {
                failure(Ending::ToolError(DECLINED.into()), &message, Some(MISSING_CAPABILITY))
            }
            (_, Some(RpcError { code, message }))
                if LATE_REFUSALS.contains(&code) && matches!(reply.status, 400 | 404) =>
            {
                server_error(code, &message)
            }
            _ if !reply.is_success() => as_it_is(Ending::HttpError),
            (_, Some(RpcError { code, message })) if REFUSALS.contains(&code) => {
                let why = format!("the server refused the call with the error {code}");
                failure(Ending::Refused(why), &message, Some(code))
            }
            (_, Some(RpcError { code, message })) => server_error(code, &message),
            (Some(result), None) => match result.result_type.as_deref() {
                None | Some("complete") => result.complete(with_body(String::new())),
                Some("input_required") => {
                    failure(Ending::ToolError(DECLINED.into()), DECLINED, None)
                }
                Some(_) => as_it_is(Ending::Unreadable("the server gave no final result".into())),
            },
            (None, None) if reply.truncated => as_it_is(Ending::Unreadable(format!(
                "the tool's result is larger than the maximum of {}",
                sizes::name(sizes::REPLY_READ)
            ))),
            (None, None) => as_it_is(Ending::Unreadable("the answer is not an MCP result".into())),
        }
    }

    /// The result as checks see it. Text that is not JSON is `{"text": …}`.
    pub fn for_checks(&self) -> Reply {
        let Reply { status, body, .. } = &self.output;
        let body = match self.output.output() {
            Some(_) => body.clone(),
            None => json::to_text(&Map::from_iter([("text".to_owned(), body.as_str().into())])),
        };
        let status = if matches!(self.ending, Ending::HttpError) { *status } else { 200 };
        Reply { body, ..Reply::empty(status) }
    }
}

impl CallResult<'_> {
    fn complete(self, mut output: Reply) -> ToolResult {
        // A block is stored in a record, whose reader has a limit of depth.
        let blocks = self.content.into_iter().flatten();
        let mut blocks: Vec<_> = blocks.filter(|block| json::check_depth(block).is_ok()).collect();
        let is_error = self.is_error == Some(true);
        let mut take_text = || {
            let text = blocks.iter().filter_map(text_of).collect::<Vec<_>>().join("\n");
            blocks.retain(|block| text_of(block).is_none());
            text
        };
        match self.structured_content {
            structured if is_error => output.body = error_body(structured, &take_text(), None),
            None => output.body = take_text(),
            Some(structured) => {
                drop_copies(&mut blocks, structured);
                output.body = structured.get().to_owned();
            }
        }
        output.attachments = blocks;
        let ending = match is_error {
            true => Ending::ToolError("the tool reported an error".into()),
            false => Ending::Completed,
        };
        ToolResult { ending, output }
    }
}

fn text_of(block: &Value) -> Option<&str> {
    block["text"].as_str().filter(|_| block["type"] == "text")
}

/// Drops the text that only repeats structured content, as servers do for older clients: all of it,
/// one member, or each item of a member.
fn drop_copies(blocks: &mut Vec<Value>, structured: &RawValue) {
    let Ok(whole) = serde_json::from_str::<Value>(structured.get()) else { return };
    let members = || whole.as_object().into_iter().flat_map(Map::values);
    let items = members().chain([&whole]).filter_map(Value::as_array).flatten();
    let known: HashSet<_> = members().chain(items).chain([&whole]).map(json::to_text).collect();
    let is_copy = |text: &str| {
        known.contains(&json::to_text(&text))
            || serde_json::from_str::<Value>(text)
                .is_ok_and(|its| known.contains(&json::to_text(&its)))
    };
    blocks.retain(|block| !text_of(block).is_some_and(is_copy));
}

/// An error as one object, so that `failWhen` can name it: `text`, and either the tool's `isError` or the
/// protocol's `code`. With them go the members of its structured content, or of its text if that is a JSON object.
fn error_body(structured: Option<&RawValue>, text: &str, code: Option<i64>) -> String {
    let mut members: IndexMap<String, Box<RawValue>> =
        serde_json::from_str(structured.map_or(text, RawValue::get)).unwrap_or_default();
    let own = [
        ("isError", code.is_none().then_some(true.into())),
        ("text", Some(text.into())),
        ("code", code.map(Value::from)),
    ];
    for (name, value) in own {
        members.extend(
            value.and_then(|value| to_raw_value(&value).ok()).map(|raw| (name.to_owned(), raw)),
        );
    }
    json::to_text(&members)
}
