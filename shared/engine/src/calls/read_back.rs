//! Asking the provider whether a write shows.

use std::time::Duration;

use writ_domain::action::Finding;

use super::call::Call;
use super::send::Exchange;
use crate::config::revision::Revision;
use crate::engine::Deadline;
use crate::{Engine, Result};

pub(super) const LEAST_TIME_TO_READ_BACK: Duration = Duration::from_secs(4);

impl Engine {
    /// Reads the call back now, if that could tell anything, and records the finding.
    pub(crate) async fn read_back(
        &self,
        revision: &Revision,
        call: &mut Call,
        by: Deadline,
    ) -> Result<()> {
        let Some(finding) = self.look(revision, call, by).await? else { return Ok(()) };
        self.update(revision, call, by, |call| {
            let wanted = call.record.awaits_confirmation();
            if wanted {
                call.record.observe(&finding, self.now());
            }
            Ok(wanted)
        })
        .await
    }

    async fn look(
        &self,
        revision: &Revision,
        call: &Call,
        by: Deadline,
    ) -> Result<Option<Finding>> {
        let (record, version) = (&call.record, revision.compiled(&call.record.action).await?);
        let Some((rule, plan)) = version.program.read_back().zip(record.read_back.as_ref()) else {
            return Ok(None);
        };
        // A rule that cannot tell this write from an earlier one must not confirm a call that got no answer.
        if !record.awaits_confirmation() || !(rule.can_recover() || record.was_acknowledged()) {
            return Ok(None);
        }
        let credentials = self.credentials(revision, version.program.secret_uses()).await?;
        let ready = credentials.and_then(|found| {
            Ok((found.fill(&rule.request(&call.input, &plan.response, record.id)?)?, found))
        });
        let exchange = match ready {
            Ok((request, credentials)) => {
                self.exchange(request, &credentials, version.spec.timeout(), by).await
            }
            Err(why) => Exchange::NotSent(why),
        };
        Ok(Some(match exchange {
            Exchange::Answered(reply) => rule.check(&reply, &call.input, &plan.response, record.id),
            Exchange::NotSent(why) | Exchange::Unknown(why) => {
                Finding::Unavailable(format!("The read-back failed: {why}"))
            }
        }))
    }
}
