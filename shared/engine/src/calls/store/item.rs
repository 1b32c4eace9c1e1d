//! The stored form of a call.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use writ_domain::adapter::Fact;
use writ_domain::invocation::{Input, Invocation};
use writ_domain::json;
use writ_domain::lookup::Lookups;
use writ_domain::mask::Mask;
use writ_domain::reply::Reply;

use crate::Result;
use crate::calls::repeat::RepeatGuard;
use crate::ports::{Condition, Item, Key, Put, Stamp};
use crate::storage::record;

pub(super) const INPUT: &str = "input";
pub(super) const REPLY: &str = "reply";
pub(super) const REVIEW: &str = "review";
pub(super) const LOOKUPS: &str = "lookups";
/// The largest part that is kept in the call's own item, which every step rewrites.
pub(super) const MAX_INLINE_SIZE: usize = 2048;

/// A part that is in the call's own item when small, and in an item of its own when not.
#[derive(Serialize, Deserialize)]
pub(super) enum Part<'a, T: Clone> {
    #[serde(rename = "here")]
    Inline(Cow<'a, T>),
    #[serde(rename = "aside")]
    Separate,
}

impl<'a, T: Clone + Serialize> Part<'a, T> {
    /// Keeps a small part inline. A large one goes to `blobs`, if `key` says where to write it.
    pub fn place(value: Cow<'a, T>, key: impl Fn() -> Option<Key>, blobs: &mut Vec<Put>) -> Self {
        if json::fits(&value, MAX_INLINE_SIZE) {
            return Self::Inline(value);
        }
        blobs.extend(key().map(|key| record::put(key, &value, Condition::Always)));
        Self::Separate
    }
}

/// Encrypted text, in the call's own item when small, and otherwise in so many items of its own.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Sealed {
    Inline(String),
    Separate(u8),
}

impl Sealed {
    /// How many items of its own it has.
    pub fn items(sealed: Option<&Self>) -> u8 {
        if let Some(Self::Separate(count)) = sealed { *count } else { 0 }
    }
}

/// A call's own item.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CallItem<'a> {
    pub record: Cow<'a, Invocation>,
    pub input: Part<'a, Input>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Part<'a, Reply>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Part<'a, Vec<Fact>>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookups: Option<Part<'a, Lookups>>,
    /// The mask under which it was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mask: Option<Cow<'a, Mask>>,
    /// The real values that the mask hides, for as long as a step needs them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<Sealed>,
    #[serde(default, skip_serializing_if = "has_no_markers")]
    pub repeats: Cow<'a, RepeatGuard>,
    /// When the items that go with it expire, and it too once it is final.
    #[serde(default, with = "jiff::fmt::serde::timestamp::second::optional")]
    pub keep_until: Option<Timestamp>,
}

#[expect(clippy::ptr_arg, reason = "serde passes the field as it is")]
fn has_no_markers(guard: &Cow<RepeatGuard>) -> bool {
    guard.is_empty()
}

/// Of a call's item, only how long it is kept.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retention {
    #[serde(default, with = "jiff::fmt::serde::timestamp::second::optional")]
    keep_until: Option<Timestamp>,
}

/// A stored call whose large parts have not been read yet.
pub(in crate::calls) struct Header {
    pub(super) item: CallItem<'static>,
    pub(super) stamp: Stamp,
}

impl Header {
    /// Decodes a call's item. `None` once it is past its retention, however long the store takes to remove it.
    pub fn decode(item: &Item, now: Timestamp) -> Result<Option<Self>> {
        let header = Self { item: record::decode(item)?, stamp: item.stamp };
        let is_gone = !header.record().state().is_open()
            && header.item.keep_until.is_some_and(|end| end <= now);
        Ok((!is_gone).then_some(header))
    }

    /// Whether [`Self::decode`] would give the call. It seldom has to decode the record to tell.
    pub fn is_kept(item: &Item, now: Timestamp) -> Result<bool> {
        let Retention { keep_until } = record::decode(item)?;
        Ok(keep_until.is_none_or(|end| end > now) || Self::decode(item, now)?.is_some())
    }

    pub fn record(&self) -> &Invocation {
        &self.item.record
    }

    /// Whether facts that a preflight read are stored with the call.
    pub fn has_facts(&self) -> bool {
        self.item.review.is_some() || self.item.lookups.is_some()
    }

    pub fn into_record(self) -> Invocation {
        self.item.record.into_owned()
    }
}
