//! An integration: the hosts of one provider, and how its accounts sign in.

use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::{ACCOUNT_HOST, Bounds, OAuth, Target};
use crate::access::Party;
use crate::address::split_port;
use crate::credential::CredentialError;
use crate::digest::Digest;
use crate::fault::Faults;
use crate::json;
use crate::rule;
use crate::secret::HostEntry;

/// The hosts of one provider, and how its accounts sign in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Integration {
    /// Where its tokens may go.
    pub hosts: Option<Vec<HostEntry>>,
    /// In place of `hosts`, where each account has its own: `{subdomain}.zendesk.com`.
    pub host_template: Option<String>,
    pub oauth: Option<OAuth>,
    /// Whether every call uses the workspace's account, whatever end user it acts for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
}

impl Integration {
    /// The end user whose account a call by `party` goes by. With none, it goes by the workspace's.
    pub fn account_holder<'a>(&self, party: &'a Party) -> Option<&'a str> {
        party.end_user.as_deref().filter(|_| !self.shared)
    }

    /// Where the tokens of an account at `host` may go, as the integration stands now.
    pub fn bounds(&self, host: Option<&str>) -> Result<Bounds, Faults> {
        let host = host.map(str::to_ascii_lowercase);
        let fault = match (&self.host_template, &host) {
            (None, Some(_)) => "is only for an integration with a hostTemplate".to_owned(),
            (Some(template), _) if host.as_ref().is_none_or(|host| !fits(template, host)) => {
                format!("must fit {template}, with letters, digits and `-` in place of the braces")
            }
            _ => {
                let token_url = self
                    .oauth
                    .as_ref()
                    .and_then(|oauth| OAuth::endpoint(&oauth.token_url, host.as_deref()));
                return Ok(Bounds {
                    hosts: self.hosts.clone().unwrap_or_default(),
                    host,
                    token_url,
                });
            }
        };
        Err(Faults::one("host", fault))
    }

    /// Whether an action may send this integration's tokens to `target`.
    pub fn admits(&self, id: &str, target: &Target) -> Result<(), CredentialError> {
        let admitted = match (target, &self.host_template) {
            (Target::AccountHost { .. }, template) => template.is_some(),
            (Target::Literal(url), Some(template)) => fits(template, url.authority()),
            (Target::Literal(url), None) => {
                self.hosts.iter().flatten().any(|entry| entry.covers(url))
            }
        };
        admitted.then_some(()).ok_or_else(|| {
            let allowed = self.host_template.clone().unwrap_or_else(|| json::to_text(&self.hosts));
            let host =
                if let Target::Literal(url) = target { url.authority() } else { ACCOUNT_HOST };
            CredentialError::TokenHostNotAllowed {
                id: id.to_owned(),
                host: host.to_owned(),
                allowed,
            }
        })
    }

    /// Whether the client secret of `before` would go to the same place, for the same client.
    pub fn has_client_of(&self, before: &Self) -> bool {
        let client = |of: &Self| {
            let OAuth { token_url, client_id, .. } = of.oauth.clone()?;
            let hosts = of.host_template.clone().filter(|_| token_url.contains(ACCOUNT_HOST));
            Some((token_url, client_id, hosts))
        };
        client(self) == client(before) && self.has_own_account_of(before)
    }

    /// Its client, if that is itself the workspace's account.
    pub fn own_client(&self) -> Option<&OAuth> {
        self.oauth.as_ref().filter(|oauth| !oauth.grant.needs_person())
    }

    /// Identifies the account that its own client signs in to. Any change to the client or its hosts
    /// makes it a different account.
    pub fn own_account(&self) -> Option<Digest> {
        self.own_client().map(|client| Digest::of(json::to_text(&(client, &self.hosts))))
    }

    /// Whether the client secret of `before` would get tokens only for the same account and hosts.
    /// Where Writ fetches tokens by itself, adding a host would let the secret be used there too.
    fn has_own_account_of(&self, before: &Self) -> bool {
        let account = |of: &Self| {
            of.own_client()
                .map(|it| (it.grant, it.subject.clone(), it.audience.clone(), it.resource.clone()))
        };
        let was_allowed = |host| before.hosts.iter().flatten().any(|old| old == host);
        account(self) == account(before)
            && (self.own_client().is_none() || self.hosts.iter().flatten().all(was_allowed))
    }
}

/// The text before and after the template's one `{name}`.
pub(super) fn around_braces(template: &str) -> Option<(&str, &str)> {
    let (before, rest) = template.split_once('{')?;
    Some((before, rest.split_once('}')?.1))
}

/// Whether `host` fits a host template. One that names no port allows any, as an entry of `hosts` does.
pub(super) fn fits(template: &str, host: &str) -> bool {
    let compared = if template.contains(':') { host } else { split_port(host).0 };
    let label = around_braces(template)
        .and_then(|(before, after)| compared.strip_prefix(before)?.strip_suffix(after));
    let is_label = |label: &str| rule::word(1..=63, "-")(label.into()).is_ok();
    // A URL must read it as this very host, and not as another spelling of an address.
    label.is_some_and(is_label)
        && Url::parse(&format!("https://{host}")).is_ok_and(|url| url.authority() == host)
}
