//! Fetching the secrets of one request, and checking once more that they may go where it goes.

use std::sync::Arc;

use writ_domain::access::Party;
use writ_domain::action::{Program, SecretUse};
use writ_domain::connection::ConnectionUse;
use writ_domain::credential::CredentialError;
use writ_domain::invocation::Invocation;
use writ_domain::redact::Redactor;
use writ_domain::request::{Credential, Filled, Rendered};

use super::session::Endpoint;
use crate::base::Base;
use crate::config::{Revision, StoredSecret};
use crate::connections::{AccessToken, Connections, LoadedConnection, Tokens};
use crate::runtime::Deadline;
use crate::secrets::{Revealed, Secrets};
use crate::{Error, Result};
use writ_domain::backend::Obstacle;

/// The values that one call may send, and must strike from whatever comes back.
#[derive(Default)]
pub(super) struct Credentials {
    secrets: Vec<(String, Arc<Revealed>)>,
    pub token: Option<Box<AccessToken>>,
    pub account_host: Option<String>,
    /// Whether the action itself names the host, so that it tells nothing of a call or an account.
    pub has_fixed_host: bool,
    pub redactors: Vec<Arc<Redactor>>,
    /// Whose session the requests go in, if their back end has sessions.
    pub session: Option<Box<Endpoint>>,
}

impl Credentials {
    /// Puts the values into a request's slots.
    pub fn fill(&self, request: &Rendered) -> Result<Filled, CredentialError> {
        request.fill(&|credential| match credential {
            Credential::Secret(name) => self
                .secrets
                .iter()
                .find(|(own, _)| **own == **name)
                .map(|(_, found)| found.value.clone()),
            Credential::Connection(_) => self.token.as_ref().map(|token| token.value.clone()),
            Credential::AccountHost => self.account_host.as_deref().map(Into::into),
        })
    }
}

/// Which connected account a request goes by, if its action uses one.
pub(super) enum Account<'a> {
    /// The one that a call is bound to, which has just been read.
    Loaded(&'a Party, Box<LoadedConnection>),
    /// The one that this call was bound to.
    BoundTo(&'a Invocation),
    /// Whichever this party has now, for a read of Writ's own.
    Of(&'a Party),
}

impl<'a> Account<'a> {
    /// Whom the request is made for.
    pub fn party(&self) -> &'a Party {
        match *self {
            Self::Loaded(party, _) | Self::Of(party) => party,
            Self::BoundTo(call) => &call.caller,
        }
    }
}

/// Finds the credentials of calls.
pub(super) struct CredentialResolver {
    secrets: Arc<Secrets>,
    connections: Arc<Connections>,
    tokens: Arc<Tokens>,
}

impl CredentialResolver {
    pub fn new(base: &Base, tokens: &Arc<Tokens>) -> Self {
        let Base { secrets, connections, .. } = base.clone();
        Self { secrets, connections, tokens: tokens.clone() }
    }

    /// Fetches an action's secrets, and the token of its account if it uses one.
    pub async fn resolve(
        &self,
        revision: &Revision,
        program: &Program,
        account: Account<'_>,
        by: Deadline,
    ) -> Result<Credentials> {
        let Some(wanted) = program.connection_use() else {
            return self.reveal(revision, program.secret_uses()).await;
        };
        let of_account = async {
            let connection = match account {
                Account::Loaded(_, connection) => *connection,
                Account::BoundTo(call) => self.bound_connection(revision, wanted, call).await?,
                Account::Of(party) => self.connections.usable(revision, wanted, party).await?,
            };
            self.with_account(revision, program, wanted, connection, by).await
        };
        Box::pin(of_account).await
    }

    async fn with_account(
        &self,
        revision: &Revision,
        program: &Program,
        wanted: &ConnectionUse,
        connection: LoadedConnection,
        by: Deadline,
    ) -> Result<Credentials> {
        let account_host = connection.stored.connection.bounds.host.clone();
        let mut uses = program.secret_uses().to_vec();
        if let Some(origin) = wanted.target.origin(account_host.as_deref()) {
            uses.extend(wanted.secret_uses(&origin));
        }
        let mut credentials = self.reveal(revision, &uses).await?;
        let token = self.tokens.access_token(revision, connection, by).await?;
        credentials.redactors.push(Arc::new(Redactor::new(&token.value)));
        Ok(Credentials { token: Some(Box::new(token)), account_host, ..credentials })
    }

    /// Reads the connection that a call was bound to, which must still be its owner's.
    async fn bound_connection(
        &self,
        revision: &Revision,
        wanted: &ConnectionUse,
        call: &Invocation,
    ) -> Result<LoadedConnection> {
        let owner = match self.connections.usable(revision, wanted, &call.caller).await {
            Ok(found) if Some(found.stored.connection.account()) == call.account => {
                return Ok(found);
            }
            Ok(other) => other.stored.connection.owner,
            Err(Error::Obstacle(Obstacle::Credential(CredentialError::NotConnected(owner)))) => {
                owner
            }
            Err(error) => return Err(error),
        };
        Err(CredentialError::Disconnected(owner).into())
    }

    async fn reveal(&self, revision: &Revision, uses: &[SecretUse]) -> Result<Credentials> {
        let mut credentials = Credentials::default();
        for wanted in uses {
            let name = &wanted.name;
            let stored = revision.get::<StoredSecret>(name).await?;
            let stored = stored.ok_or_else(|| CredentialError::SecretDeleted(name.clone()))?;
            stored.secret.releases(wanted)?;
            revision.settings.egress.check_transport(&wanted.origin)?;
            if credentials.secrets.iter().all(|(own, _)| own != name) {
                let revealed = self.secrets.reveal(revision.slot(name), &stored.handle).await?;
                let revealed = revealed.ok_or_else(|| CredentialError::SecretLost(name.clone()))?;
                credentials.redactors.push(revealed.redactor.clone());
                credentials.secrets.push((name.clone(), revealed));
            }
        }
        Ok(credentials)
    }
}
