//! Reading an action's lookups. They are Writ's own reads: no policy or limit applies to them, they
//! leave no record, and no error quotes what they gave.

use futures_util::future::try_join_all;
use serde_json::{Map, Value};
use writ_domain::backend::{Obstacle, Verdict};

use writ_domain::lookup::{self, Lookup, Lookups};
use writ_domain::mask::Masker;
use writ_domain::rule;

use super::call::Call;
use super::credentials::Account;
use super::preflight::Preflights;
use super::sender::Exchange;
use crate::config::{Compiled, Revision};
use crate::runtime::Deadline;
use crate::runtime::workload::offload;
use crate::{Error, Result};

impl Preflights {
    /// Reads the lookups of a call's action side by side, and gives the call their values.
    #[crate::boxed]
    pub(super) async fn look_up(
        &self,
        revision: &Revision,
        version: &Compiled,
        call: &mut Call,
        by: Deadline,
    ) -> Result<()> {
        let (lookups, now) = (version.program.lookups(), self.clock.now());
        if lookups.is_empty() {
            return Ok(());
        }
        let read = async |lookup: &Lookup| {
            let value = self.read(revision, version, lookup, call, by).await;
            value.map(|(real, masked)| ((lookup.name.clone(), real), (lookup.name.clone(), masked)))
        };
        let values = try_join_all(lookups.iter().map(read).collect::<Vec<_>>()).await?;
        let (real, masked): (Map<_, _>, Map<_, _>) = values.into_iter().unzip();
        call.set_lookups(Lookups::new(real, now), Lookups::new(masked, now));
        Ok(())
    }

    /// Gives one lookup's value, and the same under the masks of its own action and of the call.
    async fn read(
        &self,
        revision: &Revision,
        user: &Compiled,
        lookup: &Lookup,
        call: &Call,
        by: Deadline,
    ) -> Result<(Value, Value)> {
        let (name, id, party) = (&lookup.name, call.record.id, &call.record.caller);
        let failed = |why: &str| {
            Error::from(Obstacle::Unreachable(format!("the lookup {name} failed: {why}")))
        };
        let source =
            revision.action(&lookup.action).await?.ok_or_else(|| failed("its action is gone"))?;
        if revision.why_disabled(&source).await?.is_some() {
            return Err(failed("its action is disabled"));
        }
        let version = revision.compiled(&source.current()).await?;
        let Compiled { spec, program, .. } = &*version;
        if spec.require_end_user && party.end_user.is_none() {
            return Err(failed("its action needs an end user"));
        }
        // Anyone may connect an end user's account without approval, so it decides only calls on it.
        if let Some(wanted) = program.connection_use()
            && revision.head.protection.is_some()
            && user.program.connection_use().is_none_or(|own| own.integration != wanted.integration)
            && revision
                .integrations()
                .await?
                .get(&wanted.integration)
                .is_some_and(|its| its.integration.account_holder(party).is_some())
        {
            return Err(failed(
                "it reads an end user's account, which a protected environment allows only for calls that use the same account",
            ));
        }
        let request = offload(call.input.size(), || lookup.input(&call.real_input().tree(), id))
            .await
            .and_then(|input| Ok((program.prepare_read(input.clone(), id)?, input)));
        let (request, input) = request.map_err(|faults| {
            Obstacle::InvalidInput(rule::refuse(format!(
                "the lookup {name} cannot be made with this input ({faults})"
            )))
        })?;
        let request = request.ok_or_else(|| failed("its action is not a read"))?;

        let credentials =
            self.sender.credentials(revision, program, Account::Of(party), by).await?;
        let reply = match self
            .sender
            .read(Some(&revision.environment), &request, &credentials, spec.timeout(), by)
            .await?
        {
            Exchange::Answered(reply) => reply,
            Exchange::NotSent(why) | Exchange::Unknown(why) => return Err(failed(&why)),
        };
        let size = reply.body.len();
        let value = || match program.backend().judge(&reply, &input, id) {
            Verdict::Succeeded => {
                lookup::value_of(&program.select(reply)).map_err(|why| failed(&why.to_string()))
            }
            _ if reply.is_success() => Err(failed("the reply did not pass its action's checks")),
            _ => Err(failed(&format!("the provider answered {}", reply.status))),
        };
        let value = offload(size, value).await?;
        let own_mask = revision.mask(spec.mask.as_deref()).await?;
        let mask = || {
            let maskers =
                own_mask.iter().map(|mask| Masker::new(mask, &input)).chain(call.masker());
            maskers.fold(value.clone(), |value, masker| masker.output(&value))
        };
        let masked = offload(size + call.input.size(), mask).await;
        Ok((value, masked))
    }
}
