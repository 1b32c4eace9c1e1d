//! Fills absent properties from their `default`.

use serde_json::Value;

use super::member;
use crate::fault::Faults;
use crate::rule::refuse;
use crate::{json, sizes};

pub(super) fn apply(schema: &Value, input: &mut Value) -> Result<(), Faults> {
    // Each item of a long list may take a default, so what is added has to be counted.
    let mut room = sizes::INPUT.saturating_sub(json::size(input));
    fill(schema, input, &mut room).ok_or_else(|| {
        refuse(format!("is larger than {} once defaults are applied", sizes::name(sizes::INPUT)))
    })
}

fn fill(schema: &Value, value: &mut Value, room: &mut usize) -> Option<()> {
    match value {
        Value::Array(items) if schema["items"].is_object() => {
            items.iter_mut().try_for_each(|item| fill(&schema["items"], item, room))
        }
        Value::Object(members) => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default")
                    && !members.contains_key(name)
                {
                    *room = room.checked_sub(json::size(name) + json::size(default) + 2)?;
                    members.insert(name.clone(), default.clone());
                }
            }
            members.iter_mut().try_for_each(|(name, inner)| match member(schema, name) {
                Some(schema) => fill(schema, inner, room),
                None => Some(()),
            })
        }
        _ => Some(()),
    }
}
