//! Spreading out work that many of one principal's calls come to at the same moment.

use std::time::Duration;

use tokio::time::sleep;

use super::turns::{Owner, Turns};

/// How many of a principal's calls go through in each interval. They then take about a quarter
/// of a serving thread.
const AT_ONCE: usize = 2;
const INTERVAL: Duration = Duration::from_millis(1);

/// Lets each principal's calls through at a steady rate.
pub(super) struct Pace(Turns);

impl Default for Pace {
    fn default() -> Self {
        Self(Turns::new(AT_ONCE))
    }
}

impl Pace {
    /// Waits behind the owner's earlier calls, and nobody else's.
    pub async fn wait(&self, owner: &Owner) {
        let _turn = self.0.take(owner).await;
        sleep(INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::{join, join_all};
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_crowd_is_spread_out_and_holds_up_no_other_principal() {
        let (pace, start) = (Pace::default(), Instant::now());
        let pass = async |principal: &str| {
            pace.wait(&Owner { principal: principal.into(), ..Owner::default() }).await;
            start.elapsed()
        };
        let (crowd, other) = join(join_all((0..100).map(|_| pass("crowd"))), pass("other")).await;
        assert_eq!((crowd.into_iter().max(), other), (Some(50 * INTERVAL), INTERVAL));
    }
}
