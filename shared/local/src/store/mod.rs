//! The store on SQLite: one writer thread, readers beside it, and a write-ahead log.

mod checkpoint;
mod hot;
mod read;
mod schema;
mod unfiled;
mod write;
mod writer;

use std::fs::File;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use rusqlite::Connection;
use tokio::sync::{Semaphore, oneshot};
use writ_engine::ports::{
    Commit, CommitError, ExportedItem, Index, IndexEntry, Item, Key, Maintenance, Range, Statistic,
    Store, StoreCounts, Unavailable, Write, flat_key,
};
use writ_engine::storage::{is_hot, is_scattered};

use self::checkpoint::Checkpoints;
use self::hot::HotItems;
use self::read::Readers;
pub use self::schema::copy;
use self::unfiled::UnfiledRows;
use self::writer::{Job, Outcome, PRUNE_BATCH_SIZE, Waiting};
use crate::error::{At, Error};
use crate::folder::{DATABASE, DataFolder, open_private, sync};

const WRITER_CACHE_KIB: i32 = 2048;
const MAX_CONCURRENT_SCANS: usize = 4;
/// The most commits that may have been answered before they are written. Past it, each waits for the writer.
const MAX_OWED: usize = 128;
/// A commit of more bytes than this takes its turn among the large ones.
const MAX_SMALL_COMMIT: usize = 16 * 1024;
/// The most bytes of large commits in one transaction, which every small commit in it waits for.
const MAX_LARGE_BYTES: usize = 512 * 1024;
/// Checkpoints are the writer's business. A log that a long read has stretched is cut back after it.
/// Another program's lock is waited for only briefly, since each commit is retried to its own deadline.
const WRITER_SETTINGS: &str = "PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 33554432; PRAGMA busy_timeout = 250; PRAGMA secure_delete = ON";

/// How often emptying the log is tried, and how long apart, while readers are still in it.
const MAX_LOG_TRIES: usize = 40;
const LOG_RETRY_DELAY: Duration = Duration::from_millis(250);

/// The `Store` port on one SQLite file.
pub struct SqliteStore {
    shared: Arc<Shared>,
    open: RwLock<Option<Open>>,
    scans: Arc<Semaphore>,
    /// The bytes of large commits that may be on their way to the writer.
    large_commits: Semaphore,
    identity: String,
}

struct Shared {
    readers: Readers,
    hot: HotItems,
    unfiled: UnfiledRows,
    counts: StoreCounts,
    /// Commits that have been answered and are not in the database yet.
    owed: AtomicUsize,
    /// Those of them whose transaction failed, oldest first. Each later one starts with them.
    unwritten: Mutex<Vec<Commit>>,
    /// Whether the last transaction failed, in which case nothing is answered ahead of time.
    failing: AtomicBool,
    /// Last, so that it is closed after every connection.
    _database: Arc<File>,
}

struct Open {
    jobs: mpsc::Sender<Waiting>,
    writer: JoinHandle<()>,
    _folder: DataFolder,
}

impl SqliteStore {
    /// Opens the folder's database, and makes it if there is none.
    pub fn open(folder: &DataFolder) -> Result<Self, Error> {
        let path = folder.path().join(DATABASE);
        let database = Arc::new(open_private(&path).at(&path)?);
        let connection = schema::connect(&path, WRITER_CACHE_KIB).at(&path)?;
        schema::prepare(&connection, &path)?;
        sync(folder.path()).at(&path)?;
        let identity = schema::identity(&database.metadata().at(&path)?);
        connection.execute_batch(WRITER_SETTINGS).at(&path)?;
        if let Err(error) = schema::zero_free_space(&connection) {
            tracing::warn!(%error, "the database was not rewritten; the first erasure will try again");
        }

        unfiled::file_all(&connection).at(&path)?;
        let checkpoints = Checkpoints::new(schema::connect(&path, 16).at(&path)?, database.clone());
        let shared = Arc::new(Shared {
            readers: Readers::new(path.clone()),
            hot: HotItems::default(),
            unfiled: UnfiledRows::default(),
            counts: StoreCounts::default(),
            owed: AtomicUsize::new(0),
            unwritten: Mutex::default(),
            failing: AtomicBool::new(false),
            _database: database,
        });

        let (jobs, waiting) = mpsc::channel();
        let for_writer = shared.clone();
        let writer = thread::Builder::new().name("writ-store".into()).spawn(move || {
            if let Err(error) = writer::run(connection, checkpoints, for_writer, waiting) {
                tracing::error!(%error, "the database cannot be written");
            }
        });
        let open = Open { jobs, writer: writer.at(&path)?, _folder: folder.clone() };
        let scans = Arc::new(Semaphore::new(MAX_CONCURRENT_SCANS));
        Ok(Self {
            shared,
            open: RwLock::new(Some(open)),
            scans,
            large_commits: Semaphore::new(MAX_LARGE_BYTES),
            identity,
        })
    }

    /// Reads up to `limit` whole items that follow `after`, in the order of their flat keys. It is
    /// for a store that has taken no commit since it was opened, and so has nothing unfiled.
    pub async fn export(
        &self,
        after: Option<Key>,
        limit: usize,
    ) -> Result<Vec<ExportedItem>, Unavailable> {
        self.scan(move |connection| read::export(connection, after.as_ref(), limit)).await
    }

    /// A job with no `reply` waits for the writer's next round instead of waking it.
    fn submit(&self, job: Job, reply: Option<oneshot::Sender<Outcome>>) -> Result<(), CommitError> {
        let (open, awaited) = (self.open.read(), reply.is_some());
        let taken = open.as_ref().filter(|open| open.jobs.send(Waiting { job, reply }).is_ok());
        let writer = &taken.ok_or_else(|| CommitError::Rejected(closed().0))?.writer;
        if awaited {
            writer.thread().unpark();
        }
        Ok(())
    }

    async fn run(&self, job: Job) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        self.submit(job, Some(reply))?;
        outcome.await.unwrap_or_else(|_| Err(CommitError::Indeterminate(closed().0)))
    }

    /// Waits until every commit that has been answered has been tried.
    async fn catch_up(&self) {
        let owed = self.shared.owed.load(Acquire);
        if owed > 0 && owed > self.shared.unwritten.lock().len() {
            self.run(Job::Nothing).await.ok();
        }
    }

    /// An item of a commit that was answered, and that the database has not taken yet.
    fn unwritten(&self, key: &Key) -> Option<Item> {
        self.shared.unwritten.lock().iter().rev().find_map(|commit| {
            let write = commit.writes.iter().find(|write| write.key() == key)?;
            let Write::Put(put) = write else { return None };
            Some(Item { key: key.clone(), stamp: commit.stamp, body: put.body.clone(), count: 0 })
        })
    }

    /// A scan may read megabytes, so it runs off the async threads.
    async fn scan<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Unavailable> {
        self.catch_up().await;
        let turn = self.scans.clone().acquire_owned().await.map_err(|_| closed())?;
        let shared = self.shared.clone();
        let scan = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            shared.readers.with(read)
        });
        scan.await.map_err(|_| closed())?
    }
}

fn closed() -> Unavailable {
    Unavailable("the database is closed".into())
}

impl Drop for SqliteStore {
    fn drop(&mut self) {
        self.close();
    }
}

#[async_trait]
impl Store for SqliteStore {
    /// Reads on the caller's thread: a few pages cost less than a hop to another.
    async fn get(&self, key: &Key) -> Result<Option<Item>, Unavailable> {
        let hot = is_hot(key);
        if hot && let Some(item) = self.shared.hot.get(key) {
            return Ok(Some(item));
        }
        self.catch_up().await;
        if let Some(item) = self.unwritten(key) {
            return Ok(Some(item));
        }
        let row = is_scattered(key).then(|| self.shared.unfiled.get(&flat_key::of_item(key)));
        let item = self.shared.readers.with(|connection| match row.flatten() {
            Some(row) => read::get_or_unfiled(connection, key, row),
            None => read::get(connection, key),
        })?;
        if hot && item.is_some() {
            self.submit(Job::Load(key.clone()), None).ok();
        }
        Ok(item)
    }

    async fn range(&self, range: &Range) -> Result<Vec<Item>, Unavailable> {
        let range = range.clone();
        self.scan(move |connection| read::range(connection, &range)).await
    }

    async fn index(&self, index: Index, range: &Range) -> Result<Vec<IndexEntry>, Unavailable> {
        let range = range.clone();
        self.scan(move |connection| read::index(connection, index, &range)).await
    }

    async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        self.shared.counts.commits.fetch_add(1, Relaxed);
        let (Shared { owed, failing, .. }, job) = (&*self.shared, Job::Commit(commit.clone()));
        let body_size =
            |write: &Write| if let Write::Put(put) = write { put.body.len() } else { 0 };
        let size: usize = commit.writes.iter().map(body_size).sum();
        if size > MAX_SMALL_COMMIT {
            let _turn = self.large_commits.acquire_many(size.min(MAX_LARGE_BYTES) as u32).await;
            return self.run(job).await.map(drop);
        }
        let hot = commit.writes.iter().any(|write| is_hot(write.key()));
        if commit.durable || hot || failing.load(Relaxed) || owed.load(Relaxed) >= MAX_OWED {
            return self.run(job).await.map(drop);
        }
        owed.fetch_add(1, Release);
        self.submit(job, None)
    }

    async fn identity(&self) -> Result<String, Unavailable> {
        Ok(self.identity.clone())
    }

    /// Empties the log. In the file itself, whatever is deleted or moved is zeroed.
    async fn scrub(&self) -> Result<(), Unavailable> {
        let failed =
            |error: CommitError| Unavailable(format!("the database was not cleared: {error}"));

        for _ in 0..MAX_LOG_TRIES {
            match self.run(Job::Scrub).await {
                Err(CommitError::Conflict) => tokio::time::sleep(LOG_RETRY_DELAY).await,
                emptied => return emptied.map(drop).map_err(failed),
            }
        }
        Err(Unavailable("a reader keeps the database's log from being emptied".into()))
    }

    fn shards(&self) -> u8 {
        1
    }
}

#[async_trait]
impl Maintenance for SqliteStore {
    /// Files and removes a few items at a time, between other commits.
    async fn prune(&self, now: Timestamp) -> Result<(), CommitError> {
        // On a full disk filing fails, and pruning is what makes room.
        while self.run(Job::File).await.is_ok_and(|more| more > 0) {}
        loop {
            let pruned = self.run(Job::Prune(now)).await?;
            self.shared.counts.pruned.fetch_add(pruned as u64, Relaxed);
            if pruned < PRUNE_BATCH_SIZE {
                return Ok(());
            }
        }
    }

    fn statistics(&self) -> Vec<Statistic> {
        self.shared.counts.statistics()
    }

    fn close(&self) {
        let Some(Open { jobs, writer, _folder }) = self.open.write().take() else { return };
        self.shared.readers.close();
        drop(jobs);
        let _ = writer.join();
    }
}
