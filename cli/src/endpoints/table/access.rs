//! Environments, principals, keys, issuers, secrets, webhooks and the audit log.

use super::Flow::*;
use super::Kind::*;
use super::{Endpoint, Members, field};

const ENVIRONMENT: Members =
    &["environment=name", "halted", "haltedAt", "haltId", "reason=haltedReason", "protection"];
const STATUS: Members = &[
    "environment=name",
    "halted",
    "haltedAt",
    "haltId",
    "reason=haltedReason",
    "protection",
    "heldCalls",
];
const KEYS: Members =
    &["id", "name", "principal", "environment", "role", "groups", "endUser", "expiresAt", "scopes"];
const PRINCIPALS: Members = &[
    "name",
    "roles",
    "groups",
    "issuer",
    "keys",
    "suspended",
    "suspendedAt",
    "by=suspendedBy",
    "suspensionId",
    "reason=suspendedReason",
];
const DELIVERIES: Members =
    &["id", "time=createdAt", "type", "status", "attempts", "next=nextAttemptAt", "error"];
const ISSUERS: Members =
    &["name", "issuer", "clientId", "audience", "principalClaim", "redirectUri"];
const SECRETS: Members = &[
    "name",
    "hosts=allowedHosts",
    "placements=allowedPlacements",
    "version",
    "updatedAt",
    "description",
];
const WEBHOOKS: Members = &["id", "name", "host", "format", "events", "groups"];
const AUDIT: Members = &["revision", "at", "principal", "event", "subject"];

#[rustfmt::skip]
pub fn rows() -> Vec<Endpoint> {
    let row = Endpoint::new;
    let reason = field("reason", Text, "The reason, for callers and the audit log");
    let why = field("reason", Text, "The reason, for other operators and the audit log");
    let suspend = |command| {
        row(command, "POST principals/{NAME}/suspend", Record(PRINCIPALS), "Stop one agent or person, and cancel their waiting calls")
            .fields([why])
            .examples(&["writ suspend support-bot --reason 'refunds are looping'"])
    };
    vec![
        row("whoami", "GET auth/identity", Record(&[]), "Show whose key or sign-in you are using, and its scopes"),
        row("status", "GET environment", Record(STATUS), "Show whether the environment is halted or protected")
            .details("It also says whether waiting calls are being held after a move or restore. See `writ recover --help`."),
        row("halt", "POST environment/halt", Record(ENVIRONMENT), "Stop all calls in the environment at once")
            .fields([reason])
            .details("New calls are refused, and no call can be approved. Calls that are already waiting stay until `writ resume`, or until they expire.")
            .examples(&["writ halt --reason 'refunds are looping'"]),
        row("resume", "POST environment/resume", Record(ENVIRONMENT), "End a halt, so that calls are sent again")
            .fields([reason, field("haltId", Number, "Resume only if this is still the id of the newest halt, which `writ status` shows")]),

        suspend("suspend"),
        row("principals list", "GET principals", List(PRINCIPALS), "List the agents and people that have a key, have signed in or are suspended"),
        suspend("principals suspend"),
        row("principals resume", "POST principals/{NAME}/resume", Record(PRINCIPALS), "End a suspension, so that the keys work again")
            .fields([why, field("suspensionId", Number, "Resume only if this is still the id of the suspension, which `writ principals list` shows")]),

        row("environments list", "GET environments", List(ENVIRONMENT), "List the environments"),
        row("environments create", "POST environments", Record(&[]), "Make an environment")
            .fields([field("name", Text, "A name made of letters, digits, _ and -").positional()])
            .examples(&["writ environments create staging"]),

        row("keys list", "GET keys", List(KEYS), "List the keys")
            .fields([field("environment", Text, "List only the keys of this environment")]),
        row("keys create", "POST keys", Reveal("key"), "Make a key. It is shown only once")
            .fields([
                field("name", Text, "The key's name").positional(),
                field("role", Choice(&["agent", "approver", "auditor", "operator"]), "What the key is for. Each role is a set of scopes"),
                field("scopes", Many, "A scope to add to those of the role, such as actions:govern. Repeat it for more").flag("scope"),
                field("groups", Many, "A group that the key's holder belongs to. Policies name approvers and callers by group").flag("group"),
                field("principal", Text, "The agent or person that the key stands for [default: the key's name]"),
                field("environment", Text, "The environment that the key belongs to [default: default]"),
                field("endUser", Text, "Make every call with this key act on behalf of this end user"),
                field("expiresAt", Future, "When the key expires: a duration such as 90d, a date or a time").flag("expires"),
            ])
            .details("An agent calls actions. An approver votes on approvals. An auditor reads calls, rules and the audit log. An operator configures Writ, but cannot call actions or vote.")
            .examples(&[
                "writ keys create support-bot --role agent --expires 90d",
                "writ keys create dana --role approver --group finance",
                "writ keys create ci --role operator --scope actions:govern",
            ]),
        row("keys revoke", "DELETE keys/{ID}", Done("Revoked"), "Revoke a key at once"),

        row("issuers list", "GET issuers", List(ISSUERS), "List the issuers"),
        row("issuers get", "GET issuers/{NAME}", Raw, "Show an issuer, and the roles that it grants"),
        row("issuers put", "PUT issuers/{NAME}", Issuer(ISSUERS), "Declare or replace an issuer, and the roles that it grants")
            .fields([field("definition", Body, "The issuer's definition, as JSON or as a JSON or YAML file").positional()])
            .examples(&["writ issuers put okta okta.yaml --client-secret"]),
        row("issuers delete", "DELETE issuers/{NAME}", Done("Deleted"), "Delete an issuer, and end all access that came through it"),

        row("secrets list", "GET secrets", List(SECRETS), "List the secrets, without their values"),
        row("secrets get", "GET secrets/{NAME}", Record(&[]), "Show a secret's settings, without its value"),
        row("secrets put", "PUT secrets/{NAME}", Record(SECRETS), "Store or replace a secret. Its value is read from a prompt or standard input")
            .fields([
                field("value", Secret, "the secret's value"),
                field("allowedHosts", Many, "A host that the secret may be sent to [default: the host of its first use]").flag("host"),
                field("allowedPlacements", Many, "Where in a request the secret may be put: url, header or body").flag("placement"),
                field("description", Text, "A note on what the secret is for"),
            ])
            .examples(&[
                "writ secrets put STRIPE_KEY --host api.stripe.com",
                "writ secrets put GITHUB_TOKEN < token.txt",
            ]),
        row("secrets delete", "DELETE secrets/{NAME}", Done("Deleted"), "Delete a secret"),

        row("webhooks list", "GET webhooks", List(WEBHOOKS), "List the webhooks"),
        row("webhooks get", "GET webhooks/{WEBHOOK}", Record(&[]), "Show a webhook"),
        row("webhooks create", "POST webhooks", Reveal("signingKey"), "Add a webhook. Its URL is read from a prompt or standard input")
            .fields([
                field("name", Text, "The webhook's name").positional(),
                field("url", Secret, "the webhook's URL"),
                field("format", Choice(&["standard", "slack"]), "Send events as signed JSON, or as Slack messages [default: standard]"),
                field("events", Many, "A kind of event to send, such as approval.requested. Repeat it for more").flag("event"),
                field("groups", Many, "Send only the approvals that this group is asked to decide").flag("group"),
            ])
            .examples(&["writ webhooks create approvers --format slack < url.txt"]),
        row("webhooks delete", "DELETE webhooks/{WEBHOOK}", Done("Deleted"), "Delete a webhook"),
        row("webhooks deliveries", "GET webhooks/{WEBHOOK}/deliveries", Newest(DELIVERIES), "List the events that could not be delivered to a webhook"),
        row("webhooks resend", "POST webhooks/{WEBHOOK}/deliveries/{EVENT}/resend", Record(DELIVERIES), "Send one failed event again now"),
        row("webhooks resend-all", "POST webhooks/{WEBHOOK}/deliveries/resend", Pages(DELIVERIES), "Send all of a webhook's failed events again now"),

        row("audit list", "GET audit", Newest(AUDIT), "List configuration changes, newest first"),
    ]
}
