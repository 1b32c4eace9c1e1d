//! The switch that halts an environment, and resumes it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;
use writ_domain::fields::{Fields, Read};
use writ_domain::rule;

use super::author::Author;
use super::draft::Draft;
use super::environments::Environment;
use super::precedence::Priority;
use super::publisher::Publisher;
use crate::base::Base;
use crate::config::{Halt, Revision};
use crate::identity::{Permit, can};
use crate::ports::{Index, Lane};
use crate::runtime::Clock;
use crate::storage::layout::{self, Sharded};
use crate::storage::{Scheduler, Storage};
use crate::{Error, Result};

/// How many halts the head keeps after the first. The audit log has them all.
const MAX_LATER_HALTS: usize = 9;
/// How many approved calls of each shard a resume queues. The sweep finds the rest.
const MAX_QUEUED_PER_SHARD: usize = 10_000;

/// A request to halt an environment or suspend a principal.
#[derive(ToSchema)]
pub struct HaltRequest {
    pub reason: Option<String>,
}

impl Read for HaltRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self {
            reason: fields
                .optional("reason", rule::text(0..=500))
                .filter(|reason| !reason.is_empty()),
        })
    }
}

/// A request to end an environment's halts.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct ResumeRequest {
    pub reason: Option<String>,
    /// The environment's `haltId` as it was read. If there is a newer halt, nothing is resumed.
    pub halt_id: Option<u64>,
}

impl Read for ResumeRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        let halt_id = fields.optional("haltId", rule::from_text(rule::integer(0..=u64::MAX)));
        Some(Self { reason: HaltRequest::read(fields)?.reason, halt_id })
    }
}

/// What the audit log says of a halt, a suspension or a resume.
#[derive(Serialize)]
pub(super) struct Detail<'a> {
    pub at: Timestamp,
    pub reason: &'a Option<String>,
}

/// Halts and resumes environments.
pub struct Halts {
    publisher: Arc<Publisher>,
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

impl Halts {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        let Base { storage, scheduler, clock, .. } = base.clone();
        Self { publisher: publisher.clone(), storage, scheduler, clock }
    }

    /// Halts the environment, or adds to the halts in force. Repeating one of those changes nothing.
    #[crate::boxed]
    pub async fn halt(
        &self,
        caller: &Permit<can::Halt>,
        request: &HaltRequest,
    ) -> Result<Environment> {
        let (reason, by) = (&request.reason, caller.name());
        let change = |draft: Draft| async move {
            let Revision { environment, head, .. } = &*draft.revision;
            if head.halts().any(|halt| halt.by.as_deref() == Some(by) && halt.reason == *reason) {
                return Ok(Environment::at(environment, head));
            }
            let (id, at) = (draft.first_entry, self.clock.now());
            let halt = Halt { id, by: Some(by.to_owned()), at, reason: reason.clone() };
            draft.exempt();
            draft.audit("environment.halted", environment, &Detail { at, reason });
            Ok(draft.head(|head| {
                match head.halt {
                    None => head.halt = Some(halt),
                    Some(_) => head.later_halts.push(halt),
                }
                if head.later_halts.len() > MAX_LATER_HALTS {
                    head.later_halts.remove(0);
                }
                Environment::at(environment, head)
            }))
        };
        self.publisher.publish(Author::from(&**caller).with_priority(Priority::Halt), change).await
    }

    /// Lifts every halt in force, unless the request names one that is not the newest.
    #[crate::boxed]
    pub async fn resume(
        &self,
        caller: &Permit<can::Halt>,
        request: &ResumeRequest,
    ) -> Result<Environment> {
        let ResumeRequest { reason, halt_id } = request;
        let change = |draft: Draft| async move {
            let Revision { environment, head, .. } = &*draft.revision;
            let Some(newest) = head.halts().last() else {
                return Ok(Environment::at(environment, head));
            };
            if halt_id.is_some_and(|id| id != newest.id) {
                return Err(Error::Conflict(format!(
                    "The environment {environment} was not resumed, because its newest halt is now number {}. Read that halt's reason first.",
                    newest.id
                )));
            }
            draft.exempt();
            draft.audit(
                "environment.resumed",
                environment,
                &Detail { at: self.clock.now(), reason },
            );
            Ok(draft.head(|head| {
                (head.halt, head.later_halts) = (None, Vec::new());
                Environment::at(environment, head)
            }))
        };
        let environment = self.publisher.publish(&**caller, change).await?;
        self.queue_approved_calls(&environment.name).await;
        Ok(environment)
    }

    /// Queues the calls that were approved and then waited for the halt to end.
    async fn queue_approved_calls(&self, environment: &str) {
        let running = self
            .storage
            .scan_index(Index::Status, Sharded::running(), None, MAX_QUEUED_PER_SHARD)
            .await;
        let mut keys: Vec<_> =
            running.unwrap_or_default().into_iter().map(|entry| entry.key).collect();
        keys.retain(|key| layout::owner(key) == Some((layout::CALLS, environment)));
        self.scheduler.enqueue_all(Lane::Dispatch, keys).await;
    }
}
