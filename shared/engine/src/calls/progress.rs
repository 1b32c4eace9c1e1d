//! Telling a caller who is still connected how far its call has come.

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

/// In order. A call may stop at any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Checked,
    Sending,
    ReadingBack,
}

/// By default nobody is watching.
#[derive(Clone, Debug, Default)]
pub struct Progress(Option<UnboundedSender<Stage>>);

impl Progress {
    /// The stages end once the call has been dropped.
    pub fn watched() -> (Self, UnboundedReceiver<Stage>) {
        let (sender, stages) = unbounded_channel();
        (Self(Some(sender)), stages)
    }

    pub(super) fn reach(&self, stage: Stage) {
        if let Some(watcher) = &self.0 {
            watcher.send(stage).ok();
        }
    }
}
