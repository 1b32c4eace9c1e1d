//! The envelope of a success, and lists cut to the size of one reply.

use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use utoipa::{IntoParams, ToSchema};
use writ_domain::fields::Fields;
use writ_domain::rule::{self, from_text};
use writ_domain::{json, sizes};
use writ_engine::Page;

#[derive(Serialize, ToSchema)]
pub struct Success<T> {
    success: bool,
    data: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pagination: Option<Pagination>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pagination {
    limit: usize,
    has_more: bool,
    /// Pass it as `cursor` to go on. A filtered page may be short, or even empty, and still have one.
    pub next_cursor: Option<String>,
    /// In a list of versions, the cursor again as a number to pass as `before`.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_before: Option<u32>,
}

impl Pagination {
    pub fn new(limit: usize, next_cursor: Option<String>) -> Self {
        Self { limit, has_more: next_cursor.is_some(), next_cursor, next_before: None }
    }

    pub fn before(limit: usize, next_before: Option<u32>) -> Self {
        Self { next_before, ..Self::new(limit, next_before.map(|version| version.to_string())) }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Deleted {
    deleted: bool,
}

impl<T> Success<T> {
    pub fn new(data: T, pagination: Option<Pagination>) -> Self {
        Self { success: true, data, pagination }
    }
}

pub fn with_status(status: StatusCode, data: impl Serialize) -> Response {
    (status, json_text(json::to_text(&Success::new(data, None)))).into_response()
}

pub fn ok(data: impl Serialize) -> Response {
    with_status(StatusCode::OK, data)
}

pub fn created(data: impl Serialize) -> Response {
    with_status(StatusCode::CREATED, data)
}

pub fn deleted((): ()) -> Response {
    ok(Deleted { deleted: true })
}

pub fn paginated(data: impl Serialize, pagination: Option<Pagination>) -> Response {
    json_text(json::to_text(&Success::new(data, pagination)))
}

/// `axum::Json` is several times slower at writing long strings.
pub fn json_text(text: String) -> Response {
    let mut response = Response::new(text.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub fn page<'a, T, V: Serialize>(page: &'a Page<T>, view: impl Fn(&'a T) -> V) -> Response {
    let (data, more) = fill(sizes::PAGE, page.items.iter().map(|(_, item)| view(item)));
    let next = if more { Some(page.items[data.len() - 1].0.clone()) } else { page.next.clone() };
    paginated(data, Some(Pagination::new(page.limit, next)))
}

/// Where a list goes on that is whole unless it is very long.
#[derive(Clone, Copy, Default, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Cursor {
    /// The `nextCursor` of a list that was cut at 4 MiB.
    #[param(value_type = Option<String>)]
    pub cursor: usize,
}

impl Cursor {
    pub fn read(fields: &mut Fields) -> Self {
        Self {
            cursor: fields.optional("cursor", from_text(rule::integer(0..=1 << 31))).unwrap_or(0),
        }
    }

    pub fn cut(
        self,
        all: impl IntoIterator<Item: Serialize>,
    ) -> (Vec<Box<RawValue>>, Option<Pagination>) {
        self.cut_to(sizes::PAGE, all)
    }

    pub fn cut_to(
        self,
        bytes: usize,
        all: impl IntoIterator<Item: Serialize>,
    ) -> (Vec<Box<RawValue>>, Option<Pagination>) {
        let (data, more) = fill(bytes, all.into_iter().skip(self.cursor));
        let next = more.then(|| (self.cursor + data.len()).to_string());
        let pagination = (more || self.cursor > 0).then(|| Pagination::new(data.len(), next));
        (data, pagination)
    }

    pub fn list(self, all: impl IntoIterator<Item: Serialize>) -> Response {
        let (data, pagination) = self.cut(all);
        paginated(data, pagination)
    }
}

/// As many items as fit in `bytes`, and whether any were left.
pub fn fill(bytes: usize, items: impl Iterator<Item: Serialize>) -> (Vec<Box<RawValue>>, bool) {
    let (mut data, mut size) = (Vec::new(), 1024);
    for item in items.filter_map(|item| to_raw_value(&item).ok()) {
        size += item.get().len() + 1;
        if size > bytes && !data.is_empty() {
            return (data, true);
        }
        data.push(item);
    }
    (data, false)
}
