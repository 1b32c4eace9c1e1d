//! Secrets as they are stored: their pins, and a handle in place of the value.

use serde::{Deserialize, Serialize};
use writ_domain::secret::Secret;

use super::setting::Setting;
use crate::ports::Handle;

/// A secret's description, and the handle of its value in the vault.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredSecret {
    pub secret: Secret,
    pub handle: Handle,
}

impl Setting for StoredSecret {
    const KIND: &'static str = "secret";

    fn name(&self) -> String {
        self.secret.name.clone()
    }
}
