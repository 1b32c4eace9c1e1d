//! A token endpoint's reply, read for only what Writ uses.
//!
//! Providers stray from the standard in the rest, with a list for `scope` or no `token_type`. To
//! refuse such a reply would lose a refresh token that has just been rotated.

use std::time::Duration;

use oauth2::basic::BasicTokenType;
use oauth2::{AccessToken, RefreshToken, Scope, TokenResponse};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use writ_domain::rule;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct TokenReply {
    access_token: AccessToken,
    refresh_token: Option<RefreshToken>,
    /// A number, or its text.
    #[serde(default)]
    expires_in: Value,
}

impl TokenResponse for TokenReply {
    type TokenType = BasicTokenType;

    fn access_token(&self) -> &AccessToken {
        &self.access_token
    }

    fn token_type(&self) -> &BasicTokenType {
        &BasicTokenType::Bearer
    }

    /// With no refresh token beside it, 0 can only mean that the token does not expire.
    fn expires_in(&self) -> Option<Duration> {
        let least = u64::from(self.refresh_token().is_none());
        let seconds = rule::from_text(rule::integer(least..=u64::MAX))(self.expires_in.clone());
        seconds.ok().map(Duration::from_secs)
    }

    fn refresh_token(&self) -> Option<&RefreshToken> {
        self.refresh_token.as_ref().filter(|token| !token.secret().is_empty())
    }

    fn scopes(&self) -> Option<&Vec<Scope>> {
        None
    }
}
