//! `${name}`, for what differs between environments.
//!
//! Values never come from the process's environment, where a changed file could reach for a secret.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use miette::{Result, bail};
use regex::{Captures, Regex};
use serde_json::Value;
use writ_domain::access::is_environment_name;
use writ_domain::document::{self, Ambiguous};
use writ_domain::json;

use super::findings::{Findings, Place};
use crate::input;
use crate::terminal::note;

/// The key under which a file, or a file of values, names the only environment that may take it.
pub const ENVIRONMENT: &str = "environment";

/// Two dollars stand for one, so `$${name}` is text. `${{input.x}}` is no match at all.
#[expect(clippy::expect_used, reason = "the pattern is fixed, and tested")]
static USE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(\$+)\{([A-Za-z_][A-Za-z0-9_.-]*)\}").expect("a pattern"));

#[derive(clap::Args)]
#[group(id = "variables")]
pub struct Options {
    /// Set a variable that the files use as ${NAME}. It overrides --vars and the files' defaults
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = pair)]
    pairs: Vec<(String, String)>,
    /// Set variables from a YAML or JSON file
    #[arg(long = "vars", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

/// A `--var` without its `=`.
#[derive(Debug, thiserror::Error)]
#[error("expected NAME=VALUE")]
struct InvalidPair;

fn pair(text: &str) -> Result<(String, String), InvalidPair> {
    let (name, value) = text.split_once('=').ok_or(InvalidPair)?;
    Ok((name.to_owned(), value.to_owned()))
}

#[derive(Default)]
pub struct Variables {
    /// Null is a variable that is declared and has no default.
    values: HashMap<String, Value>,
    /// Declared or used.
    known: HashSet<String>,
    /// Each name that was given a value, and the file that gave it.
    assigned: Vec<(String, Option<PathBuf>)>,
    /// The environment that the files of values are for, if they say.
    environment: Option<String>,
}

impl Variables {
    pub fn declare(&mut self, defaults: Value, place: &Place, findings: &mut Findings) {
        let defaults = match defaults {
            Value::Object(defaults) => defaults,
            Value::Null => return,
            _ => return findings.add(place.clone(), "must be a mapping of names to values"),
        };
        for (name, value) in defaults {
            if self.values.get(&name).is_some_and(|other| *other != value) {
                findings.add(place.inner(&name), "has another default in an earlier file");
            }
            self.known.insert(name.clone());
            self.values.insert(name, value);
        }
    }

    pub fn assign(&mut self, options: &Options) -> Result<()> {
        for path in &options.files {
            let Value::Object(values) = input::file(path)? else {
                bail!("{} must be a mapping of variables' names to values", input::name(path));
            };
            if let Some(named) = values.get(ENVIRONMENT) {
                let (file, known) = (input::name(path), self.environment.as_deref());
                match named.as_str().filter(|name| is_environment_name(name)) {
                    None => bail!("{ENVIRONMENT} in {file} must be the name of an environment"),
                    Some(name) if known.is_some_and(|other| other != name) => {
                        bail!("{file} is for {name}, but an earlier file of values is not");
                    }
                    Some(name) => self.environment = Some(name.to_owned()),
                }
                self.known.insert(ENVIRONMENT.to_owned());
            }
            self.assigned.extend(values.keys().map(|name| (name.clone(), Some(path.clone()))));
            self.values.extend(values);
        }
        for (name, text) in &options.pairs {
            let is_text = self.values.get(name).is_some_and(Value::is_string);
            let value = typed(text).filter(|_| !is_text).unwrap_or_else(|| text.as_str().into());
            self.assigned.push((name.clone(), None));
            self.values.insert(name.clone(), value);
        }
        Ok(())
    }

    /// The environment that the files of values are for, if they say.
    pub fn environment(&self) -> Option<String> {
        self.environment.clone()
    }

    /// A value that is one variable keeps that variable's type. What is put in is not scanned again.
    pub fn fill(&mut self, value: &mut Value, place: &Place, findings: &mut Findings) {
        match value {
            Value::String(text) if text.contains("${") => {
                let mut faults = Vec::new();
                *value = self.expand(text, &mut faults);
                faults.into_iter().for_each(|fault| findings.add(place.clone(), fault));
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.fill(item, &place.inner(&index.to_string()), findings);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    self.fill(member, &place.inner(name), findings);
                }
            }
            _ => {}
        }
    }

    fn expand(&mut self, text: &str, faults: &mut Vec<String>) -> Value {
        let mut whole = None;
        let expanded = USE.replace_all(text, |found: &Captures| {
            let (dollars, name) = (found[1].len(), &found[2]);
            let kept = "$".repeat(dollars / 2);
            if dollars % 2 == 0 {
                return format!("{kept}{{{name}}}");
            }
            self.known.insert(name.to_owned());
            match self.values.get(name).unwrap_or(&Value::Null) {
                Value::Null => faults.push(format!(
                    "the variable {name} has no value; write {{{{secret:{name}}}}} if it is a \
                     credential, $${{{name}}} for the text itself, or give --var {name}=VALUE"
                )),
                value if dollars == 1 && found[0].len() == text.len() => {
                    whole = Some(value.clone())
                }
                Value::String(value) => return kept + value,
                value @ (Value::Bool(_) | Value::Number(_)) => return format!("{kept}{value}"),
                _ => faults.push(format!("the variable {name} is a list or mapping, not text")),
            }
            String::new()
        });
        whole.unwrap_or_else(|| expanded.into())
    }

    /// A misspelt name would leave the default in force. A file of values may serve other files too.
    pub fn report_unused(&self, findings: &mut Findings) {
        let is_sound = findings.len() == 0;
        for (name, file) in self.assigned.iter().filter(|(name, _)| !self.known.contains(name)) {
            match file {
                _ if !is_sound => {}
                Some(file) => note(format!("warning: no file uses {name} of {}", file.display())),
                None => findings.add_general(format!("--var {name}: no file has this variable")),
            }
        }
    }
}

/// A number or boolean only if it is spelt as JSON would write it again, so `1.10` stays text.
fn typed(text: &str) -> Option<Value> {
    let value = document::read(text.as_bytes(), Ambiguous::Refuse).ok()?;
    let is_exact = !value.is_null() && json::to_text(&value) == text;
    Some(value).filter(|_| is_exact || text.starts_with(['[', '{']))
}

/// Doubles the dollars of whatever would read as a variable.
pub fn escape(value: &mut Value) {
    match value {
        Value::String(text) if text.contains("${") => *text = USE.replace_all(text, "$1$0").into(),
        Value::Array(items) => items.iter_mut().for_each(escape),
        Value::Object(members) => members.values_mut().for_each(escape),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn filled(mut value: Value, pairs: &[&str]) -> Option<Value> {
        let (mut variables, mut findings) = (Variables::default(), Findings::default());
        let place = Place { file: 0, path: String::new() };
        variables.declare(json!({"text": "", "loop": "${loop}"}), &place, &mut findings);
        let pairs = pairs.iter().map(|text| pair(text).unwrap()).collect();
        variables.assign(&Options { pairs, files: Vec::new() }).unwrap();
        variables.fill(&mut value, &place, &mut findings);
        (findings.len() == 0).then_some(value)
    }

    #[test]
    fn a_whole_value_keeps_its_type_and_a_number_its_spelling() {
        let uses = json!(["${n}", "n=${n}", "${text}", "${v}", "${l}", "${loop}", "$$${n}"]);
        assert_eq!(
            filled(uses, &["n=5", "text=5", "v=1.10", r#"l=["a", 1]"#]),
            Some(json!([5, "n=5", "5", "1.10", ["a", 1], "${loop}", "$5"]))
        );
        assert_eq!(filled(json!("${missing}"), &[]), None);
        assert_eq!(filled(json!("a${l}"), &["l=[1]"]), None);
    }

    #[test]
    fn escaped_text_reads_back_as_it_was() {
        let texts = json!(["${a}", "$${a} $$${a}", "${{input.amount}}", "$$ ^a$", "${a}${b}"]);
        let mut escaped = texts.clone();
        escape(&mut escaped);
        assert_eq!(filled(escaped, &[]), Some(texts));
    }
}
