//! What stands between a caller and an action's provider.

use std::collections::BTreeSet;

use jiff::Timestamp;
use writ_domain::limit::Limit;
use writ_domain::policy::Policy;

use crate::Result;
use crate::config::{Action, StoredKey};
use crate::identity::{Caller, Need, Permit, can};

/// Some of an action's guards. A reader who may not see them still learns that they are there.
pub enum Disclosure<T> {
    Shown(Vec<T>),
    /// How many there are.
    Withheld(usize),
}

impl<T> Disclosure<T> {
    fn to<N: Need>(reader: &Caller, all: Vec<T>) -> Self {
        match reader.can::<N>() || all.is_empty() {
            true => Self::Shown(all),
            false => Self::Withheld(all.len()),
        }
    }
}

/// The rules that apply to an action now, and who may call it.
pub struct Guards {
    /// The enabled policies that could match its calls, in the order in which they decide.
    pub policies: Disclosure<Policy>,
    pub limits: Disclosure<Limit>,
    /// The principals that have a key which may call it.
    pub callers: Disclosure<String>,
}

impl Guards {
    /// Finds an action's guards.
    #[crate::boxed]
    pub async fn of(
        reader: &Permit<can::ReadActions>,
        action: &Action,
        now: Timestamp,
    ) -> Result<Self> {
        let revision = &reader.revision;
        let mut policies = revision.ranked_policies(Some(action.id)).await?;
        policies.retain(|policy| policy.terms.enabled);

        let (all, measures) = (revision.all::<Limit>().await?, action.definition.spec.measures());
        let limits = all.iter().filter(|limit| limit.covers(action.id, &measures)).cloned();

        let keys = revision.all::<StoredKey>().await?;
        let holders = keys.iter().map(StoredKey::principal);
        let callers = holders.filter(|it| !it.has_expired(now) && action.is_open_to(it));
        let callers: BTreeSet<_> = callers.map(|it| it.name.clone()).collect();
        Ok(Self {
            policies: Disclosure::to::<can::ReadPolicies>(reader, policies),
            limits: Disclosure::to::<can::ReadLimits>(reader, limits.collect()),
            callers: Disclosure::to::<can::ReadAudit>(reader, Vec::from_iter(callers)),
        })
    }
}
