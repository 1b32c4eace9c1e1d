//! The commands for approvals.

use super::Flow::*;
use super::Kind::*;
use super::{Endpoint, Members, field};

/// What is shown of an approval. The key facts come last, so that they stay next to the prompt however
/// long the agent made the payload.
pub const APPROVAL: Members = &[
    "description",
    "payload",
    "payload.lookups",
    "payload.review",
    "payload.reviewReadAt",
    "payload.reviewVersion",
    "payload.account",
    "votes",
    "id",
    "title",
    "requestedBy",
    "endUser=endUserId",
    "call=invocationId",
    "change=changeId",
    "payload.impact",
    "decision",
    "approvals=approvedCount",
    "approvers",
    "expiresAt",
    "status",
    "masked",
    "obstacle",
    "warning",
];
const APPROVALS: Members = &[
    "id",
    "status",
    "requestedBy",
    "votes=approvedCount",
    "of=requiredApprovals",
    "approvers",
    "expiresAt",
    "title",
    "obstacle",
];
const VOTED: Members = &[
    "approval.id",
    "approval.status",
    "approvals=approval.approvedCount",
    "required=approval.requiredApprovals",
    "approval.approvers",
    "call=invocation.id",
    "approval.obstacle",
];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    let note = field("note", Text, "A note to keep with your vote");
    vec![
        row("approvals list", "GET approvals", Newest(APPROVALS), "List approvals, newest first")
            .fields([
                field("status", Choice(&["pending", "approved", "denied", "expired"]), "List only the approvals with this status"),
                field("principal", Text, "List only those that this agent or person asked for"),
                field("action", Text, "List only those for calls of this action"),
                field("group", Text, "List only those that this group is asked to decide"),
                field("canDecide", Switch, "List only those that you can vote on now"),
            ])
            .examples(&["writ approvals list --status pending", "writ approvals list --can-decide"]),
        row("approvals get", "GET approvals/{ID}", Approval, "Show an approval, with the exact call or change that it is for"),
        row("approvals reveal", "POST approvals/{ID}/reveal", Record(APPROVAL), "Show the masked values of a waiting call. This is recorded in the audit log"),
        row("approvals approve", "POST approvals/{ID}/approve", Record(VOTED), "Vote to approve. Once there are enough votes, Writ sends the call or applies the change")
            .fields([note, field("reviewVersion", Number, "The review version that `writ approvals get` showed. It rises when the provider's facts change [default: 1]")])
            .examples(&["writ approvals approve $ID --note 'checked the order'"]),
        row("approvals deny", "POST approvals/{ID}/deny", Record(VOTED), "Deny the request, so that nothing is sent or changed").fields([note]),
        row("approvals wait", "GET approvals/{ID}", AwaitApproval, "Wait for the decision, and fail unless the request is approved")
            .examples(&["writ approvals wait $ID --timeout 10m && ./deploy"]),
        row("approvals request", "POST approvals", Record(APPROVAL), "Ask for approval of something other than a call, such as a deployment")
            .fields([
                field("title", Text, "What you are asking for, in one line").positional(),
                field("description", Text, "A longer explanation for the approver"),
                field("payload", Json, "Data that the approver sees and that policies can test"),
                field("expiresInSeconds", Number, "How long the request may wait for a decision [default: one day]"),
            ])
            .examples(&["writ approvals request 'Deploy to production' --expires-in-seconds 3600"]),
    ]
}
