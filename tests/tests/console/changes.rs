//! Deciding a change to configuration.

use super::*;
use crate::changes::many;
use crate::changes::protection::{protect, protected, raise};

#[tokio::test]
async fn the_overview_says_when_there_is_no_protection() {
    let writ = Gateway::start().await;
    let mut tab = Tab::of(&writ.operator).await;
    tab.open("/console").await.shows(200, &["has no protection"]);
    protect(&writ, json!({"approvals": 1})).await.ok();
    assert!(!tab.open("/console").await.text.contains("has no protection"));
}

#[tokio::test]
async fn a_change_is_shown_as_a_diff_with_its_replay_and_is_applied_by_a_vote() {
    let writ = protected().await;
    writ.agent.invoke("send", json!({"amount": 600})).await;
    let change =
        writ.operator.post("/changes", merged(raise(), json!({"note": MARKUP}))).await.parked();
    let (mut tab, page) = (Tab::of(&writ.approver).await, approval_page(&change));
    tab.until("/console/approvals", "update limit cap").await;
    tab.until(&page, "over a limit").await;
    let seen = tab.open(&page).await;
    seen.shows(200, &["-  &quot;amount&quot;: 500", "+  &quot;amount&quot;: 900", "May loosen"]);
    assert!(!seen.text.contains("<img src=x"));
    tab.submit(&page, &[("do", "approve")]).await.leads_to(&page);
    tab.until(&page, "It was applied").await;
}

#[tokio::test]
async fn every_step_of_a_long_change_is_on_some_page() {
    let writ = protected().await;
    let change =
        writ.operator.post("/changes", json!({"actions": many(30, MARKUP)})).await.parked();
    let (mut tab, page) = (Tab::of(&writ.approver).await, approval_page(&change));
    tab.open(&page).await.shows(200, &["1 to 25 of 30", "Next page"]);
    let rest = tab.open(&format!("{page}?cursor=25")).await;
    rest.shows(200, &["26 to 30 of 30", "a29"]);
    assert!(!rest.text.contains("<img src=x"));
    tab.open(&format!("{page}?cursor=x")).await.shows(400, &["names no page of the list"]);
}
