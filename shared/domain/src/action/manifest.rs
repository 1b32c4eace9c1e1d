//! What discovery publishes of an action. Of its URL, headers and body it shows only the names of
//! the inputs that they take.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::route::{self, Route};
use super::{DEFAULT_SCOPE, DEFAULT_VENDOR, Definition};
use crate::adapter::AdapterSpec;
use crate::digest::Digest;
use crate::impact::ImpactDeclaration;
use crate::method::Method;

/// The longest name that leaves room for the prefix which clients put before a tool's name.
pub const MAX_PORTABLE_NAME_LENGTH: usize = 48;
const MAX_TOOL_NAME_LENGTH: usize = 64;
const HASH_LENGTH: usize = 10;

/// What discovery publishes about one action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManifestEntry {
    pub name: String,
    /// The action's name as an MCP tool.
    pub tool_name: String,
    pub uri: String,
    pub method: Method,
    pub domain: String,
    pub resource: String,
    pub verb: String,
    pub input_schema: Value,
    pub output_schema: Value,
    /// Null for a public action.
    pub required_scope: Option<String>,
    pub summary: String,
    pub side_effects: Vec<String>,
    pub preconditions: Vec<String>,
    pub postconditions: Vec<String>,
    pub audience_class: u32,
    pub admin_aliases: Vec<String>,
    pub snapshot_include: bool,
    pub snapshot_key: Option<String>,
    pub expose_to_mcp: bool,
    pub supports_progress: bool,
    pub live_content_resolution: Value,
}

impl Definition {
    /// `None` for a public action.
    pub fn required_scope(&self) -> Option<&str> {
        let given = self.metadata.as_ref().and_then(|metadata| metadata.required_scope.as_ref());
        given.map_or(Some(DEFAULT_SCOPE), Option::as_deref)
    }

    /// The vendor whose extension it is, if it is one.
    pub fn vendor(&self) -> Option<&str> {
        self.metadata.as_ref()?.vendor.as_deref()
    }

    /// The direct route at which it is called.
    pub fn route(&self) -> Route {
        Route::new(self.published_method(), &self.uri())
    }

    /// Whether it is offered as an MCP tool.
    pub fn is_exposed_to_mcp(&self) -> bool {
        self.metadata.as_ref().and_then(|metadata| metadata.expose_to_mcp).unwrap_or(true)
    }

    /// Whether its metadata says that calls report progress.
    pub fn supports_progress(&self) -> bool {
        self.metadata.as_ref().and_then(|metadata| metadata.supports_progress).unwrap_or(false)
    }

    /// Where the snapshot holds this action's output, if it is an ungated GET that asks for a place.
    pub fn snapshot_placement(&self) -> Option<&str> {
        let metadata = self.metadata.as_ref()?;
        let is_get = self.spec.method == Method::Get && self.published_method() == Method::Get;
        let included =
            metadata.snapshot_include == Some(true) && is_get && !self.spec.requires_approval;
        metadata.snapshot_key.as_deref().filter(|_| included)
    }

    /// `streams` says whether this deployment's transport can carry progress.
    pub fn manifest_entry(&self, streams: bool) -> ManifestEntry {
        let given = self.metadata.clone().unwrap_or_default();

        ManifestEntry {
            name: self.name.clone(),
            tool_name: tool_name(&self.name),
            uri: self.uri(),
            method: self.published_method(),
            domain: given.domain.unwrap_or_else(|| format!("x.{DEFAULT_VENDOR}.actions")),
            resource: given.resource.unwrap_or_else(|| self.name.clone()),
            verb: given.verb.unwrap_or_else(|| self.spec.method.to_string().to_lowercase()),
            input_schema: self.spec.published_input_schema(),
            output_schema: given.output_schema.unwrap_or_else(|| Map::new().into()),
            required_scope: self.required_scope().map(str::to_owned),
            summary: given
                .summary
                .or_else(|| self.description.clone())
                .unwrap_or_else(|| self.name.clone()),
            side_effects: given.side_effects.unwrap_or_else(|| self.derived_side_effects()),
            preconditions: given.preconditions.unwrap_or_default(),
            postconditions: given.postconditions.unwrap_or_default(),
            audience_class: given.audience_class.unwrap_or(2),
            admin_aliases: given.admin_aliases.unwrap_or_default(),
            snapshot_include: given.snapshot_include.unwrap_or(false),
            snapshot_key: given.snapshot_key,
            expose_to_mcp: self.is_exposed_to_mcp(),
            supports_progress: streams && self.supports_progress(),
            live_content_resolution: given
                .live_content_resolution
                .unwrap_or(Value::Array(Vec::new())),
        }
    }

    fn uri(&self) -> String {
        let given = self.metadata.as_ref().and_then(|metadata| metadata.uri.clone());
        given.unwrap_or_else(|| route::prefix(DEFAULT_VENDOR) + &self.name)
    }

    fn published_method(&self) -> Method {
        let derived = if self.spec.method == Method::Get { Method::Get } else { Method::Post };
        self.metadata.as_ref().and_then(|metadata| metadata.method).unwrap_or(derived)
    }

    fn derived_side_effects(&self) -> Vec<String> {
        if self.vendor().is_some() {
            return Vec::new();
        }
        if let Some(Ok((kind, adapter))) = self.spec.adapter.as_ref().map(AdapterSpec::configured) {
            return [kind.side_effect.to_owned()].into_iter().chain(adapter.units()).collect();
        }
        let write = match self.spec.method {
            _ if self.spec.is_read() => None,
            Method::Delete => Some("Deletes data at the provider."),
            Method::Post => Some("Creates or changes data at the provider."),
            _ => Some("Changes data at the provider."),
        };
        let impact = self.spec.impact.as_ref().map(ImpactDeclaration::describe);
        write.map(str::to_owned).into_iter().chain(impact).collect()
    }
}

/// `name` where model APIs take it as a tool's name, else a shortened form that depends only on it.
pub fn tool_name(name: &str) -> String {
    let lead = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "a_" };
    if lead.is_empty() && name.len() <= MAX_TOOL_NAME_LENGTH {
        return name.to_owned();
    }
    let kept = MAX_TOOL_NAME_LENGTH - lead.len() - HASH_LENGTH - 1;
    format!("{lead}{name:.kept$}_{:.HASH_LENGTH$}", Digest::of(name).as_str())
}
