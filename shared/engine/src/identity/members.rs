//! Members: the people and workloads that issuers have vouched for.
//!
//! A member is the authority behind its sessions, tokens, parked calls and votes. It is not
//! configuration, so signing in moves no head. Its rights are worked out each time from the grants
//! of the revision.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use writ_domain::access::Principal;
use writ_domain::id::{IssuerId, MemberId};
use writ_domain::issuer::{IssuerAccess, Profile, Seat};

use crate::Result;
use crate::config::Revision;
use crate::ports::{Put, Stamp, Write};
use crate::storage::{Storage, layout, record};

/// No session or token works for longer than this after its issuer last vouched for its member.
pub(crate) const MAX_UNCONFIRMED_TIME: SignedDuration = SignedDuration::from_hours(1);

/// What an issuer last said of one person or workload.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Member {
    pub id: MemberId,
    pub issuer: String,
    pub issuer_id: IssuerId,
    /// The issuer's `sub` for a person who signed in through a browser.
    pub subject: Option<String>,
    pub profile: Profile,
    /// By environment. One who has been removed has none.
    pub seats: BTreeMap<String, Seat>,
    pub confirmed_at: Timestamp,
    /// How to ask the issuer again, if it has given a way.
    pub renewal: Option<Renewal>,
    pub kept_until: Timestamp,
}

/// The provider's refresh token for a member, and when it is next used.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Renewal {
    pub sealed: String,
    pub due: Timestamp,
}

/// As much of a member as says what it may do in one environment.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Standing {
    member: MemberId,
    issuer: String,
    issuer_id: IssuerId,
    profile: Profile,
    seat: Seat,
}

impl Member {
    /// Reads a member, with the stamp that a change to it must name.
    pub async fn load(storage: &Storage, id: MemberId) -> Result<Option<(Self, Stamp)>> {
        storage.load(&layout::member(id)).await
    }

    /// The write that stores it, if it is still as it was read.
    pub fn write(&self, storage: &Storage, stamp: Option<Stamp>) -> Write {
        let due = |it: &Renewal| layout::due_member_entry(self.id, it.due, storage.shards());
        Write::Put(Put {
            entries: self.renewal.iter().map(due).collect(),
            expires_at: Some(self.kept_until),
            ..record::put(layout::member(self.id), self, record::unchanged(stamp))
        })
    }

    /// When its sessions and tokens stop working, unless its issuer vouches for it again.
    pub fn vouched_until(&self) -> Timestamp {
        self.confirmed_at + MAX_UNCONFIRMED_TIME
    }

    /// Its standing in an environment where it has a seat.
    pub fn standing(&self, environment: &str) -> Option<Standing> {
        Some(Standing {
            seat: self.seats.get(environment)?.clone(),
            member: self.id,
            issuer: self.issuer.clone(),
            issuer_id: self.issuer_id,
            profile: self.profile.clone(),
        })
    }
}

impl Standing {
    /// The principal that the revision's grants make of it, for something that was done at `since`.
    pub async fn principal(
        &self,
        revision: &Revision,
        since: Timestamp,
    ) -> Result<Option<Principal>> {
        let access = revision.get::<IssuerAccess>(&self.issuer).await?;
        let holds = self.seat.void_until.is_none_or(|end| end < since);
        let access = access.filter(|access| holds && access.id == self.issuer_id);
        Ok(access.and_then(|access| access.principal(self.member, &self.profile, &self.seat)))
    }
}

/// The principal that a member now is in the revision's environment, for something done at `since`.
#[crate::boxed]
pub(super) async fn member_principal(
    revision: &Revision,
    id: MemberId,
    since: Timestamp,
) -> Result<Option<Principal>> {
    let member = Member::load(&revision.storage, id).await?;
    match member.and_then(|(member, _)| member.standing(&revision.environment)) {
        Some(standing) => standing.principal(revision, since).await,
        None => Ok(None),
    }
}
