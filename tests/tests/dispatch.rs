//! Everything is checked again between the last vote and the request.

use writ_tests::*;

async fn park(writ: &Gateway) -> Value {
    writ.secret("K", "the vaulted value").await;
    let headers = json!({"X-Key": "{{secret:K}}"});
    writ.action(json!({"requiresApproval": true, "impact": cents(), "headers": headers})).await;
    writ.agent.invoke("send", json!({"amount": 10})).await.parked()
}

async fn assert_refused(writ: &Gateway, call: &Value, reason: &str) {
    writ.becomes(call, json!({"status": "failed", "grade": "refused", "rejectionReason": reason}))
        .await;
    assert_eq!(writ.provider.count(), 0);
}

async fn refused_after<T>(reason: &str, change: impl AsyncFnOnce(&Gateway) -> T) {
    let writ = Gateway::start().await;
    let call = park(&writ).await;
    change(&writ).await;
    writ.approver.approve(&call).await.ok();
    assert_refused(&writ, &call, reason).await;
}

async fn patch(writ: &Gateway, change: Value) {
    writ.governor.patch("/actions/send", change).await.ok();
}

#[tokio::test]
async fn a_new_version_refuses_the_call() {
    let moved = json!({"urlTemplate": "https://provider.test/elsewhere"});
    refused_after("action_changed", async |writ| patch(writ, moved).await).await;
    let cheaper = json!({"impact": merged(cents(), json!({"amount": "1"}))});
    refused_after("action_changed", async |writ| patch(writ, cheaper).await).await;
}

#[tokio::test]
async fn a_disabled_or_archived_action_refuses_the_call() {
    refused_after("action_disabled", async |writ| patch(writ, json!({"enabled": false})).await)
        .await;
    refused_after("action_disabled", async |writ| writ.governor.delete("/actions/send").await.ok())
        .await;
}

#[tokio::test]
async fn a_caller_who_has_lost_authority_is_refused() {
    refused_after("authority_revoked", async |writ| writ.revoke(&writ.agent).await).await;
    let scoped = json!({"metadata": {"requiredScope": "billing.refund"}});
    refused_after("authority_revoked", async |writ| patch(writ, scoped).await).await;
}

#[tokio::test]
async fn a_policy_that_now_denies_or_wants_more_votes_refuses_the_call() {
    for policy in [json!({"effect": "auto_deny", "minAmount": 1}), json!({"requiredApprovals": 2})]
    {
        refused_after("policy_denies", async |writ| writ.policy(policy).await).await;
    }
}

#[tokio::test]
async fn a_full_limit_refuses_the_call() {
    refused_after("impact_limit_exceeded", async |writ| writ.limit(json!({"amount": 9})).await)
        .await;
}

#[tokio::test]
async fn a_deleted_secret_refuses_the_call() {
    refused_after("credential_unavailable", async |writ| {
        writ.operator.delete("/secrets/K").await.ok()
    })
    .await;
}

#[tokio::test]
async fn a_change_to_nothing_that_was_bound_lets_the_call_through() {
    let writ = Gateway::start().await;
    let call = park(&writ).await;
    patch(&writ, json!({"name": "post", "description": "New."})).await;
    writ.secret("K", "the rotated value").await;
    writ.approver.approve(&call).await.ok();
    writ.becomes(&call, json!({"status": "succeeded"})).await;
    assert_eq!(writ.provider.only().header("x-key"), Some("the rotated value"));
}

/// With every message dropped, an approved call waits for the sweep that the test starts.
mod local {
    use super::*;
    use crate::faults::local::delivering;

    async fn approved() -> (Gateway, Value) {
        let writ = delivering(0).await;
        let call = park(&writ).await;
        writ.approver.approve(&call).await.ok();
        has(&writ.current(&call).await, json!({"status": "running", "grade": "pending"}));
        (writ, call)
    }

    #[tokio::test]
    async fn an_approver_revoked_after_the_last_vote_refuses_the_call() {
        let (writ, call) = approved().await;
        writ.revoke(&writ.approver).await;
        writ.advance(120).await;
        assert_refused(&writ, &call, "authority_revoked").await;
    }

    #[tokio::test]
    async fn a_call_shown_as_expired_is_not_sent_by_a_worker_whose_clock_is_behind() {
        let writ = delivering(0).await;
        writ.clock.set("2040-01-01T00:00:00Z");
        let (read, listed) =
            (park(&writ).await, writ.agent.invoke("send", json!({})).await.parked());
        writ.approver.approve(&read).await.ok();
        writ.approver.approve(&listed).await.ok();
        writ.clock.set("2040-01-02T01:00:00Z");
        has(&writ.current(&read).await, json!({"status": "expired"}));
        has(
            &writ.operator.get("/actions/invocations?limit=1").await.ok(),
            json!([{"status": "expired"}]),
        );
        writ.clock.set("2040-01-01T23:00:00Z");
        writ.advance(0).await;
        assert_eq!(writ.provider.count(), 0);
    }

    #[tokio::test]
    async fn starting_does_not_wait_for_an_approved_call_to_be_sent() {
        let (writ, call) = approved().await;
        writ.engine().recover().await.unwrap();
        assert_eq!(writ.provider.count(), 0);
        writ.advance(120).await;
        writ.becomes(&call, json!({"status": "succeeded"})).await;
    }

    #[tokio::test]
    async fn an_approved_call_in_a_restored_backup_is_unknown_and_is_not_sent() {
        let (writ, call) = approved().await;
        writ.engine().recover_from_backup().await.unwrap();
        writ.advance(120).await;
        has(&writ.current(&call).await, json!({"status": "unknown", "grade": "unknown"}));
        assert_eq!(writ.provider.count(), 0);
    }

    #[tokio::test]
    async fn a_call_that_expires_late_does_not_hide_its_successor_from_repeats() {
        let writ = delivering(0).await;
        writ.action(json!({"requiresApproval": true, "approvalTtlSeconds": 600})).await;
        let send = async || writ.agent.mcp().call("send", json!({})).await["invocationId"].clone();
        let first = send().await;
        writ.clock.advance(Duration::from_secs(601));
        let second = send().await;
        assert_ne!(first, second);
        writ.advance(0).await;
        assert_eq!(send().await, second);
    }

    #[tokio::test]
    async fn an_approved_call_waits_out_a_halt() {
        let (writ, call) = approved().await;
        writ.operator.post("/environment/halt", json!({})).await.ok();
        writ.advance(3_600).await;
        has(&writ.current(&call).await, json!({"status": "running"}));
        assert_eq!(writ.provider.count(), 0);
        writ.operator.post("/environment/resume", json!({})).await.ok();
        writ.advance(120).await;
        writ.becomes(&call, json!({"status": "succeeded"})).await;
        writ.provider.only();
    }

    #[tokio::test]
    async fn an_approved_call_expires_during_a_long_halt() {
        let (writ, call) = approved().await;
        writ.operator.post("/environment/halt", json!({})).await.ok();
        writ.advance(120).await;
        writ.clock.advance(Duration::from_secs(86_400));
        writ.operator.post("/environment/resume", json!({})).await.ok();
        writ.advance(120).await;
        writ.becomes(&call, json!({"status": "expired", "grade": "refused"})).await;
        assert_eq!(writ.provider.count(), 0);
    }
}
