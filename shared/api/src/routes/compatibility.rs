//! The route that says what a client may rely on.

use serde_json::Value;
use serde_json::value::RawValue;
use writ_domain::id::VersionId;
use writ_domain::sizes;
use writ_engine::catalog::Manifest;
use writ_engine::identity::Caller;

use super::prelude::*;

use crate::http::success::{Pagination, paginated};
use crate::versions::{API_PREFIXES, MCP_VERSIONS};

pub fn api() -> Router<ManifestServices> {
    Router::new().routes(routes!(compatibility))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Compatibility {
    /// Writ's version.
    version: &'static str,
    api_versions: Vec<&'static str>,
    mcp_versions: Vec<&'static str>,
    /// The revision of the environment's configuration.
    revision: u64,
    #[schema(value_type = Vec<ActionContract>)]
    actions: Vec<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ActionContract<'a> {
    name: &'a str,
    tool_name: &'a str,
    version: u32,
    version_id: VersionId,
    output_schema: &'a Value,
    /// Where the snapshot holds its output. Null for an action that the snapshot does not call.
    snapshot_key: Option<&'a str>,
    live_content_resolution: &'a Value,
}

impl Compatibility {
    pub async fn page(
        caller: &Caller,
        from: Cursor,
        bytes: usize,
    ) -> Result<(Self, Option<Pagination>)> {
        let manifest = Manifest::of(caller).await?;
        let contracts = manifest.actions().map(|(action, entry)| ActionContract {
            name: &entry.name,
            tool_name: &entry.tool_name,
            version: action.version,
            version_id: action.version_id,
            output_schema: &entry.output_schema,
            snapshot_key: action.definition.snapshot_placement(),
            live_content_resolution: &entry.live_content_resolution,
        });
        let (actions, pagination) = from.cut_to(bytes, contracts);
        let document = Self {
            version: env!("CARGO_PKG_VERSION"),
            api_versions: API_PREFIXES.map(|prefix| prefix.trim_start_matches("/api/")).into(),
            mcp_versions: MCP_VERSIONS.iter().map(|version| version.as_str()).collect(),
            revision: caller.revision.head.revision,
            actions,
        };
        Ok((document, pagination))
    }
}

/// Gets what a client may rely on: versions, output schemas, and where each output goes in the
/// snapshot.
#[utoipa::path(get, path = "/compatibility", params(Cursor), responses((status = OK, body = Success<Compatibility>)))]
async fn compatibility(Auth(caller): Auth, query: Query) -> Result<Response> {
    let from = query.read(Cursor::read)?;
    let (document, pagination) = Compatibility::page(&caller, from, sizes::PAGE).await?;
    Ok(paginated(document, pagination))
}
