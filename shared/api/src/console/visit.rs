//! A request from someone who is signed in, and the routes that take one.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::Method;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use jiff::Timestamp;
use maud::{Markup, html};
use writ_domain::access::Scope;
use writ_engine::auth::Caller;
use writ_engine::sessions::{Pass, Session};
use writ_engine::{Engine, Error, Result};

use super::cookies::{self, Cookies, SESSION};
use super::layout::{self, Page};
use super::params::Params;
use super::sign_in;
use crate::http::extract::Segment;

pub struct Visit {
    pub engine: Engine,
    pub caller: Caller,
    pub session: Session,
    pub now: Timestamp,
    pub path: String,
    /// The path's `{id}`, where it has one.
    pub id: String,
    pub query: Params,
    /// Empty, unless a form was posted and proved to be this session's.
    pub form: Params,
}

impl Visit {
    pub fn holds(&self, scope: Scope) -> bool {
        self.caller.key().holds(scope)
    }

    pub fn post(&self, path: &str, fields: Markup) -> Markup {
        html! {
            form method="post" action=(path) { (cookies::token_field(&self.session.token)) (fields) }
        }
    }

    /// What was typed into a form that was refused.
    pub fn typed(&self, name: &str) -> &str {
        self.form.get(name).unwrap_or_default()
    }

    /// The error for a form that names none of its page's buttons.
    pub fn no_such_button() -> Error {
        Error::invalid("do", "must name one of this page's buttons")
    }
}

impl FromRequest<Engine> for Visit {
    type Rejection = Response;

    async fn from_request(request: Request, engine: &Engine) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let sealed = Cookies::of(engine, &parts.headers).get(SESSION).unwrap_or_default();
        let (caller, session) = match engine.resume_session(&sealed, Pass::Cookie).await {
            Ok(found) => found,
            Err(Error::Unauthenticated(_)) => return Err(sign_in::first(&parts.uri)),
            Err(error) => return Err(layout::failure(None, &error)),
        };
        let id = Segment::from_request_parts(&mut parts, engine).await;
        let mut visit = Self {
            engine: engine.clone(),
            caller,
            session,
            now: engine.now(),
            path: parts.uri.path().to_owned(),
            id: id.map(|Segment(id)| id).unwrap_or_default(),
            query: Params::of_query(&parts.uri),
            form: Params::default(),
        };
        if parts.method == Method::POST {
            let own = Params::of_form(body).await.and_then(|form| {
                cookies::check_form(&parts.headers, &form, Some(&visit.session.token))?;
                Ok(form)
            });
            visit.form = own.map_err(|error| layout::failure(Some(&visit), &error))?;
        }
        Ok(visit)
    }
}

/// An `async fn` of a visit.
pub trait Handler<T>: Copy + Send + Sync + 'static {
    fn run(self, visit: &Arc<Visit>) -> impl Future<Output = Result<T>> + Send;
}

impl<T, F, Done> Handler<T> for F
where
    F: Fn(Arc<Visit>) -> Done + Copy + Send + Sync + 'static,
    Done: Future<Output = Result<T>> + Send,
{
    fn run(self, visit: &Arc<Visit>) -> impl Future<Output = Result<T>> + Send {
        self(visit.clone())
    }
}

pub fn page(show: impl Handler<Page>) -> MethodRouter<Engine> {
    get(move |visit: Visit| async move { render(show, &Arc::new(visit), None).await })
}

pub fn page_with_form(show: impl Handler<Page>, act: impl Handler<()>) -> MethodRouter<Engine> {
    page(show).post(move |visit: Visit| async move {
        let visit = Arc::new(visit);
        match act.run(&visit).await {
            Ok(()) => Redirect::to(&visit.path).into_response(),
            Err(refusal) => render(show, &visit, Some(refusal)).await,
        }
    })
}

async fn render(show: impl Handler<Page>, visit: &Arc<Visit>, refusal: Option<Error>) -> Response {
    match show.run(visit).await {
        Ok(page) => {
            layout::respond(Some(visit), Page { refusal: refusal.or(page.refusal), ..page })
        }
        Err(error) => layout::failure(Some(visit), &error),
    }
}
