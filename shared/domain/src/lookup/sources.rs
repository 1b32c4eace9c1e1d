//! Which actions a lookup may read.

use super::LookupSpec;
use crate::action::{Definition, Spec};
use crate::fault::Faults;

/// Why an action cannot be what a lookup reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnfitSource {
    #[error("is not a read")]
    NotARead,
    #[error("needs approval")]
    Gated,
    #[error("has lookups of its own")]
    HasLookups,
}

/// Refuses an action that a lookup cannot read.
pub fn check_source(spec: &Spec) -> Result<(), UnfitSource> {
    match spec {
        _ if !spec.is_read() => Err(UnfitSource::NotARead),
        Spec { requires_approval: true, .. } => Err(UnfitSource::Gated),
        _ if !spec.lookups.is_empty() => Err(UnfitSource::HasLookups),
        _ => Ok(()),
    }
}

/// Refuses each lookup of `user` whose action cannot serve it. `find` gives a live action by name.
pub fn check_sources<'a>(
    user: &Definition,
    find: impl Fn(&str) -> Option<&'a Definition>,
) -> Result<(), Faults> {
    let mut faults = Faults::default();
    for (name, LookupSpec { action, .. }) in &user.spec.lookups {
        let field = format!("lookups.{name}.action");
        let source = if *action == user.name { Some(user) } else { find(action) };
        match source.map(|source| check_source(&source.spec)) {
            None => faults.add(field, format!("there is no action {action}")),
            Some(Err(why)) => {
                faults.add(field, format!("{action} {why}, so it cannot be looked up"))
            }
            Some(Ok(())) => {}
        }
    }
    faults.or(())
}
