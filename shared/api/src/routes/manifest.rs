//! The route that lists the actions to callers.

use axum::body::Bytes;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde_json::value::RawValue;
use writ_domain::action::ManifestEntry;
use writ_domain::digest::Digest;
use writ_domain::{json, sizes};
use writ_engine::catalog::Manifest;

use super::prelude::*;
use crate::http::extract::identify;
use crate::http::success::Pagination;

pub fn api() -> Router<ManifestServices> {
    Router::new().routes(routes!(manifest))
}

#[derive(Serialize, ToSchema)]
pub struct ManifestView {
    revision: u64,
    #[schema(value_type = Vec<ManifestEntry>)]
    actions: Vec<Box<RawValue>>,
}

impl ManifestView {
    pub fn page(manifest: &Manifest, from: Cursor, bytes: usize) -> (Self, Option<Pagination>) {
        let (actions, pagination) = from.cut_to(bytes, manifest.entries());
        (Self { revision: manifest.revision.head.revision, actions }, pagination)
    }
}

struct Written {
    body: Bytes,
    etag: String,
}

impl Written {
    fn of(manifest: &Manifest, from: Cursor) -> Self {
        let (view, pagination) = ManifestView::page(manifest, from, sizes::PAGE);
        let body = Bytes::from(json::to_text(&Success::new(view, pagination)));
        Self { etag: format!("\"{}\"", Digest::of(&body)), body }
    }
}

/// Lists every live, enabled action with its metadata.
///
/// Without a key, it lists the public ones.
#[utoipa::path(get, path = "/manifest", security(("key" = []), ()), params(Cursor), responses((status = OK, body = Success<ManifestView>), (status = NOT_MODIFIED)))]
async fn manifest(
    State(services): Services<ManifestServices>,
    headers: HeaderMap,
    query: Query,
) -> Result<Response> {
    let manifest = match identify(&services.authenticator, &headers).await? {
        Some(identity) => Manifest::of(&identity.caller()?).await?,
        None => Manifest::public(&services.config).await?,
    };
    let from = query.read(Cursor::read)?;
    let write = async { Ok(Written::of(&manifest, from)) };
    // Only first pages are kept, since callers choose the cursor.
    let written = match from.cursor {
        0 => {
            manifest
                .revision
                .derived(if manifest.public_only { "public" } else { "whole" }, write)
                .await?
        }
        _ => write.await?.into(),
    };
    let known = headers
        .get_all(IF_NONE_MATCH)
        .iter()
        .flat_map(|value| value.to_str())
        .any(|tags| tags.contains(&written.etag));
    let caching = [(ETAG, written.etag.as_str()), (CACHE_CONTROL, "private, no-cache")];
    Ok(if known {
        (StatusCode::NOT_MODIFIED, caching).into_response()
    } else {
        (caching, [(CONTENT_TYPE, "application/json")], written.body.clone()).into_response()
    })
}
