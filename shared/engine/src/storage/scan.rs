//! Reading lists: whole partitions, and pages of the newest items across several.

use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use utoipa::IntoParams;
use writ_domain::fault::Faults;
use writ_domain::fields::Fields;
use writ_domain::id::Serial;
use writ_domain::rule::{self, from_text};

use crate::ports::{Index, Item, Listed, Range, Store};
use crate::{Engine, Result};

const BATCH: usize = 500;
const READS_AT_ONCE: usize = 16;
/// A page ends early, with a cursor, once its filter has passed over this many items.
const MOST_PASSED_OVER: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Eq, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageRequest {
    #[param(required = false, minimum = 1, maximum = 100, default = 20)]
    pub limit: usize,
    #[param(required = false, maximum = 1000)]
    pub offset: usize,
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
}

impl PageRequest {
    pub fn first(limit: usize) -> Self {
        Self { limit, offset: 0, cursor: None }
    }

    pub fn read(fields: &mut Fields) -> Self {
        let limit = fields.optional("limit", from_text(rule::integer(1..=100))).unwrap_or(20);
        let offset = fields.optional("offset", from_text(rule::integer(0..=1000))).unwrap_or(0);
        let cursor = fields.optional("cursor", sort_key);
        if offset > 0 && cursor.is_some() {
            fields.fault("offset", "cannot be used with cursor");
        }
        Self { limit, offset, cursor }
    }
}

/// A record's serial, or an audit entry's number. Other text would sort somewhere, and give a wrong page.
fn sort_key(value: Value) -> Result<String, Faults> {
    let fits = |text: &String| text.parse::<Serial>().is_ok() || text.parse::<u64>().is_ok();
    let found = rule::word(1..=64, "")(value).ok().filter(fits);
    found.ok_or_else(|| rule::refuse("must be the nextCursor of the page before"))
}

/// Newest first.
pub struct Page<T> {
    /// Each item, after the cursor that would go on from it.
    pub items: Vec<(String, T)>,
    pub limit: usize,
    pub next: Option<String>,
}

impl<T> Page<T> {
    pub(crate) async fn then<U, F: Future<Output = Result<U>>>(
        self,
        complete: impl Fn(T) -> F,
    ) -> Result<Page<U>> {
        let (cursors, items): (Vec<_>, Vec<_>) = self.items.into_iter().unzip();
        let items = side_by_side(items.into_iter().map(complete).collect()).await?;
        Ok(Page {
            items: cursors.into_iter().zip(items).collect(),
            limit: self.limit,
            next: self.next,
        })
    }
}

/// Partitions, of the table or of an index, whose sort keys go by time.
pub(crate) struct Source {
    pub index: Option<Index>,
    pub partitions: Vec<String>,
    pub after: Option<String>,
    pub before: Option<String>,
}

impl Source {
    pub fn new(index: Option<Index>, partitions: impl IntoIterator<Item = String>) -> Self {
        Self { index, partitions: partitions.into_iter().collect(), after: None, before: None }
    }

    fn ranges(&self, limit: usize) -> Vec<Range> {
        let range = |partition: &String| Range {
            after: self.after.clone(),
            before: self.before.clone(),
            descending: true,
            ..Range::first(partition, limit)
        };
        let empty = self.after.is_some() && self.before.is_some() && self.after >= self.before;
        self.partitions.iter().filter(|_| !empty).map(range).collect()
    }
}

impl Engine {
    pub(crate) async fn page<T>(
        &self,
        mut source: Source,
        request: &PageRequest,
        keep: impl Fn(&Item) -> Result<Option<T>>,
    ) -> Result<Page<T>> {
        source.before = source.before.into_iter().chain(request.cursor.clone()).min();
        let mut page = Page { items: Vec::new(), limit: request.limit, next: None };
        let (mut skipped, mut passed_over) = (0, 0);
        let mut batch = (request.offset + request.limit + 1).min(BATCH);
        loop {
            let found = self.newest(&source, batch).await?;
            let exhausted = found.len() < batch;
            for (sort, item) in found {
                match item.as_ref().map(&keep).transpose()?.flatten() {
                    None => passed_over += 1,
                    Some(_) if skipped < request.offset => skipped += 1,
                    Some(_) if page.items.len() == request.limit => {
                        return Ok(Page { next: source.before, ..page });
                    }
                    Some(kept) => page.items.push((sort.clone(), kept)),
                }
                source.before = Some(sort);
            }
            if exhausted {
                return Ok(page);
            }
            if passed_over >= MOST_PASSED_OVER && skipped == request.offset {
                return Ok(Page { next: source.before, ..page });
            }
            batch = (batch * 4).min(BATCH);
        }
    }

    /// The newest `limit` entries of all the partitions. One that an index lists may be gone already.
    async fn newest(&self, source: &Source, limit: usize) -> Result<Vec<(String, Option<Item>)>> {
        fn merge<T>(lists: Vec<Vec<T>>, sort: fn(&T) -> &String, limit: usize) -> Vec<T> {
            let mut all: Vec<T> = lists.into_iter().flatten().collect();
            all.sort_by(|a, b| sort(b).cmp(sort(a)));
            all.dedup_by(|a, b| sort(a) == sort(b));
            all.truncate(limit);
            all
        }
        let (store, ranges) = (&*self.ports.store, source.ranges(limit));
        let Some(index) = source.index else {
            let items = merge(
                try_join_all(ranges.iter().map(|r| store.range(r))).await?,
                |item| &item.key.sort,
                limit,
            );
            return Ok(items.into_iter().map(|item| (item.key.sort.clone(), Some(item))).collect());
        };
        let entries = merge(
            try_join_all(ranges.iter().map(|r| store.index(index, r))).await?,
            |e| &e.sort,
            limit,
        );
        let fetch = |Listed { sort, key }| async move { Ok((sort, store.get(&key).await?)) };
        side_by_side(entries.into_iter().map(fetch).collect()).await
    }
}

/// Every item from where `range` starts, each passed through `convert` as its batch arrives.
pub(crate) async fn whole<T>(
    store: &dyn Store,
    range: Range,
    convert: impl Fn(&Item) -> Result<T>,
) -> Result<Vec<T>> {
    let (mut range, mut all) = (Range { limit: BATCH, ..range }, Vec::new());
    loop {
        let items = store.range(&range).await?;
        all.extend(items.iter().map(&convert).collect::<Result<Vec<_>>>()?);
        match items.get(BATCH - 1) {
            Some(last) => range.after = Some(last.key.sort.clone()),
            None => return Ok(all),
        }
    }
}

/// Runs reads a few at a time, and keeps their order.
pub(crate) async fn side_by_side<T>(reads: Vec<impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    stream::iter(reads).buffered(READS_AT_ONCE).try_collect().await
}
