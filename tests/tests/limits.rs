//! Limits on what calls may add up to.

use futures_util::StreamExt;
use writ_tests::*;

async fn paying() -> Gateway {
    let writ = Gateway::start().await;
    writ.action(json!({"impact": cents()})).await;
    writ
}

/// Whether the call was sent. If not, a limit refused it.
async fn pays(key: &Client, action: &str, amount: u64) -> bool {
    let call = key.invoke(action, json!({"amount": amount})).await.ok();
    if call["status"] != "succeeded" {
        let reason = "impact_limit_exceeded";
        has(&call, json!({"status": "failed", "grade": "refused", "rejectionReason": reason}));
    }
    call["status"] == "succeeded"
}

async fn standing(writ: &Gateway, limit: &Value) -> Value {
    writ.operator.get(&at("/impact-limits", limit)).await.ok()
}

#[tokio::test]
async fn four_hundred_racing_calls_of_7_against_1000_send_142_and_leave_6() {
    // An emulator starts a process for each call in flight.
    let at_once = if Gateway::is_serverless() { 8 } else { 100 };
    let writ = paying().await;
    let limit = writ.limit(json!({"amount": 1_000})).await;
    let keys = join_all(["a", "b", "c", "d"].map(|name| writ.person(name, "agent"))).await;
    let racing = futures_util::stream::iter(keys.iter().cycle().take(400));
    let paid: Vec<_> =
        racing.map(|key| pays(key, "send", 7)).buffer_unordered(at_once).collect().await;
    assert_eq!(paid.iter().filter(|paid| **paid).count(), 142);
    assert_eq!(writ.provider.count(), 142);
    has(&standing(&writ, &limit).await, json!({"available": 6}));
    assert!(pays(&writ.agent, "send", 6).await);
    assert!(!pays(&writ.agent, "send", 1).await);
}

#[tokio::test]
async fn a_limit_counts_only_later_calls_and_a_refusal_says_why() {
    let writ = paying().await;
    assert!(pays(&writ.agent, "send", 500).await);
    let limit = writ.limit(json!({"name": "refunds", "amount": 100})).await;
    let fresh = json!({
        "limit": 100, "unit": "usd", "scope": "environment", "consumed": 0, "reserved": 0,
        "unknownExposure": 0, "available": 100, "archived": false,
    });
    has(&limit, fresh);
    assert!(pays(&writ.agent, "send", 63).await);
    let call = writ.agent.invoke("send", json!({"amount": 50})).await.ok();
    let error = "The limit \"refunds\" has 0.37 USD of 1.00 USD left and this call needs 0.50 USD; \
                 it does not reset.";
    has(&call, json!({"error": error}));
    let room = writ.agent.mcp().call("writ_limits", json!({})).await;
    has(&room["output"], json!({"limits": [{"summary": "0.37 USD of 1.00 USD left"}]}));
    has(&writ.current(&call).await, json!({"grade": "refused"}));
    assert_eq!(writ.provider.count(), 2);
}

#[tokio::test]
async fn a_tools_description_gives_money_in_its_currency() {
    let writ = Gateway::start().await;
    for (name, unit, amount, words) in [
        ("fixed", "usd", "7000", "70.00 USD."),
        ("cents", "usd", "input.n", "input.n, where 100 is 1.00 USD."),
        ("dollars", "usd", "input.n * 100", "input.n, where 100 is 100.00 USD."),
        ("yen", "jpy", "input.n", "input.n, where 100 is 100 JPY."),
        ("each", "kwd", "count(input.n) * 50", "0.050 KWD for each item of input.n."),
    ] {
        let impact = merged(cents(), json!({"unit": unit, "amount": amount}));
        writ.action(json!({"name": name, "impact": impact})).await;
        let tool = writ.agent.mcp().tool(name).await;
        assert!(text(&tool["description"]).contains(&format!("Moves money: {words}")), "{tool}");
    }
}

#[tokio::test]
async fn a_call_takes_from_every_limit_that_applies_or_from_none() {
    let writ = paying().await;
    let wide = writ.limit(json!({"name": "wide", "amount": 100})).await;
    let narrow = writ.limit(json!({"name": "narrow", "amount": 30, "actionName": "send"})).await;
    writ.limit(json!({"name": "euros", "currency": "eur", "amount": 0})).await;
    writ.limit(json!({"name": "mail", "dimension": "emails", "currency": null, "amount": 0})).await;
    writ.action(json!({"name": "other", "impact": cents()})).await;
    assert!(pays(&writ.agent, "send", 20).await);
    assert!(!pays(&writ.agent, "send", 20).await);
    assert!(pays(&writ.agent, "other", 75).await);
    assert!(!pays(&writ.agent, "send", 10).await);
    has(&standing(&writ, &wide).await, json!({"available": 5}));
    has(&standing(&writ, &narrow).await, json!({"available": 10}));
}

#[tokio::test]
async fn neither_a_rename_nor_the_case_of_a_dimension_or_currency_escapes_a_limit() {
    let writ = paying().await;
    let limit = writ
        .limit(json!({"dimension": "Money", "currency": "USD", "amount": 0, "actionName": "send"}))
        .await;
    writ.operator.patch("/actions/send", json!({"name": "post"})).await.ok();
    assert!(!pays(&writ.agent, "post", 1).await);
    has(&standing(&writ, &limit).await, json!({"actionName": "post"}));
}

#[tokio::test]
async fn each_principal_has_one_bucket_of_an_agent_limit() {
    let writ = paying().await;
    writ.limit(json!({"amount": 10, "scope": "agent"})).await;
    let rotated = writ.key(json!({"name": "new", "role": "agent", "principal": "agent"})).await;
    assert!(pays(&writ.agent, "send", 10).await);
    assert!(!pays(&rotated, "send", 1).await);
    assert!(pays(&writ.person("other", "agent").await, "send", 10).await);
}

#[tokio::test]
async fn each_end_user_has_a_bucket_and_calls_with_none_share_one() {
    let writ = paying().await;
    writ.limit(json!({"amount": 10, "scope": "end_user"})).await;
    let app = writ.key(json!({"name": "app", "role": "agent", "scopes": ["end-users:act"]})).await;
    assert!(pays(&app.for_user("u1"), "send", 10).await);
    assert!(!pays(&app.for_user("u1"), "send", 1).await);
    assert!(pays(&app, "send", 10).await);
    assert!(!pays(&writ.agent, "send", 1).await);
    assert!(pays(&app.for_user("-"), "send", 10).await);
}

#[tokio::test]
async fn a_changed_amount_keeps_what_was_used_and_an_archived_limit_lets_go() {
    let writ = paying().await;
    let path = at("/impact-limits", &writ.limit(json!({"amount": 100})).await);
    assert!(pays(&writ.agent, "send", 60).await);
    let lowered = writ.operator.patch(&path, json!({"amount": 50, "name": "lower"})).await.ok();
    has(&lowered, json!({"name": "lower", "limit": 50, "available": 0}));
    assert!(!pays(&writ.agent, "send", 1).await);
    has(&writ.operator.patch(&path, json!({"amount": 70})).await.ok(), json!({"available": 10}));
    writ.operator.patch(&path, json!({"period": "hour"})).await.invalid("period");

    writ.operator.delete(&path).await.ok();
    assert!(pays(&writ.agent, "send", 500).await);
    assert_eq!(writ.operator.get("/impact-limits").await.ok(), json!([]));
    has(
        &writ.operator.get("/impact-limits?includeArchived=true").await.ok(),
        json!([{"archived": true}]),
    );
}

#[tokio::test]
async fn a_limit_made_again_with_the_same_terms_gets_its_count_back() {
    let writ = paying().await;
    let first = writ.limit(json!({"amount": 100})).await;
    assert!(pays(&writ.agent, "send", 60).await);
    let twin = writ.limit(json!({"name": "twin", "amount": 100})).await;
    assert!(pays(&writ.agent, "send", 30).await);
    for limit in [&first, &twin] {
        writ.operator.delete(&at("/impact-limits", limit)).await.ok();
    }
    for other in [json!({"scope": "agent"}), json!({"actionName": "send"})] {
        let terms = merged(json!({"name": other.to_string(), "amount": 500}), other);
        has(&writ.limit(terms).await, json!({"available": 500}));
    }

    let again = writ.limit(json!({"name": "again", "amount": 95})).await;
    has(&again, json!({"id": first["id"], "name": "again", "available": 5, "archived": false}));
    assert!(!pays(&writ.agent, "send", 6).await);
    has(&writ.limit(json!({"amount": 100})).await, json!({"id": twin["id"], "available": 70}));
    assert!(pays(&writ.agent, "send", 5).await);
}

#[tokio::test]
async fn a_call_in_flight_shows_as_reserved() {
    let writ = paying().await;
    let path = at("/impact-limits", &writ.limit(json!({"amount": 100})).await);
    let gate = Gate::default();
    writ.provider.always(Answer::new(200, "").behind(&gate));
    let watch = async {
        writ.operator.until(&path, json!({"reserved": 70, "consumed": 0, "available": 30})).await;
        assert!(!pays(&writ.agent, "send", 31).await);
        gate.open();
    };
    assert!(tokio::join!(pays(&writ.agent, "send", 70), watch).0);
    writ.operator.until(&path, json!({"reserved": 0, "consumed": 70, "available": 30})).await;
}

#[tokio::test]
async fn an_amount_is_counted_multiplied_or_refused() {
    let writ = paying().await;
    let impact =
        json!({"dimension": "emails", "amount": "count(input.to) * 2", "bound": "upper_bound"});
    writ.action(json!({"name": "mail", "impact": impact})).await;
    let limit = writ.limit(json!({"dimension": "emails", "currency": null, "amount": 10})).await;
    writ.agent.invoke("mail", json!({"to": ["a", "b", "c"]})).await.ok();
    has(&standing(&writ, &limit).await, json!({"available": 4, "unit": "emails"}));
    for amount in [json!(-1), json!(1.5), json!("7"), json!(u64::MAX)] {
        writ.agent.invoke("send", json!({"amount": amount})).await.invalid("input.amount");
    }
    let unbounded =
        json!({"status": "failed", "grade": "refused", "rejectionReason": "impact_unbounded"});
    has(&writ.agent.invoke("mail", json!({})).await.ok(), unbounded.clone());
    has(&writ.agent.invoke("send", json!({})).await.ok(), json!({"status": "succeeded"}));
    writ.policy(json!({"name": "all wait"})).await;
    let never_parked = merged(unbounded, json!({"decision": {"effect": "require_approval"}}));
    let call = writ.agent.invoke("mail", json!({})).await.ok();
    has(&call, never_parked);
    assert_eq!(call["approvalId"], json!(null));
    assert_eq!(writ.provider.count(), 2);
}

#[tokio::test]
async fn a_bad_limit_is_refused_with_the_place_of_each_fault() {
    let writ = paying().await;
    let save = async |body| writ.operator.post("/impact-limits", body).await;
    let bad =
        json!({"name": "", "dimension": "money", "period": "week", "amount": -1, "scope": "team"});
    save(bad)
        .await
        .invalid("name")
        .invalid("currency")
        .invalid("period")
        .invalid("amount")
        .invalid("scope");
    let good = json!({"name": "cap", "dimension": "sms", "period": "day", "amount": 1});
    save(merged(good.clone(), json!({"actionName": "missing"}))).await.invalid("actionName");
    for field in ["currency", "unit"] {
        save(merged(good.clone(), json!({field: "usd"}))).await.invalid(field);
    }
    save(good.clone()).await.created();
    save(good).await.fails(409, "CONFLICT");
    let other = at("/impact-limits", &writ.limit(json!({"name": "other", "amount": 1})).await);
    writ.operator.patch(&other, json!({"name": "cap"})).await.fails(409, "CONFLICT");
}

#[tokio::test]
async fn a_limit_warns_for_as_long_as_no_action_can_reach_it() {
    let writ = paying().await;
    has(&writ.limit(json!({"amount": 1})).await, json!({"warnings": []}));
    let euros = writ.limit(json!({"name": "euros", "currency": "eur", "amount": 1})).await;
    let warning = "this limit has no effect: no action that it applies to declares an impact \
                   with the dimension money and the unit eur";
    has(&euros, json!({"warnings": [warning]}));
    writ.action(json!({"name": "eu", "impact": merged(cents(), json!({"unit": "eur"}))})).await;
    has(&standing(&writ, &euros).await, json!({"warnings": []}));
    let misplaced = json!({"name": "other", "currency": "eur", "amount": 1, "actionName": "send"});
    has(&writ.limit(misplaced).await, json!({"warnings": [warning]}));
    writ.governor.delete("/actions/eu").await.ok();
    let warnings = column(&writ.operator.get("/impact-limits").await.ok(), "warnings");
    assert_eq!(warnings, [json!([]), json!([warning]), json!([warning])]);
}

#[tokio::test]
async fn ten_limits_apply_to_one_call_and_an_eleventh_is_refused() {
    let writ = paying().await;
    for number in 0..10 {
        writ.limit(json!({"name": format!("cap {number}"), "amount": 100})).await;
    }
    assert!(pays(&writ.agent, "send", 1).await);
    let eleventh = json!({"name": "more", "dimension": "money", "currency": "usd", "period": "day", "amount": 0});
    writ.operator
        .post("/impact-limits", eleventh)
        .await
        .fails(400, "VALIDATION_ERROR")
        .naming("10");
}

mod local {
    use super::*;

    #[tokio::test]
    async fn windows_follow_the_utc_calendar() {
        for (period, first, last, next) in [
            ("hour", "2040-02-29T10:00:00Z", "2040-02-29T10:58:00Z", "2040-02-29T11:00:00Z"),
            ("day", "2040-02-28T00:00:00Z", "2040-02-28T23:58:00Z", "2040-02-29T00:00:00Z"),
            ("month", "2040-02-01T00:00:00Z", "2040-02-29T23:58:00Z", "2040-03-01T00:00:00Z"),
        ] {
            let writ = paying().await;
            writ.clock.set(first);
            let limit = writ.limit(json!({"period": period, "amount": 10})).await;
            has(&limit, json!({"currentPeriod": {"start": first, "end": next}}));
            assert!(pays(&writ.agent, "send", 10).await);
            writ.clock.set(last);
            let refused = writ.agent.invoke("send", json!({"amount": 1})).await.ok();
            assert!(text(&refused["error"]).contains(&next[..16]), "{refused}");
            writ.clock.set(next);
            assert!(pays(&writ.agent, "send", 10).await);
        }
    }

    #[tokio::test]
    async fn a_total_outlasts_years_and_restarts() {
        let writ = paying().await;
        writ.limit(json!({"amount": 10})).await;
        assert!(pays(&writ.agent, "send", 10).await);
        writ.advance(1_000 * 86_400).await;
        assert!(!pays(&writ.restart().await.agent, "send", 1).await);
    }

    #[tokio::test]
    async fn a_hold_goes_back_to_the_window_it_was_claimed_in() {
        let writ = paying().await;
        writ.clock.set("2040-01-01T23:00:00Z");
        let limit = writ.limit(json!({"period": "day", "amount": 10})).await;
        writ.provider.always(Answer::hang_up());
        let lost = writ.agent.invoke("send", json!({"amount": 10})).await.ok();
        writ.advance(7_200).await;
        writ.provider.always(Answer::new(200, ""));
        assert!(pays(&writ.agent, "send", 10).await);
        has(&standing(&writ, &limit).await, json!({"consumed": 10, "unknownExposure": 0}));
        let resolve = at("/actions/invocations", &lost) + "/resolve";
        writ.operator
            .post(&resolve, json!({"outcome": "failed", "evidence": "Not there."}))
            .await
            .ok();
        assert!(!pays(&writ.agent, "send", 1).await);
    }
}
