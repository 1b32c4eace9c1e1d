//! Reading settings from text, alike for flags and for a stack's parameters.

use url::Url;
use writ_domain::{adapter, address};

pub fn web_url(text: &str) -> Result<Url, String> {
    address::web_url(text)
        .ok_or_else(|| "expected a URL that starts with https:// or http://".into())
}

pub fn provider_url(text: &str) -> Result<(String, Url), String> {
    let names = Vec::from_iter(adapter::providers());
    match text.trim().split_once('=') {
        Some((name, url)) if names.contains(&name) => Ok((name.into(), web_url(url)?)),
        _ => Err(format!("expected NAME=URL, where NAME is one of {}", names.join(", "))),
    }
}
