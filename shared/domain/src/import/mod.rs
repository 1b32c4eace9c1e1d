//! Turns an OpenAPI 3 or Swagger 2.0 document, or an MCP server's tools, into action definitions.
//!
//! An operation is imported only if its request can be sent as the document describes it. Its
//! schema may end up looser than the document's, and each such loss is reported.

mod body;
mod bundle;
mod convert;
mod drift;
mod error;
mod inputs;
mod losses;
mod media;
mod merge;
mod names;
mod only;
mod openapi;
mod operation;
mod options;
mod parameter;
mod parameters;
mod path_template;
mod proposal;
mod references;
mod request_body;
mod security;
mod server;
mod shape;
mod tools;
mod tree;

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

pub use self::bundle::Bundle;
use self::convert::SchemaConverter;
pub use self::convert::lower_schema;
pub use self::drift::{KnownTools, ToolReport, ToolState, compare_tools};
use self::error::SkipReason;
use self::openapi::OpenApi;
use self::operation::OperationImporter;
pub use self::options::{Auth, ImportRequest, Options};
use self::references::References;
use self::security::Security;
use self::server::Base;
pub use self::tools::{ToolImport, take_up};
use crate::action::{Definition, Verify};
use crate::fault::Faults;
use crate::{json, sizes};

/// About what a tool takes in a list, beside its description and the schema of its input.
const TOOL_OVERHEAD: usize = 1200;
/// `$ref` lets a small document describe schemas of any size. All schemas together get this much
/// room, and eight bytes for each of the document's own.
const MAX_SCHEMA_BYTES: usize = 32 * 1024 * 1024;

/// The outcome of an import: the actions, and the operations that were left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Import {
    pub actions: Vec<Imported>,
    pub skipped: Vec<Skipped>,
}

/// An action that was made from one operation.
#[derive(Clone, Debug, PartialEq)]
pub struct Imported {
    /// Checked as on save, but for whether its secret exists.
    pub definition: Definition,
    /// The operation's path in the document, or the tool's name.
    pub path: String,
    /// Each way in which the action differs from the document.
    pub warnings: Vec<String>,
    /// A read-back that the document suggests. It is not part of the definition.
    pub proposed_verify: Option<Verify>,
}

/// An operation that was not imported, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Skipped {
    pub method: String,
    pub path: String,
    pub reason: String,
}

impl Imported {
    /// This operation as one that is not imported after all.
    pub fn skip(self, reason: String) -> Skipped {
        Skipped { method: self.definition.spec.method.to_string(), path: self.path, reason }
    }
}

impl Skipped {
    fn new(method: &str, path: &str, reason: impl Display) -> Self {
        Self { method: method.to_uppercase(), path: path.to_owned(), reason: reason.to_string() }
    }
}

impl Import {
    /// What the operator should know of the actions taken together.
    pub fn warnings(&self) -> Vec<String> {
        let size = |Imported { definition, .. }: &Imported| {
            TOOL_OVERHEAD + json::size(&(&definition.description, &definition.spec.input_schema))
        };
        let pages = self.actions.iter().map(size).sum::<usize>().div_ceil(sizes::TOOL_PAGE);
        Vec::from_iter((pages > 1).then(|| {
            format!(
                "as MCP tools these actions take about {pages} pages, and some clients read only \
                 the first; import fewer, or use the search mode"
            )
        }))
    }
}

/// Imports a document with its files. Faults name `spec` or a field of the options.
pub fn from_bundle(bundle: &Bundle, options: &Options) -> Result<Import, Faults> {
    import(bundle.references(), bundle.location(), options, usize::MAX)
}

/// Imports a parsed document. A choice of more than `max` operations is refused before any work.
pub fn from_document(document: &Value, options: &Options, max: usize) -> Result<Import, Faults> {
    import(References { root: document, neighbours: None }, None, options, max)
}

fn import(
    references: References,
    location: Option<&Url>,
    options: &Options,
    max: usize,
) -> Result<Import, Faults> {
    let api = OpenApi::new(references).map_err(|error| Faults::one("spec", error.to_string()))?;
    let names = names::assign(&api.operations);
    let chosen = options.choose(api.operations.iter().zip(names).collect())?;
    if chosen.len() > max {
        let message = format!(
            "has more operations than the maximum of {max} actions; choose some with `only`"
        );
        return Err(Faults::one("spec", message));
    }
    let max_bytes = (MAX_SCHEMA_BYTES + 8 * json::size(references.root)) / chosen.len().max(1);
    let importer = OperationImporter {
        api: &api,
        converter: SchemaConverter::new(references, max_bytes),
        security: Security::new(&api, options)?,
        options,
    };
    let mut import = Import { actions: Vec::new(), skipped: api.unresolved.clone() };
    let mut without_server = 0;
    for (operation, name) in chosen {
        let base = Base::find(&api, operation, options.base_url.as_deref(), location);
        without_server += usize::from(base.is_none());
        match base
            .ok_or(SkipReason::NoServer)
            .and_then(|base| importer.import(operation, name, base))
        {
            Ok(imported) => import.actions.push(imported),
            Err(reason) => {
                import.skipped.push(Skipped::new(operation.method, operation.path, reason))
            }
        }
    }
    if without_server > 0 && import.actions.is_empty() {
        return Err(Faults::one(
            "baseUrl",
            "is required, as the document names no absolute server URL",
        ));
    }
    Ok(import)
}
