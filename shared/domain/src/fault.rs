//! What is wrong with a request, field by field.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::remedy::Remedy;

/// The most faults that a reply names. A hostile request can hold one for every few bytes.
const MAX_FAULTS: usize = 100;
const MAX_TEXT_LENGTH: usize = 600;

/// What is wrong with one field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Fault {
    /// The dotted path of the innermost offending field.
    pub path: String,
    /// What is wrong, and what is allowed.
    pub message: String,
    #[serde(skip)]
    /// What would mend it, for each interface to word.
    pub remedy: Option<Remedy>,
}

/// All that is wrong with a request, up to 100 faults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
pub struct Faults(Vec<Fault>);

impl Faults {
    /// A list of one fault.
    pub fn one(path: impl Into<String>, message: impl Into<String>) -> Self {
        let mut faults = Self::default();
        faults.add(path, message);
        faults
    }

    /// Adds a fault, unless the list has it already or is full.
    pub fn add(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.push(path.into(), message.into(), None);
    }

    fn push(&mut self, path: String, message: String, remedy: Option<Remedy>) {
        if self.is_full() {
            return;
        }
        let fault = Fault { path: shorten(path), message: shorten(message), remedy };
        if !self.0.contains(&fault) {
            self.0.push(fault);
        }
    }

    /// The same faults, which `remedy` would mend.
    pub fn with_remedy(mut self, remedy: Option<Remedy>) -> Self {
        self.0.iter_mut().for_each(|fault| fault.remedy.clone_from(&remedy));
        self
    }

    /// The same faults, with each message as `reword` gives it.
    pub fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        self.0.iter_mut().for_each(|fault| fault.message = reword(&fault.message));
        self
    }

    /// What would mend the first fault that one step can mend.
    pub fn remedy(&self) -> Option<&Remedy> {
        self.0.iter().find_map(|fault| fault.remedy.as_ref())
    }

    /// Adds faults that were found inside the field `parent`.
    pub fn add_under(&mut self, parent: &str, inner: Faults) {
        for fault in inner.0 {
            self.push(join(parent, &fault.path), fault.message, fault.remedy);
        }
    }

    /// The same faults, as they are named from one level up.
    pub fn under(self, parent: &str) -> Self {
        let mut faults = Self::default();
        faults.add_under(parent, self);
        faults
    }

    /// Adds the faults of `other`, with their paths unchanged.
    pub fn merge(&mut self, other: Faults) {
        self.add_under("", other);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether further faults would be dropped, so that a search for them can stop.
    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_FAULTS
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fault> {
        self.0.iter()
    }

    /// `value`, unless a fault was found.
    pub fn or<T>(self, value: T) -> Result<T, Faults> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() {
            f.write_str(&self.message)
        } else {
            write!(f, "{}: {}", self.path, self.message)
        }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Fault::to_string).collect::<Vec<_>>().join("; "))
    }
}

impl std::error::Error for Faults {}

/// Joins two dotted paths, either of which may be empty.
pub fn join(parent: &str, child: &str) -> String {
    match (parent, child) {
        ("", only) | (only, "") => only.to_owned(),
        _ => format!("{parent}.{child}"),
    }
}

fn shorten(mut text: String) -> String {
    if text.len() > MAX_TEXT_LENGTH {
        text.truncate(text.floor_char_boundary(MAX_TEXT_LENGTH));
        text.push('…');
    }
    text
}
