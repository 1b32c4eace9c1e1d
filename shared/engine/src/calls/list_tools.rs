//! A worker's step that reads the list of an MCP server's tools, for whoever asked for it.

use std::sync::Arc;

use serde_json::Value;
use writ_domain::access::Party;
use writ_domain::action::{Program, Server};
use writ_domain::backend::{Obstacle, ToolList};
use writ_domain::id::Serial;

use super::credentials::Account;
use super::pipeline::Pipeline;
use super::sender::{Exchange, Sender};
use crate::base::Base;
use crate::config::{Config, Revision};

use crate::listings::{LIST_TIMEOUT, Listings};
use crate::ports::Lane;
use crate::runtime::workload::{self, Capacity, Workload};
use crate::runtime::{Deadline, Holder};
use crate::storage::{Backlog, layout};
use crate::{Error, Result};

/// Reads servers' lists.
pub(crate) struct ToolLister {
    sender: Arc<Sender>,

    listings: Arc<Listings>,
    config: Arc<Config>,
    backlog: Arc<Backlog>,
    capacity: Arc<Capacity>,
}

impl ToolLister {
    pub fn new(base: &Base, pipeline: &Pipeline) -> Self {
        let Base { listings, config, backlog, capacity, .. } = base.clone();
        Self { sender: pipeline.sender.clone(), listings, config, backlog, capacity }
    }

    /// Answers the request with this id, if it is still open and there is a place for it.
    #[crate::boxed]
    pub async fn answer(&self, environment: &str, id: Serial) -> Result<()> {
        let Some(request) = self.listings.open_request(environment, id).await? else {
            return Ok(());
        };
        let revision = self.config.revision(environment).await?;
        let Some(server) = revision.get::<Server>(&request.server).await? else { return Ok(()) };
        let (spec, principal) = (server.as_action()?.spec, request.party.principal.clone());
        let holder = Holder::new(environment, &principal, &spec.provider_host());
        let Some(_place) =
            self.backlog.enter(Lane::Dispatch, holder, layout::list_request(environment, id))
        else {
            return Ok(());
        };
        let program = Program::compile(&spec, &revision.settings.provider_urls)?;
        let read = async {
            workload::assign(environment, &principal);
            self.read(&revision, &program, &request.party).await
        };
        match Workload::new(&self.capacity).scope(read).await {
            Ok(tools) => self.listings.answer(environment, id, request, &server, &tools).await,
            Err(error) => match &error {
                Error::Obstacle(why) => {
                    self.listings
                        .refuse(environment, id, request, why.to_string(), error.remedy())
                        .await
                }
                _ => Err(error),
            },
        }
    }

    async fn read(
        &self,
        revision: &Revision,
        program: &Program,
        party: &Party,
    ) -> Result<Vec<Value>> {
        let by = Deadline::after(LIST_TIMEOUT);
        let endpoint = program.backend().session_endpoint();
        let endpoint = endpoint.ok_or_else(|| Error::internal("a server has no endpoint"))?;
        let credentials =
            self.sender.credentials(revision, program, Account::Of(party), by).await?;
        let mut list = ToolList::default();
        while let Some(read) = list.next_read(endpoint) {
            match self
                .sender
                .read(Some(&revision.environment), &read, &credentials, LIST_TIMEOUT, by)
                .await?
            {
                Exchange::Answered(reply) => {
                    workload::offload(reply.body.len(), || list.add(&reply)).await?
                }
                Exchange::NotSent(why) | Exchange::Unknown(why) => {
                    return Err(Obstacle::Unreachable(why).into());
                }
            }
        }
        Ok(list.finish())
    }
}
