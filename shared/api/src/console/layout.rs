//! What goes around every page, and the page for a failure.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use writ_domain::visible::visible;
use writ_engine::Error;
use writ_engine::catalog::Catalog;
use writ_engine::changes::Principals;
use writ_engine::identity::{Caller, can};

use super::context::PageContext;
use super::parts::{Icon, Tone, ago, dialog, empty, line, notice, pager, prose};
use super::paths::{ACCOUNTS, HOME, SIGN_OUT, SWITCH, UNSENT};
use super::{assets, labels};
use crate::http::failure::Failure;

/// Whether a caller may open a section.
type IsOpenTo = fn(&Caller) -> bool;

/// The sidebar's sections, each with its path, name and icon.
const SECTIONS: [(&str, &str, Icon, IsOpenTo); 12] = [
    (HOME, "Overview", Icon::Gauge, |_| true),
    ("/console/approvals", "Inbox", Icon::Inbox, Caller::can::<can::ReadApprovals>),
    ("/console/calls", "Calls", Icon::Pulse, Caller::can::<can::ReadActions>),
    ("/console/actions", "Actions", Icon::Bolt, |caller| Catalog::open(caller).is_ok()),
    ("/console/policies", "Policies", Icon::Shield, Caller::can::<can::ReadPolicies>),
    ("/console/limits", "Limits", Icon::Scale, Caller::can::<can::ReadLimits>),
    ("/console/servers", "Servers", Icon::Plug, Caller::can::<can::ReadActions>),
    ("/console/webhooks", "Webhooks", Icon::Bell, Caller::can::<can::ManageWebhooks>),
    ("/console/principals", "Principals", Icon::Person, |caller| {
        Principals::check_may_list(caller).is_ok()
    }),
    ("/console/changes", "Changes", Icon::Pencil, Caller::can::<can::ReadAudit>),
    ("/console/audit", "Audit", Icon::Ledger, Caller::can::<can::ReadAudit>),
    (ACCOUNTS, "My accounts", Icon::Lock, |caller| caller.principal().is_signed_in()),
];

pub struct Page {
    pub title: String,
    pub body: Markup,
    pub refresh: Refresh,
    /// Why the form that was just sent was refused.
    pub refusal: Option<Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refresh {
    Never,
    /// The script brings it up to date in place, every so many seconds.
    Every(u8),
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, refresh: Refresh::Never, refusal: None }
    }

    pub fn refreshed(self, refresh: Refresh) -> Self {
        Self { refresh, ..self }
    }

    /// A list under its heading and filters. A mistyped filter is mended in the form, so that stays.
    pub fn filtered(
        context: &PageContext,
        title: &str,
        top: Markup,
        list: Result<Markup, Error>,
    ) -> Result<Self, Error> {
        let (list, refusal) = match list {
            Ok(list) => (list, None),
            Err(error @ (Error::Invalid(_) | Error::NotFound(_))) => {
                (pager(context, None), Some(error))
            }
            Err(error) => return Err(error),
        };
        Ok(Self { refusal, ..Self::new(title, html! { (top) (list) }) })
    }
}

pub fn respond(context: Option<&PageContext>, page: Page) -> Response {
    let Some(error) = &page.refusal else { return document(StatusCode::OK, context, &page, None) };
    let (status, message) = explain(error);
    let typed = |name| context.and_then(|context| context.form.get(name));
    // After a fault of Writ's own, the form may have taken effect.
    let undone = typed("do").and_then(labels::undone).filter(|_| !error.is_server_fault());
    let refusal = html! {
        @if let Some(undone) = undone { strong { (undone) } " " }
        (line(&message))
        // The form that held it is no longer on the page.
        @if let (Error::AlreadyDecided(_), Some(note)) = (error, typed("note")) { " Your note was: " (prose(note)) }
    };
    document(status, context, &page, Some(refusal))
}

pub fn failure(context: Option<&PageContext>, error: &Error) -> Response {
    let (status, message) = explain(error);
    let (icon, title) = match status {
        StatusCode::FORBIDDEN => (Icon::Lock, "Not allowed"),
        StatusCode::NOT_FOUND => (Icon::Search, "Not found"),
        StatusCode::TOO_MANY_REQUESTS => (Icon::Stop, "A budget is spent"),
        StatusCode::SERVICE_UNAVAILABLE => (Icon::Alert, "Writ is unavailable"),
        _ => (Icon::Alert, "That did not work"),
    };
    let help = html! {
        p.problem { (line(&message)) }
        .buttons {
            @if let Some(context) = context.filter(|its| its.query.get("cursor").is_some()) {
                a.button href=(context.query.rewound().link(&context.path)) { "First page" }
            }
            a.button href=(HOME) { "Go to the overview" }
            @if let (Some(context), StatusCode::FORBIDDEN | StatusCode::NOT_FOUND) = (context, status) {
                (context.post(SIGN_OUT, html! {
                    input type="hidden" name="next" value=(context.here());
                    button { @if context.caller.principal().is_signed_in() { "Sign in as someone else" } @else { "Use another key" } }
                }))
            }
        }
    };
    let body = html! { h1.unseen { (title) } section.card { (empty(icon, title, help)) } };
    document(status, context, &Page::new(title, body), None)
}

/// Words an error for someone in a browser.
fn explain(error: &Error) -> (StatusCode, String) {
    let (status, _) = Failure(error.clone()).problem();
    error.report("a console page");
    let message = match error {
        Error::Unavailable(_) | Error::Overloaded(_) => {
            "Writ is busy or cannot reach its store. Reload in a moment.".into()
        }
        Error::Invalid(faults) => Vec::from_iter(faults.iter().map(labels::sentence)).join(" "),
        Error::RootHasNoScopes => format!("{error} Sign in with a key that it has made."),
        error => error.to_string(),
    };
    (status, message)
}

fn document(
    status: StatusCode,
    context: Option<&PageContext>,
    page: &Page,
    refusal: Option<Markup>,
) -> Response {
    let seconds = match page.refresh {
        Refresh::Never => None,
        Refresh::Every(seconds) => Some(seconds),
    };
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (visible(&page.title)) " · Writ" }
                link rel="icon" href=(assets::address("icon.svg"));
                link rel="stylesheet" href=(assets::address("console.css"));
                @for module in assets::modules() { link rel="modulepreload" href=(module); }
                script type="module" src=(assets::address("console.js")) {}
            }
            body.outside[context.is_none()] data-reader=[context.map(|its| its.caller.name())] {
                @if let Some(context) = context { (sidebar(context)) } @else { header { (brand()) } }
                main #main data-refresh=[seconds] {
                    // Always present, so that what follows keeps its place through a refresh.
                    #refusal role="alert" tabindex="-1" hidden[refusal.is_none()] {
                        (notice(Tone::Bad, html! { span.problem { (refusal.unwrap_or_default()) } }))
                    }
                    .notices { @if let Some(context) = context { (unsent(context)) (halts(context)) } }
                    (page.body)
                }
                p #changed.toast role="status" hidden { "This page has changed. " a href="" { "Show changes" } }
                p #offline.toast role="status" hidden { "Writ cannot be reached. This page may be out of date." }
            }
        }
    };
    (status, Html(markup.into_string())).into_response()
}

fn brand() -> Markup {
    html! {
        a.brand href=(HOME) { img src=(assets::address("icon.svg")) alt="" width="26" height="26"; "Writ" }
    }
}

fn sidebar(context: &PageContext) -> Markup {
    let caller = &context.caller;
    let current =
        SECTIONS.iter().map(|section| section.0).rfind(|path| context.path.starts_with(path));
    html! {
        a.skip href="#main" { "Skip to content" }
        header.sidebar {
            .place { (brand()) (environments(context, current.unwrap_or(HOME))) }
            nav aria-label="Sections" {
                @for (path, name, icon, is_open_to) in SECTIONS {
                    @if is_open_to(caller) {
                        a href=(path) aria-current=[(current == Some(path)).then_some("page")] { (icon) (name) }
                    }
                }
            }
            .account {
                span title=(visible(caller.name())) { small { "Signed in as" } (line(caller.name())) }
                (context.post(SIGN_OUT, html! {
                    button.bare title="Sign out" aria-label="Sign out" { (Icon::Leave) }
                }))
            }
        }
    }
}

/// The environment's name. For a person who has several, it opens the choice of them.
fn environments(context: &PageContext, section: &str) -> Markup {
    let (own, all) = (context.caller.environment(), &context.session.environments);
    if all.len() < 2 {
        return html! { span.environment title="Environment" { (own) } };
    }
    let choices = html! {
        h2 { "Switch environment" }
        input type="hidden" name="next" value=(section);
        @for name in all { button name="environment" value=(name) disabled[name == own] { (name) } }
    };
    html! {
        button.environment popovertarget="environments" title="Switch environment" { (own) }
        (dialog("environments", "Switch environment", context.post(SWITCH, choices)))
    }
}

fn unsent(context: &PageContext) -> Markup {
    let words =
        html! { "Your session had ended, so what you last sent was not recorded. Send it again." };
    html! { @if context.report.get(UNSENT).is_some() { #unsent { (notice(Tone::Warn, words)) } } }
}

fn halts(context: &PageContext) -> Markup {
    html! {
        @for (index, halt) in context.caller.revision.head.halts().enumerate() {
            div id={ "halt-" (halt.id) } {
                (notice(Tone::Bad, html! {
                    strong {
                        @if index == 0 { "This environment was halted " } @else { "It was halted again " }
                        (ago(halt.at, context.now))
                        @if let Some(by) = &halt.by { " by " (line(by)) } "."
                    }
                    @if index == 0 { " No call is sent or can be approved until it resumes." }
                    @if let Some(reason) = &halt.reason { " Reason: " (line(reason)) }
                }))
            }
        }
    }
}
