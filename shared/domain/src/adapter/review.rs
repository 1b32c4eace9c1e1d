//! What an adapter found out, for the person who approves the call.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{diff, json};

/// The largest diff, as JSON. A preview keeps it in one stored item with an input of the largest size.
const MAX_DIFF_BYTES: usize = 96 * 1024;
const MAX_TEXT_LENGTH: usize = 1024;

/// What a back end read at the provider before a call was shown or sent.
#[derive(Default)]
pub struct Preflight {
    pub facts: Vec<Fact>,
    /// The state that the write builds on, such as a file's blob. An approval holds only while it lasts.
    pub basis: Option<String>,
}

/// One labelled fact for an approver. Its text comes from an agent or a provider, and is never markup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Fact {
    pub label: String,
    #[serde(flatten)]
    pub detail: Detail,
}

/// The value of a fact.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Detail {
    Text {
        text: String,
    },
    /// In minor units.
    Money {
        amount: u64,
        currency: String,
    },
    Addresses {
        addresses: Vec<String>,
    },
    /// A unified diff. The call's input always has the whole new text.
    Diff {
        diff: String,
        truncated: bool,
    },
}

impl Detail {
    /// Whether it may be only the start of a longer text.
    pub(crate) fn may_be_cut(&self) -> bool {
        match self {
            Self::Text { text } => text.chars().count() >= MAX_TEXT_LENGTH,
            Self::Diff { truncated, .. } => *truncated,
            Self::Money { .. } | Self::Addresses { .. } => false,
        }
    }
}

impl Fact {
    pub(super) fn text(label: &str, text: &str) -> Self {
        Self::new(label, Detail::Text { text: format!("{text:.MAX_TEXT_LENGTH$}") })
    }

    pub(super) fn money(label: &str, amount: u64, currency: &str) -> Self {
        Self::new(label, Detail::Money { amount, currency: currency.to_owned() })
    }

    pub(super) fn addresses(label: &str, addresses: &[String]) -> Self {
        Self::new(label, Detail::Addresses { addresses: addresses.to_vec() })
    }

    pub(super) fn diff(label: &str, old: &str, new: &str) -> Self {
        let mut diff = diff::unified(old, new);
        let whole = diff.len();
        while !json::fits(&diff, MAX_DIFF_BYTES) {
            diff.truncate(diff.floor_char_boundary(diff.len().min(MAX_DIFF_BYTES) / 20 * 19));
        }
        Self::new(label, Detail::Diff { truncated: diff.len() < whole, diff })
    }

    /// The amount of the fact that has this label.
    pub(super) fn amount_in(facts: &[Self], label: &str) -> Option<u64> {
        match facts.iter().find(|fact| fact.label == label)?.detail {
            Detail::Money { amount, .. } => Some(amount),
            _ => None,
        }
    }

    fn new(label: &str, detail: Detail) -> Self {
        Self { label: label.to_owned(), detail }
    }
}
