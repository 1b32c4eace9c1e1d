//! The rules for a definition's fields that hold templates. Each rewrites `<<secret:NAME>>` as
//! `{{secret:NAME}}`.

use indexmap::IndexMap;
use serde_json::Value;

use super::normalise;
use crate::fault::Faults;
use crate::rule::{by_name, string, text};
use crate::{json, sizes};

const MAX_HEADERS: usize = 100;

/// The rule for a URL template.
pub(crate) fn url(value: Value) -> Result<String, Faults> {
    text(1..=sizes::RENDERED_URL)(value).map(normalise)
}

/// The rule for an object of header templates.
pub(crate) fn headers(value: Value) -> Result<IndexMap<String, String>, Faults> {
    by_name(MAX_HEADERS, "headers", |value| string(value).map(normalise))(value)
}

/// The rule for a body template.
pub(crate) fn body(mut value: Value) -> Result<Value, Faults> {
    fn respell(value: &mut Value) {
        match value {
            Value::String(text) => *text = normalise(std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(respell),
            Value::Object(members) => members.values_mut().for_each(respell),
            _ => {}
        }
    }
    json::check_integers(&value, "")?;
    respell(&mut value);
    Ok(value)
}
