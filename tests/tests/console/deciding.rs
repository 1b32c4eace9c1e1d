//! Voting, reconciling and resolving.

use super::*;

#[tokio::test]
async fn an_approver_sees_what_changes_and_the_limit_before_and_after() {
    let writ = Gateway::start().await;
    writ.secret("TOKEN", "a-value-for-the-provider").await;
    let headers = json!({"Authorization": "Bearer {{secret:TOKEN}}"});
    writ.action(json!({"impact": cents(), "headers": headers, "description": "Pays out."})).await;
    writ.limit(json!({"amount": 10_000})).await;
    writ.agent.invoke("send", json!({"amount": 1000})).await.ok();
    writ.policy(json!({"requiredApprovals": 2})).await;
    let call = writ.agent.invoke("send", json!({"amount": 2550})).await.parked();
    let mut tab = Tab::of(&writ.approver).await;
    tab.until("/console/approvals", "25.50 USD").await;
    let page = tab.open(&approval_page(&call)).await;
    page.shows(200, &["25.50 USD", "Pays out.", "Left now 90.00 USD", "After 64.50 USD"]);
    page.shows(200, &["0 of 2 approvals", "left to decide", "policy rule", "{{secret:TOKEN}}"]);
    assert!(!page.text.contains("a-value-for-the-provider"));

    let large = writ.agent.invoke("send", json!({"amount": 6000})).await.parked();
    writ.operator.patch("/impact-limits/cap", json!({"amount": 500})).await.ok();
    tab.open(&approval_page(&large)).await.shows(200, &["Left now 0.00 USD", "does not fit"]);
}

#[tokio::test]
async fn money_is_in_its_currencys_own_decimals() {
    let writ = Gateway::start().await;
    let mut tab = Tab::of(&writ.approver).await;
    for (unit, shown) in [("jpy", "12,345 JPY"), ("kwd", "12.345 KWD"), ("eur", "123.45 EUR")] {
        let impact = merged(cents(), json!({"unit": unit}));
        writ.action(json!({"name": unit, "requiresApproval": true, "impact": impact})).await;
        let call = writ.agent.invoke(unit, json!({"amount": 12_345})).await.parked();
        tab.open(&approval_page(&call)).await.shows(200, &[shown]);
    }
}

#[tokio::test]
async fn a_vote_is_cast_once_with_its_note_and_the_last_sends_the_call() {
    let writ = Gateway::start().await;
    writ.policy(json!({"requiredApprovals": 2})).await;
    let call = park(&writ, json!({"amount": 5})).await;
    let (mut tab, page) = (Tab::of(&writ.approver).await, approval_page(&call));
    tab.submit(&page, &[("do", "approve"), ("note", "One\r\ntwo")]).await.leads_to(&page);
    tab.open(&page).await.shows(200, &["1 of 2", "approver approved", "One\ntwo"]);
    tab.submit(&page, &[("do", "approve")]).await.shows(409, &["already voted"]);
    assert_eq!(writ.provider.count(), 0);
    let mut second = Tab::of(&writ.person("second", "approver").await).await;
    second.submit(&page, &[("do", "approve")]).await.leads_to(&page);
    second.until(&page, "Acknowledged").await;
    writ.provider.only();
}

#[tokio::test]
async fn a_refused_vote_says_why_and_keeps_the_note() {
    let writ = Gateway::start().await;
    let call = park(&writ, json!({"amount": 5})).await;
    let (mut tab, page) = (Tab::of(&writ.approver).await, approval_page(&call));
    let long = "é".repeat(1001);
    tab.submit(&page, &[("do", "deny"), ("note", &long)])
        .await
        .shows(400, &["Your denial was not recorded. Note must", &long]);
    tab.submit(&page, &[("do", "deny"), ("note", &long.repeat(20))]).await.shows(413, &["64 KiB"]);
    tab.submit(&page, &[]).await.shows(400, &[]);

    let same = writ.key(json!({"name": "b", "role": "approver", "principal": "agent"})).await;
    for (key, why) in [(&same, "someone else must"), (&writ.operator, "approvals:decide")] {
        let mut tab = Tab::of(key).await;
        assert!(!tab.open(&page).await.shows(200, &[why]).text.contains(r#"value="approve""#));
        tab.submit(&page, &[("do", "approve")]).await.shows(403, &[why]);
    }
    has(&writ.current(&call).await, json!({"status": "pending_approval"}));
}

#[tokio::test]
async fn an_operator_resolves_an_unknown_call_and_its_hold_comes_back() {
    let writ = Gateway::start().await;
    writ.limit(json!({"amount": 100})).await;
    let call = lose(&writ, Value::Null).await;
    let (mut tab, page) = (Tab::of(&writ.operator).await, call_page(&call));
    tab.until("/console", "0.10 USD unknown").await.shows(200, &["lossy", "0.90 USD left"]);
    let resolve = [("do", "resolve"), ("outcome", "failed"), ("evidence", "Not in the books.")];
    Tab::of(&writ.approver).await.submit(&page, &resolve).await.shows(403, &["actions:resolve"]);
    tab.submit(&page, &[("do", "reconcile")]).await.shows(409, &["No read-back could"]);
    tab.submit(&page, &resolve[..2]).await.shows(400, &["How you know is required."]);
    tab.submit(&page, &[("do", "note"), ("note", "Asked support.")]).await.leads_to(&page);
    tab.submit(&page, &resolve).await.leads_to(&page);
    let resolved = tab.until(&page, "Receipt").await;
    resolved.shows(
        200,
        &["Asked support.", "Resolved by operator: it did not happen", "Not in the books."],
    );
    resolved.shows(200, &[text(&writ.current(&call).await["receipt"])]);
    tab.until("/console", "1.00 USD left").await;
    writ.provider.only();
}

#[tokio::test]
async fn a_denial_that_lost_a_race_says_that_it_was_not_recorded() {
    let writ = Gateway::start().await;
    let call = park(&writ, json!({"amount": 5})).await;
    writ.person("second", "approver").await.approve(&call).await.ok();
    let mut tab = Tab::of(&writ.approver).await;
    let late = tab.submit(&approval_page(&call), &[("do", "deny"), ("note", "Too much")]).await;
    late.shows(
        409,
        &["Your denial was not recorded.", "already approved", "Your note was: Too much"],
    );
}

#[tokio::test]
async fn reconciling_has_a_worker_read_the_call_back() {
    let writ = Gateway::start().await;
    let call = lose_with_a_rule(&writ).await;
    let (page, reconcile) = (call_page(&call), [("do", "reconcile")]);
    Tab::of(&writ.approver).await.submit(&page, &reconcile).await.shows(403, &["actions:resolve"]);
    writ.provider.always(Answer::json(200, json!([{"tag": call["id"]}])));
    let mut tab = Tab::of(&writ.operator).await;
    tab.submit(&page, &reconcile).await.leads_to(&page);
    tab.until(&page, "The read-back matched.").await.shows(200, &["Confirmed"]);
    assert_eq!((writ.provider.writes().len(), writ.provider.reads().len()), (1, 1));
}

#[tokio::test]
async fn a_finding_quotes_nothing_from_a_list_or_of_an_action_that_selects() {
    let writ = Gateway::start().await;
    writ.provider.always(Answer::json(200, json!({"to": "private", "all": ["private"]})));
    let cases = [
        ("listed", "all.0", Value::Null, "expected &quot;ann&quot;, found no item with"),
        ("selects", "to", json!(["id"]), "to does not equal input.to"),
    ];
    for (name, path, select, finding) in cases {
        let checks = json!([{"path": path, "equals": "{{input.to}}"}]);
        let verify = json!({"url": "https://provider.test/things", "status": 200, "match": checks});
        writ.action(json!({"name": name, "verify": verify, "select": select})).await;
        let call = writ.agent.invoke(name, json!({"to": "ann"})).await.ok();
        let mut tab = Tab::of(&writ.operator).await;
        tab.until(&call_page(&call), finding).await;
        assert!(!tab.open(&call_page(&call)).await.text.contains("found &quot;private"));
    }
}

mod local {
    use super::*;

    #[tokio::test]
    async fn a_call_whose_read_back_did_not_match_is_a_warning_wherever_it_shows() {
        let writ = Gateway::local().await;
        let checks = json!([{"path": "state", "equals": "done"}]);
        let verify = json!({"url": "https://provider.test/things", "status": 200, "match": checks});
        writ.action(json!({"requiresApproval": true, "verify": verify})).await;
        writ.provider.always(Answer::json(200, json!({"state": "lost"})));
        let call = writ.agent.invoke("send", json!({})).await.parked();
        writ.approver.approve(&call).await.ok();
        writ.becomes(&call, json!({"status": "succeeded"})).await;
        for _ in 0..6 {
            writ.advance(700).await;
        }
        writ.becomes(&call, json!({"readBack": "mismatch"})).await;
        let mut tab = Tab::of(&writ.operator).await;
        for path in [call_page(&call), approval_page(&call)] {
            let page = tab.open(&path).await;
            page.shows(200, &["Mismatch. ", "record does not match"]);
            page.shows(200, &["expected &quot;done&quot;, found &quot;lost&quot;"]);
            assert!(page.text.contains("notice warn") && !page.text.contains("notice fair"));
        }
        writ.action(json!({"name": "plain", "governed": true})).await;
        let other = writ.agent.invoke("plain", json!({})).await.ok();
        let found = tab.open("/console/calls?mismatched=true").await.text;
        assert!(found.contains(r#"badge warn">Mismatch"#) && !found.contains(text(&other["id"])));
        for (wanted, only) in [(true, &call), (false, &other)] {
            let listed =
                writ.operator.get(&format!("/actions/invocations?mismatched={wanted}")).await;
            has(&listed.ok(), json!([{"id": only["id"]}]));
        }
    }

    #[tokio::test]
    async fn after_a_restore_a_request_says_that_its_call_may_have_been_sent() {
        let writ = Gateway::local().await;
        writ.action(json!({"name": "brief", "requiresApproval": true, "approvalTtlSeconds": 60}))
            .await;
        let lapsed = writ.agent.invoke("brief", json!({})).await.parked();
        writ.advance(61).await;
        writ.becomes(&lapsed, json!({"status": "expired"})).await;
        let call = park(&writ, json!({"amount": 5})).await;
        writ.services().workers.recover_from_backup().await.unwrap();

        let mut tab = Tab::of(&writ.operator).await;
        let page = tab.open(&approval_page(&call)).await;
        assert!(
            !page
                .shows(200, &["may have been sent before the restore"])
                .words()
                .contains("ran out")
        );
        tab.open(&call_page(&call)).await.shows(200, &["may have been sent since"]);
        tab.open("/console/approvals?status=expired").await.shows(200, &["May have been sent"]);
        tab.open(&approval_page(&lapsed)).await.shows(200, &["Its time ran out"]);
        let warning = async |call: &Value| {
            let path = format!("/approvals/{}", text(&call["approvalId"]));
            writ.operator.get(&path).await.ok().get("warning").cloned().unwrap()
        };
        assert!(text(&warning(&call).await).contains("may have been sent"));
        assert_eq!(warning(&lapsed).await, Value::Null);
    }

    #[tokio::test]
    async fn reconciling_uses_up_no_scheduled_read_back_and_works_after_the_last() {
        let writ = Gateway::local().await;
        let page = call_page(&lose_with_a_rule(&writ).await);
        let reconcile = async |reads: usize| {
            let mut tab = Tab::of(&writ.operator).await;
            tab.submit(&page, &[("do", "reconcile")]).await.leads_to(&page);
            writ.provider.wait_for(1 + reads).await;
        };
        for reads in 1..=3 {
            reconcile(reads).await;
        }
        for _ in 0..14 {
            writ.advance(3_700).await;
        }
        assert_eq!(writ.provider.reads().len(), 3 + 11);
        reconcile(3 + 11 + 1).await;
    }
}
