//! `Idempotency-Key` on writes other than calls: the answer is stored in the write's own commit.

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use writ_domain::digest::Digest;

use crate::ports::{Key, Put, Stamp, Write};
use crate::storage::{layout, record};
use crate::{Engine, Error, Result};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug)]
pub struct Once {
    pub key: String,
    /// Of the method, path and body.
    pub request: Digest,
}

#[derive(Serialize, Deserialize)]
struct Answered<T> {
    request: Digest,
    until: Timestamp,
    answer: T,
}

pub(crate) enum Recalled<T> {
    Answer(T),
    Nothing(Memo),
}

/// Where the answer to a request that has none yet will go.
pub(crate) struct Memo(Option<(Key, Option<Stamp>, Answered<()>)>);

impl Memo {
    pub fn write(self, answer: &impl Serialize) -> Option<Write> {
        let (key, expired, Answered { request, until, .. }) = self.0?;
        let put =
            record::put(key, &Answered { request, until, answer }, record::unchanged(expired));
        Some(Write::Put(Put { expires_at: Some(until), ..put }))
    }
}

impl Engine {
    /// `principal` is `None` for the root key.
    pub(crate) async fn recall<T: DeserializeOwned>(
        &self,
        environment: &str,
        principal: Option<&str>,
        once: Option<&Once>,
    ) -> Result<Recalled<T>> {
        let Some(once) = once else { return Ok(Recalled::Nothing(Memo(None))) };
        let key = layout::once(
            environment,
            &Digest::of_parts([principal.unwrap_or_default(), &once.key]),
        );
        let found = self.ports.store.get(&key).await?;
        if let Some(item) = &found {
            let earlier: Answered<Box<RawValue>> = record::decode(item)?;
            if earlier.until > self.now() {
                if earlier.request != once.request {
                    return Err(Error::KeyReuse);
                }
                return Ok(Recalled::Answer(record::decode::<Answered<T>>(item)?.answer));
            }
        }
        let blank =
            Answered { request: once.request.clone(), until: self.now() + KEPT_FOR, answer: () };
        Ok(Recalled::Nothing(Memo(Some((key, found.map(|item| item.stamp), blank)))))
    }
}
