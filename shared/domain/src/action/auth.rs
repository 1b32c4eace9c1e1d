//! An action's `auth`: the ways of authenticating that no header template can write.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::connection::ACCOUNT_HOST;
use crate::fault::{Faults, join};
use crate::fields::{Fields, Read};
use crate::request::{AwsScope, Credential, Encoding, Scheme, Slotted};
use crate::rule::{label, refuse, word};
use crate::secret_use::Placement;
use crate::template::{Parser, Part, normalise, split};

const SIGNATURE_HEADERS: [&str; 4] =
    ["authorization", "x-amz-content-sha256", "x-amz-date", "x-amz-security-token"];

/// How an action's `Authorization` header is made from its credentials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Auth {
    Basic(BasicAuth),
    Aws(AwsAuth),
}

/// HTTP Basic authentication. Each field is text with `{{secret:NAME}}` or `{{connection:ID}}` in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BasicAuth {
    pub user: String,
    /// Empty by default, for a provider that takes its key as the user.
    #[schema(required = false)]
    pub password: String,
}

/// AWS Signature Version 4. Each key is exactly one `{{secret:NAME}}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwsAuth {
    /// Such as `eu-west-1`.
    pub region: String,
    /// The service's signing name, such as `sqs`, `s3` or `execute-api`.
    pub service: String,
    pub access_key_id: String,
    pub secret_access_key: String,
    /// For temporary keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_token: Option<String>,
}

impl Read for Auth {
    fn read(fields: &mut Fields) -> Option<Self> {
        if fields.has("basic") == fields.has("aws") {
            fields.fault("", "must have exactly one of basic and aws");
        }
        let basic = fields.optional("basic", BasicAuth::from_value).map(Self::Basic);
        basic.or(fields.optional("aws", AwsAuth::from_value).map(Self::Aws))
    }
}

impl Read for BasicAuth {
    fn read(fields: &mut Fields) -> Option<Self> {
        let template = |value| label(0..=1024)(value).map(normalise);
        let user = fields.required("user", template);
        let password = fields.optional("password", template).unwrap_or_default();
        Some(Self { user: user?, password })
    }
}

impl Read for AwsAuth {
    fn read(fields: &mut Fields) -> Option<Self> {
        let region = fields.required("region", word(1..=64, "-"));
        let service = fields.required("service", word(1..=64, "-._"));
        let access_key_id = fields.required("accessKeyId", one_secret);
        let secret_access_key = fields.required("secretAccessKey", one_secret);
        let session_token = fields.optional("sessionToken", one_secret);
        Some(Self {
            region: region?,
            service: service?,
            access_key_id: access_key_id?,
            secret_access_key: secret_access_key?,
            session_token,
        })
    }
}

fn one_secret(value: Value) -> Result<String, Faults> {
    let text = label(1..=255)(value).map(normalise)?;
    match split(&text).as_slice() {
        [Ok(Part::Credential(Credential::Secret(_)))] => Ok(text),
        _ => Err(refuse("must be exactly one {{secret:NAME}}")),
    }
}

impl Auth {
    /// Compiles it. Its secrets count as going in a header.
    pub(super) fn compile(&self, parser: &mut Parser) -> Arc<Scheme> {
        let mut part = |field, text: &str, encoding| slotted(parser, field, text, encoding);
        Arc::new(match self {
            Self::Basic(BasicAuth { user, password }) => Scheme::Basic {
                user: part("auth.basic.user", user, Encoding::BasicUser),
                password: part("auth.basic.password", password, Encoding::BasicPassword),
            },
            Self::Aws(aws) => Scheme::Aws {
                scope: AwsScope { region: aws.region.clone(), service: aws.service.clone() },
                key_id: part("auth.aws.accessKeyId", &aws.access_key_id, Encoding::Header),
                secret_key: part(
                    "auth.aws.secretAccessKey",
                    &aws.secret_access_key,
                    Encoding::Header,
                ),
                session_token: (aws.session_token.as_ref())
                    .map(|token| part("auth.aws.sessionToken", token, Encoding::Header)),
            },
        })
    }

    /// Refuses each header among `names` that it writes itself.
    pub(super) fn check_headers<'a>(
        &self,
        names: impl Iterator<Item = &'a String>,
        parser: &mut Parser,
    ) {
        let own = match self {
            Self::Basic(_) => &SIGNATURE_HEADERS[..1],
            Self::Aws(_) => &SIGNATURE_HEADERS,
        };
        for name in names.filter(|name| own.iter().any(|own| name.eq_ignore_ascii_case(own))) {
            parser.faults.add(join("headers", name), "is set by auth; leave it out");
        }
    }
}

/// Parses text that may hold credentials, and nothing that a caller chooses.
fn slotted(parser: &mut Parser, field: &str, text: &str, encoding: Encoding) -> Slotted {
    let mut out = Slotted::default();
    for part in split(text) {
        match part {
            Ok(Part::Text(text)) => {
                if let Err(problem) = encoding.write(&text, &mut out.text) {
                    parser.faults.add(field, problem.to_string());
                }
            }
            Ok(Part::Credential(Credential::AccountHost)) => {
                parser.faults.add(field, format!("{ACCOUNT_HOST} can only be a URL's whole host"));
            }
            Ok(Part::Credential(credential)) => {
                parser.mention(field, Part::Credential(credential.clone()), Placement::Header);
                out.push_slot(credential, encoding);
            }
            Ok(_) => {
                parser.faults.add(field, "may hold only text, secrets and a connection's token")
            }
            Err(error) => parser.faults.add(field, error.to_string()),
        }
    }
    out
}
