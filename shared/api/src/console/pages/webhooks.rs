//! The webhooks, and each one's failed deliveries, with the forms that send those again.

use futures_util::future::try_join_all;
use writ_domain::json;
use writ_domain::webhook::Webhook;
use writ_engine::PageRequest;
use writ_engine::changes::{Delivery, DeliveryStatus, Webhooks};

use super::prelude::*;

const LIST: &str = "/console/webhooks";

pub async fn list(context: Arc<PageContext>) -> Result<Page> {
    let manager = context.caller.permit()?;
    let all = Webhooks::list(&manager).await?;
    let (ids, first) =
        (Vec::from_iter(all.iter().map(|it| it.id.to_string())), PageRequest::first(ROWS));
    let reads = ids.iter().map(|id| context.services.deliveries.list(&manager, id, &first));
    let failures = try_join_all(reads.collect::<Vec<_>>()).await?;
    let body = html! {
        (heading("Webhooks", "Where this environment's events are sent, and any that could not be delivered.", html! {}))
        section.card {
            @if all.is_empty() {
                (empty(Icon::Bell, "No webhooks yet", html! { "Add one with " code { "writ webhooks create" } "." }))
            } @else {
                ul.rows { @for (webhook, failed) in all.iter().zip(&failures) {
                    li { a href={ (LIST) "/" (webhook.id) } {
                        strong { (brief(&webhook.name, 80)) }
                        span.badges { (health(failed)) }
                        span.quiet.whole { (about(webhook)) }
                    } }
                } }
            }
        }
    };
    Ok(Page::new("Webhooks", body))
}

pub async fn show(context: Arc<PageContext>) -> Result<Page> {
    let manager = context.caller.permit()?;
    let webhook = Webhooks::get(&manager, &context.id).await?;
    let wanted = context.query.page(ROWS)?;
    let failed = context.services.deliveries.list(&manager, &context.id, &wanted).await?;
    let resend_page = html! {
        @if failed.items.len() > 1 {
            (context.own_form("resend-page", html! {
                button name="do" value="resend-page" { "Send these " (failed.items.len()) " again" }
            }))
        }
    };
    let none = empty(
        Icon::Check,
        "No failed deliveries",
        "The receiver has accepted every event that it was sent.",
    );
    let body = html! {
        a.back href=(LIST) { (Icon::Back) "Webhooks" }
        (heading(line(&webhook.name), about(&webhook), resend_page))
        (card("Failed deliveries", "Newest first", html! {
            @if failed.items.is_empty() { (no_rows(&context.query, failed.next.as_deref(), none)) }
            @else { ul.rows { @for (_, delivery) in &failed.items { (row(&context, delivery)) } } }
        }))
        (pager(&context, failed.next.as_deref()))
    };
    Ok(Page::new(&webhook.name, body).refreshed(Refresh::Every(5)))
}

pub async fn resend(context: Arc<PageContext>) -> Result<()> {
    let PageContext { services, caller, form, query, id, .. } = &*context;
    let (deliveries, manager) = (&services.deliveries, &caller.permit()?);
    match form.get("do") {
        Some("resend") => deliveries.resend(manager, id, context.typed("event")).await.map(drop),
        Some("resend-page") => {
            deliveries.resend_page(manager, id, &query.page(ROWS)?).await.map(drop)
        }
        _ => Err(PageContext::no_such_button()),
    }
}

fn about(webhook: &Webhook) -> Markup {
    html! { (brief(&webhook.host, 80)) " · " (count(webhook.events.len(), "kind")) " of event" }
}

fn health(failed: &writ_engine::Page<Delivery>) -> Markup {
    let is_given_up = failed.items.iter().any(|(_, it)| it.status == DeliveryStatus::Failed);
    let tone = if is_given_up { Tone::Bad } else { Tone::Warn };
    match (failed.items.len(), &failed.next) {
        (0, _) => badge(Tone::Good, "No failures"),
        (some, None) => badge(tone, &format!("{some} undelivered")),
        (some, Some(_)) => badge(tone, &format!("Over {some} undelivered")),
    }
}

fn row(context: &PageContext, delivery: &Delivery) -> Markup {
    let Delivery { id, kind, summary, attempts, error, .. } = delivery;
    let headline = match (delivery.invocation_id, delivery.approval_id) {
        (Some(call), _) => {
            link::<can::ReadActions>(context, &format!("/console/calls/{call}"), kind.headline())
        }
        (None, Some(request)) => link::<can::ReadApprovals>(
            context,
            &format!("/console/approvals/{request}"),
            kind.headline(),
        ),
        (None, None) => html! { (kind.headline()) },
    };
    html! {
        li.delivery {
            div {
                p {
                    strong { (headline) } " "
                    @match delivery.status {
                        DeliveryStatus::Retrying => (badge(Tone::Warn, "Retrying")),
                        DeliveryStatus::Failed => (badge(Tone::Bad, "Failed")),
                    }
                }
                p { (brief(summary, 200)) }
                p.quiet {
                    (unquoted(&json::to_value(kind))) " · " (ago(delivery.created_at, context.now)) " · "
                    (count(*attempts, "attempt")) ", the last " (ago(delivery.last_attempt_at, context.now)) ": "
                    (brief(error, 200))
                }
            }
            (context.own_form(&format!("resend-{id}"), html! {
                input type="hidden" name="event" value=(id);
                button name="do" value="resend" aria-label={ "Send again: " (id) } { "Send again" }
            }))
        }
    }
}
