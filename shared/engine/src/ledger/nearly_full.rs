//! Finding the counts that are nearly full, each once in a window.
//!
//! A claim adds to a counter without reading it, so no call knows how full it has made a limit. The
//! sweep looks instead, which costs calls nothing.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::digest::Digest;
use writ_domain::event::Event;
use writ_domain::limit::{Limit, Span};

use super::counts::{MAX_RANKED_COUNTERS, Ranking};
use super::{Bucket, Ledger};
use crate::Result;
use crate::ports::{Item, Key, Put, Range, Write};
use crate::storage::{layout, record};

const NEARLY_FULL_PERCENT: u128 = 80;
/// The most counts of one limit that one look gives. The fullest go first, and the rest wait for the next.
const MAX_FOUND: usize = 20;

/// Says that a count has been announced.
#[derive(Serialize, Deserialize)]
struct Announced {
    /// The limit's amount then. Under another, the count can come to be nearly full again.
    amount: u64,
    /// The end of the period, or one rolling window later.
    until: Option<Timestamp>,
}

/// What one look at a limit found.
pub(crate) struct NearlyFull {
    /// Each event, after the write that must be committed with it, and that only one commit can make.
    pub found: Vec<(Write, Event)>,
    /// How many counters were read.
    pub searched: usize,
}

impl Ledger {
    /// Finds the counts of a limit that are nearly full, and have not been announced in this window.
    pub(crate) async fn nearly_full(&self, environment: &str, limit: &Limit) -> Result<NearlyFull> {
        let (any, now) = (Bucket::default(), self.clock.now());
        let Ranking { mut counts, searched, .. } =
            self.rank(environment, limit, &any, MAX_RANKED_COUNTERS, now).await?;
        let mut found = Vec::new();
        counts.retain(|(_, tally)| is_nearly_full(tally.used(now), limit.amount));
        if counts.is_empty() {
            return Ok(NearlyFull { found, searched });
        }
        let partition = layout::announced_counts(environment, limit.id);
        let holds = |item: &Item| -> Result<bool> {
            let Announced { amount, until } = record::decode(item)?;
            Ok(amount == limit.amount && until.is_none_or(|end| now < end))
        };
        let standing = |item: &Item| Ok(holds(item)?.then(|| item.key.sort.clone()));
        let standing = self.storage.scan(Range::first(&partition, 0), standing).await?;
        let standing: HashSet<_> = standing.into_iter().flatten().collect();
        let until = match limit.span {
            Span::Calendar(period) => period.window(now).end,
            Span::Rolling(length) => Some(now + length.duration()),
        };
        let named = counts.into_iter().map(|count| (Digest::of(count.0.bucket(limit)), count));
        let new = named.filter(|(name, _)| !standing.contains(name.as_str()));
        for (name, (count, tally)) in new.take(MAX_FOUND) {
            let key = Key::new(&partition, name.as_str());
            let before = self.storage.get(&key).await?;
            if before.as_ref().map(holds).transpose()? == Some(true) {
                continue;
            }
            let announced = Announced { amount: limit.amount, until };
            let put = record::put(key, &announced, record::unchanged(before.map(|it| it.stamp)));
            // A process whose clock is behind must still find it.
            let expires_at = until.map(|end| end + SignedDuration::from_hours(1));
            let event = Event::of_count(limit, count.owner.as_deref(), &tally, now);
            found.push((Write::Put(Put { expires_at, ..put }), event));
        }
        Ok(NearlyFull { found, searched })
    }
}

/// Whether a count is nearly full. A limit of one never is: it is a rule against doing something twice,
/// and every call would be announced.
fn is_nearly_full(used: u64, amount: u64) -> bool {
    amount > 1 && u128::from(used) * 100 >= u128::from(amount) * NEARLY_FULL_PERCENT
}
