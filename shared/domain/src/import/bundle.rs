//! A document together with the files that it refers to. The caller reads each one that is wanted.

use std::fmt::Display;

use serde_json::Value;
use url::Url;

use super::references::{Neighbours, References, Unreadable};
use crate::document::{self, Ambiguous, ParseError};
use crate::fault::Faults;
use crate::sizes;

const MAX_FILES: usize = 20_000;
/// Extensions that refer to a file for each operation and language, and describe no request.
const CODE_SAMPLES: [&str; 2] = ["x-codeSamples", "x-code-samples"];

/// An API description in one file or several. It wants only files inside its own folder.
pub struct Bundle {
    location: Option<Url>,
    root: Value,
    neighbours: Neighbours,
    wanted: Vec<Url>,
    bytes_left: usize,
}

impl Bundle {
    /// Starts from the document's own JSON or YAML. Without a `location` it wants no other file.
    pub fn new(bytes: &[u8], location: Option<Url>) -> Result<Self, Faults> {
        let mut bundle = Self {
            location: location.clone(),
            root: Value::Null,
            neighbours: Neighbours::new(),
            wanted: Vec::new(),
            bytes_left: sizes::IMPORT_FILE,
        };
        let root = bundle.parse(bytes, location.as_ref());
        bundle.root = root.map_err(|why| Faults::one("spec", why.to_string()))?;
        Ok(bundle)
    }

    /// Takes the files that are referred to and have not been asked for yet.
    pub fn take_wanted(&mut self) -> Vec<Url> {
        std::mem::take(&mut self.wanted)
    }

    /// Adds a wanted file, or the reason why it could not be read.
    pub fn add(&mut self, file: &Url, content: Result<Vec<u8>, impl Display>) {
        let content = content.map_err(|why| Unreadable(why.to_string()));
        let parsed = content.and_then(|bytes| self.parse(&bytes, Some(file)));
        self.neighbours.extend(self.path_of(file).map(|path| (path, parsed)));
    }

    pub(super) fn references(&self) -> References<'_> {
        References { root: &self.root, neighbours: Some(&self.neighbours) }
    }

    pub(super) fn location(&self) -> Option<&Url> {
        self.location.as_ref()
    }

    fn parse(&mut self, bytes: &[u8], file: Option<&Url>) -> Result<Value, Unreadable> {
        self.bytes_left = self.bytes_left.checked_sub(bytes.len()).ok_or_else(|| {
            let limit = sizes::name(sizes::IMPORT_FILE);
            Unreadable(format!("the document and its files are larger than the maximum of {limit}"))
        })?;
        let mut value = read(bytes).map_err(|error| Unreadable(error.message))?;
        if let Some(file) = file {
            self.rebase(&mut value, file);
        }
        Ok(value)
    }

    /// Rewrites each reference in `value` to start from the document's folder, and wants its file.
    fn rebase(&mut self, value: &mut Value, file: &Url) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.rebase(item, file)),
            Value::Object(members) => {
                for (name, member) in members {
                    match (name.as_str(), member) {
                        ("$ref", Value::String(reference)) => self.follow(reference, file),
                        (name, _) if CODE_SAMPLES.contains(&name) => {}
                        (_, member) => self.rebase(member, file),
                    }
                }
            }
            _ => {}
        }
    }

    fn follow(&mut self, reference: &mut String, file: &Url) {
        let (written, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let Ok(target) = file.join(written) else { return };
        let Some(path) = self.path_of(&target) else { return };
        *reference = format!("{path}#{pointer}");
        if !path.is_empty() && !self.neighbours.contains_key(&path) {
            // This stands until the file is added, so that each is wanted once.
            let why = format!("the document has more than {MAX_FILES} files");
            self.neighbours.insert(path, Err(Unreadable(why)));
            self.wanted.extend((self.neighbours.len() <= MAX_FILES).then_some(target));
        }
    }

    /// The path of `file` from the document's folder, which is empty for the document itself.
    fn path_of(&self, file: &Url) -> Option<String> {
        let location = self.location.as_ref()?;
        if file.as_str().split('#').next() == location.as_str().split('#').next() {
            return Some(String::new());
        }
        let path = file.as_str().strip_prefix(location.join(".").ok()?.as_str())?;
        // Whoever decodes an escaped slash could be led out of the folder by it.
        let hides_a_slash = ["%2f", "%5c"].iter().any(|slash| path.to_lowercase().contains(slash));
        (!path.is_empty() && !hides_a_slash).then(|| path.to_owned())
    }
}

/// Parses a document, in which a schema says whether an unquoted `1.10` is a number.
pub(super) fn read(bytes: &[u8]) -> Result<Value, ParseError> {
    document::read(bytes, Ambiguous::KeepAsText)
}
