//! A request that waits for people, and their votes on it.

mod request;
mod tally;
mod vote;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

pub(crate) use self::request::read_lifetime;
pub use self::request::{Ballot, NewApproval};
pub use self::tally::Tally;
pub use self::vote::{Choice, Vote};
use crate::access::{Audience, Party, Principal};
use crate::id::{ApprovalId, ChangeId, InvocationId};
use crate::invocation::personal_data::ERASED;
use crate::invocation::{Invocation, Links, Stage};
use crate::policy::{Decision, Effect};

/// Why a request is cancelled, and cannot be approved in the moments before that.
pub const AUTHORITY_LOST: &str = "The key that made this request may no longer make it.";

/// The version of the facts that a call's approval starts with.
fn first_review() -> u32 {
    1
}

/// What is waiting for approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalKind {
    /// A call.
    Action,
    /// A free-form request.
    Custom,
    /// A change to the configuration of a protected environment.
    Change,
}

/// Where an approval stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalStatus {
    Pending,
    Approved,
    Denied,
    Expired,
}

impl std::fmt::Display for ApprovalStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What ended an approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecisionOrigin {
    Human,
    Policy,
    /// It expired, or was cancelled.
    System,
}

/// The stored record of a call's, change's or free-form request's wait for people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub id: ApprovalId,
    pub kind: ApprovalKind,
    pub status: ApprovalStatus,
    pub title: String,
    pub description: Option<String>,
    /// A free-form request's data. What a waiting call would send is read from the call.
    pub payload: Option<Value>,
    pub requested_by: Party,
    pub decision: Decision,
    pub votes: Vec<Vote>,
    pub expires_at: Timestamp,
    pub decided: Option<(Timestamp, DecisionOrigin)>,
    pub links: Links,
    /// Goes up when the facts read for its call change so that earlier votes no longer hold.
    #[serde(default = "first_review")]
    pub review_version: u32,
    /// Whether the stored approval is counted among its requester's waiting requests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_place: bool,
    /// Whether it was ended before its time, because its requester had lost its authority.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
    /// Whether a free-form request's title, description or payload is masked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// Why its call could not be sent now or, once approved, was not. It is worked out on reading.
    #[serde(skip)]
    pub obstacle: Option<String>,
}

/// Why people must be asked again about a call.
#[derive(Clone, Debug)]
pub enum Reconsideration {
    /// This decision needs more votes than were given, or those of other people.
    MoreVotes(Decision),
    /// The facts that approvers were shown are out of date.
    NewFacts,
}

impl Approval {
    /// A new approval. It is pending, unless `decision` has already settled it.
    pub fn open(
        id: ApprovalId,
        kind: ApprovalKind,
        asked: NewApproval,
        requested_by: Party,
        decision: Decision,
    ) -> Self {
        let status = match decision.effect {
            Effect::RequireApproval => ApprovalStatus::Pending,
            Effect::AutoApprove => ApprovalStatus::Approved,
            Effect::AutoDeny => ApprovalStatus::Denied,
        };
        let NewApproval { title, description, payload, expires_in_seconds, links } = asked;
        let expires_at = id.0.time() + jiff::SignedDuration::from_secs(expires_in_seconds.into());
        let decided =
            (status != ApprovalStatus::Pending).then(|| (id.0.time(), DecisionOrigin::Policy));
        let votes = Vec::new();
        Self {
            id,
            kind,
            status,
            title,
            description,
            payload,
            requested_by,
            decision,
            votes,
            expires_at,
            decided,
            links,
            review_version: first_review(),
            holds_place: false,
            cancelled: false,
            masked: false,
            obstacle: None,
        }
    }

    /// Makes it pending again, with its expiry unchanged.
    pub fn reopen(&mut self, why: Reconsideration) {
        (self.status, self.decided) = (ApprovalStatus::Pending, None);
        match why {
            Reconsideration::MoreVotes(decision) => self.decision.raise(decision),
            Reconsideration::NewFacts => self.review_version += 1,
        }
    }

    /// Erases its voters' notes, its requester's labels and, of a free-form request, what was asked.
    pub fn erase(&mut self) {
        self.votes.iter_mut().for_each(|vote| vote.note = None);
        self.decision.hide_causes();
        self.links.erase();
        if self.kind == ApprovalKind::Custom {
            (self.title, self.description, self.payload) = (ERASED.to_owned(), None, None);
        }
    }

    /// The call that it is for, if it is for one. The two share their serial.
    pub fn invocation_id(&self) -> Option<InvocationId> {
        (self.kind == ApprovalKind::Action).then_some(InvocationId(self.id.0))
    }

    /// The change that it is for, if it is for one. The two share their serial.
    pub fn change_id(&self) -> Option<ChangeId> {
        (self.kind == ApprovalKind::Change).then_some(ChangeId(self.id.0))
    }

    /// Its votes, counted against its decision.
    pub fn tally(&self) -> Tally<'_> {
        Tally::new(&self.decision, &self.votes)
    }

    /// The principals whose approvals count.
    pub fn approvers(&self) -> Vec<String> {
        self.tally().approvers()
    }

    /// Whether this is the person whose MCP token made the call, signed in to the console, and a
    /// policy asks them.
    pub fn may_be_confirmed_by(&self, person: &Principal) -> bool {
        let Party { principal, client, .. } = &self.requested_by;
        self.decision.admits_requester()
            && person.is_signed_in()
            && *principal == person.name
            && client.as_ref().is_some_and(|client| client.audience == Audience::Mcp)
    }

    /// Whether this principal has cast a vote that still counts.
    pub fn has_vote_of(&self, principal: &str) -> bool {
        self.votes.iter().any(|vote| vote.counts && vote.principal == principal)
    }

    /// Ends a pending approval whose time has run out, and says whether it did.
    pub fn expire(&mut self, now: Timestamp) -> bool {
        let overdue = self.status == ApprovalStatus::Pending && self.expires_at <= now;
        if overdue {
            self.status = ApprovalStatus::Expired;
            self.decided = Some((self.expires_at, DecisionOrigin::System));
        }
        overdue
    }

    /// Ends a pending approval at `now` at the latest, and says whether it was pending.
    pub fn close(&mut self, now: Timestamp) -> bool {
        if self.status == ApprovalStatus::Pending {
            self.expires_at = self.expires_at.min(now);
        }
        self.expire(now)
    }

    /// Brings its expiry forward to that of its requester's authority, if that comes first.
    pub fn end_by(&mut self, authority_ends: Option<Timestamp>) {
        self.expires_at = self.expires_at.min(authority_ends.unwrap_or(Timestamp::MAX));
    }

    /// What to tell people of an approval that a restore closed. It is stored as expired, but its
    /// call, unlike that of any other expired approval, may have happened.
    pub fn restore_warning(&self, call: &Invocation) -> Option<&'static str> {
        let may_have_happened = matches!(call.state().stage(), Stage::Reconciling | Stage::Settled);
        (self.status == ApprovalStatus::Expired && may_have_happened).then_some(
            "This request was waiting when Writ's data was backed up or copied. Its call may have been sent before the restore.",
        )
    }

    /// Adds a vote, in place of any earlier one by the same principal. One denial ends the approval,
    /// and enough approving votes pass it.
    pub fn cast(&mut self, vote: Vote) {
        let (choice, at) = (vote.decision, vote.at);
        self.votes.retain(|earlier| earlier.principal != vote.principal);
        self.votes.push(vote);
        self.status = match choice {
            Choice::Deny => ApprovalStatus::Denied,
            Choice::Approve if !self.tally().is_met() => return,
            Choice::Approve => ApprovalStatus::Approved,
        };
        self.decided = Some((at, DecisionOrigin::Human));
    }
}
