//! What every route shares: reading requests, and the envelopes of success and failure.

pub mod body;
pub mod deferral;
pub mod extract;
pub mod failure;
pub mod frame;
pub mod router;
pub mod span;
pub mod success;
