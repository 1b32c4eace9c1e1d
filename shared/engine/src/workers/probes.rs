//! Answering the probes of checkups.

use std::time::Duration;

use super::Workers;
use super::sweep::Swept;
use crate::Result;
use crate::checkup::{Check, Part, Station, Status};
use crate::ports::{Key, SystemKey};
use crate::sign_on::Confirmations;

/// The lateness of due work at which the alarms go off.
const MAX_LAG: Duration = Duration::from_mins(5);

impl Workers {
    /// Answers a probe that came by a queue. The worker of dispatch also checks what calls need of the
    /// vault, and sends the probes on to the other queues for calls.
    #[crate::boxed]
    pub(super) async fn answer_queued_probe(&self, key: &Key) -> Result<()> {
        let Some(probe) = self.probes.load_unanswered(key).await? else { return Ok(()) };
        let mut checks = vec![probe.station.check(Status::Ok, "a worker took a message")];
        if probe.station == Station::DispatchQueue {
            self.probes.send(&key.partition, &Station::RELAYED).await?;
            for key in [SystemKey::Signing, SystemKey::Sealing] {
                checks.push(self.vault_checks.key(key).await);
            }
            checks.push(self.vault_checks.secrets().await);
        }
        self.probes.answer(probe, checks).await
    }

    /// Answers the probes that wait for these sweeps, each with how its sweep went.
    pub(super) async fn answer_swept_probes(
        &self,
        sweeps: &[(Station, Option<&Result<Swept>>)],
    ) -> Result<()> {
        let ran = Vec::from_iter(sweeps.iter().filter_map(|(at, swept)| Some((*at, (*swept)?))));
        let stations = Vec::from_iter(ran.iter().map(|(station, _)| *station));
        for key in self.probes.awaiting(&stations).await? {
            let Some(probe) = self.probes.load_unanswered(&key).await? else { continue };
            let own = ran.iter().filter(|(station, _)| *station == probe.station);
            let mut checks = Vec::from_iter(own.map(|(station, swept)| judge(*station, swept)));
            if let (Station::MembersSweep, Some(members)) = (probe.station, &self.confirmations) {
                checks.extend(check_issuers(members).await);
            }
            self.probes.answer(probe, checks).await?;
        }
        Ok(())
    }
}

fn judge(station: Station, swept: &Result<Swept>) -> Check {
    match swept.as_ref().map(|swept| (swept.lag.max(swept.event_lag), swept.failed)) {
        Err(error) => station.check(Status::Failed, error.cause()),
        Ok((lag, _)) if lag > MAX_LAG => station
            .check(Status::Warning, format!("it ran, and found work {} s late", lag.as_secs())),
        Ok((_, 0)) => station.check(Status::Ok, "it ran"),
        Ok((_, failed)) => {
            station.check(Status::Warning, format!("it ran, but {failed} of its steps failed"))
        }
    }
}

async fn check_issuers(members: &Confirmations) -> Vec<Check> {
    match members.try_issuers().await {
        Ok(issuers) if !issuers.is_empty() => {
            let usable = "its metadata and keys can be read";
            issuers.iter().map(|(name, tried)| Part::SignOn.tried(name, tried, usable)).collect()
        }
        listed => vec![Part::SignOn.tried("issuers", &listed, "none is declared")],
    }
}
