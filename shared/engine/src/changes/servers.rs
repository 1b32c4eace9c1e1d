//! Declaring MCP servers.

use std::sync::Arc;

use writ_domain::action::Server;
use writ_domain::change::{Edit, Item, Kind, Target};

use super::draft::Draft;
use super::planner::Planner;
use super::publisher::Publisher;
use crate::Result;
use crate::identity::{Permit, can};

/// Manages an environment's MCP servers.
pub struct Servers {
    publisher: Arc<Publisher>,
    planner: Arc<Planner>,
}

impl Servers {
    pub(crate) fn new(publisher: &Arc<Publisher>, planner: &Arc<Planner>) -> Self {
        Self { publisher: publisher.clone(), planner: planner.clone() }
    }

    /// Declares a server, or replaces the one that has its name. Its actions follow it.
    #[crate::boxed]
    pub async fn put(&self, caller: &Permit<can::WriteActions>, server: &Server) -> Result<Server> {
        let change = |draft: Draft| async move {
            let edit = Edit::put(Target::Named, Item::Server(server.clone()));
            self.planner.make(&draft, caller.principal(), edit, None).await.map(|_| server.clone())
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Lists the servers, by name.
    #[crate::boxed]
    pub async fn list(&self, caller: &Permit<can::ReadActions>) -> Result<Vec<Server>> {
        Ok(caller.revision.all::<Server>().await?.to_vec())
    }

    /// Reads one server.
    #[crate::boxed]
    pub async fn get(&self, caller: &Permit<can::ReadActions>, name: &str) -> Result<Arc<Server>> {
        caller.revision.server(name).await
    }

    /// Deletes a server that no live action calls.
    #[crate::boxed]
    pub async fn delete(&self, caller: &Permit<can::WriteActions>, name: &str) -> Result<()> {
        let change = |draft: Draft| async move {
            let edit = Edit::remove(Kind::Server, &draft.revision.server(name).await?.name);
            self.planner.make(&draft, caller.principal(), edit, None).await.map(drop)
        };
        self.publisher.publish(&**caller, change).await
    }
}
