//! What the actors did and were told, and what the provider received. Times are true times.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use writ_engine::ports::CONNECT_TIMEOUT;

use super::areas::Area;
use super::changes::Change;
use super::lookups::Orders;
use super::operator::APPROVER_GROUPS;
use super::rules::Rule;

/// The longest that a request or a worker's step may take.
pub const TIME_TO_LEAVE: Duration = Duration::from_secs(24);

#[derive(Default)]
pub struct History {
    pub areas: BTreeSet<Area>,
    pub calls: Vec<Call>,
    pub arrivals: Vec<Arrival>,
    pub changes: Vec<Span>,
    pub caps: Vec<Cap>,
    pub rules: Vec<Rule>,
    /// `None` in a run whose actions have no lookups.
    pub orders: Option<Orders>,
    /// `None` in a run whose provider is no MCP server.
    pub tools: Option<ToolSessions>,
    /// When each invocation was claimed, by its serial.
    pub claims: BTreeMap<String, Duration>,
    pub last_api_commit: Duration,
    /// Until when a policy certainly named the group `finance` for gated calls.
    pub finance_until: Duration,
    /// Whether the direct action's calls, and the gated one's, are long.
    pub are_long: [bool; 2],
    /// The same for whether each is a job, which the provider accepts and may then fail.
    pub are_jobs: [bool; 2],
}

/// One thing that an agent wants done, however often it asks.
#[derive(Debug, Default)]
pub struct Call {
    /// Its position in the history, which its input carries to the provider.
    pub number: usize,
    pub agent: usize,
    pub gated: bool,
    pub amount: u64,
    pub customer: u64,
    /// Whose connected account it is to use, in a run that has those.
    pub end_user: Option<usize>,
    pub started: Duration,
    /// Each invocation that it was answered with, and when.
    pub answers: Vec<(Duration, Value)>,
    /// Whether any of its requests went unanswered.
    pub unanswered: bool,
    /// The ids that it was told were running, each with the crash of the process that said so.
    pub running: Vec<(String, CancellationToken)>,
    /// The approval, as an approver read it.
    pub shown: Option<Value>,
    /// Who set out to approve it, and when, in order.
    pub votes: Vec<(Duration, usize)>,
    /// Whose votes, for or against, were taken.
    pub accepted: Vec<usize>,
    /// What each approver of a refund had read on setting out to approve it.
    pub reviews: Vec<Review>,
    /// Whether anyone set out to deny it, and whether a denial was taken.
    pub is_opposed: bool,
    pub denied: bool,
    /// How often the operator has asked for it to be sent again.
    pub replays: usize,
}

/// How much of a payment an approver saw had been refunded.
#[derive(Debug)]
pub struct Review {
    pub approver: usize,
    pub at: Duration,
    pub refunded: u64,
}

/// A write, as it reached the provider.
#[derive(Debug)]
pub struct Arrival {
    pub call: usize,
    pub id: String,
    pub at: Duration,
    pub url: String,
    pub body: Value,
    pub credential: String,
    pub applied: bool,
    /// When the job that it started ends, if it started one.
    pub job_ends: Option<Duration>,
    /// Whether it came after the operator had asked for a replay.
    pub is_replay: bool,
}

/// What an MCP server knows of its sessions.
#[derive(Debug)]
pub struct ToolSessions {
    /// The credential that opened each, or `None` once it is lost.
    pub openers: Vec<Option<Vec<u8>>>,
    /// The status that it answers to a session which it does not know.
    pub refusal: u16,
}

/// The time for which a change was certainly in force.
#[derive(Debug)]
pub struct Span {
    pub change: Change,
    pub acknowledged: Duration,
    /// When the operator set out to undo it.
    pub lifted: Duration,
}

/// A limit.
#[derive(Clone, Copy, Debug)]
pub struct Cap {
    pub amount: u64,
    /// For each agent and day, rather than a total for all.
    pub daily: bool,
    /// When it was acknowledged. It may have been in force before.
    pub since: Duration,
}

/// The number of the call that a record is of.
pub fn number_of(record: &Value) -> usize {
    let by_run = || record["runId"].as_str()?.parse().ok();
    record["input"]["call"].as_u64().or_else(by_run).unwrap() as usize
}

impl History {
    /// Whether the invocation with this id was ever recorded as being sent.
    pub fn was_claimed(&self, id: &str) -> bool {
        self.claims.contains_key(id.trim_start_matches("inv_"))
    }

    /// The longest time from the start of a call's last checks to its arrival. A long call's connection is not cut short with its step.
    pub fn time_to_leave(&self, call: &Call) -> Duration {
        let is_long = self.are_long[usize::from(call.gated)];
        if is_long { TIME_TO_LEAVE + CONNECT_TIMEOUT } else { TIME_TO_LEAVE }
    }

    /// The earliest that the last checks before a write can have begun.
    pub fn began(&self, arrival: &Arrival) -> Duration {
        let call = &self.calls[arrival.call];
        call.released().max(arrival.at.saturating_sub(self.time_to_leave(call)))
    }

    pub fn applied(&self, id: &str) -> bool {
        self.arrivals.iter().any(|arrival| arrival.id == id && arrival.applied)
    }

    /// The state of the job that a write started, if it started one.
    pub fn job(&self, id: &str, now: Duration) -> Option<&'static str> {
        let arrival = self.arrivals.iter().find(|its| its.id == id && its.job_ends.is_some())?;
        Some(match (now < arrival.job_ends?, arrival.applied) {
            (true, _) => "running",
            (false, true) => "done",
            (false, false) => "failed",
        })
    }
}

impl Call {
    pub const VOTES_NEEDED: usize = 2;

    /// The approvers who had set out to approve it by `time`.
    pub fn approvers_by(&self, time: Duration) -> BTreeSet<usize> {
        self.votes.iter().filter(|(at, _)| *at <= time).map(|(_, approver)| *approver).collect()
    }

    /// Whether a member of `group` had set out to approve it by `time`.
    pub fn has_approver_in(&self, group: &str, time: Duration) -> bool {
        self.approvers_by(time).iter().any(|approver| APPROVER_GROUPS[*approver].contains(&group))
    }

    /// The earliest that the checks before its sending can have begun.
    pub fn released(&self) -> Duration {
        self.votes.get(Self::VOTES_NEEDED - 1).map_or(self.started, |(at, _)| *at)
    }

    /// When the agent first heard that it had an approval.
    pub fn parked(&self) -> Option<Duration> {
        self.answers.iter().find(|(_, answer)| answer["approvalId"].is_string()).map(|(at, _)| *at)
    }

    /// When the agent first heard that it had this grade.
    pub fn told(&self, grade: &str) -> Option<Duration> {
        self.answers.iter().find(|(_, answer)| answer["grade"] == grade).map(|(at, _)| *at)
    }
}
