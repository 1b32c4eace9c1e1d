//! One grant: whom it is for, and what they may do in which environment.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::jwt::texts;
use crate::access::{self, DEFAULT_ENVIRONMENT, Role};
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::rule;

/// Rights in one environment, for whoever is in `group` and has all of `claims`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct IssuerGrant {
    /// A group, as the provider names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Each claim with the value that it must have, or a list of values of which it must have one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub claims: BTreeMap<String, BTreeSet<String>>,
    /// By default `default`.
    #[schema(required = false)]
    pub environment: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// Added to the role's scopes.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub scopes: BTreeSet<String>,
    /// Groups that it puts its holders in, beside those that the provider names.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<String>,
}

impl Read for IssuerGrant {
    fn read(fields: &mut Fields) -> Option<Self> {
        if !fields.has("group") && !fields.has("claims") {
            fields.fault("group", "is required unless claims is given");
        }
        let environment = fields.optional("environment", rule::word(1..=68, "_-"));
        let grant = Self {
            group: fields.optional("group", rule::label(1..=255)),
            claims: fields.optional("claims", rule::map(1..=20, values)).unwrap_or_default(),
            environment: environment.unwrap_or_else(|| DEFAULT_ENVIRONMENT.to_owned()),
            role: fields.optional("role", rule::choice),
            scopes: fields
                .optional("scopes", rule::set(0..=100, access::scope_name()))
                .unwrap_or_default(),
            groups: fields.optional("groups", access::groups()).unwrap_or_default(),
        };
        let is_empty = grant.role.is_none() && grant.scopes.is_empty() && grant.groups.is_empty();
        if is_empty && fields.faults().is_empty() {
            fields.fault("role", "is required unless scopes or groups is given");
        }
        Some(grant)
    }
}

impl IssuerGrant {
    /// The names of the groups that it goes by or gives.
    pub fn named_groups(&self) -> impl Iterator<Item = &String> {
        self.group.iter().chain(&self.groups)
    }
}

fn values(value: Value) -> Result<BTreeSet<String>, Faults> {
    let one = |value: Value| match texts(&value).pop_first().filter(|_| !value.is_array()) {
        Some(text) => rule::label(1..=512)(text.into()),
        None => Err(rule::refuse("must be a string, a number, true or false")),
    };
    if value.is_array() { rule::set(1..=1000, one)(value) } else { Ok([one(value)?].into()) }
}
