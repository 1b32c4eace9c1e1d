//! Keeping the values of a limit's `per` out of the keys of its counts.
//!
//! A count is stored under the keyed digest of its value. What operators see of the value is in a label
//! of its own, which is masked as the call is and erased with it. Format 1 had the value in the key, and
//! such a count is moved when it is next used.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;
use writ_domain::limit::{CountKey, Counter, Hold, Limit, Tally};

use super::Ledger;
use super::writes::{COUNTER_MARGIN, NO_CEILING, add, counters};
use crate::Result;
use crate::config::Revision;
use crate::ports::{Condition, Item, Key, MAX_WRITES, Put, Range, Write};
use crate::runtime::Deadline;
use crate::storage::{layout, record};

/// The write of a count's label, which lasts as long as the counters of `hold`.
pub(super) fn label(environment: &str, key: &CountKey, hold: &Hold) -> Option<Write> {
    let place = Key::new(layout::count_labels(environment, hold.counter.limit), key.keyed.clone()?);
    let end = hold.slot.map(|slot| slot.next_epoch_end).or(hold.counter.until);
    let expires_at = end.map(|end| end + COUNTER_MARGIN * 2);
    Some(Write::Put(Put {
        expires_at,
        ..record::put(place, key.value.as_ref()?, Condition::Always)
    }))
}

impl Ledger {
    /// Gives counts the values that their labels hold.
    pub(super) async fn read_labels(
        &self,
        environment: &str,
        limit: &Limit,
        counts: &mut [(CountKey, Tally)],
    ) -> Result<()> {
        let partition = layout::count_labels(environment, limit.id);
        let mut unnamed: HashMap<_, Vec<_>> = HashMap::new();
        for (key, _) in counts.iter_mut().filter(|(key, _)| key.value.is_none()) {
            if let Some(digest) = key.keyed.clone() {
                unnamed.entry(digest).or_default().push(key);
            }
        }
        let items = match (unnamed.keys().next(), unnamed.len()) {
            (None, _) => return Ok(()),
            (Some(only), 1) => Vec::from_iter(self.storage.get(&Key::new(partition, only)).await?),
            _ => self.storage.scan(Range::first(partition, 0), |item| Ok(item.clone())).await?,
        };
        for item in items {
            for key in unnamed.remove(&item.key.sort).into_iter().flatten() {
                key.value = Some(record::decode::<Value>(&item)?);
            }
        }
        Ok(())
    }

    /// Moves whatever format 1 counted under `key` in the window of `now`.
    pub(super) async fn move_unkeyed(
        &self,
        environment: &str,
        limit: &Limit,
        key: &CountKey,
        now: Timestamp,
    ) -> Result<()> {
        match &key.unkeyed {
            Some(old) => self.move_count(environment, &limit.hold(old, 0, now), limit, key).await,
            None => Ok(()),
        }
    }

    /// Has a call's holds name keyed counts only, and gives the keys of those counts' labels.
    #[crate::boxed]
    pub(crate) async fn key_holds(
        &self,
        revision: &Revision,
        holds: &mut [Hold],
    ) -> Result<Vec<Key>> {
        let (environment, limits) = (&revision.environment, revision.all::<Limit>().await?);
        let mut labels = Vec::new();
        for hold in holds {
            let Some(limit) = limits.iter().find(|limit| limit.id == hold.counter.limit) else {
                continue;
            };
            let Some(mut key) = CountKey::from_bucket(limit, &hold.counter.bucket) else {
                continue;
            };
            if key.value.is_some() {
                key = key.keyed(self.keys.digests().await?);
                self.move_count(environment, hold, limit, &key).await?;
                hold.counter.bucket = key.bucket(limit);
            }
            labels.extend(
                key.keyed.map(|it| Key::new(layout::count_labels(environment, limit.id), it)),
            );
        }
        Ok(labels)
    }

    /// Moves the counters that an unkeyed hold is on to the count of `key`.
    ///
    /// Nothing adds to them any more, and none can fall below zero. So an amount moves only once, however
    /// many try, and whoever uses the new count has first seen the old one empty.
    #[crate::boxed]
    async fn move_count(
        &self,
        environment: &str,
        old: &Hold,
        limit: &Limit,
        key: &CountKey,
    ) -> Result<()> {
        let (by, bucket) = (Deadline::start(), key.bucket(limit));
        let next = counters(old).nth(1);

        for counter in next.iter().chain([&old.counter]) {
            loop {
                let mut items = self.items_of(environment, counter, old.slot.is_some()).await?;
                items.truncate(MAX_WRITES / 2 - 1);
                let shift = |item: &Item| {
                    let sort = item.key.sort.replacen(&counter.bucket, &bucket, 1);
                    let (to, amount) =
                        (Key::new(&item.key.partition, sort), item.count.cast_signed());
                    [
                        add(item.key.clone(), counter, -amount, 0),
                        add(to, counter, amount, NO_CEILING),
                    ]
                };
                let mut writes: Vec<_> =
                    items.iter().filter(|it| it.count > 0).flat_map(shift).collect();
                match (items.is_empty(), writes.is_empty()) {
                    (true, _) => break,
                    (_, false) => writes.extend(label(environment, key, old)),
                    (_, true) => writes.extend(
                        items
                            .into_iter()
                            .map(|it| Write::Delete { key: it.key, condition: Condition::Always }),
                    ),
                }
                if !self.storage.commit(writes, by).await?.is_applied() {
                    self.storage.back_off(by).await?;
                }
            }
        }
        Ok(())
    }

    /// A counter's own item and, if it rolls, its slots.
    async fn items_of(
        &self,
        environment: &str,
        counter: &Counter,
        rolls: bool,
    ) -> Result<Vec<Item>> {
        let mut items =
            Vec::from_iter(self.storage.get(&layout::counter(environment, counter)).await?);
        if rolls {
            let slots = layout::slots(environment, counter);
            items.extend(self.storage.scan(slots, |item| Ok(item.clone())).await?);
        }
        Ok(items)
    }
}
