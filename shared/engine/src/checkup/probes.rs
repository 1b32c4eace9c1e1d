//! Probes: items that a worker answers, which shows that work reaches it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::id::CheckupId;

use super::{Check, Part, Status};
use crate::Result;
use crate::base::Base;
use crate::ports::{Condition, Index, Item, Key, Lane, Put, Range, Stamp, Write};
use crate::runtime::{Clock, Deadline};
use crate::storage::{Scheduler, Storage, layout, record};

/// How long a checkup's probes are answered and kept.
const RETENTION: SignedDuration = SignedDuration::from_mins(15);
/// The most probes that one sweep looks at, newest first.
const MAX_DUE: usize = 40;

/// A way by which work reaches a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Station {
    DispatchQueue,
    LongDispatchQueue,
    VerifyQueue,
    NotifyQueue,
    ChangesQueue,
    CallsSweep,
    EventsSweep,
    ChangesSweep,
    MembersSweep,
}

impl Station {
    /// Each station, with its name in a report and, if it is a queue, its lane.
    const ALL: [(Self, &str, Option<Lane>); 9] = [
        (Self::DispatchQueue, "dispatch", Some(Lane::Dispatch)),
        (Self::LongDispatchQueue, "long-dispatch", Some(Lane::LongDispatch)),
        (Self::VerifyQueue, "verify", Some(Lane::Verify)),
        (Self::NotifyQueue, "notify", Some(Lane::Notify)),
        (Self::ChangesQueue, "changes", Some(Lane::Changes)),
        (Self::CallsSweep, "calls", None),
        (Self::EventsSweep, "events", None),
        (Self::ChangesSweep, "changes", None),
        (Self::MembersSweep, "members", None),
    ];
    /// The queues that whoever starts a checkup sends to.
    pub const FIRST: [Self; 3] = [Self::DispatchQueue, Self::NotifyQueue, Self::ChangesQueue];
    /// The queues that only the functions for calls may send to, so that `dispatch` does.
    pub const RELAYED: [Self; 2] = [Self::LongDispatchQueue, Self::VerifyQueue];

    /// A check of this station.
    pub fn check(self, status: Status, detail: impl std::fmt::Display) -> Check {
        let (_, name, lane) = Self::ALL[self as usize];
        lane.map_or(Part::Sweep, |_| Part::Queue).check(name, status, detail)
    }

    /// What it means that its probe has not been answered.
    pub fn silence(self) -> &'static str {
        match self.lane() {
            _ if Self::RELAYED.contains(&self) => {
                "no worker has taken a message, which the dispatch worker should have sent to this queue"
            }
            Some(_) => "no worker has taken a message",
            None => "it has not run",
        }
    }

    fn lane(self) -> Option<Lane> {
        Self::ALL[self as usize].2
    }

    fn key(self, partition: &str) -> Key {
        Key::new(partition, format!("{self:?}"))
    }
}

/// One station's probe.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Probe {
    pub station: Station,
    pub sent_at: Timestamp,
    pub answer: Option<Answer>,
    #[serde(skip)]
    stored: Option<(Key, Stamp)>,
}

/// What a worker found, and its clock's time.
#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    pub at: Timestamp,
    pub checks: Vec<Check>,
}

impl Probe {
    fn decode(item: &Item) -> Result<Self> {
        Ok(Self { stored: Some((item.key.clone(), item.stamp)), ..record::decode(item)? })
    }

    fn write(&self, key: Key, condition: Condition) -> Write {
        let awaits_sweep = self.answer.is_none() && self.station.lane().is_none();
        Write::Put(Put {
            entries: Vec::from_iter(
                awaits_sweep.then(|| layout::due_probe_entry(&key, self.sent_at)),
            ),
            expires_at: Some(self.sent_at + RETENTION),
            ..record::put(key, self, condition)
        })
    }
}

/// Stores, sends and answers probes.
pub(crate) struct Probes {
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

impl Probes {
    pub fn new(base: &Base) -> Self {
        let Base { storage, scheduler, clock, .. } = base.clone();
        Self { storage, scheduler, clock }
    }

    /// Stores a probe for each station.
    pub async fn place(&self, id: CheckupId, by: Deadline) -> Result<()> {
        let (partition, sent_at) = (layout::probes(id), self.clock.now());
        let writes = Station::ALL.map(|(station, ..)| {
            let probe = Probe { station, sent_at, answer: None, stored: None };
            probe.write(station.key(&partition), Condition::Absent)
        });
        self.storage.commit(writes.into(), by).await?.or_done_elsewhere();
        Ok(())
    }

    /// Sends the probes in `partition` to these queues. One that cannot be sent is answered with the cause.
    pub async fn send(&self, partition: &str, queues: &[Station]) -> Result<()> {
        for (station, lane) in queues.iter().filter_map(|it| Some((*it, it.lane()?))) {
            let key = station.key(partition);
            if let Err(error) = self.scheduler.try_enqueue(lane, key.clone()).await
                && let Some(probe) = self.load_unanswered(&key).await?
            {
                self.answer(probe, vec![station.check(Status::Failed, error.cause())]).await?;
            }
        }
        Ok(())
    }

    /// Reads a checkup's probes, in the order of their stations.
    pub async fn all(&self, id: CheckupId) -> Result<Vec<Probe>> {
        let mut all = self.storage.scan(Range::first(layout::probes(id), 0), Probe::decode).await?;
        all.sort_by_key(|probe| probe.station as usize);
        Ok(all)
    }

    /// Reads a probe, if it still waits for its answer.
    pub async fn load_unanswered(&self, key: &Key) -> Result<Option<Probe>> {
        let probe = self.storage.get(key).await?.as_ref().map(Probe::decode).transpose()?;
        Ok(probe.filter(|probe| probe.answer.is_none()))
    }

    /// Finds the probes that wait for any of these sweeps.
    pub async fn awaiting(&self, sweeps: &[Station]) -> Result<Vec<Key>> {
        let after = Some(layout::due_time(self.clock.now() - RETENTION));
        let recent = Range { after, descending: true, ..Range::first(layout::DUE_PROBES, MAX_DUE) };
        let keys = self.storage.index(Index::Due, &recent).await?.into_iter().map(|it| it.key);
        Ok(keys.filter(|key| sweeps.iter().any(|it| it.key(&key.partition) == *key)).collect())
    }

    /// Records what was found, unless the probe has been answered meanwhile.
    pub async fn answer(&self, mut probe: Probe, checks: Vec<Check>) -> Result<()> {
        let Some((key, stamp)) = probe.stored.take() else { return Ok(()) };
        probe.answer = Some(Answer { at: self.clock.now(), checks });
        let write = probe.write(key, Condition::Stamped(stamp));
        self.storage.commit(vec![write], Deadline::start()).await?.or_done_elsewhere();
        Ok(())
    }
}
