//! Audit entries without their details, kept in memory by the block.
//!
//! The log has no index, and one change may add thousands of entries. An entry never changes, so a
//! process reads each block once, and then searches it without the store.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use writ_domain::audit::AuditEntry;

use crate::Result;
use crate::identity::Caller;
use crate::ports::{Item, Range};
use crate::storage::{Storage, layout, record};

const BLOCK_SIZE: u64 = 250;
/// The blocks that one walk goes through. A search then goes on from a cursor.
const MAX_WALKED_BLOCKS: usize = 200;
/// How many blocks are kept in memory, which is about 25 MiB.
const MAX_KEPT_BLOCKS: usize = 400;
/// How long one walk goes on reading blocks that are not in memory.
const WALK_TIMEOUT: Duration = Duration::from_secs(4);

/// What a search needs of one entry.
#[derive(Clone)]
pub(super) struct Outline {
    pub revision: u64,
    pub at: Timestamp,
    pub principal: String,
    pub event: String,
    /// Its subject in lower case.
    pub folded_subject: String,
    /// What it is about: an id, or the name of what has none.
    pub thing: String,
}

impl Outline {
    /// Leaves out an entry's detail and hashes.
    pub fn of(AuditEntry { body, .. }: &AuditEntry) -> Self {
        Self {
            revision: body.revision,
            at: body.at,
            principal: body.principal.clone(),
            event: body.change.event.clone(),
            folded_subject: body.change.subject.to_lowercase(),
            thing: body.change.thing().to_owned(),
        }
    }

    /// The kind of thing that it is about, such as `limit`.
    pub fn kind(&self) -> &str {
        self.event.split_once('.').map_or(&self.event, |(kind, _)| kind)
    }

    /// Whether one change wrote both. All of a change's entries are signed at one instant.
    pub fn is_with(&self, other: &Self) -> bool {
        self.at == other.at && self.principal == other.principal
    }
}

type Block = Arc<Vec<Outline>>;

/// The blocks that have been read, by environment and number.
pub(super) struct Outlines {
    storage: Arc<Storage>,
    blocks: Mutex<HashMap<(String, u64), Block>>,
}

impl Outlines {
    pub fn new(storage: &Arc<Storage>) -> Self {
        Self { storage: storage.clone(), blocks: Mutex::default() }
    }

    /// Shows `visit` the entries from number `from` back, for as long as it answers true. If the
    /// walk ends early of itself, it gives the number of the last entry that it came to.
    pub async fn walk_back(
        &self,
        reader: &Caller,
        from: u64,
        mut visit: impl FnMut(&Outline) -> bool,
    ) -> Result<Option<u64>> {
        let until = reader.deadline.within(WALK_TIMEOUT);
        for (walked, number) in (0..from.div_ceil(BLOCK_SIZE)).rev().enumerate() {
            let last = from.min((number + 1) * BLOCK_SIZE);
            if walked > 0 && (walked == MAX_WALKED_BLOCKS || until.has_passed()) {
                return Ok(Some(last + 1));
            }
            let block = self.block(reader.environment(), number, last).await?;
            if !block.iter().rev().filter(|entry| entry.revision <= from).all(&mut visit) {
                break;
            }
        }
        Ok(None)
    }

    /// Reads one block as far as the entry `last`, or finds it read.
    async fn block(&self, environment: &str, number: u64, last: u64) -> Result<Block> {
        let place = (environment.to_owned(), number);
        let known = self.blocks.lock().get(&place).cloned().unwrap_or_default();
        let known_end = known.last().map_or(number * BLOCK_SIZE, |entry| entry.revision);
        if known_end >= last {
            return Ok(known);
        }
        let sort = |revision| Some(layout::audit_entry(environment, revision).sort);
        let range = Range {
            after: sort(known_end),
            before: sort(last + 1),
            ..Range::first(layout::audit_log(environment), 0)
        };
        let read = |item: &Item| Ok(Outline::of(&record::decode(item)?));
        let block = Arc::new([known.to_vec(), self.storage.scan(range, read).await?].concat());
        // A gap may be the part of a large change that is not in place yet.
        if block.len() as u64 == last - number * BLOCK_SIZE {
            let mut blocks = self.blocks.lock();
            if blocks.len() >= MAX_KEPT_BLOCKS {
                blocks.clear();
            }
            blocks.insert(place, block.clone());
        }
        Ok(block)
    }
}
