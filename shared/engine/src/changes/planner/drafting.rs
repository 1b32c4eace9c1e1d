//! What the writes of every kind of step have in common.

use writ_domain::change::Verb;

use crate::changes::draft::Draft;
use crate::config::Setting;

/// A draft that steps are being added to, and what their records say of the change.
pub(super) struct Drafting<'a> {
    pub draft: &'a Draft,
    pub author: &'a str,
    pub note: Option<&'a str>,
}

impl Drafting<'_> {
    /// Stores a setting or removes it, as `verb` says, and gives the name of the audit event for that.
    pub fn put_or_delete<T: Setting>(&self, verb: Verb, setting: &T) -> String {
        match verb {
            Verb::Remove => self.draft.delete::<T>(&setting.name()),
            _ => self.draft.put(setting),
        }
        let done = match verb {
            Verb::Remove => "deleted",
            Verb::Create => "created",
            _ => "updated",
        };
        format!("{}.{done}", T::KIND)
    }
}
