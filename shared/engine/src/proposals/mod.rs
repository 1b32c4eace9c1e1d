//! Changes of many items: planning one, trying it on past calls, submitting it, and applying it once
//! it has been approved.

mod backtests;
mod parts;
mod steps;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use backtests::Backtests;
pub use parts::{Part, Parts};
pub(crate) use steps::ChangeSteps;
use writ_domain::access::Principal;
use writ_domain::change::{
    BacktestReport, Change, ChangeRequest, ChangeStatus, Kind, Name, Snapshot,
};
use writ_domain::id::ChangeId;

use crate::base::Base;
use crate::changes::{Author, Draft, Entry, History, Origin, Planned, Planner, Publisher};
use crate::config::Revision;
use crate::identity::{Caller, Permit, can};
use crate::runtime::Clock;
use crate::runtime::workload::{HEAVY, offload};
use crate::{Error, Result};

/// A change that has been stored, and what only its dry run tells.
pub struct Submitted {
    pub id: ChangeId,
    pub dry_run: Option<DryRun>,
}

/// What a dry run finds beside its plan.
pub struct DryRun {
    /// The scopes that applying takes and the caller lacks, each with a step that needs it.
    pub lacks: BTreeMap<&'static str, String>,
    pub needs_approval: bool,
    /// How many waiting calls could then not be sent, if the caller may know of them.
    pub voided_calls: Option<usize>,
    /// The first page of its backtest.
    pub backtest: Option<BacktestReport>,
}

/// Plans and submits changes.
pub struct Proposals {
    pub parts: Parts,
    pub backtests: Backtests,
    publisher: Arc<Publisher>,
    planner: Arc<Planner>,
    history: History,
    clock: Arc<Clock>,
}

/// What is asked for, with its parts joined and its items read.
struct Wanted {
    /// `None` for a revert, whose edits depend on the revision that it is planned against.
    change: Option<Change>,
    /// The kinds that it names or prunes.
    kinds: Vec<Kind>,
    request: ChangeRequest,
}

impl Proposals {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>, planner: &Arc<Planner>) -> Self {
        Self {
            parts: Parts::new(base),
            backtests: Backtests::new(base),
            publisher: publisher.clone(),
            planner: planner.clone(),
            history: History::new(base),
            clock: base.clock.clone(),
        }
    }

    /// Plans a change and, unless it is a dry run, applies it or has it wait for approval.
    #[crate::boxed]
    pub async fn submit(
        &self,
        caller: &Permit<can::ReadActions>,
        request: ChangeRequest,
    ) -> Result<Submitted> {
        let wanted = &self.read(caller, request).await?;
        if wanted.request.dry_run {
            return self.rehearse(caller, wanted).await;
        }
        let change = |draft: Draft| async move {
            let planned = self.plan(caller, &draft.revision, wanted).await?;
            self.planner.draft(&draft, caller.principal(), &planned, None).await?;
            let mut description =
                self.planner.describe(&planned, planned.review_span(&draft)).await;
            description.revert_to = wanted.request.revert_to;
            if !planned.plan.steps.is_empty() {
                draft.enter(Entry::New(description));
                return Ok(draft.id);
            }
            let origin = self.origin(caller, &draft.revision);
            Ok(self.history.keep(&origin, ChangeStatus::Applied, description).await?.summary.id)
        };
        let id = self.publisher.publish(Author::from(&**caller).proposing(), change).await?;
        Ok(Submitted { id, dry_run: None })
    }

    async fn read(&self, caller: &Caller, mut request: ChangeRequest) -> Result<Wanted> {
        let own = caller.environment();
        if let Some(named) = request.environment.as_ref().filter(|named| *named != own) {
            let message = format!("this change is for {named}, and the key is for {own}");
            return Err(Error::invalid("environment", message));
        }
        let mut sections = self.parts.join(caller, &request.parts).await?;
        sections.append(std::mem::take(&mut request.sections));
        let mut kinds: Vec<_> = sections.0.keys().copied().collect();
        let change = match request.revert_to {
            Some(_) => None,
            None => Some(offload(HEAVY, || sections.into_change(request.prune)).await),
        };
        kinds.extend(change.iter().flat_map(|change| &change.prune));
        Ok(Wanted { change, kinds, request })
    }

    async fn rehearse(&self, caller: &Caller, wanted: &Wanted) -> Result<Submitted> {
        let planned = self.plan(caller, &caller.revision, wanted).await?;
        let span = wanted.request.replay.map(|length| length.duration());
        let mut description = self.planner.describe(&planned, span).await;
        description.revert_to = wanted.request.revert_to;
        let origin = self.origin(caller, &caller.revision);
        let stored = self.history.keep(&origin, ChangeStatus::Planned, description).await?;
        let backtest = match span {
            Some(_) => Some(
                self.backtests.page_of(caller.environment(), &stored, 1, caller.deadline).await?,
            ),
            None => None,
        };
        let voided_calls = match caller.can::<can::ReadApprovals>() {
            true => Some(self.backtests.count_voided(caller.environment(), &planned).await?),
            false => None,
        };
        let needs_approval =
            caller.revision.head.protection.is_some() && !planned.plan.only_tightens();
        let mut lacks = planned.plan.scopes;
        lacks.retain(|scope, _| !caller.principal().holds(scope));
        let dry_run = DryRun { lacks, needs_approval, voided_calls, backtest };
        Ok(Submitted { id: origin.id, dry_run: Some(dry_run) })
    }

    /// Plans what is wanted against `revision`, and tells the caller of no kind that it may not read.
    async fn plan(&self, caller: &Caller, revision: &Revision, wanted: &Wanted) -> Result<Planned> {
        let (author, request) = (caller.principal(), &wanted.request);
        let check_reads = |kind: Kind| caller.check_holds(kind.facts().read.0);
        wanted.kinds.iter().copied().try_for_each(check_reads)?;
        check_base(revision, request.base_revision)?;
        let before = self.planner.snapshots.whole(revision, author).await?;
        let revert = match request.revert_to {
            Some(number) => self.revert(revision, author, &before, number).await?,
            None => Change::default(),
        };
        let mut planned =
            Planner::plan_on(before, wanted.change.as_ref().unwrap_or(&revert)).await?;
        planned.plan.steps.iter().map(|step| step.item.kind()).try_for_each(check_reads)?;
        let report = &mut planned.plan.report;
        for names in [&mut report.unlisted, &mut report.drift] {
            names.retain(|Name { kind, .. }| check_reads(*kind).is_ok());
        }
        planned.note.clone_from(&request.note);
        Ok(planned)
    }

    async fn revert(
        &self,
        revision: &Revision,
        author: &Principal,
        now: &Snapshot,
        number: u64,
    ) -> Result<Change> {
        let (first, last) = (revision.head.history().from, revision.head.revision);
        let Some(earlier) = revision.as_of(number) else {
            let message = format!("must be from {first} to {last}, the revisions that are kept");
            return Err(Error::invalid("revertTo", message));
        };
        let then = self.planner.snapshots.whole(&earlier, author).await?;
        Ok(offload(HEAVY, || Change::revert(now, &then)).await)
    }

    fn origin<'a>(&self, caller: &'a Caller, revision: &Revision) -> Origin<'a> {
        Origin {
            environment: caller.environment(),
            id: self.clock.new_id(),
            at: self.clock.now(),
            author: caller.party(),
            base_revision: revision.head.revision,
            by: caller.deadline,
        }
    }
}

/// Refuses if what plans are made from has changed since `base`. A new key or a halt is no such change.
fn check_base(revision: &Revision, base: Option<u64>) -> Result<()> {
    let (changed, newest) = (revision.head.history().changed, revision.head.revision);
    match base {
        Some(base) if base > newest => Err(Error::invalid(
            "baseRevision",
            format!("is later than the newest revision, {newest}"),
        )),
        Some(base) if base < changed => Err(Error::Conflict(format!(
            "The configuration has changed since revision {base}, last at revision {changed}. Plan again."
        ))),
        _ => Ok(()),
    }
}
