//! Who may do what: scopes, roles, keys and principals, and the rules for their names.

mod key;
mod principals;
mod scope;

use std::collections::BTreeSet;

pub use self::key::{ApiKey, Bearer, NewKey};
pub use self::principals::{Audience, Authority, Client, Party, Principal, TokenUse};
pub use self::scope::{Role, Scope};
use crate::rule::{self, Rule};

/// The environment that always exists.
pub const DEFAULT_ENVIRONMENT: &str = "default";
const MAX_GROUPS: usize = 20;

/// Whether an environment may have this name.
pub fn is_environment_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
}

/// The principal of a call that is made to a public action without a key.
pub const PUBLIC_PRINCIPAL: &str = "(public)";

/// The rule for a principal's name.
pub fn principal() -> impl Rule<String> {
    rule::label(1..=128)
}

/// The rule for an end user's id.
pub fn end_user() -> impl Rule<String> {
    rule::word(1..=128, "._:@|-+'/#")
}

/// The rule for a scope's name.
pub fn scope_name() -> impl Rule<String> {
    rule::word(1..=100, "._:/-")
}

/// The rule for a group's name.
pub fn group() -> impl Rule<String> {
    rule::word(1..=100, "._:/@-")
}

/// The rule for a list of groups.
pub fn groups() -> impl Rule<BTreeSet<String>> {
    rule::set(0..=MAX_GROUPS, group())
}
