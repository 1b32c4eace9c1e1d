//! Routes for environments and halts.

use writ_domain::change::Protection;
use writ_engine::changes::{Environment, HaltRequest, NewEnvironment, ResumeRequest};
use writ_engine::identity::Root;

use super::prelude::*;

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(create_environment, list_environments))
        .routes(routes!(protect, unprotect))
        .routes(routes!(own_environment))
        .routes(routes!(halt))
        .routes(routes!(resume))
}

/// Makes an environment.
///
/// Requires the root key.
#[utoipa::path(post, path = "/environments", request_body = NewEnvironment, responses((status = CREATED, body = Success<Environment>)))]
async fn create_environment(
    State(admin): Services<AdminServices>,
    Edit(root, body): Edit<Root>,
) -> Result<Response> {
    Ok(created(admin.environments.create(&root, &NewEnvironment::from_value(body)?).await?))
}

/// Lists the environments.
///
/// Requires the root key.
#[utoipa::path(get, path = "/environments", params(Cursor), responses((status = OK, body = Success<Vec<Environment>>)))]
async fn list_environments(
    State(admin): Services<AdminServices>,
    Auth(root): Auth<Root>,
    query: Query,
) -> Result<Response> {
    Ok(query.read(Cursor::read)?.list(admin.environments.list(&root).await?))
}

/// Makes an environment's changes wait for approval, unless they can only tighten.
///
/// Requires the root key.
#[utoipa::path(put, path = "/environments/{name}/protection", request_body = Protection, responses((status = OK, body = Success<Environment>)))]
async fn protect(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(root, body): Edit<Root>,
) -> Result<Response> {
    Ok(ok(admin.environments.protect(&root, &name, Some(&Protection::from_value(body)?)).await?))
}

/// Ends an environment's protection.
///
/// The changes that wait go on waiting. Requires the root key.
#[utoipa::path(delete, path = "/environments/{name}/protection", responses((status = OK, body = Success<Environment>)))]
async fn unprotect(
    State(admin): Services<AdminServices>,
    Segment(name): Segment,
    Edit(root, _): Edit<Root>,
) -> Result<Response> {
    Ok(ok(admin.environments.protect(&root, &name, None).await?))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EnvironmentStatus {
    #[serde(flatten)]
    environment: Environment,
    /// How many entries the audit log must have.
    audit_entries: u64,
    /// Present while calls are held because the store is a copy. It says what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    held_calls: Option<String>,
}

/// Gets the key's own environment, with whether it is halted and whether calls are held.
#[utoipa::path(get, path = "/environment", responses((status = OK, body = Success<EnvironmentStatus>)))]
async fn own_environment(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth,
) -> Result<Response> {
    let held_calls = super::recovery::held_calls_notice(&admin.recovery).await?;
    let (environment, audit_entries) =
        (Environment::from(&*caller.revision), admin.audit.length(&caller).await?);
    Ok(ok(EnvironmentStatus { environment, audit_entries, held_calls }))
}

/// Stops every call and every approving vote.
///
/// Requires `environments:halt`.
#[utoipa::path(post, path = "/environment/halt", request_body = HaltRequest, responses((status = OK, body = Success<Environment>)))]
async fn halt(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::Halt>>,
) -> Result<Response> {
    Ok(ok(admin.halts.halt(&caller, &HaltRequest::from_value(body)?).await?))
}

/// Ends every halt, and sends the approved calls that waited.
///
/// Requires `environments:halt`.
#[utoipa::path(post, path = "/environment/resume", request_body = ResumeRequest, responses((status = OK, body = Success<Environment>)))]
async fn resume(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::Halt>>,
) -> Result<Response> {
    Ok(ok(admin.halts.resume(&caller, &ResumeRequest::from_value(body)?).await?))
}
