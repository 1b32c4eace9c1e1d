//! Losing access: by a suspension, by a change of grants, or at the provider.

use super::*;

/// A company whose `send` takes two votes, with a call of the agent's that the controller has approved.
async fn with_a_vote(company: Company) -> (Company, Tab, Value) {
    company.gate(json!({"requiredApprovals": 2})).await;
    let call = company.writ.agent.invoke("send", json!({})).await.parked();
    let mut tab = company.console("controller").await;
    vote(&mut tab, &call).await.leads_to(&page_of(&call));
    assert_eq!(votes_for(&company, &call).await, 1);
    (company, tab, call)
}

async fn votes_for(company: &Company, call: &Value) -> Value {
    let path = format!("/approvals/{}", text(&call["approvalId"]));
    company.writ.operator.get(&path).await.ok()["approvedCount"].clone()
}

#[tokio::test]
async fn a_suspension_ends_sessions_tokens_calls_and_votes_for_good() {
    let (company, mut tab, call) = with_a_vote(Company::start().await).await;
    let (writ, tokens) = (&company.writ, company.connect("controller").await);
    let own = company.park(&tokens).await;
    let change = async |verb| {
        writ.operator
            .post(&format!("/principals/controller@example.test/{verb}"), json!({}))
            .await
            .ok()
    };
    has(
        &change("suspend").await,
        json!({"issuer": company.name, "roles": ["agent", "approver"], "keys": 0}),
    );
    company.try_sign_in(&mut company.tab(), "controller").await.shows(403, &["suspended"]);
    writ.becomes(&own, json!({"rejectionReason": "authority_revoked"})).await;
    for is_resumed in [false, true] {
        if is_resumed {
            change("resume").await;
        }
        tab.open("/console").await.leads_to("/console/sign-in");
        assert_eq!(mcp_status(&tokens.access).await, 401);
        refused(&company.try_refresh(&tokens).await, "invalid_grant", "suspended");
        assert_eq!(votes_for(&company, &call).await, 0);
    }
    assert_eq!(mcp_status(&company.connect("controller").await.access).await, 200);
}

#[tokio::test]
async fn a_change_of_grants_bites_at_once_and_so_does_deleting_the_issuer() {
    let (company, mut tab, call) = with_a_vote(Company::start().await).await;
    let tokens = company.connect("controller").await;
    company.declare(json!({"grants": [{"group": "staff", "role": "agent"}]})).await.ok();
    assert_eq!(votes_for(&company, &call).await, 0);
    tab.open("/console/approvals").await.shows(403, &["approvals:read"]);
    assert_eq!(mcp_status(&tokens.access).await, 200);

    company.writ.root.delete(&format!("/issuers/{}", company.name)).await.ok();
    assert_eq!(mcp_status(&tokens.access).await, 401);
    // An issuer of the same name is another, and revives nothing.
    company.declare(json!({})).await.ok();
    assert_eq!(
        (mcp_status(&tokens.access).await, votes_for(&company, &call).await),
        (401, 0.into())
    );
    refused(&company.try_refresh(&tokens).await, "invalid_grant", "");
    tab.open("/console").await.leads_to("/console/sign-in");
}

mod local {
    use super::*;

    async fn pass_minutes(company: &Company, minutes: u64) {
        for _ in 0..minutes / 5 {
            company.writ.advance(5 * 60).await;
        }
    }

    #[tokio::test]
    async fn a_call_and_a_vote_outlive_their_token_and_session() {
        let company = Company::local().await;
        company.gate(json!({"requiredApprovals": 2})).await;
        let tokens = company.connect("clerk").await;
        let (call, mut tab) = (company.park(&tokens).await, company.console("controller").await);
        vote(&mut tab, &call).await.leads_to(&page_of(&call));
        pass_minutes(&company, 3 * 60).await;
        tab.open("/console").await.shows(200, &[]);
        pass_minutes(&company, 2 * 60).await;
        tab.open("/console").await.leads_to("/console/sign-in");
        assert_eq!(mcp_status(&tokens.access).await, 401);
        company.writ.approver.approve(&call).await.ok();
        company.writ.becomes(&call, json!({"status": "succeeded"})).await;
    }

    #[tokio::test]
    async fn removal_at_the_provider_ends_everything_within_the_hour_with_nobody_present() {
        let (company, mut tab, call) = with_a_vote(Company::local().await).await;
        let tokens = company.connect("controller").await;
        let own = company.park(&tokens).await;
        company.issuer.state().people.remove("controller");
        pass_minutes(&company, 25).await;
        tab.open("/console").await.leads_to("/console/sign-in");
        refused(&company.try_refresh(&tokens).await, "invalid_grant", "");
        assert_eq!(votes_for(&company, &call).await, 0);
        assert!(!company.writ.operator.get("/approvers").await.text.contains("controller"));

        // What they did before stays void when they are taken back.
        company.issuer.employ("controller", &["staff", "finance"]);
        company.console("controller").await;
        assert_eq!(votes_for(&company, &call).await, 0);
        refused(&company.try_refresh(&tokens).await, "invalid_grant", "");
        assert_eq!(company.writ.approver.approve(&own).await.status, 409);
        assert_eq!(company.writ.provider.count(), 0);
    }

    #[tokio::test]
    async fn a_slow_sign_in_does_not_lengthen_the_hour() {
        let company = Company::local().await;
        company.declare(json!({"tokenLifetimeSeconds": 3600})).await.ok();
        let clock = company.writ.clock.clone();
        company.issuer.state().forge = Some(Box::new(move |claims, key| {
            clock.advance(Duration::from_secs(60));
            key.sign(&claims)
        }));
        let tokens = company.connect("clerk").await;
        assert_eq!(mcp_status(&tokens.access).await, 200);
        company.issuer.state().people.remove("clerk");
        company.writ.clock.advance(Duration::from_secs(3600 - 59));
        assert_eq!(mcp_status(&tokens.access).await, 401);
    }

    #[tokio::test]
    async fn leaving_a_group_at_the_provider_takes_the_vote_out_of_that_groups_count() {
        let company = Company::local().await;
        company.issuer.employ("controller", &["finance", "treasury"]);
        company.gate(json!({"requiredApprovals": 2, "approvers": {"groups": ["treasury"]}})).await;
        let call = company.writ.agent.invoke("send", json!({})).await.parked();
        let mut tab = company.console("controller").await;
        vote(&mut tab, &call).await.leads_to(&page_of(&call));
        company.issuer.employ("controller", &["finance"]);
        pass_minutes(&company, 25).await;
        assert_eq!(votes_for(&company, &call).await, 0);
        tab.open(&page_of(&call)).await.shows(200, &["Only the group treasury may decide"]);
    }

    #[tokio::test]
    async fn a_provider_that_is_down_breaks_no_live_token_and_loses_no_sign_in() {
        let company = Company::local().await;
        company.declare(json!({"tokenLifetimeSeconds": 3600})).await.ok();
        company.gate(json!({})).await;
        let first = company.connect("clerk").await;
        let call = company.park(&first).await;
        company.issuer.state().is_down = true;
        pass_minutes(&company, 55).await;
        assert_eq!(mcp_status(&first.access).await, 200);
        let second = company.refresh(&first).await;
        pass_minutes(&company, 5).await;
        // No token goes past the hour in which the provider last vouched.
        assert_eq!(mcp_status(&second.access).await, 401);
        let reply = company.try_refresh(&second).await;
        refused(&reply, "temporarily_unavailable", "for an hour");
        assert_eq!(reply.status, 503);

        company.issuer.state().is_down = false;
        pass_minutes(&company, 5).await;
        assert_eq!(mcp_status(&company.refresh(&second).await.access).await, 200);
        company.writ.approver.approve(&call).await.ok();
        company.writ.becomes(&call, json!({"status": "succeeded"})).await;
    }

    #[tokio::test]
    async fn where_the_provider_gives_no_refresh_token_people_sign_in_each_hour() {
        let company = Company::local().await;
        company.issuer.state().gives_refresh_tokens = false;
        let (tokens, mut tab) = (company.connect("clerk").await, company.console("clerk").await);
        pass_minutes(&company, 55).await;
        let tokens = company.refresh(&tokens).await;
        pass_minutes(&company, 5).await;
        assert_eq!(mcp_status(&tokens.access).await, 401);
        refused(&company.try_refresh(&tokens).await, "invalid_grant", "Sign in again");
        tab.open("/console").await.leads_to("/console/sign-in");
        company.console("clerk").await;
        refused(&company.try_refresh(&tokens).await, "invalid_grant", "Sign in again");
    }

    #[tokio::test]
    async fn a_new_sign_in_does_not_hide_that_the_provider_revoked_the_earlier_ones() {
        let company = Company::local().await;
        let stolen = company.connect("clerk").await;
        company.issuer.state().grants.clear();
        pass_minutes(&company, 1).await;
        company.console("clerk").await;
        refused(&company.try_refresh(&stolen).await, "invalid_grant", "");
    }
}
