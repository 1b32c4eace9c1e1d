//! Writ's use cases, and the ports through which they reach the world.
//!
//! Depends on the domain alone. It knows nothing of HTTP routes, SQLite or AWS.
//!
//! A use case is a method of [`Engine`]. It checks the caller's scope before it reads the request,
//! which is why most take their body as plain JSON.

pub mod approvals;
pub mod auth;
pub mod calls;
pub mod config;
pub mod connections;
mod engine;
mod error;
pub mod metric;
pub mod once;
pub mod ports;
mod receipts;
pub mod sessions;
pub mod settings;
mod storage;
pub mod webhooks;
mod work;

pub use engine::{Engine, Settings};
pub use error::{Error, Result};
pub use storage::scan::{Page, PageRequest};
pub use work::Swept;
