//! Putting settings' new values in place, each together with the value that it replaces.

use crate::Result;
use crate::config::{Past, SettingWrite};
use crate::ports::{Condition, MAX_WRITES, Write};
use crate::storage::{Storage, layout, read_concurrently, record};

/// What a commit's settings and audit entries may come to. The rest is for its own records.
const MAX_MOVED_WRITES: usize = MAX_WRITES - 10;
const MAX_MOVED_BYTES: usize = 2 * 1024 * 1024;

/// The writes that put each of `settings` in place as a part of `revision`. Their commit must be on
/// condition that nobody has changed these settings since this was called.
pub(super) async fn moves<'a>(
    storage: &Storage,
    environment: &str,
    revision: u64,
    settings: impl IntoIterator<Item = &'a SettingWrite>,
) -> Result<Vec<Vec<Write>>> {
    let of_one = |setting: &'a SettingWrite| async move {
        let (key, condition) = (setting.key(environment), Condition::Always);
        let mut writes = Vec::new();
        if setting.keeps_past {
            let place = layout::past(environment, &setting.kind, revision, &setting.name);
            let past = Past::from(storage.get(&key).await?);
            writes.push(Write::Put(record::put(place, &past, condition)));
        }
        writes.push(match &setting.body {
            Some(body) => Write::Put(record::put_body(key, body.clone(), condition)),
            None => Write::Delete { key, condition },
        });
        Ok(writes)
    };
    read_concurrently(settings.into_iter().map(of_one).collect()).await
}

/// How much of a commit has been taken up.
#[derive(Default)]
pub(super) struct CommitRoom {
    writes: usize,
    bytes: usize,
}

impl CommitRoom {
    /// Counts so many writes and bytes, and says whether all that has been counted fits.
    pub fn take(&mut self, writes: usize, bytes: usize) -> bool {
        (self.writes, self.bytes) = (self.writes + writes, self.bytes + bytes);
        self.writes <= MAX_MOVED_WRITES && self.bytes <= MAX_MOVED_BYTES
    }

    /// The same for these writes.
    pub fn take_all<'a>(&mut self, writes: impl IntoIterator<Item = &'a Write>) -> bool {
        writes
            .into_iter()
            .all(|write| self.take(1, if let Write::Put(put) = write { put.body.len() } else { 0 }))
    }
}
