//! Where a secret may go. Its value never passes through here, except on its way in.

use std::collections::BTreeSet;

use jiff::Timestamp;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Host, Url};
use utoipa::ToSchema;

use crate::credential::CredentialError;
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::secret_use::{Placement, SecretUse};
use crate::{json, rule};

/// A name or IP address on any port, or `.example.com` for its subdomains.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct HostEntry(String);

impl HostEntry {
    /// The entry for exactly this URL's host.
    pub fn of(url: &Url) -> Self {
        Self(url.host_str().unwrap_or_default().to_owned())
    }

    /// The rule for an entry.
    pub fn from_value(value: Value) -> Result<Self, Faults> {
        let text = rule::text(1..=255)(value)?;
        let (dot, host) =
            text.strip_prefix('.').map_or(("", text.as_str()), |domain| (".", domain));
        match Host::parse(host).or_else(|_| Host::parse(&format!("[{host}]"))) {
            Ok(Host::Domain(name)) if !name.contains('*') && !name.starts_with('.') => {
                Ok(Self(format!("{dot}{name}")))
            }
            Ok(address @ (Host::Ipv4(_) | Host::Ipv6(_))) if dot.is_empty() => {
                Ok(Self(address.to_string()))
            }
            _ => Err(rule::refuse(
                "must be a host name or IP address with no scheme or port, or .example.com for its subdomains",
            )),
        }
    }

    /// Whether the entry allows this URL's host.
    pub fn covers(&self, url: &Url) -> bool {
        url.host_str().is_some_and(|host| {
            if self.0.starts_with('.') { host.ends_with(&self.0) } else { host == self.0 }
        })
    }
}

/// All that anyone may know of a secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Secret {
    pub name: String,
    pub description: Option<String>,
    /// Null until the first action that uses the secret pins it.
    pub allowed_hosts: Option<BTreeSet<HostEntry>>,
    pub allowed_placements: Option<BTreeSet<Placement>>,
    /// How many values it has had.
    pub version: u32,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Secret {
    /// Whether a new use fits the pins. A list that is not set yet will be pinned by that use.
    pub fn admits(&self, wanted: &SecretUse) -> Result<(), CredentialError> {
        if let Some(hosts) =
            self.allowed_hosts.as_ref().filter(|all| !all.iter().any(|h| h.covers(&wanted.origin)))
        {
            let (host, allowed) = (HostEntry::of(&wanted.origin).0, json::to_text(hosts));
            return Err(CredentialError::HostNotAllowed { name: self.name.clone(), host, allowed });
        }
        if let Some(places) =
            self.allowed_placements.as_ref().filter(|all| !all.contains(&wanted.placement))
        {
            let (placement, allowed) = (json::to_text(&wanted.placement), json::to_text(places));
            let name = self.name.clone();
            return Err(CredentialError::PlacementNotAllowed { name, placement, allowed });
        }
        Ok(())
    }

    /// Whether the value may be sent for this use now. An unpinned secret goes nowhere.
    pub fn releases(&self, wanted: &SecretUse) -> Result<(), CredentialError> {
        if !self.is_pinned() {
            return Err(CredentialError::SecretNotPinned(self.name.clone()));
        }
        self.admits(wanted)
    }

    /// Whether both its hosts and its placements are set.
    pub fn is_pinned(&self) -> bool {
        self.allowed_hosts.is_some() && self.allowed_placements.is_some()
    }

    /// Sets each list that is not set to this secret's part of `uses`.
    pub fn pin(&mut self, uses: &[SecretUse]) {
        let own: Vec<_> = uses.iter().filter(|found| found.name == self.name).collect();
        if !own.is_empty() {
            self.allowed_hosts.get_or_insert_with(|| {
                own.iter().map(|found| HostEntry::of(&found.origin)).collect()
            });
            self.allowed_placements
                .get_or_insert_with(|| own.iter().map(|found| found.placement).collect());
        }
    }
}

/// A request to store a secret.
#[derive(Debug, ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct SecretWrite {
    #[schema(value_type = String, write_only)]
    pub value: SecretString,
    #[schema(value_type = Option<String>)]
    pub description: Option<Option<String>>,
    /// Left out, the list is kept; null pins the secret again to its present uses.
    #[schema(value_type = Option<Vec<HostEntry>>)]
    pub allowed_hosts: Option<Option<Vec<HostEntry>>>,
    #[schema(value_type = Option<Vec<Placement>>)]
    pub allowed_placements: Option<Option<Vec<Placement>>>,
}

impl Read for SecretWrite {
    fn read(fields: &mut Fields) -> Option<Self> {
        let value = fields.required("value", value);
        let description = fields.nullable("description", rule::text(0..=1000));
        let allowed_hosts =
            fields.nullable("allowedHosts", rule::list(1..=100, HostEntry::from_value));
        let allowed_placements =
            fields.nullable("allowedPlacements", rule::list(1..=3, rule::choice));
        Some(Self { value: value?, description, allowed_hosts, allowed_placements })
    }
}

impl SecretWrite {
    /// Reads a request to store the secret `name`, and names the faults of both.
    pub fn parse(name: &str, body: Value) -> Result<(SecretName, Self), Faults> {
        match (SecretName::parse(name), Self::from_value(body)) {
            (Ok(name), write) => Ok((name, write?)),
            (Err(fault), write) => {
                let mut faults = Faults::one("name", fault.to_string());
                faults.merge(write.err().unwrap_or_default());
                Err(faults)
            }
        }
    }

    /// The secret as this write leaves it. `current` is the one that it replaces.
    pub fn apply(&self, name: &str, current: Option<&Secret>, now: Timestamp) -> Secret {
        fn next<T: Clone + Ord>(
            given: &Option<Option<Vec<T>>>,
            kept: Option<BTreeSet<T>>,
        ) -> Option<BTreeSet<T>> {
            given
                .as_ref()
                .map_or(kept, |list| list.as_ref().map(|list| list.iter().cloned().collect()))
        }
        Secret {
            name: name.to_owned(),
            description: self
                .description
                .clone()
                .unwrap_or_else(|| current.and_then(|c| c.description.clone())),
            allowed_hosts: next(&self.allowed_hosts, current.and_then(|c| c.allowed_hosts.clone())),
            allowed_placements: next(
                &self.allowed_placements,
                current.and_then(|c| c.allowed_placements.clone()),
            ),
            version: current.map_or(1, |c| c.version + 1),
            created_at: current.map_or(now, |c| c.created_at),
            updated_at: now,
        }
    }
}

/// The rule for a secret's value.
pub fn value(value: Value) -> Result<SecretString, Faults> {
    match rule::string(value)? {
        text if text.is_empty() => Err(rule::refuse("must not be empty")),
        text => Ok(text.into()),
    }
}

/// A name that a secret may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretName(String);

/// Text that no secret may be named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a secret's name is 1 to 100 characters from A-Z, 0-9 and `_`")]
pub struct BadSecretName;

impl SecretName {
    /// Checks a name's length and characters.
    pub fn parse(name: &str) -> Result<Self, BadSecretName> {
        let fits = (1..=100).contains(&name.len())
            && name.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b == b'_');
        if fits { Ok(Self(name.to_owned())) } else { Err(BadSecretName) }
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_host_entry_covers_only_its_host_or_its_subdomains() {
        let covers = |entry: &str, url: &str| {
            HostEntry::from_value(json!(entry)).unwrap().covers(&url.parse().unwrap())
        };
        assert!(covers("API.example.com", "https://api.example.com:8443/"));
        assert!(covers(".example.com", "https://a.b.example.com/"));
        assert!(covers("::1", "https://[::1]/"));
        assert!(!covers(".example.com", "https://example.com/"));
        assert!(!covers(".example.com", "https://badexample.com/"));
        assert!(!covers("example.com", "https://api.example.com/"));
    }

    #[test]
    fn a_host_entry_with_a_port_scheme_or_star_is_refused() {
        for entry in ["example.com:443", "https://example.com", "*.example.com", ".", ".10.0.0.1"] {
            assert!(HostEntry::from_value(json!(entry)).is_err(), "{entry}");
        }
    }
}
