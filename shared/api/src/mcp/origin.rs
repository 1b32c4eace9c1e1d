//! The guard against DNS rebinding, by which a web page reaches a server under the page's own name.
//!
//! A browser names the page's origin in every POST, so that check alone stops it anywhere. The
//! `Host` is checked too on loopback, the one place where every rightful name is known: a server on
//! a network, or behind API Gateway, is reached under names that it was never told.

use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderValue};
use url::{Host, Url};
use writ_domain::address::split_port;
use writ_engine::{Error, Settings};

pub fn check(settings: &Settings, headers: &HeaderMap) -> Result<(), Error> {
    let public = settings.public_url.as_ref();
    let is_own_origin = |value: &HeaderValue| {
        let origin = value.to_str().ok().and_then(|text| Url::parse(text).ok());
        origin.is_some_and(|origin| {
            origin.host().is_some_and(|host| is_loopback(&host.to_owned()))
                || public.is_some_and(|url| url.origin() == origin.origin())
        })
    };
    let is_own_host = |value: &HeaderValue| {
        let host = value.to_str().ok().and_then(|text| Host::parse(split_port(text).0).ok());
        host.is_some_and(|host| {
            is_loopback(&host) || public.and_then(Url::host).is_some_and(|own| own == host)
        })
    };
    if !headers.get_all(ORIGIN).iter().all(is_own_origin) {
        return Err(Error::Forbidden(
            "The Origin header is neither loopback nor this gateway's public URL.".into(),
        ));
    }
    if settings.on_loopback && !headers.get_all(HOST).iter().all(is_own_host) {
        return Err(Error::Forbidden(
            "The Host header is not loopback. Behind a proxy, start Writ with --public-url.".into(),
        ));
    }
    Ok(())
}

fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(on_loopback: bool, public: &str, host: &str, origin: Option<&str>) -> bool {
        let settings =
            Settings { on_loopback, public_url: public.parse().ok(), ..Settings::default() };
        let headers = [(HOST, Some(host)), (ORIGIN, origin)].into_iter();
        let headers = headers.filter_map(|(name, value)| Some((name, value?.parse().unwrap())));
        check(&settings, &headers.collect()).is_ok()
    }

    #[test]
    fn on_loopback_only_loopback_names_and_the_public_one_are_hosts() {
        let passes = |host| passes(true, "https://writ.example", host, None);
        for host in
            ["localhost:1", "LOCALHOST", "127.0.0.1:8750", "[::1]", "[::1]:80", "Writ.example"]
        {
            assert!(passes(host), "{host}");
        }
        for host in [
            "other.example",
            "localhost.other.example",
            "127.0.0.1.other.example:80",
            "a@localhost",
            "",
        ] {
            assert!(!passes(host), "{host}");
        }
    }

    #[test]
    fn on_a_network_any_host_passes_but_a_rebound_page_does_not() {
        for public in ["", "http://0.0.0.0:8750", "https://id.gateway.example"] {
            assert!(passes(false, public, "writ.internal:8750", None));
            assert!(!passes(false, public, "page.example:8750", Some("http://page.example:8750")));
        }
    }

    #[test]
    fn an_origin_is_loopback_or_exactly_the_public_one() {
        for on_loopback in [true, false] {
            let passes = |origin| {
                passes(on_loopback, "https://writ.example/base", "localhost", Some(origin))
            };
            for origin in
                ["https://writ.example", "https://writ.example:443", "http://localhost:6274"]
            {
                assert!(passes(origin), "{origin}");
            }
            for origin in [
                "http://writ.example",
                "https://writ.example:8443",
                "https://other.example",
                "null",
                "",
            ] {
                assert!(!passes(origin), "{origin}");
            }
        }
    }
}
