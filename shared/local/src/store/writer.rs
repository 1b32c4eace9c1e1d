//! The one thread that writes. It takes every job that is waiting, and commits them in one
//! transaction with one sync.

use std::iter::once;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, ErrorCode, ffi};
use tokio::sync::oneshot;
use writ_engine::ports::{Commit, CommitError, Key, Write};
use writ_engine::storage::is_hot;

use super::checkpoint::Checkpoints;
use super::write::Statements;
use super::{Shared, unfiled};

const MAX_GROUP_SIZE: usize = 256;
/// A group of this many durable commits shows a heavy load. With fewer callers than that, waiting
/// for more commits leaves the cores idle and costs more than it saves.
const BUSY_GROUP_SIZE: usize = 16;
const TARGET_GROUP_SIZE: usize = 20;
const FILL_INTERVAL: Duration = Duration::from_micros(150);
/// How long a job that nobody waits for is held, so that others can share its transaction.
const LINGER: Duration = Duration::from_millis(2);
/// How soon answered commits whose transaction failed are tried again, if no other job comes.
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// Small enough that the commits in the same group hardly notice.
pub const PRUNE_BATCH_SIZE: usize = 64;

/// How a job ended. `Prune` gives the number of items that it removed, `File` gives 1 if there are more
/// steps, and any other job gives 0.
pub type Outcome = Result<usize, CommitError>;

pub enum Job {
    Commit(Commit),
    Prune(Timestamp),
    /// Takes a step in filing the items that wait for it.
    File,
    /// Brings a hot item into memory.
    Load(Key),
    /// Is answered once all that came before it has been written.
    Nothing,
    /// Clears the files of what has been deleted. It cannot be part of a transaction, so it follows one.
    Scrub,
}

/// Moves all of the log into the database, and cuts it to nothing. That conflicts with a reader.
fn scrub(connection: &Connection) -> Outcome {
    let is_busy = super::schema::zero_free_space(connection).and_then(|()| {
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))
    });
    match is_busy.map_err(|error| CommitError::Rejected(error.to_string()))? {
        true => Err(CommitError::Conflict),
        false => Ok(0),
    }
}

pub struct Waiting {
    pub job: Job,
    pub reply: Option<oneshot::Sender<Outcome>>,
}

impl Job {
    fn durable(&self) -> bool {
        matches!(self, Job::Commit(commit) if commit.durable)
    }

    fn changed_keys(&self) -> impl Iterator<Item = &Key> {
        let writes = if let Job::Commit(commit) = self { &commit.writes[..] } else { &[] };
        writes.iter().map(Write::key)
    }
}

struct Writer<'c> {
    connection: &'c Connection,
    statements: Statements<'c>,
    shared: &'c Shared,
    syncing: bool,
}

/// Runs until every sender has gone.
pub fn run(
    connection: Connection,
    mut checkpoints: Checkpoints,
    shared: Arc<Shared>,
    jobs: Receiver<Waiting>,
) -> rusqlite::Result<()> {
    let statements = Statements::prepare(&connection, &shared.unfiled)?;
    let mut writer = Writer { connection: &connection, statements, shared: &shared, syncing: true };
    let mut crowded = false;
    loop {
        let behind = !shared.unwritten.lock().is_empty();
        let first = match jobs.recv_timeout(if behind { RETRY_AFTER } else { Duration::MAX }) {
            Ok(first) => first,
            Err(RecvTimeoutError::Timeout) => Waiting { job: Job::Nothing, reply: None },
            Err(RecvTimeoutError::Disconnected) => {
                if behind {
                    writer.serve(Vec::new());
                }
                return unfiled::file_all(&connection);
            }
        };
        if first.reply.is_none() {
            std::thread::park_timeout(LINGER);
        }
        let mut group: Vec<_> = once(first).chain(jobs.try_iter()).take(MAX_GROUP_SIZE).collect();
        if crowded {
            fill(&mut group, &jobs);
        }
        crowded = group.iter().filter(|waiting| waiting.job.durable()).count() >= BUSY_GROUP_SIZE;
        writer.serve(group);
        if let Err(error) = checkpoints.tend(&connection) {
            tracing::error!(%error, "moving the log into the database failed");
        }
    }
}

/// Group commit: under load, waits briefly so that more commits share one transaction, which costs a
/// sync and some ten pages whatever it holds. It stops as soon as they arrive only one at a time.
fn fill(group: &mut Vec<Waiting>, jobs: &Receiver<Waiting>) {
    while group.len() < TARGET_GROUP_SIZE {
        std::thread::sleep(FILL_INTERVAL);
        let before = group.len();
        group.extend(jobs.try_iter().take(MAX_GROUP_SIZE - before));
        if group.len() <= before + 1 {
            break;
        }
    }
}

impl Writer<'_> {
    fn serve(&mut self, mut group: Vec<Waiting>) {
        let Shared { hot, counts, owed, unwritten, failing, .. } = self.shared;
        let again = |commit| Waiting { job: Job::Commit(commit), reply: None };
        group.splice(..0, unwritten.lock().iter().cloned().map(again));
        let changed = group.iter().flat_map(|waiting| waiting.job.changed_keys());
        changed.filter(|key| is_hot(key)).for_each(|key| hot.forget(key));
        let outcomes = self.transact(&group);
        self.statements.filer.end_transaction(outcomes.is_ok());
        if outcomes.is_err() || group.iter().any(|waiting| matches!(waiting.job, Job::Commit(_))) {
            failing.store(outcomes.is_err(), Relaxed);
        }
        let answered = group.iter().filter_map(|waiting| match waiting {
            Waiting { job: Job::Commit(commit), reply: None } => Some(commit),
            _ => None,
        });
        if outcomes.is_ok() {
            // In this order, so that a reader never takes a commit that is only queued for tried.
            unwritten.lock().clear();
            owed.fetch_sub(answered.count(), Release);
        } else {
            *unwritten.lock() = answered.cloned().collect();
        }
        let outcomes = outcomes.unwrap_or_else(|error| {
            tracing::error!(%error, "writing to the database failed");
            counts.failures.fetch_add(1, Relaxed);
            // Even a failed condition is in doubt: it may have met a write that is now undone.
            vec![Err(error); group.len()]
        });
        if self.connection.is_autocommit() || self.execute("ROLLBACK").is_ok() {
            for waiting in &group {
                if let Job::Load(key) = &waiting.job {
                    hot.load(self.connection, key);
                }
            }
        }
        counts.transactions.fetch_add(1, Relaxed);
        let mut scrubs = Vec::new();
        for (Waiting { job, reply }, outcome) in group.into_iter().zip(outcomes) {
            match (job, reply) {
                (Job::Scrub, Some(reply)) if outcome.is_ok() => scrubs.push(reply),
                (_, Some(reply)) => drop(reply.send(outcome)),
                (_, None) => {}
            }
        }
        for reply in scrubs {
            reply.send(scrub(self.connection)).ok();
        }
    }

    fn transact(&mut self, group: &[Waiting]) -> Result<Vec<Outcome>, CommitError> {
        let outcomes = self.stage(group).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => CommitError::Conflict,
            _ => CommitError::Rejected(error.to_string()),
        })?;
        self.execute("COMMIT").map_err(|error| {
            // A log that could not be written has no commit mark. One that could not be synced may.
            match error.sqlite_error().map(|error| error.extended_code.get()) {
                Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE) => {
                    CommitError::Rejected(error.to_string())
                }
                _ => CommitError::Indeterminate(error.to_string()),
            }
        })?;
        Ok(outcomes)
    }

    fn stage(&mut self, group: &[Waiting]) -> rusqlite::Result<Vec<Outcome>> {
        let durable = group.iter().any(|waiting| waiting.job.durable());
        if durable != self.syncing {
            let level = if durable { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.syncing = durable;
        }
        self.execute("BEGIN IMMEDIATE")?;
        let outcomes = group.iter().map(|waiting| match &waiting.job {
            Job::Commit(commit) => Ok(self.statements.commit(commit)?.map_or(Ok(0), Err)),
            Job::File => self.statements.filer.step().map(|has_more| Ok(has_more.into())),
            Job::Prune(now) => self.statements.prune(*now, PRUNE_BATCH_SIZE).map(Ok),
            Job::Load(_) | Job::Nothing | Job::Scrub => Ok(Ok(0)),
        });
        outcomes.collect()
    }

    fn execute(&self, sql: &str) -> rusqlite::Result<()> {
        self.connection.prepare_cached(sql)?.execute([]).map(drop)
    }
}
