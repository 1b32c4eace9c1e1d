//! The parts of a call's record that may quote, or be made from, its input and replies.

use std::mem::take;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Input, Invocation, ReadBack, State};
use crate::digest::Digest;
use crate::id::InvocationId;
use crate::limit::{BoundValues, Hold};

/// What stands for a text that has been erased.
pub const ERASED: &str = "The details have been erased.";

/// What later steps check a call against. A value could be read or guessed from each of them.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Bindings {
    request: Digest,
    per_values: BoundValues,
    response: Value,
}

impl Bindings {
    /// Takes them out of a record.
    pub fn take(record: &mut Invocation) -> Self {
        let response = record.read_back.as_mut().map(|plan| plan.response.take());
        Self {
            request: take(&mut record.request),
            per_values: take(&mut record.per_values),
            response: response.unwrap_or_default(),
        }
    }

    /// Puts them back.
    pub fn restore(self, record: &mut Invocation) {
        (record.request, record.per_values) = (self.request, self.per_values);
        if let Some(plan) = &mut record.read_back {
            plan.response = self.response;
        }
    }
}

/// Whether a step that is still to come, or that a person may ask for, needs the call's real values.
pub fn is_needed(record: &Invocation) -> bool {
    let plan = record.read_back();
    record.state.is_pending()
        || plan.is_some_and(|plan| record.state.is_open() || plan.due().is_some())
}

/// Whether the call has ended and has no read-back to come, so that its data may be erased.
pub fn is_erasable(record: &Invocation) -> bool {
    !record.state.is_open() && record.read_back().and_then(ReadBack::due).is_none()
}

/// The record's errors, findings and notes.
pub fn texts(record: &mut Invocation) -> impl Iterator<Item = &mut String> {
    let error = match &mut record.state {
        State::Failed { error }
        | State::Unknown { error }
        | State::Refused { error, .. }
        | State::Denied { error, .. } => Some(error),
        _ => None,
    };
    let obstacle = record.refresh.as_mut().and_then(|refresh| refresh.obstacle.as_mut());
    let entries = record.evidence.iter_mut();
    let evidence =
        entries.flat_map(|entry| std::iter::once(&mut entry.detail).chain(&mut entry.comparison));
    evidence.chain(error).chain(obstacle)
}

/// The names that the caller gave the call.
pub fn labels(record: &mut Invocation) -> impl Iterator<Item = &mut String> {
    let links = &mut record.links;
    let retry_of = links.retry_of.as_mut().filter(|id| id.parse::<InvocationId>().is_err());
    let named = [&mut links.operation_key, &mut links.run_id, &mut links.parent_span_id];
    named.into_iter().flatten().chain(retry_of)
}

/// The record's holds. One that format 1 took names the value that it was counted under.
pub fn holds(record: &mut Invocation) -> &mut [Hold] {
    &mut record.holds
}

/// Erases all this from the record. `input` is read only if the call is still owed its receipt.
pub fn erase(record: &mut Invocation, input: &Input, at: Timestamp) {
    let digest = record.owes_receipt().then(|| record.privacy.input_digest(input));
    record.privacy.erase(digest, at);
    Bindings::take(record);
    record.evidence.iter_mut().for_each(|entry| entry.comparison = None);
    texts(record).for_each(|text| ERASED.clone_into(text));
    record.links.erase();
    record.decision.hide_causes();
    record.basis = None;
}
