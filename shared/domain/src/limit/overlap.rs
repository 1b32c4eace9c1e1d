//! The check that no call is counted by more limits than one commit can hold.

use crate::fault::Faults;
use crate::impact::CALLS;
use crate::sizes;

/// The calls that a limit may count: those in a measure, of one action or of all.
#[derive(Clone, Copy)]
pub struct Coverage<'a, A> {
    pub dimension: &'a str,
    pub unit: &'a str,
    pub action: Option<A>,
}

/// Refuses the limit that would leave some action under more limits than one call can take from.
pub fn check_overlap<'a, A: Copy + PartialEq>(
    others: impl IntoIterator<Item = Coverage<'a, A>>,
    new: Coverage<'a, A>,
) -> Result<(), Faults> {
    let others: Vec<_> = others.into_iter().collect();
    let on = |call: Coverage<A>| {
        let applies = |other: &&Coverage<A>| {
            (other.action.is_none() || other.action == call.action)
                && (other.dimension == CALLS
                    || (other.dimension, other.unit) == (call.dimension, call.unit))
        };
        others.iter().filter(applies).count()
    };
    // Where the new limit leaves the measure or the action open, any other limit's may be the busiest.
    let (mut measures, mut actions) = (vec![(new.dimension, new.unit)], vec![new.action]);
    for Coverage { dimension, unit, action } in others.iter().copied() {
        if new.dimension == CALLS && !measures.contains(&(dimension, unit)) {
            measures.push((dimension, unit));
        }
        if new.action.is_none() && !actions.contains(&action) {
            actions.push(action);
        }
    }
    let calls = measures.into_iter().flat_map(|(dimension, unit)| {
        actions.iter().map(move |&action| Coverage { dimension, unit, action })
    });
    let max = sizes::LIMITS_PER_CALL;
    if calls.map(on).all(|count| count < max) {
        return Ok(());
    }
    let message = format!("at most {max} limits may apply to one call; archive one first");
    Err(Faults::one("dimension", message))
}
