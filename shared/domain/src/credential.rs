//! Why a secret or a connected account cannot be used. No message holds a value.

use crate::fault::Faults;
use crate::owner::Owner;
use crate::remedy::Remedy;

/// Why a credential cannot be used. Retrying will not help: somebody must store, pin or connect something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CredentialError {
    #[error("the secret {0} does not exist")]
    NoSecret(String),
    #[error("the secret {0} has been deleted")]
    SecretDeleted(String),
    #[error("the vault no longer has the value of the secret {0}; store it again")]
    SecretLost(String),
    #[error("the secret {0} is not pinned to a host; save the action again")]
    SecretNotPinned(String),
    #[error(
        "the secret {name} may not go to the host {host}: allowedHosts is {allowed}; to widen it, store it again with its value"
    )]
    HostNotAllowed { name: String, host: String, allowed: String },
    #[error(
        "the secret {name} may not have the placement {placement}: allowedPlacements is {allowed}; to widen it, store it again with its value"
    )]
    PlacementNotAllowed { name: String, placement: String, allowed: String },
    #[error(
        "the secret {0} goes to each account's own host, so it must be stored with allowedHosts, and with allowedPlacements that fit this action"
    )]
    NeedsExplicitPins(String),
    /// The destination is `HOST:PORT`.
    #[error("a credential travels only over https, unless {0} is an allowed egress destination")]
    InsecureTransport(String),
    #[error("the integration {0} does not exist")]
    NoIntegration(String),
    #[error("the integration {0} has been deleted")]
    IntegrationDeleted(String),
    #[error(
        "a token of the integration {id} may not go to the host {host}: it goes only to {allowed}"
    )]
    TokenHostNotAllowed { id: String, host: String, allowed: String },
    #[error("the vault no longer has the client secret of {0}; store it again")]
    ClientSecretLost(String),
    #[error("the integration {0} has no client secret, which its grant needs")]
    NoClientSecret(String),
    #[error("{0} is not connected")]
    NotConnected(Owner),
    #[error("{0} has been disconnected or replaced")]
    Disconnected(Owner),
    #[error("{0} is disabled while that principal is suspended")]
    OwnerSuspended(Owner),
    #[error("its account has been connected again, and may now be a different account")]
    AccountReplaced,
    #[error("{owner} cannot be used, since {cause}; reconnect it")]
    NeedsReconnect { owner: Owner, cause: &'static str },
    #[error("the token of {owner} could not be refreshed: {cause}")]
    RefreshFailed { owner: Owner, cause: String },
    #[error("no token could be fetched for {owner}: {cause}")]
    FetchFailed { owner: Owner, cause: String },
    /// The value cannot be written in its place in the request.
    #[error("{place} {problem}")]
    Unwritable { place: String, problem: String },
    /// The provider did not take it, or it is of the wrong account.
    #[error("{0}")]
    Rejected(String),
}

impl CredentialError {
    /// What would mend it, where one step does.
    pub fn remedy(&self) -> Option<Remedy> {
        match self.clone() {
            Self::NoSecret(name)
            | Self::SecretDeleted(name)
            | Self::SecretLost(name)
            | Self::NeedsExplicitPins(name)
            | Self::HostNotAllowed { name, .. }
            | Self::PlacementNotAllowed { name, .. } => Some(Remedy::StoreSecret { name }),
            Self::InsecureTransport(destination) => Some(Remedy::AllowEgress { destination }),
            Self::NoIntegration(id)
            | Self::IntegrationDeleted(id)
            | Self::ClientSecretLost(id)
            | Self::NoClientSecret(id) => Some(Remedy::DeclareIntegration { id }),
            Self::NotConnected(owner)
            | Self::Disconnected(owner)
            | Self::NeedsReconnect { owner, .. } => {
                Some(Remedy::ConnectAccount { integration: owner.integration })
            }
            _ => None,
        }
    }
}

impl From<CredentialError> for Faults {
    fn from(error: CredentialError) -> Self {
        Self::one("", error.to_string()).with_remedy(error.remedy())
    }
}
