//! A number of things, in words.

use crate::impact::grouped;

/// A number with its noun, such as "1 policy", "2 keys" or "1,200 entries".
pub fn count(number: usize, noun: &str) -> String {
    let figure = grouped(number as u64);
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with('e')) {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{figure} {stem}ies"),
        None => format!("{figure} {noun}s"),
    }
}
