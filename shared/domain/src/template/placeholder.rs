//! The syntax of placeholders.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::connection::integration_id;
use crate::fault::Faults;
use crate::path::{Path, PathError};
use crate::request::{Credential, EncodingError};

const KNOWN: &str = "{{input.name}}, {{secret:NAME}}, {{connection:integration}}, \
                     {{connection.host}}, {{invocation.id}} and, in a read-back, {{response.name}}";

/// One piece of a template: literal text, or a placeholder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Text(String),
    Value(Source, Style),
    Credential(Credential),
}

/// Where a placeholder's value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Input(Path),
    Response(Path),
    InvocationId,
}

/// How a placeholder writes its value, as its suffix says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    /// `:path`
    Segments,
    /// `:csv`, `:pipes` or `:spaces`
    Joined(&'static str),
    /// `:repeat`
    Repeated,
    /// `:deep`
    Deep,
    /// `:json`
    Json,
    /// `:file`
    File,
}

/// What is wrong with one part of a template.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TemplateError {
    #[error("holds a malformed placeholder; write {{{{secret:NAME}}}}")]
    MalformedCredential,
    #[error("the placeholder `{{{{{rest:.60}` is not closed with `}}}}`")]
    Unclosed { rest: String },
    #[error("{{{{{inner:.60}}}}}: {error}")]
    Placeholder { inner: String, error: PlaceholderError },
    #[error(transparent)]
    Literal(#[from] EncodingError),
}

/// What is wrong with the text between a placeholder's braces.
#[derive(Debug, thiserror::Error)]
pub(crate) enum PlaceholderError {
    #[error("must name a secret, as in {{{{secret:STRIPE_KEY}}}}")]
    SecretName,
    #[error(transparent)]
    IntegrationId(Faults),
    #[error(transparent)]
    Path(#[from] PathError),
    #[error("unknown placeholder; the placeholders are {KNOWN}")]
    UnknownSource,
    #[error("the styles are :path, :csv, :pipes, :spaces, :repeat, :deep, :json and :file")]
    UnknownStyle,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(path) => write!(f, "input.{path}"),
            Self::Response(path) => write!(f, "response.{path}"),
            Self::InvocationId => f.write_str("invocation.id"),
        }
    }
}

/// Rewrites `<<secret:NAME>>` as `{{secret:NAME}}`.
pub(crate) fn normalise(text: String) -> String {
    #[expect(clippy::expect_used, reason = "the pattern is fixed, and tested")]
    static ANGLED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("<<(secret:[A-Za-z0-9_.-]+)>>").expect("a valid pattern"));
    if text.contains("<<") { ANGLED.replace_all(&text, "{{${1}}}").into_owned() } else { text }
}

/// Whether `text` holds the start of a credential's placeholder, in either spelling.
pub(crate) fn looks_like_credential(text: &str) -> bool {
    text.match_indices(':').any(|(colon, _)| {
        let before = &text[..colon];
        let before = before.strip_suffix("secret").or_else(|| before.strip_suffix("connection"));
        before.map(str::trim_end).is_some_and(|rest| rest.ends_with("{{") || rest.ends_with("<<"))
    })
}

/// The parts of `text` in order, with an error in the place of each faulty one.
pub(crate) fn split(mut text: &str) -> Vec<Result<Part, TemplateError>> {
    let mut parts = Vec::new();
    while !text.is_empty() {
        // In a run of braces the last two open the placeholder, as in `{{{input.x}}}`.
        let open =
            text.find("{{").map(|at| text.len() - text[at..].trim_start_matches('{').len() - 2);
        let (literal, rest) = text.split_at(open.unwrap_or(text.len()));
        if looks_like_credential(literal) {
            parts.push(Err(TemplateError::MalformedCredential));
        } else if !literal.is_empty() {
            parts.push(Ok(Part::Text(literal.to_owned())));
        }
        let Some(rest) = rest.strip_prefix("{{") else { break };
        let Some((inner, rest)) = rest.split_once("}}") else {
            parts.push(Err(TemplateError::Unclosed { rest: rest.to_owned() }));
            break;
        };
        parts.push(
            placeholder(inner.trim())
                .map_err(|error| TemplateError::Placeholder { inner: inner.to_owned(), error }),
        );
        text = rest;
    }
    parts
}

fn placeholder(inner: &str) -> Result<Part, PlaceholderError> {
    if let Some(name) = inner.strip_prefix("secret:") {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        if name.is_empty() || !name.chars().all(allowed) {
            return Err(PlaceholderError::SecretName);
        }
        return Ok(Part::Credential(Credential::Secret(name.into())));
    }
    if let Some(id) = inner.strip_prefix("connection:") {
        let id = integration_id(id.into()).map_err(PlaceholderError::IntegrationId)?;
        return Ok(Part::Credential(Credential::Connection(id.into())));
    }
    if inner == "connection.host" {
        return Ok(Part::Credential(Credential::AccountHost));
    }
    if inner == "invocation.id" {
        return Ok(Part::Value(Source::InvocationId, Style::Plain));
    }
    let (name, style) = inner.split_once(':').map_or((inner, None), |(a, b)| (a, Some(b)));
    let source = match name.split_once('.') {
        Some(("input", path)) => Source::Input(Path::parse(path)?),
        Some(("response", path)) => Source::Response(Path::parse(path)?),
        _ => return Err(PlaceholderError::UnknownSource),
    };
    let style = match style {
        None => Style::Plain,
        Some("path") => Style::Segments,
        Some("csv") => Style::Joined(","),
        Some("pipes") => Style::Joined("|"),
        Some("spaces") => Style::Joined(" "),
        Some("repeat") => Style::Repeated,
        Some("deep") => Style::Deep,
        Some("json") => Style::Json,
        Some("file") => Style::File,
        Some(_) => return Err(PlaceholderError::UnknownStyle),
    };
    Ok(Part::Value(source, style))
}
