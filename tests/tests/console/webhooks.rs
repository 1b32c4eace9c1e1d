//! Webhooks and their failed deliveries.

use super::*;
use crate::deliveries::{FAILED, none_is_left, refused};

const PAGE: &str = "/console/webhooks/on-call";

#[tokio::test]
async fn failed_deliveries_are_shown_as_text_and_sent_again_by_whoever_manages_webhooks() {
    let writ = Gateway::start().await;
    let hook = refused(&writ, 2).await;
    writ.operator.post("/approvals", json!({"title": "<b>Bold</b>"})).await.created();
    let (mut operator, mut approver) =
        (Tab::of(&writ.operator).await, Tab::of(&writ.approver).await);
    let page = operator.until(PAGE, "Send these 3 again").await;
    page.shows(200, &["&lt;b&gt;Bold", "it answered 503", "Retrying"]);
    operator.open("/console/webhooks").await.shows(200, &["on-call", "3 undelivered"]);

    let failed = writ.operator.get(FAILED).await.ok();
    let one = [("do", "resend"), ("event", text(&failed[0]["id"]))];
    approver.open(PAGE).await.shows(403, &["webhooks:write"]);
    approver.submit(PAGE, &one).await.shows(403, &["webhooks:write"]);
    operator.submit(PAGE, &one).await.leads_to(PAGE);
    hook.always(Answer::new(204, ""));
    operator.submit(PAGE, &[("do", "resend-page")]).await.leads_to(PAGE);
    none_is_left(&writ).await;
    operator.submit(PAGE, &one).await.shows(404, &["no failed delivery", "No failed deliveries"]);
}
