//! Connecting, listing and disconnecting accounts. No use case returns a token.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::SignedDuration;
use secrecy::ExposeSecret;
use writ_domain::connection::{
    AccountRef, Connection, ConnectionFilter, Integration, NewConnection, Owner,
};
use writ_domain::credential::CredentialError;
use writ_domain::fault::Faults;
use writ_domain::id::Serial;
use writ_domain::rule;

use super::draft::{Draft, Guard};
use super::publisher::Publisher;
use crate::base::Base;
use crate::config::{Revision, StoredIntegration};
use crate::connections::{ConnectionSummary, Connections, Grant, Link};
use crate::identity::{Caller, MayConnect, Permit, Person, can};
use crate::ports::{Condition, Write};
use crate::runtime::Clock;
use crate::secrets::Sealer;
use crate::storage::{Page, PageRequest, layout};
use crate::{Error, Result};

const PAGE_SIZE: usize = 1000;
const LINK_LIFETIME: SignedDuration = SignedDuration::from_mins(30);
/// A link that needs approval works only once it has that, which must leave people the time.
const PROPOSED_LINK_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// An integration in which a person can have an account, and the one that they have.
pub struct OwnAccount {
    pub id: String,
    pub integration: Integration,
    pub connection: Option<ConnectionSummary>,
}

/// Manages the accounts that are connected in an environment.
pub struct Accounts {
    publisher: Arc<Publisher>,
    connections: Arc<Connections>,
    sealer: Arc<Sealer>,
    clock: Arc<Clock>,
}

impl Accounts {
    pub(crate) fn new(base: &Base, publisher: &Arc<Publisher>) -> Self {
        Self {
            publisher: publisher.clone(),
            connections: base.connections.clone(),
            sealer: base.sealer.clone(),
            clock: base.clock.clone(),
        }
    }

    /// Stores a token, in place of any that the same owner had.
    pub async fn connect(
        &self,
        caller: &impl MayConnect,
        wanted: NewConnection,
    ) -> Result<ConnectionSummary> {
        let NewConnection { account, token, refresh_token, expires_at } = wanted;
        let grant = Grant { access: token, refresh: refresh_token, expires_at, lifetime: None };
        let (account, grant, environment) = (&account, &grant, caller.environment());
        let change = |draft: Draft| async move {
            let connection = self.new_connection(caller, &draft.revision, account).await?;
            let all = draft.revision.integrations().await?;
            let is_own = |its: &StoredIntegration| its.integration.own_client().is_some();
            if account.end_user.is_none() && all.get(&account.integration).is_some_and(is_own) {
                return Err(Error::invalid(
                    "integration",
                    "signs in with its own client, so the workspace's account cannot be given a token",
                ));
            }
            if grant.refresh.is_some() && connection.bounds.token_url.is_none() {
                let message = "can be used only if the integration has oauth.tokenUrl, where Writ would redeem it";
                return Err(Error::invalid("refreshToken", message));
            }
            let stored = self.connections.seal(environment, connection, grant).await?;
            let summary = stored.summary(self.clock.now());
            draft.write(stored.write(environment, Condition::Always));
            let before = self.connections.load(environment, &summary.id).await?;
            draft.show_before(&before.map(|found| found.stored.summary(self.clock.now())));
            leave_head(&draft, summary.end_user.as_deref());
            draft.audit("connection.created", &summary.id, &summary);
            Ok(summary)
        };
        self.publisher.publish(&**caller, change).await
    }

    /// Makes a link at which a person connects their account by OAuth.
    pub async fn create_link(
        &self,
        caller: &impl MayConnect,
        account: &AccountRef,
    ) -> Result<Link> {
        // The answer is stored under an idempotency key, and the state in its URL is a credential.
        let key = &self.sealer.key().await?;
        let context = &format!("link\n{}\n{}", caller.environment(), caller.name());
        let change = |draft: Draft| async move {
            let connection = self.new_connection(caller, &draft.revision, account).await?;
            leave_head(&draft, connection.owner.end_user.as_deref());
            let waits = draft.guard == Guard::Defers && connection.owner.end_user.is_none();
            let lifetime = if waits { PROPOSED_LINK_LIFETIME } else { LINK_LIFETIME };
            draft.audit("connection.link_created", &connection.owner.connection_id(), &connection);

            let (link, write) = self
                .connections
                .new_link(&draft.revision, connection, caller.principal(), lifetime)
                .await?;
            draft.write(write);
            Ok(Link { url: key.seal(context, &link.url.into(), self.clock.random()), ..link })
        };
        let Link { url, expires_at } = self.publisher.publish(&**caller, change).await?;
        let url = key.open(context, &url).map_err(|_| {
            Error::Conflict("The link made under this idempotency key cannot be shown again. Ask under a new key.".into())
        })?;
        Ok(Link { url: url.expose_secret().to_owned(), expires_at })
    }

    /// Lists the connections that the caller may see.
    #[crate::boxed]
    pub async fn list(
        &self,
        caller: &Permit<can::ReadSecrets>,
        filter: ConnectionFilter,
    ) -> Result<Page<ConnectionSummary>> {
        let (environment, user) =
            (caller.environment(), caller.end_user_meant(filter.end_user.as_deref())?);
        let is_wanted = |id: &String| filter.integration.as_ref().is_none_or(|wanted| wanted == id);
        if user.is_none() {
            let page =
                PageRequest { cursor: filter.cursor.clone(), ..PageRequest::first(PAGE_SIZE) };
            return self
                .connections
                .list(environment, &page, |found| is_wanted(&found.integration))
                .await;
        }
        // One end user has at most one account in each integration, so nothing need be searched.
        let mut items = Vec::new();
        for id in caller.revision.integrations().await?.keys().filter(|id| is_wanted(id)) {
            let id = Owner { integration: id.clone(), end_user: user.clone() }.connection_id();
            let found = self.connections.load(environment, &id).await?;
            items.extend(found.map(|found| (id, found.stored.summary(self.clock.now()))));
        }
        Ok(Page { items, limit: PAGE_SIZE, next: None })
    }

    /// Lists a person's accounts, and the declared or used integrations in which they could have one.
    #[crate::boxed]
    pub async fn own(&self, person: &Person) -> Result<Vec<OwnAccount>> {
        let (revision, mut all) = (&person.revision, Vec::new());
        let (actions, origins) = (revision.actions().await?, &revision.settings.provider_urls);
        let live = actions.iter().filter(|action| !action.archived);
        let uses = live.filter_map(|action| action.definition.spec.uses(origins).connection);
        let used: BTreeSet<_> = uses.map(|it| it.integration).collect();
        for (id, stored) in revision.integrations().await?.iter() {
            let owner = Owner { integration: id.clone(), end_user: Some(person.name().to_owned()) };
            let found = self.connections.load(person.environment(), &owner.connection_id()).await?;
            let connection = found.map(|found| found.stored.summary(self.clock.now()));
            let is_offered = !stored.integration.shared && (!stored.built_in || used.contains(id));
            if is_offered || connection.is_some() {
                all.push(OwnAccount {
                    id: id.clone(),
                    integration: stored.integration.clone(),
                    connection,
                });
            }
        }
        Ok(all)
    }

    /// Reads one connection.
    #[crate::boxed]
    pub async fn get(
        &self,
        caller: &Permit<can::ReadSecrets>,
        id: &str,
    ) -> Result<ConnectionSummary> {
        self.visible(caller, id).await
    }

    /// Forgets the tokens. The grant itself is the account holder's to revoke, at the provider.
    pub async fn disconnect(&self, caller: &impl MayConnect, id: &str) -> Result<()> {
        let change = |draft: Draft| async move {
            let summary = self.visible(caller, id).await?;
            let key = layout::connection(caller.environment(), id);
            draft.write(Write::Delete { key, condition: Condition::Always });
            leave_head(&draft, summary.end_user.as_deref());
            draft.audit("connection.deleted", id, &summary);
            Ok(())
        };
        self.publisher.publish(&**caller, change).await
    }

    async fn new_connection(
        &self,
        caller: &Caller,
        revision: &Revision,
        account: &AccountRef,
    ) -> Result<Connection> {
        let (id, all) = (&account.integration, revision.integrations().await?);
        let missing =
            || Faults::from(CredentialError::NoIntegration(id.clone())).under("integration");
        let stored = all.get(id).ok_or_else(missing)?;
        Ok(Connection {
            owner: Owner {
                integration: id.clone(),
                end_user: caller.end_user_meant(account.end_user.as_deref())?,
            },
            bounds: stored.integration.bounds(account.host.as_deref())?,
            connected_at: self.clock.new_id::<Serial>().time(),
        })
    }

    async fn visible(&self, caller: &Caller, id: &str) -> Result<ConnectionSummary> {
        let missing = || Error::not_found("connection", id);
        rule::word(1..=64, "_-")(id.into()).map_err(|_| missing())?;
        let found = self.connections.load(caller.environment(), id).await?.ok_or_else(missing)?;
        let summary = found.stored.summary(self.clock.now());
        let is_visible =
            caller.end_user().is_none_or(|own| Some(own) == summary.end_user.as_deref());
        is_visible.then_some(summary).ok_or_else(missing)
    }
}

/// Marks a draft as a change to a connection.
///
/// A connection makes no new revision. An end user's is that person's own affair, while the
/// workspace's says where every call and lookup goes, and so is under protection.
fn leave_head(draft: &Draft, end_user: Option<&str>) {
    draft.leave_head();
    if end_user.is_some() {
        draft.exempt();
    }
}
