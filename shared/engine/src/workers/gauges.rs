//! The figures that belong to a whole deployment. They are read from the store, so that every
//! process gives the same.

use std::time::Duration;

use writ_domain::limit::Limit;

use super::Workers;
use crate::runtime::Deadline;
use crate::storage::read_concurrently;
use crate::{Error, Result};

/// How many environments have gauges: the first by name.
const MAX_ENVIRONMENTS: usize = 25;
/// How many of each one's limits have gauges: the oldest.
const MAX_LIMITS: usize = 50;

/// How one environment stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Gauges {
    pub environment: String,
    /// The requests that wait for a vote: calls, changes and free-form ones.
    pub waiting: usize,
    /// The age of the oldest of them.
    pub longest_wait: Duration,
    /// Each limit's name, and the share of its amount that its fullest count holds.
    pub limits: Vec<(String, f64)>,
}

impl Workers {
    /// Reads how each environment stands, unless these workers take no steps of calls. An environment
    /// that cannot be read is left out, and so is a limit that fails or is not read within `time_for_limits`.
    #[crate::boxed]
    pub async fn read_gauges(&self, time_for_limits: Duration) -> Result<Vec<Gauges>> {
        if self.calls.is_none() {
            return Ok(Vec::new());
        }
        let by = Deadline::after(time_for_limits);
        let names = self.config.environment_names().await?.into_iter().take(MAX_ENVIRONMENTS);
        let read = |name: String| async move {
            Ok::<_, Error>(self.gauges_of(name, by).await.inspect_err(log_failure).ok())
        };
        let gauges = read_concurrently(names.map(read).collect()).await?;
        Ok(gauges.into_iter().flatten().collect())
    }

    async fn gauges_of(&self, environment: String, limits_by: Deadline) -> Result<Gauges> {
        let all = self.config.revision(&environment).await?.all::<Limit>().await?;
        let mut limits = Vec::new();
        for limit in all.iter().filter(|limit| !limit.archived).take(MAX_LIMITS) {
            let Some(used) = limits_by.wait_for(self.ledger.fullest(&environment, limit)).await
            else {
                log_failure(&Error::unavailable("the limits took too long"));
                break;
            };
            let Ok(used) = used.inspect_err(log_failure) else { continue };
            let share = if limit.amount == 0 { 1.0 } else { used as f64 / limit.amount as f64 };
            limits.push((limit.name.clone(), share));
        }
        let (waiting, oldest) = self.approvals.count_pending(&environment).await?;
        let now = self.clock.now();
        let longest_wait = now.duration_since(oldest.unwrap_or(now)).try_into().unwrap_or_default();
        Ok(Gauges { environment, waiting, longest_wait, limits })
    }
}

fn log_failure(error: &Error) {
    tracing::warn!(cause = error.cause(), "some gauges could not be read");
}
