//! Finding the action behind a direct route.

use std::sync::Arc;

use writ_domain::action::{Method, RouteTable};

use super::catalog::Action;
use super::revision::Revision;
use crate::Result;

impl Revision {
    /// The action at `path`, live or not, and the values of the route's `{param}` segments.
    pub async fn action_at(
        &self,
        method: Method,
        path: &str,
    ) -> Result<Option<(Arc<Action>, Vec<(String, String)>)>> {
        let table = self.derived("", async {
            let mut table = RouteTable::default();
            for action in self.all::<Action>().await?.iter() {
                table.insert(action.definition.route(), action.id);
            }
            Ok(table)
        });
        let Some(id) = table.await?.find(method, path) else { return Ok(None) };
        let action = self.get::<Action>(&id.to_string()).await?;
        Ok(action.and_then(|action| {
            let params = action.definition.route().matches(path)?;
            Some((action, params))
        }))
    }
}
