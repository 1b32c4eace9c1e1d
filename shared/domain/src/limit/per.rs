//! A limit's `per`: the value of a call that chooses which of the limit's counts it adds to.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::digest::Digest;
use crate::json;
use crate::path::Path;

/// The path of the value that a limit keeps a count for each of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Per {
    Input(Path),
    /// The path starts with the lookup's name.
    Lookup(Path),
}

/// Text that is not a `per`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be input.<path> or lookup.<name>.<path>, such as input.customer")]
pub struct BadPer;

/// Why a call has no value to be counted under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoValue {
    #[error("is absent")]
    Absent,
    #[error("is a list or an object")]
    NotSingle,
}

impl Per {
    /// The name of the lookup that it reads, if it reads one.
    pub fn lookup(&self) -> Option<&str> {
        match self {
            Self::Input(_) => None,
            Self::Lookup(path) => path.parts().first().map(String::as_str),
        }
    }

    /// The value in the form in which it is compared. `source` is the call's input or its lookups,
    /// whichever this reads. The agent chooses how an input is spelt, so spellings are folded.
    pub fn value_in(&self, source: &Value) -> Result<Value, NoValue> {
        let (Self::Input(path) | Self::Lookup(path)) = self;
        match path.get(source) {
            None | Some(Value::Null) => Err(NoValue::Absent),
            Some(Value::Array(_) | Value::Object(_)) => Err(NoValue::NotSingle),
            Some(value) => Ok(self.canonical(value)),
        }
    }

    /// The values that a person may mean by `text`, which does not say whether it is a number.
    pub fn values_meant_by(&self, text: &str) -> Vec<Value> {
        let typed = serde_json::from_str::<Value>(text).ok();
        let typed =
            typed.filter(|it| self.lookup().is_some() && (it.is_number() || it.is_boolean()));
        [text.into()].into_iter().chain(typed).map(|value| self.canonical(&value)).collect()
    }

    fn canonical(&self, value: &Value) -> Value {
        let whole = json::whole_number(value).and_then(serde_json::Number::from_i128);
        match (self, whole.map_or_else(|| value.clone(), Value::Number)) {
            (Self::Lookup(_), exact) => exact,
            // By way of upper case, so that `ß` meets `SS`, and `ς` meets `σ`.
            (Self::Input(_), Value::String(text)) => {
                text.trim().to_uppercase().to_lowercase().into()
            }
            (Self::Input(_), other) => other.to_string().into(),
        }
    }
}

impl FromStr for Per {
    type Err = BadPer;

    fn from_str(text: &str) -> Result<Self, BadPer> {
        let (source, path) = text.split_once('.').ok_or(BadPer)?;
        match (source, Path::parse(path).map_err(|_| BadPer)?) {
            ("input", path) => Ok(Self::Input(path)),
            ("lookup", path) if path.parts().len() > 1 => Ok(Self::Lookup(path)),
            _ => Err(BadPer),
        }
    }
}

impl TryFrom<String> for Per {
    type Error = BadPer;

    fn try_from(text: String) -> Result<Self, BadPer> {
        text.parse()
    }
}

impl From<Per> for String {
    fn from(per: Per) -> Self {
        per.to_string()
    }
}

impl fmt::Display for Per {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(path) => write!(f, "input.{path}"),
            Self::Lookup(path) => write!(f, "lookup.{path}"),
        }
    }
}

/// The looked-up `per` values that a call had when it began to wait, as digests. Those of its input need no
/// binding, since the input cannot change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BoundValues(Vec<(Per, Option<Digest>)>);

impl BoundValues {
    /// Binds what `lookups` hold at a path, unless that is an input's or is bound already.
    pub fn bind(&mut self, per: &Per, lookups: &Value) {
        if per.lookup().is_some() && self.0.iter().all(|(bound, _)| bound != per) {
            self.0.push((per.clone(), digest(per, lookups)));
        }
    }

    /// Whether `lookups` now hold another value at any of the paths.
    pub fn have_changed(&self, lookups: &Value) -> bool {
        self.0.iter().any(|(per, then)| digest(per, lookups) != *then)
    }

    /// Whether nothing is bound.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn digest(per: &Per, lookups: &Value) -> Option<Digest> {
    per.value_in(lookups).ok().map(|value| Digest::of_json(&value))
}
