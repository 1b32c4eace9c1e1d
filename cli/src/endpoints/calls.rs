//! Previewing and making a call.

use std::path::Path;
use std::process::ExitCode;

use miette::{Result, WrapErr, bail};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use writ_domain::impact::ImpactDeclaration;
use writ_domain::invocation::Status;
use writ_domain::schema::input_from_text;

use super::flow::{Run, exit_code};
use super::table::{ALLOWANCES, CALL, PREVIEW};
use crate::client::Request;
use crate::failure::Failure;
use crate::input::{self, STANDARD_INPUT};
use crate::terminal::{PLAIN, Table, note, record};

impl Run<'_> {
    pub async fn preview(&self, request: Request) -> Result<()> {
        let preview = self.client.send(self.with_input(request).await?).await?;
        self.terminal.show(&preview, || {
            let mut text = record(&preview, PREVIEW);
            if let Some(limits @ [_, ..]) = preview["allowances"].as_array().map(Vec::as_slice) {
                text.line(PLAIN, "").append(Table::new(ALLOWANCES).rows(limits));
            }
            text
        })
    }

    pub async fn invoke(&self, request: Request) -> Result<ExitCode> {
        let mut request = self.with_input(request).await?;
        let key = request.idempotency_key();
        let call = self.client.send(request).await.map_err(|report| {
            if !report.downcast_ref().is_some_and(Failure::leaves_doubt) {
                return report;
            }
            report.wrap_err(format!(
                "the call may have been made, so repeat it only with --idempotency-key {key}"
            ))
        })?;
        let id = call["id"].as_str().unwrap_or_default();
        if self.given.get_flag("wait") && is_open(&call) {
            if let Some(approval) = call["approvalId"].as_str() {
                note(format!(
                    "The call {id} is waiting for approval. An approver can run: writ approvals approve {approval}"
                ));
            }
            return self.await_call(Request::get(&["actions", "invocations", id])).await;
        }
        let code = self.conclude(&call);
        if !self.terminal.json && is_open(&call) {
            note(format!("It has no outcome yet. To wait for one: writ calls wait {id}"));
        }
        code
    }

    /// Shows a call, and fails if it has an outcome other than success.
    pub fn conclude(&self, call: &Value) -> Result<ExitCode> {
        self.terminal.show(call, || {
            // The reply is shown parsed where it can be, and otherwise as it came.
            let reply = if call["output"].is_null() { "body" } else { "output" };
            record(call, &[CALL, &[reply]].concat())
        })?;
        if !self.terminal.json && status(call) == Some(Status::Unknown) {
            let id = call["id"].as_str().unwrap_or_default();
            let hope = if call["readBack"].is_null() { "No read-back can find it. " } else { "" };
            note(format!(
                "It may have happened, so do not repeat it. {hope}Once an operator has checked with the provider, they can record the outcome: writ resolve {id}"
            ));
        }
        Ok(exit_code(is_open(call) || status(call) == Some(Status::Succeeded)))
    }

    /// Adds `INPUT` to a request for `actions/{ACTION}/...`.
    async fn with_input(&self, mut request: Request) -> Result<Request> {
        let words: Vec<_> = self.given.get_many::<String>("INPUT").into_iter().flatten().collect();
        let is_marked = |word: &str| word == STANDARD_INPUT || word.starts_with(['{', '[', '@']);
        let pair = |word: &&String| {
            let (name, value) = word.split_once('=').filter(|_| !is_marked(word))?;
            Some((name.to_owned(), value.to_owned()))
        };
        let input = match (&words[..], words.iter().map(pair).collect::<Option<Vec<_>>>()) {
            ([], _) => return Ok(request),
            (_, Some(pairs)) => {
                let action = Request::get(&["actions", &request.path[1]]);
                typed(&self.client.send(action).await?, pairs).into()
            }
            ([whole], None) if is_marked(whole.trim_start()) || Path::new(whole).exists() => {
                input::value(whole).wrap_err("the input")?
            }
            ([whole], None) => bail!("{whole} is not NAME=VALUE, a JSON object or a file"),
            (_, None) => bail!("give the input as NAME=VALUE pairs, or as one JSON object or file"),
        };
        request.body.get_or_insert_with(|| Map::new().into())["input"] = input;
        Ok(request)
    }
}

/// Gives each pair its type from the action's schema. The input that holds the impact's amount gets
/// the type that the impact needs, even without a schema.
fn typed(action: &Value, pairs: Vec<(String, String)>) -> Map<String, Value> {
    let mut input = input_from_text(action.get("inputSchema"), pairs);
    let impact = ImpactDeclaration::deserialize(&action["impact"]).ok();
    if let Some((name, wanted)) = impact.and_then(|impact| impact.measured_input())
        && let Some(Value::String(text)) = input.get(&name).cloned()
    {
        let schema = json!({"properties": {&name: {"type": wanted}}});
        input.extend(input_from_text(Some(&schema), [(name, text)]));
    }
    input
}

fn status(call: &Value) -> Option<Status> {
    Status::deserialize(&call["status"]).ok()
}

pub fn is_open(call: &Value) -> bool {
    call["outputPending"] == true
        || matches!(status(call), Some(Status::PendingApproval | Status::Running))
}
