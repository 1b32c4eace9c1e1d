//! Letting in those whom an issuer vouches for, under names that are theirs to use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use writ_domain::access;
use writ_domain::id::{MemberId, Serial};
use writ_domain::issuer::{IssuerAccess, Profile, Seat};
use writ_domain::json;

use crate::base::Base;
use crate::config::{Config, Revision, StoredIssuer};
use crate::identity::{Member, Names, Outline, Renewal, RosterEntry};
use crate::ports::{Stamp, Write};
use crate::runtime::{Clock, Deadline};
use crate::storage::Storage;
use crate::{Error, Result};

/// A member is kept this long after it signs in: the life of its refresh tokens, and then that of a
/// call which the last of them parked.
const MEMBER_LIFETIME: SignedDuration = SignedDuration::from_hours(61 * 24);
/// The most groups that a member keeps beside those that grants name. Every call's record
/// copies its principal's groups.
const MAX_OTHER_GROUPS: usize = 50;

/// What an issuer says of a person or workload.
pub(super) struct Vouched<'a> {
    pub issuer: &'a StoredIssuer,
    /// For a person, their `sub`.
    pub subject: Option<String>,
    pub profile: Profile,
    pub at: Timestamp,
}

impl Vouched<'_> {
    /// A person is one member whatever their claims become. Jobs that share a name may each have
    /// other claims, so a workload is a member for each profile.
    pub fn member_id(&self) -> MemberId {
        let issuer = self.issuer.id.to_string();
        MemberId(match &self.subject {
            Some(subject) => Serial::derived_from(&[&issuer, subject, &self.profile.principal]),
            None => Serial::derived_from(&[&issuer, &json::to_text(&self.profile)]),
        })
    }
}

/// The seats that someone gets, by environment, and why they were refused one that a grant gives.
#[derive(Default)]
struct Seating {
    seats: BTreeMap<String, Seat>,
    refusal: Option<Error>,
}

/// Keeps the records of members, and the rosters that say whose names are whose.
pub(super) struct Admissions {
    config: Arc<Config>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Admissions {
    pub fn new(base: &Base) -> Self {
        let Base { config, storage, clock, .. } = base.clone();
        Self { config, storage, clock }
    }

    /// Records a sign-in, and refuses one that leads into no environment. A stranger leaves no record.
    pub async fn admit(&self, vouched: &Vouched<'_>, renewal: Option<Renewal>) -> Result<Member> {
        let (Seating { seats, refusal }, by) = (self.seat(vouched).await?, Deadline::of_request());
        let refusal = refusal.unwrap_or_else(|| {
            let (issuer, name) = (&vouched.issuer.name, &vouched.profile.principal);
            Error::Forbidden(format!(
                "No grant of the issuer {issuer} is for {name}. Ask whoever runs Writ for access."
            ))
        });
        loop {
            let before = Member::load(&self.storage, vouched.member_id()).await?;
            let (before, stamp) = before.unzip();
            if seats.is_empty() && before.is_none() {
                return Err(refusal);
            }
            let mut member = self.member(vouched, seats.clone(), before.as_ref());
            member.kept_until = self.clock.now() + MEMBER_LIFETIME;
            member.renewal = renewal.clone().or(member.renewal).filter(|_| !seats.is_empty());
            if self.save(&member, before.as_ref(), stamp).await? {
                return if seats.is_empty() { Err(refusal) } else { Ok(member) };
            }
            self.storage.back_off(by).await?;
        }
    }

    /// Records what the issuer now says of a member, or with `None` that it has removed them. A
    /// sign-in that came in the meantime stands.
    #[crate::boxed]
    pub async fn update(
        &self,
        before: &Member,
        stamp: Stamp,
        vouched: Option<&Vouched<'_>>,
    ) -> Result<()> {
        let mut member = match vouched {
            Some(vouched) => self.member(vouched, self.seat(vouched).await?.seats, Some(before)),
            None => {
                Member { seats: BTreeMap::new(), confirmed_at: self.clock.now(), ..before.clone() }
            }
        };
        member.renewal.take_if(|_| member.seats.is_empty());
        self.save(&member, Some(before), Some(stamp)).await.map(drop)
    }

    fn member(
        &self,
        vouched: &Vouched,
        mut seats: BTreeMap<String, Seat>,
        before: Option<&Member>,
    ) -> Member {
        for (environment, seat) in &mut seats {
            seat.void_until = before.and_then(|before| match before.seats.get(environment) {
                Some(held) => held.void_until,
                None => Some(before.confirmed_at),
            });
        }
        Member {
            id: vouched.member_id(),
            issuer: vouched.issuer.name.clone(),
            issuer_id: vouched.issuer.id,
            subject: vouched.subject.clone(),
            profile: vouched.profile.clone(),
            seats,
            confirmed_at: vouched.at,
            renewal: before.and_then(|before| before.renewal.clone()),
            kept_until: before.map_or(vouched.at, |before| before.kept_until),
        }
    }

    /// Stores a member unless somebody changed it first, and shows in the rosters what it has lost.
    async fn save(
        &self,
        member: &Member,
        before: Option<&Member>,
        stamp: Option<Stamp>,
    ) -> Result<bool> {
        let by = Deadline::of_request();
        if !self.storage.commit(vec![member.write(&self.storage, stamp)], by).await?.is_applied() {
            return Ok(false);
        }
        let held = Vec::from_iter(before.iter().flat_map(|before| before.seats.keys()));
        for environment in held.into_iter().filter(|it| !member.seats.contains_key(*it)) {
            let revision = self.config.revision(environment).await?;
            let entry = RosterEntry::load(&revision, &member.profile.principal).await?;
            if let Some((entry, stamp)) = entry.filter(|(entry, _)| entry.issuer == member.issuer) {
                let outline = Outline { name: entry.outline.name.clone(), ..Outline::default() };
                let write = RosterEntry { roles: BTreeSet::new(), outline, ..entry }
                    .write(environment, Some(stamp));
                self.storage.commit(vec![write], by).await?.or_done_elsewhere();
            }
        }
        Ok(true)
    }

    async fn seat(&self, vouched: &Vouched<'_>) -> Result<Seating> {
        let mut seating = Seating::default();
        let grants = vouched.issuer.issuer.grants.iter().filter(|it| vouched.profile.matches(it));
        for environment in BTreeSet::from_iter(grants.map(|it| &it.environment)) {
            let revision = self.config.revision(environment).await?;
            let access = revision.get::<IssuerAccess>(&vouched.issuer.name).await?;
            let Some(access) = access.filter(|access| access.id == vouched.issuer.id) else {
                continue;
            };
            match self.seat_in(&revision, &access, vouched).await {
                Ok(seat) => seating.seats.extend(seat.map(|seat| (environment.clone(), seat))),
                Err(refusal @ Error::Forbidden(_)) => seating.refusal = Some(refusal),
                Err(error) => return Err(error),
            }
        }
        Ok(seating)
    }

    /// Claims someone's names in one environment, and gives their seat if its grants give them a scope.
    async fn seat_in(
        &self,
        revision: &Revision,
        access: &IssuerAccess,
        vouched: &Vouched<'_>,
    ) -> Result<Option<Seat>> {
        let (profile, by) = (&vouched.profile, Deadline::of_request());
        let (name, environment) = (&profile.principal, &revision.environment);
        let is_linked = access.links.principals.contains(name);
        let is_unnamed = |group: &&String| {
            !access.has_group(group) && access::group()(group.as_str().into()).is_ok()
        };
        let unnamed = Vec::from_iter(profile.groups.iter().filter(is_unnamed));
        loop {
            // The entry is read first, so that its stamp covers what is decided from it below.
            let (before, stamp) = RosterEntry::load(revision, name).await?.unzip();
            let names = Names::read(revision).await?;
            if let Some(owner) = names.rival_for(&access.name, name).await?.filter(|_| !is_linked) {
                return Err(Error::Forbidden(format!(
                    "The principal {name} belongs to {owner} in {environment}. If it is the same person or program, the holder of the root key can list it in links.principals of the issuer {}.",
                    access.name
                )));
            }
            let (other_groups, claim) =
                names.claim_groups(&access.name, &unnamed, MAX_OTHER_GROUPS).await?;
            let seat = Seat { is_linked, other_groups, void_until: None };
            let Some(principal) = access.principal(vouched.member_id(), profile, &seat) else {
                return Ok(None);
            };
            let entry = RosterEntry {
                issuer: access.name.clone(),
                roles: access.roles(profile),
                outline: Outline::from(&principal),
            };
            let stays = |it: RosterEntry| {
                it == entry || (it.issuer != entry.issuer && names.has_issuer(&it.issuer))
            };
            let listing = (!before.is_some_and(stays)).then(|| entry.write(environment, stamp));
            let writes: Vec<Write> = listing.into_iter().chain(claim).collect();
            if writes.is_empty() || self.storage.commit(writes, by).await?.is_applied() {
                return Ok(Some(seat));
            }
            self.storage.back_off(by).await?;
        }
    }
}
