//! The one way to make an audited change: its records, the head and its audit entries take effect in
//! one commit. This is also where protection is enforced, so no write can go around it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use writ_domain::change::ChangeStatus;
use writ_domain::event::Event;
use writ_domain::id::ChangeId;
use writ_domain::json;

use super::author::Author;
use super::chain::{ChainEnd, Tip};
use super::draft::{Contents, Draft, Guard};
use super::history::{Entry, History, Origin, StoredChange};
use super::moves::{CommitRoom, moves};
use super::overlay::{Overlay, Overlays};
use super::precedence::{Precedence, Priority};
use super::staging::Staging;
use super::waiting::Waiting;
use crate::base::Base;
use crate::config::{Config, Head, PublishedOverlay, Revision};
use crate::identity::{NOT_A_KEY, current_principal};
use crate::ledger::Budgets;
use crate::outbox::Outbox;
use crate::ports::{Condition, Lane, Stamp, Write};
use crate::runtime::workload::{HEAVY, offload};
use crate::runtime::{Clock, Turns};
use crate::secrets::Secrets;
use crate::storage::idempotency::{KeptAnswer, PriorAnswer};
use crate::storage::{Committed, Scheduler, Storage, layout, record};
use crate::{Error, Result};

/// Commits changes, each with its audit entries and its event.
pub(crate) struct Publisher {
    config: Arc<Config>,
    storage: Arc<Storage>,
    outbox: Arc<Outbox>,
    scheduler: Arc<Scheduler>,
    budgets: Arc<Budgets>,
    secrets: Arc<Secrets>,
    clock: Arc<Clock>,
    history: History,
    overlays: Overlays,
    waiting: Waiting,
    /// This process's queues of changes, by environment and priority.
    turns: Turns<(String, Priority)>,
}

/// What stays the same over one change's tries.
struct Run<'a> {
    author: &'a Author<'a>,
    id: ChangeId,
    at: Timestamp,
    staging: Arc<Staging>,
}

/// The commit that ends a try.
struct Publication {
    writes: Vec<Write>,
    sequel: Sequel,
}

/// What is left to do after that commit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequel {
    Nothing,
    /// The change is in force, and its overlay has yet to be moved into place.
    Settle,
    /// The change is only stored, and a worker takes it from there.
    Defer,
}

/// A change's record, the stamp that it has now, and the writes that go with it.
type Record = (StoredChange, Option<Stamp>, Vec<Write>);

impl Publisher {
    pub fn new(base: &Base) -> Self {
        let Base { config, storage, outbox, scheduler, budgets, secrets, clock, .. } = base.clone();
        Self {
            config,
            storage,
            outbox,
            scheduler,
            budgets,
            secrets,
            clock,
            history: History::new(base),
            overlays: Overlays::new(base),
            waiting: Waiting::new(base),
            turns: Turns::new(1),
        }
    }

    /// Drafts a change against the newest revision and commits it. A writer that loses the race for
    /// the next audit entry starts again, from the check of its authority.
    pub async fn publish<'a, T, F>(
        &self,
        author: impl Into<Author<'a>>,
        change: impl Fn(Draft) -> F,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        let author = &author.into();
        let Author { environment, priority, deadline, .. } = *author;
        let mut precedence = Precedence::new(&self.storage, environment, priority);
        let turn = self.turns.take(&(environment.to_owned(), priority)).await;
        let (id, at) = author.resumes.unwrap_or_else(|| (self.clock.new_id(), self.clock.now()));
        let run = Run { author, id, at, staging: Arc::new(Staging::new(&self.secrets)) };
        let tries = async {
            loop {
                let end = self.chain_end(environment).await?;
                if !precedence.must_yield(end.precedence) {
                    match self.attempt(&run, &end, &mut precedence, &change).await? {
                        Some(answer) => return Ok(answer),
                        None => precedence.ask(deadline).await,
                    }
                }
                self.storage.back_off(deadline).await?;
            }
        };
        let answer = tries.await;
        precedence.withdraw(deadline).await;
        drop(turn);
        run.staging.finish().await;
        answer
    }

    /// Makes one try, and gives `None` if another change got in first.
    async fn attempt<T, F>(
        &self,
        run: &Run<'_>,
        end: &ChainEnd,
        precedence: &mut Precedence<'_>,
        change: &impl Fn(Draft) -> F,
    ) -> Result<Option<T>>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        let Run { author, staging, .. } = run;
        self.check_authority(author, &end.revision).await?;
        let name = author.principal.map(|principal| principal.name.as_str());
        let prior = self.storage.prior_answer(author.environment, name, author.idempotency_key);
        let slot = match prior.await? {
            PriorAnswer::Found(answer, deferred_as) => {
                author.deferral.zip(deferred_as).inspect(|(deferral, id)| deferral.note(*id));
                return Ok(Some(answer));
            }
            PriorAnswer::None(slot) => slot,
        };
        let draft = Draft::new(end, staging, (run.id, run.at), author.guard(&end.revision.head));
        let answer = match change(draft.clone()).await {
            Ok(answer) => answer,
            Err(refusal) => {
                // What stood in its way may have been its own first try, landing late.
                let newest = self.chain_end(author.environment).await?.tip.revision;
                return if newest == end.tip.revision { Err(refusal) } else { Ok(None) };
            }
        };
        let kept = slot.holding(&answer);
        Ok(self.commit(run, end, precedence, draft, kept).await?.then_some(answer))
    }

    /// Commits a finished draft with its answer, and says false if another change got in first.
    #[crate::boxed]
    async fn commit(
        &self,
        run: &Run<'_>,
        end: &ChainEnd,
        precedence: &mut Precedence<'_>,
        draft: Draft,
        answer: KeptAnswer,
    ) -> Result<bool> {
        let Run { author, staging, .. } = run;
        let mut contents = draft.finish();
        let prepared = self.prepare(run, end, &draft, &mut contents).await?;
        let Some(Publication { mut writes, sequel }) = prepared else { return Ok(false) };
        if end.precedence.is_some() && !writes.is_empty() {
            writes.push(precedence.close());
        }
        writes.extend(answer.write((sequel == Sequel::Defer).then_some(run.id)));
        // A commit that ends in an error may have been applied.
        staging.set_in_use(contents.stored_secrets);
        if !writes.is_empty()
            && let Committed::Blocked(blocked) = self.outbox.commit(writes, author.deadline).await?
        {
            staging.set_in_use(Vec::new());
            self.budgets.of(author.environment, author.name()).check_blocked(&blocked)?;
            return Ok(false);
        }
        if sequel != Sequel::Defer {
            staging.dispose_of(contents.discard_if_applied);
        }
        self.follow(run, sequel).await;
        Ok(true)
    }

    /// Works out the commit for a draft, or gives `None` if it must be drafted again.
    #[crate::boxed]
    async fn prepare(
        &self,
        run: &Run<'_>,
        end: &ChainEnd,
        draft: &Draft,
        contents: &mut Contents,
    ) -> Result<Option<Publication>> {
        let Author { environment, deadline, .. } = *run.author;
        let head = &end.revision.head;
        if contents.events.is_empty() {
            return Ok(Some(Publication { writes: Vec::new(), sequel: Sequel::Nothing }));
        }
        let guard = if contents.is_exempt { Guard::Open } else { draft.guard };
        if guard == Guard::Refuses {
            return Err(Error::NeedsApproval);
        }
        if let Some(overlay) = head.overlay.filter(|_| contents.alters_snapshot()) {
            return match self.overlays.settle(environment, overlay.change, deadline).await? {
                true => Ok(None),
                false => Err(Error::unavailable("a large change is still being put in place")),
            };
        }
        let origin = Origin {
            environment,
            id: run.id,
            at: run.at,
            author: run.author.party(),
            base_revision: head.revision,
            by: deadline,
        };
        if let Some(protection) = head.protection.as_ref().filter(|_| guard == Guard::Defers) {
            *contents =
                self.waiting.park(draft, &origin, protection, std::mem::take(contents)).await?;
            let writes = self.writes(run, end, contents, None, None).await;
            return Ok(Some(Publication { writes, sequel: Sequel::Defer }));
        }
        let record = match contents.entry.take().map(|entry| *entry) {
            Some(Entry::New(new)) => {
                let (stored, writes) =
                    self.history.begin(&origin, ChangeStatus::Applying, new).await?;
                Some((stored, None, writes))
            }
            Some(Entry::Stored(stored, stamp)) => Some((stored, Some(stamp), Vec::new())),
            None => None,
        };
        match self.moves_if_small(end, contents).await? {
            Some(moves) => {
                let mut writes = self.writes(run, end, contents, record, None).await;
                writes.extend(moves.into_iter().chain(self.announce(run, end, contents).await?));
                Ok(Some(Publication { writes, sequel: Sequel::Nothing }))
            }
            None => self.prepare_large(run, end, contents, record).await,
        }
    }

    /// The writes that put a change's settings in place, if they fit in one commit with the rest.
    async fn moves_if_small(
        &self,
        end: &ChainEnd,
        contents: &Contents,
    ) -> Result<Option<Vec<Write>>> {
        let Contents { settings, events, writes, .. } = contents;
        let mut room = CommitRoom::default();
        let fits = room.take_all(writes.values())
            && events.iter().all(|its| room.take(1, json::size(its)));
        if !fits || !CommitRoom::default().take(settings.len(), 0) {
            return Ok(None);
        }
        let (environment, revision) =
            (&end.revision.environment, end.tip.revision + events.len() as u64);
        let moves = moves(&self.storage, environment, revision, settings.values()).await?.concat();
        Ok(room.take_all(&moves).then_some(moves))
    }

    /// Stages a large change. That takes a while, so it is published on the chain's end as it then
    /// is, as long as nothing that it was drafted from has changed.
    async fn prepare_large(
        &self,
        run: &Run<'_>,
        drafted_on: &ChainEnd,
        contents: &mut Contents,
        record: Option<Record>,
    ) -> Result<Option<Publication>> {
        let Author { environment, deadline, .. } = *run.author;
        let mut overlay = self.overlays.open(environment, run.id, deadline).await?;
        if !overlay.stage(contents).await? {
            let out_of_time = || Error::unavailable("a large change ran out of time");
            let (mut stored, stamp, mut writes) = record.ok_or_else(out_of_time)?;
            stored.summary.status = ChangeStatus::Applying;
            writes.insert(0, self.history.write(environment, &stored, stamp));
            return Ok(Some(Publication { writes, sequel: Sequel::Defer }));
        }
        let end = self.chain_end(environment).await?;
        let (was, is) = (&drafted_on.revision.head, &end.revision.head);
        // Its votes were counted on the earlier revision, and any change since may have ended one.
        let has_votes = record.as_ref().is_some_and(|(its, ..)| its.summary.approval_id.is_some());
        if (was.history().changed, &was.protection) != (is.history().changed, &is.protection)
            || (has_votes && was.revision != is.revision)
        {
            return Ok(None);
        }
        self.check_authority(run.author, &end.revision).await?;
        contents.head = Head { live_actions: contents.head.live_actions, ..is.clone() };
        let mut writes = self.writes(run, &end, contents, record, Some(&overlay)).await;
        writes.extend(self.announce(run, &end, contents).await?);
        Ok(Some(Publication { writes, sequel: Sequel::Settle }))
    }

    /// The audit entries, head and records of a change. The entries come first, since an entry never
    /// changes and so keeps the stamp by which a retried commit knows itself.
    async fn writes(
        &self,
        run: &Run<'_>,
        end: &ChainEnd,
        contents: &Contents,
        record: Option<Record>,
        overlay: Option<&Overlay<'_>>,
    ) -> Vec<Write> {
        let (environment, signature) =
            (run.author.environment, run.author.signature(self.clock.now()));
        let (mut all, mut tip, mut written) = (Vec::new(), end.tip.clone(), Tip::default());
        let chain = || {
            for event in &contents.events {
                let entry = tip.append(environment, &signature, event.clone());
                // An overlay holds all the entries but the first.
                if overlay.is_none() || all.is_empty() {
                    all.push(entry);
                    written = tip.clone();
                }
            }
        };
        offload(if overlay.is_some() { HEAVY } else { 0 }, chain).await;
        let revision = if contents.leaves_head { end.revision.head.revision } else { tip.revision };
        if contents.leaves_head {
            all.push(tip.write(environment));
        } else {
            let mut head = contents.head.advanced(revision, tip.hash, contents.alters_snapshot());
            if let Some(overlay) = overlay {
                head.overlay = Some(PublishedOverlay { change: run.id, revision });
                all.push(overlay.publish(revision, signature, written));
            }
            all.push(head.write(environment, end.revision.stamp));
            if contents.alters_snapshot() {
                all.push(Write::Put(record::put(
                    layout::floor(environment),
                    &revision,
                    Condition::Always,
                )));
            }
        }
        if let Some((mut stored, stamp, writes)) = record {
            (stored.summary.status, stored.summary.revision) = (ChangeStatus::Applied, revision);
            stored.held = Default::default();
            all.extend(writes.into_iter().chain([self.history.write(environment, &stored, stamp)]));
        }
        all.extend(contents.writes.values().cloned());
        all
    }

    async fn announce(
        &self,
        run: &Run<'_>,
        end: &ChainEnd,
        contents: &Contents,
    ) -> Result<Option<Write>> {
        match Event::of_change(run.author.name(), &contents.events) {
            Some(event) => self.outbox.announce(&end.revision, event).await,
            None => Ok(None),
        }
    }

    /// Does what follows a commit. It is all due work, so a failure loses nothing.
    #[crate::boxed]
    async fn follow(&self, run: &Run<'_>, sequel: Sequel) {
        let Author { environment, deadline, deferral, .. } = *run.author;
        match sequel {
            Sequel::Nothing => {}
            Sequel::Settle => {
                if let Err(error) = self.overlays.settle(environment, run.id, deadline).await {
                    tracing::warn!(
                        cause = error.cause(),
                        "a change is in force, but not yet in place"
                    );
                }
            }
            Sequel::Defer => {
                deferral.inspect(|deferral| deferral.note(run.id));
                let key = layout::change(environment, run.id);
                self.scheduler.enqueue(Lane::Changes, key, self.clock.now()).await;
            }
        }
    }

    #[crate::boxed]
    async fn chain_end(&self, environment: &str) -> Result<ChainEnd> {
        ChainEnd::read(&self.storage, &self.config, environment).await
    }

    #[crate::boxed]
    async fn check_authority(&self, author: &Author<'_>, revision: &Revision) -> Result<()> {
        let Some(principal) = author.principal else { return Ok(()) };
        let current = current_principal(revision, principal.authority, self.clock.now()).await?;
        current.map(drop).ok_or(NOT_A_KEY)
    }
}
