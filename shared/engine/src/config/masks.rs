//! An environment's default mask as it is stored, and finding the mask of a call.

use writ_domain::mask::{ActionMask, DefaultMask, Mask};

use super::revision::Revision;
use super::setting::Setting;
use crate::Result;

impl Setting for DefaultMask {
    const KIND: &'static str = "mask";

    fn name(&self) -> String {
        self.name.clone()
    }
}

impl Revision {
    /// What is masked in a request that has this mask of its own, if anything is.
    pub(crate) async fn mask(&self, own: Option<&ActionMask>) -> Result<Option<Mask>> {
        Ok(Mask::of_call(own, &self.all().await?))
    }
}
