//! Reading settings from text, alike for flags and for a stack's parameters.

use url::Url;

const ADAPTERS: [&str; 3] = ["stripe", "github", "resend"];

pub fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "expected a URL that starts with https:// or http://".into())
}

pub fn provider_url(text: &str) -> Result<(String, Url), String> {
    match text.trim().split_once('=') {
        Some((name, url)) if ADAPTERS.contains(&name) => Ok((name.into(), web_url(url)?)),
        _ => Err(format!("expected NAME=URL, where NAME is one of {}", ADAPTERS.join(", "))),
    }
}
