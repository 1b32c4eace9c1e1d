//! A call in memory.

use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use writ_domain::adapter::Fact;
use writ_domain::event::EventType;
use writ_domain::invocation::{Grade, Input, Invocation, Status};
use writ_domain::limit::Per;
use writ_domain::lookup::Lookups;
use writ_domain::mask::{EchoStarts, Mask, Masker};
use writ_domain::reply::Reply;

use super::repeat::RepeatGuard;
use crate::ledger::Metered;
use crate::ports::Stamp;

/// A call's record with its input and reply, both masked if it has a mask.
#[derive(Clone, Debug)]
pub struct Call {
    /// Boxed, since every stage of a call takes it by value and keeps room for it.
    pub record: Box<Invocation>,
    pub input: Input,
    /// Whole for the caller that made the call, and as it was stored for everyone after.
    pub reply: Option<Reply>,
    /// What its preflight read for the approver. It is kept only with a call that was parked.
    pub review: Vec<Fact>,
    /// What its lookups gave, which its caller must not learn. Like the review, it is kept only with a call that was parked.
    pub(crate) lookups: Lookups,
    /// Whether this is an earlier call, given to a caller who repeated it.
    pub is_repeat: bool,
    pub(super) repeat_guard: RepeatGuard,
    pub(super) masking: Option<Box<Masking>>,
    /// `None` until its first commit.
    pub(super) stored: Option<StoredState>,
}

/// A call's mask, and what it hides.
#[derive(Clone, Default)]
pub(super) struct Masking {
    pub mask: Mask,
    pub originals: Originals,
    /// The salt of a masked input, once it has been disclosed.
    pub salt: Option<String>,
    /// How the values that `mask` hides in the real input start, in the process that masked it.
    pub starts: Option<EchoStarts>,
}

impl Masking {
    /// What masks the replies and messages of the call that has this real input.
    pub fn masker<'a>(&'a self, input: &'a Input) -> Masker<'a> {
        match &self.starts {
            Some(starts) => Masker::resume(&self.mask, input, starts),
            None => Masker::new(&self.mask, input),
        }
    }
}

impl fmt::Debug for Masking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.mask.fmt(f)
    }
}

/// The real values of those parts of a call that its mask has changed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Originals {
    pub input: Option<Input>,
    pub review: Option<Vec<Fact>>,
    pub lookups: Option<Lookups>,
    /// Whether the values of the reply that a read-back needs hold one.
    pub in_response: bool,
}

impl Originals {
    pub fn is_empty(&self) -> bool {
        self.input.is_none() && self.review.is_none() && self.lookups.is_none() && !self.in_response
    }
}

/// What the store holds of a call, so that the next commit writes only what must change.
#[derive(Clone, Debug)]
pub(super) struct StoredState {
    pub stamp: Stamp,
    pub status: Status,
    pub grade: Option<Grade>,
    /// The outcome that it has been announced as finished with.
    pub finished_as: Option<Status>,
    pub keep_until: Option<Timestamp>,
    /// Whether its holds are in the limits' counts.
    pub is_counted: bool,
    pub has_reply: bool,
    /// Whether the call's review or lookups differ from the stored ones.
    pub review_changed: bool,
    /// The event that its state calls for, which has been announced.
    pub announced: Option<EventType>,
    /// In how many items of their own its sealed values are.
    pub sealed_items: u8,
}

impl StoredState {
    pub fn of(
        record: &Invocation,
        stamp: Stamp,
        keep_until: Option<Timestamp>,
        has_reply: bool,
        sealed_items: u8,
    ) -> Self {
        Self {
            stamp,
            status: record.state().status(),
            grade: record.grade(),
            finished_as: record.finished_as(),
            keep_until,
            is_counted: record.is_counted(),
            has_reply,
            review_changed: false,
            announced: EventType::of_call(record),
            sealed_items,
        }
    }
}

impl Call {
    pub(super) fn new(record: Invocation, input: Input) -> Self {
        Self {
            record: Box::new(record),
            input,
            reply: None,
            review: Vec::new(),
            lookups: Lookups::default(),
            is_repeat: false,
            repeat_guard: RepeatGuard::default(),
            masking: None,
            stored: None,
        }
    }

    /// The bytes of its input and reply.
    pub fn size(&self) -> usize {
        self.input.size() + self.reply.as_ref().map_or(0, Reply::size)
    }

    /// The real values that its mask hides, while they are kept.
    pub(super) fn originals(&self) -> Option<&Originals> {
        self.masking.as_ref().map(|masking| &masking.originals).filter(|it| !it.is_empty())
    }

    /// The input for the provider, the policies and the limits.
    pub(super) fn real_input(&self) -> &Input {
        self.originals().and_then(|real| real.input.as_ref()).unwrap_or(&self.input)
    }

    pub(super) fn real_review(&self) -> &[Fact] {
        self.originals().and_then(|real| real.review.as_ref()).unwrap_or(&self.review)
    }

    pub(super) fn real_lookups(&self) -> &Lookups {
        self.originals().and_then(|real| real.lookups.as_ref()).unwrap_or(&self.lookups)
    }

    /// Whether a mask applies to it.
    pub fn has_mask(&self) -> bool {
        self.masking.is_some()
    }

    /// Whether its mask hides a value that could still be revealed.
    pub fn can_be_revealed(&self) -> bool {
        self.originals().is_some()
    }

    pub(super) fn set_reply(&mut self, reply: Option<Reply>) {
        self.reply = reply;
        if let Some(stored) = &mut self.stored {
            stored.has_reply = false;
        }
    }

    /// Whether its next commit gives its holds back.
    pub(super) fn gives_holds_back(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.is_counted) && !self.record.is_counted()
    }

    /// Whether its first commit is still to come, and will not be that of a call which is sent.
    pub(super) fn is_new_and_unsent(&self) -> bool {
        self.stored.is_none() && !self.record.was_attempted()
    }

    /// Whether it is an ungoverned, ungated read with no key. Such a call changes nothing, so
    /// unless a limit counts it, it is recorded only after it has been sent.
    pub(super) fn is_plain_read(&self) -> bool {
        self.record.is_harmless_to_repeat() && self.stored.is_none() && self.repeat_guard.is_empty()
    }
}

impl Metered for Call {
    fn record(&self) -> &Invocation {
        &self.record
    }

    fn input_tree(&self) -> Cow<'_, Value> {
        self.real_input().tree()
    }

    fn looked_up(&self) -> &Value {
        self.real_lookups().values()
    }

    fn masked_source(&self, per: &Per) -> Option<Cow<'_, Value>> {
        let real = self.originals()?;
        match per {
            Per::Input(_) => real.input.as_ref().map(|_| self.input.tree()),
            Per::Lookup(_) => real.lookups.as_ref().map(|_| Cow::Borrowed(self.lookups.values())),
        }
    }
}

/// How this process's part in a call ended.
pub(crate) enum Disposition {
    /// The call is in the store as it is here.
    Recorded(Call),
    /// It was never made, since it repeats this one.
    Repeat(Call),
    /// Another process has moved it on.
    Superseded,
}
