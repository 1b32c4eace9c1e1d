//! The `only` option, which chooses the operations or tools to import.

use std::collections::HashSet;

use crate::fault::Faults;

/// Keeps the candidates that `only` names by any of their `names`, or all of them without it. An
/// entry that names no candidate is a fault, with the message that `unknown` gives.
pub(super) fn choose<T>(
    only: Option<&[String]>,
    mut candidates: Vec<T>,
    names: impl Fn(&T) -> Vec<String>,
    unknown: impl Fn(&str) -> String,
) -> Result<Vec<T>, Faults> {
    let Some(only) = only else { return Ok(candidates) };
    let wanted: HashSet<_> = only.iter().collect();
    let mut found = HashSet::new();
    candidates.retain(|candidate| {
        let mut names = names(candidate);
        names.retain(|name| wanted.contains(name));
        let is_wanted = !names.is_empty();
        found.extend(names);
        is_wanted
    });
    let mut faults = Faults::default();
    for (index, entry) in only.iter().enumerate().filter(|(_, entry)| !found.contains(*entry)) {
        faults.add(format!("only.{index}"), unknown(entry));
    }
    faults.or(candidates)
}
