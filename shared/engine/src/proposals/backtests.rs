//! Trying a change on the stored calls, a page at a time. Nothing is sent.

use std::sync::Arc;
use std::time::Duration;

use writ_domain::change::{Backtest, BacktestReport, PastCall};
use writ_domain::id::Serial;

use crate::base::Base;
use crate::calls::CallStore;
use crate::changes::{History, Planned, StoredChange};
use crate::identity::{Permit, can};
use crate::runtime::workload::{HEAVY, offload};
use crate::runtime::{Clock, Deadline};
use crate::storage::Storage;
use crate::{Error, Result};

/// A page ends once it has this many calls, or has taken this long.
const MAX_CALLS_PER_PAGE: usize = 10_000;
const PAGE_TIMEOUT: Duration = Duration::from_secs(5);
/// How many calls are judged between two looks at those bounds.
const CALLS_PER_ROUND: usize = 250;

/// Runs backtests.
pub struct Backtests {
    calls: CallStore,
    history: History,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Backtests {
    pub(super) fn new(base: &Base) -> Self {
        let Base { storage, clock, .. } = base.clone();
        Self { calls: CallStore::new(base), history: History::new(base), storage, clock }
    }

    /// One page of a change's backtest. Pages count from 1, and each goes on from the one before.
    #[crate::boxed]
    pub async fn page(
        &self,
        caller: &Permit<can::ReadActions>,
        id: &str,
        page: u32,
    ) -> Result<BacktestReport> {
        let change = self.history.visible(caller, id).await?;
        self.page_of(caller.environment(), &change, page, caller.deadline).await
    }

    /// Reads a page, or works it out and stores it if nobody has yet.
    pub(super) async fn page_of(
        &self,
        environment: &str,
        change: &StoredChange,
        page: u32,
        by: Deadline,
    ) -> Result<BacktestReport> {
        let id = change.summary.id;
        loop {
            if let Some(known) = self.history.backtests.load(environment, id, page).await? {
                return Ok(known.report);
            }
            let earlier =
                self.history.backtests.load(environment, id, page.saturating_sub(1)).await?;
            let Some(mut backtest) = earlier.filter(|its| its.report.next_cursor.is_some()) else {
                return Err(Error::NotFound(format!(
                    "The change {id} has no replay, or its replay has no page {page}."
                )));
            };
            let has_more = self.go_on(environment, &mut backtest, by.within(PAGE_TIMEOUT)).await?;
            backtest.end_page(has_more.then_some(page + 1));
            let writes = self
                .history
                .backtests
                .writes(environment, id, change.keep_until, page, &backtest, by)
                .await?;
            if self.storage.commit(writes, by).await?.is_applied() {
                return Ok(backtest.report);
            }
        }
    }

    /// Judges one page's calls, and says whether there may be more.
    async fn go_on(
        &self,
        environment: &str,
        backtest: &mut Backtest,
        until: Deadline,
    ) -> Result<bool> {
        backtest.report.changed.clear();
        let BacktestReport { since, until: end, .. } = backtest.report;
        let (mut after, mut read) = (backtest.last.map_or(Serial::first_at(since), |id| id.0), 0);
        loop {
            let items = self.calls.items_between(environment, after, Serial::first_at(end)).await?;
            let Some(last) = items.last() else { return Ok(false) };
            after = last.key.sort.parse().map_err(Error::internal)?;
            for round in items.chunks(CALLS_PER_ROUND) {
                if read > 0 && (read >= MAX_CALLS_PER_PAGE || until.has_passed()) {
                    return Ok(true);
                }
                let judge = |call: &PastCall| {
                    backtest.take(call);
                    read += 1;
                };
                self.calls.visit(environment, round, judge).await?;
            }
        }
    }

    /// How many of the calls that wait for approval could be sent now, and not after a change.
    pub(super) async fn count_voided(&self, environment: &str, planned: &Planned) -> Result<usize> {
        let waiting = match planned.decides_calls() {
            true => self.calls.waiting_items(environment).await?,
            false => Vec::new(),
        };
        if waiting.is_empty() {
            return Ok(0);
        }
        let ((before, after), now, mut count) =
            (offload(HEAVY, || planned.rules()).await, self.clock.now(), 0);
        let judge = |call: &PastCall| {
            let waits = call.record.approval_end().is_some_and(|end| now < end);
            count += usize::from(waits && before.voids(&after, call));
        };
        self.calls.visit(environment, &waiting, judge).await?;
        Ok(count)
    }
}
