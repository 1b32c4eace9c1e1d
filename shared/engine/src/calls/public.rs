//! A call without a key. It is admitted as any other, but takes no claim and leaves no record: a
//! public action is a plain GET with no credential, which was checked when it was saved. Limits count
//! it all the same.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use writ_domain::access::{Authority, PUBLIC_PRINCIPAL, Party};
use writ_domain::backend::ReadRequest;
use writ_domain::invocation::{Input, Links, check_input_size};
use writ_domain::policy::{Decision, Effect};

use super::admit::{Admitted, admit_party};
use super::call::Call;
use super::credentials::Credentials;
use super::in_flight::InFlight;
use super::sender::Sender;
use super::settle::Settlement;
use crate::base::Base;
use crate::config::{Action, Revision};
use crate::ledger::{Charges, Ledger};
use crate::ports::{Condition, Put, Write};
use crate::runtime::{Clock, Deadline};
use crate::storage::{Committed, Storage, layout, record};
use crate::{Error, Refusal, Result};

const NEEDS_A_KEY: Error = Error::Unauthenticated("This call cannot be made without a key.");

/// How long counting is retried under contention.
const COUNT_TIMEOUT: Duration = Duration::from_secs(4);
/// How long the mark of a counted call is kept, which is far longer than its commit is retried.
const MARK_RETENTION: SignedDuration = SignedDuration::from_hours(1);

/// Makes the calls that need no key.
pub struct PublicCalls {
    sender: Arc<Sender>,
    ledger: Arc<Ledger>,
    storage: Arc<Storage>,
    in_flight: InFlight,
    clock: Arc<Clock>,
}

impl PublicCalls {
    pub(crate) fn new(base: &Base, sender: &Arc<Sender>) -> Self {
        let Base { ledger, storage, clock, .. } = base.clone();
        Self { sender: sender.clone(), in_flight: InFlight::new(base), ledger, storage, clock }
    }

    /// Calls a public action, unless a policy denies it or requires approval.
    #[crate::boxed]
    pub async fn invoke(&self, revision: &Revision, action: &Action, input: Input) -> Result<Call> {
        if !action.is_public() {
            return Err(NEEDS_A_KEY);
        }
        check_input_size("input", &input)?;
        // Why it is halted is for those who hold a key.
        revision.check_running().map_err(|_| Error::Halted("The environment is halted.".into()))?;
        let spec = Some(&action.definition.spec);
        let _place = self.in_flight.enter_as(&revision.environment, PUBLIC_PRINCIPAL, spec)?;
        let party = Party {
            principal: PUBLIC_PRINCIPAL.to_owned(),
            authority: Authority::Anonymous,
            client: None,
            groups: Default::default(),
            end_user: None,
        };
        let Admitted { mut call, version, request, .. } =
            admit_party(revision, party, action, self.clock.new_id(), input, Links::default())
                .await?;
        if call.record.decision.effect != Effect::AutoApprove {
            return Err(NEEDS_A_KEY);
        }
        let read = ReadRequest::new(String::new(), request.request().clone()).ok_or(NEEDS_A_KEY)?;
        call.record.decision = Decision::default();
        let (none, by) = (Credentials::default(), Deadline::of_request());
        match self.count(revision, &call, by.within(COUNT_TIMEOUT)).await {
            Err(Error::Refused(Refusal { reason, message })) => {
                call.record.refuse(reason, message, self.clock.now())?;
                return Ok(call);
            }
            counted => counted?,
        }
        call.record.claim(Vec::new(), self.clock.now())?;
        // A caller with no key must not be able to hold up approved calls.
        let exchange = self.sender.read(None, &read, &none, version.spec.timeout(), by).await?;
        Settlement::of(&version, &call, exchange).await.apply(&mut call, self.clock.now())?;
        call.mask_texts().await;
        Ok(call)
    }

    /// Adds the call to its limits' counts, for good: there is no record to give anything back from.
    async fn count(&self, revision: &Revision, call: &Call, by: Deadline) -> Result<()> {
        let (environment, charges) = (&revision.environment, Charges::of(revision, call).await?);
        if charges.is_empty() {
            return Ok(());
        }
        if !charges.admit_keyless() {
            return Err(NEEDS_A_KEY);
        }
        // By this mark a retried commit knows its own first try.
        let mark = Write::Put(Put {
            expires_at: Some(self.clock.now() + MARK_RETENTION),
            ..record::put(layout::counted(environment, call.record.id), &(), Condition::Absent)
        });
        let mut taking = self.ledger.taking(environment, &charges, by);
        loop {
            let take = taking.prepare().await?;
            let writes = [&mark].into_iter().chain(&take.writes).cloned().collect();
            match self.storage.commit(writes, take.options(by)).await? {
                Committed::Blocked(blocked) if blocked.key != *mark.key() => {
                    taking.learn(&take, &blocked).await?;
                }
                _ => return Ok(()),
            }
        }
    }
}
