//! Where Writ may connect: to global unicast addresses, and to what the operator has listed.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Arc;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use url::{Host, Url};

use crate::credential::CredentialError;

/// One destination that the operator has opened to Writ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EgressRule {
    /// A name on one port, whatever it resolves to.
    Name(String, u16),
    Address(IpAddr, u16),
    /// A range of addresses on any port.
    Range(IpNet),
}

/// Text that is not an egress rule.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is neither HOST:PORT, such as billing.internal:8080 or [::1]:8080, \
     nor a CIDR range, such as 10.0.0.0/8"
)]
pub struct BadEgressRule(String);

impl FromStr for EgressRule {
    type Err = BadEgressRule;

    fn from_str(text: &str) -> Result<Self, BadEgressRule> {
        let text = text.trim();
        let range = text.parse().ok().map(Self::Range);
        range.or_else(|| Self::host_and_port(text)).ok_or_else(|| BadEgressRule(text.into()))
    }
}

impl EgressRule {
    fn host_and_port(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        let port = port.parse().ok().filter(|port| *port != 0)?;
        match Host::parse(host).ok()? {
            // A wildcard would parse as a name and then never match.
            Host::Domain(name) if name.contains('*') || name.starts_with('.') => None,
            Host::Domain(name) => Some(Self::Name(name.trim_end_matches('.').into(), port)),
            Host::Ipv4(address) => Some(Self::Address(address.into(), port)),
            Host::Ipv6(address) => Some(Self::Address(address.to_canonical(), port)),
        }
    }
}

/// The destinations that the operator has opened to Writ, beside public addresses.
#[derive(Clone, Debug, Default)]
pub struct EgressRules(Arc<[EgressRule]>);

impl FromIterator<EgressRule> for EgressRules {
    fn from_iter<I: IntoIterator<Item = EgressRule>>(rules: I) -> Self {
        Self(rules.into_iter().collect())
    }
}

impl EgressRules {
    /// Whether Writ may connect to `address`, which is a literal or what `name` resolved to.
    pub fn may_connect(&self, name: Option<&str>, address: IpAddr, port: u16) -> bool {
        is_public(address)
            || self.lists_address(address, port)
            || name.is_some_and(|name| self.lists_name(name, port))
    }

    /// Over plain http the URL's own host must be listed: what a name resolves to can change.
    fn may_carry_credentials(&self, url: &Url) -> bool {
        match (url.scheme(), url.host(), url.port_or_known_default()) {
            ("https", ..) => true,
            ("http", Some(Host::Domain(name)), Some(port)) => self.lists_name(name, port),
            ("http", Some(Host::Ipv4(ip)), Some(port)) => self.lists_address(ip.into(), port),
            ("http", Some(Host::Ipv6(ip)), Some(port)) => self.lists_address(ip.into(), port),
            _ => false,
        }
    }

    /// Refuses a URL that may not carry a credential.
    pub fn check_transport(&self, url: &Url) -> Result<(), CredentialError> {
        if self.may_carry_credentials(url) {
            return Ok(());
        }
        let host = url.host_str().unwrap_or_default();
        let port = url.port_or_known_default().unwrap_or_default();
        Err(CredentialError::InsecureTransport(format!("{host}:{port}")))
    }

    fn lists_name(&self, name: &str, port: u16) -> bool {
        let name = name.trim_end_matches('.');
        self.0.iter().any(|rule| {
            matches!(rule, EgressRule::Name(listed, on) if *on == port && listed.eq_ignore_ascii_case(name))
        })
    }

    fn lists_address(&self, address: IpAddr, port: u16) -> bool {
        let address = address.to_canonical();
        self.0.iter().any(|rule| match rule {
            EgressRule::Name(..) => false,
            EgressRule::Address(listed, on) => *on == port && *listed == address,
            EgressRule::Range(range) => range.contains(&address),
        })
    }
}

const fn v4(a: u8, b: u8, c: u8, prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), prefix)
}

const fn v6(a: u16, b: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), prefix)
}

const NOT_PUBLIC_V4: [Ipv4Net; 15] = [
    v4(0, 0, 0, 8),       // this network
    v4(10, 0, 0, 8),      // private
    v4(100, 64, 0, 10),   // carrier-grade NAT
    v4(127, 0, 0, 8),     // loopback
    v4(169, 254, 0, 16),  // link-local, with the clouds' metadata services
    v4(172, 16, 0, 12),   // private
    v4(192, 0, 0, 24),    // protocol assignments
    v4(192, 0, 2, 24),    // documentation
    v4(192, 88, 99, 24),  // 6to4 relays
    v4(192, 168, 0, 16),  // private
    v4(198, 18, 0, 15),   // benchmarking
    v4(198, 51, 100, 24), // documentation
    v4(203, 0, 113, 24),  // documentation
    v4(224, 0, 0, 3),     // multicast, reserved and broadcast
    // Azure's host agent has a public address, but is reached only from inside a machine.
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
];

const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
const NOT_PUBLIC_V6: [Ipv6Net; 3] = [
    v6(0x2001, 0, 23),     // protocol assignments, with Teredo
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x3fff, 0, 20),     // documentation
];
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);
const SIX_TO_FOUR: Ipv6Net = v6(0x2002, 0, 16);

/// An IPv6 address that carries an IPv4 one is judged by what it carries.
fn is_public(address: IpAddr) -> bool {
    let carried = |bits: u128| is_public(Ipv4Addr::from_bits(bits as u32).into());
    match address.to_canonical() {
        IpAddr::V4(ip) => !NOT_PUBLIC_V4.iter().any(|range| range.contains(&ip)),
        IpAddr::V6(ip) if NAT64.contains(&ip) => carried(ip.to_bits()),
        IpAddr::V6(ip) if SIX_TO_FOUR.contains(&ip) => carried(ip.to_bits() >> 80),
        IpAddr::V6(ip) => {
            GLOBAL_V6.contains(&ip) && !NOT_PUBLIC_V6.iter().any(|range| range.contains(&ip))
        }
    }
}

/// `text` as a URL, if it is an http or https one.
pub fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether a URL's host is this machine, by an address or by the name `localhost`.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

/// Whether a browser reaches a URL over https, or without leaving its machine.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

/// The host of a URL's authority, and its port if it names one.
pub fn split_port(authority: &str) -> (&str, Option<u16>) {
    let split =
        authority.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
    split.unwrap_or((authority, None))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(texts: &[&str]) -> EgressRules {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    #[test]
    fn with_no_rules_only_global_unicast_is_allowed() {
        let allowed = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 \
            172.32.0.0 198.20.0.0 223.255.255.255 2606:4700::1 2001:200::1 ::ffff:1.1.1.1 \
            64:ff9b::1.1.1.1 2002:101:101::1";
        let refused = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.0 100.127.255.255 127.0.0.1 127.9.9.9 \
            168.63.129.16 169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.8 192.0.2.1 \
            192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 \
            255.255.255.255 :: ::1 ::1.1.1.1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 \
            64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:7f00:1::1 3fff::1 fc00::1 fd00:ec2::254 \
            fe80::1 fec0::1 ff02::1";
        for (addresses, expected) in [(allowed, true), (refused, false)] {
            for text in addresses.split_whitespace() {
                let found = rules(&[]).may_connect(Some("a.example"), text.parse().unwrap(), 443);
                assert_eq!(found, expected, "{text}");
            }
        }
    }

    #[test]
    fn a_rule_opens_only_what_it_names() {
        let rules = rules(&["Billing.Internal:8080", "127.0.0.1:9000", "[::1]:9", "10.1.0.0/16"]);
        for (name, address, port, expected) in [
            (Some("billing.internal"), "192.168.0.1", 8080, true),
            (Some("billing.internal."), "192.168.0.1", 8080, true),
            (Some("billing.internal"), "192.168.0.1", 8081, false),
            (Some("a.billing.internal"), "192.168.0.1", 8080, false),
            (None, "127.0.0.1", 9000, true),
            (None, "::ffff:127.0.0.1", 9000, true),
            (Some("localhost"), "127.0.0.1", 9000, true),
            (None, "127.0.0.1", 9001, false),
            (None, "127.0.0.2", 9000, false),
            (None, "::1", 9, true),
            (None, "10.1.255.255", 1, true),
            (None, "10.2.0.0", 1, false),
        ] {
            let found = rules.may_connect(name, address.parse().unwrap(), port);
            assert_eq!(found, expected, "{name:?} {address} {port}");
        }
    }

    #[test]
    fn credentials_go_over_https_or_to_a_listed_destination() {
        let rules = rules(&["billing.internal:80", "127.0.0.1:9000", "10.0.0.0/8"]);
        for (url, expected) in [
            ("https://api.example.com/", true),
            ("http://api.example.com/", false),
            ("http://billing.internal/", true),
            ("http://billing.internal:81/", false),
            ("http://0x7f.1:9000/", true),
            ("http://127.0.0.1:9001/", false),
            ("http://10.9.9.9:1234/", true),
            ("ftp://billing.internal:80/", false),
        ] {
            assert_eq!(rules.may_carry_credentials(&url.parse().unwrap()), expected, "{url}");
        }
    }

    #[test]
    fn a_malformed_rule_is_refused() {
        let texts =
            ["", "host", "h:0", "h:65536", "::1:80", "http://h:80", "*.h:80", "10.0.0.0/33", ":80"];
        for text in texts {
            assert_eq!(text.parse::<EgressRule>(), Err(BadEgressRule(text.into())));
        }
    }
}
