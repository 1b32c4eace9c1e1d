//! Masks: which personal data Writ sends to a provider, but neither shows nor stores.

mod detect;
mod echoes;
mod masker;
mod paths;
mod rules;
mod stand_in;

pub use self::detect::Detector;
pub use self::echoes::EchoStarts;
pub use self::masker::Masker;
pub use self::rules::{ActionMask, DefaultMask, Mask};
