//! The fields of an action that its versions record.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::auth::Auth;
use super::check::{self, Check};
use super::select;
use super::tool::{self, ToolSpec};
use super::verify::Verify;
use crate::adapter::AdapterSpec;
use crate::approval::read_lifetime;
use crate::fields::{Fields, Read};
use crate::impact::{Impact, ImpactDeclaration};
use crate::lookup::{LookupSpec, read_specs};
use crate::mask::ActionMask;
use crate::method::Method;
use crate::rule::{boolean, choice, integer};
use crate::template::rules;
use crate::{json, schema};

/// The longest time-out that an action may have.
pub const MAX_TIMEOUT_SECONDS: u16 = 300;
/// The longest time-out that fits in a caller's request.
pub(super) const MAX_INLINE_TIMEOUT_SECONDS: u16 = 20;
const MAX_DATA_TTL_SECONDS: u32 = 10 * 365 * 24 * 60 * 60;
const SUPPLIED_BY_ADAPTERS: [&str; 5] =
    ["urlTemplate", "headers", "auth", "bodyTemplate", "governed"];
pub(super) const DECLARATIONS: [&str; 4] = ["impact", "verify", "failWhen", "successWhen"];

/// The fields of an action that its versions record. Changing any of them makes a new version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// How Writ reaches the provider. POST by default.
    #[schema(required = false)]
    pub method: Method,
    /// The provider's URL, with placeholders such as `{{input.id}}`. Required without `adapter` or `mcp`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url_template: String,
    /// Builds the request, and supplies `method`, `inputSchema` and the declarations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<AdapterSpec>,
    /// The tool of an MCP server that it calls. The input, or `bodyTemplate`, is the tool's arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcp: Option<Box<ToolSpec>>,
    /// Header values, with placeholders such as `{{secret:NAME}}`.
    #[schema(value_type = Option<std::collections::BTreeMap<String, String>>)]
    pub headers: Option<IndexMap<String, String>>,
    /// Basic authentication or an AWS signature, in place of an `Authorization` header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<Box<Auth>>,
    /// An object, a list, one placeholder, or `""` for no body. Without it the input is the body.
    pub body_template: Option<Value>,
    /// A JSON Schema for the input. Without it any object is accepted.
    pub input_schema: Option<Value>,
    /// Every call waits for a person.
    #[schema(required = false)]
    pub requires_approval: bool,
    /// How long a call may wait for approval. A day by default.
    #[schema(required = false)]
    pub approval_ttl_seconds: u32,
    /// 1 to 300; 15 by default. Past 20, a worker sends the call.
    #[schema(required = false)]
    pub timeout_seconds: u16,
    /// A POST that only reads is treated as a GET is.
    #[schema(required = false)]
    pub read_only: bool,
    /// A call that names no end user is refused.
    #[schema(required = false)]
    pub require_end_user: bool,
    /// Dotted paths: only these parts of a successful JSON reply are returned and stored.
    pub select: Option<Vec<String>>,
    /// The personal data that only the provider gets. Everyone else, and the record, gets a mask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<Box<ActionMask>>,
    /// How long after a call ends its input and reply are erased. By default they last as long as its record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data_ttl_seconds: Option<u32>,
    /// Up to four reads that Writ makes before deciding. Rules see their outputs as `lookup.NAME`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, LookupSpec>)]
    pub lookups: IndexMap<String, LookupSpec>,
    pub impact: Option<ImpactDeclaration>,
    pub verify: Option<Verify>,
    /// A 2xx reply for which any of these holds is a failure.
    pub fail_when: Option<Vec<Check>>,
    /// A 2xx reply for which one of these does not hold leaves the outcome unknown.
    pub success_when: Option<Vec<Check>>,
    /// Whether calls are graded and receipted. Any declaration makes it true.
    #[schema(required = false)]
    pub governed: bool,
    /// Present when `governed: true` came before the declarations, and so outlasts them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub always_governed: bool,
}

impl Spec {
    /// Whether its calls are graded and get receipts.
    pub fn is_governed(&self) -> bool {
        self.governed
    }

    /// Whether its calls only read.
    pub fn is_read(&self) -> bool {
        self.method == Method::Get || self.read_only
    }

    /// How long Writ waits for the provider's reply.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.into())
    }

    /// Whether its calls may outlast a request, and so are sent by a worker.
    pub fn is_long(&self) -> bool {
        self.timeout_seconds > MAX_INLINE_TIMEOUT_SECONDS
    }

    /// How long a call may wait for approval.
    pub fn approval_ttl(&self) -> Duration {
        Duration::from_secs(self.approval_ttl_seconds.into())
    }

    /// What a caller is told that a call changes: the declaration, or the adapter's account of it.
    pub fn outlined_impact(&self) -> Option<ImpactDeclaration> {
        match &self.adapter {
            Some(adapter) => Some(adapter.configured().ok()?.1.outline()),
            None => self.impact.clone(),
        }
    }

    /// Each dimension and unit in which a call counts. The amounts mean nothing.
    pub fn measures(&self) -> Vec<Impact> {
        match &self.adapter {
            Some(adapter) => {
                adapter.configured().map(|(_, its)| its.impact(&Value::Null)).unwrap_or_default()
            }
            None => self.impact.iter().map(|declared| declared.measured(None)).collect(),
        }
    }

    pub(super) fn has_declaration(&self) -> bool {
        self.adapter.is_some()
            || self.impact.is_some()
            || self.verify.is_some()
            || self.fail_when.is_some()
            || self.success_when.is_some()
    }

    /// Reads the fields. A faulty one takes its default, so that the rules across fields can still be checked.
    pub(super) fn read(fields: &mut Fields, default_method: Method) -> Self {
        let checks = |fields: &mut Fields, name| {
            fields.optional(name, check::list).filter(|checks| !checks.is_empty())
        };
        let (has_adapter, has_method) = (fields.has("adapter"), fields.has("method"));
        for name in SUPPLIED_BY_ADAPTERS.into_iter().chain(DECLARATIONS) {
            if has_adapter && fields.has(name) {
                fields.fault(name, "cannot be given beside adapter, which supplies it");
            }
        }
        tool::refuse_programs(fields);
        let url_template = if has_adapter || fields.has("mcp") {
            fields.optional("urlTemplate", rules::url)
        } else {
            fields.required("urlTemplate", rules::url)
        };
        let mut spec = Self {
            method: fields.optional("method", choice).unwrap_or(default_method),
            url_template: url_template.unwrap_or_default(),
            adapter: fields.optional("adapter", AdapterSpec::from_value),
            mcp: fields.optional("mcp", ToolSpec::from_value).map(Box::new),
            headers: fields
                .optional("headers", rules::headers)
                .filter(|headers| !headers.is_empty()),
            auth: fields.optional("auth", Auth::from_value).map(Box::new),
            body_template: fields.optional("bodyTemplate", rules::body),
            input_schema: fields.optional("inputSchema", schema::read),
            requires_approval: fields.optional("requiresApproval", boolean).unwrap_or(false),
            approval_ttl_seconds: read_lifetime(fields, "approvalTtlSeconds"),
            timeout_seconds: fields
                .optional("timeoutSeconds", integer(1..=MAX_TIMEOUT_SECONDS))
                .unwrap_or(15),
            read_only: fields.optional("readOnly", boolean).unwrap_or(false),
            require_end_user: fields.optional("requireEndUser", boolean).unwrap_or(false),
            select: fields.optional("select", select::paths),
            mask: fields.optional("mask", ActionMask::from_value).map(Box::new),
            data_ttl_seconds: fields.optional("dataTtlSeconds", integer(1..=MAX_DATA_TTL_SECONDS)),
            lookups: fields.optional("lookups", read_specs).unwrap_or_default(),
            impact: fields.optional("impact", ImpactDeclaration::from_value),
            verify: fields.optional("verify", Verify::from_value),
            fail_when: checks(fields, "failWhen"),
            success_when: checks(fields, "successWhen"),
            governed: false,
            always_governed: false,
        };
        spec.take_from_adapter(has_method, fields);
        spec.check_tool(fields);
        if let Some((mask, schema)) = spec.mask.as_ref().zip(spec.input_schema.as_ref()) {
            fields.faults().add_under("mask", mask.check_against(schema));
        }
        spec.read_governed(fields);
        if spec.read_only && spec.governed {
            fields.fault("readOnly", "cannot be set on a governed action; remove its declarations");
        }
        if spec.read_only && !matches!(spec.method, Method::Get | Method::Post) {
            fields
                .fault("readOnly", format!("is for a POST that only reads, not a {}", spec.method));
        }
        spec
    }

    /// Takes the method and input schema from the adapter. The author may repeat them unchanged, as
    /// a definition that was read from Writ does.
    fn take_from_adapter(&mut self, has_method: bool, fields: &mut Fields) {
        let Some(Ok((kind, adapter))) = self.adapter.as_ref().map(AdapterSpec::configured) else {
            return;
        };
        if has_method && self.method != kind.method {
            fields.fault("method", format!("is {} for this adapter; leave it out", kind.method));
        }
        let schema = adapter.input_schema();
        if self.input_schema.as_ref().is_some_and(|given| !json::equal(given, &schema)) {
            fields.fault(
                "inputSchema",
                "is the adapter's own; leave it out, and narrow the input with a policy",
            );
        }
        (self.method, self.input_schema) = (kind.method, Some(schema));
    }

    fn check_tool(&self, fields: &mut Fields) {
        let read_tool = self.verify.as_ref().map(|verify| verify.tool.as_ref());
        let Some(own) = &self.mcp else {
            if read_tool.flatten().is_some() {
                fields.fault("verify.tool", "is only for an action with mcp");
            }
            return;
        };
        let has_adapter = self.adapter.is_some();
        for (field, is_faulty, message) in [
            ("mcp", has_adapter, "cannot be given beside adapter"),
            (
                "method",
                !has_adapter && self.method != Method::Post,
                "is POST for a tool; leave it out, and set readOnly for a read",
            ),
            (
                "auth",
                self.auth.is_some(),
                "cannot be given beside mcp, whose server has the credentials",
            ),
            (
                "bodyTemplate",
                self.body_template.as_ref().is_some_and(Value::is_array),
                "is the tool's arguments, so it cannot be a list",
            ),
            (
                "verify.tool",
                read_tool == Some(None),
                "is required in place of url, since the action has mcp",
            ),
            (
                "verify.tool",
                read_tool == Some(Some(&own.tool)),
                "would repeat the write; name a tool that only reads",
            ),
        ] {
            if is_faulty {
                fields.fault(field, message);
            }
        }
    }

    fn read_governed(&mut self, fields: &mut Fields) {
        let asked = fields.optional("governed", boolean);
        let always = fields.optional("alwaysGoverned", boolean).unwrap_or(false);
        let declared = self.has_declaration();
        self.governed = declared || always || asked == Some(true);
        self.always_governed = declared && always;
        if self.governed && asked == Some(false) {
            fields.fault(
                "governed",
                "cannot be false beside impact, verify, failWhen or successWhen",
            );
        }
    }
}
