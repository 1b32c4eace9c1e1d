//! An MCP server: where it is, and the credentials that Writ shows it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::definition::Definition;
use super::destination::CredentialUse;
use super::program::Program;
use super::spec::Spec;
use super::tool::{refuse_programs, server_name};
use crate::fault::{Faults, join};
use crate::fields::{Fields, Read};
use crate::secret_use::SecretUse;
use crate::template::{HeaderTemplates, Parser, Part, UrlTemplate, rules};

/// The headers that a session writes.
const SET_BY_WRIT: [&str; 6] =
    ["accept", "content-type", "mcp-method", "mcp-name", "mcp-protocol-version", "mcp-session-id"];

/// A server whose tools actions may call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = McpServer)]
pub struct Server {
    /// What actions give as `mcp.server`. Up to 32 letters, digits, `_` and `-`.
    pub name: String,
    /// Its Streamable HTTP endpoint.
    pub url: String,
    /// Header values, with placeholders such as `{{secret:NAME}}` and `{{connection:ID}}`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = std::collections::BTreeMap<String, String>)]
    pub headers: IndexMap<String, String>,
}

impl Read for Server {
    fn read(fields: &mut Fields) -> Option<Self> {
        let name = fields.required("name", server_name);
        let has_program = fields.has("command");
        refuse_programs(fields);
        let url = match has_program {
            true => fields.optional("url", rules::url),
            false => fields.required("url", rules::url),
        };
        let headers = fields.optional("headers", rules::headers).unwrap_or_default();
        fields.faults().merge(check_templates(url.as_deref(), &headers));
        let server = Self { name: name?, url: url?, headers };
        if fields.faults().is_empty() {
            for fault in server.as_action().err().unwrap_or_default().iter() {
                fields.fault(own_field(&fault.path), &fault.message);
            }
        }
        Some(server)
    }
}

/// Checks a server's URL and headers. A session serves many calls, so they cannot hold input.
fn check_templates(url: Option<&str>, headers: &IndexMap<String, String>) -> Faults {
    let mut parser = Parser::default();
    url.and_then(|url| UrlTemplate::parse(&mut parser, "url", url));
    HeaderTemplates::parse(&mut parser, headers);
    for mention in parser.mentions.iter().filter(|its| matches!(its.part, Part::Value(..))) {
        parser
            .faults
            .add(&mention.field, "can hold placeholders only for secrets and connected accounts");
    }
    for name in headers.keys().filter(|name| SET_BY_WRIT.contains(&&*name.to_ascii_lowercase())) {
        parser.faults.add(join("headers", name), "is set by Writ; leave it out");
    }
    parser.faults
}

/// A server's name for one of an action's fields.
fn own_field(field: &str) -> &str {
    if field == "urlTemplate" { "url" } else { field }
}

impl Server {
    /// Reads the body of a request for the server `name`. The body may repeat the name.
    pub fn named(name: &str, mut body: Value) -> Result<Self, Faults> {
        if let Some(members) = body.as_object_mut()
            && members.insert("name".into(), name.into()).is_some_and(|given| given != name)
        {
            return Err(Faults::one("name", "must be the name in the path, or be left out"));
        }
        Self::from_value(body)
    }

    /// A stand-in action with only the server's URL and headers, for checking and compiling those.
    pub fn as_action(&self) -> Result<Definition, Faults> {
        let tool = json!({"server": self.name, "tool": "any"});
        let Self { url, headers, .. } = self;
        Definition::parse(json!({"name": "a", "mcp": tool, "urlTemplate": url, "headers": headers}))
    }

    /// Where its secrets go.
    pub fn secret_uses(&self) -> Vec<SecretUse> {
        self.as_action()
            .map(|action| action.spec.uses(&Default::default()).secrets)
            .unwrap_or_default()
    }

    /// Each use of a credential, with the field that makes it.
    pub(crate) fn credential_uses(&self) -> Vec<(String, CredentialUse)> {
        let uses =
            self.as_action().and_then(|mut action| self.bind(&mut action.spec)).unwrap_or_default();
        uses.into_iter().map(|(field, used)| (own_field(&field).to_owned(), used)).collect()
    }

    /// Refuses an action that brings a URL or headers of its own. The server's may be sent back, as
    /// in a definition that was read from Writ.
    pub(crate) fn check_given(&self, spec: &Spec) -> Result<(), Faults> {
        let mut faults = Faults::default();
        for (field, differs) in [
            ("urlTemplate", !spec.url_template.is_empty() && spec.url_template != self.url),
            ("headers", spec.headers.as_ref().is_some_and(|given| *given != self.headers)),
        ] {
            if differs {
                faults.add(field, format!("comes from the server {}; leave it out", self.name));
            }
        }
        faults.or(())
    }

    /// Gives an action this server's URL and headers, and says how it then uses credentials. Each
    /// version keeps its own copy, so what was approved, shown or read back never moves with the server.
    pub(crate) fn bind(&self, spec: &mut Spec) -> Result<Vec<(String, CredentialUse)>, Faults> {
        spec.url_template.clone_from(&self.url);
        spec.headers = Some(self.headers.clone()).filter(|headers| !headers.is_empty());
        let (mut uses, mut faults) = (Vec::new(), Faults::default());
        Program::check(spec, &mut uses, &mut faults);
        faults.or(uses)
    }
}
