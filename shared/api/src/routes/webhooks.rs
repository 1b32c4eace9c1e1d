//! Routes for webhooks.

use writ_domain::webhook::{NewWebhook, Webhook};
use writ_engine::PageRequest;
use writ_engine::changes::{Delivery, Webhooks};

use super::prelude::*;
use crate::http::extract::SecretEdit;
use crate::http::success::{Deleted, deleted, page};

pub fn api() -> Router<AdminServices> {
    Router::new()
        .routes(routes!(create_webhook, list_webhooks))
        .routes(routes!(get_webhook, delete_webhook))
        .routes(routes!(list_failed_deliveries))
        .routes(routes!(resend_deliveries))
        .routes(routes!(resend_delivery))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct CreatedWebhook {
    #[serde(flatten)]
    webhook: Webhook,
    /// Shown only in the first answer to the request that made the webhook.
    signing_key: Option<String>,
}

/// Adds a webhook.
///
/// Its URL and signing key are kept as secrets. Requires `webhooks:write`.
#[utoipa::path(post, path = "/webhooks", request_body = NewWebhook, responses((status = CREATED, body = Success<CreatedWebhook>)))]
async fn create_webhook(
    State(admin): Services<AdminServices>,
    SecretEdit(caller, body): SecretEdit<Permit<can::ManageWebhooks>>,
) -> Result<Response> {
    let (webhook, signing_key) =
        admin.webhooks.create(&caller, NewWebhook::from_value(body)?).await?;
    Ok(created(CreatedWebhook { webhook, signing_key }))
}

/// Lists the webhooks.
///
/// Requires `webhooks:write`.
#[utoipa::path(get, path = "/webhooks", responses((status = OK, body = Success<Vec<Webhook>>)))]
async fn list_webhooks(Auth(caller): Auth<Permit<can::ManageWebhooks>>) -> Result<Response> {
    Ok(ok(Webhooks::list(&caller).await?))
}

/// Gets a webhook by id or name.
///
/// Requires `webhooks:write`.
#[utoipa::path(get, path = "/webhooks/{id}", responses((status = OK, body = Success<Webhook>)))]
async fn get_webhook(
    Auth(caller): Auth<Permit<can::ManageWebhooks>>,
    Segment(id): Segment,
) -> Result<Response> {
    Ok(ok(Webhooks::get(&caller, &id).await?))
}

/// Deletes a webhook and tells it so.
///
/// Its other undelivered events are dropped. Requires `webhooks:write`.
#[utoipa::path(delete, path = "/webhooks/{id}", responses((status = OK, body = Success<Deleted>)))]
async fn delete_webhook(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    Edit(caller, _): Edit<Permit<can::ManageWebhooks>>,
) -> Result<Response> {
    Ok(deleted(admin.webhooks.delete(&caller, &id).await?))
}

/// Lists the events that could not be delivered to a webhook, newest first.
///
/// Requires `webhooks:write`.
#[utoipa::path(get, path = "/webhooks/{id}/deliveries", params(PageRequest), responses((status = OK, body = Success<Vec<Delivery>>)))]
async fn list_failed_deliveries(
    State(admin): Services<AdminServices>,
    Auth(caller): Auth<Permit<can::ManageWebhooks>>,
    Segment(id): Segment,
    query: Query,
) -> Result<Response> {
    let found = admin.deliveries.list(&caller, &id, &query.read(PageRequest::read)?).await?;
    Ok(page(&found, |delivery| delivery))
}

/// Sends one page of a webhook's failed deliveries again, and lists it.
///
/// Requires `webhooks:write`.
#[utoipa::path(post, path = "/webhooks/{id}/deliveries/resend", params(PageRequest), responses((status = OK, body = Success<Vec<Delivery>>)))]
async fn resend_deliveries(
    State(admin): Services<AdminServices>,
    Segment(id): Segment,
    query: Query,
    Edit(caller, _): Edit<Permit<can::ManageWebhooks>>,
) -> Result<Response> {
    let sent = admin.deliveries.resend_page(&caller, &id, &query.read(PageRequest::read)?).await?;
    Ok(page(&sent, |delivery| delivery))
}

/// Sends one failed delivery again, under the same `webhook-id`.
///
/// Requires `webhooks:write`.
#[utoipa::path(post, path = "/webhooks/{id}/deliveries/{event}/resend", responses((status = OK, body = Success<Delivery>)))]
async fn resend_delivery(
    State(admin): Services<AdminServices>,
    Segment((id, event)): Segment<(String, String)>,
    Edit(caller, _): Edit<Permit<can::ManageWebhooks>>,
) -> Result<Response> {
    Ok(ok(admin.deliveries.resend(&caller, &id, &event).await?))
}
