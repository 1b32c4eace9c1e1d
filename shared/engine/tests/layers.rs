//! The engine's shape: modules depend one way, and no type grows without bound.
//!
//! It reads the source as text, and relies on `rustfmt` for where items start and end.

#![cfg(test)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const MAX_METHODS: usize = 50;
const LIB: &str = include_str!("../src/lib.rs");

/// A file of the engine, without its comments and unit tests.
struct Source {
    /// Its module's path from the crate's root.
    module: Vec<String>,
    code: String,
}

impl Source {
    fn new(path: &Path, text: &str) -> Self {
        let path = path.with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap().to_owned());
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        let code: Vec<_> = code.filter(|line| !is_remark(line.trim_start())).collect();
        Self { module: parts.filter(|part| part != "mod").collect(), code: code.join("\n") }
    }

    /// The names that it takes from the crate's root.
    fn root_names(&self) -> BTreeSet<String> {
        let code = self.code.replace(&"super::".repeat(self.module.len()), "crate::");
        code.split("crate::").skip(1).flat_map(first_segments).map(str::to_owned).collect()
    }

    /// The type of each method in its `impl` blocks, but for those of traits.
    fn method_owners(&self) -> Vec<&str> {
        let (mut owner, mut owners) = (None, Vec::new());
        for line in self.code.lines() {
            if let Some(header) = line.strip_prefix("impl").filter(|_| !line.contains(" for ")) {
                owner = top_level(header, '<', '>', ' ').get(1).map(|path| {
                    leading_name(path.split('<').next().unwrap().rsplit("::").next().unwrap())
                });
            } else if line == "}" {
                owner = None;
            } else if !line.starts_with("     ") && line.contains(" fn ") {
                owners.extend(owner);
            }
        }
        owners
    }
}

fn is_remark(line: &str) -> bool {
    line.starts_with("//") || line == "#[crate::boxed]"
}

fn leading_name(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// Splits at each separator that is outside brackets, and stops at a bracket that closes none.
fn top_level(text: &str, open: char, close: char, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let mut end = text.char_indices().filter(|(_, c)| {
        depth += i32::from(*c == open) - i32::from(*c == close);
        depth < 0
    });
    let text = &text[..end.next().map_or(text.len(), |(at, _)| at)];
    let mut depth = 0;
    let splits = |c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0 && c == separator
    };
    text.split(splits).collect()
}

/// The first name of the path that `text` starts with, or of each path in a `{…}` group.
fn first_segments(text: &str) -> Vec<&str> {
    let paths = text.strip_prefix('{').map_or(vec![text], |group| top_level(group, '{', '}', ','));
    paths.into_iter().map(leading_name).filter(|name| !name.is_empty()).collect()
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut pending, mut sources): (Vec<PathBuf>, _) = (vec![root.clone()], Vec::new());
    while let Some(path) = pending.pop() {
        if path.file_stem().is_some_and(|name| name == "tests" || name == "lib") {
            continue;
        }
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            sources.push(Source::new(path.strip_prefix(&root).unwrap(), &text));
        }
    }
    sources
}

/// Each module's place in the list in `lib.rs`, from the top. A re-export has its module's place.
fn places() -> BTreeMap<&'static str, usize> {
    let list =
        LIB.split("```").nth(1).unwrap().lines().filter_map(|line| line.strip_prefix("//! "));
    let mut places: BTreeMap<_, _> = list.map(leading_name).zip(0..).collect();
    for export in LIB.split("pub use ").skip(1) {
        let (module, names) = export.split_once("::").unwrap();
        let place = places[module];
        places.extend(first_segments(names).into_iter().map(|name| (name, place)));
    }
    places
}

#[test]
fn a_module_uses_only_those_that_are_listed_below_it() {
    let places = places();
    let place = |name: &str| *places.get(name).unwrap_or_else(|| panic!("lib.rs omits {name}"));
    let mut upward = Vec::new();
    for source in sources() {
        let own = place(&source.module[0]);
        let above = source.root_names().into_iter().filter(|name| place(name) < own);
        upward.extend(above.map(|name| format!("{} uses {name}", source.module.join("::"))));
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_type_has_more_than_fifty_methods() {
    let (sources, mut counts) = (sources(), BTreeMap::<_, usize>::new());
    for owner in sources.iter().flat_map(Source::method_owners) {
        *counts.entry(owner).or_default() += 1;
    }
    assert!(counts.contains_key("Storage"), "the source was not read");
    counts.retain(|_, count| *count > MAX_METHODS);
    assert!(counts.is_empty(), "{counts:?}");
}

#[test]
fn every_way_to_name_another_module_is_seen() {
    let code = "use crate::a::X;\nuse crate::{B, c::{self, Y}, d};\nuse super::super::e;\n\
        use super::sibling;\n/// [`crate::comment`]\nfn f() { log!(crate::g::h()) }";
    let names = Source::new(Path::new("one/two.rs"), code).root_names();
    assert_eq!(Vec::from_iter(names), ["B", "a", "c", "d", "e", "g"]);
}

#[test]
fn methods_are_counted_for_their_type_in_every_block() {
    let code = "impl A {\n    fn a() {\n        fn inner() {}\n    }\n}\npub fn free() {}\n\
        impl Drop for A {\n    fn drop() {}\n}\n\
        impl<T: Into<U>, U> super::B<T> {\n    pub(crate) async fn b() {}\n}";
    assert_eq!(Source::new(Path::new("one.rs"), code).method_owners(), ["A", "B"]);
}
