//! JSON as Writ reads and compares it: bounded in depth, and exact about integers.

use std::borrow::Cow;
use std::io;

use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::fault::{Faults, join};
use crate::sizes;

/// From here up a float no longer stands for one 64-bit integer.
const PAST_64_BITS: f64 = 9_223_372_036_854_775_808.0;
/// Below this a float holds every integer exactly.
const EXACT_IN_A_FLOAT: f64 = 9_007_199_254_740_992.0;

/// Room for most replies and claims, and the most that the allocator serves from its fastest lists.
const USUAL_SIZE: usize = 1024;

/// Parses a request body. An empty one reads as `{}`.
pub fn parse(bytes: &[u8]) -> Result<Value, Faults> {
    let bytes = without_bom(bytes);
    if bytes.trim_ascii().is_empty() {
        return Ok(Value::Object(Default::default()));
    }
    let value = serde_json::from_slice(bytes).map_err(|error| {
        let depth = sizes::JSON_DEPTH;
        Faults::one(
            "",
            format!("the body must be UTF-8 JSON with a depth of at most {depth}: {error}"),
        )
    })?;
    check_depth(&value)?;
    Ok(value)
}

/// Refuses a value that is nested deeper than [`sizes::JSON_DEPTH`].
pub fn check_depth(value: &Value) -> Result<(), Faults> {
    fn fits(value: &Value, levels_left: usize) -> bool {
        match value {
            Value::Array(items) => {
                levels_left > 0 && items.iter().all(|item| fits(item, levels_left - 1))
            }
            Value::Object(members) => {
                levels_left > 0 && members.values().all(|item| fits(item, levels_left - 1))
            }
            _ => true,
        }
    }
    if fits(value, sizes::JSON_DEPTH) {
        return Ok(());
    }
    Err(Faults::one("", format!("JSON is nested past the maximum depth of {}", sizes::JSON_DEPTH)))
}

/// Names every integer that the parser could only have kept by rounding it.
pub fn check_integers(value: &Value, path: &str) -> Result<(), Faults> {
    let rounded =
        |leaf: &Value| leaf.is_f64() && leaf.as_f64().is_some_and(|n| n.abs() >= PAST_64_BITS);
    refuse_leaves(value, path, &rounded, "is an integer of more than 64 bits; send it as a string")
}

/// Names every scalar inside `value` that is `bad`.
pub fn refuse_leaves(
    value: &Value,
    path: &str,
    bad: &dyn Fn(&Value) -> bool,
    message: &str,
) -> Result<(), Faults> {
    fn find(value: &Value, bad: &dyn Fn(&Value) -> bool, message: &str) -> Faults {
        let mut faults = Faults::default();
        let mut visit = |name: &dyn ToString, inner: &Value| {
            if !faults.is_full() {
                let found = find(inner, bad, message);
                if !found.is_empty() {
                    faults.add_under(&name.to_string(), found);
                }
            }
        };
        match value {
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| visit(&index, item))
            }
            Value::Object(members) => members.iter().for_each(|(name, item)| visit(name, item)),
            leaf if bad(leaf) => faults.add("", message),
            _ => {}
        }
        faults
    }
    let mut faults = Faults::default();
    for fault in find(value, bad, message).iter() {
        faults.add(join(path, &fault.path), message);
    }
    faults.or(())
}

/// The integer that a JSON number stands for exactly: `42.0` is 42.
pub fn whole_number(value: &Value) -> Option<i128> {
    let number = value.as_number()?;
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < EXACT_IN_A_FLOAT;
    number.as_i128().or_else(|| number.as_f64().filter(exact).map(|float| float as i128))
}

/// A string as it is, or a number or boolean as JSON writes it. A whole number has no fraction.
pub fn scalar_text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(Cow::Borrowed(text)),
        _ if value.is_f64()
            && let Some(whole) = whole_number(value) =>
        {
            Some(whole.to_string().into())
        }
        Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
        _ => None,
    }
}

/// Whether some number in `value` was written with a fraction or an exponent, or is past 64 bits.
pub fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(members) => members.values().any(has_float),
        leaf => leaf.is_f64(),
    }
}

/// Whether the name of some member, at any depth of `value`, passes `test`.
pub(crate) fn has_name(value: &Value, test: impl Fn(&str) -> bool + Copy) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_name(item, test)),
        Value::Object(members) => {
            members.iter().any(|(name, inner)| test(name) || has_name(inner, test))
        }
        _ => false,
    }
}

/// Typed equality: `"42"` is not `42`, `42.0` is, and member order does not count.
pub fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(_), Value::Number(_)) => {
            left == right
                || whole_number(left).is_some_and(|number| whole_number(right) == Some(number))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| equal(a, b)))
        }
        _ => left == right,
    }
}

/// The length of `value` as compact JSON.
pub fn size(value: &impl Serialize) -> usize {
    measure(value, usize::MAX)
}

/// Whether `value` as compact JSON is at most `limit` bytes. It stops looking at the limit.
pub fn fits(value: &impl Serialize, limit: usize) -> bool {
    measure(value, limit) <= limit
}

/// The length of `value` as compact JSON, or some length past `stop_past`.
pub(crate) fn measure(value: &impl Serialize, stop_past: usize) -> usize {
    struct Count(usize, usize);
    impl io::Write for Count {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            if self.0 > self.1 { Err(io::ErrorKind::StorageFull.into()) } else { Ok(bytes.len()) }
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut count = Count(0, stop_past);
    serde_json::to_writer(&mut count, value).ok();
    count.0
}

/// One of Writ's own types as a JSON tree.
pub fn to_value(value: &impl Serialize) -> Value {
    infallible(serde_json::to_value(value))
}

/// One of Writ's own types as JSON that is written out as it is.
pub fn to_raw(value: &impl Serialize) -> Box<RawValue> {
    infallible(serde_json::value::to_raw_value(value))
}

/// One of Writ's own types as compact JSON.
pub fn to_text(value: &impl Serialize) -> String {
    to_text_of_about(USUAL_SIZE, value)
}

/// The same, for a value that is expected to take up to `size` bytes. Growing to its size would
/// cost more than writing it.
pub fn to_text_of_about(size: usize, value: &impl Serialize) -> String {
    let mut text = Vec::with_capacity(size);
    infallible(serde_json::to_writer(&mut text, value));
    infallible(String::from_utf8(text))
}

#[expect(clippy::expect_used, reason = "Writ's own types have only strings as keys")]
fn infallible<T>(result: Result<T, impl std::fmt::Debug>) -> T {
    result.expect("Writ's own types serialise")
}

/// Whether `bytes` begin as a JSON object or list does, however they go on.
pub fn opens(bytes: &[u8]) -> bool {
    matches!(without_bom(bytes).trim_ascii_start().first(), Some(b'{' | b'['))
}

/// Strips the byte order mark that Windows programs put before UTF-8, which JSON parsers refuse.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_byte_order_mark_and_an_empty_body_are_read() {
        assert_eq!(parse(b"\xEF\xBB\xBF{\"a\":1}\r\n"), Ok(json!({"a": 1})));
        assert_eq!(parse(b" "), Ok(json!({})));
    }

    #[test]
    fn nesting_stops_at_64_levels() {
        let nested = |depth: usize| parse(("[".repeat(depth) + &"]".repeat(depth)).as_bytes());
        assert!(nested(64).is_ok());
        for depth in [65, 100_000] {
            assert!(nested(depth).unwrap_err().to_string().contains("64"));
        }
    }

    #[test]
    fn an_integer_past_64_bits_is_named_and_one_within_is_kept() {
        let value =
            parse(br#"{"a":[18446744073709551615,18446744073709551616],"b":-9223372036854775809}"#);
        let faults = check_integers(&value.unwrap(), "input").unwrap_err();
        assert_eq!(
            faults.iter().map(|f| f.path.as_str()).collect::<Vec<_>>(),
            ["input.a.1", "input.b"]
        );
    }

    #[test]
    fn equality_is_typed_and_exact() {
        assert!(equal(&json!({"a": [42.0], "b": 1}), &json!({"b": 1, "a": [42]})));
        assert!(!equal(&json!("42"), &json!(42)));
        assert!(!equal(&json!(9007199254740993u64), &json!(9007199254740992.0)));
    }
}
