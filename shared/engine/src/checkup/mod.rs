//! Checkups of a live deployment, which change no configuration.
//!
//! No one process may reach every part, so a checkup stores a probe for each queue and each sweep. The
//! worker that a probe reaches checks what it alone can, and writes that into the probe.

mod check;
mod probes;
mod vault;

use std::sync::Arc;
use std::time::Duration;

pub use check::{Check, Part, Status};
use jiff::{SignedDuration, Timestamp};
pub(crate) use probes::{Probe, Probes, Station};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;
pub(crate) use vault::VaultChecks;
use writ_domain::id::CheckupId;
use writ_domain::limit::MAX_CLOCK_SKEW;

use crate::base::Base;
use crate::identity::Root;
use crate::ports::SystemKey;
use crate::runtime::Clock;
use crate::storage::{Lineage, layout};
use crate::{Error, Result, Settings};

/// How long a write is retried, so that a store which takes none is reported within the request.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

/// What a checkup has found so far.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checkup {
    pub id: CheckupId,
    /// The time by the clock of the process that answered.
    pub now: Timestamp,
    /// The address that the deployment takes for its own, which only a client can try.
    #[schema(value_type = Option<String>)]
    pub public_url: Option<Url>,
    pub checks: Vec<Check>,
}

/// Starts checkups, and reports on them.
pub struct Checkups {
    probes: Probes,
    vault: VaultChecks,
    lineage: Arc<Lineage>,
    settings: Arc<Settings>,
    clock: Arc<Clock>,
}

impl Checkups {
    pub(crate) fn new(base: &Base) -> Self {
        let Base { lineage, settings, clock, .. } = base.clone();
        Self { probes: Probes::new(base), vault: VaultChecks::new(base), lineage, settings, clock }
    }

    /// Checks what this process can, and sends the probes. A part that fails is a finding, and no error.
    #[crate::boxed]
    pub async fn start(&self, root: &Root) -> Checkup {
        let id = self.clock.new_id();
        let probing = async {
            self.probes.place(id, root.deadline.within(STORE_TIMEOUT)).await?;
            self.probes.send(&layout::probes(id), &Station::FIRST).await?;
            self.probes.all(id).await
        };
        let probes = probing.await;
        let mut checks = vec![
            Part::Store.tried("items", &probes, "they can be written and read"),
            self.check_lineage().await,
            self.vault.key(SystemKey::Session).await,
        ];
        let found = self.report(id, &probes.unwrap_or_default());
        checks.extend(found.checks);
        Checkup { checks, ..found }
    }

    /// Reads what the workers have found. The checks that a checkup began with are not repeated.
    #[crate::boxed]
    pub async fn get(&self, _: &Root, id: &str) -> Result<Checkup> {
        let missing = || Error::NotFound(format!("There is no checkup \"{id:.128}\"."));
        let id = id.parse().map_err(|_| missing())?;
        let probes = self.probes.all(id).await?;
        if probes.is_empty() { Err(missing()) } else { Ok(self.report(id, &probes)) }
    }

    async fn check_lineage(&self) -> Check {
        match self.lineage.load().await {
            Ok(lineage) if lineage.is_held() => {
                let detail = "it is a copy, whose waiting calls are held until it is recovered";
                Part::Store.check("identity", Status::Failed, detail)
            }
            read => Part::Store.tried("identity", &read, "it is not a copy that awaits recovery"),
        }
    }

    fn report(&self, id: CheckupId, probes: &[Probe]) -> Checkup {
        let (now, mut checks) = (self.clock.now(), Vec::new());
        for Probe { station, answer, .. } in probes {
            match answer {
                Some(answer) => checks.extend_from_slice(&answer.checks),
                None => checks.push(station.check(Status::Pending, station.silence())),
            }
        }
        checks.extend(check_clocks(probes, now));
        Checkup { id, now, public_url: self.settings.public_url.clone(), checks }
    }
}

/// Holds the workers' clocks against this one: each answered after its probe was sent, and before `now`.
fn check_clocks(probes: &[Probe], now: Timestamp) -> Option<Check> {
    let offset = |probe: &Probe| {
        let at = probe.answer.as_ref()?.at;
        Some(probe.sent_at.duration_since(at).max(at.duration_since(now)))
    };
    let (worst, allowed): (SignedDuration, _) =
        (probes.iter().filter_map(offset).max()?, MAX_CLOCK_SKEW.as_secs());
    Some(match worst > MAX_CLOCK_SKEW {
        true => {
            let detail = format!(
                "two processes' clocks are at least {} s apart, and limits are exact only within {allowed} s",
                worst.as_secs()
            );
            Part::Clock.check("processes", Status::Failed, detail)
        }
        false => Part::Clock.check("processes", Status::Ok, "their clocks agree"),
    })
}
