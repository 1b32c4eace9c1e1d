//! The commands for making calls and looking into them.

use super::Flow::*;
use super::Kind::*;
use super::{END_USER, Endpoint, Members, field};
use crate::client::IDEMPOTENCY_KEY;

pub const CALL: Members = &[
    "id",
    "action=actionName",
    "status",
    "grade",
    "rejectionReason",
    "error",
    "impact",
    "approval=approvalId",
    "responseStatus",
    "readBack",
];
pub const LOG: Members = &[
    "time=createdAt",
    "id",
    "action=actionName",
    "principal",
    "status",
    "grade",
    "reply=responseStatus",
    "impact",
];
pub const PREVIEW: Members = &[
    "id",
    "action=actionName",
    "request.method",
    "request.url",
    "request.headers",
    "request.body",
    "review",
    "account",
    "impact",
    "lookups",
    "decision",
    "expiresAt",
];
pub const ALLOWANCES: Members =
    &["limit=name", "per", "period", "window", "available", "requested", "fits", "resetsAt"];
const EVIDENCE: Members =
    &["id", "action=actionName", "status", "grade", "readBack", "attempts", "evidence"];
const STATUSES: Members =
    &["pending_approval", "running", "succeeded", "failed", "unknown", "denied", "expired"];
const GRADES: Members =
    &["confirmed", "acknowledged", "unknown", "failed", "refused", "denied", "pending"];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    let lasts = field("ttlSeconds", Number, "How many seconds the preview stays valid [default: 900]");
    vec![
        row("invoke", "POST actions/{ACTION}/invoke", Invoke, "Call an action")
            .fields([
                END_USER,
                field(IDEMPOTENCY_KEY, Header, "A key that makes the call safe to repeat. If you use it again, you get the first call back and nothing is sent"),
                field("operationKey", Text, "Like --idempotency-key, but shared by all the callers in the environment"),
                field("previewId", Text, "Make the call only if its request is still what the preview with this id showed").flag("preview"),
                field("retryOf", Text, "The id of an earlier call that this one retries"),
                field("runId", Text, "An id of your own to keep with the call, such as that of the agent's run"),
                field("parentSpanId", Text, "The id of a span in your own traces, to keep with the call"),
            ])
            .details("This needs a key that can call actions, such as the agent's key from `writ init`. The operator's key cannot. If the call needs approval, the command returns at once unless you give --wait.")
            .examples(&[
                "writ invoke refund-order order=1001 amount=500 --wait",
                r#"writ invoke refund-order '{"order":"1001","amount":500}' --json"#,
                "writ invoke refund-order input.yaml --idempotency-key ticket-42",
            ]),
        row("preview", "POST actions/{ACTION}/previews", Preview, "Show what a call would send and whether it would be allowed")
            .fields([END_USER, lasts])
            .details("The call is not made. The preview also shows how much is left under each limit that applies.")
            .examples(&["writ preview refund-order order=1001 amount=500"]),
        row("previews get", "GET actions/previews/{ID}", Record(PREVIEW), "Show a preview as it was made"),
        row("previews refresh", "POST actions/previews/{ID}/refresh", Record(PREVIEW), "Preview the same input again")
            .fields([END_USER, lasts]),

        row("log", "GET actions/invocations", Log, "List recent calls, or follow them as they happen")
            .fields([
                field("action", Text, "List only calls of this action"),
                field("status", Choice(STATUSES), "List only calls with this status"),
                field("grade", Choice(GRADES), "List only calls with this grade, which says how sure Writ is of the outcome"),
                field("mismatched", Switch, "List only calls whose last read-back did not match the provider's record"),
                field("principal", Text, "List only calls by this agent or person"),
                field("endUserId", Text, "List only calls on behalf of this end user").flag("end-user"),
                field("shadowDiffers", Switch, "List only calls that a policy in shadow mode would have decided differently"),
                field("shadowPolicy", Text, "List only calls that this policy in shadow mode matched"),
                field("since", Past, "List only calls since then: a duration ago such as 2h, a date or a time"),
                field("until", Past, "List only calls before then, written as for --since"),
            ])
            .examples(&["writ log", "writ log --status unknown --since 7d", "writ log --follow --action refund-order"]),

        row("calls get", "GET actions/invocations/{ID}", Record(&[]), "Show a call, with its input, reply and receipt"),
        row("calls wait", "GET actions/invocations/{ID}", AwaitCall, "Wait for a call's outcome, and fail unless it succeeded"),
        row("calls evidence", "GET actions/effects/{ID}", Record(EVIDENCE), "Show a governed call's attempts, read-backs and notes"),
        row("calls reconcile", "POST actions/effects/{ID}/reconcile", Outcome, "Ask the provider now whether a call took effect"),
        row("calls replay", "POST actions/effects/{ID}/replay", Outcome, "Send a Stripe or Resend call with an unknown outcome again, under the same idempotency key"),
        row("calls note", "POST actions/effects/{ID}/notes", Record(EVIDENCE), "Add a note to a call's evidence")
            .fields([field("note", Text, "The text of the note").positional()]),
        row("resolve", "POST actions/invocations/{ID}/resolve", Record(CALL), "Record what became of a call whose outcome is unknown")
            .fields([
                field("outcome", Choice(&["succeeded", "failed"]), "What happened. A call that failed stops counting against its limits").positional(),
                field("evidence", Text, "How you know, such as where you checked").required(),
                field("externalReference", Text, "The provider's id for the result, such as a refund's id").flag("reference"),
            ])
            .details("A call is unknown when Writ cannot tell whether the provider carried it out. Check the provider's own records first. You cannot resolve a call that you made yourself.")
            .examples(&["writ resolve $ID succeeded --evidence 'seen in the dashboard' --reference re_123"]),
    ]
}
