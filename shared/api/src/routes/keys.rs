//! Routes for API keys.

use std::collections::BTreeSet;

use jiff::Timestamp;
use writ_domain::access::{ApiKey, Authority, Client, NewKey, Principal};
use writ_domain::id::KeyId;
use writ_domain::rule;
use writ_engine::changes::Environment;
use writ_engine::identity::{Identity, Root};

use super::prelude::*;
use crate::http::success::{Deleted, deleted};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(create_key, list_keys))
        .routes(routes!(revoke_key))
        .routes(routes!(identity))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct KeyView {
    #[serde(flatten)]
    rights: ApiKey,
    environment_id: String,
    /// The key itself, shown only in the first answer to the request that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl KeyView {
    fn new(rights: ApiKey, key: Option<String>) -> Self {
        Self { environment_id: Environment::id_of(&rights.environment), rights, key }
    }
}

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct IdentityView {
    /// `api_key`, `access_token` or `root_key`.
    credential_type: &'static str,
    api_key_id: Option<KeyId>,
    environment_id: Option<String>,
    principal: Option<String>,
    end_user_id: Option<String>,
    scopes: BTreeSet<String>,
    groups: BTreeSet<String>,
    expires_at: Option<Timestamp>,
    /// The program that an access token was given to.
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<Client>,
}

/// Makes a key.
///
/// Requires the root key.
#[utoipa::path(post, path = "/keys", request_body = NewKey, responses((status = CREATED, body = Success<KeyView>)))]
async fn create_key(
    State(admin): Services<AdminServices>,
    Edit(root, body): Edit<Root>,
) -> Result<Response> {
    let (rights, key) = admin.keys.create(&root, &NewKey::from_value(body)?).await?;
    Ok(created(KeyView::new(rights, key)))
}

/// Lists the keys of every environment, or of one.
///
/// Requires the root key.
#[utoipa::path(get, path = "/keys", params(Cursor, ("environment" = Option<String>, Query)), responses((status = OK, body = Success<Vec<KeyView>>)))]
async fn list_keys(
    State(admin): Services<AdminServices>,
    Auth(root): Auth<Root>,
    query: Query,
) -> Result<Response> {
    let (from, environment) = query.read(|fields| {
        (Cursor::read(fields), fields.optional("environment", rule::word(1..=68, "_-")))
    })?;
    let keys = admin.keys.list(&root, environment.as_deref()).await?;
    Ok(from.list(keys.into_iter().map(|rights| KeyView::new(rights, None))))
}

/// Revokes a key at once.
///
/// Requires the root key.
#[utoipa::path(delete, path = "/keys/{id}", responses((status = OK, body = Success<Deleted>)))]
async fn revoke_key(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    Edit(root, _): Edit<Root>,
) -> Result<Response> {
    Ok(deleted(admin.keys.revoke(&root, &id).await?))
}

/// Says what the request's own key or token is and may do.
#[utoipa::path(get, path = "/auth/identity", responses((status = OK, body = Success<IdentityView>)))]
async fn identity(Auth(identity): Auth<Identity>) -> Response {
    let Identity::Caller(caller) = identity else {
        return ok(IdentityView { credential_type: "root_key", ..IdentityView::default() });
    };
    let Principal { name, authority, scopes, groups, expires_at, token, .. } =
        caller.principal().clone();
    ok(IdentityView {
        credential_type: if token.is_some() { "access_token" } else { "api_key" },
        api_key_id: if let Authority::Key(id) = authority { Some(id) } else { None },
        environment_id: Some(Environment::id_of(caller.environment())),
        principal: Some(name),
        end_user_id: caller.end_user().map(str::to_owned),
        scopes,
        groups,
        expires_at: token.as_ref().map(|token| token.expires_at).or(expires_at),
        client: token.map(|token| token.client),
    })
}
