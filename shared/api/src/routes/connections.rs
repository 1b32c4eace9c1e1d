//! Routes for connected accounts, their links and the OAuth callback.

use axum::http::header::{CACHE_CONTROL, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect};
use writ_domain::connection::{AccountRef, ConnectionFilter, NewConnection};
use writ_engine::Error;
use writ_engine::connections::{Callback, ConnectionSummary, Link};

use super::prelude::*;
use crate::console;
use crate::http::extract::SecretEdit;
use crate::http::success::{Deleted, deleted, page};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(connect, list_connections))
        .routes(routes!(create_link))
        .routes(routes!(get_connection, disconnect))
}

/// It reads the client secret and calls the provider, so it is served with the calls.
pub fn site() -> Router<InvokeServices> {
    Router::new().routes(routes!(finish_link))
}

/// Connects an account by its token, in place of any that the same owner had.
///
/// Requires `secrets:write`.
#[utoipa::path(post, path = "/connections", request_body = NewConnection, responses((status = CREATED, body = Success<ConnectionSummary>)))]
async fn connect(
    State(admin): Services<AdminServices>,
    SecretEdit(caller, body): SecretEdit<Permit<can::WriteSecrets>>,
) -> Result<Response> {
    Ok(created(admin.accounts.connect(&caller, NewConnection::from_value(body)?).await?))
}

/// Makes a link at which a person connects their account by OAuth.
///
/// Requires `secrets:write`.
#[utoipa::path(post, path = "/connections/links", request_body = AccountRef, responses((status = CREATED, body = Success<Link>)))]
async fn create_link(
    State(admin): Services<AdminServices>,
    Edit(caller, body): Edit<Permit<can::WriteSecrets>>,
) -> Result<Response> {
    Ok(created(admin.accounts.create_link(&caller, &AccountRef::from_value(body)?).await?))
}

/// Lists the connected accounts, without their tokens.
///
/// Requires `secrets:read`.
#[utoipa::path(get, path = "/connections", params(ConnectionFilter), responses((status = OK, body = Success<Vec<ConnectionSummary>>)))]
async fn list_connections(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadSecrets>>,
    query: Query,
) -> Result<Response> {
    let filter = query.read(ConnectionFilter::read)?;
    Ok(page(&admin.accounts.list(&caller, filter).await?, |found| found))
}

/// Gets a connected account, without its tokens.
///
/// Requires `secrets:read`.
#[utoipa::path(get, path = "/connections/{id}", responses((status = OK, body = Success<ConnectionSummary>)))]
async fn get_connection(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ReadSecrets>>,
    Segment(id): Segment,
) -> Result<Response> {
    Ok(ok(admin.accounts.get(&caller, &id).await?))
}

/// Disconnects an account and deletes its tokens.
///
/// No later call can use them. Requires `secrets:write`.
#[utoipa::path(delete, path = "/connections/{id}", responses((status = OK, body = Success<Deleted>)))]
async fn disconnect(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    Edit(caller, _): Edit<Permit<can::WriteSecrets>>,
) -> Result<Response> {
    Ok(deleted(admin.accounts.disconnect(&caller, &id).await?))
}

/// Finishes connecting an account, when the provider sends the person back.
///
/// It needs no key, and answers them in plain text.
#[utoipa::path(get, path = "/oauth/callback", params(Callback), responses((status = OK, body = String), (status = BAD_REQUEST, body = String)))]
async fn finish_link(
    State(services): Services<InvokeServices>,
    headers: HeaderMap,
    query: Query,
) -> Result<Response> {
    let is_same_browser = query
        .text("state")
        .is_some_and(|state| console::began_link(&services.settings, &headers, &state));
    let callback = Callback {
        is_same_browser,
        state: query.text("state"),
        code: query.text("code"),
        error: query.text("error"),
        iss: query.text("iss"),
    };
    let (status, text) = match services.callbacks.finish(callback).await {
        Ok(_) if is_same_browser => return Ok(Redirect::to(console::ACCOUNTS).into_response()),
        Ok(made) => (
            StatusCode::OK,
            format!("Your {} account is connected. You can close this page.", made.integration),
        ),
        Err(Error::Invalid(why)) => (StatusCode::BAD_REQUEST, why.to_string()),
        Err(error) => return Err(error.into()),
    };
    let headers = [
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((status, headers, text).into_response())
}
