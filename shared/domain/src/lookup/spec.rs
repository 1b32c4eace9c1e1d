//! An action's `lookups` field, as an operator writes it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::rule;
use crate::template::rules;

/// The most lookups of one action.
pub const MAX_LOOKUPS: usize = 4;
const MAX_NAME_LENGTH: usize = 32;

/// A read action to call before deciding, and its input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct LookupSpec {
    /// The name of a read that needs no approval, and has no lookups of its own.
    pub action: String,
    /// Its input, with placeholders such as `{{input.order}}`. Empty by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub input: Option<Value>,
}

impl Read for LookupSpec {
    fn read(fields: &mut Fields) -> Option<Self> {
        let action = fields.required("action", rule::word(1..=100, "_-"));
        let input = fields.optional("input", |value| rules::body(rule::object(value)?));
        Some(Self { action: action?, input })
    }
}

/// The rule for an action's `lookups` field.
pub(crate) fn read_specs(value: Value) -> Result<IndexMap<String, LookupSpec>, Faults> {
    let mut faults = Faults::default();
    let is_name = |name: &str| {
        name.starts_with(char::is_alphabetic)
            && rule::word(1..=MAX_NAME_LENGTH, "_")(name.into()).is_ok()
    };
    for (name, _) in value.as_object().into_iter().flatten().filter(|(name, _)| !is_name(name)) {
        let message = format!(
            "a lookup's name is a letter, then letters, digits or `_`, up to {MAX_NAME_LENGTH} in all"
        );
        faults.add(name, message);
    }
    let specs = rule::by_name(MAX_LOOKUPS, "lookups, by name", LookupSpec::from_value)(value);
    let specs = specs.map_err(|found| faults.merge(found)).unwrap_or_default();
    faults.or(specs)
}
