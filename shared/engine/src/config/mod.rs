//! An environment's configuration: read through a [`revision::Revision`], written through a
//! [`change::Change`], and audited.

pub mod actions;
mod audit;
pub mod catalog;
pub(crate) mod change;
pub mod environments;
pub mod extensions;
pub mod import;
pub mod keys;
pub mod limits;
pub mod manifest;
pub mod policies;
pub mod registry;
pub mod revision;
mod routes;
pub mod secrets;
mod vetter;
