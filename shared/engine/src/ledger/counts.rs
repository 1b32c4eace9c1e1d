//! A limit's counts side by side, for operators. Only here is a `per` value shown.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use writ_domain::fields::Fields;
use writ_domain::limit::{CountKey, Flow, Limit, LimitScope, Span, Tally};
use writ_domain::{access, rule};

use super::Ledger;
use crate::ports::Range;
use crate::storage::layout;
use crate::{Error, Result};

/// The most counters that are read to rank a limit's counts, which takes seconds.
pub(super) const MAX_RANKED_COUNTERS: usize = 200_000;
/// A search reads one split count whole for each this many counters that it may read.
const COUNTERS_PER_SPLIT_COUNT: usize = 100;
/// The most split counts that a search reads at once. Each is itself many reads at once.
const MAX_CONCURRENT_SPLIT_COUNTS: usize = 8;

/// Which counts of a limit are asked about. A part that the limit does not count by is ignored.
#[derive(Clone, Debug, Default, IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
pub struct Bucket {
    pub principal: Option<String>,
    pub end_user_id: Option<String>,
    /// A value of the limit's `per`.
    pub value: Option<String>,
}

impl Bucket {
    /// Reads the bucket from a query.
    pub fn read(fields: &mut Fields) -> Self {
        Self {
            principal: fields.optional("principal", access::principal()),
            end_user_id: fields.optional("endUserId", access::end_user()),
            value: fields.optional("value", rule::string),
        }
    }

    fn owner(&self, limit: &Limit) -> Option<&str> {
        match limit.scope {
            LimitScope::Environment => None,
            LimitScope::Agent => self.principal.as_deref(),
            LimitScope::EndUser => self.end_user_id.as_deref(),
        }
    }

    /// The keys that it may mean, unless it leaves the value open.
    fn keys(&self, limit: &Limit) -> Option<Vec<CountKey>> {
        let key = |value| CountKey::new(self.owner(limit), value);
        let Some(per) = &limit.per else { return Some(vec![key(None)]) };
        Some(per.values_meant_by(self.value.as_ref()?).into_iter().map(Some).map(key).collect())
    }
}

/// One of a limit's counts.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    /// The agent or end user, if the limit's scope has one.
    pub bucket: Option<String>,
    /// The value of the limit's `per`, as it is compared. A long one is cut short, and ends in `…`. It is masked as its last call was, and null once that call is erased.
    pub value: Option<Value>,
    pub dimension: String,
    pub unit: String,
    /// Taken by calls that happened, may have, or are being sent.
    pub used: u64,
    pub available: u64,
    /// When all its room is back.
    pub resets_at: Option<Timestamp>,
}

/// Counts as they were read, fullest first.
pub(super) struct Ranking {
    pub counts: Vec<(CountKey, Tally)>,
    /// Whether the limit has more counters, or more split counts, than were read.
    pub is_partial: bool,
    /// How many counters were searched. A rolling count has one for each of its slots.
    pub searched: usize,
}

impl Ledger {
    /// Reads the counts of a limit that hold anything, fullest first.
    #[crate::boxed]
    pub(crate) async fn counts(
        &self,
        environment: &str,
        limit: &Limit,
        bucket: &Bucket,
    ) -> Result<Vec<Count>> {
        let now = self.clock.now();
        let mut ranking = self.rank(environment, limit, bucket, MAX_RANKED_COUNTERS, now).await?;
        if ranking.is_partial {
            return Err(Error::Conflict(format!(
                "The limit \"{}\" has too many counts to rank. Ask for one, by its value and its agent or end user.",
                limit.name
            )));
        }
        self.read_labels(environment, limit, &mut ranking.counts).await?;
        let count = |(key, tally): (CountKey, Tally)| Count {
            bucket: key.owner,
            value: key.value,
            dimension: limit.dimension.clone(),
            unit: limit.unit.clone(),
            used: tally.used(now),
            available: limit.amount.saturating_sub(tally.used(now)),
            resets_at: limit.resets_at(&tally, now),
        };
        Ok(ranking.counts.into_iter().map(count).filter(|count| count.used > 0).collect())
    }

    /// Reads the counts that `bucket` names, or else searches about `max` counters for those it fits.
    pub(super) async fn rank(
        &self,
        environment: &str,
        limit: &Limit,
        bucket: &Bucket,
        max: usize,
        now: Timestamp,
    ) -> Result<Ranking> {
        let (owner, mut keys) = (bucket.owner(limit), bucket.keys(limit));
        for key in keys.iter_mut().flatten().filter(|key| key.value.is_some()) {
            *key = std::mem::take(key).keyed(self.keys.digests().await?);
        }
        let mut ranking = Ranking { counts: Vec::new(), is_partial: false, searched: 0 };
        match keys {
            Some(keys) if owner.is_some() || limit.scope == LimitScope::Environment => {
                for key in keys {
                    let tally = self.tally(environment, limit, &key, now).await?;
                    ranking.counts.push((key, tally));
                }
            }
            keys => {
                let counter = limit.counter(&CountKey::default(), now);
                let all = Range::first(layout::counter(environment, &counter).partition, 0);
                let items = self
                    .storage
                    .scan_up_to(max, all, |item| Ok((item.key.sort.clone(), item.count)))
                    .await?;
                ranking.is_partial = items.len() > max;
                ranking.searched = items.len();
                let is_wanted = |(key, _): &(CountKey, Tally)| {
                    (owner.is_none() || key.owner.as_deref() == owner)
                        && keys
                            .as_ref()
                            .is_none_or(|keys| keys.iter().any(|it| it.has_value_of(key)))
                };
                let found = tallies(limit, counter.until, items).into_iter().filter_map(
                    |(bucket, tally)| Some((CountKey::from_bucket(limit, &bucket)?, tally)),
                );
                ranking.counts.extend(found.filter(is_wanted));
                // The counters of a split count take in its loans, so it is read again, whole.
                let moves = Range::first(layout::moves(environment, &counter).partition, 0);
                let split = self.storage.scan(moves, |item| Ok(item.key.sort.clone())).await?;
                let split = BTreeSet::from_iter(split);
                let (mut lent, plain): (Vec<_>, Vec<_>) = std::mem::take(&mut ranking.counts)
                    .into_iter()
                    .partition(|(key, _)| split.contains(&key.bucket(limit)));
                let most = max / COUNTERS_PER_SPLIT_COUNT;
                ranking.is_partial |= lent.len() > most;
                lent.sort_by_cached_key(|(_, tally)| Reverse(tally.used(now)));
                lent.truncate(most);
                ranking.counts = plain;
                ranking.counts.extend(self.read_whole(environment, limit, lent, now).await?);
            }
        }
        ranking.counts.sort_by_cached_key(|(_, tally)| Reverse(tally.used(now)));
        Ok(ranking)
    }

    /// Reads split counts again with their shares, a few at a time.
    async fn read_whole(
        &self,
        environment: &str,
        limit: &Limit,
        counts: Vec<(CountKey, Tally)>,
        now: Timestamp,
    ) -> Result<Vec<(CountKey, Tally)>> {
        let mut reads = Vec::new();
        for (key, _) in counts {
            reads.push(async move {
                let tally = self.tally(environment, limit, &key, now).await?;
                Ok::<_, Error>((key, tally))
            });
        }
        stream::iter(reads).buffered(MAX_CONCURRENT_SPLIT_COUNTS).try_collect().await
    }
}

/// Adds up the sort keys and counts of one period or epoch, by bucket.
pub(super) fn tallies(
    limit: &Limit,
    until: Option<Timestamp>,
    items: impl IntoIterator<Item = (String, u64)>,
) -> BTreeMap<String, Tally> {
    let mut tallies = BTreeMap::<String, Tally>::new();
    for (sort, count) in items {
        let (bucket, frees_at, flow) = match (limit.span, layout::parse_slot(&sort)) {
            (Span::Calendar(_), _) => (sort.as_str(), until, Flow::Taken),
            (Span::Rolling(_), Some((bucket, frees_at, flow))) => (bucket, Some(frees_at), flow),
            // An epoch's total, which its slots add up to.
            (Span::Rolling(_), None) => continue,
        };
        tallies.entry(bucket.to_owned()).or_default().enter(frees_at, flow, count);
    }
    tallies
}
