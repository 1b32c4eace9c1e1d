//! Records are JSON under a format number.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use writ_domain::json;

use crate::ports::{Condition, Item, Key, Put, Stamp};
use crate::{Error, Result};

/// A process neither reads nor rewrites a record of a later format than this.
const MAX_FORMAT: u32 = 2;
/// Room for a call with its receipt.
const USUAL_SIZE: usize = 2048;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    data: T,
}

/// The text of a record that every release can read.
pub fn body(data: &impl Serialize) -> String {
    json::to_text_of_about(USUAL_SIZE, &Stored { format: 1, data })
}

/// The text of a record that a release which knows only format 1 would misread.
pub fn body_of_format_2(data: &impl Serialize) -> String {
    json::to_text(&Stored { format: 2, data })
}

/// A write of `data` that never expires and is in no index.
pub fn put(key: Key, data: &impl Serialize, condition: Condition) -> Put {
    put_body(key, body(data), condition)
}

/// The same, for a record that is text already.
pub fn put_body(key: Key, body: String, condition: Condition) -> Put {
    Put { key, body, entries: Vec::new(), expires_at: None, condition }
}

/// The condition that an item is still as it was read, or still absent.
pub fn unchanged(stamp: Option<Stamp>) -> Condition {
    stamp.map_or(Condition::Absent, Condition::Stamped)
}

/// Reads a record, and refuses one that is damaged or of a later format.
pub fn decode<T: DeserializeOwned>(item: &Item) -> Result<T> {
    let why = match serde_json::from_str::<Stored<T>>(&item.body) {
        Ok(stored) if stored.format <= MAX_FORMAT => return Ok(stored.data),
        _ => match serde_json::from_str::<Stored<IgnoredAny>>(&item.body) {
            Ok(stored) if stored.format > MAX_FORMAT => {
                format!("has format {}, from a newer Writ", stored.format)
            }
            _ => "is damaged".to_owned(),
        },
    };
    Err(Error::Internal(format!("the record {} {} {why}", item.key.partition, item.key.sort)))
}
