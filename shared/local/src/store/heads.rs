//! The environments' head items, which every request reads, kept in memory.
//!
//! The writer takes a head out before changing it. A read that misses goes to the database, and asks
//! the writer to load the head between two transactions. So no read is ever stale. Heads never
//! expire, so pruning need not know about this.

use std::collections::HashMap;

use parking_lot::RwLock;
use rusqlite::Connection;
use writ_engine::ports::{Item, Key};

use super::read;

#[derive(Default)]
pub struct Heads(RwLock<HashMap<Key, Item>>);

impl Heads {
    pub fn covers(key: &Key) -> bool {
        key.partition.starts_with("head#")
    }

    pub fn get(&self, key: &Key) -> Option<Item> {
        self.0.read().get(key).cloned()
    }

    pub fn forget(&self, key: &Key) {
        self.0.write().remove(key);
    }

    /// Call it outside a transaction. A head that cannot be read is left to the readers.
    pub fn load(&self, connection: &Connection, key: &Key) {
        if let Ok(Some(item)) = read::get(connection, key) {
            self.0.write().insert(key.clone(), item);
        }
    }
}
