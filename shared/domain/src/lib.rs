//! Writ's rules as pure, synchronous functions.
//!
//! Nothing here reads a clock, a file, a socket or a source of randomness: callers pass those in.
//! The crate depends on no other part of Writ and on no library that does I/O.

pub mod access;
pub mod action;
pub mod adapter;
pub mod address;
pub mod approval;
pub mod audit;
pub mod backend;
mod budget;
pub mod change;
pub mod connection;
pub mod credential;
mod diff;
pub mod digest;
pub mod document;
pub mod erasure;
pub mod event;
pub mod fault;
pub mod fields;
mod finding;
pub mod id;
pub mod impact;
pub mod import;
pub mod invocation;
pub mod issuer;
pub mod json;
pub mod limit;
pub mod lookup;
pub mod mask;
mod method;
pub mod oauth;
mod owner;
pub mod paging;
pub mod path;
mod pattern;
pub mod plural;
pub mod policy;
pub mod principal_budget;
pub mod reach;
pub mod receipt;
pub mod redact;
pub mod remedy;
pub mod reply;
pub mod request;
pub mod retry_after;
pub mod rule;
pub mod schema;
pub mod seal;
pub mod secret;
mod secret_use;
pub mod sizes;
mod template;
pub mod visible;
pub mod webhook;
