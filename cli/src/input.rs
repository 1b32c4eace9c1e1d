//! Files, standard input and prompts.

use std::fs::File;
use std::io::{IsTerminal, Read, stdin};
use std::path::Path;

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use serde_json::Value;
use writ_domain::document::{self, Ambiguous};
use writ_domain::sizes;

pub const STANDARD_INPUT: &str = "-";

pub fn name(path: &Path) -> String {
    if path == STANDARD_INPUT { "standard input".into() } else { path.display().to_string() }
}

pub fn bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let (mut bytes, most) = (Vec::new(), limit as u64 + 1);
    let read = if path == STANDARD_INPUT {
        stdin().take(most).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes))
    };
    if read.into_diagnostic().wrap_err_with(|| format!("cannot read {}", name(path)))? > limit {
        bail!("{} is larger than the maximum of {}", name(path), sizes::name(limit));
    }
    Ok(bytes)
}

/// A JSON or YAML file.
pub fn file(path: &Path) -> Result<Value> {
    match document::read(&bytes(path, sizes::IMPORT_REQUEST)?, Ambiguous::Refuse) {
        Ok(Value::Null) => bail!("{} is empty", name(path)),
        read => read.map_err(|error| miette!("{}: {error}", name(path))),
    }
}

/// An argument that is JSON itself, or names a file: `FILE`, `@FILE` or `-`.
pub fn value(argument: &str) -> Result<Value> {
    if argument.trim_start().starts_with(['{', '[']) {
        return document::read(argument.as_bytes(), Ambiguous::Refuse).into_diagnostic();
    }
    file(Path::new(argument.strip_prefix('@').unwrap_or(argument)))
}

/// From a prompt that does not echo, or from standard input less its last line ends.
pub fn secret(what: &str) -> Result<String> {
    let secret = if stdin().is_terminal() {
        rpassword::prompt_password(format!("Enter {what}: ")).into_diagnostic()?
    } else {
        let bytes = bytes(Path::new(STANDARD_INPUT), sizes::REQUEST)?;
        document::text(&bytes).into_diagnostic()?.trim_end_matches(['\r', '\n']).to_owned()
    };
    if secret.is_empty() {
        bail!("expected {what} on standard input, which is empty");
    }
    Ok(secret)
}
