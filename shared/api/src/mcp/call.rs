//! `tools/call`: finding the action, and making the call on the one path that all calls take.

use std::sync::Arc;

use axum::response::Response;
use rmcp::model::{ErrorData, JsonObject};
use serde_json::Value;
use writ_domain::rule;
use writ_engine::auth::Caller;
use writ_engine::calls::{Invoke, Progress};
use writ_engine::config::catalog::Action;
use writ_engine::{Error, Result};

use super::envelope::ToolResult;
use super::reply::{Kind, Refusal};
use super::request::{Era, Meta, Params, required};
use super::tools::{self, IDEMPOTENCY_KEY};
use super::{Exchange, own_tools, progress, tasks};
use crate::http::success::json_text;

impl Exchange {
    pub async fn call_tool(self, params: Params) -> Result<Response, Refusal> {
        let (name, arguments) =
            (required(params.name, "name")?, params.arguments.unwrap_or_default());
        if name == own_tools::CALL {
            return Ok(match Box::pin(own_tools::read_call(&self.caller, arguments)).await {
                Ok((action, arguments)) => self.call_action(&action, arguments, params.meta).await,
                Err(error) => self.responder.result(Kind::Complete, ToolResult::refused(error)),
            });
        }
        if let Some(own) = own_tools::Lookup::named(&name) {
            let result = Box::pin(own.run(&self.engine, &self.caller, arguments.into())).await;
            return Ok(self
                .responder
                .result(Kind::Complete, result.unwrap_or_else(ToolResult::unanswered)));
        }
        let action = exposed(&self.caller, &name).await?.ok_or_else(|| {
            let message = format!("Unknown tool: {name:.100}. Read tools/list again.");
            ErrorData::invalid_params(message, None)
        })?;
        Ok(self.call_action(&action, arguments, params.meta).await)
    }

    async fn call_action(self, action: &Action, arguments: JsonObject, meta: Meta) -> Response {
        let invoke = match invoke(action, arguments) {
            Ok(invoke) => invoke,
            Err(error) => return self.responder.result(Kind::Complete, ToolResult::refused(error)),
        };
        let as_task = meta.declares_tasks() && self.responder.era == Era::SelfContained;
        match meta.progress_token.filter(|_| self.streams && action.definition.supports_progress())
        {
            None => json_text(self.make(invoke, as_task).await),
            Some(token) => {
                let (progress, stages) = Progress::watched();
                progress::stream(token, stages, self.make(Invoke { progress, ..invoke }, as_task))
            }
        }
    }

    async fn make(self, invoke: Invoke, as_task: bool) -> String {
        match self.engine.invoke(self.caller, invoke).await {
            Ok(call) if as_task && call.record.state.is_pending() => {
                self.responder.message(Kind::Task, tasks::task(&call))
            }
            Ok(call) => self.responder.message(Kind::Complete, ToolResult::of(&call)),
            Err(error) => self.responder.message(Kind::Complete, ToolResult::refused(error)),
        }
    }
}

/// The action behind a tool, unless it is hidden. Scopes and the rest are for the engine to check.
pub async fn exposed(caller: &Caller, name: &str) -> Result<Option<Arc<Action>>> {
    let revision = &caller.revision;
    let mut action =
        revision.action(name).await?.filter(|its| its.definition.name == name && !its.archived);
    // Only a shortened name takes reading every action.
    if action.is_none()
        && let Some(listed) = tools::find(&Box::pin(tools::listed(revision)).await?, name)
    {
        action = revision.action(&listed.entry.name).await?;
    }
    Ok(action.filter(|its| its.definition.is_exposed_to_mcp()))
}

fn invoke(action: &Action, mut arguments: JsonObject) -> Result<Invoke> {
    let schema = action.definition.spec.input_schema.as_ref();
    let key = match arguments.get(IDEMPOTENCY_KEY) {
        Some(key) if schema.is_some_and(|its| its["properties"].get(IDEMPOTENCY_KEY).is_some()) => {
            Some(key.clone())
        }
        Some(_) => arguments.shift_remove(IDEMPOTENCY_KEY),
        None => None,
    };
    // Models that must fill in every argument leave one out in these ways.
    let key = key.filter(|key| !key.is_null() && key != "").map(rule::label(1..=255));
    Ok(Invoke {
        idempotency_key: key
            .transpose()
            .map_err(|fault| Error::invalid(IDEMPOTENCY_KEY, fault.to_string()))?,
        guard_repeats: true,
        ..Invoke::plain(action.definition.name.clone(), Value::Object(arguments))
    })
}
