//! Finding the room for one call, try after try.
//!
//! A first try at a quiet calendar count reads nothing. A count is read whole only once a try has been
//! blocked, and is split only if commits conflict while it is seen to change.

use jiff::Timestamp;
use writ_domain::limit::{Hold, Loan, Share, Span, Supply, Tally};

use super::charge::Charge;
use super::reading::Reading;
use super::{Ledger, per_values, refusal, writes};
use crate::Result;
use crate::ports::{Key, Write};
use crate::runtime::Deadline;
use crate::storage::{Blocked, CommitOptions, read_concurrently};

/// One try at taking a call's charges.
pub(crate) struct Take {
    /// The time of the claim.
    pub at: Timestamp,
    /// The holds that the call has once the writes have been applied.
    pub holds: Vec<Hold>,
    /// Each is on condition that its limit has room.
    pub writes: Vec<Write>,
}

impl Take {
    /// The options of a commit of these writes. It gives way at a conflict, since the next try may find
    /// room where no other commit is.
    pub fn options(&self, by: Deadline) -> CommitOptions<'_> {
        CommitOptions { contested: self.writes.first().map(Write::key), ..by.into() }
    }
}

/// The tries at taking one call's charges.
pub(crate) struct Taking<'a> {
    ledger: &'a Ledger,
    environment: &'a str,
    charges: &'a [Charge],
    by: Deadline,
    /// What was learnt of each charge's count. It is empty until a try has been blocked.
    lessons: Vec<Lesson>,
    races_lost: u32,
}

/// What a call's earlier tries have shown of one count.
#[derive(Clone, Copy, Default)]
struct Lesson {
    /// Whether it may lack room where the last try looked, and so must be read whole.
    is_in_doubt: bool,
    /// Whether the last try met a conflict, which may have been at another item.
    met_conflict: bool,
    /// What its own counters said when they were last read.
    last_used: Option<u64>,
    /// Its number of moves at the last reading, if that found it split and lacking room.
    lacked_at: Option<u64>,
}

/// Where one charge is taken from.
enum Source {
    /// The count's own counters, as they were read. A calendar counter needs no reading.
    Own(Tally),
    Share(u8),
}

impl<'a> Taking<'a> {
    pub(super) fn new(
        ledger: &'a Ledger,
        environment: &'a str,
        charges: &'a [Charge],
        by: Deadline,
    ) -> Self {
        Self { ledger, environment, charges, by, lessons: Vec::new(), races_lost: 0 }
    }

    /// Prepares a try at this moment. It refuses the call if a whole count lacks room for it.
    pub async fn prepare(&mut self) -> Result<Take> {
        let now = self.ledger.clock.now();
        let is_plain = |charge: &Charge| {
            !charge.rolls()
                && charge.key.unkeyed.is_none()
                && !self.ledger.busy.contains(charge, now)
        };
        if self.lessons.is_empty() && self.charges.iter().all(is_plain) {
            return Ok(self.take(now, self.charges.iter().map(|_| Source::Own(Tally::default()))));
        }
        self.prepare_from_readings().await
    }

    /// Learns from a commit that one of the writes of `take` blocked, and waits a moment before the next
    /// try. It fails once the time is up.
    pub async fn learn(&mut self, take: &Take, blocked: &Blocked) -> Result<()> {
        self.lessons.resize(self.charges.len(), Lesson::default());
        let (ledger, now) = (self.ledger, self.ledger.clock.now());
        let tried = self.charges.iter().zip(&take.holds);
        for ((charge, hold), lesson) in tried.zip(&mut self.lessons) {
            lesson.met_conflict = blocked.gave_way;
            lesson.is_in_doubt = match (blocked.gave_way, hold.share) {
                (true, Some(_)) => {
                    ledger.busy.mark(charge, now);
                    false
                }
                (true, None) => true,
                (false, _) => writes_to(self.environment, hold, &blocked.key),
            };
        }
        // A full counter is no race, and the reading that refuses the call need not wait.
        if blocked.gave_way || self.races_lost > 0 {
            return self.back_off().await;
        }
        self.races_lost += 1;
        Ok(())
    }

    async fn back_off(&mut self) -> Result<()> {
        self.races_lost += 1;
        self.ledger.storage.back_off_again(self.races_lost - 1, self.by).await
    }

    #[crate::boxed]
    async fn prepare_from_readings(&mut self) -> Result<Take> {
        self.lessons.resize(self.charges.len(), Lesson::default());
        loop {
            let (before, mut lessons) = (self.ledger.clock.now(), self.lessons.clone());
            let finding = self.charges.iter().zip(&mut lessons);
            let finding = finding.map(|(charge, lesson)| self.find(charge, lesson, before));
            let sources = read_concurrently(finding.collect()).await?;
            self.lessons = lessons;
            let after = self.ledger.clock.now();
            match sources.into_iter().collect::<Option<Vec<_>>>() {
                // A period or slot that began meanwhile has other items.
                Some(_) if self.charges.iter().any(|its| its.hold(before) != its.hold(after)) => {
                    self.ledger.storage.back_off(self.by).await?;
                }
                Some(sources) => return Ok(self.take(after, sources.into_iter())),
                None => self.back_off().await?,
            }
        }
    }

    fn take(&self, at: Timestamp, sources: impl Iterator<Item = Source>) -> Take {
        let mut take = Take { at, holds: Vec::new(), writes: Vec::new() };
        for (charge, source) in self.charges.iter().zip(sources) {
            let (mut hold, cap) = (charge.hold(at), charge.limit.amount);
            let mut bounds = [cap; 2];
            match source {
                Source::Own(own) => bounds = ceilings(charge, &own, at),
                Source::Share(number) => hold.share = Some(Share { number, cap }),
            }
            take.writes.extend(writes::taking(self.environment, &hold, bounds));
            // A label is one item, so for a share it is written with the loan.
            if hold.share.is_none() {
                take.writes.extend(per_values::label(self.environment, &charge.key, &hold));
            }
            take.holds.push(hold);
        }
        take
    }

    /// Finds room for one charge with as little reading as it can. `None` means "ask again".
    async fn find(
        &self,
        charge: &Charge,
        lesson: &mut Lesson,
        now: Timestamp,
    ) -> Result<Option<Source>> {
        let (Self { ledger, environment, .. }, Charge { limit, key, .. }) = (self, charge);
        ledger.move_unkeyed(environment, limit, key, now).await?;
        match (lesson.is_in_doubt, ledger.busy.contains(charge, now)) {
            (true, _) => {}
            (false, true) => {
                if let Some(share) = self.any_of(&ledger.busy.open_shares(charge, now)) {
                    return Ok(Some(share));
                }
            }
            (false, false) if !charge.rolls() => return Ok(Some(Source::Own(Tally::default()))),
            (false, false) => {
                let own = ledger.read_own(environment, limit, &limit.counter(key, now)).await?;
                if charge.fits(&own, now) {
                    return Ok(Some(Source::Own(own)));
                }
            }
        }
        let reading = ledger.read(environment, limit, key, now).await?;
        let used = reading.holdings.own.used(now);
        let has_changed = lesson.last_used.replace(used).is_some_and(|last| last != used);
        if lesson.met_conflict && (has_changed || reading.moves > 0) {
            ledger.busy.mark(charge, now);
        }
        if reading.holdings.supply(charge.want(now), false) != Supply::Lacking {
            lesson.lacked_at = None;
        } else if !reading.confirms_lack(&mut lesson.lacked_at) {
            lesson.is_in_doubt = true;
            return Ok(None);
        }
        self.find_in(reading, charge, now).await
    }

    /// Finds room in a whole count, and moves some if that is needed.
    async fn find_in(
        &self,
        reading: Reading,
        charge: &Charge,
        now: Timestamp,
    ) -> Result<Option<Source>> {
        let (holdings, want) = (&reading.holdings, charge.want(now));
        let is_busy = self.ledger.busy.contains(charge, now);
        let chance = self.ledger.clock.random() as u64;
        let refills = if is_busy { holdings.refills(want, chance) } else { Vec::new() };
        let mut supply = holdings.supply(want, is_busy);
        if !refills.is_empty() {
            if self.lend(&reading, charge, &refills, now).await? {
                let mut open = if let Supply::Shares(open) = supply { open } else { Vec::new() };
                open.extend(refills.iter().map(|loan| loan.share.number));
                supply = Supply::Shares(open);
            } else if holdings.in_use(want).is_empty() {
                // Another claim is lending, and taking from the count's own counters would conflict with it.
                return Ok(None);
            }
        }
        if !is_busy && matches!(supply, Supply::Shares(_)) {
            // A count that has gone quiet becomes one item again. If that fails, it has not gone quiet.
            if self.recall(&reading, charge, &holdings.in_use(want), now).await? {
                return Ok(None);
            }
            self.ledger.busy.mark(charge, now);
        }
        Ok(match supply {
            Supply::Own => Some(Source::Own(reading.holdings.own)),
            Supply::Shares(open) => {
                self.ledger.busy.note_open(charge, &open, now);
                self.any_of(&open)
            }
            Supply::AfterRecall(loans) => {
                self.recall(&reading, charge, &loans, now).await?;
                None
            }
            Supply::Lacking if !reading.is_steady => None,
            Supply::Lacking => return Err(refusal(charge, &holdings.tally(), now)),
        })
    }

    async fn lend(
        &self,
        reading: &Reading,
        charge: &Charge,
        loans: &[Loan],
        now: Timestamp,
    ) -> Result<bool> {
        let (hold, bounds) =
            (charge.hold_of(loans, now), ceilings(charge, &reading.holdings.own, now));
        let mut lending = writes::lending(self.environment, &hold, bounds, loans);
        lending.extend(per_values::label(self.environment, &charge.key, &hold));
        self.commit_move(reading, charge, &hold, lending, now).await
    }

    async fn recall(
        &self,
        reading: &Reading,
        charge: &Charge,
        loans: &[Loan],
        now: Timestamp,
    ) -> Result<bool> {
        let hold = charge.hold_of(loans, now);
        let recalling = writes::recalling(self.environment, &hold, loans);
        self.commit_move(reading, charge, &hold, recalling, now).await
    }

    /// Tries to move room within a count, and says whether it is known to have moved.
    async fn commit_move(
        &self,
        reading: &Reading,
        charge: &Charge,
        hold: &Hold,
        moving: Vec<Write>,
        now: Timestamp,
    ) -> Result<bool> {
        if !reading.is_steady {
            return Ok(false);
        }
        let read = charge.limit.counter(&charge.key, now);
        let mut all = writes::counting_move(self.environment, hold, &read, reading.moves);
        let contested = moving.first().map(|write| write.key().clone());
        all.extend(moving);
        let options = CommitOptions { contested: contested.as_ref(), ..self.by.into() };
        Ok(self.ledger.storage.commit(all, options).await?.is_applied())
    }

    fn any_of(&self, shares: &[u8]) -> Option<Source> {
        let chosen = (self.ledger.clock.random() as usize).checked_rem(shares.len())?;
        shares.get(chosen).copied().map(Source::Share)
    }
}

/// The ceilings of a count's own counters for a claim at `now`, given a reading of them.
fn ceilings(charge: &Charge, own: &Tally, now: Timestamp) -> [u64; 2] {
    match charge.limit.span {
        Span::Calendar(_) => [charge.limit.amount; 2],
        Span::Rolling(length) => own.ceilings(charge.limit.amount, now, length.epoch_end(now)),
    }
}

/// Whether taking a hold writes this item.
fn writes_to(environment: &str, hold: &Hold, key: &Key) -> bool {
    writes::taking(environment, hold, [0; 2]).iter().any(|write| write.key() == key)
}
