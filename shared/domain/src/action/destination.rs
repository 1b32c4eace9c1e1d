//! Where an action's requests, and the secrets in them, can go.

use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::{ReadBackRule, Spec, Vet};
use crate::request::Credential;
use crate::template::{Mention, Parser, Part, UrlTemplate};

/// The part of a request that a secret goes in.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Placement {
    Url,
    Header,
    Body,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretUse {
    pub name: String,
    pub placement: Placement,
    /// The scheme, host and port that it is sent to.
    pub origin: Url,
}

/// What a caller of the action can reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// One host, with no credential.
    FixedAndAnonymous,
    Privileged,
}

/// Holds credentials, governed calls and read-backs to one literal host.
pub(super) fn check(
    parser: &mut Parser,
    spec: &Spec,
    url: &UrlTemplate,
    read_back: Option<&ReadBackRule>,
    vet: Vet,
) -> Vec<SecretUse> {
    let Some(origin) = url.origin() else {
        let has_credential =
            parser.mentions.iter().any(|mention| matches!(mention.part, Part::Credential(_)));
        if has_credential || spec.is_governed() {
            let message = "must have a literal host, since the action uses a secret or is governed";
            parser.faults.add("urlTemplate", message);
        }
        return Vec::new();
    };
    if read_back.is_some_and(|rule| rule.url.origin() != Some(origin)) {
        parser.faults.add(
            "verify.url",
            format!("must have the action's own scheme, host and port: {origin}"),
        );
    }
    let mut uses = Vec::new();
    for Mention { field, part, placement } in &parser.mentions {
        let Part::Credential(Credential::Secret(name)) = part else { continue };
        let used =
            SecretUse { name: name.to_string(), placement: *placement, origin: origin.clone() };
        if let Err(message) = vet(&used) {
            parser.faults.add(field, message);
        }
        if !uses.contains(&used) {
            uses.push(used);
        }
    }
    uses
}
