//! An action's `lookups` field, as an operator writes it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::rule::{self, refuse};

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
        let input =
            fields.optional("input", |value| crate::action::body_template(rule::object(value)?));
        Some(Self { action: action?, input })
    }
}

/// The rule for an action's `lookups` field.
pub(crate) fn read_specs(value: Value) -> Result<IndexMap<String, LookupSpec>, Faults> {
    let members = match value {
        Value::Object(members) if members.len() <= MAX_LOOKUPS => members,
        _ => {
            return Err(refuse(format!(
                "must be an object of at most {MAX_LOOKUPS} lookups, by name"
            )));
        }
    };
    let (mut specs, mut faults) = (IndexMap::new(), Faults::default());
    for (name, value) in members {
        let is_name = rule::word(1..=MAX_NAME_LENGTH, "_")(name.as_str().into()).is_ok();
        if !is_name || !name.starts_with(char::is_alphabetic) {
            let message = format!(
                "a lookup's name is a letter, then letters, digits or `_`, up to {MAX_NAME_LENGTH} in all"
            );
            faults.add(&name, message);
        }
        match LookupSpec::from_value(value) {
            Ok(spec) => specs.extend([(name, spec)]),
            Err(inner) => faults.add_under(&name, inner),
        }
    }
    faults.or(specs)
}
