//! Connected accounts and their tokens.
//!
//! An integration is configuration. A connection is not: the functions that send calls must write
//! refreshed tokens, and may not write configuration. So each call that uses one reads its item,
//! which is also why a deleted or replaced connection takes effect at once.

mod callback;
mod discovery;
mod item;
mod link;
mod oauth;
mod own_account;
mod rejection;
mod store;
mod token_reply;
mod tokens;

pub use callback::{Callback, Callbacks};
pub(crate) use discovery::Discoverer;
pub use item::{ConnectionStatus, ConnectionSummary};
pub(crate) use item::{Grant, LoadedConnection};
pub use link::{Link, client_document};
pub(crate) use oauth::OAuthClients;
pub(crate) use store::Connections;
pub(crate) use tokens::{AccessToken, Tokens};
