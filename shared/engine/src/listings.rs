//! Lists of MCP servers' tools.
//!
//! Whoever wants one may have no credential and no way out, so it stores a request and waits. A worker
//! reads the server, and stores the list beside the request. Nothing here is due work: if the message is
//! lost, the one who asked is told to ask again.

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use writ_domain::access::Party;
use writ_domain::action::Server;
use writ_domain::digest::Digest;
use writ_domain::id::Serial;
use writ_domain::import::{KnownTools, ToolReport, compare_tools};

use writ_domain::remedy::Remedy;

use crate::identity::{Caller, Permit, can};
use crate::ports::{Condition, Key, Lane, Put, Write};
use crate::runtime::workload::{HEAVY, offload};
use crate::runtime::{Clock, Deadline, poll};
use crate::storage::{Scheduler, Storage, layout, record};
use crate::{Error, Result};

/// How long a list may be waited for. It leaves an import the time to store its actions.
pub const LIST_TIMEOUT: Duration = Duration::from_secs(15);
const RETENTION: SignedDuration = SignedDuration::from_hours(1);

/// A request for a server's list.
#[derive(Serialize, Deserialize)]
pub(crate) struct ListRequest {
    pub server: String,
    /// Whose account it is read with, if the server takes one.
    pub party: Party,
    outcome: Option<ListOutcome>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum ListOutcome {
    Read { list: Digest },
    Failed { why: String, remedy: Option<Remedy> },
}

/// What is remembered of the first time that a server was read at its present URL.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FirstReading {
    tools: KnownTools,
    /// Whose account it was last read with, for those who name nobody.
    end_user: Option<String>,
}

/// Asks for lists, and keeps them until they are fetched.
pub struct Listings {
    storage: Arc<Storage>,
    scheduler: Arc<Scheduler>,
    clock: Arc<Clock>,
}

impl Listings {
    pub(crate) fn new(
        storage: &Arc<Storage>,
        scheduler: &Arc<Scheduler>,
        clock: &Arc<Clock>,
    ) -> Self {
        Self { storage: storage.clone(), scheduler: scheduler.clone(), clock: clock.clone() }
    }

    /// Reads a server's tools now, and holds them against the actions. It waits for at most `wait`.
    #[crate::boxed]
    pub async fn compare(
        &self,
        caller: &Permit<can::ReadActions>,
        name: &str,
        wait: Duration,
    ) -> Result<Vec<ToolReport>> {
        let server = caller.revision.server(name).await?;
        let listed = self.read(caller, &server, wait).await?;
        let first = self.first_reading(caller.environment(), &server).await?;
        let known = first.map_or_else(|| KnownTools::new(&listed), |first| first.tools);
        let all = caller.revision.actions().await?;
        let live = || all.iter().filter(|its| !its.archived).map(|its| &its.definition);
        Ok(offload(HEAVY, || compare_tools(name, &listed, &known, live())).await)
    }

    /// Has a worker read a server's tools, and waits for them.
    pub(crate) async fn read(
        &self,
        caller: &Caller,
        server: &Server,
        wait: Duration,
    ) -> Result<Vec<Value>> {
        let (environment, id, by) =
            (caller.environment(), self.clock.new_id(), caller.deadline.within(wait));
        let mut party = caller.party();
        if party.end_user.is_none() {
            party.end_user =
                self.first_reading(environment, server).await?.and_then(|its| its.end_user);
        }
        let (key, request) = (
            layout::list_request(environment, id),
            ListRequest { server: server.name.clone(), party, outcome: None },
        );
        self.storage
            .commit(vec![self.expiring(key.clone(), &request, Condition::Absent)], by)
            .await?
            .or_done_elsewhere();
        self.scheduler.enqueue(Lane::Dispatch, key.clone(), self.clock.now()).await;

        let outcome = async || {
            Ok(self.storage.load::<ListRequest>(&key).await?.and_then(|(its, _)| its.outcome))
        };
        let unread = |why, remedy: Option<_>| Error::ServerUnread {
            server: server.name.clone(),
            why,
            remedy: remedy.map(Box::new),
        };
        match poll(by, &outcome, Option::is_some).await? {
            Some(ListOutcome::Read { list }) => {
                let found = self.storage.document(&layout::tool_lists(environment), &list).await?;
                found.ok_or_else(|| {
                    Error::unavailable("a list of tools expired before it was fetched")
                })
            }
            Some(ListOutcome::Failed { why, remedy }) => Err(unread(why, remedy)),
            None => Err(unread(format!("no list came within {} s", wait.as_secs()), None)),
        }
    }

    /// The request with this id, unless it has been answered or is no longer waited for.
    pub(crate) async fn open_request(
        &self,
        environment: &str,
        id: Serial,
    ) -> Result<Option<ListRequest>> {
        let found =
            self.storage.load::<ListRequest>(&layout::list_request(environment, id)).await?;
        let is_awaited = self.clock.now() < id.time() + 2 * LIST_TIMEOUT;
        Ok(found.map(|(request, _)| request).filter(|its| is_awaited && its.outcome.is_none()))
    }

    /// Answers a request with the list that was read.
    pub(crate) async fn answer(
        &self,
        environment: &str,
        id: Serial,
        request: ListRequest,
        server: &Server,
        tools: &[Value],
    ) -> Result<()> {
        let (lists, until) = (layout::tool_lists(environment), self.clock.now() + RETENTION);
        let (list, write) =
            self.storage.put_document(&lists, &tools, until, Deadline::start()).await?;
        let (outcome, mut writes) = (Some(ListOutcome::Read { list }), Vec::from_iter(write));
        let first = self.first_reading(environment, server).await?;
        if first.as_ref().is_none_or(|first| first.end_user != request.party.end_user) {
            let tools = first.map_or_else(|| KnownTools::new(tools), |first| first.tools);
            let first = FirstReading { tools, end_user: request.party.end_user.clone() };
            writes.push(Write::Put(record::put(
                first_key(environment, server),
                &first,
                Condition::Always,
            )));
        }
        self.conclude(environment, id, ListRequest { outcome, ..request }, writes).await
    }

    /// Answers a request with the reason why there is no list.
    pub(crate) async fn refuse(
        &self,
        environment: &str,
        id: Serial,
        request: ListRequest,
        why: String,
        remedy: Option<Remedy>,
    ) -> Result<()> {
        let outcome = Some(ListOutcome::Failed { why, remedy });
        self.conclude(environment, id, ListRequest { outcome, ..request }, Vec::new()).await
    }

    async fn conclude(
        &self,
        environment: &str,
        id: Serial,
        request: ListRequest,
        mut writes: Vec<Write>,
    ) -> Result<()> {
        writes.push(self.expiring(
            layout::list_request(environment, id),
            &request,
            Condition::Always,
        ));
        self.storage.commit(writes, Deadline::start()).await?.or_done_elsewhere();
        Ok(())
    }

    async fn first_reading(
        &self,
        environment: &str,
        server: &Server,
    ) -> Result<Option<FirstReading>> {
        Ok(self.storage.load(&first_key(environment, server)).await?.map(|(first, _)| first))
    }

    /// The write of an item that expires after [`RETENTION`].
    fn expiring(&self, key: Key, data: &impl Serialize, condition: Condition) -> Write {
        Write::Put(Put {
            expires_at: Some(self.clock.now() + RETENTION),
            ..record::put(key, data, condition)
        })
    }
}

fn first_key(environment: &str, server: &Server) -> Key {
    layout::first_listing(environment, &Digest::of_parts([&server.name, &server.url]))
}
