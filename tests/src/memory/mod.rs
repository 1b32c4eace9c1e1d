//! The ports in memory, for the simulation and for tests that wrap them.

mod store;
mod vault;

pub use store::MemoryStore;
pub use vault::{MemoryVault, ROOT_KEY};
