//! What a model that has read nothing else should do with a result.

use std::borrow::Cow;
use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use writ_domain::fault::{Fault, Faults};
use writ_domain::invocation::{Invocation, ReadBackStatus, RejectionReason, State};
use writ_domain::paging;
use writ_domain::principal_budget::{Budget, BudgetSpent};
use writ_domain::reply::Reply;
use writ_engine::Error;
use writ_engine::calls::Call;

/// The wait that a model is told to ask for. The OpenAI Agents SDK gives a tool 5 seconds.
const WAIT_SECONDS: u8 = 3;
/// How long a model is told to go on asking after a call that is under way. Each time costs it a
/// turn, of which frameworks allow about ten.
const MAX_POLLING: SignedDuration = SignedDuration::from_secs(12);

/// Why a model is given a call's result.
#[derive(Clone, Copy)]
pub enum Occasion {
    /// It has just made the call.
    Call,
    /// It has asked after the call.
    Status { now: Timestamp },
}

/// The advice that goes with a call and its reply.
pub fn after(call: &Call, reply: Option<&Reply>, occasion: Occasion) -> Cow<'static, str> {
    let mut next = by_state(&call.record, reply, occasion);
    if call.record.privacy.erased_at().is_some() {
        next += " Its input and reply have been erased, so there is no output.";
    } else if call.has_mask() && reply.is_some_and(|reply| reply.body.contains("***")) {
        next += " Asterisks stand for personal data that Writ has masked. The provider has the real values; never send a masked one back.";
    }
    if call.is_repeat {
        let repeat = "This repeats an earlier, identical call, so nothing new was sent: this is that call's result.";
        next = format!("{repeat} {next}").into();
        if !call.record.state().is_open() {
            next += " If the user does want it done a second time, pass a new _idempotencyKey.";
        }
    }
    if reply
        .is_some_and(|reply| call.record.read && reply.is_success() && paging::is_one_page(reply))
    {
        next += " There is another page: for the rest, call again with the cursor or page that the output or responseHeaders.link gives.";
    }
    if reply.is_some_and(|reply| !reply.is_success() && reply.headers.contains_key("retry-after")) {
        next += " responseHeaders.retry-after says how long to wait; if that is long, tell the user instead.";
    }
    if reply.is_some_and(|reply| reply.picture_type().is_some()) {
        next += " The reply is a picture, which comes beside this text and not in output.";
    } else if reply.is_some_and(|reply| reply.base64) {
        next += " The reply is not text, so output is its base64.";
    }
    if reply.is_some_and(|reply| reply.unreadable) {
        next += " The reply's body broke off or could not be decoded, so there is no output.";
    } else if reply.is_some_and(|reply| reply.truncated) {
        next += if call.record.read {
            " The reply was too long, so output is only its start, as text. Ask for less to see it whole."
        } else {
            " The reply was too long, so output is only its start, as text."
        };
    }
    next
}

fn by_state(record: &Invocation, reply: Option<&Reply>, occasion: Occasion) -> Cow<'static, str> {
    let ask = || format!("call writ_status with invocationId \"{}\"", record.id);
    let wait = || format!("{} and waitSeconds {WAIT_SECONDS}", ask());
    let stop =
        || format!("Stop checking, and tell the user. When they next ask about it, {}.", ask());
    let follow = || match occasion {
        Occasion::Status { now } if now.duration_since(under_way_since(record)) > MAX_POLLING => {
            format!("It is taking long. {}", stop())
        }
        _ => format!("For the outcome, {}.", wait()),
    };
    match record.state() {
        State::Parked { expires_at } => {
            let then = match occasion {
                Occasion::Call => format!(
                    "To see whether that happens at once, {}. Otherwise tell the user that it is waiting.",
                    wait()
                ),
                Occasion::Status { .. } => format!("That may take hours. {}", stop()),
            };
            format!(
                "Nothing has been sent yet: {} must approve this call, before {expires_at:.0}. \
                 Writ then sends it by itself, so do not make it again. {then}",
                who_must_approve(record),
            )
            .into()
        }
        State::Admitted | State::Approved { .. } | State::Sending { .. } => {
            format!("The call is under way. Do not make it again. {}", follow()).into()
        }
        State::Unknown { .. } => format!(
            "This may or may not have happened. Do not retry it, with these arguments or others: \
             it could happen twice. A person must check. {}",
            stop()
        )
        .into(),
        State::Succeeded { .. } if record.awaits_output() => format!(
            "The provider accepted it, and has no result yet. Do not make it again. {}",
            follow()
        )
        .into(),
        State::Succeeded { confirmed } => after_success(record, *confirmed).into(),
        State::Failed { .. } => after_failure(reply).into(),
        State::Refused { reason, .. } => after_rejection(*reason).into(),
        State::Expired => after_rejection(RejectionReason::ApprovalExpired).into(),
        State::Denied { .. } => after_rejection(RejectionReason::PolicyDenies).into(),
    }
}

/// When a call that has no outcome yet last moved on.
fn under_way_since(record: &Invocation) -> Timestamp {
    match record.state() {
        State::Approved { at, .. } => *at,
        _ => record.attempts().last().map_or(record.created_at(), |its| its.started_at),
    }
}

fn who_must_approve(record: &Invocation) -> String {
    let named = record.decision.approvers.iter().map(|quorum| quorum.approvers.to_string());
    named.reduce(|all, more| format!("{all}, and also {more}")).unwrap_or("a person".into())
}

fn after_success(record: &Invocation, confirmed: bool) -> &'static str {
    match record.read_back().as_ref().map(|plan| plan.status) {
        _ if record.read => "Done. Use the output.",
        _ if confirmed => "Done, and confirmed from the provider's own record. Do not repeat it.",
        Some(ReadBackStatus::Mismatch) => {
            "The provider accepted it, but its record does not show the expected result. Do not repeat it; tell the user."
        }
        Some(_) => {
            "The provider accepted it; its record has not confirmed that yet. Do not repeat it."
        }
        None => "Done: the provider accepted it. Do not repeat it.",
    }
}

fn after_failure(reply: Option<&Reply>) -> &'static str {
    match reply.map(|reply| reply.status) {
        None => {
            "Nothing was changed. It is safe to try again later; if it keeps failing, tell the user."
        }
        Some(_) if reply.is_some_and(Reply::is_rate_limited) => {
            "The provider's rate limit is used up, and nothing was changed. Wait, then try once more."
        }
        Some(408 | 500..) => {
            "The provider is busy or failing, and nothing was changed. Wait, then try once more."
        }
        Some(401 | 403) => {
            "The provider did not allow it. Do not retry: tell the user that an operator should check the credential."
        }
        Some(_) => {
            "The provider rejected it, and nothing was changed. Read error and output; retry only with arguments that fix the cause."
        }
    }
}

fn after_rejection(reason: RejectionReason) -> &'static str {
    match reason {
        RejectionReason::ImpactLimitExceeded => {
            "Nothing was sent: the call would exceed a limit. Do not retry or split the call to get round it. Tell the user what error says, including any time at which there will be room. writ_limits shows the limits."
        }
        RejectionReason::ImpactUnbounded => {
            "Nothing was sent: a limit applies, and needs the amount or value that error names. Call again with it if it is yours to give; otherwise tell the user."
        }
        RejectionReason::PolicyDenies => {
            "It was denied, and nothing was sent. Do not retry it or seek another way to the same end. Tell the user."
        }
        RejectionReason::ApprovalExpired => {
            "Its approval ran out, and nothing was sent. Call again only if the user still wants it."
        }
        RejectionReason::ActionChanged => {
            "Nothing was sent: the action changed while the call waited. List the tools again, and call again if it is still wanted."
        }
        RejectionReason::EnvironmentHalted
        | RejectionReason::ActionDisabled
        | RejectionReason::AuthorityRevoked
        | RejectionReason::CredentialUnavailable => NEEDS_AN_OPERATOR,
    }
}

const NEEDS_AN_OPERATOR: &str = "Nothing was sent, and only an operator can change that. Do not retry; tell the user the error.";

pub const AFTER_A_FAILED_LOOKUP: &str = "Only this query failed, for the reason in error. That says \
    nothing of any earlier call, so do not make one again because of it.";

pub fn after_refusal(error: &Error) -> Cow<'static, str> {
    Cow::Borrowed(match error {
        Error::Invalid(faults) if faults.iter().any(|fault| fault.path == "Writ-End-User") => {
            NEEDS_AN_OPERATOR
        }
        Error::Invalid(faults) => {
            let fields: BTreeSet<_> =
                faults.iter().map(argument).filter(|name| !name.is_empty()).collect();
            let fields = if fields.is_empty() {
                "the arguments".to_owned()
            } else {
                Vec::from_iter(fields).join(", ")
            };
            return format!("Nothing was sent. Fix {fields} as error explains, then call again.")
                .into();
        }
        Error::BudgetSpent(BudgetSpent { budget: Budget::WaitingRequests, .. }) => {
            "Nothing was sent or queued: too many of your calls already wait for approval. Make no more that need it. Tell the user that a person must decide those first."
        }
        Error::BudgetSpent(BudgetSpent { retry_after_seconds, .. }) => {
            return format!(
                "Nothing was sent: too many of your calls were denied, refused, made to wait or previewed this hour. Do not retry for {retry_after_seconds} seconds. Tell the user, since something may be looping."
            )
            .into();
        }
        Error::TooLarge(_) => "Nothing was sent. Call again with smaller arguments.",
        Error::NotFound(_) | Error::ActionDeleted(_) => {
            "Nothing was sent. Check the name or id; do not retry it unchanged."
        }
        Error::EndUserNotConnected(_) => {
            "Nothing was sent. Ask the user to connect their account, then call again."
        }
        Error::KeyReuse => {
            "Nothing was sent. That _idempotencyKey belongs to a different call: use a new one for a new call."
        }
        Error::Unavailable(_) | Error::Overloaded(_) => {
            "Writ is busy. Wait a few seconds, then make the same call again."
        }
        _ => NEEDS_AN_OPERATOR,
    })
}

/// A model knows its arguments by their own names, with no `input.` before them.
fn argument(fault: &Fault) -> &str {
    fault.path.strip_prefix("input.").unwrap_or(&fault.path)
}

pub fn faults_in_arguments(faults: &Faults) -> String {
    let mut renamed = Faults::default();
    for fault in faults.iter() {
        renamed.add(argument(fault), &fault.message);
    }
    renamed.to_string()
}
