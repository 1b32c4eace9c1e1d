//! The back end of an action that calls an MCP server's tool.
//!
//! The action's templates build the arguments and check the result, as they would a body and a reply.
//! This puts the one into a `tools/call`, and takes the other out of its answer.

use data_encoding::BASE64;
use http::HeaderName;
use jiff::Timestamp;
use serde_json::Value;

use super::Spec;
use super::templates::{READ_BACK, Templates, ask_for_read_back};
use super::tool::{ToolSpec, param_header};
use crate::backend::{Backend, Ending, Replies, Step, ToolResult, Verdict};
use crate::fault::Faults;
use crate::finding::{Finding, Miss, ReadBackPlan};
use crate::id::{InvocationId, Serial};
use crate::impact::Impact;
use crate::invocation::Invocation;
use crate::reply::Reply;
use crate::request::{Rendered, Slotted};
use crate::template::Parser;
use crate::{json, sizes};

const NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");
const BASE64_MARKS: (&str, &str) = ("=?base64?", "?=");

/// An action's templates, aimed at one tool.
pub(super) struct ToolCall {
    templates: Templates,
    tool: ToolSpec,
    endpoint: Rendered,
    is_governed: bool,
    read_back: Option<ReadTool>,
}

/// The tool that reads a write back.
struct ReadTool {
    name: String,
    /// Whether the rule checks `isError`. If it does not, a tool's error is always a mismatch.
    expects_error: bool,
    /// Whether the rule checks anything but `text`. A check that something is absent would hold of any text.
    needs_json: bool,
}

impl ToolCall {
    pub fn new(templates: Templates, tool: &ToolSpec, spec: &Spec) -> Result<Self, Faults> {
        let bare = Spec { body_template: Some("".into()), impact: None, ..spec.clone() };
        let (bare, _) = Templates::parse(&mut Parser::default(), &bare)
            .ok_or_else(|| Faults::one("mcp.server", "has no URL"))?;
        // A server's URL and headers hold nothing of any one call.
        let nobody = InvocationId(Serial::first_at(Timestamp::UNIX_EPOCH));
        let (endpoint, _) = bare.prepare(&Value::Null, nobody, None)?;
        let read_back = spec.verify.as_ref().and_then(|verify| {
            let expects_error = verify.checks.iter().any(|check| check.path == "isError");
            let mut checks = verify.checks.iter().chain(&verify.fail_when);
            let needs_json = checks.any(|check| check.path != "text");
            Some(ReadTool { name: verify.tool.clone()?, expects_error, needs_json })
        });
        Ok(Self {
            templates,
            tool: tool.clone(),
            endpoint,
            is_governed: spec.is_governed(),
            read_back,
        })
    }

    /// The headers that mirror arguments. One that is absent or null has none.
    fn param_headers(&self, arguments: &Slotted) -> Result<Vec<(HeaderName, Slotted)>, Faults> {
        if self.tool.param_headers.is_empty() {
            return Ok(Vec::new());
        }
        let (arguments, mut headers) = (json::parse(arguments.text.as_bytes())?, Vec::new());
        for (name, pointer) in &self.tool.param_headers {
            let value = match arguments.pointer(pointer) {
                Some(Value::String(text)) => header_value(text),
                Some(scalar @ (Value::Bool(_) | Value::Number(_))) => scalar.to_string().into(),
                _ => continue,
            };
            if value.text.len() > sizes::RENDERED_HEADER {
                let limit = sizes::name(sizes::RENDERED_HEADER);
                let message = format!("makes a header longer than the maximum of {limit}");
                return Err(Faults::one("input", message));
            }
            headers.extend(param_header(name).map(|name| (name, value)));
        }
        Ok(headers)
    }
}

/// Turns a request whose body is a tool's arguments into the call of that tool. The session adds
/// what differs from one send to the next, such as the message's id.
fn call_of(tool: &str, mut request: Rendered) -> Result<Rendered, Faults> {
    let arguments = request.body.take().unwrap_or_else(|| "{}".to_owned().into());
    if !arguments.text.starts_with('{') {
        return Err(Faults::one("input", "must make an object of the tool's arguments"));
    }
    let name = json::to_text(&tool);
    let head = format!(r#"{{"method":"tools/call","params":{{"name":{name},"arguments":"#);
    request.headers.push((NAME_HEADER, header_value(tool)));
    Ok(Rendered { body: Some(arguments.between(&head, "}}")), ..request })
}

/// Text as MCP writes it in a header: as it is where that is safe, and else in base64.
fn header_value(text: &str) -> Slotted {
    let (start, end) = BASE64_MARKS;
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with(start) && text.ends_with(end));
    if is_plain { text.to_owned() } else { [start, &BASE64.encode(text.as_bytes()), end].concat() }
        .into()
}

impl Backend for ToolCall {
    fn prepare(
        &self,
        input: &Value,
        id: InvocationId,
        basis: Option<&str>,
    ) -> Result<(Rendered, Vec<Impact>), Faults> {
        let (mut request, impact) = self.templates.prepare(input, id, basis)?;
        if let Some(arguments) = &request.body {
            request.headers.extend(self.param_headers(arguments)?);
        }
        Ok((call_of(&self.tool.tool, request)?, impact))
    }

    fn estimate(&self, input: &Value) -> Result<Vec<Impact>, Faults> {
        self.templates.estimate(input)
    }

    fn session_endpoint(&self) -> Option<&Rendered> {
        Some(&self.endpoint)
    }

    fn judge(&self, reply: &Reply, input: &Value, id: InvocationId) -> Verdict {
        let result = ToolResult::read(reply);
        let by_checks = || self.templates.judge(&result.for_checks(), input, id);
        let unless_it_failed = |why: String| match by_checks() {
            failed @ Verdict::Failed(_) => failed,
            _ => Verdict::Unknown(why),
        };
        match &result.ending {
            Ending::Completed | Ending::HttpError => by_checks(),
            Ending::Refused(why) => Verdict::Failed(why.clone()),
            Ending::ToolError(why) if self.is_governed => unless_it_failed(format!(
                "{why}, and no failWhen check matched, so the write may have happened"
            )),
            Ending::ToolError(why) => Verdict::Failed(why.clone()),
            Ending::ServerError(why) => unless_it_failed(why.clone()),
            Ending::Unreadable(why) => Verdict::Unknown(why.clone()),
        }
    }

    fn output(&self, reply: Reply, select: &dyn Fn(Reply) -> Reply) -> Reply {
        let ToolResult { ending, output } = ToolResult::read(&reply);
        match ending {
            Ending::Completed | Ending::Unreadable(_) => select(output),
            _ => output,
        }
    }

    fn plan_read_back(&self, reply: Option<&Reply>) -> Option<ReadBackPlan> {
        // Most actions have no read-back, and are spared reading the result again.
        self.templates.plan_read_back(None)?;
        let result = reply.map(|reply| ToolResult::read(reply).for_checks());
        self.templates.plan_read_back(result.as_ref())
    }

    fn can_read_back(&self, call: &Invocation) -> bool {
        self.templates.can_read_back(call)
    }

    fn read_back(
        &self,
        input: &Value,
        id: InvocationId,
        response: &Value,
        replies: &Replies,
    ) -> Step<Finding> {
        let (Some(tool), Some(rule)) = (&self.read_back, &self.templates.read_back) else {
            return self.templates.read_back(input, id, response, replies);
        };
        let Some(reply) = replies.reply(READ_BACK) else {
            let request =
                rule.request(input, response, id).and_then(|its| call_of(&tool.name, its));
            return Err(ask_for_read_back(request));
        };
        let result = ToolResult::read(reply);
        Ok(match &result.ending {
            Ending::Completed if tool.needs_json && result.output.output().is_none() => {
                Finding::Mismatch(Miss::new("the read-back's result is not JSON"))
            }
            Ending::Completed => rule.check(&result.for_checks(), input, response, id),
            Ending::ToolError(_) if tool.expects_error => {
                rule.check(&result.for_checks(), input, response, id)
            }
            Ending::ToolError(why) => {
                Finding::Mismatch(Miss::new(format!("in the read-back, {why}")))
            }
            Ending::HttpError => {
                Finding::Unavailable(format!("the read-back answered {}", reply.status))
            }
            Ending::Refused(why) | Ending::ServerError(why) | Ending::Unreadable(why) => {
                Finding::Unavailable(format!("in the read-back, {why}"))
            }
        })
    }

    fn read_back_output<'a>(&self, replies: &'a Replies) -> Option<&'a Reply> {
        self.templates.read_back_output(replies)
    }
}
