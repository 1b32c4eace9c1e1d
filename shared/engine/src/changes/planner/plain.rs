//! Drafting the steps of the items that are stored just as they are written: servers and masks.

use writ_domain::change::{Item, PlannedStep, Verb};

use super::drafting::Drafting;
use crate::config::Setting;

impl Drafting<'_> {
    pub(super) fn plain_items(&self, steps: &[PlannedStep]) -> Vec<String> {
        let draft = |step: &PlannedStep| match &step.item {
            Item::Server(server) => Some(self.plain_item(step.verb, server)),
            Item::Mask(mask) => Some(self.plain_item(step.verb, mask)),
            _ => None,
        };
        steps.iter().filter_map(draft).collect()
    }

    fn plain_item<T: Setting>(&self, verb: Verb, item: &T) -> String {
        let (name, event) = (item.name(), self.put_or_delete(verb, item));
        self.draft.audit(&event, &name, item);
        name
    }
}
