//! Files that people write: JSON or YAML, read into the same tree.
//!
//! Request bodies go through [`crate::json::parse`], which is faster and knows no YAML.

mod position;

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

pub use self::position::locate;
use crate::{json, sizes};

/// What aliases may add to a YAML file, beyond one node for each of its bytes.
const ALIAS_ROOM: usize = 250_000;

/// The message names the line too, where there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Unreadable {
    pub message: String,
    /// The line and column, counted from 1.
    pub position: Option<(usize, usize)>,
}

/// What to do with an unquoted YAML value such as `1.10` or `+15550100`, which as a number would
/// lose its spelling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambiguous {
    Refuse,
    /// For a reader that knows from the context whether a number is meant.
    KeepAsText,
}

/// Reads JSON if the text starts with a bracket, and YAML 1.2 otherwise: `no` and `007` are text.
/// A key given twice is refused.
pub fn read(bytes: &[u8], ambiguous: Ambiguous) -> Result<Value, Unreadable> {
    let text = text(bytes)?;
    let start = text.trim_start();
    if start.starts_with("//") || start.starts_with("/*") {
        let message = "line 1 is a comment, which JSON cannot have; YAML's start with #".to_owned();
        return Err(Unreadable { message, position: Some((1, 1)) });
    }
    let is_json = start.starts_with(['{', '[']);
    let value = if is_json { read_json(&text)? } else { read_yaml(&text, ambiguous)? };
    json::check_depth(&value)
        .map_err(|faults| Unreadable { message: faults.to_string(), position: None })?;
    Ok(value)
}

/// UTF-8, or what a byte order mark says.
pub fn text(bytes: &[u8]) -> Result<Cow<'_, str>, Unreadable> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = text.split('\n').position(|line| line.contains('\u{FFFD}')).unwrap_or(0) + 1;
        let message = format!("the text is not UTF-8 at line {line}; save the file as UTF-8");
        return Err(Unreadable { message, position: Some((line, 1)) });
    }
    Ok(text)
}

fn read_json(text: &str) -> Result<Value, Unreadable> {
    serde_json::from_str(text).map(|Distinct(value)| value).map_err(|error| Unreadable {
        message: format!("not valid JSON: {error}"),
        position: Some((error.line(), error.column())),
    })
}

fn read_yaml(text: &str, ambiguous: Ambiguous) -> Result<Value, Unreadable> {
    let room = text.len() + ALIAS_ROOM;
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: sizes::JSON_DEPTH,
            max_nodes: room,
            max_events: 2 * room,
            max_aliases: room,
            max_anchors: room,
            max_merge_keys: room,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(&settle_numbers(text, ambiguous)?, options).map_err(
        |error| {
            let reason = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let position = error.location().map(|at| (at.line() as usize, at.column() as usize));
            Unreadable { message: format!("not valid YAML: {reason}"), position }
        },
    )
}

/// Refuses or quotes each ambiguous number. A syntax error is left for the real parse to report.
fn settle_numbers(text: &str, ambiguous: Ambiguous) -> Result<Cow<'_, str>, Unreadable> {
    let mut quoted = String::new();
    let mut done = 0;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let Event::Scalar { value: plain, style: ScalarStyle::Plain { .. }, tag: None, .. } = event
        else {
            continue;
        };
        if ambiguous == Ambiguous::Refuse && plain.contains(":\u{A0}") {
            let line = span.start.line();
            let message = format!(
                "a no-break space follows a colon at line {line}; type a plain space, or put the \
                 text in quotes"
            );
            return Err(Unreadable { message, position: Some((line, span.start.col() + 1)) });
        }
        let Some(start) = span.start.byte_offset().filter(|_| loses_its_spelling(&plain)) else {
            continue;
        };
        if ambiguous == Ambiguous::Refuse {
            let (line, column) = (span.start.line(), span.start.col() + 1);
            let message = format!(
                "{plain} at line {line} column {column} would change if read as a number; put it \
                 in quotes, or write the number in its plainest form"
            );
            return Err(Unreadable { message, position: Some((line, column)) });
        }
        quoted.extend([&text[done..start], "'", &plain, "'"]);
        done = start + plain.len();
    }
    Ok(if done == 0 { text.into() } else { (quoted + &text[done..]).into() })
}

fn loses_its_spelling(plain: &str) -> bool {
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(plain).as_bytes();
    if let [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', digits @ ..] = unsigned {
        return !digits.is_empty() && digits.iter().all(u8::is_ascii_hexdigit);
    }
    if !unsigned.iter().any(u8::is_ascii_digit) || plain.parse::<f64>().is_err() {
        return false;
    }
    let has_exponent = plain.contains(['e', 'E']);
    plain.starts_with('+')
        || match plain.split_once('.') {
            Some((_, fraction)) => !has_exponent && fraction.len() > 1 && fraction.ends_with('0'),
            // As a short commit id can be: 123e456.
            None => has_exponent && !unsigned.iter().any(|byte| b"+-".contains(byte)),
        }
}

/// JSON in which no object names a member twice.
struct Distinct(Value);

impl<'de> Deserialize<'de> for Distinct {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DistinctVisitor).map(Self)
    }
}

struct DistinctVisitor;

macro_rules! scalars {
    ($($visit:ident($scalar:ty)),*) => {$(
        fn $visit<E>(self, value: $scalar) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for DistinctVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Distinct(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(name) = access.next_key::<String>()? {
            if members.contains_key(&name) {
                return Err(de::Error::custom(format!("duplicate key {name:?}")));
            }
            members.insert(name, access.next_value::<Distinct>()?.0);
        }
        Ok(members.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn strict(text: &str) -> Result<Value, Unreadable> {
        read(text.as_bytes(), Ambiguous::Refuse)
    }

    fn line_of(error: Unreadable) -> usize {
        let (line, _) = error.position.unwrap();
        assert!(error.message.contains(&format!("line {line}")), "{error}");
        line
    }

    #[test]
    fn a_file_reads_alike_however_it_was_saved() {
        for clean in ["a: é\nb: |\n  x\n  y\n", "{\n\t\"a\": \"é\",\n\t\"b\": \"x\\ny\\n\"\n}\n"]
        {
            let windows = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
            let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [clean.as_bytes(), windows.as_bytes(), &utf16] {
                assert_eq!(read(bytes, Ambiguous::Refuse), Ok(json!({"a": "é", "b": "x\ny\n"})));
            }
        }
        assert_eq!(line_of(read(b"a: 1\nb: caf\xE9\n", Ambiguous::Refuse).unwrap_err()), 2);
    }

    #[test]
    fn words_and_codes_stay_text_and_numbers_keep_their_digits() {
        assert_eq!(
            strict(
                "on: [no, yes, Off, 007, 1_000, 2030-01-31, 12:30, true, ~, 1.0, 2.5, 1e-6]\n200: 18446744073709551615"
            ),
            Ok(json!({
                "on": ["no", "yes", "Off", "007", "1_000", "2030-01-31", "12:30", true, null, 1.0, 2.5, 1e-6],
                "200": u64::MAX,
            }))
        );
    }

    #[test]
    fn a_number_that_would_lose_its_spelling_is_refused_or_kept_as_text() {
        for plain in ["1.10", "+15550100", "0x1F", "123e4", "-0.50"] {
            let text = format!("é: ü\r\nv: [&n {plain}, *n]\r\n");
            assert_eq!(line_of(strict(&text).unwrap_err()), 2);
            assert_eq!(
                read(text.as_bytes(), Ambiguous::KeepAsText).unwrap()["v"],
                json!([plain, plain])
            );
        }
    }

    #[test]
    fn anchors_and_merges_are_expanded() {
        let value = strict("base: &b {x: 1, y: 2}\ncopy: *b\nmore:\n  <<: *b\n  y: 3\n").unwrap();
        assert_eq!((&value["copy"], &value["more"]), (&value["base"], &json!({"x": 1, "y": 3})));
    }

    #[test]
    fn faults_name_their_line() {
        for text in
            ["a: 1\nb: 2\na: 3\n", "{\"a\": 1,\n\"b\": 2,\n\"a\": 3}", "a: 1\nb: 2\nc: *none"]
        {
            assert_eq!(line_of(strict(text).unwrap_err()), 3, "{text}");
        }
        assert!(strict("a:\n  b:\u{A0}1\n").unwrap_err().message.contains("no-break space"));
        assert!(strict("// Shop\n{\"a\": 1}").unwrap_err().message.contains("comment"));
        let tab = strict("a:\n  b: 1\n\tc: 2\n").unwrap_err();
        assert!(tab.message.contains("tab"), "{tab}");
    }

    #[test]
    fn runaway_nesting_and_aliases_are_refused() {
        let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
        assert!(strict(&format!("a0: &a0 [x]\n{}", doubling.collect::<String>())).is_err());
        for text in ["[".repeat(100_000), "- ".repeat(100_000), "[".repeat(65) + &"]".repeat(65)] {
            assert!(strict(&text).is_err());
        }
    }
}
