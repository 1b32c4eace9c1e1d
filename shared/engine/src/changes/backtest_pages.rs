//! A change's backtest as it is stored: one item for each page, from which the next page goes on.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use writ_domain::change::{Backtest, BacktestReport};
use writ_domain::digest::Digest;
use writ_domain::id::ChangeId;

use crate::Result;
use crate::ports::{Condition, Key, Put, Range, Write};
use crate::runtime::Deadline;
use crate::storage::{Storage, layout, record};

/// How many of a backtest's changed calls its summary names.
const MAX_SAMPLED_CALLS: usize = 100;

/// A backtest as one page left it. Page 0 has judged nothing.
#[derive(Serialize, Deserialize)]
struct BacktestPage {
    /// The name of its [`Backtest`].
    state: Digest,
    /// Its report, with the first changed calls of all the pages so far.
    summary: BacktestReport,
}

/// Stores and reads the pages of backtests.
pub(crate) struct BacktestPages {
    storage: Arc<Storage>,
}

impl BacktestPages {
    pub fn new(storage: &Arc<Storage>) -> Self {
        Self { storage: storage.clone() }
    }

    /// Reads a change's backtest as a page left it.
    pub async fn load(
        &self,
        environment: &str,
        id: ChangeId,
        page: u32,
    ) -> Result<Option<Backtest>> {
        match self.storage.load::<BacktestPage>(&page_key(environment, id, page)).await? {
            Some((page, _)) => {
                self.storage.document(&layout::of_change(environment, id.0), &page.state).await
            }
            None => Ok(None),
        }
    }

    /// The summary of the last page of a change's backtest.
    pub async fn summary(&self, environment: &str, id: ChangeId) -> Result<Option<BacktestReport>> {
        let range =
            Range { descending: true, ..Range::first(layout::of_change(environment, id.0), 1) };
        let newest = self.storage.range(&range).await?.first().map(record::decode::<BacktestPage>);
        Ok(newest.transpose()?.map(|page| page.summary))
    }

    /// The writes of a backtest's next page. The first fails if that page has been written.
    pub async fn writes(
        &self,
        environment: &str,
        id: ChangeId,
        keep_until: Timestamp,
        page: u32,
        backtest: &Backtest,
        by: Deadline,
    ) -> Result<Vec<Write>> {
        let report = &backtest.report;
        let earlier = if page == 0 { None } else { self.summary(environment, id).await? };
        let sample = earlier.into_iter().flat_map(|its| its.changed).chain(report.changed.clone());
        let summary =
            BacktestReport { changed: sample.take(MAX_SAMPLED_CALLS).collect(), ..report.clone() };
        let prefix = layout::of_change(environment, id.0);
        let (state, document) =
            self.storage.put_document(&prefix, backtest, keep_until, by).await?;
        let put = record::put(
            page_key(environment, id, page),
            &BacktestPage { state, summary },
            Condition::Absent,
        );
        let put = Write::Put(Put { expires_at: Some(keep_until), ..put });
        Ok([put].into_iter().chain(document).collect())
    }
}

fn page_key(environment: &str, id: ChangeId, page: u32) -> Key {
    Key::new(layout::of_change(environment, id.0), format!("{page:010}"))
}
