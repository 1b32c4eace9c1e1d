use serde_json::value::RawValue;
use writ_domain::sizes;
use writ_engine::config::extensions::{Extension, ExtensionStanding, ExtensionWrite};
use writ_engine::config::registry::Alias;

use super::prelude::*;
use crate::http::success::{fill, paginated};

pub fn api() -> Router {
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

/// Enables or disables a vendor, and sets the scopes granted to it. Takes `actions:govern`.
#[utoipa::path(put, path = "/extensions/{vendor}", request_body = ExtensionWrite, responses((status = OK, body = Success<Extension>)))]
async fn put_extension(
    State(engine): State<Engine>,
    Segment(vendor): Segment,
    Edit(caller, body): Edit,
) -> Result<Response> {
    Ok(ok(engine.put_extension(&caller, &vendor, body).await?))
}

/// Lists the vendors, with the grants that they have and lack. Takes `actions:read`.
#[utoipa::path(get, path = "/extensions", params(Cursor), responses((status = OK, body = Success<Vec<ExtensionStanding>>)))]
async fn list_extensions(
    State(engine): State<Engine>,
    Auth(caller): Auth,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(engine.extensions(&caller).await?))
}

/// The `adminAliases` of the live actions, and their clashes. Takes `actions:read`.
#[utoipa::path(get, path = "/registry/audit", params(Cursor), responses((status = OK, body = Success<RegistryView>)))]
async fn audit_registry(
    State(engine): State<Engine>,
    Auth(caller): Auth,
    query: Query,
) -> Result<Response> {
    let (from, audit) = (query.read(Cursor::read)?, engine.registry_audit(&caller).await?);
    // A page holds its own aliases' clashes, which take about as much room again.
    let (aliases, pagination) = from.cut_to(sizes::PAGE / 2, &audit.aliases);
    let shown = audit.aliases.iter().skip(from.cursor).take(aliases.len());
    let clash = |of: &Alias| audit.clashes.binary_search_by_key(&&of.alias, |its| &its.alias).ok();
    let (clashes, _) = fill(usize::MAX, shown.filter_map(clash).map(|at| &audit.clashes[at]));
    Ok(paginated(RegistryView { aliases, clashes }, pagination))
}
