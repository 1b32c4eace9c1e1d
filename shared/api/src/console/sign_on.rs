//! A browser's way through an issuer: into the console, or back to a client with a code.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;

use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect, Response};

use writ_domain::oauth::{AuthorizationRequest, OAuthCode, Parameters, ReturnAddress, Server};
use writ_engine::identity::SignedIn;
use writ_engine::services::SignOnServices;
use writ_engine::sign_on::{Departure, Flow, Purpose};
use writ_engine::{Error, Result};

use super::cookies::{self, Cookies, SIGNING_IN, TOKEN_FIELD};
use super::params::Params;
use super::paths::{HOME, destination};
use super::{consent, layout, sign_in};
use crate::http::extract::Segment;
use crate::routes::oauth::server;

pub const CHOOSE: &str = "/oauth/environment";
/// The page waits in a cookie, which holds 4 KB.
const MAX_PAGE_LENGTH: usize = 2000;
const FLOW_PREFIX: &str = "writ_flow_";
/// Past this many bytes, a new sign-in ends the unfinished ones in the same browser.
const MAX_EARLIER_FLOWS_SIZE: usize = 3000;

type Services = State<Arc<SignOnServices>>;

/// One request from a browser that has no session.
struct Browser<'a> {
    services: &'a SignOnServices,
    headers: &'a HeaderMap,
    cookies: Cookies<'a>,
    server: Server,
}

/// "Sign in with…" on the console's sign-in page.
pub async fn sign_in(State(services): Services, uri: Uri, headers: HeaderMap) -> Response {
    let query = Params::of_query(&uri);
    let page =
        Some(destination(&query)).filter(|page| page.len() <= MAX_PAGE_LENGTH).unwrap_or(HOME);
    let (issuer, purpose) =
        (query.get("issuer").unwrap_or_default(), Purpose::Console(page.to_owned()));
    shown(async { Browser::new(&services, &headers)?.leave(issuer, purpose).await }.await)
}

/// A client's request, which is put to the person.
pub async fn authorize(State(services): Services, uri: Uri, headers: HeaderMap) -> Response {
    shown(async { Browser::new(&services, &headers)?.authorize(&uri, None).await }.await)
}

/// The person's answer, which is posted to the request's own address.
pub async fn consent(
    State(services): Services,
    uri: Uri,
    headers: HeaderMap,
    form: Body,
) -> Response {
    let answered = async {
        let (browser, form) = (Browser::new(&services, &headers)?, Params::of_form(form).await?);
        cookies::check_form(&headers, &form, browser.cookies.get(SIGNING_IN).as_deref())?;
        browser.authorize(&uri, Some(&form)).await
    };
    shown(answered.await)
}

/// Where an issuer sends the person back.
pub async fn signed_in(
    State(services): Services,
    Segment(issuer): Segment,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    shown(
        async { Browser::new(&services, &headers)?.arrive(&issuer, &parameters(&uri)?).await }
            .await,
    )
}

/// The environment that a person who has several chose for a client.
pub async fn choose(State(services): Services, headers: HeaderMap, form: Body) -> Response {
    let chosen = async {
        let (browser, form) = (Browser::new(&services, &headers)?, Params::of_form(form).await?);
        let flow = browser.flow(form.get(TOKEN_FIELD).unwrap_or_default()).await?;
        cookies::check_form(&headers, &form, Some(flow.state()))?;
        let person = services.sign_ins.person(&flow).await?;
        let (Purpose::Client(request), Some(person)) = (&flow.purpose, &person) else {
            return Err(Error::Forbidden("Sign in first.".into()));
        };
        let environment = form.get("environment").unwrap_or_default();
        Ok(browser.forget(&flow, browser.give_code(person, request, environment).await?))
    };
    shown(chosen.await)
}

impl<'a> Browser<'a> {
    fn new(services: &'a SignOnServices, headers: &'a HeaderMap) -> Result<Self> {
        let cookies = Cookies::of_oauth(&services.settings, headers);
        Ok(Self { services, headers, cookies, server: server(&services.settings)? })
    }

    /// Checks a client's request, and then asks the person or acts on their `answer`.
    async fn authorize(&self, uri: &Uri, answer: Option<&Params>) -> Result<Response> {
        let given = parameters(uri)?;
        let client = self.services.clients.find(given.required("client_id")?).await?;
        let back = ReturnAddress::read(&client, &given)?;
        let asked = async {
            let request = AuthorizationRequest::read(&self.server, &client, back.clone(), &given)?;
            match answer.map(|form| form.get("issuer")) {
                None => self.ask(&request).await,
                Some(Some(issuer)) => self.leave(issuer, Purpose::Client(Box::new(request))).await,
                // Anyone can register an address, so nobody is sent to one that they have just refused.
                Some(None) => {
                    Err(OAuthCode::AccessDenied.because("The person did not allow it.").into())
                }
            }
        };
        Ok(asked.await.unwrap_or_else(|error| self.refuse(error, &back)))
    }

    async fn ask(&self, request: &AuthorizationRequest) -> Result<Response> {
        let issuers = self.services.sessions.issuers().await?;
        if issuers.is_empty() {
            return Err(Error::Forbidden(
                "Nobody can sign in here yet. Whoever holds Writ's root key can declare an issuer."
                    .into(),
            ));
        }
        Ok(consent::ask(request, &issuers, self.cookies.form_token(&self.services.clock)))
    }

    async fn leave(&self, issuer: &str, purpose: Purpose) -> Result<Response> {
        let Departure { url, flow } =
            self.services.sign_ins.begin(&self.server, issuer, purpose).await?;
        let mut response = self.keep(&flow, Redirect::to(url.as_str())).await?;
        // Any page can begin sign-ins, and enough cookies would make every request too large.
        let earlier = self.cookies.starting_with(FLOW_PREFIX);
        if earlier.iter().map(|(_, value)| value.len()).sum::<usize>() > MAX_EARLIER_FLOWS_SIZE {
            earlier.iter().for_each(|(name, _)| self.cookies.remove(name, &mut response));
        }
        Ok(response)
    }

    async fn arrive(&self, issuer: &str, answer: &Parameters) -> Result<Response> {
        let flow = self.flow(answer.get("state").unwrap_or_default()).await?;
        let person = self.services.sign_ins.finish(&flow, issuer, answer).await;
        let request = match &flow.purpose {
            Purpose::Client(request) => request,
            Purpose::Console(page) => {
                let entered = async { self.enter_console(&person?, page).await };
                return Ok(self.forget(&flow, shown(entered.await)));
            }
        };
        let granted = async {
            let person = person?;
            match &self.services.authorizations.environments(&person, request).await?[..] {
                [only] => Ok(self.forget(&flow, self.give_code(&person, request, only).await?)),
                several => {
                    let page = consent::choose(request, several, CHOOSE, flow.state());
                    self.keep(&self.services.sign_ins.with_person(&flow, &person).await?, page)
                        .await
                }
            }
        };
        Ok(granted
            .await
            .unwrap_or_else(|error| self.forget(&flow, self.refuse(error, &request.back))))
    }

    async fn enter_console(&self, person: &SignedIn, page: &str) -> Result<Response> {
        let (sessions, cookies) =
            (&self.services.sessions, Cookies::of(&self.services.settings, self.headers));
        let sealed = sessions.start_signed_in(person).await?;
        sign_in::end_earlier_session(sessions, &cookies).await?;
        Ok(cookies.enter(&sealed, page))
    }

    async fn give_code(
        &self,
        person: &SignedIn,
        request: &AuthorizationRequest,
        environment: &str,
    ) -> Result<Response> {
        let code = self.services.authorizations.issue_code(person, request, environment).await?;
        Ok(Redirect::to(request.back.with_code(&self.server, &code).as_str()).into_response())
    }

    fn refuse(&self, error: Error, back: &ReturnAddress) -> Response {
        let told = match &error {
            Error::OAuth(refusal) if refusal.error != OAuthCode::InvalidGrant => refusal.clone(),
            fault if fault.is_server_fault() => OAuthCode::ServerError.because("Writ failed."),
            // The cause may name the person, who has allowed the client nothing.
            _ => OAuthCode::AccessDenied.because("Writ did not let this person in."),
        };
        consent::refuse(error, &back.with_error(&self.server, &told))
    }

    /// The sign-in with this state, which only the browser that began it has.
    async fn flow(&self, state: &str) -> Result<Flow> {
        let sealed = self.cookies.get(&cookie_of(state)).unwrap_or_default();
        self.services.sign_ins.open(&sealed, state).await
    }

    async fn keep(&self, flow: &Flow, response: impl IntoResponse) -> Result<Response> {
        let sealed = self.services.sign_ins.seal(flow).await?;
        Ok((self.cookies.set(&cookie_of(flow.state()), &sealed, Flow::LIFETIME), response)
            .into_response())
    }

    fn forget(&self, flow: &Flow, mut response: Response) -> Response {
        self.cookies.remove(&cookie_of(flow.state()), &mut response);
        response
    }
}

/// Each sign-in has a cookie of its own, so that two tabs do not undo each other.
fn cookie_of(state: &str) -> String {
    format!("{FLOW_PREFIX}{state:.8}")
}

fn parameters(uri: &Uri) -> Result<Parameters> {
    Ok(Parameters::parse(uri.query().unwrap_or_default().as_bytes())?)
}

fn shown(result: Result<Response>) -> Response {
    result.unwrap_or_else(|error| layout::failure(None, &error))
}
