//! Who makes a request, and what they may do.
//!
//! Every credential resolves to a [`Principal`](writ_domain::access::Principal) with an authority
//! that can be checked again later. A use case takes a [`Permit`], which only a passed check makes.

mod access_tokens;
mod authenticator;
mod caller;
mod members;
mod names;
mod permit;
mod sessions;

pub(crate) use access_tokens::{ACCESS_TOKEN_PREFIX, AccessToken, TOKEN_CACHE_TIME};
pub use authenticator::Authenticator;
pub(crate) use authenticator::{NOT_A_KEY, current_principal, principal_since};
pub use caller::{Caller, Deferral, Identity, Root};
pub(crate) use members::{MAX_UNCONFIRMED_TIME, Member, Renewal};
pub(crate) use names::{Names, Outline, RosterEntry};
pub use permit::{MayConnect, Need, Permit, Person, can};
pub use sessions::{Session, SessionKind, Sessions, SignedIn};
