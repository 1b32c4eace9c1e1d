//! The commit that lets a call be sent: its holds and the word "sending", all or none.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use writ_domain::request::{Digested, Filled};

use super::call::{Call, Disposition};
use super::credentials::Credentials;
use super::store::{CallStore, SaveResult};
use super::watchers::InterimAnswer;
use crate::base::Base;
use crate::config::Revision;
use crate::ledger::{Charges, Ledger};
use crate::ports::Outbound;
use crate::runtime::Deadline;
use crate::storage::CommitOptions;
use crate::{Error, Result};

/// How long a claim is retried under contention. It leaves the rest of the time to send unspent.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(4);
/// A claim is made only with this much time left to send and settle.
const MIN_TIME_LEFT: Duration = Duration::from_secs(8);

/// The right to send one request, once, before a time. It holds that request, only this module makes
/// one, and the sender takes no write without one.
pub(super) struct Claim {
    request: Filled,
    send_by: Timestamp,
    is_plain_read: bool,
}

impl Claim {
    /// The time before which the request must leave.
    pub fn send_by(&self) -> Timestamp {
        self.send_by
    }

    /// Whether it is for a read that nothing counts, which was claimed without a commit.
    pub fn is_plain_read(&self) -> bool {
        self.is_plain_read
    }

    /// Gives up the claim for its request, unless the time to send has passed.
    pub fn spend(self, now: Timestamp) -> Option<Filled> {
        (now < self.send_by).then_some(self.request)
    }
}

/// What came of trying to claim a call.
pub(super) enum ClaimResult {
    Granted(Claim),
    /// It repeats another call, or another process has moved it on.
    Lost(Disposition),
}

/// Claims calls.
pub(super) struct Claimer {
    calls: Arc<CallStore>,
    ledger: Arc<Ledger>,
    outbound: Arc<dyn Outbound>,
}

impl Claimer {
    pub fn new(base: &Base, calls: &Arc<CallStore>, outbound: &Arc<dyn Outbound>) -> Self {
        Self { calls: calls.clone(), ledger: base.ledger.clone(), outbound: outbound.clone() }
    }

    /// Claims `call` for `request`, which must be the one that its record names. After an error,
    /// such as a limit's refusal, the call is as it was.
    pub async fn claim(
        &self,
        revision: &Revision,
        call: &mut Call,
        request: &Digested,
        credentials: &Credentials,
        interim: &InterimAnswer,
        by: Deadline,
    ) -> Result<ClaimResult> {
        if *request.digest() != call.record.request {
            return Err(Error::internal(format!("{} is not for this request", call.record.id)));
        }
        let request = credentials.fill(request.request())?;
        // A replay already has its holds.
        let is_replay = call.record.was_attempted();
        let charges = match is_replay {
            true => Charges::default(),
            false => Charges::of(revision, call).await?,
        };
        let (environment, until) = (&revision.environment, by.within(CLAIM_TIMEOUT));
        let mut taking = self.ledger.taking(environment, &charges, until);
        loop {
            let take = taking.prepare().await?;
            if by.left() < MIN_TIME_LEFT {
                return Err(Error::unavailable("too little time was left to send the call"));
            }
            if charges.is_empty() && call.is_plain_read() {
                let send_by = call.record.claim(Vec::new(), take.at)?;
                return Ok(ClaimResult::Granted(Claim { request, send_by, is_plain_read: true }));
            }
            self.outbound.preconnect(&request.url);
            let unclaimed = Arc::new(call.clone());
            let send_by = call.record.claim(take.holds.clone(), take.at)?;
            interim.offer(if is_replay { Arc::new(call.clone()) } else { unclaimed.clone() })?;
            let options = CommitOptions { obligation: Some(interim), ..take.options(until) };
            let blocked = match self.calls.save(revision, call, &take.writes, options).await {
                Ok(SaveResult::Saved) => {
                    return Ok(ClaimResult::Granted(Claim {
                        request,
                        send_by,
                        is_plain_read: false,
                    }));
                }
                Ok(SaveResult::Stale) => return Ok(ClaimResult::Lost(Disposition::Superseded)),
                Ok(SaveResult::Repeat(original)) => {
                    return Ok(ClaimResult::Lost(Disposition::Repeat(*original)));
                }
                Ok(SaveResult::Blocked(blocked)) => Ok(blocked),
                Err(error) => Err(error),
            };
            *call = Call::clone(&unclaimed);
            taking.learn(&take, &blocked?).await?;
        }
    }
}
