//! Routes for actions and their versions.

use axum::body::Bytes;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde_json::Value;
use writ_domain::action::{Definition, DefinitionDraft, Spec};
use writ_domain::fields::Patch;
use writ_domain::id::{ActionId, VersionId};
use writ_domain::impact::ImpactDeclaration;
use writ_domain::rule::{boolean, from_text};
use writ_domain::{json, sizes};
use writ_engine::catalog::{self, Catalog, Visibility};
use writ_engine::config::{Action, Version};

use super::prelude::*;
use crate::http::extract::include_archived;
use crate::http::success::{Deleted, deleted};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(create_action, list_actions))
        .routes(routes!(get_action, update_action, archive_action))
        .routes(routes!(restore_action))
        .routes(routes!(list_versions))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ActionView<'a> {
    id: ActionId,
    #[serde(flatten)]
    definition: &'a Definition,
    current_version_id: VersionId,
    version: u32,
    /// The names of the secrets that it uses.
    secrets: &'a [String],
    warnings: Vec<String>,
    archived: bool,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl<'a> From<&'a Action> for ActionView<'a> {
    fn from(action: &'a Action) -> Self {
        Self {
            id: action.id,
            definition: &action.definition,
            current_version_id: action.version_id,
            version: action.version,
            secrets: &action.secrets,
            warnings: action.definition.warnings(),
            archived: action.archived,
            created_at: action.id.0.time(),
            updated_at: action.updated_at,
        }
    }
}

/// What a key that can only invoke is shown.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ActionOutline<'a> {
    id: ActionId,
    name: &'a str,
    description: Option<&'a str>,
    input_schema: Option<&'a Value>,
    impact: Option<ImpactDeclaration>,
    requires_approval: bool,
    governed: bool,
    enabled: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum SeenAction<'a> {
    Whole(ActionView<'a>),
    Outline(ActionOutline<'a>),
}

impl<'a> SeenAction<'a> {
    fn new(action: &'a Action, visibility: Visibility) -> Self {
        let Definition { name, description, enabled, spec, .. } = &action.definition;
        match visibility {
            Visibility::Whole => Self::Whole(action.into()),
            Visibility::Outline => Self::Outline(ActionOutline {
                id: action.id,
                name,
                description: description.as_deref(),
                input_schema: spec.input_schema.as_ref(),
                impact: spec.outlined_impact(),
                requires_approval: spec.requires_approval,
                governed: spec.is_governed(),
                enabled: *enabled,
            }),
        }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct VersionView<'a> {
    id: VersionId,
    action_id: ActionId,
    version: u32,
    current: bool,
    #[serde(flatten)]
    spec: &'a Spec,
    created_at: Timestamp,
    created_by: &'a str,
}

/// Refuses a definition, or changes to one, past the size limit.
fn within_size(body: Value) -> Result<Value> {
    sizes::check("definition", json::size(&body), sizes::DEFINITION)?;
    Ok(body)
}

/// Declares an action.
///
/// Requires `actions:write`, and `secrets:read` if it uses a secret.
#[utoipa::path(
    post, path = "/actions", request_body = Definition,
    params(("dryRun" = Option<bool>, Query, description = "Only check the definition and its uses of secrets")),
    responses((status = CREATED, body = Success<ActionView>), (status = OK, body = Success<Definition>, description = "A dry run"))
)]
async fn create_action(
    State(admin): Services<AdminServices>,
    query: Query,
    Edit(caller, body): Edit<Permit<can::WriteActions>>,
) -> Result<Response> {
    let body = within_size(body)?;
    let wanted = offload(HEAVY, || DefinitionDraft::parse(body)).await;
    if query.read(|fields| fields.optional("dryRun", from_text(boolean)))? == Some(true) {
        return Ok(ok(admin.actions.check(&caller, &wanted).await?));
    }
    Ok(created(ActionView::from(&admin.actions.create(&caller, &wanted).await?)))
}

/// The start of the whole list, written once for each revision.
struct FirstPage(Bytes);

/// Lists the actions by name.
///
/// Requires `actions:read`. A key with only `actions:invoke` gets outlines of the actions that it
/// may call.
#[utoipa::path(get, path = "/actions", params(Cursor, ("includeArchived" = Option<bool>, Query)), responses((status = OK, body = Success<Vec<SeenAction>>)))]
async fn list_actions(Auth(caller): Auth, query: Query) -> Result<Response> {
    let (from, with_archived) =
        query.read(|fields| (Cursor::read(fields), include_archived(fields)))?;
    let catalog = Catalog::open(&caller)?;
    let actions = catalog.list(with_archived).await?;
    let seen = || actions.iter().map(|action| SeenAction::new(action, catalog.visibility()));
    // An outline depends on the key, and callers choose the cursor, so neither is kept.
    if catalog.visibility() == Visibility::Outline || from.cursor > 0 {
        return Ok(from.list(seen()));
    }
    let write = async {
        let (data, pagination) = from.cut(seen());
        Ok(FirstPage(json::to_text(&Success::new(data, pagination)).into()))
    };
    let page = caller.revision.derived(if with_archived { "all" } else { "live" }, write).await?;
    Ok(([(CONTENT_TYPE, "application/json")], page.0.clone()).into_response())
}

/// Gets an action by name or id.
#[utoipa::path(get, path = "/actions/{ref}", responses((status = OK, body = Success<SeenAction>)))]
async fn get_action(Auth(caller): Auth, Segment(reference): Segment) -> Result<Response> {
    let catalog = Catalog::open(&caller)?;
    let action = catalog.get(&reference).await?;
    Ok(ok(SeenAction::new(&action, catalog.visibility())))
}

/// Changes the given fields of an action.
///
/// A field that is null is removed. Requires `actions:write`, and `actions:govern` to loosen a
/// safeguard.
#[utoipa::path(patch, path = "/actions/{ref}", request_body = Object, responses((status = OK, body = Success<ActionView>)))]
async fn update_action(
    State(admin): Services<AdminServices>,
    Segment(reference): Segment,
    Edit(caller, body): Edit<Permit<can::WriteActions>>,
) -> Result<Response> {
    let patch = Patch::from_value(within_size(body)?)?;
    Ok(ok(ActionView::from(&admin.actions.update(&caller, &reference, &patch).await?)))
}

/// Archives an action.
///
/// Its name stays taken. Requires `actions:write`, and `actions:govern` if it needs approval.
#[utoipa::path(delete, path = "/actions/{ref}", responses((status = OK, body = Success<Deleted>)))]
async fn archive_action(
    State(admin): Services<AdminServices>,
    Segment(reference): Segment,
    Edit(caller, _): Edit<Permit<can::WriteActions>>,
) -> Result<Response> {
    Ok(deleted(admin.actions.archive(&caller, &reference).await?))
}

/// Restores an archived action, with the changes in the body, if any.
///
/// Requires `actions:write`.
#[utoipa::path(post, path = "/actions/{ref}/restore", request_body = Option<Object>, responses((status = OK, body = Success<ActionView>)))]
async fn restore_action(
    State(admin): Services<AdminServices>,
    Segment(reference): Segment,
    Edit(caller, body): Edit<Permit<can::WriteActions>>,
) -> Result<Response> {
    let patch = Patch::from_value(within_size(body)?)?;
    Ok(ok(ActionView::from(&admin.actions.restore(&caller, &reference, &patch).await?)))
}

/// Lists an action's versions, oldest first.
///
/// Requires `actions:read`.
#[utoipa::path(get, path = "/actions/{ref}/versions", params(Cursor), responses((status = OK, body = Success<Vec<VersionView>>)))]
async fn list_versions(
    Auth(caller): Auth<Permit<can::ReadActions>>,
    Segment(reference): Segment,
    query: Query,
) -> Result<Response> {
    let (action, versions) = catalog::versions(&caller, &reference).await?;
    let views = versions.iter().map(|Version { id, version, spec, created_by, .. }| VersionView {
        id: *id,
        action_id: action.id,
        version: *version,
        current: *id == action.version_id,
        spec,
        created_at: id.0.time(),
        created_by,
    });
    Ok(query.read(Cursor::read)?.list(views))
}
