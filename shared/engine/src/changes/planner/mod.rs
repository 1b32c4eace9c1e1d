//! The planner's way in and out: reading the snapshot that it takes, and drafting the steps that it
//! gives. Every check is the domain's.

mod actions;
mod drafting;
mod endpoints;
mod guards;
mod plain;
mod snapshot;

use std::sync::Arc;

use jiff::SignedDuration;
use writ_domain::access::{Principal, Scope};
use writ_domain::change::{self, Backtest, Change, Kind, Plan, Rules, Snapshot};
use writ_domain::id::Serial;

use self::drafting::Drafting;
pub(crate) use self::endpoints::GivenSecret;
use self::snapshot::Snapshots;
pub(crate) use self::snapshot::voters;
use super::draft::{Draft, Guard};
use super::history::{ChangeDetails, Description, Entry};
use crate::base::Base;
use crate::config::Revision;
use crate::ledger::Ledger;
use crate::outbox::Outbox;
use crate::runtime::Clock;
use crate::runtime::workload::{HEAVY, offload};
use crate::{Error, Result};

/// How far back approvers are shown what a change would have done.
const REVIEW_SPAN: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Plans changes, and drafts their steps.
pub(crate) struct Planner {
    pub snapshots: Snapshots,
    ledger: Arc<Ledger>,
    outbox: Arc<Outbox>,
    clock: Arc<Clock>,
}

/// A plan, with the snapshot that it was made on.
pub(crate) struct Planned {
    pub before: Snapshot,
    pub plan: Plan,
    pub note: Option<String>,
}

impl Planned {
    /// Refuses an author who lacks a scope that applying the plan takes.
    pub fn check_scopes(&self, author: &Principal) -> Result<()> {
        let Plan { scopes, steps, .. } = &self.plan;
        let govern = Scope::ACTIONS_GOVERN.0;
        if let Some(scope) = scopes.keys().find(|scope| **scope != govern && !author.holds(scope)) {
            return Err(Error::MissingScope((*scope).to_owned()));
        }
        match steps.iter().find(|step| !step.needs_govern.is_empty() && !author.holds(govern)) {
            None => Ok(()),
            Some(step) => Err(Error::Forbidden(format!(
                "This key or sign-in lacks the scope {govern}, which is needed for this change to {} in {}.",
                step.needs_govern.join(", "),
                step.item.name()
            ))),
        }
    }

    /// Whether any step bears on how calls are decided.
    pub fn decides_calls(&self) -> bool {
        let decides = |kind| matches!(kind, Kind::Action | Kind::Policy | Kind::Limit);
        self.plan.steps.iter().any(|step| decides(step.item.kind()))
    }

    /// The rules without the change, and with it.
    pub fn rules(&self) -> (Rules, Rules) {
        (Rules::new(&self.before.items), Rules::new(&self.plan.after))
    }

    /// How far back to try it, if it will wait for approval and may decide calls otherwise.
    pub fn review_span(&self, draft: &Draft) -> Option<SignedDuration> {
        let waits = draft.guard == Guard::Defers && !self.plan.only_tightens();
        (waits && self.decides_calls()).then_some(REVIEW_SPAN)
    }
}

impl Planner {
    pub fn new(base: &Base) -> Self {
        let Base { ledger, outbox, clock, .. } = base.clone();
        Self { snapshots: Snapshots::new(&clock), ledger, outbox, clock }
    }

    /// Plans a change against as much of `revision` as it can concern.
    #[crate::boxed]
    pub async fn plan(
        &self,
        revision: &Revision,
        author: &Principal,
        change: &Change,
    ) -> Result<Planned> {
        Self::plan_on(self.snapshots.around(revision, author, change).await?, change).await
    }

    /// Plans a change against a snapshot.
    #[crate::boxed]
    pub async fn plan_on(before: Snapshot, change: &Change) -> Result<Planned> {
        let plan =
            offload(weight(&before, change.edits.len()), || change::plan(&before, change)).await?;
        Ok(Planned { before, plan, note: change.note.clone() })
    }

    /// Plans a change and adds it to a draft. It gives the id of the first step's item.
    pub async fn make(
        &self,
        draft: &Draft,
        author: &Principal,
        change: impl Into<Change>,
        secret: Option<GivenSecret<'_>>,
    ) -> Result<Option<String>> {
        let change = change.into();
        let before = match draft.guard {
            Guard::Defers => self.snapshots.whole(&draft.revision, author).await?,
            _ => self.snapshots.around(&draft.revision, author, &change).await?,
        };
        let planned = Self::plan_on(before, &change).await?;
        let ids = self.draft(draft, author, &planned, secret).await?;
        draft.enter(Entry::New(self.describe(&planned, planned.review_span(draft)).await));
        Ok(ids.into_iter().next())
    }

    /// Adds a plan's steps to a draft, if `author` may make them, and gives their items' ids.
    pub async fn draft(
        &self,
        draft: &Draft,
        author: &Principal,
        planned: &Planned,
        secret: Option<GivenSecret<'_>>,
    ) -> Result<Vec<String>> {
        planned.check_scopes(author)?;
        let Planned { plan, note, .. } = planned;
        if plan.only_tightens() {
            draft.exempt();
        }
        let drafting = Drafting { draft, author: &author.name, note: note.as_deref() };
        let mut ids = Vec::new();
        for steps in plan.steps.chunk_by(|one, other| one.item.kind() == other.item.kind()) {
            ids.extend(match steps[0].item.kind() {
                Kind::Integration => drafting.integrations(steps, secret).await?,
                Kind::Server | Kind::Mask => drafting.plain_items(steps),
                Kind::Action => drafting.actions(steps).await?,
                Kind::Policy => drafting.policies(steps).await?,
                Kind::Limit => drafting.limits(steps, &self.ledger).await?,
                Kind::Webhook => drafting.webhooks(steps, secret, &self.outbox).await?,
            });
        }
        drafting.pins(&plan.pins).await?;
        Ok(ids)
    }

    /// What the history keeps of a plan, with a backtest of the last `span` if there is one.
    #[crate::boxed]
    pub async fn describe(&self, planned: &Planned, span: Option<SignedDuration>) -> Description {
        let until = self.clock.new_id::<Serial>().time();
        let describe = || {
            let backtest = span.map(|span| {
                let (before, after) = planned.rules();
                Backtest::new(before, after, until - span, until)
            });
            let details = ChangeDetails {
                steps: planned.plan.shown_steps(),
                report: planned.plan.report.clone(),
            };
            Description { details, note: planned.note.clone(), revert_to: None, backtest }
        };
        offload(weight(&planned.before, planned.plan.steps.len()), describe).await
    }
}

/// The size to give [`offload`] for work on a snapshot and so many edits.
fn weight(snapshot: &Snapshot, edits: usize) -> usize {
    const MAX_LIGHT_ITEMS: usize = 8;
    if snapshot.items.len() + edits > MAX_LIGHT_ITEMS { HEAVY } else { 0 }
}
