//! The console's cookies, and the check that a form came from one of its own pages.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Redirect, Response};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use jiff::SignedDuration;
use maud::{Markup, html};
use writ_domain::digest::Digest;

use writ_engine::identity::SessionKind;
use writ_engine::runtime::Clock;
use writ_engine::{Error, Result, Settings};

use super::params::Params;
use super::paths::{HOME, OAUTH};

pub const SESSION: &str = "writ_session";
/// Holds the sign-in form's token, since there is no session yet to hold it.
pub const SIGNING_IN: &str = "writ_sign_in";
/// Holds the state of a link at which a person connects their own account.
pub const CONNECTING: &str = "writ_connecting";
pub const TOKEN_FIELD: &str = "csrf";
const FORM_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

pub struct Cookies<'a> {
    headers: &'a HeaderMap,
    https: bool,
    /// The path of the cookies that it sets over plain http. Over https it must be `/`.
    path: &'static str,
}

impl<'a> Cookies<'a> {
    pub fn of(settings: &Settings, headers: &'a HeaderMap) -> Self {
        let https = settings.public_url.as_ref().is_some_and(|url| url.scheme() == "https")
            || headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        Self { headers, https, path: HOME }
    }

    /// The cookies of the authorisation server's pages.
    pub fn of_oauth(settings: &Settings, headers: &'a HeaderMap) -> Self {
        Self { path: OAUTH, ..Self::of(settings, headers) }
    }

    /// The token for a form that is served before there is a session, and the header that keeps it.
    /// The browser's present one stays, so that a form in another tab stays good.
    pub fn form_token(&self, clock: &Clock) -> (String, [(HeaderName, String); 1]) {
        let is_token =
            |text: &String| text.len() >= 16 && text.chars().all(|c| c.is_ascii_alphanumeric());
        let token = self.get(SIGNING_IN).filter(is_token).unwrap_or_else(|| clock.new_token());
        let header = self.set(SIGNING_IN, &token, FORM_LIFETIME);
        (token, header)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.starting_with(name).into_iter().find(|(its, _)| its == name).map(|(_, value)| value)
    }

    /// The names and values of the cookies whose names start with `prefix`.
    pub fn starting_with(&self, prefix: &str) -> Vec<(String, String)> {
        let full_prefix = self.full_name(prefix);
        let named = |cookie: Cookie| {
            let rest = cookie.name().strip_prefix(&full_prefix)?;
            Some((format!("{prefix}{rest}"), cookie.value().to_owned()))
        };
        // Another program on this host may have set a cookie that is not ASCII.
        let lines = self.headers.get_all(COOKIE).iter();
        lines
            .flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())))
            .flatten()
            .filter_map(named)
            .collect()
    }

    /// The response that gives the browser a sealed session and sends it on to `page`.
    pub fn enter(&self, sealed: &str, page: &str) -> Response {
        (self.set(SESSION, sealed, SessionKind::Cookie.lifetime()), Redirect::to(page))
            .into_response()
    }

    /// Has `response` remove a cookie, beside any that it sets.
    pub fn remove(&self, name: &str, response: &mut Response) {
        let [(header, cookie)] = self.set(name, "", SignedDuration::ZERO);
        if let Ok(cookie) = cookie.try_into() {
            response.headers_mut().append(header, cookie);
        }
    }

    /// The header that sets a cookie. It is `Lax`, so that a link in a notification opens signed in.
    /// That is safe because no link changes anything.
    pub fn set(&self, name: &str, value: &str, life: SignedDuration) -> [(HeaderName, String); 1] {
        let cookie = Cookie::build((self.full_name(name), value))
            .path(if self.https { "/" } else { self.path })
            .secure(self.https)
            .http_only(true)
            .same_site(SameSite::Lax)
            .max_age(Duration::seconds(life.as_secs()));
        [(SET_COOKIE, cookie.to_string())]
    }

    /// The prefix keeps neighbouring subdomains from planting one. It demands the path `/`.
    fn full_name(&self, name: &str) -> String {
        if self.https { format!("__Host-{name}") } else { name.to_owned() }
    }
}

pub fn token_field(token: &str) -> Markup {
    html! { input type="hidden" name=(TOKEN_FIELD) value=(token); }
}

pub fn check_form(headers: &HeaderMap, form: &Params, token: Option<&str>) -> Result<()> {
    let own_site = headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin");
    let sent = form.get(TOKEN_FIELD).map(Digest::of);
    if own_site && token.zip(sent).is_some_and(|(own, sent)| Digest::of(own).matches(sent.as_str()))
    {
        return Ok(());
    }
    Err(Error::Forbidden(
        "That form was out of date or came from another site, so nothing was done. Try again."
            .into(),
    ))
}
