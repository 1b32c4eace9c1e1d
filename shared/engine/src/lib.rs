//! Writ's use cases, and the ports through which they reach the world.
//!
//! It depends on the domain alone, and knows nothing of HTTP routes, SQLite or AWS. A use case is a
//! method of a service. It takes a typed command, and a [`identity::Permit`] for the scope it needs.
//!
//! Each module may use only those that are listed below it. `tests/layers.rs` holds them to that.
//!
//! ```text
//! services     what each function is given
//! workers      due work: messages, the sweep and start-up
//! proposals    changes of many items: tried on past calls, submitted, applied once approved
//! erasures     erasing personal data on request
//! inbox        approvals with their calls, and votes
//! calls        admit → preflight → [park] → claim → send → settle → read back
//! changes      every change to configuration, audited
//! checkup      probes of a live deployment, and what they find
//! sign_on      issuers' sign-ins, and Writ's own OAuth codes and tokens
//! base         the services below, wired together
//! listings     MCP servers' lists of tools, asked of a worker
//! approvals    requests and their votes
//! connections  accounts and their tokens
//! ledger       limits' counts: take, give back, report
//! catalog      what callers may learn of the actions
//! identity     principals, permits, sessions and access tokens
//! receipts     signing outcomes
//! outbox       events, written in the commit that causes them
//! config       one revision of an environment, cached and compiled
//! readiness    whether a process should be sent requests
//! secrets      the vault's values
//! storage      keys, records, retried commits, lists and the queue
//! runtime      the clock, deadlines and tasks
//! settings     what an operator sets for a whole deployment
//! error        the one error of every use case
//! metric       samples for the host's metrics
//! trace        spans for the host's tracer
//! testing      the ports in memory
//! ports        Store, Queue, Vault, Outbound, Clock
//! ```

pub mod approvals;
mod base;
pub mod calls;
pub mod catalog;
pub mod changes;
pub mod checkup;
pub mod config;
pub mod connections;
pub mod erasures;
mod error;
pub mod identity;
pub mod inbox;
pub mod ledger;
pub mod listings;
pub mod metric;
mod outbox;
pub mod ports;
pub mod proposals;
pub mod readiness;
pub mod receipts;
pub mod runtime;
mod secrets;
pub mod services;
pub mod settings;
pub mod sign_on;
pub mod storage;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
pub mod trace;
pub mod workers;

/// Makes an `async fn` return a boxed future. Every use case that another crate calls has it, and so
/// do the large steps that many share.
///
/// A plain `async fn` is compiled in each crate that awaits it, and the compiler proves its whole tree
/// of futures `Send` again for every layer that a handler goes through.
use async_recursion::async_recursion as boxed;
pub use base::Base;
pub use error::{Disabled, Error, Refusal, Result};
pub use services::Services;
pub use settings::Settings;
pub use storage::{Page, PageRequest};
