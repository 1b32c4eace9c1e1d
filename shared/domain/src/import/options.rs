//! What the operator says beside the document.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::openapi::Operation;
use super::{bundle, only};
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::request::Credential;
use crate::rule::{boolean, by_name, list, refuse, text, word};
use crate::template::{HeaderTemplates, Parser, Part, Source, UrlTemplate, normalise};

/// Stands for the secret in a template of [`Auth`].
pub(super) const SECRET: &str = "{{secret}}";

/// The most headers, or security schemes, that an import names.
const MAX_NAMED: usize = 50;

/// An OpenAPI document to import, and how to import it.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportRequest {
    /// An OpenAPI 3 or Swagger 2.0 document: an object, or its JSON or YAML text.
    pub spec: Value,
    /// Reports what would be created, and stores nothing.
    #[schema(required = false)]
    pub dry_run: bool,
    #[serde(flatten)]
    pub options: Options,
}

/// How a document's operations become actions.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Options {
    /// Replaces the document's servers.
    pub(super) base_url: Option<String>,
    pub(super) auth: Option<Auth>,
    /// Headers for every action, in place of any parameter of the same name.
    #[schema(required = false, value_type = std::collections::BTreeMap<String, String>)]
    pub(super) headers: IndexMap<String, String>,
    /// Operations to import, each by `operationId`, action name or `METHOD /path`.
    only: Option<Vec<String>>,
    /// Every imported action waits for a person.
    #[schema(required = false)]
    pub(super) requires_approval: bool,
    /// Whether each write declares one resource mutation. True by default.
    #[schema(required = false)]
    pub(super) governed: bool,
}

/// The stored secrets that imported actions send, by default where the document asks for them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ImportAuth)]
pub struct Auth {
    /// The secret for the security scheme that most operations take.
    pub secret_name: Option<String>,
    /// Sends that secret in this header on every action, whatever the document says.
    pub header_name: Option<String>,
    /// The value around `{{secret}}`, such as `Token token={{secret}}`.
    pub value_template: Option<String>,
    /// The user name for Basic authentication. `{{secret}}` sends the secret as the user name.
    pub user: Option<String>,
    /// A secret's name for each security scheme that is named.
    #[schema(required = false, value_type = std::collections::BTreeMap<String, String>)]
    pub schemes: IndexMap<String, String>,
}

impl Read for ImportRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        let spec = fields.required("spec", |value| match value {
            Value::String(text) => bundle::read(text.as_bytes()).map_err(refuse),
            Value::Object(_) => Ok(value),
            _ => Err(refuse("must be an OpenAPI document: an object, or its JSON or YAML text")),
        });
        let dry_run = fields.optional("dryRun", boolean).unwrap_or(false);
        let options = Options::read(fields);
        Some(Self { spec: spec?, dry_run, options: options? })
    }
}

impl Read for Options {
    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self {
            base_url: fields.optional("baseUrl", base_url),
            auth: fields.optional("auth", Auth::from_value),
            headers: fields.optional("headers", headers).unwrap_or_default(),
            only: fields.optional("only", list(1..=10_000, text(1..=2048))),
            requires_approval: fields.optional("requiresApproval", boolean).unwrap_or(false),
            governed: fields.optional("governed", boolean).unwrap_or(true),
        })
    }
}

impl Options {
    /// The headers that the operator sets on every action.
    pub(super) fn fixed_header_names(&self) -> impl Iterator<Item = &str> {
        let of_auth = self.auth.iter().flat_map(|auth| &auth.header_name);
        self.headers.keys().chain(of_auth).map(String::as_str)
    }

    /// The operations that `only` names, or all of them. An entry that names none is a fault.
    pub(super) fn choose<'o, 'a>(
        &self,
        named: Vec<(&'o Operation<'a>, String)>,
    ) -> Result<Vec<(&'o Operation<'a>, String)>, Faults> {
        let names = |(operation, name): &(&Operation, String)| {
            let id = operation.id().map(str::to_owned);
            [name.clone(), operation.route()].into_iter().chain(id).collect::<Vec<_>>()
        };
        only::choose(self.only.as_deref(), named, names, |entry| {
            format!("{entry} is not an operationId, action name or `METHOD /path` in the document")
        })
    }
}

impl Read for Auth {
    fn read(fields: &mut Fields) -> Option<Self> {
        let secret_name = || word(1..=128, "_.-");
        let schemes = fields.optional("schemes", by_name(MAX_NAMED, "strings", secret_name()));
        let needs_a_secret = schemes.as_ref().is_none_or(IndexMap::is_empty)
            || fields.has("headerName")
            || fields.has("valueTemplate");
        if needs_a_secret && !fields.has("secretName") {
            fields.fault("secretName", "is required");
        }
        if fields.has("user") && (fields.has("headerName") || fields.has("valueTemplate")) {
            fields.fault(
                "user",
                "is for Basic authentication, so it cannot be given with headerName or valueTemplate",
            );
        }
        let header_name = |value| {
            let name = text(1..=100)(value)?;
            check_header(&name, "{{secret:K}}").map(|()| name)
        };
        let value_template = |value| match text(1..=1000)(value)? {
            template if template.contains(SECRET) => {
                check_header("authorization", &slot(&template, "K")).map(|()| template)
            }
            _ => Err(refuse("must hold {{secret}}, as in \"Bearer {{secret}}\"")),
        };
        let user = |value| {
            let user = text(1..=1000)(value)?;
            check_header("authorization", &slot(&user, "K")).map(|()| user)
        };
        Some(Self {
            secret_name: fields.optional("secretName", secret_name()),
            header_name: fields.optional("headerName", header_name),
            value_template: fields.optional("valueTemplate", value_template),
            user: fields.optional("user", user),
            schemes: schemes.unwrap_or_default(),
        })
    }
}

/// `template`, with the placeholder of the secret `name` in place of `{{secret}}`.
pub(super) fn slot(template: &str, name: &str) -> String {
    template.replace(SECRET, &["{{secret:", name, "}}"].concat())
}

fn headers(value: Value) -> Result<IndexMap<String, String>, Faults> {
    let headers =
        by_name(MAX_NAMED, "strings", |value| text(0..=1000)(value).map(normalise))(value)?;
    let mut faults = Faults::default();
    for (name, value) in &headers {
        faults.add_under(name, check_header(name, value).err().unwrap_or_default());
    }
    faults.or(headers)
}

/// Refuses a header that could not be on every action.
fn check_header(name: &str, template: &str) -> Result<(), Faults> {
    let mut parser = Parser::default();
    HeaderTemplates::parse(&mut parser, &[(name.to_owned(), template.to_owned())].into());
    let mut faults = Faults::default();
    parser.faults.iter().for_each(|fault| faults.add("", &fault.message));
    let is_allowed = |part: &Part| {
        matches!(
            part,
            Part::Credential(Credential::Secret(_)) | Part::Value(Source::InvocationId, _)
        )
    };
    if !parser.mentions.iter().all(|its| is_allowed(&its.part)) {
        faults.add("", "can hold no placeholder but {{secret:NAME}} and {{invocation.id}}");
    }
    faults.or(())
}

fn base_url(value: Value) -> Result<String, Faults> {
    let url = text(1..=1024)(value)?;
    let mut parser = Parser::default();
    UrlTemplate::parse(&mut parser, "", &url);
    if url.contains('?') {
        parser.faults.add("", "must not have a query, as each operation's path follows it");
    }
    parser.faults.or(url.trim_end_matches('/').to_owned())
}
