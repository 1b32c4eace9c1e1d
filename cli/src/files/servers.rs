//! Where the MCP servers that some files use have moved away from the actions.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use miette::Result;
use serde::Serialize;
use serde_json::Value;
use writ_domain::change::{Step, Verb};
use writ_domain::import::{ToolReport, ToolState};

use crate::changes;
use crate::client::{Client, Request};
use crate::terminal::{DIM, PLAIN, Text, WARY};

/// What one server has done that a plan does not take up.
#[derive(Serialize)]
pub struct ServerDrift {
    server: String,
    pub tools: Vec<ToolReport>,
    /// Why its tools could not be read.
    error: Option<String>,
}

/// Reads a server's tools now, with the account of `end_user` if it takes one.
pub async fn tools(
    client: &Client,
    server: &str,
    end_user: Option<&str>,
) -> Result<Vec<ToolReport>> {
    let mut request = Request::get(&["servers", server, "tools"]);
    request.headers.extend(end_user.map(|name| ("Writ-End-User", name.to_owned())));
    client.read(request).await
}

/// Reads each of the servers, but for those that `steps` make or remove.
pub async fn drift(
    client: &Client,
    mut servers: BTreeSet<String>,
    steps: &[Step],
) -> Vec<ServerDrift> {
    servers.retain(|name| {
        !steps
            .iter()
            .any(|step| step.kind == "server" && step.name == *name && step.change != Verb::Update)
    });
    let read = async |server: String| {
        let (mut tools, error) = match tools(client, &server, None).await {
            Ok(tools) => (tools, None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        tools.retain(|tool| {
            tool.state.is_drift() && !steps.iter().any(|step| takes_up(step, &server, tool))
        });
        ServerDrift { server, tools, error }
    };
    let mut all = join_all(servers.into_iter().map(read)).await;
    all.retain(|its| its.error.is_some() || !its.tools.is_empty());
    all
}

fn takes_up(step: &Step, server: &str, tool: &ToolReport) -> bool {
    let [before, after] = [&step.before, &step.after]
        .map(|side| side.as_ref().map_or(&Value::Null, |its| &its["mcp"]));
    let calls = |mcp: &Value| mcp["server"] == server && mcp["tool"] == tool.name;
    match tool.state {
        ToolState::Added => calls(after),
        _ => calls(before) && (!calls(after) || before["digest"] != after["digest"]),
    }
}

impl ServerDrift {
    /// Each tool, with the command that takes it up.
    pub fn text(&self) -> Text {
        let (mut text, server) = (Text::default(), &self.server);
        if let Some(error) = &self.error {
            text.add(WARY, "warning: ").line(PLAIN, error);
        }
        for ToolReport { name, state, actions, diff, .. } in &self.tools {
            let (verb, advice) = match state {
                ToolState::Added => (
                    "added",
                    format!(
                        "Agents do not have it. `writ import --mcp {server} --only` imports it."
                    ),
                ),
                ToolState::Removed => ("removed", format!("It is used by {}.", actions.join(", "))),
                _ => (
                    "changed",
                    format!(
                        "Agents see it as it was. `writ import --mcp {server} --update` imports the change."
                    ),
                ),
            };
            text.line(WARY.bold(), format!("! server {server} has {verb} the tool {name}"));
            text.append(changes::diff(diff.as_deref().unwrap_or_default()));
            text.line(DIM, format!("    {advice}")).line(PLAIN, "");
        }
        text
    }
}
