//! Exchanging a key, or the demo's ticket, for a session; moving one; and ending one.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use jiff::SignedDuration;
use maud::html;
use writ_engine::identity::{Caller, Identity, SessionKind, Sessions};
use writ_engine::services::ApproveServices;
use writ_engine::{Error, Result};

use super::context::PageContext;
use super::cookies::{self, Cookies, SESSION, SIGNING_IN};
use super::layout::{self, Page};
use super::params::Params;
use super::paths::{HOME, SIGN_IN, SIGN_IN_WITH, UNSENT, destination, leading_to};
use super::routing;

/// A link that opens `page` signed in as the caller, for as long as its ticket lasts.
pub async fn link(services: &ApproveServices, caller: &Caller, page: &str) -> Result<String> {
    let ticket = services.sessions.start(caller, SessionKind::Ticket).await?;
    Ok(leading_to(page).with("ticket", Some(&ticket)).link(SIGN_IN))
}

pub async fn show(
    State(services): State<Arc<ApproveServices>>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let (query, cookies) = (Params::of_query(&uri), Cookies::of(&services.settings, &headers));
    let next = destination(&query);
    let Some(ticket) = query.get("ticket") else {
        let expired = Error::Unauthenticated("That link has expired. Sign in with a key instead.");
        let ended = Error::Unauthenticated(
            "Your session had ended, so what you sent was not recorded. Sign in, and send it again.",
        );
        let refusal = query.get("expired").map(|_| expired).or(query.get(UNSENT).map(|_| ended));
        return form(&services, &cookies, next, refusal).await;
    };
    // Either way the answer is a redirect, so no page ever has the ticket in its address.
    match services.sessions.resume(ticket, SessionKind::Ticket).await {
        Ok((caller, _)) => enter(&services, &cookies, &caller, next).await,
        Err(_) => {
            Redirect::to(&leading_to(next).with("expired", Some("1")).link(SIGN_IN)).into_response()
        }
    }
}

pub async fn with_key(
    State(services): State<Arc<ApproveServices>>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let cookies = Cookies::of(&services.settings, &headers);
    let fields = match Params::of_form(body).await {
        Ok(fields) => fields,
        Err(error) => return form(&services, &cookies, HOME, Some(error)).await,
    };
    let identified = async {
        cookies::check_form(&headers, &fields, cookies.get(SIGNING_IN).as_deref())?;
        let key = fields.get("key").unwrap_or_default();
        services.authenticator.authenticate(key, None).await.and_then(Identity::caller)
    };
    match identified.await {
        Ok(caller) => enter(&services, &cookies, &caller, destination(&fields)).await,
        Err(error) => form(&services, &cookies, destination(&fields), Some(error)).await,
    }
}

pub async fn sign_out(context: PageContext) -> Response {
    let forget = Cookies::of(&context.services.settings, &context.headers).set(
        SESSION,
        "",
        SignedDuration::ZERO,
    );
    match context.services.sessions.end(&context.caller, &context.session).await {
        Ok(()) => {
            let again = leading_to(destination(&context.form)).link(SIGN_IN);
            (forget, Redirect::to(&again)).into_response()
        }
        Err(error) => layout::failure(Some(&context), &error),
    }
}

pub async fn switch(context: PageContext) -> Response {
    let environment = context.form.get("environment").unwrap_or_default();
    match context.services.sessions.switch(&context.session, environment).await {
        Ok((_, sealed)) => routing::enter(&context, &sealed, destination(&context.form)).await,
        Err(error) => layout::failure(Some(&context), &error),
    }
}

async fn enter(
    services: &ApproveServices,
    cookies: &Cookies<'_>,
    caller: &Caller,
    next: &str,
) -> Response {
    let started = async {
        end_earlier_session(&services.sessions, cookies).await?;
        services.sessions.start(caller, SessionKind::Cookie).await
    };
    match started.await {
        Ok(sealed) => cookies.enter(&sealed, next),
        Err(error) => layout::failure(None, &error),
    }
}

/// Ends the session whose cookie is about to be replaced, since nobody could sign out of it later.
pub async fn end_earlier_session(sessions: &Sessions, cookies: &Cookies<'_>) -> Result<()> {
    let Some(sealed) = cookies.get(SESSION) else { return Ok(()) };
    match sessions.resume(&sealed, SessionKind::Cookie).await {
        Ok((caller, session)) => sessions.end(&caller, &session).await,
        Err(Error::Unauthenticated(_)) => Ok(()),
        Err(error) => Err(error),
    }
}

async fn form(
    services: &ApproveServices,
    cookies: &Cookies<'_>,
    next: &str,
    refusal: Option<Error>,
) -> Response {
    let (token, keep_token) = cookies.form_token(&services.clock);
    let server = services.settings.server();
    // The form for a key is still worth showing if the issuers cannot be read.
    let issuers =
        services.sessions.issuers().await.ok().filter(|_| server.is_some()).unwrap_or_default();
    let body = html! {
        section.card {
            h1 { "Sign in" }
            p.quiet { "Review what agents ask for and do." }
            @if let Some(server) = server.filter(|_| !issuers.is_empty()) {
                .issuers {
                    @for issuer in &issuers {
                        // At the public address, whose cookies the provider's answer comes back to.
                        a.button.primary href=(leading_to(next).with("issuer", Some(issuer)).link(&server.url(SIGN_IN_WITH))) {
                            "Sign in with " (issuer)
                        }
                    }
                }
            }
            form method="post" action=(SIGN_IN) {
                (cookies::token_field(&token))
                input type="hidden" name="next" value=(next);
                label {
                    "API key"
                    input type="password" name="key" placeholder="writ_…" required autofocus[issuers.is_empty()]
                        autocomplete="current-password";
                }
                button.primary[issuers.is_empty()] { "Sign in" @if !issuers.is_empty() { " with a key" } }
            }
        }
        p.hint {
            "Use a key with the approver, auditor or operator role. Your browser gets a session of "
            (SessionKind::Cookie.lifetime().as_hours()) " hours, and does not keep the key."
        }
    };
    let page = layout::respond(None, Page { refusal, ..Page::new("Sign in", body) });
    (keep_token, page).into_response()
}
