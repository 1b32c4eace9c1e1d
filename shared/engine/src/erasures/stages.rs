//! What an erasure removes, a batch at a time. Nothing that was made after it was asked for is touched.

use std::sync::Arc;

use writ_domain::approval::{Approval, ApprovalKind, ApprovalStatus};
use writ_domain::erasure::{Erasure, ErasureReport};
use writ_domain::event::EventData;
use writ_domain::id::{InvocationId, PreviewId};

use super::stored::{Pass, Stage};
use crate::approvals::Approvals;
use crate::base::Base;
use crate::calls::{CallStore, Erased};
use crate::config::Revision;
use crate::connections::Connections;
use crate::outbox::Outbox;
use crate::ports::{Condition, Index, Item, Key, Write};
use crate::runtime::Deadline;
use crate::storage::layout::{self, Sharded};
use crate::storage::{Page, PageRequest, Source, Storage, read_concurrently, record};
use crate::{Error, Result};

/// How many items a batch takes, so that its deletions fit in one commit.
const BATCH_SIZE: usize = 32;
/// How many open calls, and how many pending requests, a report names.
const MAX_LISTED: usize = 100;

/// Goes through the stages of a pass.
pub(super) struct Stages {
    calls: CallStore,
    approvals: Arc<Approvals>,
    connections: Arc<Connections>,
    outbox: Arc<Outbox>,

    storage: Arc<Storage>,
}

/// One batch of a stage.
struct Batch<'a> {
    revision: &'a Revision,
    erasure: &'a Erasure,
    page: PageRequest,
    report: &'a mut ErasureReport,
    /// What is to be deleted in the commit that records the batch.
    deletions: Vec<Key>,
    by: Deadline,
}

impl Batch<'_> {
    /// The part of these lists that is older than the erasure.
    fn source(&self, index: Option<Index>, partitions: impl IntoIterator<Item = String>) -> Source {
        Source { before: Some(self.erasure.id.0.to_string()), ..Source::new(index, partitions) }
    }
}

impl Stages {
    pub fn new(base: &Base) -> Self {
        let Base { approvals, connections, outbox, storage, .. } = base.clone();
        Self { calls: CallStore::new(base), approvals, connections, outbox, storage }
    }

    /// Erases the next batch of a pass, and gives the writes to commit with its new place.
    pub async fn next_batch(
        &self,
        revision: &Revision,
        erasure: &Erasure,
        pass: &mut Pass,
        by: Deadline,
    ) -> Result<Vec<Write>> {
        let page = PageRequest { cursor: pass.cursor.take(), ..PageRequest::first(BATCH_SIZE) };
        let mut batch =
            Batch { revision, erasure, page, report: &mut pass.report, deletions: Vec::new(), by };
        let (cursor, next) = match (pass.stage, &erasure.request.end_user_id) {
            (Stage::Calls, None) => (self.named_calls(&mut batch).await?, Stage::Files),
            (Stage::Calls, Some(user)) => {
                (self.calls_for(user, &mut batch).await?, Stage::Requests)
            }
            (Stage::Requests, Some(user)) => {
                (self.requests_for(user, &mut batch).await?, Stage::Events)
            }
            (Stage::Events, Some(user)) => (self.events_for(user, &batch).await?, Stage::Previews),
            (Stage::Previews, Some(user)) => {
                (self.previews_for(user, &mut batch).await?, Stage::Connections)
            }
            (Stage::Connections, Some(user)) => {
                (self.connections_of(user, &mut batch).await?, Stage::Files)
            }
            _ => (None, Stage::Files),
        };
        let deletions = batch.deletions.into_iter();
        if cursor.is_none() {
            pass.stage = next;
        }
        pass.cursor = cursor;
        Ok(deletions.map(|key| Write::Delete { key, condition: Condition::Always }).collect())
    }

    /// Whether all that a report names as open still is.
    pub async fn are_all_open(&self, environment: &str, report: &ErasureReport) -> Result<bool> {
        let calls = report.open_calls.iter().map(|id| self.calls.blocks_erasure(environment, *id));
        let mut open = read_concurrently(calls.collect()).await?;
        for id in &report.open_requests {
            let found = self.storage.load::<Approval>(&layout::approval(environment, *id)).await?;
            open.push(
                found.is_some_and(|(approval, _)| approval.status == ApprovalStatus::Pending),
            );
        }
        Ok(!open.contains(&false))
    }

    async fn named_calls(&self, batch: &mut Batch<'_>) -> Result<Option<String>> {
        let last: Option<InvocationId> = batch.page.cursor.as_ref().and_then(|id| id.parse().ok());
        let left = batch.erasure.request.invocation_ids.iter().filter(|id| Some(**id) > last);
        let ids: Vec<_> = left.copied().take(BATCH_SIZE).collect();
        self.erase_calls(&ids, batch).await?;
        Ok(ids.get(BATCH_SIZE - 1).map(InvocationId::to_string))
    }

    async fn calls_for(&self, user: &str, batch: &mut Batch<'_>) -> Result<Option<String>> {
        let list = Sharded::by_name(&batch.revision.environment, user);
        let source = batch.source(Some(Index::EndUser), list.partitions(self.storage.shards()));
        let id = |item: &Item| Ok(item.key.sort.parse().ok().map(InvocationId));
        let Page { items, next, .. } = self.storage.page(source, &batch.page, id).await?;
        let ids: Vec<_> = items.into_iter().map(|(_, id)| id).collect();
        self.erase_calls(&ids, batch).await.map(|()| next)
    }

    async fn erase_calls(&self, ids: &[InvocationId], batch: &mut Batch<'_>) -> Result<()> {
        let (revision, since, by) = (batch.revision, batch.erasure.created_at, batch.by);
        let erasing = ids.iter().map(|id| self.calls.erase(revision, *id, since, by)).collect();
        for (id, erased) in ids.iter().zip(read_concurrently(erasing).await?) {
            match erased {
                Erased::Done => batch.report.erased_calls += 1,
                Erased::Open => list(&mut batch.report.open_calls, *id),
                Erased::Absent => {}
            }
        }
        Ok(())
    }

    async fn requests_for(&self, user: &str, batch: &mut Batch<'_>) -> Result<Option<String>> {
        let environment = &batch.revision.environment;
        let is_wanted = |approval: &Approval| {
            approval.kind == ApprovalKind::Custom
                && approval.requested_by.end_user.as_deref() == Some(user)
        };
        let keep = |item: &Item| Ok(record::decode(item).ok().filter(is_wanted));
        let source = batch.source(None, [layout::approvals(environment)]);
        let page = self.storage.page(source, &batch.page, keep).await?;
        for (_, approval) in page.items {
            if approval.status == ApprovalStatus::Pending {
                list(&mut batch.report.open_requests, approval.id);
                continue;
            }
            if let Some(write) = self.approvals.erase(environment, approval.id).await?
                && !self.storage.commit(vec![write], batch.by).await?.is_applied()
            {
                return Err(Error::unavailable("a request changed while it was being erased"));
            }
            batch.report.erased_requests += 1;
        }
        Ok(page.next)
    }

    /// Erases the summaries of failed events. Only those of free-form requests quote what an agent wrote.
    async fn events_for(&self, user: &str, batch: &Batch<'_>) -> Result<Option<String>> {
        let (since, open) = (batch.erasure.created_at, &batch.report.open_requests);
        let is_wanted = |event: &EventData| {
            event.end_user_id.as_deref() == Some(user)
                && event.invocation_id.is_none()
                && event.approval_id.is_some_and(|id| id.0.time() <= since && !open.contains(&id))
        };
        self.outbox.erase_failed(batch.revision, &batch.page, is_wanted, batch.by).await
    }

    async fn previews_for(&self, user: &str, batch: &mut Batch<'_>) -> Result<Option<String>> {
        let environment = &batch.revision.environment;
        let source = batch.source(None, [layout::previews_for(environment, user)]);
        let page =
            self.storage.page(source, &batch.page, |item| Ok(Some(item.key.clone()))).await?;
        for (serial, key) in page.items {
            let id = PreviewId(serial.parse().map_err(Error::internal)?);
            let preview =
                [layout::preview(environment, id), layout::sealed_preview(environment, id)];
            batch.deletions.extend(preview.into_iter().chain([key]));
            batch.report.erased_previews += 1;
        }
        Ok(page.next)
    }

    /// Deletes the connections of an end user. It reads them all, since one outlasts its integration.
    async fn connections_of(&self, user: &str, batch: &mut Batch<'_>) -> Result<Option<String>> {
        let (environment, since) = (&batch.revision.environment, batch.erasure.created_at);
        let page = self
            .connections
            .list(environment, &batch.page, |it| {
                it.end_user.as_deref() == Some(user) && it.created_at <= since
            })
            .await?;
        for (_, connection) in page.items {
            batch.deletions.push(layout::connection(environment, &connection.id));
            batch.report.erased_connections += 1;
        }
        Ok(page.next)
    }
}

fn list<T>(listed: &mut Vec<T>, id: T) {
    if listed.len() < MAX_LISTED {
        listed.push(id);
    }
}
