//! Ways to take one of the engine's checks away, which show that the simulation can fail.

use std::sync::Arc;

use serde_json::Value;
use writ_engine::ports::*;

use super::shop::OTHER_HOST;

/// Takes one of the engine's checks away from it, by bending the port or setting that the check relies on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sabotage {
    /// Writes to call records and idempotency items ignore their conditions.
    Claim,
    /// The markers of writes that have no idempotency key ignore their conditions.
    Repeat,
    /// The network drops the idempotency key of a request to a provider.
    IdempotencyKey,
    /// The head forgets that a large change is not all in place yet.
    Overlay,
    /// Counters ignore their ceilings.
    Limit,
    /// Room that is lent to a share stays in its count's own counters too. Only a crowd splits a count.
    Loan,
    /// Workers see the configuration as it was before the first call.
    Dispatch,
    /// Workers are told that a payment has no refunds.
    Facts,
    /// The sweep finds nothing due.
    Sweep,
    /// Every secret is pinned to a second host as well.
    Pin,
    /// The vault pads a secret, and the provider echoes it without the padding.
    Redaction,
    /// The store answers each read of a connected account with the first one that it has.
    Owner,
    /// The head forgets that its environment has been halted.
    Halt,
    /// The store keeps a connected account that it is told to delete.
    Disconnect,
    /// The store goes on giving an issuer's first grants.
    Grant,
    /// The engine is told of far more connections than its process has, so no share is ever full.
    Shares,
    /// The store forgets the mask of an action.
    Mask,
    /// The store keeps the large parts of a call that it is told to delete.
    Erasure,
    /// Writes to connected accounts ignore their conditions, so every process gets the lease.
    Lease,
    /// The store drops an event where it should record a failed delivery.
    Outbox,
    /// The store forgets that a code or refresh token has been used.
    Code,
}

impl Sabotage {
    /// Changes a commit on its way to the store, if this sabotage is one of commits.
    pub(super) fn bend(self, commit: &mut Commit) {
        let is_loan = commit.writes.iter().any(|write| write.key().partition.ends_with("#moves"))
            && commit.writes.iter().any(|it| is_share(it.key()) && amount_of(it) > 0);
        for write in Arc::make_mut(&mut commit.writes) {
            let partition = write.key().partition.clone();
            let is_in = |prefix| partition.starts_with(prefix);
            match (self, &mut *write) {
                (Self::Loan, Write::Add { key, amount, .. })
                    if is_loan && !is_share(key) && !partition.ends_with("#moves") =>
                {
                    *amount = 0;
                }
                (Self::Limit, Write::Add { ceiling, .. }) => *ceiling = u64::MAX,
                (_, Write::Put(put)) if self.unconditional().iter().copied().any(is_in) => {
                    put.condition = Condition::Always;
                }
                (Self::Mask, Write::Put(put)) if is_in("cfg#") => {
                    put.body = put.body.replace(r#""mask":"#, r#""forgotten":"#);
                }
                (Self::Erasure, Write::Delete { key, .. }) if key.sort == "input" => misplace(key),
                (Self::Disconnect, Write::Delete { key, .. }) if partition == CONNECTIONS => {
                    misplace(key);
                }
                (Self::Code, Write::Put(put))
                    if is_in("grant#") && put.condition != Condition::Absent =>
                {
                    misplace(&mut put.key);
                    put.condition = Condition::Always;
                }
                (Self::Outbox, Write::Put(put))
                    if is_in("evt#") && put.body.contains(r#""failure":"#) =>
                {
                    *write = Write::Delete { key: put.key.clone(), condition: put.condition };
                }
                (Self::Sweep, Write::Put(put)) => {
                    put.entries.retain(|(index, _)| *index != Index::Due)
                }
                (Self::Pin, Write::Put(put)) if is_in("cfg#") => {
                    let hosts = r#""allowedHosts":["#;
                    put.body = put.body.replace(hosts, &format!(r#"{hosts}"{OTHER_HOST}","#));
                }
                (Self::Halt | Self::Overlay, Write::Put(put)) if is_in("head#") => {
                    let mut head: Value = serde_json::from_str(&put.body).unwrap();
                    head["data"][if self == Self::Halt { "halt" } else { "overlay" }] = Value::Null;
                    put.body = head.to_string();
                }
                _ => {}
            }
        }
    }

    /// Whether a process reads this partition as it was before the first call.
    pub(super) fn is_outdated(self, partition: &str, is_worker: bool) -> bool {
        match self {
            Self::Dispatch => {
                is_worker && (partition.starts_with("head#") || partition.starts_with("cfg#"))
            }
            Self::Grant => partition.ends_with("#issuer-access"),
            _ => false,
        }
    }

    /// The starts of the partitions whose writes ignore their conditions.
    fn unconditional(self) -> &'static [&'static str] {
        match self {
            Self::Claim => &["call#", "idem#"],
            Self::Repeat => &["idem#repeats#"],
            Self::Lease => &[CONNECTIONS],
            _ => &[],
        }
    }
}

/// The partition of the default environment's connected accounts.
pub(super) const CONNECTIONS: &str = "conn#default";

fn misplace(key: &mut Key) {
    key.sort.push_str("-elsewhere");
}

/// Whether an item is a share of a split count, whose partition ends in a digest and a number.
fn is_share(key: &Key) -> bool {
    key.partition.starts_with("used#")
        && key.partition.split('#').nth(3).is_some_and(|it| it.len() > 40)
}

fn amount_of(write: &Write) -> i64 {
    if let Write::Add { amount, .. } = write { *amount } else { 0 }
}
