//! MCP servers as they are stored.

use std::sync::Arc;

use writ_domain::action::Server;

use super::revision::Revision;
use super::setting::Setting;
use crate::{Error, Result};

impl Setting for Server {
    const KIND: &'static str = "server";

    fn name(&self) -> String {
        self.name.clone()
    }
}

impl Revision {
    /// Finds a server that must exist.
    pub async fn server(&self, name: &str) -> Result<Arc<Server>> {
        self.get(name).await?.ok_or_else(|| Error::not_found("server", name))
    }
}
