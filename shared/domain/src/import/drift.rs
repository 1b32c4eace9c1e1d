//! How a server's tools differ from the actions that were made of them.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::tools::Tool;
use crate::action::Definition;
use crate::diff;
use crate::digest::Digest;

/// Where one tool stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolState {
    /// An action calls it, and the server no longer lists it.
    Removed,
    /// It is not as it was when an action was made of it.
    Changed,
    /// It has no action, and was not there when Writ first read the server.
    Added,
    Imported,
    /// It has no action, and was there from the first.
    NotImported,
}

impl ToolState {
    /// Whether the server has done something that nobody has taken up.
    pub fn is_drift(self) -> bool {
        matches!(self, Self::Removed | Self::Changed | Self::Added)
    }
}

/// One tool of a server, compared with the actions.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolReport {
    pub name: String,
    pub state: ToolState,
    /// The actions that call it, or read back with it.
    pub actions: Vec<String>,
    /// For a changed tool, a unified diff from what models see to what they would after an update.
    /// It is empty if the change is to nothing that they see.
    pub diff: Option<String>,
    /// The tool as the server lists it now, which nobody has reviewed. Null if it is removed.
    pub listed: Value,
}

/// The tools that a server had when it was first read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KnownTools(BTreeSet<String>);

impl KnownTools {
    /// Remembers the names of `listed`, each in a few bytes.
    pub fn new(listed: &[Value]) -> Self {
        Self(listed.iter().map(|tool| Self::mark(Tool(tool))).collect())
    }

    fn mark(tool: Tool) -> String {
        format!("{:.16}", Digest::of(tool.name()).as_str())
    }
}

/// Compares what `server` lists with the live `actions`. Drift comes first, and then the order of names.
pub fn compare_tools<'a>(
    server: &str,
    listed: &[Value],
    known: &KnownTools,
    actions: impl Iterator<Item = &'a Definition>,
) -> Vec<ToolReport> {
    let mut users = HashMap::<&str, Vec<&Definition>>::new();
    for action in actions {
        let Some(own) = action.spec.mcp.as_ref().filter(|its| its.server == server) else {
            continue;
        };
        let read_back = action.spec.verify.as_ref().and_then(|verify| verify.tool.as_deref());
        for tool in [own.tool.as_str()].into_iter().chain(read_back) {
            users.entry(tool).or_default().push(action);
        }
    }
    let names = |users: &[&Definition]| users.iter().map(|action| action.name.clone()).collect();
    let mut seen = HashSet::new();
    let mut reports = Vec::new();
    for tool in listed.iter().map(Tool).filter(|tool| seen.insert(tool.name())) {
        let users = users.remove(tool.name()).unwrap_or_default();
        let outdated = users.iter().find(|action| is_outdated(action, tool));
        let state = match outdated {
            Some(_) => ToolState::Changed,
            None if !users.is_empty() => ToolState::Imported,
            None if known.0.contains(&KnownTools::mark(tool)) => ToolState::NotImported,
            None => ToolState::Added,
        };
        let diff = outdated.map(|action| difference(server, action, tool));
        reports.push(ToolReport {
            name: tool.name().into(),
            state,
            actions: names(&users),
            diff,
            listed: tool.0.clone(),
        });
    }
    reports.extend(users.into_iter().map(|(name, users)| ToolReport {
        name: name.into(),
        state: ToolState::Removed,
        actions: names(&users),
        diff: None,
        listed: Value::Null,
    }));
    reports.sort_by(|a, b| (a.state, &a.name).cmp(&(b.state, &b.name)));
    reports
}

/// Whether the tool has changed since the action was imported. One written by hand has no digest,
/// and is never outdated.
fn is_outdated(action: &Definition, tool: Tool) -> bool {
    let own = action.spec.mcp.as_ref().filter(|its| its.tool == tool.name());
    own.and_then(|its| its.digest.as_ref()).is_some_and(|digest| *digest != tool.digest())
}

fn difference(server: &str, action: &Definition, tool: Tool) -> String {
    let shown = |of: &Definition| {
        let fields = json!({"readOnly": of.spec.read_only, "inputSchema": of.spec.input_schema});
        format!("{}\n{fields:#}\n", of.description.as_deref().unwrap_or_default())
    };
    let now = match tool.import(server, action.name.clone(), None) {
        Ok(fresh) => shown(&fresh.definition),
        Err(why) => format!("It can no longer be imported: {why}.\n"),
    };
    diff::unified(&shown(action), &now)
}
