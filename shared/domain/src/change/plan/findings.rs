//! What is wrong with a change.

use crate::change::edit::{Change, Edit};
use crate::fault::{Faults, join};

/// Why a change cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error(transparent)]
    Invalid(Faults),
    /// A request for one item is sound, but another item stands in its way.
    #[error("{0}")]
    Conflict(String),
}

/// The faults and warnings of a change, each at its place in the request.
pub(super) struct Findings {
    faults: Faults,
    /// The first fault that only says that another item is in the way, in a request for one item.
    conflict: Option<String>,
    warnings: Faults,
}

fn path(edit: Option<&Edit>, field: &str) -> String {
    join(edit.map_or("", |edit| &edit.path), field)
}

impl Findings {
    pub fn new(change: &Change) -> Self {
        Self { faults: Faults::default(), conflict: None, warnings: change.warnings.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn add(&mut self, edit: Option<&Edit>, field: &str, message: impl Into<String>) {
        self.faults.add(path(edit, field), message);
    }

    pub fn add_under(&mut self, edit: Option<&Edit>, field: &str, faults: Faults) {
        self.faults.add_under(&path(edit, field), faults);
    }

    /// Records that another item is in the way. In a request for one item that is a conflict, and in
    /// any other an ordinary fault.
    pub fn conflict(&mut self, edit: Option<&Edit>, field: &str, message: String) {
        match edit {
            Some(edit) if edit.path.is_empty() => _ = self.conflict.get_or_insert(message),
            Some(_) => self.add(edit, field, message),
            None => self.add(None, "prune", message),
        }
    }

    pub fn warn(&mut self, edit: Option<&Edit>, field: &str, message: String) {
        self.warnings.add(path(edit, field), message);
    }

    /// The warnings, unless there is a fault.
    pub fn finish(self) -> Result<Faults, Rejection> {
        self.faults.or(()).map_err(Rejection::Invalid)?;
        self.conflict.map_or(Ok(self.warnings), |message| Err(Rejection::Conflict(message)))
    }
}
