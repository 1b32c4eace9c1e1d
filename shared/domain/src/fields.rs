//! Reads a request object field by field.
//!
//! `serde` stops at the first fault. A caller, often a model, should learn of all of them in one
//! reply, so requests are read through [`Fields`], which goes on after a fault and ends by naming
//! every field that nobody asked for.

use std::marker::PhantomData;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::fault::Faults;
use crate::rule::Rule;

const NOT_AN_OBJECT: &str = "must be a JSON object";

/// A request shape. Read every field before the first `?`, or later faults go unreported.
pub trait Read: Sized {
    fn read(fields: &mut Fields) -> Option<Self>;

    fn from_value(value: Value) -> Result<Self, Faults> {
        Fields::read(value, Self::read)
    }
}

/// A request that takes no fields.
impl Read for () {
    fn read(_: &mut Fields) -> Option<Self> {
        Some(())
    }
}

/// The members of a request that have not been read yet, and the faults found so far.
pub struct Fields {
    members: Map<String, Value>,
    known: Vec<&'static str>,
    faults: Faults,
}

impl Fields {
    /// Reads an object with `read`, and refuses each member that `read` did not ask for.
    pub fn read<T>(value: Value, read: impl FnOnce(&mut Fields) -> Option<T>) -> Result<T, Faults> {
        let Value::Object(members) = value else {
            return Err(Faults::one("", NOT_AN_OBJECT));
        };
        let mut fields = Fields { members, known: Vec::new(), faults: Faults::default() };
        let found = read(&mut fields);
        fields.refuse_the_rest();
        fields.faults.or(found)?.ok_or_else(|| Faults::one("", "is incomplete"))
    }

    /// Reads a field, and records a fault if it is absent or null.
    pub fn required<T>(&mut self, name: &'static str, rule: impl Rule<T>) -> Option<T> {
        if !self.has(name) {
            self.fault(name, "is required");
        }
        self.optional(name, rule)
    }

    /// `None` when the field is absent, null or faulty.
    pub fn optional<T>(&mut self, name: &'static str, rule: impl Rule<T>) -> Option<T> {
        self.nullable(name, rule).flatten()
    }

    /// Tells an explicit null, `Some(None)`, from a field that was left out.
    pub fn nullable<T>(&mut self, name: &'static str, rule: impl Rule<T>) -> Option<Option<T>> {
        self.known.push(name);
        match self.members.swap_remove(name)? {
            Value::Null => Some(None),
            value => {
                rule(value).map_err(|faults| self.faults.add_under(name, faults)).ok().map(Some)
            }
        }
    }

    /// Whether a field that has not been read yet is present and not null.
    pub fn has(&self, name: &str) -> bool {
        self.members.get(name).is_some_and(|value| !value.is_null())
    }

    /// Refuses fields of other gateways that Writ would otherwise seem to honour.
    pub fn not_offered(&mut self, names: &[&str]) {
        for name in names {
            if self.members.swap_remove(*name).is_some_and(|value| !value.is_null()) {
                self.fault(name, format!("Writ does not offer {name}; leave it out"));
            }
        }
    }

    /// Records a fault at `path`.
    pub fn fault(&mut self, path: &str, message: impl Into<String>) {
        self.faults.add(path, message);
    }

    /// The faults found so far.
    pub fn faults(&mut self) -> &mut Faults {
        &mut self.faults
    }

    fn refuse_the_rest(&mut self) {
        if self.members.is_empty() {
            return;
        }
        let message = match self.known.as_slice() {
            [] => "is not a known field; this request takes none".to_owned(),
            known => format!("is not a known field; the fields are {}", known.join(", ")),
        };
        for name in self.members.keys() {
            self.faults.add(name.as_str(), message.as_str());
        }
    }
}

/// Changes to some fields of a `T`. They can be judged only once they are laid over the rest.
#[derive(Clone, Debug)]
pub struct Patch<T>(Map<String, Value>, PhantomData<T>);

impl<T> Patch<T> {
    /// Takes the members of an object as the fields to change.
    pub fn from_value(value: Value) -> Result<Self, Faults> {
        match value {
            Value::Object(members) => Ok(Self(members, PhantomData)),
            _ => Err(Faults::one("", NOT_AN_OBJECT)),
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        Value::Object(self.0.clone())
    }
}

impl<T: Read> Patch<T> {
    /// Reads the `T` that results from laying the changes over `current`.
    pub fn apply(&self, current: &impl Serialize) -> Result<T, Faults> {
        T::from_value(patched(current, self.to_value()))
    }
}

/// Lays a `PATCH` body over what is stored, so that the result can be read as a whole new request.
/// A field left out is kept, and a null then reads as absent.
pub fn patched(current: &impl Serialize, patch: Value) -> Value {
    match (crate::json::to_value(current), patch) {
        (Value::Object(mut members), Value::Object(changes)) => {
            members.extend(changes);
            Value::Object(members)
        }
        (_, not_an_object) => not_an_object,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rule::{integer, list, text};

    #[derive(Debug)]
    struct Order;

    impl Read for Order {
        fn read(fields: &mut Fields) -> Option<Self> {
            let name = fields.required("name", text(1..=5));
            fields.optional("sizes", list(0..=3, integer(1..=9u8)));
            name.map(|_| Order)
        }
    }

    #[test]
    fn every_fault_is_named_at_its_innermost_path() {
        let faults = Order::from_value(json!({"sizes": [1, 0, "2"], "nmae": "x"})).unwrap_err();
        let paths: Vec<_> = faults.iter().map(|fault| fault.path.as_str()).collect();
        assert_eq!(paths, ["name", "sizes.1", "sizes.2", "nmae"]);
    }

    #[test]
    fn a_patch_keeps_what_it_leaves_out() {
        let merged = patched(&json!({"a": 1, "b": 2}), json!({"b": null, "c": 3}));
        assert_eq!(merged, json!({"a": 1, "b": null, "c": 3}));
    }
}
