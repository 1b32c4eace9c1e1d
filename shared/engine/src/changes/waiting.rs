//! Turning a draft into a change that waits for approval, and a held write back into a draft.

use std::sync::Arc;

use writ_domain::approval::{Approval, ApprovalKind, NewApproval};
use writ_domain::audit::{AuditEntry, AuditEvent};
use writ_domain::change::{ChangeStatus, Protection, SecretEdit, Step};
use writ_domain::id::ApprovalId;

use super::draft::{Contents, Draft};
use super::held::{Held, HeldRecord, HeldWrite};
use super::history::{APPROVAL_TIMEOUT, ChangeDetails, Description, Entry, History, Origin};
use crate::approvals::Approvals;
use crate::base::Base;
use crate::config::SettingWrite;
use crate::ports::{Condition, Put, Range, Write};
use crate::runtime::Clock;
use crate::storage::{Storage, layout, record};
use crate::{Error, Result};

/// Why a change is not applied after all.
pub(crate) const TOUCHED: &str =
    "Something that this change touches has changed since it was planned. Submit it again.";

/// Parks changes, and brings parked writes back.
pub(crate) struct Waiting {
    history: History,
    approvals: Arc<Approvals>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Waiting {
    pub fn new(base: &Base) -> Self {
        let Base { approvals, storage, clock, .. } = base.clone();
        Self { history: History::new(base), approvals, storage, clock }
    }

    /// What to commit in place of `contents`: its record, its approval and an audit entry of those.
    pub(super) async fn park(
        &self,
        draft: &Draft,
        origin: &Origin<'_>,
        protection: &Protection,
        mut contents: Contents,
    ) -> Result<Contents> {
        let (description, write) = match contents.entry.take().map(|entry| *entry) {
            Some(Entry::New(description)) => (description, None),
            _ => (describe(&contents), Some(self.hold(draft, &contents).await?)),
        };
        let status = ChangeStatus::PendingApproval;
        let (mut stored, mut writes) = self.history.begin(origin, status, description).await?;
        let id = ApprovalId(origin.id.0);
        stored.summary.approval_id = Some(id);
        stored.held = Held {
            secrets: contents.stored_secrets.clone(),
            replaces: contents.discard_if_applied.clone(),
            write,
        };
        let asked = NewApproval {
            title: stored.summary.title.clone(),
            description: stored.summary.note.clone(),
            payload: None,
            expires_in_seconds: APPROVAL_TIMEOUT.as_secs() as u32,
            links: Default::default(),
        };
        let approval = Approval::open(
            id,
            ApprovalKind::Change,
            asked,
            origin.author.clone(),
            protection.decision(),
        );
        writes.push(self.history.write(origin.environment, &stored, None));
        writes.extend(self.approvals.writes(&draft.revision, &approval, None, None).await?);
        let mut parked = Contents::default();
        parked.leaves_head = true;
        parked.events =
            vec![AuditEvent::new("change.proposed", &origin.id.to_string(), &stored.summary)];
        parked.writes = writes.into_iter().map(|write| (write.key().clone(), write)).collect();
        parked.stored_secrets = contents.stored_secrets;
        Ok(parked)
    }

    async fn hold(&self, draft: &Draft, contents: &Contents) -> Result<HeldWrite> {
        let mut settings = Vec::new();
        for setting in contents.settings.values() {
            settings.push((setting.clone(), self.stamp_of(draft, setting).await?));
        }
        let record = |write: &Write| match write.clone() {
            Write::Put(Put { key, body, expires_at, entries, .. }) if entries.is_empty() => {
                Ok(HeldRecord { key, body: Some(body), expires_at })
            }
            Write::Delete { key, .. } => Ok(HeldRecord { key, body: None, expires_at: None }),
            _ => Err(Error::internal("a count or an indexed record cannot wait for approval")),
        };
        Ok(HeldWrite {
            settings,
            records: contents.writes.values().map(record).collect::<Result<_>>()?,
            events: contents.events.clone(),
            leaves_head: contents.leaves_head,
            discards: contents.discard_if_applied.clone(),
            entry: draft.first_entry,
        })
    }

    /// Drafts a held write again, unless what it touches has changed.
    pub async fn redraft(&self, draft: &Draft, held: &HeldWrite) -> Result<()> {
        if self.is_touched(draft, held).await? {
            return Err(Error::Conflict(TOUCHED.into()));
        }
        for HeldRecord { key, body, expires_at } in held.records.iter().cloned() {
            if expires_at.is_some_and(|end| end <= self.clock.now()) {
                return Err(Error::Conflict(
                    "The link that this change would have made has expired. Ask for a new one."
                        .into(),
                ));
            }
            let condition = Condition::Always;
            draft.write(match body {
                Some(body) => {
                    Write::Put(Put { expires_at, ..record::put_body(key, body, condition) })
                }
                None => Write::Delete { key, condition },
            });
        }
        held.settings.iter().for_each(|(setting, _)| draft.set(setting.clone()));
        held.events.iter().for_each(|its| draft.audit(&its.event, &its.subject, &its.detail));
        held.discards.iter().for_each(|handle| draft.discard_secret(handle));
        if held.leaves_head {
            draft.leave_head();
        }
        Ok(())
    }

    async fn is_touched(&self, draft: &Draft, held: &HeldWrite) -> Result<bool> {
        for (setting, stamp) in &held.settings {
            if self.stamp_of(draft, setting).await? != *stamp {
                return Ok(true);
            }
        }
        if held.records.is_empty() {
            return Ok(false);
        }
        // A connection is rewritten whenever its token is renewed, so only the audit log can tell.
        let start = layout::audit_entry(&draft.revision.environment, held.entry);
        let range = Range { after: Some(start.sort), ..Range::first(start.partition, 0) };
        let concerns = |item: &_| {
            let subject = record::decode::<AuditEntry>(item)?.body.change.subject;
            Ok(held.events.iter().any(|event| event.subject == subject))
        };
        Ok(self.storage.scan(range, concerns).await?.contains(&true))
    }

    async fn stamp_of(&self, draft: &Draft, setting: &SettingWrite) -> Result<Option<String>> {
        let item = self.storage.get(&setting.key(&draft.revision.environment)).await?;
        Ok(item.map(|item| item.stamp.0.to_string()))
    }
}

/// Describes a direct write by its audit entries.
fn describe(contents: &Contents) -> Description {
    let secret =
        if contents.stored_secrets.is_empty() { SecretEdit::Kept } else { SecretEdit::Given };
    let step = |event| Step::of_event(event, contents.before.clone(), secret);
    let details =
        ChangeDetails { steps: contents.events.iter().map(step).collect(), ..Default::default() };
    Description { details, ..Description::default() }
}
