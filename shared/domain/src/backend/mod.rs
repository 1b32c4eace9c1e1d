//! The one interface between the call path and whatever builds an action's requests.
//!
//! A back end is pure. Where it needs the provider it stops and names a read; the call path fetches
//! the reply, and runs the same step again.

mod branch;
mod replies;
mod tool_list;
mod tool_result;

use serde_json::Value;

pub(crate) use self::branch::{branch_of, may_commit};
pub(crate) use self::replies::encoded;
pub use self::replies::{Obstacle, Replies, Stop};
pub use self::tool_list::ToolList;
pub(crate) use self::tool_result::{Ending, ToolResult};
use crate::adapter::{Fact, Preflight};
use crate::fault::Faults;
use crate::finding::{Finding, ReadBackPlan};
use crate::id::InvocationId;
use crate::impact::Impact;
use crate::invocation::Invocation;
use crate::method::Method;
use crate::reply::Reply;
use crate::request::Rendered;

/// Builds one action's request, and reads the provider's answers to it. Every `input` here has
/// passed the action's schema, except in [`Self::estimate`].
pub trait Backend: Send + Sync {
    /// Builds the request, and measures its impact. `basis` comes from the preflight.
    fn prepare(
        &self,
        input: &Value,
        id: InvocationId,
        basis: Option<&str>,
    ) -> Result<(Rendered, Vec<Impact>), Faults>;

    /// Measures the impact of input that may be only a sketch, when a policy is tried out.
    fn estimate(&self, input: &Value) -> Result<Vec<Impact>, Faults>;

    /// Where a session must be opened, if its requests are messages of one.
    fn session_endpoint(&self) -> Option<&Rendered> {
        None
    }

    /// Whether [`Self::preflight`] has anything to find.
    fn has_preflight(&self) -> bool {
        false
    }

    /// Checks the call against the provider's present state, and says what an approver should see.
    fn preflight(&self, _input: &Value, _id: InvocationId, _: &Replies) -> Step<Preflight> {
        Ok(Preflight::default())
    }

    /// Whether votes cast on the facts `shown` no longer hold, given the facts as they are `now`.
    fn voids_votes(
        &self,
        _input: &Value,
        _id: InvocationId,
        _shown: &[Fact],
        _now: &[Fact],
    ) -> bool {
        false
    }

    /// What the write changes, if another write to it at the same time could spoil this one.
    /// Approved calls with one subject are sent one at a time.
    fn subject(&self, _input: &Value, _id: InvocationId) -> Option<String> {
        None
    }

    /// Says what the provider's reply means for the call.
    fn judge(&self, reply: &Reply, input: &Value, id: InvocationId) -> Verdict;

    /// Whether [`Self::judge`] reads the input.
    fn judges_by_input(&self) -> bool {
        true
    }

    /// What callers get of a reply that has been judged. `select` cuts a success down.
    fn output(&self, reply: Reply, select: &dyn Fn(Reply) -> Reply) -> Reply {
        select(reply)
    }

    /// Whether the provider honours an idempotency key for a day, which makes a replay safe.
    fn can_replay(&self) -> bool {
        false
    }

    /// Plans how a write with this reply, or with none, is to be read back.
    fn plan_read_back(&self, reply: Option<&Reply>) -> Option<ReadBackPlan>;

    /// Whether reading the call back now could tell anything.
    fn can_read_back(&self, call: &Invocation) -> bool;

    /// Looks for the write at the provider. `response` is what the plan kept of its reply.
    fn read_back(
        &self,
        input: &Value,
        id: InvocationId,
        response: &Value,
        replies: &Replies,
    ) -> Step<Finding>;

    /// The one of a read-back's replies that becomes the call's own, if its finding settles the call.
    fn read_back_output<'a>(&self, _: &'a Replies) -> Option<&'a Reply> {
        None
    }
}

/// What a provider's reply, or the lack of one, says of a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeded,
    Failed(String),
    /// The write may or may not have happened.
    Unknown(String),
}

/// The result of a step, or why it stopped short of one.
pub type Step<T> = Result<T, Stop<Box<ReadRequest>>>;

/// A GET, or a POST that is declared to only read. No other request can be sent without a claim.
#[derive(Debug)]
pub struct ReadRequest {
    name: String,
    request: Rendered,
}

impl ReadRequest {
    /// Makes a read whose reply a step will look for under `name`. `None` for any method but GET.
    pub fn new(name: String, request: Rendered) -> Option<Self> {
        (request.method == Method::Get).then_some(Self { name, request })
    }

    /// The request of an action that is a read, or of a `verify` rule.
    pub(crate) fn declared(name: String, request: Rendered) -> Self {
        Self { name, request }
    }

    /// A read made of the URL and headers of `request`.
    pub(crate) fn get(name: String, request: Rendered) -> Self {
        Self { name, request: Rendered { method: Method::Get, body: None, ..request } }
    }

    /// The request, with its secret slots empty.
    pub fn request(&self) -> &Rendered {
        &self.request
    }
}

/// What a reply that is no 2xx says of a write, whatever the back end.
pub(crate) fn judge_status(status: u16) -> Verdict {
    let answered = format!("the provider answered {status}");
    match status {
        400..=499 => Verdict::Failed(answered),
        300..=399 => Verdict::Unknown(answered + ", a redirect, which Writ does not follow"),
        _ => Verdict::Unknown(answered),
    }
}
