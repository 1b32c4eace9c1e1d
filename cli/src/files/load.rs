//! Reading the files, and every check that needs no gateway.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, bail};
use serde_json::{Map, Value};
use walkdir::WalkDir;
use writ_domain::access::is_environment_name;
use writ_domain::change::{Item, Kind};
use writ_domain::document::{self, Ambiguous};
use writ_domain::sizes;

use super::FOLDER;
use super::findings::{Findings, Place, Source};

use super::variables::{self, ENVIRONMENT, Variables};
use crate::failure::Detail;
use crate::input;

pub const VARIABLES: &str = "variables";

#[derive(clap::Args)]
pub struct Selection {
    /// YAML or JSON files, or folders of them. Give - to read standard input
    #[arg(default_value = FOLDER, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    variables: variables::Options,
}

pub struct Declared {
    pub place: Place,
    pub item: Item,
}

#[derive(Default)]
pub struct Files {
    pub sources: Vec<Source>,
    pub declared: Vec<Declared>,
    /// The kinds whose sections are present, even if they are empty.
    pub sections: BTreeSet<Kind>,
    /// The only environment that may take them.
    pub environment: Option<String>,
}

impl Files {
    /// The names of the MCP servers that they declare or call.
    pub fn servers(&self) -> BTreeSet<String> {
        let named = self.declared.iter().filter_map(|declared| match &declared.item {
            Item::Server(server) => Some(&server.name),
            item => Some(&item.definition()?.spec.mcp.as_ref()?.server),
        });
        named.cloned().collect()
    }

    /// The items of one kind, in the order that a change has them.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Declared> {
        self.declared.iter().filter(move |declared| declared.item.kind() == kind)
    }

    /// Puts what the planner says of paths in a change, such as `actions.2.name`, at their lines.
    pub fn locate<'a>(&self, said: impl IntoIterator<Item = (&'a str, String)>) -> Vec<Detail> {
        let place = |path: &str| {
            let mut parts = path.splitn(3, '.');
            let (kind, index) = (kind_of(parts.next()?)?, parts.next()?.parse().ok()?);
            Some(self.of_kind(kind).nth(index)?.place.inner(parts.next().unwrap_or_default()))
        };
        let mut findings = Findings::default();
        for (path, message) in said {
            match place(path) {
                Some(place) => findings.add(place, message),
                None if path.is_empty() => findings.add_general(message),
                None => findings.add_general(format!("{path}: {message}")),
            }
        }
        findings.locate(&self.sources)
    }
}

fn kind_of(section: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.facts().section == section)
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
        let (mut declared, mut present) = (Vec::new(), BTreeSet::new());
        let mut environment = variables.environment();
        for (file, mut document) in documents.into_iter().enumerate() {
            if let Some(mut named) = document.shift_remove(ENVIRONMENT) {
                variables.fill(&mut named, &top(file, ENVIRONMENT), &mut findings);
                take_environment(named, top(file, ENVIRONMENT), &mut environment, &mut findings);
            }
            for (name, list) in document {
                present.extend(kind_of(&name));
                declared.extend(section(list, &top(file, &name), &mut variables, &mut findings));
            }
        }
        variables.report_unused(&mut findings);
        refuse_repeats(&declared, &sources, &mut findings);
        findings.refuse(&sources)?;
        Ok(Files { sources, declared, sections: present, environment })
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
    format!(
        "{}, {ENVIRONMENT} and {VARIABLES}",
        Kind::ALL.map(|kind| kind.facts().section).join(", ")
    )
}

fn section(
    list: Value,
    place: &Place,
    variables: &mut Variables,
    findings: &mut Findings,
) -> Vec<Declared> {
    let name = place.path.as_str();
    let mut declared = Vec::new();
    match (kind_of(name), list) {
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

/// Takes the name of the environment that one file is for, which must be that of any other.
fn take_environment(
    named: Value,
    place: Place,
    known: &mut Option<String>,
    findings: &mut Findings,
) {
    match (named.as_str().filter(|name| is_environment_name(name)), &known) {
        (None, _) => findings.add(place, "must be the name of an environment"),
        (Some(name), Some(other)) if name != other => {
            findings.add(place, format!("is {name}, but another file is for {other}"));
        }
        (Some(name), _) => *known = Some(name.to_owned()),
    }
}

/// The planner would refuse a name that is given twice too, but cannot say where the other is.
fn refuse_repeats(declared: &[Declared], sources: &[Source], findings: &mut Findings) {
    let mut first = HashMap::new();
    for Declared { place, item } in declared {
        let Place { file, path } = *first.entry(item.key()).or_insert(place);
        if (*file, path) != (place.file, &place.path) {
            let (name, file) = (item.name(), &sources[*file].name);
            findings.add(place.inner("name"), format!("{name} is taken by {path} in {file}"));
        }
    }
}
