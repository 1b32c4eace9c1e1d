//! The store as a process meets it: slow, lagging and not always answering.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::sleep;
use writ_domain::invocation::Invocation;
use writ_engine::ports::*;

use super::process::Process;
use super::sabotage::CONNECTIONS;
use super::world::World;
use super::{Fault, Sabotage};
use writ_engine::testing::MemoryStore;

#[derive(Default)]
pub struct Table {
    pub truth: MemoryStore,
    /// The call records that have been stored, by their sort keys.
    calls: Mutex<BTreeMap<String, StoredCall>>,
    /// The ids of the events that have been stored.
    pub events: Mutex<BTreeSet<String>>,
    /// Serves the indexes. It takes the same commits in the same order, each when its time comes.
    replica: MemoryStore,
    replication: Mutex<VecDeque<(Duration, Commit)>>,
    /// The keys of the commits in flight.
    locked: Mutex<BTreeSet<Key>>,
    down_until: Mutex<Duration>,
    /// Takes no commit once a call has been made.
    outdated: MemoryStore,
}

/// Where a call's record is, and when it was first and last written.
#[derive(Clone)]
pub struct StoredCall {
    key: Key,
    pub first: Duration,
    pub last: Duration,
}

impl Table {
    /// The record of the call with this id, if one has been stored.
    pub fn call(&self, id: &str) -> Option<StoredCall> {
        self.calls.lock().get(id.trim_start_matches("inv_")).cloned()
    }

    /// The `runId` that a stored call was made with.
    pub fn run_id(&self, id: &str) -> String {
        let item = self.call(id).and_then(|call| self.truth.item(&call.key)).expect("a record");
        let mut stored: Value = serde_json::from_str(&item.body).unwrap();
        let record: Invocation = serde_json::from_value(stored["data"]["record"].take()).unwrap();
        record.links.run_id.unwrap()
    }

    /// When the last outage ends.
    pub fn down_until(&self) -> Duration {
        *self.down_until.lock()
    }

    /// Notes the calls and events of a commit that has been applied.
    fn note(&self, commit: &Commit, now: Duration) {
        for key in commit.writes.iter().map(Write::key) {
            if key.partition.starts_with("call#") {
                let new = || StoredCall { key: key.clone(), first: now, last: now };
                self.calls.lock().entry(key.sort.clone()).or_insert_with(new).last = now;
            } else if key.partition.starts_with("evt#") {
                self.events.lock().insert(format!("evt_{}", key.sort));
            }
        }
    }
}

impl World {
    fn apply(&self, commit: &Commit) -> Result<(), CommitError> {
        self.table.truth.apply(commit)?;
        self.table.note(commit, self.now());
        let lag = if self.strikes(Fault::IndexLag) { self.jitter(60_000) } else { Duration::ZERO };
        self.table.replication.lock().push_back((self.now() + lag, commit.clone()));
        let is_read = matches!(self.plan.sabotage, Some(Sabotage::Dispatch | Sabotage::Grant));
        if is_read && !self.has_calls() {
            self.table.outdated.apply(commit)?;
        }
        Ok(())
    }

    fn store_refuses(&self) -> bool {
        let mut down_until = self.table.down_until.lock();
        if self.now() >= *down_until && self.strikes(Fault::Outage) {
            *down_until = self.now() + self.between(0..40_000);
        }
        self.now() < *down_until || self.strikes(Fault::Throttle)
    }

    /// Holds the commit's keys for as long as it takes, and is cancelled if another holds one.
    pub async fn transact(&self, commit: &Commit) -> Result<(), CommitError> {
        let keys = || commit.writes.iter().map(Write::key);
        let overlaps = keys().any(|key| self.table.locked.lock().contains(key));
        let (least, most) = self.profile.commit_millis;
        let latency = sleep(self.between(least..most + 1));
        if overlaps && self.strikes(Fault::Conflict) {
            latency.await;
            return Err(CommitError::Conflict);
        }
        self.table.locked.lock().extend(keys().cloned());
        latency.await;
        for key in keys() {
            self.table.locked.lock().remove(key);
        }
        self.apply(commit)
    }
}

impl Process {
    async fn read<T>(
        &self,
        work: impl Future<Output = Result<T, Unavailable>>,
    ) -> Result<T, Unavailable> {
        self.round_trip(async {
            if self.world.store_refuses() {
                Err(Unavailable("throttled".into()))
            } else {
                work.await
            }
        })
        .await
    }

    fn source(&self, partition: &str) -> &MemoryStore {
        let sabotage = self.world.plan.sabotage;
        if sabotage.is_some_and(|it| it.is_outdated(partition, self.is_worker)) {
            &self.world.table.outdated
        } else {
            &self.world.table.truth
        }
    }

    /// The serial of the call whose first attempt a commit records, and when this process began it.
    fn claim_in(&self, commit: &Commit) -> Option<(String, Duration)> {
        let Some(Write::Put(put)) = commit.writes.first() else { return None };
        let item: serde_json::Value = serde_json::from_str(&put.body).ok()?;
        let started = item["data"]["record"]["attempts"][0]["startedAt"].as_str()?.parse().ok()?;
        Some((put.key.sort.clone(), *self.readings.lock().get(&started)?))
    }
}

#[async_trait]
impl Store for Process {
    async fn get(&self, key: &Key) -> Result<Option<Item>, Unavailable> {
        let is_mixed_up =
            self.world.plan.sabotage == Some(Sabotage::Owner) && key.partition == CONNECTIONS;
        if is_mixed_up && self.world.has_calls() {
            return Ok(self.range(&Range::first(CONNECTIONS, 1)).await?.pop());
        }
        self.read(self.source(&key.partition).get(key)).await
    }

    async fn range(&self, range: &Range) -> Result<Vec<Item>, Unavailable> {
        self.read(self.source(&range.partition).range(range)).await
    }

    async fn index(&self, index: Index, range: &Range) -> Result<Vec<IndexEntry>, Unavailable> {
        let Table { replica, replication, .. } = &self.world.table;
        while let Some((_, commit)) =
            replication.lock().pop_front_if(|(at, _)| *at <= self.world.now())
        {
            replica.apply(&commit).unwrap();
        }
        self.read(replica.index(index, range)).await
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        let (world, mut commit) = (self.world.clone(), commit.clone());
        if let Some(sabotage) = world.plan.sabotage {
            sabotage.bend(&mut commit);
        }
        for write in commit.writes.iter() {
            if let Write::Put(put) = write {
                world.watch_for_secrets("the store", &put.body);
            }
        }
        if !self.is_worker {
            world.history.lock().last_api_commit = world.now();
        }
        let unanswered = || Err(CommitError::Indeterminate("timed out".into()));
        let (name, claim) = (self.name.clone(), self.claim_in(&commit));
        self.round_trip(async move {
            if world.store_refuses() {
                return Err(CommitError::Conflict);
            }
            if world.strikes(Fault::CommitLost) {
                return unanswered();
            }
            let late = world.strikes(Fault::CommitLate).then(|| world.jitter(20_000));
            let answered = late.is_none() && !world.strikes(Fault::CommitUnanswered);
            // A task of its own, since a commit that has left goes on though its caller stops waiting.
            let landing = tokio::spawn(async move {
                if let Some(late) = late {
                    sleep(late).await;
                }
                let result = world.transact(&commit).await;
                if let (Ok(()), Some((serial, at))) = (&result, claim) {
                    world.history.lock().claims.entry(serial).or_insert(at);
                }
                world.trace(|| format!("{name} commits {:?}: {result:?}", commit.writes));
                result
            });
            match late {
                Some(_) => unanswered(),
                None => {
                    Some(landing.await.unwrap()).filter(|_| answered).unwrap_or_else(unanswered)
                }
            }
        })
        .await
    }

    async fn identity(&self) -> Result<String, Unavailable> {
        self.world.table.truth.identity().await
    }

    fn shards(&self) -> u8 {
        self.world.table.truth.shards()
    }
}
