//! How much one principal may have Writ store, or put before people, without a call being sent.
//!
//! Limits cap what reaches providers. These budgets cap the rest, and stand far above real use.

use jiff::{SignedDuration, Timestamp};

use crate::sizes;

const MAX_UNSENT_BYTES: usize = 64 * 1024 * 1024;
const MAX_WAITING_REQUESTS: u64 = 2_000;
/// Unsent bytes are counted by the hour of the clock.
const WINDOW_SECONDS: i64 = 3_600;
/// Nobody knows when a request will be decided, so this is only a fair time to ask again.
const WAITING_RETRY_SECONDS: u64 = 60;

/// While a budget is spent, a request past this size is refused without being evaluated. A smaller
/// one is cheap to evaluate, and goes on if it would be sent.
pub const MAX_EVALUATED_SIZE: usize = 16 * 1024;

/// One of the budgets that each principal has in its environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Budget {
    /// What is stored for denied, refused and waiting calls, previews and free-form requests.
    UnsentBytes,
    /// Waiting calls and free-form requests that are still pending.
    WaitingRequests,
}

impl Budget {
    /// Both budgets, which a request that would wait must fit.
    pub const ALL: [Self; 2] = [Self::UnsentBytes, Self::WaitingRequests];

    /// The count at which it is spent.
    pub fn size(self) -> u64 {
        match self {
            Self::UnsentBytes => MAX_UNSENT_BYTES as u64,
            Self::WaitingRequests => MAX_WAITING_REQUESTS,
        }
    }

    /// When its present count ends and a new one starts from zero, if it ever does.
    pub fn renews_at(self, now: Timestamp) -> Option<Timestamp> {
        let end = (now.as_second().div_euclid(WINDOW_SECONDS) + 1) * WINDOW_SECONDS;
        (self == Self::UnsentBytes).then(|| Timestamp::from_second(end).unwrap_or(Timestamp::MAX))
    }

    /// The refusal of a request that finds it spent at `now`.
    pub fn spent(self, now: Timestamp) -> BudgetSpent {
        let round_up = |left: SignedDuration| left.as_secs_f64().ceil() as u64;
        let left = self.renews_at(now).map(|end| round_up(end.duration_since(now)));
        BudgetSpent { budget: self, retry_after_seconds: left.unwrap_or(WAITING_RETRY_SECONDS) }
    }
}

/// The refusal of a request whose principal has spent a budget. Nothing was stored or sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.message())]
pub struct BudgetSpent {
    pub budget: Budget,
    pub retry_after_seconds: u64,
}

impl BudgetSpent {
    fn message(&self) -> String {
        match self.budget {
            Budget::UnsentBytes => format!(
                "This principal has spent its budget of unsent bytes: {} an hour of denied, refused and waiting calls, previews and free-form requests. It is renewed in {} s.",
                sizes::name(MAX_UNSENT_BYTES),
                self.retry_after_seconds
            ),
            Budget::WaitingRequests => format!(
                "This principal has spent its budget of waiting requests: {MAX_WAITING_REQUESTS} at a time. A place is free once one of them is decided or expires."
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_is_never_told_to_come_back_before_the_next_hour() {
        for (now, seconds) in [("10:00:00", 3_600), ("10:59:00.5", 60), ("10:59:59.999", 1)] {
            let now = format!("2040-01-01T{now}Z").parse().unwrap();
            assert_eq!(Budget::UnsentBytes.spent(now).retry_after_seconds, seconds);
        }
    }
}
