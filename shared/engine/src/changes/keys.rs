//! Making and revoking API keys.

use std::sync::Arc;

use writ_domain::access::{ApiKey, Bearer, DEFAULT_ENVIRONMENT, NewKey};

use super::author::Author;
use super::draft::Draft;
use super::environments::existing_environment;
use super::precedence::Priority;
use super::publisher::Publisher;
use crate::approvals::Approvals;
use crate::base::Base;
use crate::config::{Config, StoredKey};
use crate::identity::{Names, Root};
use crate::runtime::Clock;
use crate::storage::{find_concurrently, read_concurrently};
use crate::{Error, Result};

/// Manages the API keys of every environment.
pub struct Keys {
    publisher: Arc<Publisher>,
    approvals: Arc<Approvals>,
    config: Arc<Config>,
    clock: Arc<Clock>,
}

impl Keys {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        let Base { approvals, config, clock, .. } = base.clone();
        Self { publisher: publisher.clone(), approvals, config, clock }
    }

    /// Makes a key, and gives it with its bearer text. A repeat under one idempotency key has no
    /// text, since none is stored.
    #[crate::boxed]
    pub async fn create(&self, root: &Root, wanted: &NewKey) -> Result<(ApiKey, Option<String>)> {
        if wanted.expires_at.is_some_and(|end| end <= self.clock.now()) {
            return Err(Error::invalid("expiresAt", "must be in the future"));
        }
        let reference = wanted.environment.as_deref().unwrap_or(DEFAULT_ENVIRONMENT);
        let environment = existing_environment(&self.config, reference).await?;
        let key = wanted.grant(self.clock.new_id(), environment);
        let bearer = Bearer::mint(&key, self.clock.random());
        let stored = &StoredKey::new(key, &bearer);
        let change = |draft: Draft| async move {
            Names::read(&draft.revision).await?.check_key(&stored.key).await?;
            draft.put(stored);
            draft.audit("key.created", &stored.key.name, &stored.key);
            Ok(stored.key.clone())
        };
        let made: ApiKey = self.publisher.publish(Author::root(root, environment), change).await?;
        let bearer = (made.id == stored.key.id).then_some(bearer);
        Ok((made, bearer))
    }

    /// Lists the keys of one environment or of all, oldest first.
    #[crate::boxed]
    pub async fn list(&self, _: &Root, environment: Option<&str>) -> Result<Vec<ApiKey>> {
        let names = match environment {
            Some(reference) => {
                vec![existing_environment(&self.config, reference).await?.to_owned()]
            }
            None => self.config.environment_names().await?,
        };
        let read = |name: String| async move {
            self.config.revision(&name).await?.all::<StoredKey>().await
        };
        let lists = read_concurrently(names.into_iter().map(read).collect()).await?;
        let mut keys: Vec<_> =
            lists.iter().flat_map(|list| list.iter()).map(|stored| stored.key.clone()).collect();
        keys.sort_by_key(|key| key.id);
        Ok(keys)
    }

    /// Revokes a key at once, and has a worker end its waiting requests.
    #[crate::boxed]
    pub async fn revoke(&self, root: &Root, id: &str) -> Result<()> {
        let found = self.environment_of(id).await?;
        // With no such key, a repeat of an earlier revocation may still have its answer.
        let environment = found.as_deref().unwrap_or(DEFAULT_ENVIRONMENT);
        let change = |draft: Draft| async move {
            let missing = || Error::NotFound(format!("There is no key \"{id:.128}\"."));
            let stored = draft.get::<StoredKey>(id).await?.ok_or_else(missing)?;
            draft.delete::<StoredKey>(id);
            draft.write(self.approvals.plan_cancellation(environment, &stored.key.principal));
            draft.audit("key.revoked", &stored.key.name, &stored.key);
            Ok(())
        };
        let author = Author::root(root, environment).with_priority(Priority::Revocation);
        self.publisher.publish(author, change).await
    }

    /// Finds a key's environment, without waiting for the others to answer.
    async fn environment_of(&self, id: &str) -> Result<Option<String>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        let look = |name: String| async move {
            Ok(self.config.revision(&name).await?.key(id).await?.map(|_| name))
        };
        find_concurrently(self.config.environment_names().await?.into_iter().map(look).collect())
            .await
    }
}
