//! What came of sending, as it is recorded.

use jiff::Timestamp;
use writ_domain::action::ReadBackPlan;
use writ_domain::backend::Verdict;
use writ_domain::invocation::{IllegalTransition, ReadBack, ReadBackStatus};
use writ_domain::reply::Reply;

use super::call::Call;
use super::sender::Exchange;
use crate::config::Compiled;
use crate::runtime::workload::offload;

/// The outcome of one attempt, ready to be applied to whatever state its call is in by then.
pub(super) struct Settlement {
    verdict: Verdict,
    reply: Option<Reply>,
    read_back: Option<ReadBackPlan>,
    /// Whether the plan keeps a value of the reply that the call's mask hides.
    keeps_masked_value: bool,
}

impl Settlement {
    /// Has the action's back end judge an exchange.
    pub async fn of(version: &Compiled, call: &Call, exchange: Exchange) -> Self {
        let size = match &exchange {
            Exchange::Answered(reply) => reply.body.len() + call.input.size(),
            Exchange::NotSent(_) | Exchange::Unknown(_) => 0,
        };
        offload(size, || Self::judge(version, call, exchange)).await
    }

    fn judge(version: &Compiled, call: &Call, exchange: Exchange) -> Self {
        let backend = version.program.backend();
        let (verdict, reply) = match exchange {
            Exchange::NotSent(why) => {
                (Verdict::Failed(format!("the request was not sent: {why}")), None)
            }
            Exchange::Unknown(why) => {
                (Verdict::Unknown(format!("no answer came from the provider: {why}")), None)
            }
            Exchange::Answered(reply) => {
                let input = backend.judges_by_input().then(|| call.real_input().tree());
                (backend.judge(&reply, &input.unwrap_or_default(), call.record.id), Some(reply))
            }
        };
        let read_back = backend.plan_read_back(reply.as_ref());
        let mut reply = reply.map(|reply| version.program.select(reply));
        let mut keeps_masked_value = false;
        if reply.is_some()
            && let Some(masker) = call.masker()
        {
            reply = reply.map(|reply| masker.reply(reply));

            keeps_masked_value =
                read_back.as_ref().is_some_and(|plan| masker.may_hide_part_of(&plan.response));
        }
        Self { verdict, reply, read_back, keeps_masked_value }
    }

    /// Whether the call is to be read back with no delay.
    pub fn reads_back_at_once(&self) -> bool {
        self.read_back.as_ref().is_some_and(|plan| plan.delay.is_zero())
    }

    pub fn apply(&self, call: &mut Call, now: Timestamp) -> Result<(), IllegalTransition> {
        let status = self.reply.as_ref().map(|reply| reply.status);
        call.record.settle(self.verdict.clone(), status, now)?;
        if call.record.privacy.erased_at().is_some() {
            return Ok(());
        }
        // A late answer to the write does not displace the output that a read-back has given.
        let has_output =
            |plan: &ReadBack| plan.gives_output && plan.status == ReadBackStatus::Matched;
        if !call.record.read_back().is_some_and(has_output) {
            call.set_reply(self.reply.clone());
        }
        if let Some(plan) = &self.read_back {
            call.record.plan_read_back(plan, now);
        }
        if self.keeps_masked_value {
            call.masking.get_or_insert_default().originals.in_response = true;
        }
        Ok(())
    }
}
