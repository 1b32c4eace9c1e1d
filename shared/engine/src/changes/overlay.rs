//! Publishing a change that is too large for one commit.
//!
//! Its settings and audit entries are first staged as an overlay, which no head names and so no
//! reader sees. One commit then has the head name it. After that its items are moved into place, a
//! commit at a time, and the head lets go of it. Every one of those commits is on condition of the
//! overlay's [`Progress`], so any process can go on from where another stopped, and none can write late.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::audit::AuditEvent;
use writ_domain::digest::Digest;
use writ_domain::id::ChangeId;

use super::chain::{Signature, Tip};
use super::draft::Contents;
use super::moves::{CommitRoom, moves};
use crate::base::Base;
use crate::config::{Config, Head, SettingWrite};
use crate::ports::{Condition, Item, Key, Lane, Put, Range, Stamp, Write};
use crate::runtime::{Clock, Deadline};
use crate::storage::{Scheduler, Storage, layout, record};
use crate::{Error, Result};

/// Kept back from a request's time, to publish or to record that a worker must go on.
const FINISHING_TIME: Duration = Duration::from_secs(5);
/// How long an overlay that is not published may lie untouched before it is cleared away.
const STAGING_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);
/// Stands for a kind among an overlay's settings.
const AUDIT: &str = "audit";
const MAX_READ_AT_ONCE: usize = 45;

/// How far an overlay has come.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Progress {
    /// So many of the items that have this digest are written. With none, what is there must go.
    Staging {
        digest: Option<Digest>,
        written: usize,
        until: Timestamp,
    },
    /// `tip` is the last of its audit entries that is in place.
    Published {
        revision: u64,
        signature: Signature,
        tip: Tip,
    },
    Finished,
}

/// Stages overlays, and moves them into place.
pub(crate) struct Overlays {
    storage: Arc<Storage>,
    config: Arc<Config>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

/// One overlay, with its progress as it was last read or written.
pub(super) struct Overlay<'a> {
    all: &'a Overlays,
    environment: &'a str,
    change: ChangeId,
    state: Option<(Progress, Stamp)>,
    by: Deadline,
}

impl Overlays {
    pub fn new(base: &Base) -> Self {
        let Base { storage, config, scheduler, clock, .. } = base.clone();
        Self { storage, config, scheduler, clock }
    }

    /// Reads the progress of a change's overlay, for work that must be over `by` then.
    pub(super) async fn open<'a>(
        &'a self,
        environment: &'a str,
        change: ChangeId,
        by: Deadline,
    ) -> Result<Overlay<'a>> {
        let state = self.storage.load(&layout::overlay_progress(environment, change)).await?;
        Ok(Overlay { all: self, environment, change, state, by })
    }

    /// Moves a published overlay into place, or clears away one that was given up. If the time runs
    /// out first, it asks a worker to go on, and gives false.
    #[crate::boxed]
    pub async fn settle(&self, environment: &str, change: ChangeId, by: Deadline) -> Result<bool> {
        let mut overlay = self.open(environment, change, by).await?;
        while overlay.settle_some().await? {
            if by.left() < FINISHING_TIME {
                let key = layout::overlay_progress(environment, change);
                self.scheduler.enqueue(Lane::Changes, key, self.clock.now()).await;
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Overlay<'_> {
    /// Writes all of a change but its first audit entry. False if the time ran out first.
    pub async fn stage(&mut self, contents: &Contents) -> Result<bool> {
        let items = self.items_of(contents);
        let digest = Some(Digest::of_parts(items.iter().map(|put| &put.body)));
        loop {
            let until = self.all.clock.now() + STAGING_TIMEOUT;
            let staging = |digest, written| Progress::Staging { digest, written, until };
            let written = match self.state.as_ref().map(|(progress, _)| progress) {
                None => 0,
                Some(Progress::Staging { digest: its, written, .. }) if *its == digest => *written,
                Some(Progress::Staging { .. }) => {
                    let deletions = self.deletions().await?;
                    let next = staging(digest.clone().filter(|_| deletions.is_empty()), 0);
                    self.commit(next, deletions).await?;
                    continue;
                }
                Some(_) => {
                    return Err(Error::unavailable("another process has published a change"));
                }
            };
            let mut room = CommitRoom::default();
            let batch = items[written..].iter().take_while(|put| room.take(1, put.body.len()));
            let batch: Vec<_> = batch.cloned().map(Write::Put).collect();
            if batch.is_empty() {
                return Ok(true);
            }
            self.commit(staging(digest.clone(), written + batch.len()), batch).await?;
            if self.by.left() < FINISHING_TIME {
                return Ok(false);
            }
        }
    }

    /// The write for the commit that publishes it, as `revision`, with the first audit entry `tip`.
    pub fn publish(&self, revision: u64, signature: Signature, tip: Tip) -> Write {
        self.write(&Progress::Published { revision, signature, tip })
    }

    /// Takes one step towards leaving nothing of the overlay, and says whether there may be another.
    async fn settle_some(&mut self) -> Result<bool> {
        match self.state.clone().map(|(progress, _)| progress) {
            Some(Progress::Published { revision, signature, tip }) => {
                self.move_some(revision, signature, tip).await?;
            }
            Some(Progress::Staging { until, .. }) if until <= self.all.clock.now() => {
                let deletions = self.deletions().await?;

                if deletions.is_empty() {
                    let (key, condition) = (self.progress_key(), self.unchanged());
                    let gone = vec![Write::Delete { key, condition }];
                    return self.all.storage.commit(gone, self.by).await.map(|_| false);
                }
                self.commit(Progress::Staging { digest: None, written: 0, until }, deletions)
                    .await?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    async fn move_some(&mut self, revision: u64, signature: Signature, mut tip: Tip) -> Result<()> {
        let (environment, items) = (self.environment, self.first_items().await?);
        if items.is_empty() {
            let newest = self.all.config.revision(environment).await?;
            let is_named = newest.head.overlay.is_some_and(|its| its.change == self.change);
            let head = Head { overlay: None, ..newest.head.clone() };
            let release = is_named.then(|| head.write(environment, newest.stamp));
            return self.commit(Progress::Finished, release.into_iter().collect()).await;
        }
        let is_audit =
            |item: &&Item| item.key.sort.starts_with(&layout::name_in_overlay(AUDIT, ""));
        let settings = items.iter().filter(|item| !is_audit(item)).map(record::decode);
        let settings = settings.collect::<Result<Vec<SettingWrite>>>()?;
        let mut moved =
            moves(&self.all.storage, environment, revision, &settings).await?.into_iter();
        let (mut room, mut writes) = (CommitRoom::default(), Vec::new());
        for item in &items {
            let mut next = tip.clone();
            let mut its = match is_audit(&item) {
                true => {
                    vec![next.append(environment, &signature, record::decode::<AuditEvent>(item)?)]
                }
                false => moved.next().unwrap_or_default(),
            };
            its.push(delete(item));
            if !room.take_all(&its) {
                break;
            }
            writes.extend(its);
            tip = next;
        }
        self.commit(Progress::Published { revision, signature, tip }, writes).await
    }

    fn items_of(&self, contents: &Contents) -> Vec<Put> {
        let partition = layout::overlay(self.environment, self.change);
        let key =
            |kind: &str, name: &str| Key::new(&partition, layout::name_in_overlay(kind, name));
        let settings = contents.settings.values();
        let settings =
            settings.map(|its| record::put(key(&its.kind, &its.name), its, Condition::Always));
        let events = contents.events.iter().enumerate().skip(1).map(|(number, event)| {
            record::put(key(AUDIT, &format!("{number:06}")), event, Condition::Always)
        });
        settings.chain(events).collect()
    }

    async fn first_items(&self) -> Result<Vec<Item>> {
        let range = Range::first(layout::overlay(self.environment, self.change), MAX_READ_AT_ONCE);
        self.all.storage.range(&range).await
    }

    async fn deletions(&self) -> Result<Vec<Write>> {
        Ok(self.first_items().await?.iter().map(delete).collect())
    }

    /// Commits `writes` with the next progress. If another process came first, it reads theirs.
    async fn commit(&mut self, next: Progress, mut writes: Vec<Write>) -> Result<()> {
        let storage = &self.all.storage;
        writes.insert(0, self.write(&next));
        self.state = match storage.commit(writes, self.by).await?.stamp() {
            Some(stamp) => Some((next, stamp)),
            None => {
                storage.back_off(self.by).await?;
                storage.load(&self.progress_key()).await?
            }
        };
        Ok(())
    }

    fn write(&self, progress: &Progress) -> Write {
        let Overlays { storage, clock, .. } = self.all;
        let due = match progress {
            Progress::Staging { until, .. } => Some(*until),
            Progress::Published { .. } => Some(clock.now()),
            Progress::Finished => None,
        };
        let key = self.progress_key();
        let entry =
            due.map(|due| layout::due_change_entry(&key, self.change, due, storage.shards()));
        Write::Put(Put {
            entries: entry.into_iter().collect(),
            expires_at: due.is_none().then(|| storage.retained_until()),
            ..record::put(key, progress, self.unchanged())
        })
    }

    fn progress_key(&self) -> Key {
        layout::overlay_progress(self.environment, self.change)
    }

    fn unchanged(&self) -> Condition {
        record::unchanged(self.state.as_ref().map(|(_, stamp)| *stamp))
    }
}

fn delete(item: &Item) -> Write {
    Write::Delete { key: item.key.clone(), condition: Condition::Always }
}
