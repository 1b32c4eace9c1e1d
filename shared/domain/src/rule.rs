//! Rules for single fields. A message never repeats the value, which may be a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::fault::Faults;

/// Turns one JSON value into a `T`. Paths in its faults are relative to that value.
/// `Read::from_value` is the rule for a nested object.
pub trait Rule<T>: Fn(Value) -> Result<T, Faults> {}

impl<T, F: Fn(Value) -> Result<T, Faults>> Rule<T> for F {}

/// A fault in the value itself.
pub fn refuse(message: impl Display) -> Faults {
    Faults::one("", message.to_string())
}

/// Accepts any value.
pub fn any(value: Value) -> Result<Value, Faults> {
    Ok(value)
}

/// Accepts a JSON object.
pub fn object(value: Value) -> Result<Value, Faults> {
    if value.is_object() { Ok(value) } else { Err(refuse("must be a JSON object")) }
}

/// Accepts `true` or `false`.
pub fn boolean(value: Value) -> Result<bool, Faults> {
    value.as_bool().ok_or_else(|| refuse("must be true or false"))
}

/// Accepts a string of any length.
pub fn string(value: Value) -> Result<String, Faults> {
    match value {
        Value::String(text) => Ok(text),
        _ => Err(refuse("must be a string")),
    }
}

/// A string whose length, in characters, is in `length`.
pub fn text(length: RangeInclusive<usize>) -> impl Rule<String> {
    move |value| match value {
        Value::String(text) if length.contains(&text.chars().count()) => Ok(text),
        _ => Err(refuse(format!(
            "must be a string of {} to {} characters",
            length.start(),
            length.end()
        ))),
    }
}

/// Text on one line, for names that people read in lists and logs.
pub fn label(length: RangeInclusive<usize>) -> impl Rule<String> {
    let text = text(length);
    move |value| match text(value)? {
        found if found.contains(char::is_control) => {
            Err(refuse("must not hold control characters"))
        }
        found => Ok(found),
    }
}

/// Accepts a string of ASCII letters, digits and the characters in `also`.
pub fn word(length: RangeInclusive<usize>, also: &'static str) -> impl Rule<String> {
    move |value| match value {
        Value::String(text)
            if length.contains(&text.len())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c)) =>
        {
            Ok(text)
        }
        _ => Err(refuse(format!(
            "must be {} to {} characters from A-Z, a-z, 0-9 and `{also}`",
            length.start(),
            length.end()
        ))),
    }
}

/// Accepts a whole number in `range`, also when it is written as `42.0`.
pub fn integer<T: TryFrom<i128> + PartialOrd + Display>(range: RangeInclusive<T>) -> impl Rule<T> {
    move |value| {
        crate::json::whole_number(&value)
            .and_then(|number| T::try_from(number).ok())
            .filter(|number| range.contains(number))
            .ok_or_else(|| {
                refuse(format!("must be an integer from {} to {}", range.start(), range.end()))
            })
    }
}

/// Accepts the name of a variant of an enum without data.
pub fn choice<T: DeserializeOwned>(value: Value) -> Result<T, Faults> {
    serde_json::from_value(Value::String(string(value)?)).map_err(refuse)
}

/// Accepts a string that parses as a `T`.
pub fn parsed<T: FromStr<Err: Display>>(value: Value) -> Result<T, Faults> {
    string(value)?.parse().map_err(refuse)
}

/// Accepts an RFC 3339 time.
pub fn time(value: Value) -> Result<Timestamp, Faults> {
    parsed(value).map_err(|_| refuse("must be an RFC 3339 time, such as 2030-01-31T12:00:00Z"))
}

/// Accepts a list whose length is in `length` and whose items all pass `item`.
pub fn list<T>(length: RangeInclusive<usize>, item: impl Rule<T>) -> impl Rule<Vec<T>> {
    move |value| match value {
        Value::Array(values) if length.contains(&values.len()) => {
            let mut faults = Faults::default();
            let mut items = Vec::with_capacity(values.len());
            for (index, value) in values.into_iter().enumerate() {
                match item(value) {
                    Ok(found) => items.push(found),
                    Err(inner) => faults.add_under(&index.to_string(), inner),
                }
            }
            faults.or(items)
        }
        _ => Err(refuse(format!("must be a list of {} to {} items", length.start(), length.end()))),
    }
}

/// Accepts what [`list`] does, and forgets the order and any repeats.
pub fn set<T: Ord>(length: RangeInclusive<usize>, item: impl Rule<T>) -> impl Rule<BTreeSet<T>> {
    let list = list(length, item);
    move |value| list(value).map(BTreeSet::from_iter)
}

/// Accepts an object whose number of members is in `length`, and whose values all pass `item`.
pub fn map<T>(length: RangeInclusive<usize>, item: impl Rule<T>) -> impl Rule<BTreeMap<String, T>> {
    move |value| match value {
        Value::Object(members) if length.contains(&members.len()) => each_member(members, &item),
        _ => Err(refuse(format!(
            "must be an object of {} to {} members",
            length.start(),
            length.end()
        ))),
    }
}

/// Accepts an object of at most `max` members whose values all pass `item`, and keeps their order.
/// `what` is the members' name in a message, such as `headers`.
pub fn by_name<T>(
    max: usize,
    what: &'static str,
    item: impl Rule<T>,
) -> impl Rule<IndexMap<String, T>> {
    move |value| match value {
        Value::Object(members) if members.len() <= max => each_member(members, &item),
        _ => Err(refuse(format!("must be an object of at most {max} {what}"))),
    }
}

fn each_member<T, M: Default + Extend<(String, T)>>(
    members: Map<String, Value>,
    item: &impl Rule<T>,
) -> Result<M, Faults> {
    let (mut faults, mut items) = (Faults::default(), M::default());
    for (name, value) in members {
        match item(value) {
            Ok(found) => items.extend([(name, found)]),
            Err(inner) => faults.add_under(&name, inner),
        }
    }
    faults.or(items)
}

/// Applies `rule` to a query string's value, where a number or boolean arrives as text.
pub fn from_text<T>(rule: impl Rule<T>) -> impl Rule<T> {
    move |value: Value| {
        rule(value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value))
    }
}
