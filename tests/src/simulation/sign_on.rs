//! A workload and two people who sign on, call and vote, until a grant, a person or the issuer is removed.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use writ_engine::testing::ROOT_KEY;

use super::Promise;
use super::cluster::{Cluster, TIME_FOR_A_SWEEP};
use super::history::TIME_TO_LEAVE;
use super::issuer::{ISSUER_HOST, Issuer};
use super::oauth_client::{ISSUER, OAuthClient, Way};
use super::process::SKEW;
use super::request::{ApiRequest, ApiResponse};
use super::tenant::{Tenant, numbered};
use super::world::{World, seconds};
use crate::merged;

const ENVIRONMENT: &str = "company";
/// Each member's name, role and way in. The first two call, and the last votes.
const MEMBERS: [(&str, &str, Way); 3] = [
    ("job", "agent", Way::Workload),
    ("clerk", "agent", Way::McpClient),
    ("controller", "approver", Way::CommandLine),
];
const CLERK: usize = 1;
const CONTROLLER: usize = 2;
/// How long removal at the issuer may take to reach Writ.
const HOUR: Duration = seconds(3600);
/// When Writ first asks the issuer again about those who signed in at the start.
const FIRST_CONFIRMATIONS: Duration = seconds(20 * 60);

/// The members, and what they did.
pub struct SignOn {
    tenant: Tenant,
    issuer: Arc<Issuer>,
    clients: Vec<OAuthClient>,
    calls: Mutex<Vec<Call>>,
    /// For each member, the time after which nothing of theirs may begin.
    cutoffs: Mutex<[Duration; 3]>,
}

#[derive(Clone, Debug)]
struct Call {
    member: usize,
    is_gated: bool,
    began: Duration,
    approval: Option<String>,
    /// When the controller set out to approve it.
    voted: Option<Duration>,
}

impl SignOn {
    pub async fn set_up(cluster: &Arc<Cluster>) -> Arc<Self> {
        let (tenant, issuer) =
            (Tenant::create(cluster, ENVIRONMENT).await, Arc::<Issuer>::default());
        tenant.declare_direct_and_gated(HOUR * 2).await;
        cluster.world.add_host(ISSUER_HOST, issuer.clone());
        cluster.must(declaration(None)).await;
        let clients = MEMBERS.map(|(name, _, way)| OAuthClient::new(cluster, &issuer, name, way));
        let (clients, cutoffs) = (join_all(clients).await, Mutex::new([Duration::MAX; 3]));
        Arc::new(Self { tenant, issuer, clients, calls: Mutex::default(), cutoffs })
    }

    fn world(&self) -> &World {
        &self.tenant.cluster.world
    }

    /// Makes a few calls, most of them approved, with one removal among them.
    pub async fn run(self: Arc<Self>) {
        let world = self.world();
        let calling = join_all((0..4).map(async |number| {
            sleep(world.between(0..90_000)).await;
            let call = self.call(number % 2, world.chance(0.6)).await;
            if let Some(call) = call.filter(|_| world.chance(0.7)) {
                sleep(world.jitter(60_000)).await;
                self.approve(call).await;
            }
        }));
        join(calling, self.remove()).await;
    }

    /// Sends a member's request under its present token, or sometimes a new one. Requires that it is
    /// refused once the member has lost its access.
    async fn send(
        &self,
        member: usize,
        request: impl FnOnce(&str) -> ApiRequest,
    ) -> Option<ApiResponse> {
        let (world, client) = (self.world(), &self.clients[member]);
        if world.chance(0.4) {
            client.renew().await
        } else {
            client.ensure_token().await
        }
        let (request, began) = (request(&client.access_token()?), world.now());
        let told = self.tenant.cluster.insist(&request).await;
        let cutoff = self.cutoffs.lock()[member];
        if began > cutoff {
            world.count("sign-on: requests after a removal".to_owned());
            let detail =
                || format!("{} lost access at {cutoff:?}, and got in at {began:?}", client.name);
            world.require(matches!(told.status, 401 | 403), Promise::ChangesBiteAtOnce, detail);
        }
        Some(told)
    }

    /// Makes a call, and gives its number if it was answered.
    async fn call(&self, member: usize, is_gated: bool) -> Option<usize> {
        let mut number = 0;
        let request = |token: &str| {
            let (mut calls, began) = (self.calls.lock(), self.world().now());
            number = calls.len();
            calls.push(Call { member, is_gated, began, approval: None, voted: None });
            let ((action, input), key) = (numbered(number, is_gated), format!("call{number}"));
            match self.clients[member].way {
                Way::McpClient => ApiRequest::tool_call(
                    token,
                    action,
                    merged(input, json!({"_idempotencyKey": key})),
                ),
                _ => ApiRequest::invoke(token, action, input).once(key),
            }
        };
        let told = self.send(member, request).await?;
        self.calls.lock()[number].approval = told.data["approvalId"].as_str().map(str::to_owned);
        Some(number)
    }

    /// Has the controller approve a call, if it waits and has had no vote.
    async fn approve(&self, number: usize) {
        let Call { approval: Some(approval), voted: None, .. } = self.calls.lock()[number].clone()
        else {
            return;
        };
        let request = |token: &str| {
            // Two tasks may both come this far, and the first one's vote may be the one that counts.
            self.calls.lock()[number].voted.get_or_insert(self.world().now());
            ApiRequest::approve(token, &approval)
        };
        if self.send(CONTROLLER, request).await.is_some_and(|told| told.status == 200) {
            self.world().count("sign-on: votes taken".to_owned());
        }
    }

    /// Has a member call, or the controller vote on whatever waits.
    async fn try_access(&self, member: usize) {
        if member == CONTROLLER {
            let made = self.calls.lock().len();
            join_all((0..made).map(|call| self.approve(call))).await;
        } else {
            self.call(member, false).await;
        }
    }

    /// Removes a person at the issuer, one member's grant, or the issuer itself.
    async fn remove(&self) {
        let (cluster, world) = (&self.tenant.cluster, self.world());
        sleep(world.between(0..90_000)).await;
        let member = world.draw(0..3) as usize;
        let client = &self.clients[member];
        let (what, members, cutoff) = match world.draw(0..4) {
            0 if client.way != Way::Workload => {
                // The worst moment is while the person is signing in.
                let removing = async {
                    timeout(seconds(30), self.issuer.vouching.notified()).await.ok();
                    self.issuer.removed.lock().insert(client.name);
                    world.now()
                };
                let (removed, ()) = join(removing, client.ensure_token()).await;
                ("people", member..=member, removed + HOUR + SKEW * 2)
            }
            1 => {
                client.ensure_token().await;
                let asking =
                    ApiRequest::new(ROOT_KEY, "DELETE", format!("/issuers/{ISSUER}"), Value::Null);
                let status = cluster.insist(&asking).await.status;
                // A try that went unanswered may have done it.
                assert!(status < 300 || status == 404, "deleting the issuer gave {status}");
                ("issuers", 0..=CONTROLLER, world.now())
            }
            _ => {
                client.ensure_token().await;
                cluster.must(declaration(Some(member))).await;
                ("grants", member..=member, world.now())
            }
        };
        world.count(format!("sign-on: {what} removed"));
        self.cutoffs.lock()[members].fill(cutoff);
        sleep(Duration::from_millis(1)).await;
        self.try_access(member).await;
    }

    /// Once the removal must hold, tries each member and each waiting call again. Requires that nothing
    /// was sent on the strength of access that had been lost.
    pub async fn check_ending(&self) {
        let (world, cutoffs) = (self.world(), *self.cutoffs.lock());
        let cutoff = cutoffs.into_iter().min().unwrap();
        if cutoff > world.now() {
            sleep(FIRST_CONFIRMATIONS.saturating_sub(world.now())).await;
            world.storm(seconds(240)).await;
            sleep((cutoff + Duration::from_millis(1)).saturating_sub(world.now())).await;
        }
        join(self.try_access(CLERK), self.try_access(CONTROLLER)).await;
        sleep(TIME_FOR_A_SWEEP).await;
        self.tenant.check_calls().await;

        let (calls, received) = (self.calls.lock(), self.tenant.received());
        for write in &received {
            world.count("sign-on: writes sent under a token".to_owned());
            let call = &calls[write.call];
            let detail =
                || format!("{write:?} was sent for {call:?}, with access until {cutoffs:?}");
            let is_alone = received.iter().filter(|other| other.call == write.call).count() == 1;
            world.require(is_alone, Promise::AtMostOnce, detail);
            let had_vote = call.voted.is_some_and(|at| at <= write.at);
            world.require(had_vote || !call.is_gated, Promise::SentAsApproved, detail);
            let began =
                call.voted.unwrap_or(call.began).max(write.at.saturating_sub(TIME_TO_LEAVE));
            let holds =
                began <= cutoffs[call.member] && (!call.is_gated || began <= cutoffs[CONTROLLER]);
            world.require(holds, Promise::ChangesBiteAtOnce, detail);
        }
    }
}

/// The request that declares the issuer, with a grant for each member but `without`.
fn declaration(without: Option<usize>) -> ApiRequest {
    let granted = MEMBERS.iter().enumerate().filter(|(member, _)| Some(*member) != without);
    let grants = granted.map(
        |(_, (name, role, _))| json!({"group": name, "role": role, "environment": ENVIRONMENT}),
    );
    ApiRequest::new(
        ROOT_KEY,
        "PUT",
        format!("/issuers/{ISSUER}"),
        Issuer::declaration(grants.collect()),
    )
}
