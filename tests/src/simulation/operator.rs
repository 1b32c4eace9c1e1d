//! The operator, who sets the scene, resolves unknown calls and reads the books at the end.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::areas::Area;
use super::cluster::Cluster;
use super::history::{Call, Cap, number_of};
use super::lookups::Orders;
use super::network::secret;
use super::request::ApiRequest;
use super::rules::Rule;
use super::shop::HOST;
use super::tools::Tools;
use super::{STORM, refunds};
use crate::{cents, merged, text};
use writ_engine::testing::ROOT_KEY;

pub const APPROVAL_SECONDS: u64 = 120;

/// The groups of each approver.
pub const APPROVER_GROUPS: [&[&str]; 4] = [&["finance"], &["finance"], &["security"], &[]];

pub struct Member {
    pub id: String,
    pub key: String,
}

pub struct Cast {
    pub operator: String,
    pub agents: [Member; 2],
    /// As [`APPROVER_GROUPS`] describes them.
    pub approvers: [Member; 4],
}

/// What the API says once everything has come to rest.
pub struct Ending {
    pub calls: Vec<Value>,
    /// The calls that a person is shown as unknown.
    pub unknown: Vec<Value>,
    /// The room left in the first limit.
    pub available: u64,
    /// Whether the workers had left an expiry for this reading to store.
    pub finished_by_reading: bool,
}

pub async fn member(cluster: &Cluster, name: &str, role: &str) -> Member {
    let scopes = match role {
        "operator" => json!(["actions:govern"]),
        _ if cluster.world.has(Area::Accounts) => json!(["end-users:act"]),
        _ => json!([]),
    };
    issue(cluster, json!({"name": name, "role": role, "scopes": scopes})).await
}

pub async fn issue(cluster: &Cluster, body: Value) -> Member {
    let key = cluster.must(ApiRequest::new(ROOT_KEY, "POST", "/keys", body)).await;
    Member { id: text(&key["id"]).to_owned(), key: text(&key["key"]).to_owned() }
}

pub fn action(name: &str, fields: Value) -> Value {
    let base = json!({
        "name": name,
        "urlTemplate": format!("https://{HOST}/{name}"),
        "headers": {"X-Invocation": "{{invocation.id}}"},
        "impact": cents(),
    });
    merged(base, fields)
}

pub fn limit(name: &str, cap: Cap) -> Value {
    let (period, scope) = if cap.daily { ("day", "agent") } else { ("total", "environment") };
    json!({"name": name, "dimension": "money", "currency": "usd", "amount": cap.amount, "period": period, "scope": scope})
}

/// Declares the default environment's actions, policies and limits, and issues the other keys.
pub async fn set_up(cluster: &Cluster, operator: String) -> Cast {
    let world = &cluster.world;
    let (has_accounts, has_refunds) = (world.has(Area::Accounts), world.has(Area::Refunds));
    let save = async |method, path: &str, body| {
        cluster.must(ApiRequest::new(&operator, method, path, body)).await
    };
    save("PUT", "/secrets/K", json!({"value": secret(HOST, "first")})).await;
    let looks_up = world.chance(0.4) && !has_refunds;
    if looks_up {
        save("POST", "/actions", Orders::action()).await;
        let orders = Orders::draw(world);
        world.history.lock().orders = Some(orders);
    }
    let (is_personal, has_tools) = (world.has(Area::Privacy), world.has(Area::Tools));
    let sessions = has_tools.then(|| Tools::draw(world));
    world.history.lock().tools = sessions;
    for (name, gated) in [("direct", false), ("gated", true)] {
        let url = format!("https://{HOST}/applied/{{{{invocation.id}}}}");
        let mut verify =
            json!({"url": url, "status": 200, "match": [{"path": "applied", "equals": true}]});
        let is_long = world.chance(0.3) && !has_refunds;
        // A job that fails after its account is gone cannot be read back, so its call stays `succeeded`.
        let is_job = world.chance(0.25) && !has_accounts;
        if is_job {
            let job_is = |state| json!([{"path": "job", "equals": state}]);
            let checks = json!({"match": job_is("done"), "failWhen": job_is("failed"), "output": world.chance(0.5)});
            verify = merged(verify, checks);
        }
        world.history.lock().are_long[usize::from(gated)] = is_long;
        world.history.lock().are_jobs[usize::from(gated)] = is_job;
        let mut fields = json!({
            "headers": {"X-Invocation": "{{invocation.id}}", "X-Key": "{{secret:K}}"},
            "verify": (is_job || world.chance(0.5)).then_some(verify),
            "timeoutSeconds": is_long.then(|| world.draw(21..301)),
            "requiresApproval": gated,
            "mask": is_personal.then(|| json!({"input": ["tax"]})),
            "lookups": looks_up.then(Orders::lookups),
            "approvalTtlSeconds": APPROVAL_SECONDS,
        });
        if has_accounts {
            fields["headers"]["X-Token"] = "{{connection:shop}}".into();
        }
        if has_refunds {
            fields = merged(fields, refunds::fields());
        }
        if has_tools {
            save(
                "PUT",
                &format!("/servers/{name}"),
                Tools::server(&format!("https://{HOST}/{name}")),
            )
            .await;
            fields = merged(fields.clone(), Tools::fields(name, &fields["verify"]));
        }
        save("POST", "/actions", action(name, fields)).await;
        if looks_up {
            save("POST", "/approval-policies", Orders::policy(name)).await;
        }
    }
    let quorum = json!({"name": "quorum", "matchKind": "action", "matchActionName": "gated", "requiredApprovals": Call::VOTES_NEEDED});
    save("POST", "/approval-policies", quorum).await;
    // The looser policy above outranks it.
    let names_finance = world.chance(0.4);
    let finance = json!({
        "name": "finance", "matchKind": "action", "matchActionName": "gated", "priority": 200,
        "approvers": names_finance.then(|| json!({"groups": ["finance"]})),
    });
    save("POST", "/approval-policies", finance).await;
    world.history.lock().finance_until = if names_finance { Duration::MAX } else { Duration::ZERO };
    for (name, daily, amounts) in [("total", false, 10..80), ("daily", true, 8..40)] {
        let cap = Cap { amount: world.draw(amounts), daily, since: Duration::ZERO };
        save("POST", "/impact-limits", limit(name, cap)).await;
        world.history.lock().caps.push(cap);
    }
    for number in 0..world.draw(0..3) {
        let rule = Rule::draw(world, looks_up);
        let customer = if has_refunds { "input.paymentIntent" } else { "input.customer" };
        save("POST", "/impact-limits", rule.limit(&format!("rule{number}"), customer)).await;
        world.history.lock().rules.push(rule);
    }
    let (agent, approver) = (
        async |name| member(cluster, name, "agent").await,
        async |number: usize| {
            let (name, groups) = (format!("approver{number}"), APPROVER_GROUPS[number]);
            issue(cluster, json!({"name": name, "role": "approver", "groups": groups})).await
        },
    );
    Cast {
        agents: [agent("agent0").await, agent("agent1").await],
        approvers: [approver(0).await, approver(1).await, approver(2).await, approver(3).await],
        operator,
    }
}

/// The calls of an operator's environment. `filter` goes on the end of the query.
pub async fn list_calls(cluster: &Cluster, operator: &str, filter: &str) -> Vec<Value> {
    let ask = ApiRequest::get(operator, format!("/actions/invocations?limit=100{filter}"));
    serde_json::from_value(cluster.must(ask).await).unwrap()
}

/// Now and then asks the provider about the unknown calls, and records the truth. A refund may be
/// replayed instead, and is then never resolved, since the replay may still be on its way.
pub async fn resolve_unknowns(cluster: Arc<Cluster>, cast: Arc<Cast>) {
    let world = &cluster.world;
    // A read-back soon finds an unknown refund, so a replay must come sooner.
    let (rounds, most_millis) =
        if world.has(Area::Refunds) { (8, STORM * 150) } else { (world.draw(0..4), STORM * 500) };
    for _ in 0..rounds {
        sleep(world.between(0..most_millis)).await;
        for call in list_calls(&cluster, &cast.operator, "&status=unknown").await {
            let (id, number) = (text(&call["id"]), number_of(&call));
            let is_replayed = world.history.lock().calls[number].replays > 0;
            if is_replayed || (world.has(Area::Refunds) && world.chance(0.7)) {
                world.history.lock().calls[number].replays += 1;
                let path = format!("/actions/effects/{id}/replay");
                cluster.ask(&ApiRequest::new(&cast.operator, "POST", path, json!({}))).await;
                continue;
            }
            let outcome = if world.history.lock().applied(id) { "succeeded" } else { "failed" };
            let body = json!({"outcome": outcome, "evidence": "Asked the provider."});
            let path = format!("/actions/invocations/{id}/resolve");
            cluster.insist(&ApiRequest::new(&cast.operator, "POST", path, body)).await;
        }
    }
}

pub async fn survey(cluster: &Cluster, cast: &Cast) -> Ending {
    let began = cluster.world.now();
    let limits = cluster.must(ApiRequest::get(&cast.operator, "/impact-limits")).await;
    let total = limits.as_array().unwrap().iter().find(|limit| limit["name"] == "total").unwrap();
    Ending {
        // In this order, since a read-back may still confirm an unknown call between the two.
        unknown: list_calls(cluster, &cast.operator, "&status=unknown").await,
        calls: list_calls(cluster, &cast.operator, "").await,
        finished_by_reading: cluster.world.history.lock().last_api_commit >= began,
        available: total["available"].as_u64().unwrap(),
    }
}
