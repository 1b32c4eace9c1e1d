//! Why a command failed, for a person and for a script.

use std::fmt;

use serde::{Deserialize, Serialize};
use writ_domain::remedy::Remedy;

use crate::terminal::{BAD, DIM, PLAIN, Text, count};

const MAX_DETAILS_SHOWN: usize = 50;

/// The error codes that the command makes or acts on.
pub mod code {
    /// No connection was made, so nothing was sent.
    pub const UNREACHABLE: &str = "UNREACHABLE";
    pub const NO_ANSWER: &str = "NO_ANSWER";
    /// Something else answered, such as a proxy in front of the gateway.
    pub const NOT_WRIT: &str = "NOT_WRIT";
    /// The API's own code for a gateway that is busy or cannot reach its store.
    pub const UNAVAILABLE: &str = "SERVICE_UNAVAILABLE";
    pub const COMMAND_FAILED: &str = "COMMAND_FAILED";
}

/// The API's own error, or one in the same shape.
#[derive(Debug, Default, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
#[serde(default, rename_all = "camelCase")]
pub struct Failure {
    pub code: String,
    pub message: String,
    pub details: Vec<Detail>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Box<Remedy>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

impl miette::Diagnostic for Failure {}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Detail {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    pub path: String,
    pub message: String,
}

/// As compilers write it, so that editors and CI can link to the line.
impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line.zip(self.column)) {
            (Some(file), Some((line, column))) => write!(f, "{file}:{line}:{column}: ")?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        let gap = if self.path.is_empty() { "" } else { ": " };
        write!(f, "{}{gap}{}", self.path, self.message)
    }
}

impl From<miette::Report> for Failure {
    fn from(report: miette::Report) -> Self {
        let causes: Vec<_> = report.chain().map(ToString::to_string).collect();
        let otherwise = || Self::new(code::COMMAND_FAILED, String::new());
        Self { message: causes.join(": "), ..report.downcast().unwrap_or_else(|_| otherwise()) }
    }
}

impl Failure {
    pub fn new(code: &str, message: String) -> Self {
        Self { code: code.into(), message, ..Self::default() }
    }

    pub fn invalid(details: Vec<Detail>) -> Self {
        let message = format!("found {}", count(details.len(), "fault"));
        Self { details, ..Self::new("VALIDATION_ERROR", message) }
    }

    /// Whether the request may have been carried out all the same.
    pub fn leaves_doubt(&self) -> bool {
        matches!(
            &*self.code,
            code::NO_ANSWER | code::NOT_WRIT | code::UNAVAILABLE | "INTERNAL_ERROR"
        )
    }

    /// Whether the key's principal has spent a budget, which a few seconds will not mend.
    pub fn is_over_budget(&self) -> bool {
        self.code == "BUDGET_EXCEEDED"
    }

    /// Whether the key lacks a scope, or may not do this for another reason.
    pub fn is_forbidden(&self) -> bool {
        self.code == "AUTHORIZATION_ERROR"
    }

    pub fn refuses_the_key(&self) -> bool {
        matches!(
            &*self.code,
            "AUTHENTICATION_FAILED" | "AUTHORIZATION_ERROR" | "PRINCIPAL_SUSPENDED"
        )
    }

    pub fn text(&self) -> Text {
        let mut text = Text::default();
        text.add(BAD.bold(), "error: ").add(PLAIN, &self.message);
        let id = self.request_id.as_ref().map(|id| format!(" ({}, {id})", self.code));
        text.line(DIM, id.unwrap_or_default());
        if let Some(remedy) = &self.remedy {
            text.line(PLAIN, format!("hint: {}", hint(remedy)));
        }
        if self.is_over_budget() {
            text.line(PLAIN, "hint: nothing was stored or sent; `writ log` and `writ approvals list` show what spent the budget");
        }
        // The API's message repeats its details.
        if self.request_id.is_none() {
            text.append(list(&self.details));
        }
        text
    }
}

pub fn list(details: &[Detail]) -> Text {
    let mut text = Text::default();
    for detail in details.iter().take(MAX_DETAILS_SHOWN) {
        text.line(PLAIN, format!("  {detail}"));
    }
    if let Some(more @ 1..) = details.len().checked_sub(MAX_DETAILS_SHOWN) {
        text.line(DIM, format!("  and {more} more, which --json lists"));
    }
    text
}

/// Words a remedy for someone at the command line.
pub fn hint(remedy: &Remedy) -> String {
    match remedy {
        Remedy::CreateKey => "make a key with `writ keys create`".into(),
        Remedy::CreateEnvironment { name } => format!("run `writ environments create {name}`"),
        Remedy::RestoreAction { name } => format!("run `writ actions restore {name}`"),
        Remedy::EnableVendor { vendor } => {
            format!("run `writ extensions enable {vendor}`, with `--grant` for each scope")
        }
        Remedy::StoreSecret { name } => format!("run `writ secrets put {name}`"),
        Remedy::DeclareServer { name } => {
            format!("declare it in the files, or run `writ servers put {name} URL`")
        }
        Remedy::DeclareIntegration { id } => {
            format!("declare it in the files, or run `writ integrations put {id}`")
        }
        Remedy::ConnectAccount { integration } => {
            format!(
                "run `writ connections link {integration}` or `writ connections create {integration}`"
            )
        }
        Remedy::AllowEgress { destination } => {
            format!("start the gateway with `--allow-egress {destination}`")
        }
        Remedy::StoreClientSecret { id } => format!(
            "give the client and its secret together, with `writ integrations put {id} DEFINITION --client-secret`"
        ),
        Remedy::CreateWebhook { name } => {
            format!("run `writ webhooks create` with the name {name}")
        }
        Remedy::ProposeChange => "put it in the files, and run `writ apply`".into(),
        Remedy::SetPublicUrl => {
            "start the gateway with `--public-url`, or on AWS set the stack's PublicUrl".into()
        }
    }
}
