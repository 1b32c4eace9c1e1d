//! Checks on a JSON reply, as `verify`, `failWhen` and `successWhen` list them.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::json;
use crate::paging;
use crate::path::{ANY, Path};
use crate::reply::Reply;
use crate::rule::{self, any, boolean, refuse, text};
use crate::secret_use::Placement;
use crate::template::{self, Parser, Part, Source, Style, Values};

const MAX_QUOTED_SIZE: usize = 200;
const MAX_CHECKS: usize = 10;
const LITERAL_OR_PLACEHOLDER: &str = "must be a literal, or exactly one {{input.name}}, \
                                      {{response.name}} or {{invocation.id}}";

/// A check on one path of a reply. It has either `equals` or `exists`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Check {
    /// A dotted path into the reply; `*` stands for any item of a list.
    pub path: String,
    /// A literal, or exactly one placeholder. Comparison is typed.
    #[serde(
        default,
        deserialize_with = "null_is_a_value",
        skip_serializing_if = "Option::is_none"
    )]
    pub equals: Option<Value>,
    /// Holds when no value at the path equals it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub absent: bool,
    /// Whether the path has a value other than null or an empty list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exists: Option<bool>,
}

fn null_is_a_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

impl Read for Check {
    fn read(fields: &mut Fields) -> Option<Self> {
        let path = fields.required("path", pattern);
        let equals = fields.nullable("equals", any).map(Option::unwrap_or_default);
        let absent = fields.optional("absent", boolean).unwrap_or(false);
        let has_exists = fields.has("exists");
        let exists = fields.optional("exists", boolean);
        match (equals.as_ref().map(Expected::parse), has_exists) {
            (None, false) => fields.fault("equals", "is required unless exists is given"),
            (Some(_), true) => fields.fault("exists", "cannot be given beside equals"),
            (None, true) if absent => fields.fault("absent", "can be used only with equals; to check that the path has no value, write exists: false"),
            (Some(Err(faults)), false) => fields.faults().add_under("equals", faults),
            _ => {}
        }
        Some(Self { path: path?, equals, absent, exists })
    }
}

pub(super) fn list(value: Value) -> Result<Vec<Check>, Faults> {
    rule::list(0..=MAX_CHECKS, Check::from_value)(value)
}

pub(super) fn pattern(value: Value) -> Result<String, Faults> {
    let path = text(1..=512)(value)?;
    Path::parse_pattern(&path).map_err(refuse)?;
    Ok(path)
}

#[derive(Debug)]
enum Expected {
    Literal(Value),
    Placeholder(Source),
}

impl Expected {
    fn parse(value: &Value) -> Result<Self, Faults> {
        if let Some(text) = value.as_str() {
            let parts: Result<Vec<_>, _> = template::split(text).into_iter().collect();
            if let [Part::Value(source, Style::Plain)] = parts.map_err(refuse)?.as_slice() {
                return Ok(Self::Placeholder(source.clone()));
            }
        }
        let is_template = |leaf: &Value| leaf.as_str().is_some_and(|text| text.contains("{{"));
        json::refuse_leaves(value, "", &is_template, LITERAL_OR_PLACEHOLDER)?;
        json::check_integers(value, "")?;
        Ok(Self::Literal(value.clone()))
    }
}

/// Why a check does not hold.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch<'a> {
    #[error("the reply is cut off or is not JSON")]
    NotJson,
    #[error("{0} has no value")]
    NoValue(&'a Source),
    #[error("{}", .0.describe(!.0.negated))]
    Opposite(&'a Test),
    #[error("the reply has a next page, so it does not show that {0}")]
    NextPage(&'a Test),
}

/// A parsed [`Check`].
#[derive(Debug)]
pub(super) struct Test {
    path: Path,
    /// Without one, any value will do but null and an empty list.
    expected: Option<Expected>,
    /// Whether it holds when no such value is at the path.
    negated: bool,
}

impl Test {
    pub fn parse_all(parser: &mut Parser, field: &str, checks: &[Check]) -> Vec<Self> {
        let mut tests = Vec::new();
        for (index, check) in checks.iter().enumerate() {
            let field = format!("{field}.{index}");
            match Self::parse(check) {
                Ok(test) => {
                    if let Some(Expected::Placeholder(source)) = &test.expected {
                        let part = Part::Value(source.clone(), Style::Plain);
                        parser.mention(&format!("{field}.equals"), part, Placement::Body);
                    }
                    tests.push(test);
                }
                Err(faults) => parser.faults.add_under(&field, faults),
            }
        }
        tests
    }

    fn parse(check: &Check) -> Result<Self, Faults> {
        let path = Path::parse_pattern(&check.path).map_err(refuse)?;
        let expected = check.equals.as_ref().map(Expected::parse).transpose()?;
        Ok(Self { path, expected, negated: check.absent || check.exists == Some(false) })
    }

    /// Applies the check to a reply. `body` is the reply's JSON, if it has any.
    pub fn run(
        &self,
        reply: &Reply,
        body: Option<&Value>,
        values: Values,
    ) -> Result<(), Mismatch<'_>> {
        let body = body.ok_or(Mismatch::NotJson)?;
        let expected = match &self.expected {
            None => None,
            Some(Expected::Literal(value)) => Some(Cow::Borrowed(value)),
            Some(Expected::Placeholder(source)) => {
                Some(values.get(source).ok_or(Mismatch::NoValue(source))?)
            }
        };
        let fits = |value: &Value| match &expected {
            Some(expected) => json::equal(value, expected),
            None => !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()),
        };
        if self.path.any(body, &fits) == self.negated {
            return Err(Mismatch::Opposite(self));
        }
        // A member such as `errors` is not paged, though the list beside it may be.
        let may_be_paged = expected.is_some() || self.path.parts().iter().any(|part| part == ANY);
        if self.negated && may_be_paged && paging::has_next_page(reply, body) {
            return Err(Mismatch::NextPage(self));
        }
        Ok(())
    }

    /// What was looked for and what is there, for a check that found another value or none.
    ///
    /// What is in a list may belong to other records, so it is not quoted.
    pub fn compare(&self, body: &Value, values: Values) -> Option<String> {
        let expected = match self.expected.as_ref().filter(|_| !self.negated)? {
            Expected::Literal(value) => quoted(value),
            Expected::Placeholder(source) => quoted(&*values.get(source)?),
        };
        let is_listed =
            self.path.parts().iter().any(|part| part == ANY || part.parse::<usize>().is_ok());
        let found = match self.path.get(body) {
            _ if is_listed => "no item with that value".to_owned(),
            None => "nothing".to_owned(),
            Some(value) => quoted(value),
        };
        Some(format!("expected {expected}, found {found}"))
    }

    /// Says that the path has the value that is looked for, or that it has not.
    fn describe(&self, negated: bool) -> String {
        let path = &self.path;
        match (&self.expected, negated) {
            (Some(expected), false) => format!("{path} equals {expected}"),
            (Some(expected), true) => format!("{path} does not equal {expected}"),
            (None, false) => format!("{path} exists"),
            (None, true) => format!("{path} does not exist"),
        }
    }
}

/// A value as JSON, unless it is too long to quote. A part of one might escape masking.
fn quoted(value: &Value) -> String {
    match json::fits(value, MAX_QUOTED_SIZE) {
        true => value.to_string(),
        false => format!("a value of {} bytes", json::size(value)),
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(self.negated))
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(value) => write!(f, "{:.100}", value.to_string()),
            Self::Placeholder(source) => source.fmt(f),
        }
    }
}
