//! Actions as tools, written out once for each revision.

use std::collections::HashSet;
use std::sync::Arc;

use axum::response::Response;
use rmcp::model::{ErrorData, JsonObject, Tool, ToolAnnotations};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use writ_domain::access::{ApiKey, Scope};
use writ_domain::action::{ManifestEntry, Method};
use writ_domain::fields::Fields;
use writ_domain::policy::{Effect, Policy};
use writ_domain::rule;
use writ_engine::Result;
use writ_engine::config::catalog::Action;
use writ_engine::config::revision::Revision;

use super::reply::{Kind, Refusal};
use super::request::Params;
use super::{Exchange, envelope, own_tools};

pub const IDEMPOTENCY_KEY: &str = "_idempotencyKey";
/// More than a model can choose among, so that a client that reads one page misses nothing of use.
const TOOLS_ON_A_PAGE: usize = 200;
/// A page, or a resource, is escaped again inside a Lambda's reply.
pub const BYTES_ON_A_PAGE: usize = 1024 * 1024;
const CURSOR_PREFIX: &str = "after:";

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Full,
    Search,
}

impl Mode {
    pub fn read(fields: &mut Fields) -> Self {
        fields.optional("mode", rule::choice).unwrap_or_default()
    }
}

pub struct Listed {
    pub entry: ManifestEntry,
    /// The operator's own words, without what Writ adds for a model.
    pub description: String,
    pub tool: Box<RawValue>,
}

impl Listed {
    pub fn is_open_to(&self, key: &ApiKey) -> bool {
        key.holds(Scope::ACTIONS_INVOKE)
            && self.entry.required_scope.as_ref().is_none_or(|scope| key.holds(scope))
    }
}

/// Every live action that is exposed, in the order of their tool names.
pub async fn listed(revision: &Revision) -> Result<Arc<Vec<Listed>>> {
    revision
        .derived("", async {
            let (live, policies) =
                (revision.live_actions().await?, revision.all::<Policy>().await?);
            let names: HashSet<_> = live.iter().map(|action| &action.definition.name).collect();
            let list = |action: &Action| {
                let entry = action.definition.manifest_entry(false);
                // A call to this tool name would reach the action that has it as its own name.
                if entry.tool_name != entry.name && names.contains(&entry.tool_name) {
                    return None;
                }
                Some(Listed {
                    tool: to_raw_value(&tool(action, &entry, &policies)).ok()?,
                    entry,
                    description: action.definition.description.clone().unwrap_or_default(),
                })
            };
            let exposed = live.iter().filter(|action| action.definition.is_exposed_to_mcp());
            let mut all: Vec<_> = exposed.filter_map(list).collect();
            all.sort_unstable_by(|a, b| a.entry.tool_name.cmp(&b.entry.tool_name));
            Ok(all)
        })
        .await
}

pub fn find<'a>(all: &'a [Listed], tool_name: &str) -> Option<&'a Listed> {
    all.binary_search_by_key(&tool_name, |its| &its.entry.tool_name).ok().map(|at| &all[at])
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    tools: Vec<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

impl Exchange {
    /// A cursor names the last tool seen, so a change between pages repeats and skips nothing.
    pub async fn list_tools(&self, params: Params, mode: Mode) -> Result<Response, Refusal> {
        let key = self.caller.key();
        let mut page = Page { tools: Vec::new(), next_cursor: None };
        let after = match params.cursor.as_deref().filter(|cursor| !cursor.is_empty()) {
            Some(cursor) => cursor.strip_prefix(CURSOR_PREFIX).ok_or_else(|| {
                ErrorData::invalid_params("params.cursor must be the nextCursor of a page.", None)
            })?,
            None => "",
        };
        if after.is_empty() && key.holds(Scope::ACTIONS_INVOKE) {
            page.tools.extend(own_tools::offered(mode));
        }
        let all = match mode {
            Mode::Full => listed(&self.caller.revision).await?,
            Mode::Search => Arc::default(),
        };
        let rest = &all[all.partition_point(|its| its.entry.tool_name.as_str() <= after)..];
        let (mut last, mut size) = (after, 0);
        for its in rest.iter().filter(|its| its.is_open_to(key)) {
            if page.tools.len() == TOOLS_ON_A_PAGE || size >= BYTES_ON_A_PAGE {
                page.next_cursor = Some(format!("{CURSOR_PREFIX}{last}"));
                break;
            }
            (last, size) = (&its.entry.tool_name, size + its.tool.get().len());
            page.tools.push(&its.tool);
        }
        Ok(self.responder.result(Kind::Cacheable, page))
    }
}

fn tool(action: &Action, entry: &ManifestEntry, policies: &[Policy]) -> Tool {
    let spec = &action.definition.spec;
    let reads = spec.is_read();
    let annotations = ToolAnnotations::new()
        .read_only(reads)
        .destructive(!reads)
        .idempotent(reads || matches!(spec.method, Method::Put | Method::Delete))
        .open_world(true);
    let input = input_schema(&entry.input_schema, reads);
    Tool::new(entry.tool_name.clone(), description(action, entry, policies), input)
        .with_raw_output_schema(envelope::SCHEMA.clone())
        .with_annotations(annotations)
}

fn description(action: &Action, entry: &ManifestEntry, policies: &[Policy]) -> String {
    let definition = &action.definition;
    let mut lines = vec![entry.summary.clone()];
    lines.extend(definition.description.clone().filter(|text| *text != entry.summary));
    let lists = [
        ("Side effects", &entry.side_effects),
        ("Before calling", &entry.preconditions),
        ("After success", &entry.postconditions),
    ];
    let stated = lists.iter().filter(|(_, sentences)| !sentences.is_empty());
    lines.extend(stated.map(|(label, sentences)| format!("{label}: {}", sentences.join(" "))));
    let may_park = |policy: &Policy| {
        let terms = &policy.terms;
        terms.enabled && terms.effect == Effect::RequireApproval && policy.concerns(Some(action.id))
    };
    let then = "it returns pending_approval at once, and is sent when approved. Follow it with writ_status.";
    if definition.spec.requires_approval {
        lines.push(format!("Every call waits for a person's approval: {then}"));
    } else if policies.iter().any(may_park) {
        lines.push(format!("A call may have to wait for a person's approval. If so, {then}"));
    }
    if !definition.spec.is_read() {
        lines.push(
            "Never retry a call whose status is pending_approval, running or unknown.".into(),
        );
    }
    lines.join("\n")
}

/// The action's schema as clients insist on it: an object whose properties are all objects.
fn input_schema(declared: &Value, reads: bool) -> JsonObject {
    let mut schema = declared.as_object().cloned().unwrap_or_default();
    schema.shift_remove("$schema");
    schema.insert("type".into(), "object".into());
    let mut properties = declared["properties"].as_object().cloned().unwrap_or_default();
    for property in properties.values_mut() {
        if let Value::Bool(allowed) = *property {
            let nothing = ("not", Value::from(JsonObject::new()));
            *property = Value::from_iter((!allowed).then_some(nothing));
        }
    }
    if !reads {
        properties.entry(IDEMPOTENCY_KEY).or_insert_with(idempotency_key_schema);
    }
    schema.insert("properties".into(), properties.into());
    schema
}

pub fn idempotency_key_schema() -> Value {
    let description = "Optional. Calls with the same key happen once. Without one, a call identical \
        to a recent one is taken for a repeat of it; pass a new key to do the same thing again on purpose.";
    Value::from_iter([("type", "string"), ("description", description)])
}

#[expect(clippy::expect_used, reason = "the text is a constant, and listing the tools reads it")]
pub fn schema(text: &'static str) -> Arc<JsonObject> {
    serde_json::from_str(text).expect("a built-in schema is JSON")
}
