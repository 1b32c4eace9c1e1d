//! The requests that make and list connections.

use jiff::Timestamp;
use secrecy::SecretString;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::integration_id;
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::{access, rule, sizes};

/// The account that is being connected.
#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct AccountRef {
    pub integration: String,
    /// Left out, the account is the workspace's.
    pub end_user: Option<String>,
    /// The account's own host, for an integration with a `hostTemplate`.
    pub host: Option<String>,
}

impl Read for AccountRef {
    fn read(fields: &mut Fields) -> Option<Self> {
        let integration = fields.required("integration", integration_id);
        let end_user = fields.optional("endUser", access::end_user());
        let host = fields.optional("host", rule::label(1..=255));
        Some(Self { integration: integration?, end_user, host })
    }
}

/// A request to connect an account with a token that the caller already has.
#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct NewConnection {
    #[serde(flatten)]
    pub account: AccountRef,
    #[schema(value_type = String, write_only)]
    pub token: SecretString,
    /// Of a grant that was made elsewhere to the integration's OAuth client.
    #[schema(value_type = Option<String>, write_only)]
    pub refresh_token: Option<SecretString>,
    pub expires_at: Option<Timestamp>,
}

impl Read for NewConnection {
    fn read(fields: &mut Fields) -> Option<Self> {
        let (account, access) = (AccountRef::read(fields), fields.required("token", token));
        let refresh_token = fields.optional("refreshToken", token);
        let expires_at = fields.optional("expiresAt", rule::time);
        Some(Self { account: account?, token: access?, refresh_token, expires_at })
    }
}

fn token(value: Value) -> Result<SecretString, Faults> {
    let text = rule::text(1..=sizes::SECRET)(value)?;
    if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Err(rule::refuse("must be ASCII, with no line break or other control character"));
    }
    Ok(text.into())
}

/// The query of a list of connections.
#[derive(Debug, IntoParams)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
pub struct ConnectionFilter {
    pub integration: Option<String>,
    pub end_user: Option<String>,
    /// The `nextCursor` of the page before.
    pub cursor: Option<String>,
}

impl ConnectionFilter {
    /// Reads the query's parameters.
    pub fn read(fields: &mut Fields) -> Self {
        Self {
            integration: fields.optional("integration", integration_id),
            end_user: fields.optional("endUser", access::end_user()),
            cursor: fields.optional("cursor", rule::word(1..=64, "_-")),
        }
    }
}
