//! The one error of every use case. Each interface maps it, and words its remedy, in its own way.

use std::any::Any;
use std::fmt::Display;

use writ_domain::access::Role;
use writ_domain::backend::Obstacle;
use writ_domain::change::Rejection;
use writ_domain::connection::Owner;
use writ_domain::credential::CredentialError;
use writ_domain::fault::Faults;
use writ_domain::invocation::{IllegalTransition, RejectionReason};
use writ_domain::oauth::OAuthError;
use writ_domain::principal_budget::BudgetSpent;
use writ_domain::remedy::Remedy;
use writ_domain::sizes::TooLarge;

use crate::ports::Unavailable;

/// The result of a use case.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was not accepted. What became of an accepted call is in its record instead.
///
/// Its text is for the caller, and names no route or flag. [`Error::cause`] is for the log alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Faults),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error(transparent)]
    BudgetSpent(#[from] BudgetSpent),
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("This key or sign-in lacks the scope {0}. Roles that hold it: {roles}.", roles = Role::holding(.0))]
    MissingScope(String),
    #[error("The root key manages environments and keys, and holds no scope.")]
    RootHasNoScopes,
    #[error(
        "The principal \"{0}\" is suspended. None of its keys works until an operator resumes it."
    )]
    Suspended(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("There is no environment \"{0}\".")]
    NoEnvironment(String),
    #[error("The action \"{0}\" has been deleted.")]
    ActionDeleted(String),
    #[error(transparent)]
    ActionDisabled(#[from] Disabled),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Halted(String),
    #[error("{0}")]
    AlreadyDecided(String),
    #[error("This environment is protected, so this change needs approval. Nothing was changed.")]
    NeedsApproval,
    #[error(
        "This idempotency key was already used for a different request. Use a new key for a new request."
    )]
    KeyReuse,
    #[error("The call was not made: {0} is not connected.")]
    EndUserNotConnected(Owner),
    #[error("A link needs Writ's public URL, and none is set.")]
    NoPublicUrl,
    #[error(transparent)]
    OAuth(#[from] OAuthError),
    /// An MCP server did not give its list of tools.
    #[error("The tools of the server {server} could not be read: {why}.")]
    ServerUnread { server: String, why: String, remedy: Option<Box<Remedy>> },
    /// Something that the call needs is not there. The call path records it on the call.
    #[error("The call could not be made: {0}.")]
    Obstacle(#[from] Obstacle),
    /// A rule does not let the call through. The call path records it on the call.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A fault that may pass. Nothing was sent to a provider.
    #[error(
        "Writ is busy or cannot reach its store. Try again shortly, with the same idempotency key."
    )]
    Unavailable(#[from] Unavailable),
    /// The caller, its environment or its provider has its whole share of this process. Nothing was claimed.
    #[error("Writ is busy: {0}. Try again shortly, with the same idempotency key.")]
    Overloaded(&'static str),
    /// A damaged record or a bug, which trying again will not mend.
    #[error("Writ met an internal error. An operator can find the cause in its log.")]
    Internal(String),
}

/// Why an action that exists cannot be called.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Disabled {
    #[error("The action {action} has been deleted.")]
    Deleted { action: String },
    #[error("The action {action} is disabled. An operator can enable it again.")]
    ByOperator { action: String },
    #[error("The action {action} cannot be called, because its vendor {vendor} is not enabled.")]
    VendorNotEnabled { action: String, vendor: String },
    #[error(
        "The action {action} cannot be called, because its vendor {vendor} has not been granted the scope {scope}."
    )]
    ScopeNotGranted { action: String, vendor: String, scope: String },
}

/// A rule's reason not to send a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub reason: RejectionReason,
    pub message: String,
}

impl From<CredentialError> for Error {
    fn from(error: CredentialError) -> Self {
        Self::Obstacle(error.into())
    }
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Invalid(faults) => Self::Invalid(faults),
            Rejection::Conflict(message) => Self::Conflict(message),
        }
    }
}

impl From<IllegalTransition> for Error {
    fn from(error: IllegalTransition) -> Self {
        Self::internal(error)
    }
}

impl Error {
    /// The error for one faulty field.
    pub fn invalid(path: &str, message: impl Into<String>) -> Self {
        Self::Invalid(Faults::one(path, message))
    }

    /// The error for a name or id that nothing of this kind has.
    pub fn not_found(kind: &str, reference: &str) -> Self {
        Self::NotFound(format!("There is no {kind} \"{reference:.128}\" in this environment."))
    }

    /// The error for a fault that may pass. `cause` goes to the log.
    pub fn unavailable(cause: impl Into<String>) -> Self {
        Self::Unavailable(Unavailable(cause.into()))
    }

    /// The error for a fault of Writ's own. `cause` goes to the log.
    pub fn internal(cause: impl Display) -> Self {
        Self::Internal(cause.to_string())
    }

    /// The error for what a panic carried.
    pub fn panicked(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        Self::Internal(format!("a task panicked: {}", text.unwrap_or_default()))
    }

    pub(crate) fn refused(reason: RejectionReason, message: impl Into<String>) -> Self {
        Self::Refused(Refusal { reason, message: message.into() })
    }

    /// Whether the same request may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Overloaded(_))
    }

    /// Whether the fault is Writ's or its store's, and not the request's.
    pub fn is_server_fault(&self) -> bool {
        self.is_transient() || matches!(self, Self::Internal(_))
    }

    /// Reports a server fault that a request is about to be answered with. Load that is shed is only
    /// counted, since a line for each would let one caller flood the log.
    pub fn report(&self, request_id: impl Display) {
        match self {
            Self::Overloaded(_) => crate::metric::count("Shed", 1),
            fault if fault.is_server_fault() => {
                tracing::error!(%request_id, cause = fault.cause(), "a request failed")
            }
            _ => {}
        }
    }

    /// What the log should say. For a server fault that is more than the caller is told.
    pub fn cause(&self) -> String {
        match self {
            Self::Unavailable(Unavailable(cause)) | Self::Internal(cause) => cause.clone(),
            public => public.to_string(),
        }
    }

    /// What would let the request through, where one step does.
    pub fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Invalid(faults) => faults.remedy().cloned(),
            Self::RootHasNoScopes => Some(Remedy::CreateKey),
            Self::NoEnvironment(name) => Some(Remedy::CreateEnvironment { name: name.clone() }),
            Self::ActionDeleted(name) => Some(Remedy::RestoreAction { name: name.clone() }),
            Self::ActionDisabled(
                Disabled::VendorNotEnabled { vendor, .. }
                | Disabled::ScopeNotGranted { vendor, .. },
            ) => Some(Remedy::EnableVendor { vendor: vendor.clone() }),
            Self::EndUserNotConnected(owner) => {
                Some(Remedy::ConnectAccount { integration: owner.integration.clone() })
            }
            Self::NeedsApproval => Some(Remedy::ProposeChange),
            Self::NoPublicUrl => Some(Remedy::SetPublicUrl),
            Self::ServerUnread { remedy, .. } => remedy.as_deref().cloned(),
            Self::Obstacle(Obstacle::Credential(error)) => error.remedy(),
            _ => None,
        }
    }
}
