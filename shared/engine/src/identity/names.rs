//! Whose each name is. In an environment, a principal or a group belongs to keys or to one issuer,
//! and another issuer may use it only if the root key links it there.
//!
//! A name is the keys' while a key has it. A group that a grant names is its issuer's. Any other name
//! goes to the issuer that uses it first. A group stays that issuer's while it has grants in the
//! environment, and no other issuer ever gets a principal of its without a link.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use writ_domain::access::{ApiKey, Principal, Role, Scope};
use writ_domain::fault::Faults;
use writ_domain::issuer::IssuerAccess;

use crate::Result;
use crate::config::{Revision, StoredKey};
use crate::ports::{Key, Range, Stamp, Write};
use crate::storage::{layout, record};

/// The most groups that issuers can own by first use. One item lists them all.
const MAX_CLAIMED_GROUPS: usize = 2000;

/// Those to whom a name belongs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NameOwner {
    Keys,
    Issuer(String),
}

impl fmt::Display for NameOwner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Keys => f.write_str("keys"),
            Self::Issuer(name) => write!(f, "the issuer {name}"),
        }
    }
}

/// A principal that an issuer has let into an environment, as it stood when that last vouched for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RosterEntry {
    pub issuer: String,
    pub roles: BTreeSet<Role>,
    pub outline: Outline,
}

/// As much of a principal as policies can go by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub name: String,
    pub groups: BTreeSet<String>,
    pub votes: bool,
}

impl From<&Principal> for Outline {
    fn from(principal: &Principal) -> Self {
        let Principal { name, groups, .. } = principal;
        Self {
            name: name.clone(),
            groups: groups.clone(),
            votes: principal.holds(Scope::APPROVALS_DECIDE),
        }
    }
}

impl RosterEntry {
    /// Reads one principal's entry, with the stamp that a change to it must name.
    pub async fn load(revision: &Revision, principal: &str) -> Result<Option<(Self, Stamp)>> {
        revision.storage.load(&Key::new(layout::roster(&revision.environment), principal)).await
    }

    /// Reads the entries whose issuers still have grants in the environment.
    pub async fn all(revision: &Revision) -> Result<Vec<Self>> {
        let issuers = revision.all::<IssuerAccess>().await?;
        if issuers.is_empty() {
            return Ok(Vec::new());
        }
        let range = Range::first(layout::roster(&revision.environment), 0);
        let mut all: Vec<Self> = revision.storage.scan(range, record::decode).await?;
        all.retain(|entry| issuers.iter().any(|issuer| issuer.name == entry.issuer));
        Ok(all)
    }

    /// The write that stores it, if its name's entry is still as it was read.
    pub fn write(&self, environment: &str, stamp: Option<Stamp>) -> Write {
        let key = Key::new(layout::roster(environment), self.outline.name.as_str());
        Write::Put(record::put(key, self, record::unchanged(stamp)))
    }
}

/// The owners of one environment's names.
pub(crate) struct Names<'a> {
    revision: &'a Revision,
    issuers: Arc<Vec<IssuerAccess>>,
    /// The issuer of each group that no grant named when it was first used.
    claimed: BTreeMap<String, String>,
    stamp: Option<Stamp>,
}

impl<'a> Names<'a> {
    /// Reads them as they stand.
    pub async fn read(revision: &'a Revision) -> Result<Self> {
        let issuers = revision.all::<IssuerAccess>().await?;
        let key = layout::issuers_groups(&revision.environment);
        let stored = if issuers.is_empty() { None } else { revision.storage.load(&key).await? };
        let (claimed, stamp): (Option<BTreeMap<String, String>>, _) = stored.unzip();
        let mut claimed = claimed.unwrap_or_default();
        claimed.retain(|_, owner| issuers.iter().any(|issuer| issuer.name == *owner));
        Ok(Self { revision, issuers, claimed, stamp })
    }

    /// Refuses a key whose principal or groups belong to an issuer that does not link them.
    pub async fn check_key(&self, key: &ApiKey) -> Result<()> {
        let mut faults = Faults::default();
        let mut refuse = |field: &str, name: &str, owner: &str| {
            let message = format!(
                "{name} belongs to the issuer {owner}; list it in that issuer's links to share it"
            );
            faults.add(field, message);
        };
        let owner = self.issuer_of(&key.principal).await?;
        if let Some(owner) = owner.filter(|it| !it.links.principals.contains(&key.principal)) {
            refuse("principal", &key.principal, &owner.name);
        }
        for group in &key.groups {
            self.sole_owners_of(group).for_each(|owner| refuse("groups", group, &owner.name));
        }
        Ok(faults.or(())?)
    }

    /// Refuses grants that name a group which belongs to others, and is not linked.
    pub async fn check_grants(&self, wanted: &IssuerAccess) -> Result<()> {
        let (of_keys, mut faults) = (self.groups_of_keys().await?, Faults::default());
        let named = wanted.grants.iter().flat_map(|grant| grant.named_groups());
        for group in named.filter(|group| !wanted.links.groups.contains(*group)) {
            let other = self.sole_owners_of(group).find(|owner| owner.name != wanted.name);
            let other = other.map(|owner| NameOwner::Issuer(owner.name.clone()));
            if let Some(owner) = other.or(of_keys.contains(group).then_some(NameOwner::Keys)) {
                let environment = &self.revision.environment;
                faults.add("grants", format!(
                    "the group {group} belongs to {owner} in {environment}; list it in links.groups if it means the same people"
                ));
            }
        }
        Ok(faults.or(())?)
    }

    /// Those other than `issuer` to whom a principal belongs.
    pub async fn rival_for(&self, issuer: &str, principal: &str) -> Result<Option<NameOwner>> {
        let keys = self.revision.all::<StoredKey>().await?;
        let has_it =
            |key: &ApiKey| key.principal == principal || key.end_user.as_deref() == Some(principal);
        if keys.iter().any(|stored| has_it(&stored.key)) {
            return Ok(Some(NameOwner::Keys));
        }
        // A principal's connected accounts outlast its issuer's grants, so the issuer's claim does too.
        let entry = RosterEntry::load(self.revision, principal).await?;
        Ok(entry.map(|(it, _)| it.issuer).filter(|owner| owner != issuer).map(NameOwner::Issuer))
    }

    /// Gives those of `groups` that are the issuer's by its having used them first, up to `max`, and
    /// the write that claims the new ones.
    pub async fn claim_groups(
        &self,
        issuer: &str,
        groups: &[&String],
        max: usize,
    ) -> Result<(BTreeSet<String>, Option<Write>)> {
        let (of_keys, mut claimed) = (self.groups_of_keys().await?, self.claimed.clone());
        let is_own = |group: &&String| {
            let is_free = !self.issuers.iter().any(|it| it.has_group(group));
            if is_free && claimed.len() < MAX_CLAIMED_GROUPS && !claimed.contains_key(*group) {
                claimed.insert((*group).clone(), issuer.to_owned());
            }
            claimed.get(*group).is_some_and(|owner| owner == issuer)
        };
        let own = groups
            .iter()
            .copied()
            .filter(|it| !of_keys.contains(*it))
            .filter(is_own)
            .take(max)
            .cloned()
            .collect();
        let key = layout::issuers_groups(&self.revision.environment);
        let write = || Write::Put(record::put(key, &claimed, record::unchanged(self.stamp)));
        Ok((own, (claimed != self.claimed).then(write)))
    }

    /// Whether an issuer of this name has grants in the environment.
    pub fn has_issuer(&self, name: &str) -> bool {
        self.issuers.iter().any(|issuer| issuer.name == name)
    }

    async fn issuer_of(&self, principal: &str) -> Result<Option<&IssuerAccess>> {
        if self.issuers.is_empty() {
            return Ok(None);
        }
        let entry = RosterEntry::load(self.revision, principal).await?;
        Ok(entry.and_then(|(entry, _)| self.issuers.iter().find(|it| it.name == entry.issuer)))
    }

    /// The issuers that have a group and have not shared it.
    fn sole_owners_of(&self, group: &str) -> impl Iterator<Item = &IssuerAccess> {
        self.issuers.iter().filter(move |issuer| {
            !issuer.links.groups.contains(group)
                && (issuer.grants_name(group) || self.claimed.get(group) == Some(&issuer.name))
        })
    }

    async fn groups_of_keys(&self) -> Result<BTreeSet<String>> {
        let keys = self.revision.all::<StoredKey>().await?;
        Ok(keys.iter().flat_map(|stored| stored.key.groups.iter().cloned()).collect())
    }
}
