//! The route that declares actions from an OpenAPI document, or from an MCP server's tools.

use writ_domain::action::{Method, Verify};
use writ_domain::import::{Import, ImportRequest, Imported, Skipped, ToolImport};
use writ_domain::sizes;
use writ_engine::changes::ImportReport;

use super::prelude::*;

pub fn api() -> Router<AdminServices> {
    Router::new().routes(routes!(import_actions))
}

/// What to import.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum ImportSource {
    Document(Box<ImportRequest>),
    Server(ToolImport),
}

#[derive(Serialize, ToSchema)]
struct ImportView {
    created: Vec<ImportedView>,
    /// The actions that took up a change to their tool.
    updated: Vec<ImportedView>,
    skipped: Vec<Skipped>,
    /// What to know of the created actions taken together.
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ImportedView {
    name: String,
    method: Method,
    /// The operation's path, or the tool's name.
    path: String,
    /// Each way in which the action differs from the document.
    warnings: Vec<String>,
    /// A read-back to review, and then add as `verify`.
    proposed_verify: Option<Verify>,
}

impl From<Imported> for ImportedView {
    fn from(Imported { definition, path, warnings, proposed_verify }: Imported) -> Self {
        Self {
            name: definition.name,
            method: definition.spec.method,
            path,
            warnings,
            proposed_verify,
        }
    }
}

/// Declares an action for each operation of an OpenAPI document, or each tool of a `server`, that
/// is not imported yet.
///
/// Requires `actions:write`, and `secrets:read` with `auth`.
#[utoipa::path(post, path = "/actions/import", request_body = ImportSource, responses((status = OK, body = Success<ImportView>)))]
async fn import_actions(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::WriteActions>, { sizes::IMPORT_REQUEST }>,
) -> Result<Response> {
    let read = || match body.get("server") {
        Some(_) => ToolImport::from_value(body).map(ImportSource::Server),
        None => {
            ImportRequest::from_value(body).map(|request| ImportSource::Document(request.into()))
        }
    };
    let ImportReport { import, updated } = match offload(HEAVY, read).await? {
        ImportSource::Document(request) => admin.importer.import(&caller, *request).await?,
        ImportSource::Server(request) => admin.importer.import_tools(&caller, request).await?,
    };
    let warnings = offload(HEAVY, || import.warnings()).await;
    let Import { actions, skipped } = import;
    let [created, updated] =
        [actions, updated].map(|all| all.into_iter().map(Into::into).collect());
    Ok(ok(ImportView { created, updated, skipped, warnings }))
}
