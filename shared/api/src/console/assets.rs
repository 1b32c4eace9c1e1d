//! The style sheet, script and icon, which are in the binary.

use std::sync::LazyLock;

use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use writ_domain::digest::Digest;

use crate::http::extract::Segment;

const STYLE: &str = concat!(
    include_str!("assets/theme.css"),
    include_str!("assets/frame.css"),
    include_str!("assets/controls.css"),
    include_str!("assets/parts.css"),
    include_str!("assets/pages.css"),
);

/// Name, type and content.
const ASSETS: [(&str, &str, &str); 3] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

static EDITION: LazyLock<Digest> =
    LazyLock::new(|| Digest::of_parts(ASSETS.map(|(_, _, content)| content)));

/// The address changes with the content, so a browser may keep it for good.
pub fn address(name: &str) -> String {
    format!("/console/assets/{name}?v={:.12}", EDITION.as_str())
}

pub async fn serve(Segment(wanted): Segment) -> Response {
    let Some((_, kind, content)) = ASSETS.into_iter().find(|(name, ..)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], content)
        .into_response()
}
