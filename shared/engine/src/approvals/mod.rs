//! Approvals: asking people, and counting their votes.

mod inbox;
mod store;
mod vote;

pub use inbox::{ApprovalDetail, ApprovalFilter};
