//! The things that Writ announces. An event holds no input or reply: its link leads to those.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::approval::{AUTHORITY_LOST, Approval, ApprovalStatus};
use crate::audit::AuditEvent;
use crate::id::{ApprovalId, InvocationId, LimitId};
use crate::impact::Impact;
use crate::invocation::{Grade, Invocation, ReadBackStatus, RejectionReason, State, Status};
use crate::limit::{Limit, LimitScope, Tally};

/// The kinds of event that a webhook can get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub enum EventType {
    /// A call began to wait for approval, or a free-form request was made.
    #[serde(rename = "approval.requested")]
    Parked,
    #[serde(rename = "approval.decided")]
    Decided,
    #[serde(rename = "approval.expired")]
    Expired,
    #[serde(rename = "invocation.unknown")]
    Unknown,
    /// The last read-back of an acknowledged call did not match.
    #[serde(rename = "invocation.mismatched")]
    Mismatched,
    /// A call has an outcome. Only a webhook that names this event gets it.
    #[serde(rename = "invocation.finished")]
    Finished,
    /// One of a limit's counts has reached 80% of its amount.
    #[serde(rename = "limit.nearly_full")]
    LimitNearlyFull,
    #[serde(rename = "limit.refused")]
    LimitRefused,
    #[serde(rename = "configuration.changed")]
    Configured,
}

impl EventType {
    /// Every kind.
    pub const ALL: [Self; 9] = [
        Self::Parked,
        Self::Decided,
        Self::Expired,
        Self::Unknown,
        Self::Mismatched,
        Self::Finished,
        Self::LimitNearlyFull,
        Self::LimitRefused,
        Self::Configured,
    ];

    /// The events of a webhook that names none. One for every call would flood a channel.
    pub fn defaults() -> BTreeSet<Self> {
        Self::ALL.into_iter().filter(|kind| *kind != Self::Finished).collect()
    }

    /// What a call's state is worth announcing as. Its approval announces the rest.
    pub fn of_call(record: &Invocation) -> Option<Self> {
        let mismatched =
            record.read_back().as_ref().is_some_and(|plan| plan.status == ReadBackStatus::Mismatch);
        match record.state() {
            State::Unknown { .. } => Some(Self::Unknown),
            State::Refused {
                reason: RejectionReason::ImpactLimitExceeded | RejectionReason::ImpactUnbounded,
                ..
            } => Some(Self::LimitRefused),
            State::Expired if !record.approvers.is_empty() => Some(Self::Expired),
            State::Succeeded { .. } if mismatched && record.was_acknowledged() => {
                Some(Self::Mismatched)
            }
            _ => None,
        }
    }

    /// A title for the event. It is fixed text, so it is safe where markup is interpreted.
    pub fn headline(self) -> &'static str {
        match self {
            Self::Parked => "A request is waiting for approval",
            Self::Decided => "An approval was decided",
            Self::Expired => "An approval expired",
            Self::Unknown => "A call's outcome is unknown",
            Self::Mismatched => "A call's read-back did not match",
            Self::Finished => "A call has finished",
            Self::LimitNearlyFull => "A limit is nearly full",
            Self::LimitRefused => "A limit refused a call",
            Self::Configured => "The configuration changed",
        }
    }
}

/// Some kinds of event.
#[derive(Clone, Copy, Debug)]
pub struct EventSet(u32);

impl EventSet {
    /// Whether `kind` is among them.
    pub fn contains(self, kind: EventType) -> bool {
        self.0 & (1 << kind as u32) != 0
    }
}

impl FromIterator<EventType> for EventSet {
    fn from_iter<I: IntoIterator<Item = EventType>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |bits, kind| bits | (1 << kind as u32)))
    }
}

/// Something that happened, as webhooks are told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub kind: EventType,
    pub data: EventData,
}

/// The details of an event. Those that do not apply to its kind are empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventData {
    /// One or two sentences for a person. They may hold an agent's text.
    pub summary: String,
    /// Who made the call, asked for the approval or changed the configuration, or whose count it is.
    pub principal: Option<String>,
    pub end_user_id: Option<String>,
    pub approval_id: Option<ApprovalId>,
    pub approval_status: Option<ApprovalStatus>,
    /// The groups that policies name to decide it.
    #[serde(default)]
    pub approver_groups: BTreeSet<String>,
    pub invocation_id: Option<InvocationId>,
    pub action_name: Option<String>,
    pub status: Option<Status>,
    pub grade: Option<Grade>,
    pub impact: Vec<Impact>,
    #[serde(default)]
    pub limit: Option<Box<LimitLevel>>,
}

/// How full one of a limit's counts is. A `per` value comes from a call's input, so it is not here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitLevel {
    pub id: LimitId,
    pub name: String,
    pub dimension: String,
    pub unit: String,
    pub amount: u64,
    pub used: u64,
    /// When all its room is back.
    pub resets_at: Option<Timestamp>,
}

impl Event {
    /// An event about a call. Its error and evidence may quote its input or reply, so the summary has
    /// neither. A limit's refusal gives only the limit's name and figures.
    pub fn of_call(kind: EventType, record: &Invocation) -> Self {
        let state = record.state();
        let answer = record.attempts().last().and_then(|attempt| attempt.response_status);
        let why = match (kind, answer) {
            (EventType::LimitRefused | EventType::Expired, _) => {
                state.error().unwrap_or_default().to_owned()
            }
            (EventType::Mismatched, _) => "its last read-back did not match.".to_owned(),
            (_, Some(code)) => format!("{}, after the provider answered {code}.", state.status()),
            (_, None) if record.was_attempted() => {
                format!("{}, with no answer from the provider.", state.status())
            }
            (_, None) => format!("{}.", state.status()),
        };
        let summary = format!("{} called {}: {why}", record.caller.principal, record.action.name);
        Self { kind, data: EventData { summary, ..EventData::of(record) } }
    }

    /// The event for an approval's present status.
    pub fn of_approval(approval: &Approval, call: Option<&Invocation>) -> Self {
        let (title, status) = (&approval.title, approval.status);
        let voters = approval.votes.last().map_or("a policy".to_owned(), |last| match status {
            ApprovalStatus::Approved => approval.approvers().join(", "),
            _ => last.principal.clone(),
        });
        let (kind, summary) = match status {
            ApprovalStatus::Pending => (EventType::Parked, title.clone()),
            ApprovalStatus::Expired if approval.cancelled => {
                (EventType::Expired, format!("{title}: cancelled. {AUTHORITY_LOST}"))
            }
            ApprovalStatus::Expired => {
                (EventType::Expired, format!("{title}: nobody decided in time."))
            }
            _ => (EventType::Decided, format!("{title}: {status} by {voters}.")),
        };
        let data = EventData {
            summary,
            principal: Some(approval.requested_by.principal.clone()),
            end_user_id: approval.requested_by.end_user.clone(),
            approval_id: Some(approval.id),
            approval_status: Some(status),
            approver_groups: approval.decision.voters().unwrap_or_default().groups,
            ..call.map(EventData::of).unwrap_or_default()
        };
        Self { kind, data }
    }

    /// The event for a count of `limit` that is nearly full. `owner` is its agent or end user.
    pub fn of_count(limit: &Limit, owner: Option<&str>, tally: &Tally, now: Timestamp) -> Self {
        let Limit { id, name, dimension, unit, amount, .. } = limit.clone();
        let (used, resets_at) = (tally.used(now), limit.resets_at(tally, now));
        let owner_if = |scope| owner.filter(|_| limit.scope == scope).map(str::to_owned);
        let principal = owner_if(LimitScope::Agent);
        let whose = principal.as_ref().map(|name| format!(" for {name}")).unwrap_or_default();
        let per = limit.per.clone().map(|per| format!(" for one {}", String::from(per)));
        let (taken, whole, per) =
            (limit.quantity(used), limit.quantity(amount), per.unwrap_or_default());
        let data = EventData {
            summary: format!("The limit \"{name}\" has counted {taken} of {whole}{whose}{per}."),
            principal,
            end_user_id: owner_if(LimitScope::EndUser),
            limit: Some(Box::new(LimitLevel {
                id,
                name,
                dimension,
                unit,
                amount,
                used,
                resets_at,
            })),
            ..EventData::default()
        };
        Self { kind: EventType::LimitNearlyFull, data }
    }

    /// One event for all that one commit changed.
    pub fn of_change(principal: &str, changes: &[AuditEvent]) -> Option<Self> {
        let (AuditEvent { event, subject, .. }, rest) = changes.split_first()?;
        let more =
            if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
        Some(Self::configured(principal, &format!("{event} {subject}{more}")))
    }

    /// The event for a change of configuration, which `change` describes.
    pub fn configured(principal: &str, change: &str) -> Self {
        let summary = format!("{principal}: {change}");
        let data =
            EventData { summary, principal: Some(principal.to_owned()), ..EventData::default() };
        Self { kind: EventType::Configured, data }
    }

    /// The console page that shows it. Opening that page decides nothing.
    pub fn page(&self) -> String {
        match (self.data.approval_status.and(self.data.approval_id), self.data.invocation_id) {
            (Some(approval), _) => format!("console/approvals/{approval}"),
            (None, Some(call)) => format!("console/calls/{call}"),
            (None, None) if self.data.limit.is_some() => "console/limits".to_owned(),
            (None, None) => "console/audit".to_owned(),
        }
    }
}

impl EventData {
    fn of(record: &Invocation) -> Self {
        Self {
            summary: String::new(),
            principal: Some(record.caller.principal.clone()),
            end_user_id: record.caller.end_user.clone(),
            approval_id: record.approval_id(),
            approval_status: None,
            approver_groups: record.decision.voters().unwrap_or_default().groups,
            invocation_id: Some(record.id),
            action_name: Some(record.action.name.clone()),
            status: Some(record.state().status()),
            grade: record.grade(),
            impact: record.impact.clone(),
            limit: None,
        }
    }
}
