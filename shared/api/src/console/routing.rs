//! Routes for people who are signed in: each makes a [`PageContext`] of its request and renders a page.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use writ_engine::identity::SessionKind;
use writ_engine::services::ApproveServices;
use writ_engine::{Error, Result};

use super::context::PageContext;
use super::cookies::{self, Cookies, SESSION};
use super::layout::{self, Page};
use super::params::Params;
use super::paths::{SIGN_IN, SIGN_OUT, SWITCH, UNSENT, leading_to};
use crate::http::extract::Segment;

/// The fields in which forms report to the page that they lead to.
const REPORTS: [&str; 4] = [UNSENT, "denied", "refused", "left"];

impl FromRequest<Arc<ApproveServices>> for PageContext {
    type Rejection = Response;

    async fn from_request(
        request: Request,
        services: &Arc<ApproveServices>,
    ) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let sealed =
            Cookies::of(&services.settings, &parts.headers).get(SESSION).unwrap_or_default();
        let (caller, session) = match services.sessions.resume(&sealed, SessionKind::Cookie).await {
            Ok(found) => found,
            Err(Error::Unauthenticated(_)) => return Err(sign_in_first(&parts)),
            Err(error) => return Err(layout::failure(None, &error)),
        };
        let id = Segment::from_request_parts(&mut parts, services).await;
        let mut query = Params::of_query(&parts.uri);
        let mut context = Self {
            services: services.clone(),
            caller,
            session,
            now: services.clock.now(),
            path: parts.uri.path().to_owned(),
            id: id.map(|Segment(id)| id).unwrap_or_default(),
            report: query.take(&REPORTS),
            query,
            form: Params::default(),
            headers: parts.headers.clone(),
        };
        if parts.method == Method::POST {
            let own = Params::of_form(body).await.and_then(|form| {
                cookies::check_form(&parts.headers, &form, Some(&context.session.token))?;
                Ok(form)
            });
            context.form = own.map_err(|error| layout::failure(Some(&context), &error))?;
        } else if let Some(moved) = follow_link(&context, false).await {
            return Err(moved);
        }
        Ok(context)
    }
}

/// Moves a person to the environment that a link is for, if that is another of theirs. A link to a
/// call or an approval may not say, so then each is looked in.
async fn follow_link(context: &PageContext, is_missing: bool) -> Option<Response> {
    let PageContext { services, session, caller, id, query, .. } = context;
    // A page that refreshes itself must not take the session away from another tab.
    if context.headers.get("sec-fetch-mode").is_some_and(|mode| mode != "navigate") {
        return None;
    }
    let named = query.get("environment");
    for environment in session.environments.iter().filter(|it| *it != caller.environment()) {
        if named.map_or(!is_missing, |named| named != environment) {
            continue;
        }
        let Ok((there, sealed)) = services.sessions.switch(session, environment).await else {
            continue;
        };
        let is_there = named.is_some()
            || services.inbox.get(&there, id, Duration::ZERO).await.is_ok()
            || services.log.get(&there, id, Duration::ZERO).await.is_ok();
        if is_there {
            return Some(enter(context, &sealed, &query.link(&context.path)).await);
        }
    }
    None
}

/// Replaces the browser's session with one in another environment, and opens `page` there.
pub async fn enter(context: &PageContext, sealed: &str, page: &str) -> Response {
    if let Err(error) = context.services.sessions.end(&context.caller, &context.session).await {
        return layout::failure(Some(context), &error);
    }
    Cookies::of(&context.services.settings, &context.headers).enter(sealed, page)
}

/// Sends a stranger to sign in, and then on to what they asked for. If that was a form, both pages
/// say that it was dropped.
fn sign_in_first(wanted: &Parts) -> Response {
    let path = wanted.uri.path();
    let is_dropped = wanted.method == Method::POST && ![SIGN_OUT, SWITCH].contains(&path);
    let report = Params::default().with(UNSENT, is_dropped.then_some("1"));
    let page = Params::of_query(&wanted.uri).and(report.clone()).link(path);
    Redirect::to(&leading_to(&page).and(report).link(SIGN_IN)).into_response()
}

/// An `async fn` of a page context.
pub trait Handler<T>: Copy + Send + Sync + 'static {
    fn run(self, context: &Arc<PageContext>) -> impl Future<Output = Result<T>> + Send;
}

impl<T, F, Done> Handler<T> for F
where
    F: Fn(Arc<PageContext>) -> Done + Copy + Send + Sync + 'static,
    Done: Future<Output = Result<T>> + Send,
{
    fn run(self, context: &Arc<PageContext>) -> impl Future<Output = Result<T>> + Send {
        self(context.clone())
    }
}

pub fn page(show: impl Handler<Page>) -> MethodRouter<Arc<ApproveServices>> {
    get(move |context: PageContext| async move { render(show, &Arc::new(context), None).await })
}

/// A page whose forms `act` handles. What that gives is the report of the page that follows.
pub fn page_with_form<Report: Into<Params>>(
    show: impl Handler<Page>,
    act: impl Handler<Report>,
) -> MethodRouter<Arc<ApproveServices>> {
    page(show).post(move |context: PageContext| async move {
        let context = Arc::new(context);
        let report: Result<Params> = act.run(&context).await.map(Into::into);
        match report {
            Ok(report) => Redirect::to(&context.query.rewound().and(report).link(&context.path))
                .into_response(),
            Err(refusal) => render(show, &context, Some(refusal)).await,
        }
    })
}

/// Shows a page, with the reason why its form was refused if it was.
pub async fn render(
    show: impl Handler<Page>,
    context: &Arc<PageContext>,
    refusal: Option<Error>,
) -> Response {
    match show.run(context).await {
        Ok(page) => {
            layout::respond(Some(context), Page { refusal: refusal.or(page.refusal), ..page })
        }
        Err(error) => {
            let is_missing = refusal.is_none() && matches!(error, Error::NotFound(_));
            let moved = if is_missing { follow_link(context, true).await } else { None };
            moved.unwrap_or_else(|| layout::failure(Some(context), &error))
        }
    }
}
