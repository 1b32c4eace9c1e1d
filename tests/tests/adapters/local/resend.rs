use std::collections::HashMap;

use writ_tests::*;

use super::stage::{Line, Stage, StandIn, adapter, confirmed, page};
use crate::console::seen_by_approver;
use crate::console::tab::Page;

#[derive(Default)]
struct Resend {
    can_only_send: bool,
    /// Oldest first, each with its idempotency key.
    emails: Vec<(String, Value)>,
}

impl StandIn for Resend {
    fn answer(
        &mut self,
        request: &Received,
        path: &str,
        query: &HashMap<String, String>,
    ) -> Answer {
        if !request.is_read() {
            let key = request.header("idempotency-key").unwrap();
            let place =
                self.emails.iter().position(|(own, _)| own == key).unwrap_or(self.emails.len());
            let id = format!("email-{place}");
            if place == self.emails.len() {
                let email = merged(request.json(), json!({"id": id, "last_event": "opened"}));
                self.emails.push((key.to_owned(), email));
            }
            return Answer::json(200, json!({"id": id}));
        }
        let mut emails = self.emails.iter().rev().map(|(_, email)| email.clone());
        match path {
            _ if self.can_only_send => Answer::json(401, json!({"name": "restricted_api_key"})),
            "/emails" => page(
                emails.map(|email| merged(email, json!({"tags": null}))).collect(),
                query.get("after"),
            ),
            _ => Answer::json(200, emails.find(|email| path == at("/emails", email)).unwrap()),
        }
    }
}

async fn start(fields: Value) -> Stage<Resend> {
    let config = json!({"domain": "shop.test", "fromAddresses": ["help@shop.test"]});
    Stage::start(Resend::default(), merged(adapter("resend.email_send", config), fields)).await
}

fn email(fields: Value) -> Value {
    merged(
        json!({"from": "Shop <help@shop.test>", "to": ["a@x.test"], "subject": "Hi", "text": "Hello"}),
        fields,
    )
}

#[tokio::test]
async fn every_recipient_is_counted_and_shown_and_the_email_is_confirmed() {
    let writ = start(json!({"requiresApproval": true})).await;
    let input =
        email(json!({"cc": ["b@x.test"], "bcc": ["c@x.test", "d@x.test"], "replyTo": "e@x.test"}));
    let call = writ.agent.invoke("send", input).await.parked();
    has(&call["impact"], json!([{"dimension": "emails", "amount": 4}]));
    has(
        &writ.review(&call).await[3],
        json!({"label": "Bcc", "addresses": ["c@x.test", "d@x.test"]}),
    );
    seen_by_approver(&writ, &call).await.shows(200, &["4 emails", "Bccc@x.testd@x.test"]);
    writ.approver.approve(&call).await.ok();
    writ.becomes(&call, confirmed()).await;
    let tags = json!([{"name": "writ_invocation", "value": call["id"]}]);
    has(&writ.provider.writes()[0].json(), json!({"reply_to": "e@x.test", "tags": tags}));
}

#[tokio::test]
async fn a_lost_email_is_told_from_its_twins_on_a_later_page() {
    let writ = start(json!({})).await;
    let never_sent = writ.lose(Line::DropsWrites, email(json!({}))).await;
    let call = writ.lose(Line::DropsReplies, email(json!({}))).await;
    writ.line(Line::Sound);
    for _ in 0..4 {
        writ.agent.invoke("send", email(json!({}))).await.ok();
    }
    has(&writ.effect(&call, "reconcile").await.ok(), confirmed());
    has(&writ.effect(&never_sent, "reconcile").await.ok(), json!({"status": "unknown"}));
    assert_eq!(writ.provider.writes().len(), 6);
}

#[tokio::test]
async fn a_sending_only_key_gives_acknowledged_and_its_lost_email_is_settled_by_replay() {
    let writ = start(json!({})).await;
    writ.state.lock().can_only_send = true;
    let acknowledged =
        json!({"status": "succeeded", "grade": "acknowledged", "readBack": "unavailable"});
    has(&writ.agent.invoke("send", email(json!({}))).await.ok(), acknowledged.clone());
    let call = writ.lose(Line::DropsReplies, email(json!({}))).await;
    writ.line(Line::Sound);
    has(&writ.effect(&call, "replay").await.ok(), acknowledged);
    assert_eq!(writ.state.lock().emails.len(), 2);
}

#[tokio::test]
async fn a_bounce_is_never_confirmed_and_a_clash_of_keys_is_unknown() {
    let writ = start(json!({})).await;
    let call = writ.lose(Line::DropsReplies, email(json!({}))).await;
    writ.state.lock().emails[0].1["last_event"] = json!("bounced");
    writ.line(Line::Sound);
    has(
        &writ.effect(&call, "reconcile").await.ok(),
        json!({"grade": "acknowledged", "readBack": "mismatch"}),
    );
    writ.provider.always(Answer::json(409, json!({"name": "concurrent_idempotent_requests"})));
    has(&writ.agent.invoke("send", email(json!({}))).await.ok(), json!({"status": "unknown"}));
}

#[tokio::test]
async fn other_senders_and_hidden_recipients_are_refused() {
    let writ = start(json!({})).await;
    for (fields, path) in [
        (json!({"from": "ceo@shop.test"}), "input.from"),
        (json!({"from": "help@shop.test.evil.test"}), "input.from"),
        (json!({"from": "help@shop.test <x@evil.test>"}), "input.from"),
        (json!({"to": ["a@x.test, b@x.test"]}), "input.to.0"),
        (json!({"bcc": ["A <a@x.test>, B <b@x.test>"]}), "input.bcc.0"),
        (json!({"subject": "Hi\r\nBcc: z@x.test"}), "input.subject"),
        (json!({"to": []}), "input.to"),
        (json!({"attachments": []}), "input.attachments"),
    ] {
        writ.agent.invoke("send", email(fields)).await.invalid(path);
    }
    assert_eq!(writ.provider.count(), 0);
}
