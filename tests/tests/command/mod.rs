//! The client commands, run as a user runs them.

mod local;
