//! Who goes first among an environment's changes.
//!
//! In one process, changes of one priority take turns, and wait for no others. Between priorities
//! and processes the first commit wins. An urgent change that has lost asks for precedence in the
//! store, and the others start no new try until it is through.

use std::time::Duration;

use crate::ports::{Condition, Stamp, Write};
use crate::runtime::Deadline;
use crate::storage::{CommitOptions, Storage, layout, record};

/// How long a request for precedence is honoured, since its process may have died.
const YIELD_TIMEOUT: Duration = Duration::from_millis(500);

/// The queue that a change waits in. The urgent kinds have one each, so neither holds up the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Priority {
    Ordinary,
    Halt,
    Revocation,
}

/// One change's part in asking for precedence and in giving it.
pub(super) struct Precedence<'a> {
    storage: &'a Storage,
    environment: &'a str,
    is_urgent: bool,
    /// The stamp of this change's own open request.
    asked: Option<Stamp>,
    /// The request that this change last gave way to, and until when it does.
    yielding: Option<(Stamp, Deadline)>,
}

impl<'a> Precedence<'a> {
    pub fn new(storage: &'a Storage, environment: &'a str, priority: Priority) -> Self {
        let is_urgent = priority != Priority::Ordinary;
        Self { storage, environment, is_urgent, asked: None, yielding: None }
    }

    /// Whether to wait for the change that made the `open` request. An urgent change waits once.
    pub fn must_yield(&mut self, open: Option<Stamp>) -> bool {
        let Some(open) = open.filter(|open| Some(*open) != self.asked) else { return false };
        let until = match self.yielding {
            Some((known, until)) if known == open || self.is_urgent => until,
            _ => Deadline::after(YIELD_TIMEOUT),
        };
        self.yielding = Some((open, until));
        !until.has_passed()
    }

    /// Asks the others to wait, if this change is urgent.
    pub async fn ask(&mut self, by: Deadline) {
        if self.is_urgent {
            self.asked = self.store(true, by).await;
        }
    }

    /// The write that closes the open request, for the commit of a change that has gone ahead.
    pub fn close(&mut self) -> Write {
        self.asked = None;
        self.write(false)
    }

    /// Closes this change's request, if it ended without a commit that did.
    pub async fn withdraw(self, by: Deadline) {
        if self.asked.is_some() {
            self.store(false, by).await;
        }
    }

    /// A failure is passed over, since it can only cost time.
    async fn store(&self, is_open: bool, by: Deadline) -> Option<Stamp> {
        let options = CommitOptions { durable: false, ..by.within(YIELD_TIMEOUT).into() };
        self.storage.commit(vec![self.write(is_open)], options).await.ok()?.stamp()
    }

    fn write(&self, is_open: bool) -> Write {
        Write::Put(record::put(layout::precedence(self.environment), &is_open, Condition::Always))
    }
}
