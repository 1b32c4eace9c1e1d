//! Finding masked values where they are repeated, such as in a provider's error message.

use std::collections::{BTreeMap, HashSet};

use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use super::stand_in::{HIDDEN, stand_in};
use crate::redact::base64_spellings;
use crate::redact::strike::Strike;

/// A shorter value is not looked for, since it would be found everywhere.
const MIN_LENGTH: usize = 3;
/// A shorter value counts only as a word of its own.
const MIN_LENGTH_INSIDE_A_WORD: usize = 6;
/// A longer value is looked for in pieces, which bounds the work at each byte, and also finds most of
/// one that has been cut short.
pub(super) const MAX_PIECE_LENGTH: usize = 64;
/// How many values are also looked for in base64, which takes eight more patterns for each.
const MAX_ENCODED_VALUES: usize = 32;
/// How many bytes of each pattern [`EchoStarts`] keeps.
const START_LENGTH: usize = 8;
/// In a text with more bytes than this for each start, trying them costs more than it could save.
const MAX_BYTES_PER_START: usize = 8;

/// One search for many values.
pub(super) struct Echoes {
    searcher: AhoCorasick,
    stand_ins: Vec<String>,
    starts: EchoStarts,
}

/// How each of a search's patterns starts. It is far smaller than the search, and tells of most
/// short texts that the search need not be built for them.
#[derive(Clone, Default)]
pub struct EchoStarts(Arc<[u64]>);

impl EchoStarts {
    fn of<'a>(patterns: impl Iterator<Item = &'a String>) -> Self {
        let mut starts: Vec<_> = patterns.map(|pattern| start_of(pattern.as_bytes())).collect();
        starts.sort_unstable();
        starts.dedup();
        Self(starts.into())
    }

    /// Whether the search has nothing to look for.
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// False only if the search would find nothing in `bytes`.
    pub(super) fn may_be_in(&self, bytes: &[u8]) -> bool {
        let is_start = |window| self.0.binary_search(&start_of(window)).is_ok();
        !self.is_empty()
            && (bytes.len() > self.0.len() * MAX_BYTES_PER_START
                || (MIN_LENGTH..=START_LENGTH).any(|length| bytes.windows(length).any(is_start)))
    }
}

/// The first bytes as one number, in lower case.
fn start_of(bytes: &[u8]) -> u64 {
    let start = bytes.iter().take(START_LENGTH);
    start.fold(0, |number, byte| (number << 8) | u64::from(byte.to_ascii_lowercase()))
}

impl Echoes {
    /// Prepares the search, or gives `None` if there is nothing to look for. `as_searched` gives a
    /// value as it will stand in the text by the time that is searched.
    pub fn of(values: &[String], as_searched: impl Fn(&str) -> String) -> Option<Self> {
        let (mut patterns, mut seen) = (BTreeMap::new(), HashSet::new());
        let distinct = values.iter().map(|value| value.trim()).filter(|value| seen.insert(*value));
        for (place, value) in distinct.enumerate() {
            let mut spellings = vec![as_searched(value)];
            if spellings[0] != value && value.len() <= MAX_PIECE_LENGTH {
                spellings.push(value.to_owned());
            }
            if value.contains(' ') {
                spellings.push(as_searched(&value.replace(' ', "+")));
            }
            if value.contains([' ', '-']) && value.len() <= MAX_PIECE_LENGTH {
                spellings.push(value.replace([' ', '-'], ""));
            }
            let stand_in = stand_in(value);
            for spelling in spellings.iter().filter(|it| it.len() >= MIN_LENGTH) {
                let is_whole = spelling.len() <= MAX_PIECE_LENGTH;
                let text = if is_whole { stand_in.as_str() } else { HIDDEN };
                patterns.extend(pieces(spelling).map(|piece| (piece.to_owned(), text.to_owned())));
            }
            let is_encoded = (MIN_LENGTH_INSIDE_A_WORD..=MAX_PIECE_LENGTH).contains(&value.len());
            if is_encoded && place < MAX_ENCODED_VALUES {
                let encoded = base64_spellings(value.as_bytes());
                patterns.extend(encoded.map(|spelling| (spelling, HIDDEN.to_owned())));
            }
        }
        patterns.first_key_value()?;
        #[expect(clippy::expect_used, reason = "it fails only past gigabytes of patterns")]
        let searcher = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .ascii_case_insensitive(true)
            .build(patterns.keys())
            .expect("patterns of a bounded size");
        let starts = EchoStarts::of(patterns.keys());
        Some(Self { searcher, stand_ins: patterns.into_values().collect(), starts })
    }

    /// How its patterns start.
    pub fn starts(&self) -> EchoStarts {
        self.starts.clone()
    }

    /// The places of the values in `bytes`. Without `words`, short ones are passed over.
    pub fn find(&self, bytes: &[u8], words: bool) -> Vec<Strike> {
        let is_edge = |byte: Option<&u8>| !byte.is_some_and(u8::is_ascii_alphanumeric);
        let found = self.searcher.find_iter(bytes).filter(|it| {
            it.len() >= MIN_LENGTH_INSIDE_A_WORD
                || (words && is_edge(bytes[..it.start()].last()) && is_edge(bytes.get(it.end())))
        });
        found
            .map(|it| Strike {
                range: it.range(),
                text: self.stand_ins[it.pattern()].clone().into(),
            })
            .collect()
    }
}

/// `text` in pieces of about the same length.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let count = text.len().div_ceil(MAX_PIECE_LENGTH);
    let edge = move |piece: usize| text.floor_char_boundary(text.len() * piece / count);
    (0..count).map(move |piece| &text[edge(piece)..edge(piece + 1)])
}
