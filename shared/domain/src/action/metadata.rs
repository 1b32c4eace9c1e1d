//! How an action is published: its route, its scope, and what discovery says of it.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::destination::Reach;
use super::route::{self, Route};
use super::spec::{MAX_INLINE_TIMEOUT_SECONDS, Spec};
use crate::access::{Scope, scope_name};
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::method::Method;
use crate::path::Path;
use crate::rule::{boolean, choice, integer, label, list, object, refuse, string, text, word};
use crate::schema;

/// The namespace of actions that name no vendor.
pub const DEFAULT_VENDOR: &str = "app";
/// The scope that a caller needs, unless an action names another.
pub const DEFAULT_SCOPE: &str = Scope::ACTIONS_INVOKE.0;
const REQUIRED_OF_A_VENDOR: [&str; 7] =
    ["uri", "method", "domain", "resource", "verb", "outputSchema", "summary"];

/// How an action is published. Only what was given is kept, and discovery derives the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    /// Makes the action an extension, live only while an operator has enabled this vendor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vendor: Option<String>,
    /// The direct route, under `/api/v1/x/{vendor}/`. A `{name}` segment is an input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uri: Option<String>,
    /// How a caller reaches Writ at `uri`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verb: Option<String>,
    /// Describes the provider's reply; it is published, not enforced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// The scope that a caller needs beside `actions:invoke`. Null makes the action public.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    pub required_scope: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side_effects: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preconditions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postconditions: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience_class: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admin_aliases: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_include: Option<bool>,
    /// The dotted path at which the snapshot holds this action's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expose_to_mcp: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supports_progress: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live_content_resolution: Option<Value>,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

impl Read for Metadata {
    fn read(fields: &mut Fields) -> Option<Self> {
        let is_extension = fields.has("vendor");
        for name in REQUIRED_OF_A_VENDOR {
            if is_extension && !fields.has(name) {
                fields.fault(name, "is required of an action with a vendor");
            }
        }
        let (has_scope, has_key) = (fields.has("requiredScope"), fields.has("snapshotKey"));
        let sentences = || list(0..=50, text(1..=1000));
        let metadata = Self {
            vendor: fields.optional("vendor", vendor_name),
            uri: fields.optional("uri", route::uri),
            method: fields.optional("method", choice),
            domain: fields.optional("domain", word(1..=100, "_-.")),
            resource: fields.optional("resource", word(1..=100, "_-.")),
            verb: fields.optional("verb", word(1..=100, "_-.")),
            output_schema: fields.optional("outputSchema", object),
            required_scope: fields.nullable("requiredScope", scope_name()),
            summary: fields.optional("summary", text(1..=1000)),
            side_effects: fields.optional("sideEffects", sentences()),
            preconditions: fields.optional("preconditions", sentences()),
            postconditions: fields.optional("postconditions", sentences()),
            audience_class: fields.optional("audienceClass", integer(0..=u32::MAX)),
            admin_aliases: fields.optional("adminAliases", list(0..=50, label(1..=200))),
            snapshot_include: fields.optional("snapshotInclude", boolean),
            snapshot_key: fields.optional("snapshotKey", snapshot_key),
            expose_to_mcp: fields.optional("exposeToMcp", boolean),
            supports_progress: fields.optional("supportsProgress", boolean),
            live_content_resolution: fields.optional("liveContentResolution", collection),
        };
        if is_extension && !has_scope && metadata.required_scope.is_none() {
            fields.fault(
                "requiredScope",
                "is required of an action with a vendor; null makes the action public",
            );
        }
        if is_extension && metadata.output_schema.as_ref().is_some_and(is_empty) {
            fields.fault("outputSchema", "must not be empty for an action with a vendor");
        }
        if metadata.snapshot_include == Some(true) && !has_key {
            fields.fault("snapshotKey", "is required when snapshotInclude is true");
        }
        if is_extension == metadata.vendor.is_some() {
            metadata.check_namespace(fields);
        }
        Some(metadata)
    }
}

impl Metadata {
    /// `domain_resource_verb`, for an extension that gives no name.
    pub(super) fn derived_name(&self) -> Option<String> {
        let (domain, resource, verb) =
            (self.domain.as_ref()?, self.resource.as_ref()?, self.verb.as_ref()?);
        Some(format!("{domain}_{resource}_{verb}").replace('.', "_"))
    }

    fn check_namespace(&self, fields: &mut Fields) {
        let vendor = self.vendor.as_deref().unwrap_or(DEFAULT_VENDOR);
        let prefix = route::prefix(vendor);
        if self.uri.as_ref().is_some_and(|uri| !uri.starts_with(&prefix)) {
            fields.fault("uri", format!("must start with {prefix}, the namespace of its vendor"));
        }
        let prefix = format!("x.{vendor}.");
        if let Some(domain) = &self.domain
            && (self.vendor.is_some() || domain.starts_with("x."))
            && domain.strip_prefix(&prefix).is_none_or(str::is_empty)
        {
            fields.fault("domain", format!("must start with {prefix} followed by a name"));
        }
    }

    pub(super) fn check_against(&self, spec: &Spec, reach: Reach, faults: &mut Faults) {
        let schema_is_faulty = faults.iter().any(|fault| fault.path.starts_with("inputSchema"));
        if self.vendor.is_some()
            && !schema_is_faulty
            && spec.input_schema.as_ref().is_none_or(is_empty)
        {
            faults.add(
                "inputSchema",
                "is required, and must not be empty, for an action with a vendor",
            );
        }
        if self.method == Some(Method::Get) && !spec.is_read() {
            faults.add(
                "metadata.method",
                "a write cannot be published as GET; use POST, PATCH or DELETE",
            );
        }
        if let Some((uri, schema)) = self.uri.as_ref().zip(spec.input_schema.as_ref()) {
            for name in Route::new(Method::Get, uri).params() {
                if !schema::can_supply(schema, &[name.to_owned()]) {
                    faults.add(
                        "metadata.uri",
                        format!("{{{name}}} is not a property of inputSchema"),
                    );
                }
            }
        }
        if spec.is_long()
            && (self.required_scope == Some(None) || self.snapshot_include == Some(true))
        {
            let message = format!(
                "must be at most {MAX_INLINE_TIMEOUT_SECONDS} for a public action or one in the snapshot, whose caller cannot come back for the result"
            );
            faults.add("timeoutSeconds", message);
        }
        let is_guarded = spec.governed || spec.requires_approval || spec.require_end_user;
        let is_harmless =
            spec.method == Method::Get && !is_guarded && reach == Reach::FixedAndAnonymous;
        if self.required_scope == Some(None) && !is_harmless {
            faults.add(
                "metadata.requiredScope",
                "null makes the action public, which is only for a GET with a literal host and no \
                 credential, declaration, approval or end user",
            );
        }
    }
}

/// The rule for a vendor's name.
pub fn vendor_name(value: Value) -> Result<String, Faults> {
    let fits = |name: &String| {
        name.starts_with(|c: char| c.is_ascii_lowercase()) && *name == name.to_ascii_lowercase()
    };
    match word(1..=64, "_")(value).ok().filter(fits) {
        Some(name) if name == DEFAULT_VENDOR => {
            Err(refuse("app is the namespace of actions without a vendor; choose another name"))
        }
        name => {
            name.ok_or_else(|| refuse("must match ^[a-z][a-z0-9_]*$, in at most 64 characters"))
        }
    }
}

fn snapshot_key(value: Value) -> Result<String, Faults> {
    let key = string(value)?;
    Path::parse(&key).map_err(refuse)?;
    Ok(key)
}

fn collection(value: Value) -> Result<Value, Faults> {
    if value.is_array() || value.is_object() {
        Ok(value)
    } else {
        Err(refuse("must be a list or an object"))
    }
}

fn is_empty(schema: &Value) -> bool {
    schema.as_object().is_some_and(|keywords| keywords.is_empty())
}
