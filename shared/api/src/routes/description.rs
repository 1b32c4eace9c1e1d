//! The route that serves the OpenAPI document.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use super::prelude::*;

/// Served as it was written out, so that this function neither links the others' handlers nor
/// works the document out when it starts.
const DOCUMENT: &str = include_str!("../../openapi.json");

pub fn api() -> Router<ManifestServices> {
    Router::new().routes(routes!(openapi))
}

/// Gets this document.
///
/// It needs no key.
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = OK, body = Object)))]
async fn openapi() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], DOCUMENT)
}
