//! The `mcp` field of an action: which tool of which server it calls.

use http::HeaderName;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::rule::{self, refuse};

const MAX_PARAM_HEADERS: usize = 32;

/// A tool of an MCP server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToolSpec {
    /// The name of a declared server, which supplies `urlTemplate` and `headers`.
    pub server: String,
    /// The tool's name at that server.
    pub tool: String,
    /// The arguments that the server also wants as `Mcp-Param-NAME` headers: a JSON pointer by NAME.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub param_headers: IndexMap<String, String>,
    /// The digest of the tool as it was imported, by which a later change to it is noticed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Read for ToolSpec {
    fn read(fields: &mut Fields) -> Option<Self> {
        refuse_programs(fields);
        let server = fields.required("server", server_name);
        let tool = fields.required("tool", tool_name);
        let param_headers = fields.optional("paramHeaders", param_headers).unwrap_or_default();
        let digest = fields.optional("digest", rule::word(1..=64, "_-"));
        Some(Self { server: server?, tool: tool?, param_headers, digest })
    }
}

/// The rule for a server's name.
pub fn server_name(value: Value) -> Result<String, Faults> {
    rule::word(1..=32, "_-")(value)
}

/// The rule for a tool's name at its server.
pub(super) fn tool_name(value: Value) -> Result<String, Faults> {
    rule::label(1..=256)(value)
}

/// Refuses the fields with which other MCP clients start a stdio server.
pub(super) fn refuse_programs(fields: &mut Fields) {
    const ADVICE: &str = "Writ starts no program, since it would run beside Writ's keys; run the \
                          server behind a stdio-to-HTTP bridge such as mcp-proxy, and give that url";
    if fields.has("command") {
        fields.optional("command", |_| Err::<(), _>(refuse(ADVICE)));
        for name in ["args", "env", "cwd"] {
            fields.optional(name, rule::any);
        }
    }
}

/// The header that mirrors the argument which a tool's schema marks with `name`.
pub(super) fn param_header(name: &str) -> Option<HeaderName> {
    HeaderName::try_from(format!("mcp-param-{name}")).ok().filter(|_| !name.is_empty())
}

fn param_headers(value: Value) -> Result<IndexMap<String, String>, Faults> {
    let members = rule::by_name(MAX_PARAM_HEADERS, "names", rule::any)(value)?;
    let (mut headers, mut faults) = (IndexMap::<String, String>::new(), Faults::default());
    for (name, pointer) in members {
        match pointer.as_str().filter(|pointer| pointer.starts_with('/')) {
            _ if param_header(&name).is_none() => faults.add(name, "is not a header name"),
            _ if headers.keys().any(|other| other.eq_ignore_ascii_case(&name)) => {
                faults.add(name, "is given twice; header names ignore case")
            }
            None => faults.add(name, "must be a JSON pointer to an argument, such as /region"),
            Some(pointer) => headers.extend([(name, pointer.to_owned())]),
        }
    }
    faults.or(headers)
}
