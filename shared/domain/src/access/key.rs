//! API keys: their rights, the request that creates one, and the text that a caller presents.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Authority, Principal, Role, end_user, groups, is_environment_name, principal, scope_name,
};
use crate::digest::Digest;
use crate::fields::{Fields, Read};
use crate::id::{KeyId, token};
use crate::rule;

const KEY_PREFIX: &str = "writ_";

/// A key's rights. They never change: a key is replaced, not edited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApiKey {
    pub id: KeyId,
    pub name: String,
    /// The person or agent behind the key. Votes, idempotency, policies and limits go by it.
    pub principal: String,
    pub environment: String,
    pub role: Option<Role>,
    pub scopes: BTreeSet<String>,
    /// The groups that its holder belongs to. Policies go by them.
    #[serde(default)]
    pub groups: BTreeSet<String>,
    /// The end user for whom the key always acts.
    pub end_user: Option<String>,
    pub expires_at: Option<Timestamp>,
    pub created_at: Timestamp,
}

impl From<&ApiKey> for Principal {
    fn from(key: &ApiKey) -> Self {
        let ApiKey { id, principal: name, role, scopes, groups, end_user, expires_at, .. } =
            key.clone();
        let authority = Authority::Key(id);
        Self { name, authority, role, scopes, groups, end_user, expires_at, token: None }
    }
}

/// A request to create a key.
#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct NewKey {
    pub name: String,
    pub role: Option<Role>,
    /// Added to the role's scopes.
    pub scopes: Option<Vec<String>>,
    /// The groups that its holder belongs to.
    pub groups: Option<BTreeSet<String>>,
    /// By default, the key's name.
    pub principal: Option<String>,
    /// A name or id; by default `default`.
    pub environment: Option<String>,
    pub end_user: Option<String>,
    pub expires_at: Option<Timestamp>,
}

impl Read for NewKey {
    fn read(fields: &mut Fields) -> Option<Self> {
        let name = fields.required("name", principal());
        let role = fields.optional("role", rule::choice);
        let scopes = fields.optional("scopes", rule::list(0..=100, scope_name()));
        let groups = fields.optional("groups", groups());
        let principal = fields.optional("principal", principal());
        let environment = fields.optional("environment", rule::word(1..=68, "_-"));
        let end_user = fields.optional("endUser", end_user());
        let expires_at = fields.optional("expiresAt", rule::time);
        Some(Self {
            name: name?,
            role,
            scopes,
            groups,
            principal,
            environment,
            end_user,
            expires_at,
        })
    }
}

impl NewKey {
    /// The key that this request creates, with its role's scopes spelt out.
    pub fn grant(&self, id: KeyId, environment: &str) -> ApiKey {
        let of_role =
            self.role.iter().flat_map(|role| role.scopes()).map(|scope| scope.0.to_owned());
        ApiKey {
            id,
            name: self.name.clone(),
            principal: self.principal.clone().unwrap_or_else(|| self.name.clone()),
            environment: environment.to_owned(),
            role: self.role,
            scopes: of_role.chain(self.scopes.iter().flatten().cloned()).collect(),
            groups: self.groups.clone().unwrap_or_default(),
            end_user: self.end_user.clone(),
            expires_at: self.expires_at,
            created_at: id.0.time(),
        }
    }
}

/// The text that a caller presents: `writ_<environment>_<key id><secret>`. It names its own record,
/// so checking it takes no index.
pub struct Bearer<'a> {
    pub environment: &'a str,
    pub key: KeyId,
    text: &'a str,
}

impl<'a> Bearer<'a> {
    /// The text of a new key, which is shown only once.
    pub fn mint(key: &ApiKey, random: u128) -> String {
        format!("{KEY_PREFIX}{}_{}{}", key.environment, key.id.0, token(&[random]))
    }

    /// Reads the text of a key, without checking that the key exists.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (environment, rest) = text.strip_prefix(KEY_PREFIX)?.rsplit_once('_')?;
        let key = KeyId(rest.get(..rest.len() / 2)?.parse().ok()?);
        is_environment_name(environment).then_some(Self { environment, key, text })
    }

    /// The digest that is stored in place of the text.
    pub fn digest(&self) -> Digest {
        Digest::of(self.text)
    }
}

impl fmt::Debug for Bearer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Bearer({})", self.key)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::id::Serial;

    #[test]
    fn a_minted_key_names_its_environment_and_record() {
        let id = KeyId(Serial::new(Timestamp::UNIX_EPOCH, 5));
        let key = NewKey::from_value(json!({"name": "ci", "role": "agent"}))
            .unwrap()
            .grant(id, "eu_west-1");
        let text = Bearer::mint(&key, 9);
        let bearer = Bearer::parse(&text).unwrap();
        assert_eq!((bearer.environment, bearer.key), ("eu_west-1", id));
        assert!(Bearer::parse(&text.replace("eu_west", "eu#west")).is_none());
    }
}
