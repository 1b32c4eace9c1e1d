use std::collections::HashMap;

use writ_tests::*;

use super::stage::{Line, Stage, StandIn, adapter, confirmed, page, refused};
use crate::approvals::approval;
use crate::console::seen_by_approver;
use crate::console::tab::{Page, Tab, between};

struct Stripe {
    account: &'static str,
    payment: Value,
    /// Oldest first.
    refunds: Vec<Value>,
    status_of_new_refunds: &'static str,
    replies_by_key: HashMap<String, Value>,
}

impl Stripe {
    fn refund(&mut self, amount: u64, metadata: Value) -> Value {
        let (id, status) = (format!("re_{}", self.refunds.len()), self.status_of_new_refunds);
        let refund = json!({"id": id, "amount": amount, "currency": "usd", "status": status, "metadata": metadata});
        self.refunds.push(refund.clone());
        refund
    }
}

impl StandIn for Stripe {
    fn answer(
        &mut self,
        request: &Received,
        path: &str,
        query: &HashMap<String, String>,
    ) -> Answer {
        let found = match path {
            "/v1/account" => Some(json!({"id": self.account})),
            "/v1/payment_intents/pi_1" => Some(self.payment.clone()),
            "/v1/refunds" if request.is_read() => {
                return page(
                    self.refunds.iter().rev().cloned().collect(),
                    query.get("starting_after"),
                );
            }
            "/v1/refunds" => {
                let key = request.header("idempotency-key").unwrap().to_owned();
                let form: HashMap<_, _> = request.form().into_iter().collect();
                if !self.replies_by_key.contains_key(&key) {
                    let tag = json!({"writ_invocation": form["metadata[writ_invocation]"]});
                    let refund = self.refund(form["amount"].parse().unwrap(), tag);
                    self.replies_by_key.insert(key.clone(), refund);
                }
                self.replies_by_key.get(&key).cloned()
            }
            _ => self.refunds.iter().find(|refund| path == at("/v1/refunds", refund)).cloned(),
        };
        let missing = || Answer::json(404, json!({"error": {"code": "resource_missing"}}));
        found.map_or_else(missing, |body| Answer::json(200, body))
    }
}

async fn start(fields: Value) -> Stage<Stripe> {
    let stripe = Stripe {
        account: "acct_1",
        payment: json!({"livemode": false, "currency": "usd", "status": "succeeded", "amount_received": 5000}),
        refunds: Vec::new(),
        status_of_new_refunds: "succeeded",
        replies_by_key: HashMap::new(),
    };
    let config = json!({"account": "acct_1", "mode": "test", "currency": "usd"});
    let writ = Stage::start(stripe, merged(adapter("stripe.refund", config), fields)).await;
    writ.limit(json!({"amount": 10_000})).await;
    writ
}

fn refund(amount: u64) -> Value {
    json!({"paymentIntent": "pi_1", "amount": amount, "currency": "usd"})
}

async fn available(writ: &Gateway) -> Value {
    writ.operator.get("/impact-limits").await.ok()[0]["available"].clone()
}

#[tokio::test]
async fn a_preview_masks_the_error_of_its_preflight() {
    let writ = start(json!({"mask": {"detect": ["email"]}})).await;
    for status in [403, 500] {
        writ.provider.always(Answer::json(status, json!({"message": "ask ann@example.org"})));
        let refused = writ.agent.post("/actions/send/previews", json!({"input": refund(1)})).await;
        assert!(refused.text.contains("ask a***@example.org"), "{refused}");
    }
}

#[tokio::test]
async fn a_long_error_shows_no_start_of_a_masked_value() {
    let writ = start(json!({"mask": {"detect": ["card"]}})).await;
    for (padding, shown) in [(288, "****4444"), (488, "a message of 504 bytes")] {
        let message = format!("{}5555555555554444", ".".repeat(padding - 1) + " ");
        writ.provider.always(Answer::json(500, json!({"message": message})));
        let call = writ.agent.invoke("send", refund(1)).await.ok();
        let error = text(&call["error"]);
        assert!(error.contains(shown) && !error.contains("55555555"), "{error}");
    }
}

#[tokio::test]
async fn a_refund_is_tagged_sent_once_and_confirmed() {
    let writ = start(json!({})).await;
    let call = writ.agent.once("k").invoke("send", refund(5000)).await.ok();
    has(&call, confirmed());
    has(
        &call["impact"],
        json!([{"unit": "usd", "amount": 5000}, {"unit": "resource_mutations", "amount": 1}]),
    );
    // Nothing is left to refund, yet a repeat is still answered with its original.
    has(
        &writ.agent.once("k").invoke("send", refund(5000)).await.ok(),
        json!({"id": call["id"], "replayed": true}),
    );
    let [write] = &writ.provider.writes()[..] else { panic!("not one write") };
    let id = text(&call["id"]);
    assert_eq!(
        write.body,
        format!("payment_intent=pi_1&amount=5000&metadata%5Bwrit_invocation%5D={id}")
    );
    assert_eq!(write.header("idempotency-key"), Some(id));
    assert!(write.header("stripe-version").is_some());
}

#[tokio::test]
async fn a_currency_that_stripe_counts_its_own_way_is_shown_and_limited_at_its_worth() {
    for (currency, impact, paid, words) in [
        ("mga", 70_000, 500_000, "is 6,000.00 MGA, more than the 5,000.00 MGA"),
        ("isk", 7, 50, "is 60 ISK, more than the 50 ISK"),
        ("ugx", 7, 50, "is 60 UGX, more than the 50 UGX"),
        ("jpy", 700, 5000, "is 6,000 JPY, more than the 5,000 JPY"),
    ] {
        let config = json!({"account": "acct_1", "mode": "test", "currency": currency});
        let writ = start(adapter("stripe.refund", config)).await;
        writ.state.lock().payment["currency"] = currency.into();
        let ask = async |amount| {
            writ.agent.invoke("send", merged(refund(amount), json!({"currency": currency}))).await
        };
        let cap =
            writ.limit(json!({"name": "own", "currency": currency, "amount": paid * 2})).await;
        ask(6000).await.naming(words);
        if impact == 7 {
            ask(750).await.invalid("input.amount");
        }

        writ.policy(json!({"minAmount": impact})).await;
        writ.policy(json!({"name": "more", "minAmount": impact + 1, "effect": "auto_deny"})).await;
        let call = ask(700).await.parked();
        let review = writ.review(&call).await;
        has(&review[0], json!({"label": "Refund", "amount": impact}));
        has(&review[2], json!({"label": "Paid", "amount": paid}));
        writ.approver.approve(&call).await.ok();
        writ.becomes(&call, json!({"status": "succeeded"})).await;
        assert_eq!(writ.state.lock().refunds[0]["amount"], 700);
        let left = json!({"available": paid * 2 - impact});
        has(&writ.operator.get(&at("/impact-limits", &cap)).await.ok(), left);
    }
}

#[tokio::test]
async fn of_a_refunds_two_impacts_a_policy_reads_the_money_and_limits_count_both() {
    let writ = start(json!({})).await;
    writ.policy(json!({"minAmount": 100})).await;
    let changes = json!({"name": "changes", "dimension": "resource_mutations", "currency": null, "amount": 1});
    writ.limit(changes).await;
    writ.agent.invoke("send", refund(100)).await.parked();
    has(&writ.agent.invoke("send", refund(99)).await.ok(), confirmed());
    has(&writ.agent.invoke("send", refund(1)).await.ok(), refused("impact_limit_exceeded"));
    assert_eq!(writ.provider.writes().len(), 1);
}

#[tokio::test]
async fn a_lost_refund_is_found_on_a_later_page_and_not_sent_again() {
    let writ = start(json!({})).await;
    let call = writ.lose(Line::DropsReplies, refund(100)).await;
    for _ in 0..5 {
        writ.state.lock().refund(100, json!({}));
    }
    writ.line(Line::Sound);
    writ.advance(6).await;
    writ.becomes(&call, confirmed()).await;
    assert_eq!(writ.provider.writes().len(), 1);
}

#[tokio::test]
async fn a_refund_in_the_wrong_currency_mode_or_account_is_never_sent() {
    let writ = start(json!({})).await;
    let send = async |input| writ.agent.invoke("send", input).await;
    send(merged(refund(1), json!({"currency": "eur"}))).await.invalid("input.currency");
    send(merged(refund(1), json!({"paymentIntent": "pi_2"}))).await.invalid("input.paymentIntent");
    send(refund(5001)).await.invalid("input.amount").naming("50.00 USD");
    writ.state.lock().payment["currency"] = json!("jpy");
    send(refund(1)).await.invalid("input.currency").naming("jpy");
    writ.state.lock().payment["currency"] = json!("usd");
    writ.state.lock().payment["livemode"] = json!(true);
    has(&send(refund(1)).await.ok(), refused("credential_unavailable"));
    writ.state.lock().payment["livemode"] = json!(false);
    writ.state.lock().account = "acct_2";
    has(&send(refund(1)).await.ok(), refused("credential_unavailable"));
    writ.line(Line::DropsReads);
    has(&send(refund(1)).await.ok(), json!({"status": "failed", "grade": "failed"}));
    assert!(writ.provider.writes().is_empty());
    assert_eq!(available(&writ).await, 10_000);
}

#[tokio::test]
async fn the_approver_sees_what_is_refundable_and_the_account_is_checked_again() {
    let writ = start(json!({"requiresApproval": true})).await;
    for _ in 0..3 {
        writ.state.lock().refund(400, json!({}));
    }
    let call = writ.agent.invoke("send", refund(100)).await.parked();
    let refundable =
        json!({"label": "Refundable", "kind": "money", "amount": 3800, "currency": "usd"});
    assert!(writ.review(&call).await.as_array().unwrap().contains(&refundable));
    seen_by_approver(&writ, &call)
        .await
        .shows(200, &["Refundable38.00 USD", "These facts were read"]);
    let unread = writ.agent.invoke("send", refund(200)).await.parked();
    writ.state.lock().account = "acct_2";
    writ.approver.approve(&unread).await.ok();
    writ.becomes(&unread, refused("credential_unavailable")).await;
    assert!(writ.provider.writes().is_empty());
}

async fn parked_refunds<const N: usize>(amounts: [u64; N]) -> (Stage<Stripe>, [Value; N]) {
    let writ = start(json!({"requiresApproval": true})).await;
    let calls = join_all(amounts.map(|amount| writ.agent.invoke("send", refund(amount)))).await;
    let calls = std::array::from_fn(|index| calls[index].parked());
    (writ, calls)
}

/// A pending approval that no vote counts for, whose review has this version and amount refunded.
fn asking(version: u32, refunded: u64) -> Value {
    let review = json!([{}, {}, {}, {"label": "Already refunded", "amount": refunded}, {}, {}]);
    json!({"status": "pending", "approvedCount": 0, "payload": {"reviewVersion": version, "review": review}})
}

async fn approve_version(approver: &Client, call: &Value, version: u32) -> Reply {
    approver.post(&format!("{}/approve", approval(call)), json!({"reviewVersion": version})).await
}

#[tokio::test]
async fn a_second_refund_shows_the_first_and_takes_only_a_vote_on_that() {
    let (writ, [first, second]) = parked_refunds([1000, 2000]).await;
    writ.approver.approve(&first).await.ok();
    writ.becomes(&first, confirmed()).await;
    writ.clock.advance(Duration::from_secs(600));
    let before = writ.services().base.clock.now();
    let shown = writ.approver.until(&approval(&second), asking(2, 1000)).await;
    assert!(text(&shown["payload"]["reviewReadAt"]).parse::<jiff::Timestamp>().unwrap() >= before);
    writ.approver.approve(&second).await.fails(409, "CONFLICT").naming("have changed");
    approve_version(&writ.approver, &second, 1).await.fails(409, "CONFLICT");

    let (mut tab, path) = (Tab::of(&writ.approver).await, format!("/console{}", approval(&second)));
    let page = tab.open(&path).await;
    page.shows(200, &["Already refunded10.00 USD", "have changed since"]);
    let version = between(&page.text, r#"name="reviewVersion" value=""#, "\"");
    tab.submit(&path, &[("do", "approve"), ("reviewVersion", version)]).await.leads_to(&path);
    writ.becomes(&second, confirmed()).await;
}

#[tokio::test]
async fn of_refunds_approved_together_one_is_sent_and_the_rest_are_asked_about_again() {
    let (writ, calls) = parked_refunds([1000; 4]).await;
    for vote in join_all(calls.iter().map(|call| writ.approver.approve(call))).await {
        vote.ok();
    }
    let asked = asking(2, 1000);
    let again =
        writ.approver.until("/approvals?status=pending", json!([asked, asked, asked])).await;
    assert_eq!(writ.provider.writes().len(), 1);
    let next = json!({"id": again[0]["invocationId"], "approvalId": again[0]["id"]});
    approve_version(&writ.approver, &next, 2).await.ok();
    writ.becomes(&next, confirmed()).await;
}

#[tokio::test]
async fn a_vote_lapses_when_more_has_been_refunded_but_not_when_less_has() {
    let writ = start(json!({})).await;
    writ.policy(json!({"requiredApprovals": 2})).await;
    // Too long for the call's own item, so that the review is stored beside it.
    writ.state.lock().payment["description"] = json!("€".repeat(1000));
    writ.state.lock().refund(500, json!({}));
    let call = writ.agent.invoke("send", refund(100)).await.parked();
    writ.approver.approve(&call).await.ok();
    let shows = async |version: u32, refunded: u64, votes: u32| {
        writ.clock.advance(Duration::from_secs(30));
        let mut expected = merged(asking(version, refunded), json!({"approvedCount": votes}));
        expected["payload"]["review"].as_array_mut().unwrap().push(json!({"label": "Description"}));
        writ.approver.until(&approval(&call), expected).await;
    };
    writ.state.lock().refunds[0]["status"] = json!("failed");
    shows(1, 0, 1).await;
    writ.state.lock().refund(300, json!({}));
    shows(2, 300, 0).await;
}

#[tokio::test]
async fn a_refund_that_no_longer_fits_its_payment_cannot_be_approved() {
    let (writ, [call]) = parked_refunds([3000]).await;
    writ.state.lock().refund(4000, json!({}));
    let path = format!("/console{}", approval(&call));
    Tab::of(&writ.approver).await.until(&path, "cannot be approved").await;
    writ.approver.approve(&call).await.fails(409, "CONFLICT").naming("left to refund");
}

#[tokio::test]
async fn a_pending_refund_is_confirmed_only_once_it_succeeds_even_days_later() {
    let writ = start(json!({})).await;
    writ.state.lock().status_of_new_refunds = "pending";
    let call = writ.agent.invoke("send", refund(100)).await.ok();
    for _ in 0..12 {
        writ.advance(6 * 3600 + 1).await;
        has(&writ.current(&call).await, json!({"grade": "acknowledged", "readBack": "pending"}));
    }
    writ.state.lock().refunds[0]["status"] = json!("succeeded");
    writ.advance(6 * 3600 + 1).await;
    writ.becomes(&call, confirmed()).await;
}

#[tokio::test]
async fn a_refund_that_later_fails_gives_its_hold_back_once() {
    for first in ["pending", "succeeded"] {
        let writ = start(json!({})).await;
        writ.agent.invoke("send", refund(1000)).await.ok();
        writ.state.lock().status_of_new_refunds = first;
        let call = writ.agent.invoke("send", refund(100)).await.ok();
        assert_eq!(available(&writ).await, 8900);
        writ.state.lock().refunds[1]["status"] = json!("failed");
        for _ in 0..2 {
            has(
                &writ.effect(&call, "reconcile").await.ok(),
                json!({"status": "failed", "grade": "failed"}),
            );
            assert_eq!(available(&writ).await, 9000);
        }
        assert_ne!(writ.current(&call).await["receipt"], call["receipt"]);
    }
}

#[tokio::test]
async fn a_replay_sends_the_same_bytes_under_the_same_key_and_takes_no_second_hold() {
    let writ = start(json!({})).await;
    let call = writ.lose(Line::DropsWrites, refund(100)).await;
    writ.line(Line::Sound);
    has(
        &writ.effect(&call, "replay").await.ok(),
        merged(confirmed(), json!({"attempts": [{}, {}]})),
    );
    let [first, second] = &writ.provider.writes()[..] else { panic!("not two writes") };
    assert_eq!((&first.body, &first.headers), (&second.body, &second.headers));
    assert_eq!(available(&writ).await, 9900);
    writ.effect(&call, "replay").await.fails(409, "CONFLICT");
}

#[tokio::test]
async fn a_replay_that_is_refused_or_rejected_leaves_the_call_unknown_and_held() {
    let writ = start(json!({})).await;
    let call = writ.lose(Line::DropsWrites, refund(100)).await;
    writ.operator.post("/environment/halt", json!({})).await.ok();
    writ.effect(&call, "replay").await.fails(409, "ENVIRONMENT_HALTED");
    writ.operator.post("/environment/resume", json!({})).await.ok();
    writ.operator.patch("/actions/send", json!({"enabled": false})).await.ok();
    writ.effect(&call, "replay").await.fails(409, "CONFLICT").naming("disabled");
    writ.operator.patch("/actions/send", json!({"enabled": true})).await.ok();
    writ.state.lock().account = "acct_2";
    writ.effect(&call, "replay").await.fails(409, "CONFLICT").naming("acct_2");
    assert_eq!(writ.provider.writes().len(), 1);

    writ.provider.answer(|request| match request.target.as_str() {
        "/v1/account" => Answer::json(200, json!({"id": "acct_1"})),
        _ => Answer::json(404, json!({})),
    });
    has(
        &writ.effect(&call, "replay").await.ok(),
        json!({"status": "unknown", "responseStatus": 404}),
    );
    writ.clock.advance(Duration::from_secs(23 * 3600));
    writ.effect(&call, "replay").await.fails(409, "CONFLICT").naming("23 hours");
    assert_eq!((writ.provider.writes().len(), available(&writ).await), (2, json!(9900)));
}
