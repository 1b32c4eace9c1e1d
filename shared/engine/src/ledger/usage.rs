//! How full a limit is. The count is exact; its split comes from the index of open calls, which may lag.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use writ_domain::id::LimitId;
use writ_domain::impact::MONEY;
use writ_domain::invocation::{Invocation, Outcome, Status};
use writ_domain::limit::{Limit, NewLimit, Window};

use super::counts::Ranking;
use super::{Bucket, Ledger};
use crate::Result;
use crate::config::Revision;
use crate::ports::{Index, Item};
use crate::storage::layout::Sharded;
use crate::storage::{PageRequest, Source, read_concurrently, record};

/// The most counters that are searched for a limit's fullest count, so that lists of limits stay quick.
const MAX_SEARCHED_COUNTERS: usize = 10_000;
/// The holds of open calls past the newest this many are shown as consumed.
const MAX_OPEN_CALLS: usize = 2_000;

/// A limit, and how full it is.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub id: LimitId,
    #[serde(flatten)]
    pub terms: NewLimit,
    /// The unit again, for money.
    pub currency: Option<String>,
    /// The amount again.
    pub limit: u64,
    /// The agent or end user whose figures these are: the one asked for, or else the fullest.
    pub bucket: Option<String>,
    /// The value of `per` whose figures these are: the one asked for, or else the fullest.
    pub value: Option<Value>,
    /// Whether the limit has so many counts that these are the fullest of only some.
    pub partial: bool,
    pub consumed: u64,
    /// Held by calls that are being sent.
    pub reserved: u64,
    /// Held by `unknown` calls.
    pub unknown_exposure: u64,
    pub available: u64,
    pub current_period: Window,
    /// When all its room is back.
    pub resets_at: Option<Timestamp>,
    pub archived: bool,
}

/// What open calls hold of one count.
#[derive(Clone, Copy, Default)]
struct OpenHolds {
    reserved: u64,
    unknown: u64,
}

/// The part of a call's item that says which holds it has.
#[derive(Deserialize)]
struct StoredCall {
    record: Invocation,
}

impl Ledger {
    /// Reads how full each of these limits is.
    #[crate::boxed]
    pub(crate) async fn usage(
        &self,
        revision: &Revision,
        limits: Vec<Limit>,
        bucket: &Bucket,
    ) -> Result<Vec<Usage>> {
        if limits.is_empty() {
            return Ok(Vec::new());
        }
        let open = &self.open_holds(&revision.environment).await?;
        let read = |limit: Limit| async move {
            let now = self.clock.now();
            let Ranking { mut counts, is_partial, .. } = self
                .rank(&revision.environment, &limit, bucket, MAX_SEARCHED_COUNTERS, now)
                .await?;
            counts.truncate(1);
            self.read_labels(&revision.environment, &limit, &mut counts).await?;
            let (key, tally) = counts.into_iter().next().unwrap_or_default();
            let (used, resets_at) = (tally.used(now), limit.resets_at(&tally, now));
            let OpenHolds { reserved, unknown } =
                open.get(&(limit.id, key.bucket(&limit))).copied().unwrap_or_default();
            let Limit { id, name, dimension, unit, span, amount, action, scope, per, archived } =
                limit;
            let action_name = revision.action_name(action).await?;
            Ok(Usage {
                id,
                currency: (dimension == MONEY).then(|| unit.clone()),
                terms: NewLimit { name, dimension, unit, span, amount, action_name, scope, per },
                limit: amount,
                bucket: key.owner,
                value: key.value,
                partial: is_partial,
                consumed: used.saturating_sub(reserved).saturating_sub(unknown),
                reserved,
                unknown_exposure: unknown,
                available: amount.saturating_sub(used),
                current_period: span.current(now),
                resets_at,
                archived,
            })
        };
        read_concurrently(limits.into_iter().map(read).collect()).await
    }

    /// Reads how much the fullest count of a limit holds.
    pub(crate) async fn fullest(&self, environment: &str, limit: &Limit) -> Result<u64> {
        let (any, now) = (Bucket::default(), self.clock.now());
        let ranking = self.rank(environment, limit, &any, MAX_SEARCHED_COUNTERS, now).await?;
        Ok(ranking.counts.first().map_or(0, |(_, tally)| tally.used(now)))
    }

    /// Reads what open calls hold, by limit and bucket.
    async fn open_holds(&self, environment: &str) -> Result<HashMap<(LimitId, String), OpenHolds>> {
        let lists = [Status::Running, Status::Unknown]
            .map(|status| Sharded::by_status(environment, status));
        let partitions = lists.iter().flat_map(|list| list.partitions(self.storage.shards()));
        let source = Source::new(Some(Index::Status), partitions);
        // Holds are keyed by their limit's id, so other environments' running calls match no limit
        // here. The holds of a damaged call are shown as consumed.
        let keep = |item: &Item| Ok(record::decode::<StoredCall>(item).ok());
        let page = self.storage.page(source, &PageRequest::first(MAX_OPEN_CALLS), keep).await?;
        let (mut open, now) = (HashMap::<_, OpenHolds>::new(), self.clock.now());
        for (_, StoredCall { record }) in page.items {
            for hold in record.holds().iter().filter(|hold| hold.is_live(now)) {
                let sums =
                    open.entry((hold.counter.limit, hold.counter.bucket.clone())).or_default();
                match record.state().outcome() {
                    Outcome::Pending => sums.reserved += hold.amount,
                    Outcome::Unknown => sums.unknown += hold.amount,
                    _ => {}
                }
            }
        }
        Ok(open)
    }
}
