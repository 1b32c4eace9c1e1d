//! Changes as they are stored, and reading them.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::access::{Party, Scope};
use writ_domain::change::{
    Backtest, BacktestReport, ChangeStatus, ChangeSummary, PlanReport, Step,
};
use writ_domain::digest::Digest;
use writ_domain::id::{ChangeId, Serial};
use writ_domain::json;

use super::backtest_pages::BacktestPages;
use super::held::Held;
use crate::base::Base;
use crate::identity::{Caller, Permit, can};
use crate::ledger::Budgets;
use crate::ports::{Put, Stamp, Write};
use crate::runtime::{Clock, Deadline, poll};
use crate::storage::{Page, PageRequest, Source, Storage, layout, record};
use crate::{Error, Result};

/// How long a change may wait for approval.
pub(super) const APPROVAL_TIMEOUT: SignedDuration = SignedDuration::from_hours(7 * 24);
/// How long a dry run can be read, and a part be used.
pub(crate) const PLAN_LIFETIME: SignedDuration = SignedDuration::from_hours(1);
/// The steps of a change, and what else its plan said.
#[derive(Default, Serialize, Deserialize)]
pub struct ChangeDetails {
    pub steps: Vec<Step>,
    pub report: PlanReport,
}

/// A change that has just been planned.
#[derive(Default)]
pub(crate) struct Description {
    pub details: ChangeDetails,
    pub note: Option<String>,
    pub revert_to: Option<u64>,
    pub backtest: Option<Backtest>,
}

/// What a draft adds to the history.
pub(crate) enum Entry {
    New(Description),
    /// The next state of a stored change, which has this stamp.
    Stored(StoredChange, Stamp),
}

/// A change's own record.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct StoredChange {
    pub summary: ChangeSummary,
    pub author: Party,
    /// The name of its [`ChangeDetails`].
    details: Digest,
    pub keep_until: Timestamp,
    /// What it needs to be applied, for as long as it waits.
    pub held: Held,
}

impl StoredChange {
    /// Whether the history lists it. A dry run or an empty change is kept only for a while.
    fn is_listed(&self) -> bool {
        self.summary.status != ChangeStatus::Planned && self.summary.step_count > 0
    }
}

/// Who makes a change, and on what.
pub(crate) struct Origin<'a> {
    pub environment: &'a str,
    pub id: ChangeId,
    pub at: Timestamp,
    pub author: Party,
    pub base_revision: u64,
    pub by: Deadline,
}

/// Stores and reads changes.
pub struct History {
    pub(crate) backtests: BacktestPages,
    budgets: Arc<Budgets>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl History {
    pub(crate) fn new(base: &Base) -> Self {
        let Base { budgets, storage, clock, .. } = base.clone();
        Self { backtests: BacktestPages::new(&storage), budgets, storage, clock }
    }

    /// Lists the changes, newest first.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::ReadAudit>,
        page: &PageRequest,
    ) -> Result<Page<ChangeSummary>> {
        let source = Source::new(None, [layout::changes(caller.environment())]);
        let keep = |item: &_| Ok(self.unexpired(record::decode(item)?).map(|its| its.summary));
        self.storage.page(source, page, keep).await
    }

    /// Finds the change that made `revision` at `at`, if the history has it. Its id is no younger.
    #[crate::boxed]
    pub async fn that_made(
        &self,
        caller: &Permit<can::ReadAudit>,
        revision: u64,
        at: Timestamp,
    ) -> Result<Option<ChangeSummary>> {
        let source = Source {
            after: Some(Serial::first_at(at - APPROVAL_TIMEOUT * 2).to_string()),
            before: Some(Serial::new(at, u128::MAX).to_string()),
            ..Source::new(None, [layout::changes(caller.environment())])
        };
        let made_it =
            |its: &ChangeSummary| its.status == ChangeStatus::Applied && its.revision == revision;
        let keep = |item: &_| {
            Ok(self.unexpired(record::decode(item)?).map(|its| its.summary).filter(made_it))
        };
        let found = self.storage.page(source, &PageRequest::first(1), keep).await?;
        Ok(found.items.into_iter().next().map(|(_, summary)| summary))
    }

    /// Reads one change with its steps. With `wait`, it answers as soon as the change has ended.
    #[crate::boxed]
    pub async fn get(
        &self,
        caller: &Caller,
        id: &str,
        wait: Duration,
    ) -> Result<(ChangeSummary, ChangeDetails)> {
        let has_ended = |its: &StoredChange| !its.summary.status.is_open();
        let stored =
            poll(caller.deadline.within(wait), || self.visible(caller, id), has_ended).await?;
        let details = self.details(caller.environment(), &stored).await?;
        Ok((stored.summary, details))
    }

    /// What a change's backtest has found so far, if it has one and the caller may see calls.
    #[crate::boxed]
    pub async fn backtest_summary(
        &self,
        caller: &Caller,
        change: &ChangeSummary,
    ) -> Result<Option<BacktestReport>> {
        if !caller.can::<can::ReadActions>() {
            return Ok(None);
        }
        self.backtests.summary(caller.environment(), change.id).await
    }

    /// A change that is the caller's own, or that the caller may audit or be asked to decide.
    pub(crate) async fn visible(&self, caller: &Caller, id: &str) -> Result<StoredChange> {
        let missing = || Error::not_found("change", id);
        let (environment, id) = (caller.environment(), id.parse().map_err(|_| missing())?);
        let found = match self.load(environment, id).await? {
            None => self.storage.load(&layout::plan(environment, id)).await?,
            found => found,
        };
        let stored = found.and_then(|(stored, _)| self.unexpired(stored)).ok_or_else(missing)?;
        let may_review = stored.summary.approval_id.is_some() && caller.can::<can::ReadApprovals>();
        if !may_review && stored.author.principal != caller.name() {
            caller.check_holds(Scope::AUDIT_READ.0)?;
        }
        Ok(stored)
    }

    /// Reads a change that the history lists.
    pub(crate) async fn load(
        &self,
        environment: &str,
        id: ChangeId,
    ) -> Result<Option<(StoredChange, Stamp)>> {
        self.storage.load(&layout::change(environment, id)).await
    }

    /// Reads a change's steps.
    pub(crate) async fn details(
        &self,
        environment: &str,
        of: &StoredChange,
    ) -> Result<ChangeDetails> {
        let id = of.summary.id;
        let found =
            self.storage.document(&layout::of_change(environment, id.0), &of.details).await?;
        found.ok_or_else(|| Error::not_found("change", &id.to_string()))
    }

    /// Makes the record of a new change, and the writes that must be committed with it.
    pub(crate) async fn begin(
        &self,
        origin: &Origin<'_>,
        status: ChangeStatus,
        description: Description,
    ) -> Result<(StoredChange, Vec<Write>)> {
        let Description { details, note, revert_to, backtest } = description;
        let Origin { environment, id, at, base_revision, by, .. } = *origin;
        let more = match details.steps.len() {
            0 | 1 => String::new(),
            count => format!(", and {} more", count - 1),
        };
        let summary = ChangeSummary {
            id,
            status,
            revision: base_revision,
            base_revision,
            author: origin.author.principal.clone(),
            title: details.steps.first().map_or("nothing".into(), Step::headline) + &more,
            note,
            revert_to,
            step_count: details.steps.len(),
            loosens: details.steps.iter().any(|step| step.loosens),
            approval_id: None,
            approvers: Vec::new(),
            reason: None,
            created_at: at,
        };
        let mut stored = StoredChange {
            summary,
            author: origin.author.clone(),
            details: Digest::of(""),
            keep_until: at + PLAN_LIFETIME,
            held: Held::default(),
        };
        if stored.is_listed() {
            stored.keep_until = self.storage.retained_until().max(at + APPROVAL_TIMEOUT * 2);
        }
        let prefix = layout::of_change(environment, id.0);
        let (name, write) =
            self.storage.put_document(&prefix, &details, stored.keep_until, by).await?;
        stored.details = name;
        let mut writes = Vec::from_iter(write);
        if let Some(backtest) = &backtest {
            writes.extend(
                self.backtests.writes(environment, id, stored.keep_until, 0, backtest, by).await?,
            );
        }
        Ok((stored, writes))
    }

    /// Stores a dry run or an empty change, neither of which is published.
    pub(crate) async fn keep(
        &self,
        origin: &Origin<'_>,
        status: ChangeStatus,
        description: Description,
    ) -> Result<StoredChange> {
        let size = json::size(&description.details) + json::size(&description.backtest);
        self.budgets
            .of(origin.environment, &origin.author.principal)
            .charge_plan(size, origin.by)
            .await?;
        let (stored, mut writes) = self.begin(origin, status, description).await?;
        writes.insert(0, self.write(origin.environment, &stored, None));
        self.storage.commit(writes, origin.by).await?.or_done_elsewhere();
        Ok(stored)
    }

    /// The write of a change's record, which has `stamp` now. An open change is always due, so each
    /// sweep sees whether it has been decided, has run out or has lost its author.
    pub(crate) fn write(
        &self,
        environment: &str,
        stored: &StoredChange,
        stamp: Option<Stamp>,
    ) -> Write {
        let ChangeSummary { id, status, created_at, .. } = stored.summary;
        let key = if stored.is_listed() { layout::change } else { layout::plan }(environment, id);
        let due = layout::due_change_entry(&key, id, created_at, self.storage.shards());
        Write::Put(Put {
            entries: status.is_open().then_some(due).into_iter().collect(),
            expires_at: (!status.is_open()).then_some(stored.keep_until),
            ..record::put(key, stored, record::unchanged(stamp))
        })
    }

    /// A change, unless it is past its retention, however long the store takes to remove it.
    fn unexpired(&self, stored: StoredChange) -> Option<StoredChange> {
        (stored.summary.status.is_open() || self.clock.now() < stored.keep_until).then_some(stored)
    }
}
