//! Routes for vendors and their granted scopes.

use serde_json::value::RawValue;
use writ_domain::sizes;
use writ_engine::catalog::{Alias, RegistryAudit};
use writ_engine::changes::{ExtensionStatus, ExtensionWrite};
use writ_engine::config::Extension;

use super::prelude::*;
use crate::http::success::{fill, paginated};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(put_extension))
        .routes(routes!(list_extensions))
        .routes(routes!(audit_registry))
}

#[derive(Serialize, ToSchema)]
struct RegistryView {
    /// Each alias, with the actions that declare it.
    #[schema(value_type = Vec<Alias>)]
    aliases: Vec<Box<RawValue>>,
    /// Aliases that several actions declare, or that are another action's name, tool name or uri.
    #[schema(value_type = Vec<Alias>)]
    clashes: Vec<Box<RawValue>>,
}

/// Enables or disables a vendor, and sets the scopes granted to it.
///
/// Requires `actions:govern`.
#[utoipa::path(put, path = "/extensions/{vendor}", request_body = ExtensionWrite, responses((status = OK, body = Success<Extension>)))]
async fn put_extension(
    State(admin): Services<AdminServices>,
    Segment(vendor): Segment,
    Edit(caller, body): Edit<Permit<can::Govern>>,
) -> Result<Response> {
    Ok(ok(admin.extensions.put(&caller, &vendor, &ExtensionWrite::from_value(body)?).await?))
}

/// Lists the vendors, with the grants that they have and lack.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/extensions", params(Cursor), responses((status = OK, body = Success<Vec<ExtensionStatus>>)))]
async fn list_extensions(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadActions>>,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.extensions.list(&caller).await?))
}

/// Lists the live actions' former names (`adminAliases`), and any that clash.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/registry/audit", params(Cursor), responses((status = OK, body = Success<RegistryView>)))]
async fn audit_registry(
    Auth(caller): Auth<Permit<can::ReadActions>>,
    query: Query,
) -> Result<Response> {
    let (from, audit) = (query.read(Cursor::read)?, RegistryAudit::of(&caller).await?);
    // A page holds its own aliases' clashes, which take about as much room again.
    let (aliases, pagination) = from.cut_to(sizes::PAGE / 2, &audit.aliases);
    let shown = audit.aliases.iter().skip(from.cursor).take(aliases.len());
    let clash = |of: &Alias| audit.clashes.binary_search_by_key(&&of.alias, |its| &its.alias).ok();
    let (clashes, _) = fill(usize::MAX, shown.filter_map(clash).map(|at| &audit.clashes[at]));
    Ok(paginated(RegistryView { aliases, clashes }, pagination))
}
