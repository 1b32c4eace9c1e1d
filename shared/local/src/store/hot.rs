//! The items that every request reads, kept in memory.
//!
//! The writer takes an item out before changing it. A read that misses goes to the database, and asks
//! the writer to load the item between two transactions. So no read is ever stale. These items never
//! expire, so pruning need not know about this.

use std::collections::HashMap;

use parking_lot::RwLock;
use rusqlite::Connection;
use writ_engine::ports::{Item, Key};

use super::read;

/// The items for which `is_hot` holds, as far as they have been read.
#[derive(Default)]
pub struct HotItems {
    items: RwLock<HashMap<Key, Item>>,
}

impl HotItems {
    pub fn get(&self, key: &Key) -> Option<Item> {
        self.items.read().get(key).cloned()
    }

    pub fn forget(&self, key: &Key) {
        self.items.write().remove(key);
    }

    /// Call it outside a transaction. An item that cannot be read is left to the readers.
    pub fn load(&self, connection: &Connection, key: &Key) {
        if let Ok(Some(item)) = read::get(connection, key) {
            self.items.write().insert(key.clone(), item);
        }
    }
}
