//! Writ's use cases, and the ports through which they reach the world.
//!
//! Depends on the domain alone. It knows nothing of HTTP routes, SQLite or AWS.

pub mod ports;
