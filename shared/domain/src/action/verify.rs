//! An action's `verify`, as an operator writes it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::check::{self, Check};
use super::tool::tool_name;
use crate::fields::{Fields, Read};
use crate::method::Method;
use crate::rule::{boolean, integer, refuse};
use crate::template::{Parser, UrlTemplate, rules};

/// A read that shows whether a write took effect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// GET by default, or POST for one that only reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<Method>,
    /// On the action's own host. It may use `{{response.name}}`. Required without `tool`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub url: String,
    /// For an action with `mcp`: a tool of the same server that only reads, in place of `method`, `url` and `status`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Laid over the headers that it takes from the write.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: IndexMap<String, String>,
    /// The body of a POST, or a tool's arguments. Without it there is none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_template: Option<Value>,
    /// The status that the read-back must answer with. Required without `tool`.
    #[serde(default, skip_serializing_if = "is_unset")]
    pub status: u16,
    /// Up to 10 checks, all of which must hold.
    #[serde(rename = "match", default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// A write that the provider accepted has failed after all if any of these holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fail_when: Vec<Check>,
    /// Whether the reply that settles the call takes the place of the write's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output: bool,
    /// How long to wait before the first read-back, up to 900.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay_seconds: Option<u16>,
}

impl Verify {
    /// Whether it is sent as a POST. Writ has only the operator's word that such a request just reads.
    pub(super) fn posts(&self) -> bool {
        self.method == Some(Method::Post) || self.tool.is_some()
    }
}

fn is_unset(status: &u16) -> bool {
    *status == 0
}

impl Read for Verify {
    fn read(fields: &mut Fields) -> Option<Self> {
        let has_tool = fields.has("tool");
        let tool = fields.optional("tool", tool_name);
        for name in ["method", "url", "status"] {
            match (has_tool, fields.has(name)) {
                (true, true) => fields.fault(name, "cannot be given beside tool"),
                (false, false) if name != "method" => fields.fault(name, "is required"),
                _ => {}
            }
        }
        let method = fields.optional("method", |value: Value| match value.as_str() {
            Some("GET") => Ok(None),
            Some("POST") => Ok(Some(Method::Post)),
            _ => Err(refuse("must be GET, or POST for one that only reads")),
        });
        let url = fields.optional("url", |value| {
            let (url, mut parser) = (rules::url(value)?, Parser::default());
            UrlTemplate::parse(&mut parser, "", &url);
            parser.faults.or(url)
        });
        let headers = fields.optional("headers", rules::headers).unwrap_or_default();
        let body_template = fields.optional("bodyTemplate", rules::body);
        let status = fields.optional("status", integer(200..=599));
        let checks = fields.optional("match", check::list).unwrap_or_default();
        let fail_when = fields.optional("failWhen", check::list).unwrap_or_default();
        let output = fields.optional("output", boolean).unwrap_or(false);
        let delay_seconds =
            fields.optional("delaySeconds", integer(0..=900)).filter(|delay| *delay > 0);
        Some(Self {
            method: method.flatten(),
            url: url.unwrap_or_default(),
            tool,
            headers,
            body_template,
            status: status.unwrap_or_default(),
            checks,
            fail_when,
            output,
            delay_seconds,
        })
    }
}
