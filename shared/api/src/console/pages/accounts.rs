//! A signed-in person's own accounts, with the forms that connect and remove them.

use axum::extract::{FromRequest, Request, State};
use axum::http::{HeaderMap, Method};
use axum::response::{IntoResponse, Redirect, Response};
use jiff::SignedDuration;
use url::Url;
use writ_domain::connection::{AccountRef, NewConnection};
use writ_engine::Settings;
use writ_engine::changes::OwnAccount;
use writ_engine::connections::{ConnectionStatus, Link};
use writ_engine::services::AdminServices;

use super::prelude::*;
use crate::console::cookies::{CONNECTING, Cookies};
use crate::console::layout;

const LINK_LIFETIME: SignedDuration = SignedDuration::from_mins(30);

pub async fn serve(State(admin): State<Arc<AdminServices>>, request: Request) -> Response {
    let is_form = request.method() == Method::POST;
    let context = match PageContext::from_request(request, &admin.console).await {
        Ok(context) => context,
        Err(elsewhere) => return elsewhere,
    };
    let mut refusal = None;
    if is_form {
        match act(&admin, &context).await {
            Ok(done) => return done,
            Err(error) => refusal = Some(error),
        }
    }
    match show(&admin, &context).await {
        Ok(page) => layout::respond(Some(&context), Page { refusal, ..page }),
        Err(error) => layout::failure(Some(&context), &error),
    }
}

/// Whether this browser asked for the link that has this state. Nobody else may finish it, or one
/// person could have another's account connected as their own.
pub fn began_link(settings: &Settings, headers: &HeaderMap, state: &str) -> bool {
    Cookies::of_oauth(settings, headers).get(CONNECTING).is_some_and(|own| own == state)
}

async fn show(admin: &AdminServices, context: &PageContext) -> Result<Page> {
    let all = admin.accounts.own(&context.caller.as_person()?).await?;
    let about = "Agents that act for you use these accounts, and never see their tokens.";
    let body = html! {
        (heading("My accounts", about, html! {}))
        section.card {
            @if all.is_empty() {
                (empty(Icon::Check, "Nothing to connect", "No integration here uses people's own accounts."))
            } @else {
                ul.rows { @for account in &all { (row(context, account)) } }
            }
        }
    };
    Ok(Page::new("My accounts", body))
}

async fn act(admin: &AdminServices, context: &PageContext) -> Result<Response> {
    let (accounts, form, person) = (&admin.accounts, &context.form, &context.caller.as_person()?);
    match form.get("do") {
        Some("link") => {
            let account = form.read(&["integration", "host"], AccountRef::read)?;
            return Ok(leave_for(context, &accounts.create_link(person, &account).await?));
        }
        Some("token") => {
            let wanted = form.read(&["integration", "host", "token"], NewConnection::read)?;
            accounts.connect(person, wanted).await?;
        }
        Some("remove") => accounts.disconnect(person, context.typed("connection")).await?,
        _ => return Err(PageContext::no_such_button()),
    }
    Ok(Redirect::to(&context.path).into_response())
}

fn leave_for(context: &PageContext, link: &Link) -> Response {
    let url = Url::parse(&link.url).ok();
    let state = url.iter().flat_map(Url::query_pairs).filter(|(name, _)| name == "state").last();
    let cookies = Cookies::of_oauth(&context.services.settings, &context.headers);
    let keep = cookies.set(CONNECTING, &state.unwrap_or_default().1, LINK_LIFETIME);
    (keep, Redirect::to(&link.url)).into_response()
}

fn row(context: &PageContext, account: &OwnAccount) -> Markup {
    let OwnAccount { id, integration, connection } = account;
    html! {
        li.principal {
            div {
                p {
                    strong { (id) } " "
                    @match connection.as_ref().map(|found| found.status) {
                        None => (badge(Tone::Plain, "Not connected")),
                        Some(ConnectionStatus::Active) => (badge(Tone::Good, "Connected")),
                        Some(_) => (badge(Tone::Warn, "Connect it again")),
                    }
                }
                @if let Some(found) = connection {
                    p.quiet {
                        "Connected " (ago(found.created_at, context.now))
                        @if let Some(host) = &found.host { " at " (line(host)) }
                        @if integration.shared { ". Calls now use the shared account instead." }
                    }
                }
            }
            .buttons {
                @if !integration.shared { (connect(context, account)) }
                @if let Some(found) = connection {
                    (context.post(&context.path, html! {
                        input type="hidden" name="connection" value=(found.id);
                        button.danger name="do" value="remove" aria-label={ "Remove " (id) } { "Remove" }
                    }))
                }
            }
        }
    }
}

/// The button that connects an account, and the dialog that it opens.
fn connect(
    context: &PageContext,
    OwnAccount { id, integration, connection }: &OwnAccount,
) -> Markup {
    let (name, label) = (format!("connect-{id}"), format!("Connect {id}"));
    let signs_in = integration.oauth.as_ref().is_some_and(|oauth| !oauth.authorize_url.is_empty());
    let fields = html! {
        h2 { (label) }
        input type="hidden" name="integration" value=(id);
        @if let Some(template) = &integration.host_template {
            label { "Your account's host" input name="host" placeholder=(template) required; }
        }
        @if signs_in {
            p.quiet { "You sign in there, and come back here." }
        } @else {
            label { "Your token" input type="password" name="token" required autocomplete="off"; }
        }
        .buttons { (cancel(&name)) button.primary name="do" value=(if signs_in { "link" } else { "token" }) { "Connect" } }
    };
    html! {
        button popovertarget=(name) aria-label=(label) { @if connection.is_some() { "Reconnect" } @else { "Connect" } }
        (dialog(&name, &label, context.post(&context.path, fields)))
    }
}
