//! `Idempotency-Key` on writes other than calls: the answer is stored in the write's own commit.

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use writ_domain::digest::Digest;
use writ_domain::id::ChangeId;
use writ_domain::json;

use super::{Storage, layout, record};
use crate::ports::{Key, Put, Stamp, Write};
use crate::{Error, Result};

const ANSWER_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// A caller's name for one write, under which a repeat gets the first answer.
#[derive(Clone, Debug)]
pub struct IdempotencyKey {
    pub key: String,
    /// The digest of what the write asks for.
    pub request: Digest,
}

#[derive(Serialize, Deserialize)]
struct StoredAnswer<T> {
    request: Digest,
    until: Timestamp,
    answer: T,
    /// The change that the write became, if it was not made at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    change: Option<ChangeId>,
}

/// What the store knows of a write.
pub(crate) enum PriorAnswer<T> {
    /// It was made before, with this answer, and perhaps as a change that had to wait.
    Found(T, Option<ChangeId>),
    /// It is new, and its answer goes in this slot.
    None(AnswerSlot),
}

/// Where the answer to a new write will go. It is empty for a write without a key.
pub(crate) struct AnswerSlot(Option<(Key, Option<Stamp>, StoredAnswer<()>)>);

impl AnswerSlot {
    /// The write that stores `answer`, on condition that no repeat got there first.
    pub fn fill(self, answer: &impl Serialize) -> Option<Write> {
        self.holding(answer).write(None)
    }

    /// Puts `answer` in the slot, to be written later.
    pub fn holding(self, answer: &impl Serialize) -> KeptAnswer {
        KeptAnswer(self.0.map(|(key, expired, StoredAnswer { request, until, .. })| {
            let answer = json::to_raw(answer);
            (key, expired, StoredAnswer { request, until, answer, change: None })
        }))
    }
}

/// A slot with its answer in it.
pub(crate) struct KeptAnswer(Option<(Key, Option<Stamp>, StoredAnswer<Box<RawValue>>)>);

impl KeptAnswer {
    /// The write that stores it, for a write that may have become this change.
    pub fn write(self, change: Option<ChangeId>) -> Option<Write> {
        let (key, expired, stored) = self.0?;
        let (until, stored) = (stored.until, StoredAnswer { change, ..stored });
        let put = record::put(key, &stored, record::unchanged(expired));
        Some(Write::Put(Put { expires_at: Some(until), ..put }))
    }
}

impl Storage {
    /// Looks for the answer to an earlier write under the same key. `principal` is `None` for the
    /// root key.
    pub async fn prior_answer<T: DeserializeOwned>(
        &self,
        environment: &str,
        principal: Option<&str>,
        given: Option<&IdempotencyKey>,
    ) -> Result<PriorAnswer<T>> {
        let Some(given) = given else { return Ok(PriorAnswer::None(AnswerSlot(None))) };
        let name = Digest::of_parts([principal.unwrap_or_default(), &given.key]);
        let key = layout::answer(environment, &name);
        let found = self.get(&key).await?;
        let now = self.clock.now();
        if let Some(item) = &found {
            let earlier: StoredAnswer<Box<RawValue>> = record::decode(item)?;
            if earlier.until > now {
                if earlier.request != given.request {
                    return Err(Error::KeyReuse);
                }
                let answer = record::decode::<StoredAnswer<T>>(item)?.answer;
                return Ok(PriorAnswer::Found(answer, earlier.change));
            }
        }
        let (request, until) = (given.request.clone(), now + ANSWER_LIFETIME);
        let blank = StoredAnswer { request, until, answer: (), change: None };
        Ok(PriorAnswer::None(AnswerSlot(Some((key, found.map(|item| item.stamp), blank)))))
    }
}
