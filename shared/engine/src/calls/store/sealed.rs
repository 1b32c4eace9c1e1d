//! The real values of a masked call, encrypted for as long as a step needs them.

use writ_domain::id::InvocationId;
use writ_domain::invocation::Invocation;
use writ_domain::invocation::personal_data::Bindings;

use super::CallStore;
use super::item::{MAX_INLINE_SIZE, Sealed};
use crate::Result;
use crate::calls::call::{Call, Originals};
use crate::ports::{Condition, Key, MAX_BODY_SIZE, Put};
use crate::storage::{layout, record};

/// The most sealed text in one item. It leaves room for the record around the text.
const MAX_PIECE_SIZE: usize = MAX_BODY_SIZE - 1024;

/// What is stored of a call that has real values to keep.
pub(super) struct Sealing {
    /// The record, without what those values could be guessed from.
    pub record: Invocation,
    pub sealed: Sealed,
    pub pieces: Vec<Put>,
}

/// Where one piece of a call's sealed values is.
pub(super) fn piece_key(environment: &str, id: InvocationId, piece: u8) -> Key {
    layout::blob(environment, id, &format!("sealed{piece}"))
}

fn context(environment: &str, id: InvocationId) -> String {
    format!("call\n{environment}\n{id}")
}

impl CallStore {
    /// Readies a masked call to be stored: masks its texts, and destroys or seals its real values.
    #[crate::boxed]
    pub(super) async fn seal(
        &self,
        environment: &str,
        call: &mut Call,
    ) -> Result<Option<Box<Sealing>>> {
        call.mask_texts().await;
        call.destroy_originals_if_spent();
        let Some(originals) = call.originals() else { return Ok(None) };
        let (mut record, id) = (Invocation::clone(&call.record), call.record.id);
        let values = (originals, Bindings::take(&mut record));
        let text = self.config.keys.sealer.seal(&context(environment, id), &values).await?;
        if text.len() <= MAX_INLINE_SIZE {
            return Ok(Some(Box::new(Sealing {
                record,
                sealed: Sealed::Inline(text),
                pieces: Vec::new(),
            })));
        }
        let put = |(bytes, piece): (&[u8], u8)| {
            let key = piece_key(environment, id, piece);
            record::put(key, &String::from_utf8_lossy(bytes), Condition::Always)
        };
        let pieces: Vec<_> = text.as_bytes().chunks(MAX_PIECE_SIZE).zip(0..).map(put).collect();
        Ok(Some(Box::new(Sealing { record, sealed: Sealed::Separate(pieces.len() as u8), pieces })))
    }

    /// Gives a stored call its real values back. False if they are not all there, or do not open.
    #[crate::boxed]
    pub(super) async fn unseal(
        &self,
        environment: &str,
        call: &mut Call,
        sealed: Sealed,
    ) -> Result<bool> {
        let id = call.record.id;
        let text = match sealed {
            Sealed::Inline(text) => text,
            Sealed::Separate(count) => {
                let mut text = String::new();
                for piece in 0..count {
                    let found =
                        self.storage.load::<String>(&piece_key(environment, id, piece)).await?;
                    text.extend(found.map(|(piece, _)| piece));
                }
                text
            }
        };
        let context = context(environment, id);
        let opened = self.config.keys.sealer.open::<(Originals, Bindings)>(&context, &text).await?;
        let Some((originals, bindings)) = opened else { return Ok(false) };
        bindings.restore(&mut call.record);
        call.masking.get_or_insert_default().originals = originals;
        Ok(true)
    }
}
