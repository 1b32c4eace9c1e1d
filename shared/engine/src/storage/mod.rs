//! How the engine uses the store: where things are kept, in what form, and how commits are retried.

pub mod commit;
pub mod layout;
pub mod record;
pub mod scan;
