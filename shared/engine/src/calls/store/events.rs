//! The events that go into a call's commit.

use writ_domain::event::{Event, EventType};

use super::CallStore;
use crate::Result;
use crate::calls::call::Call;
use crate::config::Revision;
use crate::ports::Write;

impl CallStore {
    /// The writes of the events that the call's new state calls for, if anyone wants them.
    pub(super) async fn new_events(&self, revision: &Revision, call: &Call) -> Result<Vec<Write>> {
        let (record, before) = (&call.record, call.stored.as_ref());
        let notable = EventType::of_call(record)
            .filter(|kind| before.and_then(|before| before.announced) != Some(*kind));
        let finished = record
            .finished_as()
            .filter(|status| before.and_then(|before| before.finished_as) != Some(*status))
            .filter(|_| revision.may_announce(EventType::Finished))
            .map(|_| EventType::Finished);
        let mut writes = Vec::new();
        for kind in notable.into_iter().chain(finished) {
            let event = Event::of_call(kind, record);
            writes.extend(self.outbox.announce(revision, event).await?);
        }
        Ok(writes)
    }
}
