//! One call: what became of it, the evidence, and what a person can do about it.

use std::time::Duration;

use writ_domain::access::Party;
use writ_domain::connection::Account;
use writ_domain::id::PolicyId;
use writ_domain::invocation::{
    ActionVersion, EvidenceKind, Invocation, Note, Resolution, State, Status, Step,
};
use writ_domain::json;
use writ_domain::policy::Decision;
use writ_domain::reply::Reply;
use writ_engine::calls::{check_may_read_back, check_may_resolve};
use writ_engine::runtime::workload::offload;

use super::prelude::*;
use super::timeline::{timeline, words_of};

pub async fn show(context: Arc<PageContext>) -> Result<Page> {
    let (services, caller) = (&context.services, &context.caller);
    let call = services.log.get(caller, &context.id, Duration::ZERO).await?;
    let record = &call.record;
    let votes = match record.approval_id() {
        Some(id) => match services.inbox.get(caller, &id.to_string(), Duration::ZERO).await {
            Ok(detail) => Some(detail.approval.votes),
            Err(Error::MissingScope(_) | Error::NotFound(_)) => None,
            Err(error) => return Err(error),
        },
        None => None,
    };
    let about = html! { "Called by " (line(&record.caller.principal)) " " (ago(record.created_at(), context.now)) };
    let body = || {
        html! {
            (back::<can::ReadActions>(&context, "/console/calls", "Calls"))
            (heading(&record.action.name, about, html! { p.figure { (impacts(&record.impact)) } }))
            (outcome(&context, record))
            .split {
                (card("Timeline", zone(), html! {
                    (timeline(&context, record, votes.as_deref()))
                    (follow_up(&context, record))
                }))
                aside {
                    div { @if record.state().status() == Status::Unknown { (card("Resolve", "", resolve(&context, record))) } }
                    (card("Details", "", details(&context, record, votes.is_some())))
                }
                div {
                    (super::privacy::state_of_data(record))
                    @if record.privacy.erased_at().is_none() {
                        (card("Input", "", json_block(&call.input.tree())))
                        @if let Some(found) = &call.reply { (reply(found)) }
                    }
                    @if let Some(receipt) = &record.receipt() {
                        (card("Receipt", "Signed with Ed25519", html! {
                            .receipt { (code(receipt)) }
                            p.hint { "Anyone can check it without trusting Writ's database: " code { "writ receipt verify" } }
                        }))
                    }
                }
            }
        }
    };
    let body = offload(call.size(), body).await;
    Ok(Page::new(&record.action.name, body).refreshed(refresh(&context, record)))
}

pub async fn investigate(context: Arc<PageContext>) -> Result<()> {
    let PageContext { services, caller, id, form, .. } = &*context;
    let investigations = &services.investigations;
    match form.get("do") {
        Some("reconcile") => investigations.request_read_back(caller, id).await,
        Some("resolve") => {
            let resolver = caller.permit()?;
            let found =
                form.read(&["outcome", "evidence", "externalReference"], Resolution::read)?;
            investigations.resolve(&resolver, id, &found).await
        }
        Some("note") => {
            investigations.add_note(&caller.permit()?, id, &form.read(&["note"], Note::read)?).await
        }
        _ => Err(PageContext::no_such_button()),
    }
    .map(drop)
}

/// Quickly while a worker is about to act, and slowly while the call may still change.
pub fn refresh(context: &PageContext, call: &Invocation) -> Refresh {
    let running = context.caller.revision.head.halt.is_none();
    match call.next_step() {
        _ if call.is_being_reconciled(context.now) => Refresh::Every(2),
        Some((at, _)) if running && at.duration_since(context.now).as_mins() < 1 => {
            Refresh::Every(2)
        }
        None | Some((_, Step::Erase)) if !call.state().is_open() => Refresh::Never,
        _ => Refresh::Every(5),
    }
}

/// Where the call stands, and what that means.
pub fn outcome(context: &PageContext, call: &Invocation) -> Markup {
    let meaning = match call.state() {
        State::Parked { .. } => "Nothing is sent until it is approved.",
        State::Admitted | State::Approved { .. } => {
            "Writ waits out any pause that the provider has asked for, checks everything again, then sends it."
        }
        State::Sending { .. } => "Writ is waiting for the provider's reply.",
        State::Succeeded { confirmed: true } => "Writ read the change back from the provider.",
        State::Succeeded { .. } if call.is_mismatched() => {
            "It is reported as done, but the provider's record does not match. Check it there."
        }
        State::Succeeded { .. } if !call.governed => "The provider accepted it.",
        State::Succeeded { .. } => "It is reported as done, and no read-back has confirmed that.",
        // Its timeline has no attempt to say why.
        State::Unknown { error } if !call.was_attempted() => error,
        State::Unknown { .. } => {
            "It may or may not have happened, and Writ will not send it again by itself."
        }
        State::Failed { .. } | State::Refused { .. } | State::Denied { .. } | State::Expired => {
            call.state().error().unwrap_or_default()
        }
    };
    let StatusLabel { tone, word } = StatusLabel::of_call(call);
    let mut findings = call.evidence().iter().filter(|it| it.kind == EvidenceKind::ReadBack);
    let finding = findings.next_back().filter(|_| call.is_mismatched());
    notice(
        tone,
        html! {
            strong { (word) ". " } (prose(meaning))
            @if let Some(finding) = finding { br; (prose(&words_of(context, finding))) }
        },
    )
}

pub fn version_link(context: &PageContext, action: &ActionVersion) -> Markup {
    let href = format!("/console/actions/{}?version={}", action.id, action.version);
    html! { (link::<can::ReadActions>(context, &href, &action.name)) span.quiet { " version " (action.version) } }
}

pub fn policy_link(context: &PageContext, id: Option<PolicyId>, name: &str) -> Markup {
    match id {
        Some(id) => {
            link::<can::ReadPolicies>(context, &format!("/console/policies/{id}"), line(name))
        }
        None => line(name),
    }
}

/// The connected account that a call acts on, as a row of facts.
pub fn account(account: &Account) -> Markup {
    let about = html! {
        (line(&account.integration))
        @if let Some(host) = &account.host { " at " (line(host)) }
        span.quiet { ", connected " (moment(account.connected_at, Precision::Day)) }
    };
    fact("Account", about)
}

/// What the shadow policies would have decided, as rows of facts.
pub fn shadow(decision: &Decision) -> Markup {
    html! { @for tried in &decision.shadow { (fact("Shadow policy", line(&tried.to_string()))) } }
}

fn may_investigate(context: &PageContext, call: &Invocation) -> Result<()> {
    check_may_resolve(&context.caller.permit()?, call)
}

fn follow_up(context: &PageContext, call: &Invocation) -> Markup {
    let may_reconcile = check_may_read_back(&context.caller, call).is_ok();
    html! {
        .follow-up {
            @if may_reconcile && call.can_be_read_back() {
                (context.own_form("reconcile", html! {
                    button name="do" value="reconcile" disabled[call.is_being_reconciled(context.now)] {
                        span.idle { "Reconcile: read back now" } span.busy { "Reading the provider…" }
                    }
                }))
            }
        }
        @if may_investigate(context, call).is_ok() {
            details open[context.form.get("note").is_some()] {
                summary { "Add a note" }
                (context.own_form("add-note", html! {
                    textarea name="note" aria-label="Note" rows="2" maxlength="2000" required data-draft { (context.typed("note")) }
                    div { button name="do" value="note" { "Add note" } }
                }))
            }
        }
    }
}

fn resolve(context: &PageContext, call: &Invocation) -> Markup {
    if let Err(why) = may_investigate(context, call) {
        return notice(Tone::Plain, html! { "An operator can settle this call. " (why) });
    }
    let outcomes = [
        ("succeeded", "It happened", "It stays counted against its limits."),
        ("failed", "It did not happen", "What it holds of its limits is given back."),
    ];
    let fields = html! {
        fieldset {
            legend { "What do the provider's records show?" }
            @for (value, word, effect) in outcomes {
                label.choice {
                    input type="radio" name="outcome" value=(value) required checked[context.typed("outcome") == value];
                    span { (word) small { (effect) } }
                }
            }
        }
        label { "How you know" textarea name="evidence" rows="2" maxlength="2000" required data-draft { (context.typed("evidence")) } }
        label {
            "The provider's reference " small { "(optional)" }
            input name="externalReference" maxlength="255" data-draft value=(context.typed("externalReference"));
        }
        button.primary name="do" value="resolve" { "Resolve" }
    };
    context.own_form("resolve", fields)
}

fn details(context: &PageContext, call: &Invocation, approval_is_readable: bool) -> Markup {
    let links = &call.links;
    let optional = [
        ("End user", &call.caller.end_user),
        ("Operation", &links.operation_key),
        ("Retry of", &links.retry_of),
        ("Run", &links.run_id),
    ];
    html! {
        dl.facts {
            (fact("Action", version_link(context, &call.action)))
            (fact("Principal", line(&call.caller.principal)))
            (client(&call.caller))
            @if let Some(connected) = &call.account { (account(connected)) }
            @for (name, value) in optional { @if let Some(value) = value { (fact(name, line(value))) } }
            @if let Some(name) = &call.decision.policy_name { (fact("Policy", policy_link(context, call.decision.policy_id, name))) }
            (shadow(&call.decision))
            @if let Some(id) = call.approval_id().filter(|_| approval_is_readable) {
                (fact("Approval", html! { a href={ "/console/approvals/" (id) } { "See the request" } }))
            }
            (fact("Called", date(call.created_at())))
            (fact("Call", html! { code { (call.id) } }))
        }
    }
}

fn reply(reply: &Reply) -> Markup {
    let about = html! {
        "HTTP " (reply.status)
        @if reply.base64 { ", as base64" }
        @if reply.unreadable { ", with a body that could not be read" }
        @else if reply.truncated { ", cut short" }
        @if !reply.attachments.is_empty() { ", with " (count(reply.attachments.len(), "attachment")) " that the API gives" }
    };
    let mut text: String =
        reply.headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
    text.extend((!text.is_empty()).then_some('\n'));
    // Indented only if that loses nothing: parsing can round a number or drop a repeated member.
    let parsed = json::parse(reply.body.as_bytes()).ok();
    let exact = parsed.filter(|value| json::to_text(value) == reply.body.trim());
    text += exact.as_ref().map(pretty).as_ref().unwrap_or(&reply.body);
    card(
        "Reply",
        about,
        if text.is_empty() {
            html! { p.quiet { "It had no body." } }
        } else {
            code(&text)
        },
    )
}

/// The program whose token made a request, if it was not made with a key.
pub fn client(party: &Party) -> Markup {
    html! {
        @if let Some(client) = &party.client {
            (fact("Client", html! { (line(&client.name)) " " code { (line(&client.id)) } }))
        }
    }
}
