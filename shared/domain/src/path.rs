//! Dotted paths into JSON, as placeholders, impact amounts, checks and `select` write them.

use std::fmt;

use serde_json::Value;

const MOST_PARTS: usize = 32;
/// The part that stands for every item of a list.
pub const ANY: &str = "*";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path(Vec<String>);

impl Path {
    /// A path to one value.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        Self::split(text, is_name).ok_or(
            "a path is 1 to 32 names joined by dots, each of letters, digits, `_`, `-`, `$` or `@`",
        )
    }

    /// A path into a provider's reply, whose names Writ does not choose, with `*` for any item.
    pub fn parse_pattern(text: &str) -> Result<Self, &'static str> {
        let odd = |c: char| c.is_control() || "*[]{}".contains(c);
        let allowed = |part: &str| part == ANY || !(matches!(part, "" | "$") || part.contains(odd));
        Self::split(text, allowed)
            .ok_or("must be a dotted path of 1 to 32 parts, such as data.0.id or labels.*.name")
    }

    fn split(text: &str, allowed: impl Fn(&str) -> bool) -> Option<Self> {
        let parts: Vec<_> = text.split('.').take(MOST_PARTS + 1).map(str::to_owned).collect();
        (parts.len() <= MOST_PARTS && parts.iter().all(|part| allowed(part))).then_some(Self(parts))
    }

    pub fn parts(&self) -> &[String] {
        &self.0
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, part| step(value, part))
    }

    /// Whether some value that this pattern reaches passes `test`.
    pub fn any(&self, root: &Value, test: &dyn Fn(&Value) -> bool) -> bool {
        fn walk(value: &Value, parts: &[String], test: &dyn Fn(&Value) -> bool) -> bool {
            match (parts, value) {
                ([], _) => test(value),
                ([part, rest @ ..], Value::Array(items)) if part == ANY => {
                    items.iter().any(|item| walk(item, rest, test))
                }
                ([part, rest @ ..], _) => {
                    step(value, part).is_some_and(|inner| walk(inner, rest, test))
                }
            }
        }
        walk(root, &self.0, test)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// Whether `text` can be one part of a placeholder's path.
pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-$@".contains(c))
}

fn step<'a>(value: &'a Value, part: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(part.parse::<usize>().ok()?),
        _ => value.get(part),
    }
}
