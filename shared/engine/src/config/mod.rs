//! An environment's configuration: read through a [`revision::Revision`], written through a
//! [`change::Change`], and audited.

mod actions;
mod audit;
pub mod catalog;
pub(crate) mod change;
pub mod environments;
pub mod extensions;
mod import;
pub(crate) mod keys;
mod limits;
pub mod manifest;
mod policies;
pub mod registry;
pub mod revision;
mod routes;
pub(crate) mod secrets;
mod vetter;
