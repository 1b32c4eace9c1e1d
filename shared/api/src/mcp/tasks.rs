//! The tasks extension. A task is a call under its own id, so any instance can answer for it.

use std::time::Duration;

use axum::response::Response;
use rmcp::model::{
    ClientCapabilities, ErrorData, JsonObject, TASKS_EXTENSION_ID, Task, TaskStatus,
};
use serde::Serialize;
use writ_domain::invocation::State;
use writ_engine::calls::Call;

use super::envelope::ToolResult;
use super::exchange::Exchange;
use super::reply::{Kind, Rejection};
use super::request::{Params, required};

const POLL_INTERVAL_MS: u64 = 1000;

#[derive(Serialize)]
struct Detail {
    #[serde(flatten)]
    task: Task,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<ToolResult>,
}

/// A call with any outcome is `completed`: `failed` is for errors of the protocol.
pub fn task(call: &Call) -> Task {
    let record = &call.record;
    let (status, message, since) = match record.state() {
        State::Parked { .. } => (TaskStatus::Working, "Waiting for a person to approve it.", None),
        State::Approved { at, .. } => {
            (TaskStatus::Working, "Approved, and about to be sent.", Some(*at))
        }
        State::Admitted | State::Sending { .. } => {
            (TaskStatus::Working, "Being sent.", record.attempts().last().map(|its| its.started_at))
        }
        _ if record.awaits_output() => {
            (TaskStatus::Working, "The provider is working on it.", record.completed_at())
        }
        _ => (TaskStatus::Completed, "It has an outcome.", record.completed_at()),
    };
    let created = record.created_at();
    Task::new(
        record.id.to_string(),
        status,
        created.to_string(),
        since.unwrap_or(created).to_string(),
    )
    .with_status_message(message)
    .with_poll_interval_ms(POLL_INTERVAL_MS)
}

fn task_id(params: Params) -> Result<String, ErrorData> {
    if !params.meta.declares_tasks() {
        let mut needed = ClientCapabilities::default();
        needed.extensions = Some([(TASKS_EXTENSION_ID.to_owned(), JsonObject::new())].into());
        return Err(ErrorData::missing_required_client_capability(needed));
    }
    required(params.task_id, "taskId")
}

impl Exchange {
    pub async fn get_task(&self, params: Params) -> Result<Response, Rejection> {
        let call = self.services.log.get(&self.caller, &task_id(params)?, Duration::ZERO).await?;
        let result = (!call.record.is_under_way()).then(|| ToolResult::of(&call));
        Ok(self.responder.result(Kind::Complete, Detail { task: task(&call), result }))
    }

    /// Writ never asks the client for input, so there is nothing that an update could answer.
    pub async fn update_task(&self, params: Params) -> Result<Response, Rejection> {
        self.services.log.get(&self.caller, &task_id(params)?, Duration::ZERO).await?;
        Ok(self.responder.empty())
    }

    pub async fn cancel_task(&self, params: Params) -> Result<Response, Rejection> {
        self.services.inbox.withdraw(&self.caller, &task_id(params)?).await?;
        Ok(self.responder.empty())
    }
}
