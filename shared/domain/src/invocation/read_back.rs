//! The schedule on which a call is read back, and what each finding does to it.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Invocation, State};
use crate::finding::{Finding, ReadBackPlan};

/// Seconds from each try to the next. An acknowledged call stops after the first four.
const GAPS: [i64; 10] = [5, 30, 120, 600, 3600, 3600, 3600, 3600, 3600, 3600];
const GAPS_WHEN_ACKNOWLEDGED: usize = 4;
/// A write that the provider is still working on, such as a refund, is then followed for a month.
const SLOW_GAP: i64 = 6 * 3600;
const MAX_TRIES: u8 = 130;
/// The last try is due again after this, in case its worker dies.
const LEASE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReadBackStatus {
    /// Not matched so far, with tries still to come.
    Pending,
    Matched,
    Mismatch,
    Unavailable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReadBack {
    pub status: ReadBackStatus,
    /// How many scheduled tries have begun.
    pub tries: u8,
    pub next: Option<Timestamp>,
    /// Whether the provider has said that it is still working on the write.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_progress: bool,
    /// Whether the reply that settles the call becomes its output.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gives_output: bool,
    /// When a person asked for a try outside the schedule, until a worker begins it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested: Option<Timestamp>,
    /// When a worker began such a try, until it has a finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub begun: Option<Timestamp>,
    /// The values of the write's reply that the rule needs.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub response: Value,
}

impl ReadBack {
    pub fn due(&self) -> Option<Timestamp> {
        self.next.into_iter().chain(self.requested).min()
    }
}

impl Invocation {
    /// Schedules the first read-back of a call that has just been settled.
    pub fn plan_read_back(&mut self, plan: &ReadBackPlan, now: Timestamp) {
        if !self.awaits_confirmation() {
            return self.stop_reading_back();
        }
        let next = (plan.can_recover || self.was_acknowledged()).then(|| now + plan.delay);
        let status =
            if next.is_some() { ReadBackStatus::Pending } else { ReadBackStatus::Unavailable };
        self.read_back = Some(ReadBack {
            status,
            tries: 0,
            next,
            in_progress: false,
            gives_output: plan.gives_output,
            requested: None,
            begun: None,
            response: plan.response.clone(),
        });
    }

    /// Moves the schedule on before a try is made, so that a doubled message finds nothing due.
    pub fn begin_read_back(&mut self, now: Timestamp) {
        let gap =
            self.read_back.as_ref().and_then(|plan| self.gap_after(plan.tries.saturating_add(1)));
        let Some(plan) = &mut self.read_back else { return };
        // A try that a person asked for uses up none of the scheduled ones.
        let extra = plan.requested.take().is_some();
        plan.begun = extra.then_some(now);
        if plan.next.is_some_and(|next| !extra || next <= now) {
            plan.tries = plan.tries.saturating_add(1);
            plan.next = Some(now + gap.unwrap_or(LEASE));
        }
    }

    pub fn request_read_back(&mut self, now: Timestamp) {
        if let Some(plan) = &mut self.read_back {
            plan.requested.get_or_insert(now);
        }
    }

    /// Whether a read-back that a person asked for has yet to give its finding.
    pub fn is_being_reconciled(&self, now: Timestamp) -> bool {
        let is_awaited = |plan: &ReadBack| {
            plan.requested.is_some() || plan.begun.is_some_and(|at| now < at + LEASE)
        };
        self.awaits_confirmation() && self.read_back.as_ref().is_some_and(is_awaited)
    }

    /// Whether the call awaits confirmation, and has a rule that could give it.
    pub fn can_be_read_back(&self) -> bool {
        let ever_scheduled = |plan: &ReadBack| plan.tries > 0 || plan.next.is_some();
        self.awaits_confirmation()
            && !self.privacy.is_destroyed()
            && self.read_back.as_ref().is_some_and(ever_scheduled)
    }

    /// Whether a read-back could still change the grade.
    pub fn awaits_confirmation(&self) -> bool {
        matches!(self.state, State::Succeeded { confirmed: false } | State::Unknown { .. })
    }

    /// Whether the provider accepted it, and its output is still to come from a read-back.
    pub fn awaits_output(&self) -> bool {
        let is_coming =
            |plan: &ReadBack| plan.gives_output && plan.status == ReadBackStatus::Pending;
        self.state == State::Succeeded { confirmed: false }
            && self.read_back.as_ref().is_some_and(is_coming)
    }

    /// Whether a caller who follows it has more to wait for.
    pub fn is_under_way(&self) -> bool {
        self.state.is_pending() || self.awaits_output()
    }

    /// Its status, once that is an outcome and its output has come.
    pub fn finished_as(&self) -> Option<super::Status> {
        (!self.is_under_way()).then(|| self.state.status())
    }

    /// Whether it is reported as done although its last read-back did not match.
    pub fn is_mismatched(&self) -> bool {
        self.state == State::Succeeded { confirmed: false }
            && self.read_back.as_ref().is_some_and(|plan| plan.status == ReadBackStatus::Mismatch)
    }

    /// Whether the provider itself said that it took the write.
    pub fn was_acknowledged(&self) -> bool {
        let answered = |status: u16| (200..300).contains(&status);
        matches!(self.state, State::Succeeded { .. })
            && self
                .attempts
                .last()
                .is_some_and(|attempt| attempt.response_status.is_some_and(answered))
    }

    /// Whether a finding can still change the call. A provider may undo even what it has confirmed.
    fn heeds(&self, finding: &Finding) -> bool {
        self.awaits_confirmation()
            || matches!((&self.state, finding), (State::Succeeded { .. }, Finding::Failed(_)))
    }

    /// Records a finding, unless it can no longer change the call, and says whether it did. What the
    /// provider's record shows settles the call. A miss proves nothing, and only ends the schedule if
    /// it is the last.
    pub fn observe(&mut self, finding: &Finding, now: Timestamp) -> bool {
        use ReadBackStatus::{Matched, Mismatch, Unavailable};
        if !self.heeds(finding) {
            return false;
        }
        let exists = matches!(self.state, State::Unknown { .. })
            .then_some(State::Succeeded { confirmed: false });
        // Without the provider's answer to the write, the job that was read may be an earlier one.
        let is_own_job = self.was_acknowledged();
        let is_in_progress = matches!(finding, Finding::InProgress(_))
            || (is_own_job && matches!(finding, Finding::JobRunning(_)));
        let (status, detail, outcome, is_last) = match finding {
            Finding::Matched => (
                Matched,
                "The read-back matched.",
                Some(State::Succeeded { confirmed: true }),
                true,
            ),
            Finding::Mismatch(miss) | Finding::JobRunning(miss) => {
                (Mismatch, miss.why.as_str(), None, false)
            }
            Finding::JobFailed(why) if !is_own_job => (Mismatch, why.as_str(), None, false),
            Finding::Unavailable(why) => (Unavailable, why.as_str(), None, false),
            Finding::InProgress(why) => (Mismatch, why.as_str(), exists, false),
            Finding::FellShort(why) => (Mismatch, why.as_str(), exists, true),
            Finding::Failed(why) | Finding::JobFailed(why) => {
                self.keep_what_sending_spent();
                (Mismatch, why.as_str(), Some(State::Failed { error: why.clone() }), true)
            }
            Finding::Unreadable(why) => (Unavailable, why.as_str(), None, true),
        };
        self.add_finding(detail.to_owned(), finding.comparison().cloned(), now);
        if let Some(plan) = &mut self.read_back {
            plan.begun = None;
        }
        if let Some(state) = outcome {
            self.conclude(state, now);
        }
        if is_in_progress && let Some(plan) = &mut self.read_back {
            (plan.status, plan.in_progress) = (ReadBackStatus::Pending, true);
            plan.next.get_or_insert(now + LEASE);
        }
        let tries_remain =
            self.read_back.as_ref().is_some_and(|plan| self.gap_after(plan.tries).is_some());
        if let Some(plan) = &mut self.read_back
            && (is_last || plan.next.is_none() || !tries_remain)
        {
            (plan.status, plan.next) = (status, None);
        }
        true
    }

    pub(super) fn stop_reading_back(&mut self) {
        if let Some(plan) =
            self.read_back.as_mut().filter(|plan| plan.status == ReadBackStatus::Pending)
        {
            (plan.status, plan.next) = (ReadBackStatus::Unavailable, None);
        }
    }

    /// The wait that follows the given number of tries, if another is to come.
    fn gap_after(&self, tries: u8) -> Option<SignedDuration> {
        let in_progress = self.read_back.as_ref().is_some_and(|plan| plan.in_progress);
        let gaps = if in_progress || matches!(self.state, State::Unknown { .. }) {
            &GAPS[..]
        } else {
            &GAPS[..GAPS_WHEN_ACKNOWLEDGED]
        };
        let slow = (in_progress && tries < MAX_TRIES).then_some(SLOW_GAP);
        gaps.get(usize::from(tries.saturating_sub(1)))
            .copied()
            .or(slow)
            .map(SignedDuration::from_secs)
    }
}
