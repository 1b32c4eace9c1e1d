//! The only way from a call to its provider: a claimed request, or a read.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use writ_domain::access::Party;
use writ_domain::action::Program;
use writ_domain::backend::{Obstacle, ReadRequest, Replies, Step, Stop};
use writ_domain::credential::CredentialError;

use writ_domain::redact::redact;
use writ_domain::reply::Reply;
use writ_domain::request::{Filled, Rendered};

use super::authorization::authorize;
use super::call::Call;
use super::claim::Claim;
use super::credentials::{Account, CredentialResolver, Credentials};
use super::host_pause::HostPauses;
use super::session::{Endpoint, NoSession, Sessions};
use super::telemetry::ProviderWait;
use crate::Result;
use crate::config::{Compiled, Revision};
use crate::connections::Tokens;
use crate::ports::{Outbound, Outgoing, Sent};
use crate::runtime::workload;
use crate::runtime::{Clock, Deadline, requeue};

/// Kept back from every exchange, for the commit that follows it.
const TIME_TO_RECORD: Duration = Duration::from_secs(2);

/// How long a handshake may take. It leaves the time that a claim needs.
const SESSION_TIMEOUT: Duration = Duration::from_secs(10);

/// What came of sending, with every secret struck out.
pub(super) enum Exchange {
    NotSent(String),
    Answered(Reply),
    Unknown(String),
}

/// Until when a request may leave, and whether it may leave twice.
struct Permission {
    send_by: Option<Timestamp>,
    may_repeat: bool,
}

/// Adds credentials to requests, sends each once, and redacts what comes back.
pub(crate) struct Sender {
    outbound: Arc<dyn Outbound>,
    sessions: Sessions,
    credentials: CredentialResolver,
    tokens: Arc<Tokens>,
    pauses: Arc<HostPauses>,
    clock: Arc<Clock>,
}

impl Sender {
    pub(super) fn new(
        outbound: &Arc<dyn Outbound>,
        credentials: CredentialResolver,
        tokens: &Arc<Tokens>,
        pauses: &Arc<HostPauses>,
        clock: &Arc<Clock>,
    ) -> Self {
        Self {
            outbound: outbound.clone(),
            sessions: Sessions::new(outbound, clock),
            credentials,
            tokens: tokens.clone(),
            pauses: pauses.clone(),
            clock: clock.clone(),
        }
    }

    /// Fetches the credentials of a call, as [`CredentialResolver::resolve`] does, and opens their
    /// session if the call needs one.
    pub(super) async fn credentials(
        &self,
        revision: &Revision,
        program: &Program,
        account: Account<'_>,
        by: Deadline,
    ) -> Result<Credentials> {
        let party = account.party();
        let mut credentials = self.credentials.resolve(revision, program, account, by).await?;
        credentials.has_fixed_host = program.has_fixed_host();
        if let Some(endpoint) = program.backend().session_endpoint() {
            self.open_session(revision, party, endpoint, &mut credentials, by).await?;
        }
        Ok(credentials)
    }

    #[crate::boxed]
    async fn open_session(
        &self,
        revision: &Revision,
        party: &Party,
        endpoint: &Rendered,
        credentials: &mut Credentials,
        by: Deadline,
    ) -> Result<()> {
        let origin = endpoint.origin(credentials.account_host.as_deref());
        let endpoint = Endpoint::new(&revision.environment, party, credentials.fill(endpoint)?);
        let _wait = ProviderWait::begin();
        let Err(error) = self.sessions.open(&endpoint, by.within(SESSION_TIMEOUT)).await else {
            credentials.session = Some(Box::new(endpoint));
            return Ok(());
        };
        if let NoSession::RateLimited(headers) = &error {
            let status = http::StatusCode::TOO_MANY_REQUESTS;
            let reply = Reply::read(status, headers, &[], false, &credentials.redactors);
            self.pauses.note(&revision.environment, origin, &reply).await;
        }
        let why = self.explain(&error, credentials, by).await;
        Err(match error {
            NoSession::Refused(status) if matches!(status.as_u16(), 401 | 403) => {
                CredentialError::Rejected(why).into()
            }
            _ => Obstacle::Unreachable(why).into(),
        })
    }

    /// Says why there is no session, and notes a token that the server has rejected.
    async fn explain(&self, error: &NoSession, credentials: &Credentials, by: Deadline) -> String {
        if let (NoSession::Refused(status), Some(token)) = (error, &credentials.token) {
            self.tokens.note_status(token, *status, by.left().saturating_sub(TIME_TO_RECORD)).await;
        }
        redact(&format!("no MCP session could be opened: {error}"), &credentials.redactors)
    }

    /// Sends the request that a claim holds.
    pub(super) async fn send(
        &self,
        claim: Claim,
        credentials: &Credentials,
        timeout: Duration,
        by: Deadline,
    ) -> Exchange {
        let permission =
            Permission { send_by: Some(claim.send_by()), may_repeat: claim.is_plain_read() };
        match claim.spend(self.clock.now()) {
            Some(request) => self.exchange(request, permission, credentials, timeout, by).await,
            None => {
                Exchange::NotSent("the time to send it passed while it was being claimed".into())
            }
        }
    }

    /// Sends a read, which needs no claim. A 429 pauses its host in `environment`, if one is given.
    pub(super) async fn read(
        &self,
        environment: Option<&str>,
        read: &ReadRequest,
        credentials: &Credentials,
        timeout: Duration,
        by: Deadline,
    ) -> Result<Exchange> {
        let (request, permission) =
            (credentials.fill(read.request())?, Permission { send_by: None, may_repeat: true });
        let exchange = self.exchange(request, permission, credentials, timeout, by).await;
        if let (Some(environment), Exchange::Answered(reply)) = (environment, &exchange)
            && reply.is_rate_limited()
        {
            let origin = read.request().origin(credentials.account_host.as_deref());
            self.pauses.note(environment, origin, reply).await;
        }
        Ok(exchange)
    }

    /// Runs one step of a call's back end to its result, fetching each reply that it asks for.
    pub(super) async fn run_step<T: Send>(
        &self,
        revision: &Revision,
        version: &Compiled,
        call: &Call,
        step: impl Fn(&Replies) -> Step<T> + Sync,
        by: Deadline,
    ) -> Result<T> {
        let (mut replies, mut fetched) = (Replies::default(), None);
        let (call, mut size) = (&call.record, call.input.size());
        loop {
            let read = match workload::offload(size, || step(&replies)).await {
                Ok(found) => return Ok(found),
                Err(Stop::Obstacle(obstacle)) => return Err(obstacle.into()),
                Err(Stop::Read(read)) => read,
            };
            let credentials = match fetched.take() {
                Some(credentials) => credentials,
                None => {
                    self.credentials(revision, &version.program, Account::BoundTo(call), by).await?
                }
            };
            match self
                .read(Some(&revision.environment), &read, &credentials, version.spec.timeout(), by)
                .await?
            {
                Exchange::Answered(reply) => {
                    size += reply.body.len();
                    workload::offload(reply.body.len(), || replies.add(*read, reply)).await;
                }
                Exchange::NotSent(why) | Exchange::Unknown(why) => {
                    return Err(Obstacle::Unreachable(format!(
                        "the provider could not be read: {why}"
                    ))
                    .into());
                }
            }
            fetched = Some(credentials);
        }
    }

    async fn exchange(
        &self,
        mut request: Filled,
        Permission { send_by, may_repeat }: Permission,
        credentials: &Credentials,
        timeout: Duration,
        by: Deadline,
    ) -> Exchange {
        let time_left = || by.left().saturating_sub(TIME_TO_RECORD);
        let mut redactors = Cow::Borrowed(credentials.redactors.as_slice());
        if let Some(auth) = request.auth.take() {
            let size = request.body.as_ref().map_or(0, |body| body.len());
            let authorize = || authorize(&mut request, &auth, self.clock.now());
            match Box::pin(workload::offload(size, authorize)).await {
                Ok(derived) => redactors.to_mut().push(Arc::new(derived)),
                Err(error) => return Exchange::NotSent(error.to_string()),
            }
        }
        let (timeout, redactors) = (timeout.min(time_left()), &*redactors);
        if timeout.is_zero() {
            return Exchange::NotSent("no time was left to send it".into());
        }
        let wait = ProviderWait::for_answer(&request, credentials.has_fixed_host);
        let sent = match &credentials.session {
            None => {
                let request =
                    Outgoing { is_repeatable: may_repeat, ..Outgoing::new(request, timeout) };
                self.outbound.send(request).await
            }
            Some(endpoint) => {
                Box::pin(async {
                    match self.sessions.send(endpoint, &request, timeout, send_by).await {
                        Ok(sent) => sent,
                        Err(error) => Sent::NotSent(self.explain(&error, credentials, by).await),
                    }
                })
                .await
            }
        };
        wait.end(&sent);
        if !matches!(sent, Sent::Answered(_)) {
            Box::pin(workload::pace_failure(time_left())).await;
        }
        let answer = match sent {
            Sent::NotSent(why) => return Exchange::NotSent(redact(&why, redactors)),
            Sent::Unknown(why) => return Exchange::Unknown(redact(&why, redactors)),
            Sent::Answered(answer) => answer,
        };
        requeue().await;
        if let Some(token) = &credentials.token {
            self.tokens.note_status(token, answer.status, time_left()).await;
        }
        let read = || {
            Reply::read(answer.status, &answer.headers, &answer.body, answer.truncated, redactors)
        };
        let reply = workload::offload(answer.body.len(), read).await;
        workload::hold_reply(reply.body.len());
        Exchange::Answered(reply)
    }
}
