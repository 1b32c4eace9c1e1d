//! The one error of every use case. The API maps it to HTTP.

use writ_domain::fault::Faults;

use crate::ports::Unavailable;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was not accepted. What became of an accepted call is in its record instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Faults),
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    ActionDisabled(String),
    #[error("{0}")]
    Halted(String),
    #[error("{0}")]
    AlreadyDecided(String),
    #[error(
        "This idempotency key was already used for a different request. Use a new key for a new request."
    )]
    KeyReuse,
    #[error("{0}")]
    NotConnected(String),
    /// A provider could not be read, so there is nothing to show.
    #[error("{0}")]
    ProviderUnavailable(String),
    #[error("{0}")]
    TooLarge(String),
    /// Nothing was sent to a provider.
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Error {
    pub fn invalid(path: &str, message: impl Into<String>) -> Self {
        Self::Invalid(Faults::one(path, message))
    }

    pub fn not_found(kind: &str, reference: &str) -> Self {
        Self::NotFound(format!("There is no {kind} \"{reference:.128}\" in this environment."))
    }

    pub fn unavailable(why: impl Into<String>) -> Self {
        Self::Unavailable(Unavailable(why.into()))
    }
}
