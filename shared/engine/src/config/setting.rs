//! What every kind of configuration item has in common.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// One kind of configuration item.
pub trait Setting: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The kind's name in the store.
    const KIND: &'static str;

    /// Whether a revision sees the value that the item had at that revision. If not, it may see a later
    /// one. That suits items that never change, and keys and grants, whose newest value must apply.
    const KEEPS_PAST: bool = true;

    /// The item's name in the store, which is unique within the kind and never changes.
    fn name(&self) -> String;
}

/// The name of one version of an action or policy, which sorts with its owner's other versions.
pub(super) fn version_name(owner: impl std::fmt::Display, version: u32) -> String {
    format!("{owner}/{version:010}")
}
