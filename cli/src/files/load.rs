//! Reading the files, and every check that needs no gateway.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, bail};
use serde_json::{Map, Value};
use walkdir::WalkDir;
use writ_domain::document::{self, Ambiguous};
use writ_domain::sizes;

use super::FOLDER;
use super::findings::{Findings, Place, Source};
use super::item::{Item, Kind};
use super::variables::{self, Variables};
use crate::input;

pub const VARIABLES: &str = "variables";

#[derive(clap::Args)]
pub struct Selection {
    /// YAML or JSON files, or folders of them; - reads standard input
    #[arg(default_value = FOLDER, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    variables: variables::Options,
}

pub struct Declared {
    pub place: Place,
    pub item: Item,
}

pub struct Files {
    pub sources: Vec<Source>,
    pub declared: Vec<Declared>,
}

impl Selection {
    /// Fails with every fault of every file.
    pub fn load(&self) -> Result<Files> {
        let (mut sources, mut documents, mut findings) =
            (Vec::new(), Vec::new(), Findings::default());
        for path in self.files()? {
            let bytes = input::bytes(&path, sizes::IMPORT_FILE)?;
            let source = Source { name: input::name(&path), bytes };
            documents.push(sections(&source, &mut findings));
            sources.push(source);
        }
        let top = |file, name: &str| Place { file, path: name.to_owned() };
        let mut variables = Variables::default();
        for (file, document) in documents.iter_mut().enumerate() {
            if let Some(defaults) = document.remove(VARIABLES) {
                variables.declare(defaults, &top(file, VARIABLES), &mut findings);
            }
        }
        variables.assign(&self.variables)?;
        let mut declared = Vec::new();
        for (file, document) in documents.into_iter().enumerate() {
            for (name, list) in document {
                declared.extend(section(list, &top(file, &name), &mut variables, &mut findings));
            }
        }
        variables.report_unused(&mut findings);
        refuse_repeats(&declared, &sources, &mut findings);
        findings.refuse(&sources)?;
        Ok(Files { sources, declared })
    }

    /// Each file once, and none that holds variables' values.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        let mut seen: HashSet<_> = self.variables.files.iter().map(real).collect();
        let mut files = Vec::new();
        for path in &self.paths {
            if path.as_path() == FOLDER && !path.exists() {
                bail!(
                    "there is no folder {FOLDER} here; name the files, or start one from `writ \
                     example`, `writ import` or `writ export`"
                );
            }
            let found = if path.is_dir() { files_under(path)? } else { vec![path.clone()] };
            if found.is_empty() {
                bail!("{} holds no .yaml, .yml or .json file", path.display());
            }
            files.extend(found.into_iter().filter(|file| seen.insert(real(file))));
        }
        miette::ensure!(!files.is_empty(), "every file is given as --vars; name the others too");
        Ok(files)
    }
}

/// By name, through subfolders. Hidden files and schemas are left out.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let shown = walk.filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    let mut files = Vec::new();
    for entry in shown {
        let entry = entry.into_diagnostic()?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_data = [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
        if is_data && !name.ends_with(".schema.json") && entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn sections(source: &Source, findings: &mut Findings) -> Map<String, Value> {
    let (message, position) = match document::read(&source.bytes, Ambiguous::Refuse) {
        Ok(document) if document.get("openapi").is_some() => {
            ("this is an OpenAPI document; `writ import` makes actions of it".to_owned(), None)
        }
        Ok(Value::Object(sections)) => return sections,
        // A failed `writ export > file` leaves one, and --prune would then remove everything.
        Ok(Value::Null) => ("the file is empty".to_owned(), None),
        Ok(_) => (format!("the file must be a mapping of {}", section_names()), None),
        Err(unreadable) => (unreadable.message, unreadable.position),
    };
    findings.add_of_file(source, message, position);
    Map::new()
}

fn section_names() -> String {
    format!("{} and {VARIABLES}", Kind::ALL.map(|kind| kind.facts().section).join(", "))
}

fn section(
    list: Value,
    place: &Place,
    variables: &mut Variables,
    findings: &mut Findings,
) -> Vec<Declared> {
    let name = place.path.as_str();
    let mut declared = Vec::new();
    match (Kind::ALL.into_iter().find(|kind| kind.facts().section == name), list) {
        (Some(kind), Value::Array(values)) => {
            for (index, mut value) in values.into_iter().enumerate() {
                let (place, earlier) = (place.inner(&index.to_string()), findings.len());
                variables.fill(&mut value, &place, findings);
                match kind.read(value) {
                    Ok(item) => declared.push(Declared { place, item }),
                    // They would only repeat that a variable has no value.
                    Err(_) if findings.len() > earlier => {}
                    Err(faults) => findings.add_under(&place, &faults),
                }
            }
        }
        (Some(_), Value::Null) => {}
        (Some(_), _) => findings.add(place.clone(), "must be a list, each item starting with `- `"),
        (None, _) if name == "$schema" || name.starts_with("x-") => {}
        (None, _) => {
            let known = section_names();
            let message = format!("is not a section; a file has {known}, and x-NAME for anchors");
            findings.add(place.clone(), message);
        }
    }
    declared
}

fn refuse_repeats(declared: &[Declared], sources: &[Source], findings: &mut Findings) {
    let mut first = HashMap::new();
    for Declared { place, item } in declared {
        let route = item.definition().map(|action| ("metadata.uri", action.route().to_string()));
        for (field, text) in [("name", item.name().to_owned())].into_iter().chain(route) {
            match first.entry((item.kind(), field, text)) {
                Entry::Vacant(entry) => _ = entry.insert(place),
                Entry::Occupied(entry) => {
                    let ((_, _, text), Place { file, path }) = (entry.key(), entry.get());
                    let file = &sources[*file].name;
                    findings
                        .add(place.inner(field), format!("{text} is taken by {path} in {file}"));
                    break;
                }
            }
        }
    }
}
