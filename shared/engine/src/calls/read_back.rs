//! Asking the provider whether a write shows.

use std::time::Duration;

use writ_domain::action::Finding;
use writ_domain::adapter::{Aimed, Answers};
use writ_domain::invocation::Status;

use super::call::Call;
use super::send::Exchange;
use crate::config::catalog::Compiled;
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
            let wanted = call.record.heeds(&finding);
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
        call: &mut Call,
        by: Deadline,
    ) -> Result<Option<Finding>> {
        let version = revision.compiled(&call.record.action).await?;
        if let Some(adapter) = version.program.adapter() {
            return Box::pin(self.look_through(adapter, revision, &version, call, by)).await;
        }
        let record = &call.record;
        let Some((rule, plan)) = version.program.read_back().zip(record.read_back.clone()) else {
            return Ok(None);
        };
        // A rule that cannot tell this write from an earlier one must not confirm a call that got no answer.
        if !record.awaits_confirmation() || !(rule.can_recover() || record.was_acknowledged()) {
            return Ok(None);
        }
        let credentials = self.credentials_of(revision, &version.program, call, by).await?;
        let record = &call.record;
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

    /// Even a confirmed call is looked at when someone asks, since a refund can fail days later.
    async fn look_through(
        &self,
        adapter: &Aimed,
        revision: &Revision,
        version: &Compiled,
        call: &Call,
        by: Deadline,
    ) -> Result<Option<Finding>> {
        let may_have_happened =
            matches!(call.record.state.status(), Status::Succeeded | Status::Unknown);
        let Some(plan) = call.record.read_back.as_ref().filter(|_| may_have_happened) else {
            return Ok(None);
        };
        let effect = adapter.effect(&call.input, call.record.id)?;
        let step = |answers: &Answers| effect.find(plan.response.as_str(), answers);
        let found = self.inquire(revision, version, adapter, step, by).await?;
        Ok(Some(
            found
                .unwrap_or_else(|why| Finding::Unavailable(format!("The read-back failed: {why}"))),
        ))
    }
}
