//! Every command that stands for one route.

mod access;
mod actions;
mod approvals;
mod calls;
mod changes;
mod connections;
mod discovery;
mod privacy;
mod safeguards;
mod servers;

pub use self::approvals::APPROVAL;
pub use self::calls::{ALLOWANCES, CALL, LOG, PREVIEW};
pub use self::changes::CHANGE;
use super::field::{Field, Kind, field};
use super::{Endpoint, Flow, Members};

/// The commands that have subcommands: each one's name, its summary, and a paragraph that explains it.
#[rustfmt::skip]
pub const GROUPS: [(&str, &str, &str); 21] = [
    ("actions", "List, declare and edit actions one at a time",
        "An action is one operation of an API that agents may call, such as a refund. To keep many in files, use `writ apply`."),
    ("approvals", "See what is waiting for approval, and approve or deny it",
        "A call or a change of configuration waits here when it needs approval. To go through them one by one, use `writ approvals review`."),
    ("audit", "Read and verify the log of configuration changes",
        "Each entry holds the hash of the one before it, so an edit can be detected. For the log of calls, use `writ log`."),
    ("calls", "Look into one call: its outcome, attempts and evidence",
        "A call is one use of an action. `writ invoke` makes one, and `writ log` lists them with their ids."),
    ("changes", "See the history of configuration changes",
        "A change is a set of edits that is applied as a whole, as by `writ apply`. `writ revert` goes back to an earlier revision."),
    ("connections", "Connect end users' accounts, or a shared one, at a provider",
        "A connected account holds the token with which Writ acts for one end user, or for everyone. Agents never see the token."),
    ("environments", "Keep environments apart, such as staging and production",
        "Each environment has its own keys, actions, rules and calls. These commands need the root key."),
    ("erasures", "Follow the progress of `writ erase`",
        "An erasure runs in the background, and waits for any of its calls that are still open."),
    ("extensions", "Enable a vendor's actions, and grant them scopes",
        "An extension is the set of actions whose metadata names one vendor. They can be called only once that vendor is enabled."),
    ("integrations", "Declare the providers at which accounts can be connected",
        "An integration names the hosts that a connected account's token may be sent to, and how to get that token with OAuth."),
    ("issuers", "Set up single sign-on with an OpenID Connect provider",
        "An issuer is an identity provider that Writ trusts. Its grants give roles to its people and workloads. These commands need the root key."),
    ("keys", "Make, list and revoke API keys",
        "A key belongs to one environment, and its role and scopes say what it may do. These commands need the root key."),
    ("limits", "Cap the money that calls move, or how many are made",
        "A limit caps a total over time, such as refunds in a day. A call that would exceed it is refused before it is sent."),
    ("mask", "Hide personal data in the records and replies of all calls",
        "Masked values are shown as asterisks, and the provider still gets the real ones. An action can also have a mask of its own."),
    ("policies", "Write rules that allow calls, deny them or require approval",
        "Policies are tried in order of priority, lowest number first, and the first that matches a call decides it."),
    ("previews", "Show or refresh a preview that was made earlier",
        "`writ preview` makes a preview, and `writ invoke --preview` makes the call only if it is still what the preview showed."),
    ("principals", "List, suspend and resume agents and people",
        "A principal is the agent, person or program that a key or sign-in stands for."),
    ("receipt", "Verify the signed receipt of a call",
        "A receipt is Writ's signed record of a governed call's outcome. Anyone who has the public keys can check it."),
    ("secrets", "Store the credentials that Writ adds to requests",
        "An action refers to a secret as {{secret:NAME}}. Writ adds the value when it sends the request, and never shows it."),
    ("servers", "Put other MCP servers behind Writ",
        "Declare a server with `writ servers put`, then turn its tools into actions with `writ import --mcp`."),
    ("webhooks", "Send events to Slack or to your own systems",
        "Writ sends a webhook an event when, for example, a call needs approval. It tries again if the delivery fails."),
];

const ARCHIVED: Field = field("includeArchived", Kind::Switch, "Include archived ones").flag("all");
const END_USER: Field = field(
    "Writ-End-User",
    Kind::Header,
    "The end user on whose behalf to act, and whose connected account to use",
)
.flag("end-user");

pub(super) fn all() -> Vec<Endpoint> {
    let parts = [
        access::rows,
        actions::rows,
        approvals::rows,
        calls::rows,
        changes::rows,
        connections::rows,
        discovery::rows,
        privacy::rows,
        safeguards::rows,
        servers::rows,
    ];
    parts.into_iter().flat_map(|rows| rows()).collect()
}
