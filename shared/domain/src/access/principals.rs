//! Principals: who is making a request, and on what authority.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Role, Scope};
use crate::id::{KeyId, MemberId};

/// What a principal's rights rest on. It is stored with calls and votes, and checked again later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Authority {
    Key(KeyId),
    /// What an issuer says of a person or workload. It outlives each session and token made from it.
    Member(MemberId),
    /// Nothing: the caller of a public action, whose call is never stored.
    Anonymous,
}

/// A person or agent, and what one credential lets it do.
#[derive(Clone, Debug, PartialEq)]
pub struct Principal {
    /// Votes, idempotency, policies and limits go by it.
    pub name: String,
    pub authority: Authority,
    pub role: Option<Role>,
    pub scopes: BTreeSet<String>,
    /// The groups that this credential puts it in.
    pub groups: BTreeSet<String>,
    /// The end user for whom it always acts.
    pub end_user: Option<String>,
    /// When its authority runs out.
    pub expires_at: Option<Timestamp>,
    /// The access token that it came with.
    pub token: Option<Box<TokenUse>>,
}

/// What an access token is for. A token for one is refused at the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Audience {
    Api,
    Mcp,
}

/// The program that holds an access token, as records name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Client {
    pub id: String,
    /// What it calls itself, which nobody has checked.
    pub name: String,
    pub audience: Audience,
}

/// The access token that a request was made with.
#[derive(Clone, Debug, PartialEq)]
pub struct TokenUse {
    pub client: Client,
    pub expires_at: Timestamp,
}

impl Principal {
    /// The first scope that it lacks to call an action whose own scope is `required`.
    pub fn missing_scope_to_call<'a>(&self, required: Option<&'a str>) -> Option<&'a str> {
        [Some(Scope::ACTIONS_INVOKE.0), required]
            .into_iter()
            .flatten()
            .find(|scope| !self.holds(scope))
    }

    /// Whether it has a scope, of Writ's or of the user's own.
    pub fn holds(&self, scope: impl AsRef<str>) -> bool {
        self.scopes.contains(scope.as_ref())
    }

    /// The same principal, as far as a token lets it act, or `None` if the token is of no use to it.
    ///
    /// A token for MCP calls actions for its principal as end user, and does nothing else. A person's
    /// token for the API acts for them too, unless they may use other accounts than their own.
    pub fn with_token(mut self, token: TokenUse, is_person: bool) -> Option<Self> {
        let calls = self.holds(Scope::ACTIONS_INVOKE);
        let acts_for_itself = match token.client.audience {
            Audience::Mcp if !calls => return None,
            Audience::Mcp => {
                self.scopes.retain(|it| it == Scope::ACTIONS_INVOKE.0 || !Scope::is_built_in(it));
                true
            }
            Audience::Api => {
                let uses_others =
                    self.holds(Scope::SECRETS_READ) || self.holds(Scope::END_USERS_ACT);
                is_person && calls && !uses_others
            }
        };
        let end_user = acts_for_itself.then(|| self.name.clone());
        Some(Self { end_user, token: Some(Box::new(token)), ..self })
    }

    /// Whether it is a person in a console session from an issuer, and not a key or a token.
    pub fn is_signed_in(&self) -> bool {
        matches!(self.authority, Authority::Member(_)) && self.token.is_none()
    }

    /// Whether a call of its own may name this end user. A member's token for MCP names the member.
    pub fn may_act_for(&self, user: &str) -> bool {
        let is_itself = || matches!(self.authority, Authority::Member(_)) && self.name == user;
        match &self.end_user {
            Some(bound) => bound == user,
            None => is_itself() || self.holds(Scope::END_USERS_ACT),
        }
    }

    /// Whether its authority has run out.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }
}

/// Who made a call or asked for an approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Party {
    pub principal: String,
    #[serde(rename = "key")]
    pub authority: Authority,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_user: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<Box<Client>>,
}
