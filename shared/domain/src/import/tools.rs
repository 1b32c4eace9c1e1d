//! Turns the tools that an MCP server lists into action definitions.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::convert::{lower_schema, shorten};
use super::{Import, Imported, Skipped, names, only};
use crate::action::{Definition, ToolSpec, server_name};
use crate::digest::Digest;
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::rule::{boolean, list, text};
use crate::visible::visible;

const MAX_DESCRIPTION_LENGTH: usize = 1000;
const MAX_POINTER_LENGTH: usize = 512;
const HEADER_MARK: &str = "x-mcp-header";

/// A request to import a server's tools.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolImport {
    /// The name of a declared server.
    pub server: String,
    /// Tools to import, each by its own name or its action's.
    pub only: Option<Vec<String>>,
    /// Whether every action waits for a person, or none. By default, those that are not read-only do.
    pub requires_approval: Option<bool>,
    /// Takes up the new description and schema of each tool that has changed, and adds only those that `only` names.
    #[schema(required = false)]
    pub update: bool,
    /// Reports what would be done, and stores nothing.
    #[schema(required = false)]
    pub dry_run: bool,
}

impl Read for ToolImport {
    fn read(fields: &mut Fields) -> Option<Self> {
        let server = fields.required("server", server_name);
        let only = fields.optional("only", list(1..=10_000, text(1..=256)));
        let requires_approval = fields.optional("requiresApproval", boolean);
        let [update, dry_run] =
            ["update", "dryRun"].map(|name| fields.optional(name, boolean).unwrap_or(false));
        Some(Self { server: server?, only, requires_approval, update, dry_run })
    }
}

/// One entry of a server's list, as the server wrote it.
#[derive(Clone, Copy)]
pub(super) struct Tool<'a>(pub &'a Value);

/// Why a tool is not imported.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("the server lists two tools of this name")]
    ListedTwice,
    #[error("its inputSchema does not describe an object")]
    NoSchema,
    #[error("it runs only as a task, which Writ does not start")]
    NeedsTask,
    #[error("its action would not be valid: {:.600}", .0.to_string())]
    InvalidAction(Faults),
}

impl ToolImport {
    /// Whether tools that have no action are to get one.
    pub fn adds(&self) -> bool {
        !self.update || self.only.is_some()
    }

    /// An action for each chosen tool. An entry of `only` that names none is a fault.
    pub fn run(&self, listed: &[Value]) -> Result<Import, Faults> {
        let tools: Vec<_> = listed.iter().map(Tool).collect();
        let names = names::for_tools(&self.server, tools.iter().map(|tool| tool.name()));
        let named = only::choose(
            self.only.as_deref(),
            tools.iter().copied().zip(names).collect(),
            |(tool, name): &(Tool, String)| vec![tool.name().to_owned(), name.clone()],
            |entry| format!("the server lists no tool {entry}"),
        )?;
        let mut times_listed = HashMap::<&str, usize>::new();
        tools.iter().for_each(|tool| *times_listed.entry(tool.name()).or_default() += 1);
        let mut import = Import::default();
        for (tool, name) in named {
            let imported = match times_listed[tool.name()] {
                1 => tool.import(&self.server, name, self.requires_approval),
                _ => Err(Unusable::ListedTwice),
            };
            match imported {
                Ok(imported) => import.actions.push(imported),
                Err(why) => import.skipped.push(Skipped::new("POST", tool.name(), why)),
            }
        }
        Ok(import)
    }
}

impl<'a> Tool<'a> {
    pub fn name(self) -> &'a str {
        self.0["name"].as_str().unwrap_or_default()
    }

    pub fn is_read_only(self) -> bool {
        self.0["annotations"]["readOnlyHint"] == true
    }

    /// Stands for all of the tool that an import reads, and for the shape of its results.
    pub fn digest(self) -> String {
        let Self(tool) = self;
        let parts = json!([
            self.description(),
            tool["inputSchema"],
            tool["outputSchema"],
            self.is_read_only()
        ]);
        format!("{:.32}", Digest::of_json(&parts).as_str())
    }

    fn description(self) -> &'a Value {
        let given = [&self.0["description"], &self.0["title"]];
        given
            .into_iter()
            .find(|its| its.as_str().is_some_and(|text| !text.trim().is_empty()))
            .unwrap_or(&Value::Null)
    }

    pub fn import(
        self,
        server: &str,
        name: String,
        requires_approval: Option<bool>,
    ) -> Result<Imported, Unusable> {
        if self.0["execution"]["taskSupport"] == "required" {
            return Err(Unusable::NeedsTask);
        }
        let (schema, mut warnings) = self.input_schema()?;
        let description = shorten(self.description(), MAX_DESCRIPTION_LENGTH);
        match (&description, self.description().as_str()) {
            (None, _) => warnings.push("it has no description, so a model has to guess".into()),
            (Some(kept), Some(whole)) if kept != whole.trim() => {
                warnings.push("its description is cut at 1,000 characters".into())
            }
            _ => {}
        }
        if has_hidden_text(&json!([description, schema])) {
            warnings
                .push("its description or schema holds characters that a person cannot see".into());
        }
        let mut param_headers = IndexMap::new();
        find_headers(&self.0["inputSchema"], "", &mut param_headers);
        let tool = ToolSpec {
            server: server.into(),
            tool: self.name().into(),
            param_headers,
            digest: Some(self.digest()),
        };
        let definition = Definition::parse(json!({
            "name": name,
            "description": description,
            "mcp": tool,
            "readOnly": self.is_read_only(),
            "requiresApproval": requires_approval.unwrap_or(!self.is_read_only()),
            "inputSchema": schema,
        }));
        let definition = definition.map_err(Unusable::InvalidAction)?;
        Ok(Imported { definition, path: self.name().into(), warnings, proposed_verify: None })
    }

    /// The schema is closed where it lists its arguments, so that one which the server adds later
    /// cannot be sent until it has been reviewed.
    fn input_schema(self) -> Result<(Value, Vec<String>), Unusable> {
        let given = &self.0["inputSchema"];
        let is_object = given
            .as_object()
            .is_some_and(|its| its.get("type").is_none_or(|kind| kind == "object"));
        let (Value::Object(mut schema), warnings) = lower_schema(given) else {
            return Err(Unusable::NoSchema);
        };
        if !is_object {
            return Err(Unusable::NoSchema);
        }
        schema.insert("type".into(), "object".into());
        let lists_arguments = schema.contains_key("properties") || given["properties"] == json!({});
        let takes_others = ["additionalProperties", "patternProperties"]
            .iter()
            .any(|rule| given.get(rule).is_some());
        if lists_arguments && !takes_others {
            schema.entry("additionalProperties").or_insert(false.into());
        }
        Ok((schema.into(), warnings))
    }
}

fn has_hidden_text(value: &Value) -> bool {
    let hides = |text: &str| text.split(['\n', '\r', '\t']).any(|piece| visible(piece) != piece);
    match value {
        Value::String(text) => hides(text),
        Value::Array(items) => items.iter().any(has_hidden_text),
        Value::Object(members) => {
            members.iter().any(|(name, inner)| hides(name) || has_hidden_text(inner))
        }
        _ => false,
    }
}

/// Collects the arguments that are marked as headers, each with its JSON pointer.
fn find_headers(schema: &Value, pointer: &str, found: &mut IndexMap<String, String>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        // Every argument's pointer repeats its parents' names.
        if pointer.len() + name.len() > MAX_POINTER_LENGTH {
            continue;
        }
        let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
        found.extend(
            property[HEADER_MARK].as_str().map(|header| (header.to_owned(), pointer.clone())),
        );
        find_headers(property, &pointer, found);
    }
}

/// The fields to lay over an action when its tool has changed. `fresh` is the tool as it would now be
/// imported. Safeguards stay, and a tool that has stopped being read-only gains one.
pub fn take_up(action: &Value, fresh: &Value) -> Map<String, Value> {
    let taken =
        ["description", "mcp", "inputSchema"].map(|field| (field.to_owned(), fresh[field].clone()));
    let mut fields = Map::from_iter(taken);
    if action["readOnly"] == true && fresh["readOnly"] != true {
        fields.insert("readOnly".into(), false.into());
        fields.insert("requiresApproval".into(), true.into());
    }
    fields
}
