//! Built-in adapters: code, in place of templates, that builds a write and reads its result.
//!
//! An adapter is one file and one line of [`KINDS`]. It does no I/O: it reads the provider through
//! [`Replies`], which stops it at the first reply that has not been fetched yet.

mod bound;
mod github;
mod resend;
mod review;
mod stripe;

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

pub use self::bound::BoundAdapter;
pub use self::review::{Detail, Fact, Preflight};
use crate::backend::{Replies, Stop};
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::finding::Finding;
use crate::id::InvocationId;
use crate::impact::{Impact, ImpactDeclaration};
use crate::method::Method;
use crate::rule::{self, refuse};
use crate::secret::SecretName;

const KINDS: &[Kind] = &[stripe::KIND, github::KIND, resend::KIND];
/// The name under which a provider's record holds the call's id.
const TAG: &str = "writ_invocation";
/// What stands for the call's id in a sketch.
const TAG_PLACEHOLDER: &str = "{{invocation.id}}";
/// How far a provider's clock may be behind this one.
const SKEW: SignedDuration = SignedDuration::from_mins(15);

/// Origins that replace the providers' own, by provider.
pub type Origins = BTreeMap<String, Url>;

/// What is fixed about one type of adapter.
pub(crate) struct Kind {
    /// `provider.operation`, such as `stripe.refund`.
    name: &'static str,
    origin: &'static str,
    pub method: Method,
    /// Sent with every request, beside the credential. Names are in lower case.
    headers: &'static [(&'static str, &'static str)],
    /// Whether the provider honours `Idempotency-Key` for a day, which makes a replay safe.
    idempotent: bool,
    /// A JSON pointer to the id of what was written, in the write's reply.
    reference: &'static str,
    /// For the manifest.
    pub side_effect: &'static str,
    configure: fn(Value) -> Result<Box<dyn Adapter>, Faults>,
}

impl Kind {
    fn provider(&self) -> &'static str {
        self.name.split_once('.').map_or(self.name, |(provider, _)| provider)
    }
}

/// An adapter with its settings.
pub(crate) trait Adapter: Send + Sync {
    fn input_schema(&self) -> Value;

    /// Its write with placeholders for the input, for people to read. It is never sent.
    fn sketch(&self) -> Write;

    /// Its chief impact, for callers to read. It is never evaluated.
    fn outline(&self) -> ImpactDeclaration;

    /// A sentence that tells a model how the input counts money, if it does.
    fn units(&self) -> Option<String> {
        None
    }

    /// Measures a call's impact. `input` may be incomplete, when a policy is tried out.
    fn impact(&self, input: &Value) -> Vec<Impact>;

    /// The write for an `input` that fits the schema. Paths in the faults are relative to the input.
    fn operation(&self, input: &Value, id: InvocationId) -> Result<Box<dyn Operation>, Faults>;
}

/// One call's write.
pub(crate) trait Operation: Send + Sync {
    /// Checks the call against the provider's present state, and says what an approver should see.
    fn preflight(&self, provider: &Replies) -> Result<Preflight, Stop>;

    /// Whether votes cast on the facts `shown` no longer hold, given the facts as they are `now`.
    fn voids_votes(&self, _shown: &[Fact], _now: &[Fact]) -> bool {
        false
    }

    /// What the write changes, if the provider cannot make it conditional on what the preflight read.
    /// Approved calls with one subject are sent one at a time.
    fn subject(&self) -> Option<&str> {
        None
    }

    /// The write, tagged with the call's id. `basis` comes from the preflight.
    fn write(&self, basis: Option<&str>) -> Write;

    /// Looks in the provider's own records: at `reference` if the write was answered, else by its tag.
    fn find(&self, reference: Option<&str>, provider: &Replies) -> Result<Finding, Stop>;
}

/// The request that carries out an operation, without its credential.
pub(crate) struct Write {
    /// Encoded, and relative to the provider's origin.
    path: String,
    content_type: mime::Mime,
    body: String,
}

/// An action's `adapter`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdapterSpec {
    /// `stripe.refund`, `github.file_update` or `resend.email_send`.
    #[serde(rename = "type")]
    pub kind: String,
    #[schema(value_type = Object)]
    pub config: Value,
    /// The name of the secret that holds the provider's key.
    pub credential_secret: String,
}

impl Read for AdapterSpec {
    fn read(fields: &mut Fields) -> Option<Self> {
        let kind = fields.required("type", |value| kind(&rule::string(value)?));
        let config = fields.required("config", |value: Value| {
            kind.map(|kind| (kind.configure)(value.clone())).transpose().map(|_| value)
        });
        let secret = fields.required("credentialSecret", |value| {
            let name = rule::string(value)?;
            SecretName::parse(&name).map(|_| name).map_err(|fault| refuse(fault.to_string()))
        });
        Some(Self { kind: kind?.name.to_owned(), config: config?, credential_secret: secret? })
    }
}

impl AdapterSpec {
    pub(crate) fn configured(&self) -> Result<(&'static Kind, Box<dyn Adapter>), Faults> {
        let kind = kind(&self.kind)?;
        Ok((kind, (kind.configure)(self.config.clone())?))
    }
}

/// The names under which an origin can be replaced.
pub fn providers() -> BTreeSet<&'static str> {
    KINDS.iter().map(Kind::provider).collect()
}

fn kind(name: &str) -> Result<&'static Kind, Faults> {
    KINDS.iter().find(|kind| kind.name == name).ok_or_else(|| {
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        refuse(format!("must be one of {}", names.join(", ")))
    })
}

fn configure<A: Adapter + Read + 'static>(config: Value) -> Result<Box<dyn Adapter>, Faults> {
    Ok(Box::new(A::from_value(config)?))
}

fn typed<T: DeserializeOwned>(input: &Value) -> Result<T, Faults> {
    T::deserialize(input).map_err(|error| refuse(error.to_string()))
}
