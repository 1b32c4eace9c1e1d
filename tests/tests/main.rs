//! The black-box tests, as one binary with a module for each subject.
//!
//! A test under a module named `local` needs this machine: a fake clock, a restart, wrapped ports or
//! the real process. The rest also run against a deployment, with `--skip local::`.

#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "tests fail by panicking"
)]

mod actions;
mod adapters;
mod approvals;
mod approvers;
mod auth;
mod aws;
mod budgets;
mod cancellation;
mod cases;
mod changes;
mod command;
mod connections;
mod console;
mod data_folder;
mod deliveries;
mod direct_routes;
mod discovery;
mod dispatch;
mod expectations;
mod extensions;
mod faults;
mod field;
mod formats;
mod fuzz;
mod guides;
mod idempotency;
mod import;
mod invocations;
mod jobs;
mod keys;
mod limit_rules;
mod limits;
mod locked_database;
mod long_calls;
mod lookups;
mod mcp;
mod memory;
mod multipart;
mod nearly_full;
mod openapi;
mod outcomes;
mod pauses;
mod policies;
mod postgres;
mod previews;
mod privacy;
mod races;
mod read_back;
mod receipts;
mod recovery;
mod refund_rules;
mod requests;
mod rotation;
mod secrets;
mod servers;
mod shadow;
mod sign_on;
mod simulation;
mod suspension;
mod unknown;
mod upgraded;
mod webhooks;
mod wire;

mod process {
    mod local;
}
mod overload;
