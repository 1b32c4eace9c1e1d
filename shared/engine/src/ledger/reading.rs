//! Reading one count, whether or not it is split.

use futures_util::try_join;
use jiff::Timestamp;
use writ_domain::limit::{
    CountKey, Counter, Hold, Holdings, Limit, Loan, SHARES, Share, Span, Tally,
};

use super::{Ledger, counts};
use crate::ports::Item;
use crate::runtime::Deadline;
use crate::storage::{layout, read_concurrently};
use crate::{Error, Result};

/// A whole count, from reads that may not have been of one moment.
pub(super) struct Reading {
    pub holdings: Holdings,
    /// How often room had moved between the count's items. It is zero for one that was never split.
    pub moves: u64,
    /// Whether none moved during the reads, which might have missed it or seen it twice.
    pub is_steady: bool,
}

impl Reading {
    /// Whether a call may be refused on this reading, which found too little room. The reads of a split
    /// count can miss room that is given back or lent meanwhile, so it must be found lacking twice with
    /// no move between. `lacked_at` carries the number of moves from one reading to the next.
    pub fn confirms_lack(&self, lacked_at: &mut Option<u64>) -> bool {
        self.moves == 0 || lacked_at.replace(self.moves) == Some(self.moves)
    }
}

impl Ledger {
    /// Reads a whole count as it stands at `now`: what calls hold of it, however it is split.
    #[crate::boxed]
    pub(crate) async fn tally(
        &self,
        environment: &str,
        limit: &Limit,
        key: &CountKey,
        now: Timestamp,
    ) -> Result<Tally> {
        Ok(self.read_steady(environment, limit, key, now).await?.holdings.tally())
    }

    /// Reads a whole count until no room moves during the reads.
    pub(super) async fn read_steady(
        &self,
        environment: &str,
        limit: &Limit,
        key: &CountKey,
        now: Timestamp,
    ) -> Result<Reading> {
        self.move_unkeyed(environment, limit, key, now).await?;
        let by = Deadline::start();
        loop {
            let reading = self.read(environment, limit, key, now).await?;
            if reading.is_steady {
                return Ok(reading);
            }
            self.storage.back_off(by).await?;
        }
    }

    /// Reads a count's own counters, and its shares if it has any.
    pub(super) async fn read(
        &self,
        environment: &str,
        limit: &Limit,
        key: &CountKey,
        now: Timestamp,
    ) -> Result<Reading> {
        let hold = limit.hold(key, 0, now);
        let own = self.read_own(environment, limit, &hold.counter).await?;
        // Moves only grow, so a count that has none now had lent nothing when it was read.
        let moves = self.read_moves(environment, &hold.counter).await?;
        if moves == 0 {
            let holdings = Holdings { own, loans: Vec::new() };
            return Ok(Reading { holdings, moves, is_steady: true });
        }
        // Room may have moved since the first read, so a split count is read again between two reads
        // of its moves. Reading the moves first would cost every other count a third round trip.
        let (own, loans) = try_join!(
            self.read_own(environment, limit, &hold.counter),
            self.read_loans(environment, &hold, now)
        )?;
        let is_steady = self.read_moves(environment, &hold.counter).await? == moves;
        Ok(Reading { holdings: Holdings { own, loans }, moves, is_steady })
    }

    /// Reads a count's own counters in one round trip. They count what is lent as taken.
    pub(super) async fn read_own(
        &self,
        environment: &str,
        limit: &Limit,
        counter: &Counter,
    ) -> Result<Tally> {
        let items = match limit.span {
            Span::Calendar(_) => {
                Vec::from_iter(self.storage.get(&layout::counter(environment, counter)).await?)
            }
            Span::Rolling(_) => {
                let slots = layout::slots(environment, counter);
                self.storage.scan(slots, |item| Ok(item.clone())).await?
            }
        };
        let items = items.into_iter().map(|item| (item.key.sort, item.count));
        Ok(counts::tallies(limit, counter.until, items).into_values().next().unwrap_or_default())
    }

    async fn read_moves(&self, environment: &str, counter: &Counter) -> Result<u64> {
        let moves = self.storage.get(&layout::moves(environment, counter)).await?;
        Ok(moves.map_or(0, |item| item.count))
    }

    /// Reads the loans that count against the counter of a hold which is taken at `now`.
    async fn read_loans(
        &self,
        environment: &str,
        hold: &Hold,
        now: Timestamp,
    ) -> Result<Vec<Loan>> {
        let read = |number| {
            let range = layout::live_shares(environment, &hold.counter, number, now);
            self.storage.scan(range, move |item| loan_in(number, item))
        };
        let mut loans = read_concurrently((0..SHARES).map(read).collect()).await?.concat();
        // A process whose clock is ahead may have made loans in the next period or epoch already.
        let last_end = hold.slot.map(|slot| slot.next_epoch_end).or(hold.counter.until);
        loans.retain(|loan| loan.room > 0 && loan.ends <= last_end);
        Ok(loans)
    }
}

fn loan_in(number: u8, item: &Item) -> Result<Loan> {
    let damaged = || Error::internal(format!("the share {} is damaged", item.key.partition));
    let (ends, cap) = layout::parse_share(&item.key.sort).ok_or_else(damaged)?;
    Ok(Loan { share: Share { number, cap }, ends, room: item.count })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_count_must_lack_room_twice_with_no_move_between() {
        let reading = |moves| Reading { holdings: Holdings::default(), moves, is_steady: true };
        let mut lacked_at = None;
        let confirmed = [0, 3, 4, 4].map(|moves| reading(moves).confirms_lack(&mut lacked_at));
        assert_eq!(confirmed, [true, false, false, true]);
    }
}
