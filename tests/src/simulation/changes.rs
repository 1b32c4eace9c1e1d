//! Changes of configuration in the middle of calls, and what each forbids.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::areas::Area;
use super::cluster::Cluster;
use super::history::{Arrival, Call, Cap, Span};
use super::network::secret;
use super::operator::{Cast, limit};
use super::request::ApiRequest;
use super::shop::{HOST, OTHER_HOST};
use super::tools::Tools;
use super::world::{World, seconds};
use super::{STORM, Sabotage, callers};
use crate::{at, merged};
use writ_engine::testing::ROOT_KEY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Halt,
    RevokeAgent,
    RevokeApprover,
    SuspendAgent,
    SuspendApprover,
    Disable {
        gated: bool,
    },
    NewVersion {
        gated: bool,
    },
    DenyLarge,
    MoreVotes,
    /// A further policy names the group `security`.
    AskSecurity,
    /// The policy that may name `finance` comes to name nobody.
    AskAnyone,
    /// A policy that would deny every call, in shadow mode.
    DenyInShadow,
    RotateSecret,
    /// Would carry the secret to another host, and so is never acknowledged.
    MoveHost,
    NewLimit,
}

const LARGE: u64 = 5;

impl Change {
    pub const ALL: [Change; 17] = [
        Change::Halt,
        Change::RevokeAgent,
        Change::RevokeApprover,
        Change::SuspendAgent,
        Change::SuspendApprover,
        Change::Disable { gated: false },
        Change::Disable { gated: true },
        Change::NewVersion { gated: false },
        Change::NewVersion { gated: true },
        Change::DenyLarge,
        Change::MoreVotes,
        Change::AskSecurity,
        Change::AskAnyone,
        Change::DenyInShadow,
        Change::RotateSecret,
        Change::MoveHost,
        Change::NewLimit,
    ];

    /// Whether this run's actions can be changed so. An adapter has no URL to change.
    pub fn fits(self, world: &World) -> bool {
        !(world.has(Area::Refunds) && matches!(self, Change::NewVersion { .. } | Change::MoveHost))
    }

    /// Whether this write could not have been sent by a call that saw the change.
    pub fn forbids(self, call: &Call, arrival: &Arrival) -> bool {
        let mut approvers = call.approvers_by(arrival.at);
        match self {
            Change::Halt => true,
            Change::RevokeAgent | Change::SuspendAgent => call.agent == 0,
            Change::RevokeApprover | Change::SuspendApprover => {
                approvers.remove(&0);
                call.gated && approvers.len() < Call::VOTES_NEEDED
            }
            Change::Disable { gated } => call.gated == gated,
            Change::NewVersion { gated } => call.gated == gated && !arrival.url.ends_with("/v2"),
            Change::DenyLarge => call.amount >= LARGE,
            Change::MoreVotes => call.gated && approvers.len() <= Call::VOTES_NEEDED,
            Change::RotateSecret => !arrival.credential.ends_with("second"),
            Change::AskSecurity => call.gated && !call.has_approver_in("security", arrival.at),
            Change::AskAnyone | Change::DenyInShadow | Change::MoveHost | Change::NewLimit => false,
        }
    }

    fn request(self, cast: &Cast, cap: Cap, has_tools: bool) -> ApiRequest {
        let ask = |method, path, body| ApiRequest::new(&cast.operator, method, path, body);
        let revoke = |id| ApiRequest::new(ROOT_KEY, "DELETE", format!("/keys/{id}"), Value::Null);
        let policy = |fields| {
            let base = json!({"name": format!("{self:?}"), "matchKind": "action"});
            ask("POST", "/approval-policies", merged(base, fields))
        };
        match self {
            Change::Halt => ask("POST", "/environment/halt", json!({})),
            Change::SuspendAgent => ask("POST", "/principals/agent0/suspend", json!({})),
            Change::SuspendApprover => ask("POST", "/principals/approver0/suspend", json!({})),
            Change::RevokeAgent => revoke(&cast.agents[0].id),
            Change::RevokeApprover => revoke(&cast.approvers[0].id),
            Change::Disable { gated } => patch(cast, gated, json!({"enabled": false})),
            Change::NewVersion { gated } if has_tools => {
                let path = if gated { "/servers/gated" } else { "/servers/direct" };
                ask("PUT", path, Tools::server(&format!("https://{HOST}/v2")))
            }
            Change::MoveHost if has_tools => {
                ask("PUT", "/servers/direct", Tools::server(&format!("https://{OTHER_HOST}/")))
            }
            Change::NewVersion { gated } => {
                patch(cast, gated, json!({"urlTemplate": format!("https://{HOST}/v2")}))
            }
            Change::DenyLarge => policy(json!({"effect": "auto_deny", "minAmount": LARGE})),
            Change::MoreVotes => policy(
                json!({"matchActionName": "gated", "requiredApprovals": Call::VOTES_NEEDED + 1}),
            ),
            Change::AskSecurity => {
                policy(json!({"matchActionName": "gated", "approvers": {"groups": ["security"]}}))
            }
            Change::AskAnyone => {
                ask("PATCH", "/approval-policies/finance", json!({"approvers": null}))
            }
            Change::DenyInShadow => policy(json!({"effect": "auto_deny", "mode": "shadow"})),
            Change::RotateSecret => {
                ask("PUT", "/secrets/K", json!({"value": secret(HOST, "second")}))
            }
            Change::MoveHost => patch(
                cast,
                false,
                json!({"urlTemplate": format!("https://{OTHER_HOST}/"), "verify": null}),
            ),
            Change::NewLimit => ask("POST", "/impact-limits", limit("late", cap)),
        }
    }

    /// `made` is the answer to the change itself.
    fn undoing(self, cast: &Cast, made: &Value) -> Option<ApiRequest> {
        let ask = |method, path| Some(ApiRequest::new(&cast.operator, method, path, Value::Null));
        match self {
            Change::Halt => ask("POST", "/environment/resume".to_owned()),
            Change::SuspendAgent => ask("POST", "/principals/agent0/resume".to_owned()),
            Change::SuspendApprover => ask("POST", "/principals/approver0/resume".to_owned()),
            Change::Disable { gated } => Some(patch(cast, gated, json!({"enabled": true}))),
            Change::DenyLarge | Change::MoreVotes | Change::AskSecurity => {
                ask("DELETE", at("/approval-policies", made))
            }
            _ => None,
        }
    }
}

fn patch(cast: &Cast, gated: bool, body: Value) -> ApiRequest {
    ApiRequest::new(
        &cast.operator,
        "PATCH",
        if gated { "/actions/gated" } else { "/actions/direct" },
        body,
    )
}

pub async fn make(cluster: Arc<Cluster>, cast: Arc<Cast>, change: Change, delay: Duration) {
    let world = &cluster.world;
    if world.chance(0.4) {
        // A change beside the last vote is one that only the checks at dispatch can catch.
        timeout(delay + seconds(30), world.last_vote.notified()).await.ok();
    } else {
        sleep(delay).await;
    }
    make_now(cluster, cast, change).await;
}

/// Makes a change that is not among `planned` while an approved call waits for a delayed message.
pub async fn make_before_dispatch(cluster: Arc<Cluster>, cast: Arc<Cast>, planned: Vec<Change>) {
    let world = &cluster.world;
    let change = match world.chance(0.5) {
        true => Change::NewVersion { gated: true },
        false => world.pick(&[Change::SuspendAgent, Change::SuspendApprover]),
    };
    if change.fits(world)
        && !planned.contains(&change)
        && timeout(seconds(STORM), world.dispatch_delayed.notified()).await.is_ok()
    {
        make_now(cluster, cast, change).await;
    }
}

async fn make_now(cluster: Arc<Cluster>, cast: Arc<Cast>, change: Change) {
    let world = &cluster.world;
    let cap = Cap { amount: world.draw(0..30), daily: false, since: Duration::ZERO };
    if change == Change::AskAnyone {
        let history = &mut *world.history.lock();
        history.finance_until = history.finance_until.min(world.now());
    }
    let has_tools = world.has(Area::Tools);
    let told =
        cluster.insist(&change.request(&cast, cap, has_tools).once(format!("{change:?}"))).await;
    let is_refused = change == Change::MoveHost && world.plan.sabotage != Some(Sabotage::Pin);
    // A principal whose only key has been revoked is no longer there to suspend.
    if told.status == 404 && matches!(change, Change::SuspendAgent | Change::SuspendApprover) {
        return;
    }
    assert_eq!(told.status >= 300, is_refused, "{change:?} gave {}", told.status);
    world.count(format!("change {change:?}"));
    let (acknowledged, lasts) = (world.now(), world.jitter(200_000));
    let undoing = change.undoing(&cast, &told.data);
    let lifted = if undoing.is_some() { acknowledged + lasts } else { Duration::MAX };
    world.history.lock().changes.push(Span { change, acknowledged, lifted });
    if change == Change::NewLimit {
        world.history.lock().caps.push(Cap { since: acknowledged, ..cap });
    }

    let undo = async {
        if let Some(undoing) = undoing {
            sleep(lasts).await;
            cluster.must(undoing.once(format!("undo {change:?}"))).await;
        }
    };
    // A call right behind the acknowledgement is the likeliest to escape.
    let probe = callers::call(cluster.clone(), cast.clone(), Duration::from_millis(1));
    futures_util::future::join(undo, probe).await;
}
