//! Searching the audit log as people read it: by the change, and each entry beside the one before it.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use writ_domain::audit::{AuditEntry, precedes};
use writ_domain::limit::MAX_CLOCK_SKEW;

use super::outlines::Outline;
use super::{AuditFilter, AuditLog};
use crate::identity::{Caller, Permit, can};
use crate::storage::{Page, PageRequest, layout, read_concurrently};
use crate::{Error, Result};

/// How many of a group's entries are read in full.
const MAX_SAMPLED_ENTRIES: usize = 3;

/// An entry, with the one that showed its thing as it was before.
pub struct AuditRecord {
    pub entry: AuditEntry,
    /// `None` if the entry changes nothing earlier, or if that is very far back.
    pub previous: Option<AuditEntry>,
}

/// The entries of one change that pass a filter.
pub struct AuditGroup {
    /// How many there are of each event.
    pub events: BTreeMap<String, usize>,
    /// The first few, oldest first.
    pub sample: Vec<AuditRecord>,
}

/// A group while it is being gathered.
struct Gathered {
    newest: Outline,
    events: BTreeMap<String, usize>,
    /// Newest first.
    numbers: Vec<u64>,
}

impl AuditLog {
    /// Lists the entries that pass `filter`, newest first, with those of one change together.
    #[crate::boxed]
    pub async fn search(
        &self,
        reader: &Permit<can::ReadAudit>,
        filter: &AuditFilter,
        page: &PageRequest,
    ) -> Result<Page<AuditGroup>> {
        self.wait_until_whole(reader).await?;
        let end = page.cursor.as_ref().map_or(Ok(u64::MAX), |cursor| cursor.parse());
        let end = end.map_err(|_| Error::invalid("cursor", "must be the number of an entry"))?;
        let mut from = self.length(reader).await?.min(end.saturating_sub(1));
        if let Some(until) = filter.until.and_then(|at| at.checked_add(MAX_CLOCK_SKEW).ok()) {
            from = self.last_that(reader, 0, from + 1, |entry| entry.at < until).await?;
        }

        let (mut groups, mut next) = (Vec::<Gathered>::new(), None);
        let gather = |entry: &Outline| {
            if !filter.admits(entry) {
                return filter.since.is_none_or(|since| since <= entry.at + MAX_CLOCK_SKEW);
            }
            if !groups.last().is_some_and(|group| group.newest.is_with(entry)) {
                if groups.len() == page.limit {
                    next = Some(entry.revision + 1);
                    return false;
                }
                let (events, numbers) = Default::default();
                groups.push(Gathered { newest: entry.clone(), events, numbers });
            }
            if let Some(group) = groups.last_mut() {
                *group.events.entry(entry.event.clone()).or_default() += 1;
                group.numbers.push(entry.revision);
            }
            true
        };
        let next = self.outlines.walk_back(reader, from, gather).await?.or(next);

        let sampled = |group: &Gathered| {
            Vec::from_iter(group.numbers.iter().rev().take(MAX_SAMPLED_ENTRIES).copied())
        };
        let numbers: Vec<_> = groups.iter().flat_map(sampled).collect();
        let mut records = self.records(reader, numbers).await?.into_iter();
        let finish = |Gathered { events, numbers, .. }| {
            let sample = records.by_ref().take(numbers.len().min(MAX_SAMPLED_ENTRIES)).collect();
            (numbers.last().copied().unwrap_or_default().to_string(), AuditGroup { events, sample })
        };
        let items = groups.into_iter().map(finish).collect();
        Ok(Page { items, limit: page.limit, next: next.map(|number| number.to_string()) })
    }

    /// Reads the entries that have these numbers, each with its previous one.
    #[crate::boxed]
    pub async fn records(
        &self,
        reader: &Permit<can::ReadAudit>,
        numbers: Vec<u64>,
    ) -> Result<Vec<AuditRecord>> {
        let read = |number| self.entry(reader, number);
        let entries = read_concurrently(numbers.into_iter().map(read).collect()).await?;
        let earlier = self.previous_numbers(reader, &entries).await?;
        let complete = |(entry, earlier): (AuditEntry, Option<u64>)| async move {
            let previous = match earlier {
                Some(number) => Some(self.entry(reader, number).await?),
                None => None,
            };
            Ok(AuditRecord { entry, previous })
        };
        read_concurrently(entries.into_iter().zip(earlier).map(complete).collect()).await
    }

    /// The numbers of all the entries of the change that wrote the entry `number`.
    #[crate::boxed]
    pub async fn change_around(
        &self,
        reader: &Permit<can::ReadAudit>,
        number: u64,
    ) -> Result<RangeInclusive<u64>> {
        self.wait_until_whole(reader).await?;
        let own = &Outline::of(&self.entry(reader, number).await?);
        let (past_the_end, is_own) =
            (self.length(reader).await? + 1, |entry: &Outline| entry.is_with(own));
        let first = self.last_that(reader, number, 0, is_own).await?;
        Ok(first..=self.last_that(reader, number, past_the_end, is_own).await?)
    }

    /// The last entry that `holds` on the way from `inside` to `outside`, found by halving. Those that
    /// hold must lie together.
    async fn last_that(
        &self,
        reader: &Caller,
        mut inside: u64,
        mut outside: u64,
        holds: impl Fn(&Outline) -> bool,
    ) -> Result<u64> {
        while inside.abs_diff(outside) > 1 {
            let middle = inside.midpoint(outside);
            let entry = Outline::of(&self.entry(reader, middle).await?);
            *(if holds(&entry) { &mut inside } else { &mut outside }) = middle;
        }
        Ok(inside)
    }

    /// The name that the log last gave to the thing with this id, as of the entry `number`.
    #[crate::boxed]
    pub async fn name_of(
        &self,
        reader: &Permit<can::ReadAudit>,
        id: &str,
        number: u64,
    ) -> Result<Option<String>> {
        let mut found = None;
        let look = |entry: &Outline| {
            found = (entry.thing == id).then_some(entry.revision);
            found.is_none()
        };
        self.outlines.walk_back(reader, number, look).await?;
        let Some(number) = found else { return Ok(None) };
        Ok(Some(self.entry(reader, number).await?.body.change.subject))
    }

    /// Finds the previous entry of each of these, in one walk.
    async fn previous_numbers(
        &self,
        reader: &Caller,
        entries: &[AuditEntry],
    ) -> Result<Vec<Option<u64>>> {
        let (mut wanted, mut from) = (HashMap::<&str, Vec<usize>>::new(), 0);
        for (place, AuditEntry { body, .. }) in entries.iter().enumerate() {
            if body.change.follows_another() {
                wanted.entry(body.change.thing()).or_default().push(place);
                from = from.max(body.revision);
            }
        }
        let mut found = vec![None; entries.len()];
        let look = |earlier: &Outline| {
            if let Some(places) = wanted.get_mut(earlier.thing.as_str()) {
                places.retain(|&place| {
                    let later = &entries[place].body;
                    if earlier.revision < later.revision
                        && precedes(&earlier.event, &later.change.event)
                    {
                        found[place] = Some(earlier.revision);
                    }
                    found[place].is_none()
                });
                wanted.retain(|_, places| !places.is_empty());
            }
            !wanted.is_empty()
        };
        self.outlines.walk_back(reader, from, look).await?;
        Ok(found)
    }

    async fn entry(&self, reader: &Caller, number: u64) -> Result<AuditEntry> {
        let found = self.storage.load(&layout::audit_entry(reader.environment(), number)).await?;
        let missing = || Error::not_found("audit entry", &number.to_string());
        found.map(|(entry, _)| entry).ok_or_else(missing)
    }
}
