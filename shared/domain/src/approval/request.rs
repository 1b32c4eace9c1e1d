//! The requests that ask for a free-form approval, and that vote on any approval.

use serde_json::Value;
use utoipa::ToSchema;

use super::first_review;
use crate::fields::{Fields, Read};
use crate::invocation::Links;
use crate::{json, rule};

const DAY: u32 = 24 * 60 * 60;

/// A request for approval of something that is not a call.
#[derive(Clone, Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct NewApproval {
    pub title: String,
    pub description: Option<String>,
    pub payload: Option<Value>,
    #[schema(required = false, minimum = 1, maximum = 2592000, default = 86400)]
    pub expires_in_seconds: u32,
    #[schema(ignore)]
    pub links: Links,
}

impl Read for NewApproval {
    fn read(fields: &mut Fields) -> Option<Self> {
        let title = fields.required("title", rule::text(1..=500));
        let description = fields.optional("description", rule::text(0..=5000));
        let payload =
            fields.optional("payload", |value| json::check_integers(&value, "").map(|()| value));
        let expires_in_seconds = read_lifetime(fields, "expiresInSeconds");
        let links = Links::read_tracing(fields);
        Some(Self { title: title?, description, payload, expires_in_seconds, links })
    }
}

/// The body of a vote.
#[derive(Clone, Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct Ballot {
    pub note: Option<String>,
    /// The `reviewVersion` that the approver read. An approval of any but the present one is refused.
    #[schema(required = false, minimum = 1, default = 1)]
    pub review_version: u32,
}

impl Read for Ballot {
    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self {
            note: fields.optional("note", rule::text(0..=1000)).filter(|note| !note.is_empty()),
            review_version: fields
                .optional("reviewVersion", rule::from_text(rule::integer(1..=u32::MAX)))
                .unwrap_or_else(first_review),
        })
    }
}

/// Reads how many seconds an approval may stay pending.
pub(crate) fn read_lifetime(fields: &mut Fields, name: &'static str) -> u32 {
    fields.optional(name, rule::integer(1..=30 * DAY)).unwrap_or(DAY)
}
