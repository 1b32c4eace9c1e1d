//! Masking a call, and getting at the real values that its mask hides.
//!
//! A call's public fields hold only masked values, so whatever shows or stores a call is safe as it
//! is. A step that needs a real value asks for it by name.

use std::cell::LazyCell;

use writ_domain::adapter::Fact;
use writ_domain::invocation::personal_data::{self, Bindings};
use writ_domain::invocation::{Input, Privacy, check_input_size};
use writ_domain::lookup::Lookups;
use writ_domain::mask::{Mask, Masker};

use super::call::{Call, Masking, Originals};
use crate::Result;
use crate::runtime::workload::offload;
use crate::secrets::PrivacyKeys;

impl Call {
    /// Masks a call that has just been admitted.
    #[crate::boxed]
    pub(super) async fn mask(&mut self, mask: Mask, keys: &PrivacyKeys) -> Result<()> {
        let (Self { record, input, masking, .. }, mut originals) =
            (&mut *self, Originals::default());
        let hide = || {
            let masker = Masker::new(&mask, &*input);
            personal_data::labels(record).for_each(|label| *label = masker.text(label));
            (masker.input().map(Input::from), masker.starts())
        };
        let (masked, starts) = offload(input.size(), hide).await;
        if let Some(masked) = masked {
            // A stand-in may be longer than its value.
            check_input_size("input, once masked,", &masked)?;
            let key = keys.digests().await?;
            offload(input.size(), || record.privacy.note_masked(input, key)).await;
            originals.input = Some(std::mem::replace(input, masked));
        }
        *masking = Some(Box::new(Masking { mask, originals, salt: None, starts: Some(starts) }));
        self.disclose_salt(keys).await
    }

    /// Also masks what `mask` does in all that the call is yet to learn.
    pub(super) fn widen_mask(&mut self, mask: &Mask) {
        let masking = self.masking.get_or_insert_default();
        masking.mask.add(mask);
        masking.starts = None;
    }

    /// What masks the call's replies and messages, if anything does. Using it may take as long as
    /// reading the input.
    pub(crate) fn masker(&self) -> Option<Masker<'_>> {
        Some(self.masking.as_ref()?.masker(self.real_input()))
    }

    /// A message that is not stored, under the call's mask.
    pub(super) fn masked(&self, text: String) -> String {
        self.masker().map(|masker| masker.text(&text)).unwrap_or(text)
    }

    /// Masks the record's errors, findings and notes.
    pub(super) async fn mask_texts(&mut self) {
        let input = self.real_input().clone();
        let Self { record, masking: Some(masking), .. } = self else { return };
        let mask = || {
            let masker = LazyCell::new(|| masking.masker(&input));
            personal_data::texts(record).for_each(|text| *text = masker.text(text));
        };
        offload(input.size(), mask).await;
    }

    /// Keeps what a preflight found out, masked.
    pub(super) async fn set_review(&mut self, real: Vec<Fact>) {
        let mask = || self.masker().map(|masker| masker.facts(&real));
        let size = if self.masking.is_some() { self.input.size() } else { 0 };
        let (review, hidden) = match offload(size, mask).await {
            Some(masked) if masked != real => (masked, Some(real)),
            _ => (real, None),
        };
        if let Some(masking) = &mut self.masking {
            masking.originals.review = hidden;
        }
        if let Some(stored) = &mut self.stored {
            stored.review_changed |= review != self.review;
        }
        self.review = review;
    }

    /// Keeps what the call's lookups gave, and the same as it may be shown.
    pub(super) fn set_lookups(&mut self, real: Lookups, masked: Lookups) {
        let hidden = (real != masked).then_some(real);
        if hidden.is_some() || self.masking.is_some() {
            self.masking.get_or_insert_default().originals.lookups = hidden;
        }
        if let Some(stored) = &mut self.stored {
            stored.review_changed = true;
        }
        self.lookups = masked;
    }

    /// Destroys the real values, unless a step may still need them.
    pub(super) fn destroy_originals_if_spent(&mut self) {
        let Some(Masking { originals, starts, .. }) = self.masking.as_deref_mut() else { return };
        if originals.is_empty() || personal_data::is_needed(&self.record) {
            return;
        }
        let picked = self.record.read_back().and_then(|plan| plan.response.as_object());
        let has_picked = picked.is_some_and(|values| !values.is_empty());
        if originals.input.is_some() || originals.in_response || has_picked {
            self.record.privacy.note_destroyed();
        }
        Bindings::take(&mut self.record);
        (*originals, *starts) = (Originals::default(), None);
    }

    /// The call with its real values in place of their masks. It is only to be shown.
    pub(crate) fn revealed(&self) -> Self {
        let mut record = self.record.clone();
        record.privacy = Privacy::default();
        Self {
            record,
            input: self.real_input().clone(),
            review: self.real_review().to_vec(),
            lookups: self.real_lookups().clone(),
            masking: None,
            ..self.clone()
        }
    }

    /// Lets [`Self::input_salt`] give a masked input's salt. That is for the call's maker alone, who
    /// knows the input: anyone else could guess the rest of it from the receipt.
    pub(super) async fn disclose_salt(&mut self, keys: &PrivacyKeys) -> Result<()> {
        if let Some(masking) = self.masking.as_mut().filter(|_| self.record.privacy.is_masked()) {
            masking.salt = self.record.privacy.keyed_salt(keys.digests().await?);
        }
        Ok(())
    }

    /// The salt of the digest in its receipt, if the reader may have it.
    pub fn input_salt(&self) -> Option<&str> {
        self.record.privacy.open_salt().or(self.masking.as_ref().and_then(|it| it.salt.as_deref()))
    }
}
