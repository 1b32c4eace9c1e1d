//! What the demo prints. Each command is one line that works by itself.

use std::path::Path;

use super::Keys;

/// Shell lines that point the `writ` command at the demo, under the names that `writ init` uses.
pub fn variables(origin: &str, Keys { agent, approver, operator, .. }: &Keys) -> String {
    format!(
        "export WRIT_URL='{origin}'
WRIT_OPERATOR_KEY={operator}
WRIT_AGENT_KEY={agent}
WRIT_APPROVER_KEY={approver}
export WRIT_KEY=$WRIT_OPERATOR_KEY
"
    )
}

/// The demo's part of the greeting.
pub fn tour(
    origin: &str,
    shop: &str,
    keys: &Keys,
    variables: &Path,
    waiting: Option<&str>,
    link: &str,
) -> String {
    let Keys { agent, approver, operator, console } = keys;
    let get = |key, path: &str| {
        format!(r"curl -w '\n' {origin}/api/v1/{path} -H 'Authorization: Bearer {key}'")
    };
    let post = |key, path: &str, body: &str| {
        format!("{} -H 'Content-Type: application/json' -d '{body}'", get(key, path))
    };
    let invoke = |action, input| {
        post(agent, &format!("actions/{action}/invoke"), &format!(r#"{{"input":{input}}}"#))
    };
    let approve = waiting.map(|id| post(approver, &format!("approvals/{id}/approve"), "{}"));
    let steps = [
        ("Read an order", Some(invoke("get-order", r#"{"order":"1001"}"#))),
        (
            "Change its address. Writ checks that the shop shows the new one, and signs a receipt",
            Some(invoke("change-address", r#"{"order":"1001","address":"2 Hill Rd"}"#)),
        ),
        ("See the refund that is waiting for finance", Some(get(approver, "approvals"))),
        ("Approve it, and Writ sends it", approve),
        ("See what became of the refunds", Some(get(operator, "actions/refund-order/invocations"))),
        ("See the limits, and what is left of them", Some(get(operator, "impact-limits"))),
        (
            "Ask to refund $50 of a $49 order. Writ looks the order up, and a policy denies the call",
            Some(invoke("refund-order", r#"{"order":"1001","amount":5000}"#)),
        ),
        (
            "Ask to refund $900. A policy denies every refund of $500 or more",
            Some(invoke("refund-order", r#"{"order":"1003","amount":90000}"#)),
        ),
    ];
    let steps = steps.into_iter().filter_map(|(what, how)| Some(format!("\n# {what}\n{}\n", how?)));
    format!(
        "

This is a demo. Writ stands in front of a small shop's API at {shop}.
An agent can read orders, change addresses and ask for refunds, which finance must approve.
Writ adds the shop's API key to each request, so the agent never sees it.

The agent calls actions, the approver votes, and the operator configures Writ.
The console key can both configure and vote.

  agent key     {agent}
  approver key  {approver}
  operator key  {operator}
  console key   {console}

Start in the console. For the next hour, this link signs you in and opens a refund that is
waiting for your approval:

  {origin}{link}

To try an MCP client, give it this address. It will ask you to sign in as one of the demo's people:

  {origin}/mcp

To use the writ command, load the address and the keys into another terminal in this folder:

  . '{}'
  WRIT_KEY=$WRIT_AGENT_KEY writ invoke get-order order=1001

Or paste these into another terminal, one at a time:
{}",
        variables.display().to_string().replace('\'', r"'\''"),
        steps.collect::<String>()
    )
}
