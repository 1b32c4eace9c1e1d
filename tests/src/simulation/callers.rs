//! An agent that makes one call, and the people who vote on it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};

use serde_json::{Value, json};
use tokio::time::sleep;

use super::accounts::END_USERS;
use super::areas::Area;
use super::cluster::Cluster;
use super::history::{Call, Review};
use super::operator::Cast;
use super::promises::Promise;
use super::request::{ApiRequest, ApiResponse};
use super::rules::CUSTOMERS;
use super::world::World;
use super::{privacy, refunds};
use crate::{at, merged, text};

pub async fn call(cluster: Arc<Cluster>, cast: Arc<Cast>, delay: Duration) {
    let world = &cluster.world;
    let end_user =
        world.has(Area::Accounts).then(|| world.draw(0..END_USERS.len() as u64) as usize);
    call_for(cluster, cast, delay, end_user).await;
}

/// Makes a call for this end user, and sees to its approval.
pub async fn call_for(
    cluster: Arc<Cluster>,
    cast: Arc<Cast>,
    delay: Duration,
    end_user: Option<usize>,
) {
    sleep(delay).await;
    let world = &cluster.world;
    let (agent, gated, amount) = (world.pick(&[0, 1]), world.chance(0.4), world.draw(1..11));
    let customer = world.draw(0..2);
    let number = {
        let calls = &mut world.history.lock().calls;
        calls.push(Call {
            number: calls.len(),
            agent,
            gated,
            amount,
            customer,
            end_user,
            started: world.now(),
            ..Call::default()
        });
        calls.len() - 1
    };
    let ask = request(world, &cast, number);

    let hear = async |ask: &ApiRequest| {
        let unanswered = || world.history.lock().calls[number].unanswered = true;
        let ApiResponse { data: answer, by, .. } = cluster.insist_noting(ask, unanswered).await;
        if answer["status"] == "running" {
            let running = (text(&answer["id"]).to_owned(), by.crashed.clone());
            world.history.lock().calls[number].running.push(running);
        }
        if ask.is_tool_call() && !answer.is_null() {
            let what = if answer["replayed"] == true {
                "repeats known by their key"
            } else {
                "calls with a key"
            };
            world.count(format!("MCP in: {what}"));
        }
        if !answer.is_null() {
            world.history.lock().calls[number].answers.push((world.now(), answer.clone()));
        }
        answer
    };
    // An impatient agent repeats itself before it has an answer.
    let tries = [Duration::ZERO].into_iter().chain(world.chance(0.3).then(|| world.jitter(10_000)));
    let answers = join_all(tries.map(async |delay| {
        sleep(delay).await;
        hear(&ask).await
    }))
    .await;
    if let Some(approval) = answers.iter().find_map(|answer| answer["approvalId"].as_str()) {
        let shown =
            cluster.must(ApiRequest::get(&cast.operator, format!("/approvals/{approval}"))).await;
        world.history.lock().calls[number].shown = Some(shown.clone());
        let voters = (0..cast.approvers.len()).filter(|_| world.chance(0.8));
        let expiry = world.time_of(&shown["expiresAt"]);
        let at_the_last_moment = world.chance(0.2);
        let voting = join_all(voters.map(async |approver| {
            let early = expiry.saturating_sub(world.now() + world.jitter(3_000));
            sleep(if at_the_last_moment { early } else { world.jitter(200_000) }).await;
            decide(&cluster, &cast, number, &shown, approver).await;
        }));
        // The moment at which an agent might give the call up while a worker takes it on.
        let looking = async {
            if at_the_last_moment {
                sleep((expiry + world.jitter(100)).saturating_sub(world.now())).await;
                hear(&ask).await;
            }
        };
        join(voting, looking).await;
    }
}

/// The request of the call with this number, which has an idempotency key by either way in.
fn request(world: &World, cast: &Cast, number: usize) -> ApiRequest {
    let history = world.history.lock();
    let (call, has) = (&history.calls[number], |area| history.areas.contains(&area));
    let (action, key) = (if call.gated { "gated" } else { "direct" }, &cast.agents[call.agent].key);
    let (spelling, once) =
        (world.pick(&CUSTOMERS[call.customer as usize]), format!("call{number}"));
    let mut input = json!({"call": number, "amount": call.amount, "customer": spelling});
    if has(Area::Privacy) {
        input = merged(input, privacy::input(number));
    }
    let request = if has(Area::Refunds) {
        ApiRequest::new(key, "POST", format!("/actions/{action}/invoke"), refunds::body(call))
            .once(once)
    } else if has(Area::McpClients) && world.chance(0.7) {
        ApiRequest::tool_call(key, action, merged(input, json!({"_idempotencyKey": once})))
    } else {
        ApiRequest::invoke(key, action, input).once(once)
    };
    match call.end_user {
        Some(end_user) => request.with("writ-end-user", END_USERS[end_user]),
        None => request,
    }
}

/// Reads each id that was given as `running`. Only one whose process died may lead nowhere.
pub async fn follow_up(cluster: &Cluster, cast: &Cast) {
    let world = &cluster.world;
    let ids: Vec<_> =
        world.history.lock().calls.iter().flat_map(|call| call.running.clone()).collect();
    for (id, crash) in ids {
        let told = cluster
            .insist(&ApiRequest::get(&cast.operator, format!("/actions/invocations/{id}")))
            .await;
        let holds = match told.status {
            200 => told.data["status"] != "running",
            _ => crash.is_cancelled(),
        };
        world.require(holds, Promise::NothingLostOrStuck, || format!("{id} never got an outcome"));
    }
}

/// Has an approver vote. On a refund they read its facts first, and vote again if those change.
async fn decide(cluster: &Cluster, cast: &Cast, call: usize, approval: &Value, approver: usize) {
    let world = &cluster.world;
    if !world.has(Area::Refunds) {
        return vote(cluster, cast, call, approval, approver).await;
    }
    let (reading, mut voted_on) =
        (ApiRequest::get(&cast.approvers[approver].key, at("/approvals", approval)), 0);
    for _ in 0..3 {
        let read = cluster.insist(&reading).await.data;
        let version = read["payload"]["reviewVersion"].as_u64().unwrap_or_default();
        if read["status"] == "pending" && version > voted_on {
            if version > 1 {
                world.count("adapter: votes on facts that had changed".to_owned());
            }
            voted_on = version;
            vote(cluster, cast, call, &read, approver).await;
        }
        sleep(world.between(0..20_000)).await;
    }
}

async fn vote(cluster: &Cluster, cast: &Cast, call: usize, approval: &Value, approver: usize) {
    let world = &cluster.world;
    let (approves, mut body) = (world.chance(0.93), json!({}));
    {
        let (call, at) = (&mut world.history.lock().calls[call], world.now());
        call.is_opposed |= !approves;
        if approves {
            call.votes.push((at, approver));
            if call.votes.len() >= Call::VOTES_NEEDED {
                world.last_vote.notify_waiters();
            }
            if let Some(refunded) = refunds::refunded_in(approval) {
                call.reviews.push(Review { approver, at, refunded });
                body["reviewVersion"] = approval["payload"]["reviewVersion"].clone();
            }
        }
    }
    let path =
        format!("{}/{}", at("/approvals", approval), if approves { "approve" } else { "deny" });
    let told =
        cluster.insist(&ApiRequest::new(&cast.approvers[approver].key, "POST", path, body)).await;
    if told.status == 403 {
        world.count("vote forbidden".to_owned());
    }
    let call = &mut world.history.lock().calls[call];
    call.accepted.extend((told.status == 200).then_some(approver));
    call.denied |= !approves && told.status == 200;
}
