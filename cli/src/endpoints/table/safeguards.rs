//! Limits and policies.

use super::Flow::*;
use super::Kind::*;
use super::{ARCHIVED, Endpoint, Members, field};

const LIMITS: Members = &[
    "name",
    "action=actionName",
    "scope",
    "per",
    "bucket",
    "value",
    "period",
    "window",
    "amount",
    "available",
    "reserved",
    "unknown=unknownExposure",
    "archived",
    "warnings",
];
const COUNTS: Members = &["bucket", "value", "used", "available", "resetsAt"];
const POLICIES: Members = &[
    "name",
    "priority",
    "effect",
    "votes=requiredApprovals",
    "approvers",
    "kind=matchKind",
    "action=matchActionName",
    "enabled",
    "mode",
    "minAmount",
    "condition",
    "warnings",
];
const VERSIONS: Members =
    &["version", "updatedAt", "updatedBy", "effect", "enabled", "mode", "changeNote"];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    let amount = field("amount", Number, "The most that calls may add up to. Give money in minor units, such as cents");
    let bucket = [
        field("principal", Text, "Show the count that is kept for this agent [default: the fullest count]"),
        field("endUserId", Text, "Show the count that is kept for this end user").flag("end-user"),
        field("value", Text, "Show the count that is kept for this value, if the limit was made with --per"),
    ];
    let name = field("name", Text, "A name that people will recognise");
    let kind = field("matchKind", Choice(&["any", "action", "custom"]), "What the policy applies to: action for calls, custom for `writ approvals request`, or any for both").flag("kind");
    let terms = [
        field("matchActionName", Text, "Match only calls of this action").flag("action"),
        field("matchAgentId", Text, "Match only requests by this agent or person").flag("principal"),
        field("matchUserId", Text, "Match only requests on behalf of this end user").flag("end-user"),
        field("minAmount", Number, "Match only calls whose amount is at least this. Give money in minor units, such as cents"),
        field("conditions", Json, "Match only if top-level fields of the input equal these values"),
        field("condition", Text, "Match only if this CEL expression is true. It can use input, lookup, action.name, impact.amount, agent.id, agent.groups and user.id"),
        field("effect", Choice(&["require_approval", "auto_approve", "auto_deny"]), "What happens to a call that matches [default for a new policy: require_approval]"),
        field("requiredApprovals", Number, "How many people must approve"),
        field("approvers.groups", Many, "A group whose members may vote. This and --approver together replace the earlier approvers").flag("approver-group"),
        field("approvers.principals", Many, "A principal who may vote").flag("approver"),
        field("priority", Number, "Of the policies that match, the one with the lowest number decides"),
        field("enabled", Truth, "Whether the policy is in force"),
        field("mode", Choice(&["enforce", "shadow"]), "In shadow mode, the policy only records what it would have decided"),
        field("changeNote", Text, "A note to keep with this version of the policy").flag("note"),
    ];
    vec![
        row("limits list", "GET impact-limits", List(LIMITS), "List the limits, and how much is left under each").fields([ARCHIVED]).fields(bucket),
        row("limits get", "GET impact-limits/{LIMIT}", Record(&[]), "Show a limit, and how much of it is used").fields(bucket),
        row("limits counts", "GET impact-limits/{LIMIT}/counts", List(COUNTS), "List the counts that a limit keeps for each agent, end user or value, fullest first")
            .fields([
                field("principal", Text, "List only this agent's counts"),
                field("endUserId", Text, "List only this end user's counts").flag("end-user"),
                field("value", Text, "List only the counts for this value, if the limit was made with --per"),
                field("limit", Number, "How many counts to list"),
            ]),
        row("limits create", "POST impact-limits", Record(LIMITS), "Make a limit")
            .fields([
                name.positional(),
                field("dimension", Text, "What to count: money, calls, resource_mutations, or another dimension that an action's impact declares").required(),
                field("currency", Text, "The currency of a limit on money, such as usd"),
                amount.required(),
                field("period", Choice(&["hour", "day", "month", "total"]), "How often the count starts again, by the UTC calendar. With total, it never does"),
                field("window", Text, "Count over a rolling window, from 10s to 31d, instead of --period"),
                field("per", Text, "Keep a separate count for each value of input.PATH or lookup.NAME.PATH"),
                field("actionName", Text, "Count only calls of this action").flag("action"),
                field("scope", Choice(&["environment", "end_user", "agent"]), "Keep one count for the whole environment, or one for each end user or agent [default: environment]"),
            ])
            .details("If an archived limit has the same terms, it is restored with what it had counted.")
            .examples(&["writ limits create refunds --dimension money --currency usd --amount 100000 --period day", "writ limits create rate --dimension calls --scope agent --amount 600 --window 1m"]),
        row("limits update", "PATCH impact-limits/{LIMIT}", Record(LIMITS), "Change a limit's name or amount").fields([name, amount]),
        row("limits delete", "DELETE impact-limits/{LIMIT}", Done("Archived"), "Archive a limit, so that it no longer applies"),

        row("policies list", "GET approval-policies", List(POLICIES), "List the policies in the order in which they are tried")
            .fields([field("actionName", Text, "List only the policies that could apply to this action").flag("action")]),
        row("policies get", "GET approval-policies/{POLICY}", Record(&[]), "Show a policy"),
        row("policies create", "POST approval-policies", Record(POLICIES), "Make a policy")
            .fields([name.positional(), kind.required()])
            .fields(terms)
            .examples(&[
                "writ policies create large-refunds --kind action --action refund-order --min-amount 10000",
                "writ policies create no-deletes --kind action --action delete-order --effect auto_deny",
            ]),
        row("policies update", "PATCH approval-policies/{POLICY}", Record(POLICIES), "Change some fields of a policy")
            .fields([field("changes", Body, "The fields to change, as the API names them. Set a condition to null to remove it"), name, kind])
            .fields(terms)
            .examples(&["writ policies update large-refunds --required-approvals 2"]),
        row("policies delete", "DELETE approval-policies/{POLICY}", Done("Deleted"), "Delete a policy"),
        row("policies versions", "GET approval-policies/{POLICY}/versions", List(VERSIONS), "List a policy's versions"),
        row("policies approvers", "GET approvers", List(&["principal", "groups"]), "List who can vote, with their groups"),
        row("policies evaluate", "POST approval-policies/evaluate", Record(&[]), "Show what the policies would decide for a call, without making it")
            .fields([
                field("actionName", Text, "The action that is called").flag("action"),
                field("kind", Choice(&["action", "custom"]), "Use action for a call, or custom for `writ approvals request` [default: action]"),
                field("input", Json, "The call's input"),
                field("lookup", Json, "The result to assume for each of the action's lookups, by name"),
                field("agentId", Text, "The agent or person that makes the call").flag("principal"),
                field("agentGroups", Many, "A group that the caller belongs to [default: the groups of its keys]").flag("group"),
                field("userId", Text, "The end user on whose behalf the call is made").flag("end-user"),
            ])
            .examples(&[r#"writ policies evaluate --action refund-order --input '{"amount":25000}'"#]),
    ]
}
