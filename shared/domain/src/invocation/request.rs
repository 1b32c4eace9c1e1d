//! The requests that make, preview and resolve a call.

use serde::{Deserialize, Serialize};

use utoipa::ToSchema;

use super::Input;
use crate::fields::{Fields, Read};
use crate::id::{InvocationId, PreviewId};
use crate::rule::{self, Rule};
use crate::{json, sizes};

/// Ids that the caller ties to a call. Writ stores them and gives them back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Links {
    /// Names one operation across the whole environment: a repeat returns the first call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_key: Option<String>,
    /// The call is made only if it is still what that preview showed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview_id: Option<PreviewId>,
    /// The call that this one tries again. It must not be waiting, running or unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_span_id: Option<String>,
}

impl Links {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Erases the names that the caller chose, and keeps the ids of Writ's own.
    pub fn erase(&mut self) {
        let retry_of = self.retry_of.take().filter(|id| id.parse::<InvocationId>().is_ok());
        *self = Self { preview_id: self.preview_id, retry_of, ..Self::default() };
    }

    /// Reads the tracing ids alone.
    pub fn read_tracing(fields: &mut Fields) -> Self {
        let (run_id, parent_span_id) =
            (fields.optional("runId", link()), fields.optional("parentSpanId", link()));
        Self { run_id, parent_span_id, ..Self::default() }
    }
}

#[derive(Debug, ToSchema)]
pub struct InvokeRequest {
    #[schema(value_type = Object, required = false)]
    pub input: Input,
    #[serde(flatten)]
    pub links: Links,
}

impl InvokeRequest {
    /// Finds the operation key in a request's body, and builds nothing of the rest.
    pub fn operation_key_in(body: &[u8]) -> Option<String> {
        serde_json::from_slice::<Links>(json::without_bom(body)).ok()?.operation_key
    }
}

impl Read for InvokeRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        fields.not_offered(&["dependsOn", "compensates"]);
        let input = input(fields);
        let links = Links {
            operation_key: fields.optional("operationKey", link()),
            preview_id: fields.optional("previewId", rule::parsed),
            retry_of: fields.optional("retryOf", link()),
            ..Links::read_tracing(fields)
        };
        Some(Self { input, links })
    }
}

#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct PreviewRequest {
    #[schema(value_type = Object, required = false)]
    pub input: Input,
    #[schema(required = false, minimum = 1, maximum = 86400, default = 900)]
    pub ttl_seconds: u32,
    pub run_id: Option<String>,
}

impl PreviewRequest {
    pub fn read_ttl(fields: &mut Fields) -> Option<u32> {
        Some(fields.optional("ttlSeconds", rule::integer(1..=86_400)).unwrap_or(900))
    }
}

impl Read for PreviewRequest {
    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self {
            input: input(fields),
            ttl_seconds: Self::read_ttl(fields)?,
            run_id: fields.optional("runId", link()),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResolvedAs {
    Succeeded,
    Failed,
}

/// What a person found out about an `unknown` call.
#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct Resolution {
    pub outcome: ResolvedAs,
    /// How it was found out. `reason` is another name for it.
    pub evidence: String,
    pub external_reference: Option<String>,
}

impl Read for Resolution {
    fn read(fields: &mut Fields) -> Option<Self> {
        fields.not_offered(&["partialEffect", "actualImpact"]);
        let outcome = fields.required("outcome", rule::choice);
        if !fields.has("evidence") && !fields.has("reason") {
            fields.fault(
                "evidence",
                "is required, unless you give a reason: say how you found out the outcome",
            );
        }
        let given = [fields.optional("evidence", note()), fields.optional("reason", note())];
        let evidence =
            given.into_iter().flatten().reduce(|evidence, reason| format!("{evidence}\n{reason}"));
        let external_reference = fields.optional("externalReference", link());
        Some(Self { outcome: outcome?, evidence: evidence?, external_reference })
    }
}

#[derive(Debug, ToSchema)]
pub struct Note {
    pub note: String,
}

impl Read for Note {
    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self { note: fields.required("note", note())? })
    }
}

/// Refuses an input that is past its size limit.
pub fn check_input_size(name: &'static str, input: &impl Serialize) -> Result<(), sizes::TooLarge> {
    sizes::check(name, json::size(input), sizes::INPUT)
}

fn input(fields: &mut Fields) -> Input {
    fields.optional("input", rule::object).map(Input::from).unwrap_or_default()
}

fn link() -> impl Rule<String> {
    rule::label(1..=255)
}

fn note() -> impl Rule<String> {
    rule::text(1..=2000)
}
