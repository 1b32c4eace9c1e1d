//! Writ's rules as pure, synchronous functions.
//!
//! Nothing here reads a clock, a file, a socket or a source of randomness: callers pass those in.
//! The crate depends on no other part of Writ and on no library that does I/O.

pub mod action;
pub mod address;
pub mod digest;
pub mod document;
pub mod fault;
pub mod fields;
pub mod id;
pub mod impact;
pub mod json;
pub mod path;
pub mod redact;
pub mod reply;
pub mod request;
pub mod rule;
pub mod schema;
pub mod seal;
pub mod sizes;
mod template;
