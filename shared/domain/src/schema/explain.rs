//! Says what is wrong with input in words that tell a model what to send instead.

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::fault::{Faults, join};
use crate::json;

/// Every error holds its whole path, so under longer names only the first is looked for.
const MAX_NAME_LENGTH: usize = 256;
/// The validator builds all of its errors at once, so past this many only the first is looked for.
const MAX_ERRORS: usize = 20_000;

/// The faults of an invalid `input`, which can hold about `possible_errors` of them.
pub(super) fn faults(
    validator: &Validator,
    schema: &Value,
    input: &Value,
    possible_errors: usize,
) -> Faults {
    let mut faults = Faults::default();
    let has_long_name = || json::has_name(input, |name| name.len() > MAX_NAME_LENGTH);
    let errors: Vec<_> = if possible_errors > MAX_ERRORS || has_long_name() {
        validator.validate(input).err().into_iter().collect()
    } else {
        validator.iter_errors(input).collect()
    };
    for error in errors {
        if faults.is_full() {
            break;
        }
        explain(&error, schema, input, &mut faults);
    }
    faults
}

fn explain(error: &ValidationError, schema: &Value, input: &Value, faults: &mut Faults) {
    let segments = error.instance_path().segments().map(|segment| segment.to_string());
    let path = segments.collect::<Vec<_>>().join(".");
    let (owner, keyword) = error.schema_path().as_str().rsplit_once('/').unwrap_or_default();
    let message = match error.kind() {
        Kind::Required { property } => {
            return faults.add(join(&path, property.as_str().unwrap_or_default()), "is required");
        }
        Kind::AdditionalProperties { unexpected } => {
            return unknown(&path, unexpected.iter(), schema.pointer(owner), faults);
        }
        // This is how a closed object with no properties at all is reported.
        Kind::FalseSchema
            if keyword == "additionalProperties" && !owner.ends_with("/properties") =>
        {
            match input.pointer(error.instance_path().as_str()).and_then(Value::as_object) {
                Some(members) => return unknown(&path, members.keys(), None, faults),
                None => "is not allowed; leave it out".to_owned(),
            }
        }
        Kind::FalseSchema => "is not allowed; leave it out".to_owned(),
        Kind::Type { kind: TypeKind::Single(name) } => format!("must be of type {name}"),
        Kind::Type { kind: TypeKind::Multiple(names) } => {
            let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
            format!("must be of type {}", names.join(" or "))
        }
        Kind::Enum { options } => format!("must be one of {options}"),
        Kind::Pattern { pattern } => format!("must match the pattern {pattern}"),
        Kind::MinLength { limit } => format!("must be at least {limit} characters long"),
        Kind::MaxLength { limit } => format!("must be at most {limit} characters long"),
        Kind::MinItems { limit } => format!("must have at least {limit} items"),
        Kind::MaxItems { limit } => format!("must have at most {limit} items"),
        Kind::Minimum { limit } => format!("must be at least {limit}"),
        Kind::Maximum { limit } => format!("must be at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("must be greater than {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("must be less than {limit}"),
        _ => error.masked().to_string(),
    };
    faults.add(path, message);
}

fn unknown<'a>(
    path: &str,
    names: impl Iterator<Item = &'a String>,
    owner: Option<&Value>,
    faults: &mut Faults,
) {
    let properties = owner.and_then(|owner| owner["properties"].as_object());
    let known: Vec<_> = properties.into_iter().flatten().map(|(name, _)| name.as_str()).collect();
    let message = match known.as_slice() {
        [] => "is not a known field; this object takes no fields".to_owned(),
        known => format!("is not a known field; the fields are {}", known.join(", ")),
    };
    for name in names {
        if !faults.is_full() {
            faults.add(join(path, name), message.as_str());
        }
    }
}
