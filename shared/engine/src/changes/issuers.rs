//! Declaring and deleting issuers. No use case returns a client secret.
//!
//! The issuer itself is written first, and is audited in the default environment. Then each
//! environment whose grants differ from it gets a change of its own. If that is cut short, the same
//! request again finishes it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use writ_domain::access::DEFAULT_ENVIRONMENT;
use writ_domain::fault::Faults;
use writ_domain::issuer::{Issuer, IssuerAccess, IssuerWrite, issuer_name};

use super::author::Author;
use super::draft::Draft;
use super::environments::existing_environment;
use super::precedence::Priority;
use super::publisher::Publisher;
use crate::base::Base;
use crate::config::{Config, StoredIssuer};
use crate::identity::{Names, Root};
use crate::ports::{Condition, Write};
use crate::runtime::Clock;
use crate::storage::{Storage, layout, read_concurrently, record};
use crate::{Error, Result, Settings};

const MAX_ISSUERS: usize = 100;

/// An issuer, as the root key's holder reads it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct IssuerSummary {
    pub name: String,
    #[serde(flatten)]
    pub issuer: Issuer,
    pub has_client_secret: bool,
    /// What to register at the provider, for an issuer with a `clientId`.
    pub redirect_uri: Option<String>,
}

/// Manages the deployment's issuers.
pub struct Issuers {
    publisher: Arc<Publisher>,
    config: Arc<Config>,
    storage: Arc<Storage>,
    settings: Arc<Settings>,
    clock: Arc<Clock>,
}

impl Issuers {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        let Base { config, storage, settings, clock, .. } = base.clone();
        Self { publisher: publisher.clone(), config, storage, settings, clock }
    }

    /// Declares an issuer, in place of any of that name.
    #[crate::boxed]
    pub async fn put(&self, root: &Root, name: &str, wanted: IssuerWrite) -> Result<IssuerSummary> {
        issuer_name(name.into()).map_err(|faults| faults.under("name"))?;
        let IssuerWrite { mut issuer, client_secret } = wanted;
        self.check(name, &mut issuer).await?;
        let (issuer, client_secret) = (&issuer, &client_secret);
        let change = |draft: Draft| async move {
            let before = self.replaced(name, issuer).await?;
            let held = before.as_ref().and_then(|before| before.client_secret.as_ref());
            let is_same_client =
                |it: &StoredIssuer| it.issuer.issuer == issuer.issuer && issuer.client_id.is_some();
            let client_secret = match client_secret {
                Some(Some(value)) => {
                    Some(draft.store_secret(&StoredIssuer::slot(name), held, value).await?)
                }
                // A secret is never sent to a provider other than the one that it was given for.
                None if before.as_ref().is_some_and(is_same_client) => held.cloned(),
                _ => None,
            };
            held.filter(|_| client_secret.is_none()).inspect(|handle| draft.discard_secret(handle));
            let continued = before.as_ref().filter(|before| before.issuer.names_people_as(issuer));
            let id = continued.map_or_else(|| self.clock.new_id(), |before| before.id);
            let stored =
                StoredIssuer { name: name.to_owned(), id, issuer: issuer.clone(), client_secret };
            draft.write(Write::Put(record::put(
                StoredIssuer::key(name),
                &stored,
                Condition::Always,
            )));
            let mut environments = self.environments_ever_named(name).await?;
            environments.extend(issuer.environments().into_iter().map(ToOwned::to_owned));
            let key = layout::issuer_environments(name);
            draft.write(Write::Put(record::put(key, &environments, Condition::Always)));
            draft.leave_head();
            let summary = self.summary(stored);
            draft.audit(
                if before.is_some() { "issuer.updated" } else { "issuer.created" },
                name,
                &summary,
            );
            Ok(summary)
        };
        let summary =
            self.publisher.publish(Author::root(root, DEFAULT_ENVIRONMENT), change).await?;
        self.publish_grants(root, name).await?;
        Ok(summary)
    }

    /// Lists the issuers by name.
    #[crate::boxed]
    pub async fn list(&self, _: &Root) -> Result<Vec<IssuerSummary>> {
        Ok(StoredIssuer::all(&self.storage).await?.into_iter().map(|it| self.summary(it)).collect())
    }

    /// Describes one issuer.
    #[crate::boxed]
    pub async fn get(&self, _: &Root, name: &str) -> Result<IssuerSummary> {
        Ok(self.summary(self.existing(name).await?))
    }

    /// Deletes an issuer, which ends its people's sessions, tokens, waiting requests and votes.
    #[crate::boxed]
    pub async fn delete(&self, root: &Root, name: &str) -> Result<()> {
        let change = |draft: Draft| async move {
            let stored = self.existing(name).await?;
            draft.write(Write::Delete {
                key: StoredIssuer::key(name),
                condition: Condition::Always,
            });
            stored.client_secret.iter().for_each(|handle| draft.discard_secret(handle));
            draft.leave_head();
            draft.audit("issuer.deleted", name, &self.summary(stored));
            Ok(())
        };
        let author = Author::root(root, DEFAULT_ENVIRONMENT).with_priority(Priority::Revocation);
        let deleted = self.publisher.publish(author, change).await;
        self.publish_grants(root, name).await.and(deleted)
    }

    /// Refuses an issuer that could not be reached, or whose grants name what is missing or is
    /// another's. It leaves each grant's environment named by its name.
    async fn check(&self, name: &str, issuer: &mut Issuer) -> Result<()> {
        if let Ok(url) = issuer.issuer.parse() {
            let transport = self.settings.egress.check_transport(&url);
            transport.map_err(|error| Faults::from(error).under("issuer"))?;
        }
        for grant in &mut issuer.grants {
            grant.environment =
                existing_environment(&self.config, &grant.environment).await?.to_owned();
        }
        for environment in issuer.environments() {
            let revision = self.config.revision(environment).await?;
            if let Some(access) = IssuerAccess::of(name, self.clock.new_id(), issuer, environment) {
                Names::read(&revision).await?.check_grants(&access).await?;
            }
        }
        Ok(())
    }

    /// The issuer that has this name now, if the others leave room for `issuer` under it.
    async fn replaced(&self, name: &str, issuer: &Issuer) -> Result<Option<StoredIssuer>> {
        let all = StoredIssuer::all(&self.storage).await?;
        let (mut own, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| it.name == name);
        let takes_the_same = |other: &&StoredIssuer| {
            let (url, audience) = (&other.issuer.issuer, &other.issuer.audience);
            *url == issuer.issuer && audience.is_some() && *audience == issuer.audience
        };
        if let Some(other) = others.iter().find(takes_the_same) {
            return Err(Error::invalid(
                "audience",
                format!("is already used by the issuer {}, which has the same URL", other.name),
            ));
        }
        if others.len() >= MAX_ISSUERS {
            return Err(Error::Conflict(format!(
                "A deployment has at most {MAX_ISSUERS} issuers."
            )));
        }
        Ok(own.pop())
    }

    /// Brings every environment's copy of an issuer's grants in line with the issuer as it now stands.
    async fn publish_grants(&self, root: &Root, name: &str) -> Result<()> {
        let stored = &StoredIssuer::load(&self.storage, name).await?;
        let publish_in = |environment: String| async move {
            let held = self.config.revision(&environment).await?.get::<IssuerAccess>(name).await?;
            if held.as_deref() == stored.as_ref().and_then(|it| it.access(&environment)).as_ref() {
                return Ok(());
            }
            let change = |draft: Draft| async move {
                // It is read again, so that of two changes at once the later one's grants stand.
                let stored = StoredIssuer::load(&self.storage, name).await?;
                let access = stored.and_then(|stored| stored.access(&draft.revision.environment));
                match &access {
                    Some(access) => draft.put(access),
                    None => draft.delete::<IssuerAccess>(name),
                }
                draft.audit("issuer.grants_changed", name, &access);
                Ok(())
            };
            let author = Author::root(root, &environment).without_idempotency_key();
            self.publisher.publish(author.with_priority(Priority::Revocation), change).await
        };
        let environments = self.environments_ever_named(name).await?;
        read_concurrently(environments.into_iter().map(publish_in).collect()).await.map(drop)
    }

    /// The environments that may hold a copy of an issuer's grants. The list only grows, and outlasts
    /// the issuer, so that a request which is repeated after a failure finds them all.
    async fn environments_ever_named(&self, name: &str) -> Result<BTreeSet<String>> {
        if issuer_name(name.into()).is_err() {
            return Ok(BTreeSet::new());
        }
        let found = self.storage.load(&layout::issuer_environments(name)).await?;
        Ok(found.map(|(names, _)| names).unwrap_or_default())
    }

    async fn existing(&self, name: &str) -> Result<StoredIssuer> {
        let stored = StoredIssuer::load(&self.storage, name).await?;
        stored.ok_or_else(|| Error::NotFound(format!("There is no issuer \"{name:.128}\".")))
    }

    fn summary(
        &self,
        StoredIssuer { name, issuer, client_secret, .. }: StoredIssuer,
    ) -> IssuerSummary {
        let server = self.settings.server().filter(|_| issuer.client_id.is_some());
        let redirect_uri = server.map(|server| server.redirect_uri(&name));
        IssuerSummary { name, issuer, has_client_secret: client_secret.is_some(), redirect_uri }
    }
}
