//! Reading the request that declares an integration.

use jiff::Timestamp;
use secrecy::SecretString;
use serde_json::Value;

use super::built_in::BuiltIn;
use super::integration::{around_braces, fits};
use super::{ACCOUNT_HOST, ClientAuth, GrantType, Integration, OAuth};
use crate::fault::Faults;
use crate::fields::Fields;
use crate::json;
use crate::rule::{self, refuse};
use crate::secret::{self, HostEntry};

/// A request to declare or replace an integration.
pub struct IntegrationWrite {
    pub integration: Integration,
    /// `oauth.clientSecret`. Left out it is kept, and null removes it.
    pub client_secret: Option<Option<SecretString>>,
}

/// The rule for an integration's id.
pub fn integration_id(value: Value) -> Result<String, Faults> {
    let id = rule::word(1..=64, "_-")(value).ok().filter(|id| *id == id.to_ascii_lowercase());
    id.ok_or_else(|| refuse("an integration's id is 1 to 64 characters from a-z, 0-9, `_` and `-`"))
}

impl IntegrationWrite {
    /// Under the id of a built-in integration, what is left out is taken from that one.
    pub fn parse(id: &str, body: Value) -> Result<Self, Faults> {
        let known = BuiltIn::named(id);
        Fields::read(body, |fields| {
            if let Err(faults) = integration_id(id.into()) {
                fields.faults().add_under("id", faults);
            }
            let given = (fields.has("hosts"), fields.has("hostTemplate"));
            let mut integration = Integration {
                hosts: fields.optional("hosts", rule::list(1..=100, HostEntry::from_value)),
                host_template: fields.optional("hostTemplate", host_template),
                oauth: None,
                shared: false,
            };
            let shared = fields.optional("shared", rule::boolean).unwrap_or(false);
            match (given, known) {
                ((true, true), _) => fields.fault("hostTemplate", "cannot be given beside hosts"),
                ((false, false), Some(known)) => integration = known.integration(),
                ((false, false), None) => {
                    fields.fault("hosts", "is required unless hostTemplate is given")
                }
                _ => {}
            }
            let per_account = given.1 || integration.host_template.is_some();
            let oauth = fields.optional("oauth", |value| {
                Fields::read(value, |fields| OAuth::read(fields, known, per_account))
            });
            let (oauth, client_secret) =
                oauth.map_or((None, Some(None)), |(oauth, secret)| (Some(oauth), secret));
            Some(Self { integration: Integration { oauth, shared, ..integration }, client_secret })
        })
    }
}

impl OAuth {
    fn read(
        fields: &mut Fields,
        known: Option<&BuiltIn>,
        per_account: bool,
    ) -> Option<(Self, Option<Option<SecretString>>)> {
        let grant: GrantType = fields.optional("grant", rule::choice).unwrap_or_default();
        if per_account && !grant.needs_person() {
            fields.fault(
                "grant",
                "signs in to a single account, so the integration needs hosts instead of a hostTemplate",
            );
        }
        let has_page = grant.needs_person() || fields.has("authorizeUrl");
        let mut endpoint = |name, default: Option<&str>| {
            let rule = |value| {
                let text = rule::label(1..=2048)(value)?;
                Self::endpoint(&text, per_account.then_some("a")).map(|_| text).ok_or_else(|| {
                    refuse(format!(
                        "must be an http(s) URL with no user name or fragment; its host may be {ACCOUNT_HOST} only with a hostTemplate"
                    ))
                })
            };
            match default.filter(|_| !fields.has(name)).and_then(|url| rule(url.into()).ok()) {
                Some(default) => fields.optional(name, rule).or(Some(default)),
                None => fields.required(name, rule),
            }
        };
        let authorize_url = match has_page {
            true => endpoint("authorizeUrl", known.map(|known| known.authorize_url)),
            false => Some(String::new()),
        };
        let token_url = endpoint("tokenUrl", known.map(|known| known.token_url));
        let client_id = fields.required("clientId", rule::label(1..=512));
        let secret = fields.nullable("clientSecret", secret::value);
        let scopes = fields.optional("scopes", rule::list(0..=100, rule::label(1..=255)));
        let separator = fields.optional("scopeSeparator", |value: Value| match value.as_str() {
            Some(separator @ (Self::SPACE | ",")) => Ok(separator.to_owned()),
            _ => Err(refuse("must be a space or a comma")),
        });
        let usual = known.map_or(Self::SPACE, |known| known.scope_separator);
        let client_auth = fields.optional("clientAuth", rule::choice).unwrap_or(ClientAuth::Body);
        let [audience, subject, key_id, resource, issuer] =
            ["audience", "subject", "keyId", "resource", "issuer"]
                .map(|name| fields.optional(name, rule::label(1..=2048)));
        let oauth = Self {
            grant,
            audience,
            subject,
            key_id,
            resource,
            issuer,
            authorize_url: authorize_url?,
            token_url: token_url?,
            client_id: client_id?,
            scopes: scopes.unwrap_or_default(),
            scope_separator: separator.unwrap_or_else(|| usual.to_owned()),
            client_auth,
        };
        oauth.check_grant(&secret, fields);
        Some((oauth, secret))
    }

    /// Refuses the fields that its grant has no use for, and a secret that the grant could not use.
    fn check_grant(&self, secret: &Option<Option<SecretString>>, fields: &mut Fields) {
        let signs = self.grant == GrantType::JwtBearer;
        for (name, is_idle) in [
            ("authorizeUrl", !self.authorize_url.is_empty() && !self.grant.needs_person()),
            ("audience", self.audience.is_some() && self.grant.needs_person()),
            ("issuer", self.issuer.is_some() && !self.grant.needs_person()),
            ("subject", self.subject.is_some() && !signs),
            ("keyId", self.key_id.is_some() && !signs),
        ] {
            if is_idle {
                fields.fault(
                    name,
                    format!(
                        "is not used by the grant {}; leave it out",
                        json::to_text(&self.grant)
                    ),
                );
            }
        }
        if let Some(Some(key)) = secret
            && signs
            && let Err(error) = self.assertion(key, "", Timestamp::UNIX_EPOCH)
        {
            fields.fault("clientSecret", error.to_string());
        }
    }
}

fn host_template(value: Value) -> Result<String, Faults> {
    let template = rule::label(1..=255)(value)?.to_ascii_lowercase();
    let is_sound = around_braces(&template).is_some_and(|(before, after)| {
        let sample = format!("{before}1{after}");
        sample.contains('.') && !sample.contains(['{', '}', '@', '*']) && fits(&template, &sample)
    });
    is_sound.then_some(template).ok_or_else(|| {
        refuse("must be a host, and a port if need be, with one {name} for the account's part: {subdomain}.example.com")
    })
}
