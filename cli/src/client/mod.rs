//! Requests to the gateway at `WRIT_URL`, with the key in `WRIT_KEY` or the token of a sign-in.

mod oauth;
mod request;
mod saved_login;
mod wait;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use reqwest::header::{AUTHORIZATION, HeaderValue, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;
use writ_domain::access::Audience;
use writ_domain::address::is_loopback;
use writ_domain::id::ChangeId;
use writ_domain::remedy::Remedy;

pub use self::request::{IDEMPOTENCY_KEY, Request};
pub use self::saved_login::{LoginFile, SavedLogin};
use crate::failure::{Failure, code};
use crate::terminal::note;

const DEFAULT_URL: &str = "http://127.0.0.1:8750";
/// The most items that the API gives in one page of a log.
pub const PAGE: usize = 100;
/// The gateway ends every request within 25 seconds.
const TIMEOUT: Duration = Duration::from_secs(40);
const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2)];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Success {
    pub data: Value,
    pub pagination: Option<Pagination>,
    /// The parts of a snapshot that failed.
    pub errors: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pagination {
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Refusal {
    error: Failure,
    request_id: Option<String>,
}

/// The start of an HTTP client for the host of `url`.
pub fn http_client(url: &Url) -> reqwest::ClientBuilder {
    let http = reqwest::Client::builder()
        .user_agent(concat!("writ/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10));
    if is_loopback(url) { http.no_proxy() } else { http }
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    key: Option<HeaderValue>,
    login: Option<LoginFile>,
    has_answered: AtomicBool,
    /// The change that a write became, if it was not made at once.
    deferred: OnceLock<ChangeId>,
}

impl Client {
    pub fn from_env() -> Result<Self> {
        Self::from_env_for(Audience::Api)
    }

    /// A client with the key, or else with the sign-in that was saved for this audience.
    pub fn from_env_for(audience: Audience) -> Result<Self> {
        let client = Self::without_key()?;
        if let Some(key) = variable("WRIT_KEY") {
            return client.with_key(&key);
        }
        let login = LoginFile::of(client.address(), audience).ok().filter(LoginFile::exists);
        let Some(login) = login else {
            bail!(
                "WRIT_KEY is not set. Set it to a key, or sign in with `{}`. For a new gateway, `writ init` makes the first keys",
                LoginFile::command(audience)
            );
        };
        Ok(Self { login: Some(login), ..client })
    }

    pub fn without_key() -> Result<Self> {
        let text = variable("WRIT_URL").unwrap_or_else(|| DEFAULT_URL.into());
        let base = Url::parse(text.trim_end_matches('/').trim_end_matches("/api/v1")).ok();
        let Some(base) = base.filter(|url| {
            let is_bare = url.username().is_empty() && url.password().or(url.query()).is_none();
            is_bare && matches!(url.scheme(), "http" | "https")
        }) else {
            bail!("WRIT_URL must be the gateway's address, such as {DEFAULT_URL}");
        };
        let mut http =
            http_client(&base).redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        if base.scheme() == "http" {
            // Reading the system's certificates takes longer than most commands do.
            http = http.tls_certs_only([]);
        }
        Ok(Self {
            http: http.build().into_diagnostic()?,
            base,
            key: None,
            login: None,
            has_answered: false.into(),
            deferred: OnceLock::new(),
        })
    }

    pub fn with_key(self, key: &str) -> Result<Self> {
        let mut key = HeaderValue::try_from(format!("Bearer {}", key.trim()))
            .map_err(|_| miette!("the key holds a line break or another control character"))?;
        key.set_sensitive(true);
        if self.base.scheme() == "http" && !self.is_local() {
            note("warning: WRIT_URL is not https, so the key travels unencrypted");
        }
        Ok(Self { key: Some(key), ..self })
    }

    pub fn address(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    pub fn is_local(&self) -> bool {
        is_loopback(&self.base)
    }

    pub async fn send(&self, request: Request) -> Result<Value> {
        Ok(self.exchange(request).await?.data)
    }

    pub async fn read<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        shaped(self.send(request).await?)
    }

    pub async fn list(&self, request: Request) -> Result<Vec<Value>> {
        self.first(usize::MAX, request).await
    }

    /// A list's items, page after page, until it ends or `most` have come.
    pub async fn first(&self, most: usize, request: Request) -> Result<Vec<Value>> {
        let (mut items, mut next) = (Vec::new(), Some(request));
        while let Some(request) = next.filter(|_| items.len() < most) {
            let page;
            (page, next) = self.page(request).await?;
            items.extend(page.into_iter().take(most - items.len()));
        }
        Ok(items)
    }

    /// One page of a list, and the request for the next if there is one.
    pub async fn page(&self, request: Request) -> Result<(Vec<Value>, Option<Request>)> {
        let Success { mut data, pagination, .. } = self.exchange(request.clone()).await?;
        // The manifest keeps its list beside its revision.
        let page = data.get_mut("actions").map(Value::take).unwrap_or(data);
        let Value::Array(page) = page else { bail!("the gateway's reply is not a list") };
        let cursor = pagination.and_then(|pagination| pagination.next_cursor);
        Ok((page, cursor.map(|cursor| request.with("cursor", cursor))))
    }

    /// The change that a write became, if it was not made at once.
    pub fn deferred(&self) -> Option<ChangeId> {
        self.deferred.get().copied()
    }

    /// Sends a request. If a write is refused because it needs approval, it is sent again as a proposal.
    pub async fn exchange(&self, mut request: Request) -> Result<Success> {
        if request.method != Method::GET {
            request.idempotency_key();
        }
        let needs_approval = |its: &Failure| its.remedy.as_deref() == Some(&Remedy::ProposeChange);
        match self.exchange_once(&request).await {
            Err(report) if report.downcast_ref().is_some_and(needs_approval) => {
                request.headers.push(("Writ-Propose", true.to_string()));
                self.exchange_once(&request).await
            }
            outcome => outcome,
        }
    }

    async fn exchange_once(&self, request: &Request) -> Result<Success> {
        let path = ["api", "v1"].into_iter().chain(request.path.iter().map(String::as_str));
        let mut builder = self.at(request.method.clone(), path)?.query(&request.query);
        for (name, value) in &request.headers {
            builder = builder.header(*name, value);
        }
        if let Some(body) = &request.body {
            builder = builder.json(body);
        }
        self.fetch(builder).await
    }

    /// A request with the key, for any path of the gateway.
    pub fn at<'a>(
        &self,
        method: Method,
        path: impl IntoIterator<Item = &'a str>,
    ) -> Result<RequestBuilder> {
        let mut url = self.base.clone();
        for segment in path {
            // A URL cannot hold these as names: it would address another resource.
            if matches!(segment, "" | "." | "..") || segment.contains(char::is_control) {
                bail!("\"{segment}\" is not a name or id");
            }
            if let Ok(mut segments) = url.path_segments_mut() {
                segments.pop_if_empty().push(segment);
            }
        }
        let headers = self.key.iter().map(|key| (AUTHORIZATION, key.clone())).collect();
        Ok(self.http.request(method, url).headers(headers))
    }

    /// Sends a request and reads its JSON reply. It tries again when the gateway is busy or the reply is lost.
    pub async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let request = self
            .signed(request)
            .await?
            .build()
            .into_diagnostic()
            .wrap_err("a header's value is not valid")?;
        let (mut pauses, mut doubt) = (RETRY_DELAYS.into_iter(), None);
        loop {
            let copy = request.try_clone().ok_or_else(|| miette!("cannot repeat the request"))?;
            let outcome = self.http.execute(copy).await;
            let status = outcome.as_ref().ok().map(|response| response.status().as_u16());
            let failure = match self.read_json(outcome).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let is_unreachable = failure.code == code::UNREACHABLE;
            let may_pass = (matches!(status, Some(429 | 502..=504)) && !failure.is_over_budget())
                || failure.code == code::NO_ANSWER
                || (is_unreachable && self.has_answered.load(Relaxed));
            let Some(pause) = pauses.next().filter(|_| may_pass) else {
                // An earlier try may have arrived, so "unreachable" would wrongly say that nothing was sent.
                return Err(doubt.filter(|_| is_unreachable).unwrap_or(failure).into());
            };
            doubt = Some(failure).filter(Failure::leaves_doubt).or(doubt);
            tokio::time::sleep(pause).await;
        }
    }

    async fn read_json<T: DeserializeOwned>(
        &self,
        outcome: reqwest::Result<Response>,
    ) -> Result<T, Failure> {
        let response = self.accept(outcome).await?;
        let body = response.bytes().await.map_err(|error| self.no_answer(&error))?;
        serde_json::from_slice(&body).map_err(|_| self.stranger(StatusCode::OK))
    }

    /// The response if it is a success, and otherwise what it says is wrong.
    pub async fn accept(&self, outcome: reqwest::Result<Response>) -> Result<Response, Failure> {
        let response = outcome.map_err(|error| self.no_answer(&error))?;
        self.has_answered.store(true, Relaxed);
        let status = response.status();
        if status.is_success() {
            let address = response.headers().get(LOCATION).and_then(|its| its.to_str().ok());
            if let Some(change) = address.and_then(|its| its.rsplit('/').next()?.parse().ok()) {
                self.deferred.get_or_init(|| change);
            }
            return Ok(response);
        }
        if let Some(target) = response.headers().get(LOCATION) {
            let message = format!(
                "{} redirects to {}, and the key is not sent on; set WRIT_URL to the gateway itself",
                self.address(),
                String::from_utf8_lossy(target.as_bytes())
            );
            return Err(Failure::new(code::NOT_WRIT, message));
        }
        let Refusal { error, request_id } =
            response.json().await.map_err(|_| self.stranger(status))?;
        Err(Failure { request_id, ..error })
    }

    fn no_answer(&self, error: &reqwest::Error) -> Failure {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let message = format!("no answer from {}: {cause}", self.address());
        if error.is_connect() {
            return Failure::new(
                code::UNREACHABLE,
                message + "; start `writ serve`, or set WRIT_URL",
            );
        }
        Failure::new(code::NO_ANSWER, message)
    }

    fn stranger(&self, status: StatusCode) -> Failure {
        let address = self.address();
        let message = format!("{address} answered {status}, but not as Writ does; check WRIT_URL");
        Failure::new(code::NOT_WRIT, message)
    }
}

/// Reads a reply's data as the type that the gateway wrote it from.
pub fn shaped<T: DeserializeOwned>(data: Value) -> Result<T> {
    serde_json::from_value(data)
        .into_diagnostic()
        .wrap_err("the gateway's reply has another shape than this version of writ expects")
}

pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    Some(value).filter(|value| !value.is_empty())
}
