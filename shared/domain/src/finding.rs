//! How a write is to be read back, and what that can show, whatever the back end.

use std::time::Duration;

use serde_json::Value;

/// What one read-back showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Matched,
    /// The provider answered, and the write does not show.
    Mismatch(Miss),
    /// The answer says nothing about the write.
    Unavailable(String),
    /// The provider has the write, and has not finished with it.
    InProgress(String),
    /// The provider has the write, and it did less than was asked.
    FellShort(String),
    /// The provider's own record says that the write came to nothing.
    Failed(String),
    /// The credential may write but not read, so asking again is of no use.
    Unreadable(String),
    /// A job has neither matched nor failed. It is this call's only if the provider accepted the call.
    JobRunning(Miss),
    /// A job has failed, with the same reservation.
    JobFailed(String),
}

/// Why a read-back's reply does not show the write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Miss {
    /// What the call's maker may be told.
    pub why: String,
    /// The values that were expected and found. They may be from a record that the maker cannot read.
    pub comparison: Option<String>,
}

impl Miss {
    /// A miss that compares no values.
    pub fn new(why: impl Into<String>) -> Self {
        Self { why: why.into(), comparison: None }
    }
}

impl Finding {
    /// The values that it compares, if it does.
    pub(crate) fn comparison(&self) -> Option<&String> {
        match self {
            Self::Mismatch(miss) | Self::JobRunning(miss) => miss.comparison.as_ref(),
            _ => None,
        }
    }

    /// What it says, which may quote a reply.
    pub(crate) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Matched => Vec::new(),
            Self::Mismatch(Miss { why, comparison })
            | Self::JobRunning(Miss { why, comparison }) => {
                std::iter::once(why).chain(comparison).collect()
            }
            Self::Unavailable(why)
            | Self::InProgress(why)
            | Self::FellShort(why)
            | Self::Failed(why)
            | Self::Unreadable(why)
            | Self::JobFailed(why) => vec![why],
        }
    }
}

/// How one write is to be read back.
pub struct ReadBackPlan {
    pub delay: Duration,
    /// Whether a write whose reply was lost can be found.
    pub can_recover: bool,
    /// Whether the reply that settles the call becomes its output.
    pub gives_output: bool,
    /// What is needed of the write's reply.
    pub response: Value,
}
