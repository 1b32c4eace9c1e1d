//! The signed request that carries an event to a webhook, in each format.

use aws_lc_rs::hmac;
use data_encoding::BASE64;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use url::Url;

use super::Format;
use crate::event::{Event, EventData, EventType};
use crate::id::EventId;
use crate::json;
use crate::request::Filled;

const KEY_PREFIX: &str = "whsec_";
/// Slack refuses a section of more than 3,000 characters.
const MAX_SECTION_LENGTH: usize = 2900;

/// A webhook's two secrets, which the vault keeps as one value.
pub struct Receiver {
    pub url: Url,
    key: Vec<u8>,
}

/// An event on its way.
pub struct Notice<'a> {
    pub id: EventId,
    pub environment: &'a str,
    pub event: &'a Event,
    /// Where the console is reached, if that is known.
    pub public_url: Option<&'a Url>,
}

impl Receiver {
    /// A receiver at `url`, with a new signing key made of `random`.
    pub fn new(url: Url, random: [u128; 2]) -> Self {
        Self { url, key: random.map(u128::to_be_bytes).concat() }
    }

    /// The key that checks its signatures, as Standard Webhooks writes it.
    pub fn signing_key(&self) -> String {
        format!("{KEY_PREFIX}{}", BASE64.encode(&self.key))
    }

    /// Both secrets as one value for the vault.
    pub fn to_secret(&self) -> SecretString {
        format!("{} {}", BASE64.encode(&self.key), self.url).into()
    }

    /// Reads what [`Self::to_secret`] wrote.
    pub fn from_secret(secret: &SecretString) -> Option<Self> {
        let (key, url) = secret.expose_secret().split_once(' ')?;
        Some(Self { url: url.parse().ok()?, key: BASE64.decode(key.as_bytes()).ok()? })
    }

    /// The signed request for one attempt. Retries keep the id, and get a new time and signature.
    pub fn request(&self, format: Format, notice: &Notice, now: Timestamp) -> Filled {
        let link = notice
            .public_url
            .map(|base| format!("{}/{}", base.as_str().trim_end_matches('/'), notice.event.page()));
        let body = match format {
            Format::Standard => standard_body(notice, link),
            Format::Slack => slack_body(notice, link),
        };
        let (id, time) = (notice.id.to_string(), now.as_second().to_string());
        let tag = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, &self.key),
            format!("{id}.{time}.{body}").as_bytes(),
        );
        let headers = [
            (CONTENT_TYPE, "application/json".to_owned()),
            (HeaderName::from_static("webhook-id"), id),
            (HeaderName::from_static("webhook-timestamp"), time),
            (
                HeaderName::from_static("webhook-signature"),
                format!("v1,{}", BASE64.encode(tag.as_ref())),
            ),
        ];
        let headers: HeaderMap = headers
            .into_iter()
            .filter_map(|(name, text)| Some((name, HeaderValue::try_from(text).ok()?)))
            .collect();
        Filled {
            auth: None,
            method: http::Method::POST,
            url: self.url.clone(),
            headers,
            body: Some(body.into()),
        }
    }
}

fn standard_body(notice: &Notice, url: Option<String>) -> String {
    #[derive(Serialize)]
    struct Body<'a> {
        #[serde(rename = "type")]
        kind: EventType,
        timestamp: Timestamp,
        data: Data<'a>,
    }
    #[derive(Serialize)]
    struct Data<'a> {
        environment: &'a str,
        #[serde(flatten)]
        event: &'a EventData,
        url: Option<String>,
    }
    let data = Data { environment: notice.environment, event: &notice.event.data, url };
    json::to_text(&Body { kind: notice.event.kind, timestamp: notice.id.0.time(), data })
}

/// A Slack message. Slack reads mentions and links in every kind of text but `plain_text`, so only
/// that kind holds an agent's words.
fn slack_body(notice: &Notice, link: Option<String>) -> String {
    #[derive(Serialize)]
    struct Body {
        text: &'static str,
        blocks: Vec<Block>,
    }
    #[derive(Serialize)]
    #[serde(tag = "type", rename_all = "snake_case")]
    enum Block {
        Header { text: Text },
        Section { text: Text },
    }
    #[derive(Serialize)]
    #[serde(tag = "type", rename_all = "snake_case")]
    enum Text {
        PlainText { text: String, emoji: bool },
        Mrkdwn { text: String },
    }
    let (headline, data) = (notice.event.kind.headline(), &notice.event.data);
    let mut lines = vec![data.summary.clone()];
    lines.extend(data.impact.iter().map(|part| format!("Impact: {part}")));
    lines.extend(data.end_user_id.iter().map(|user| format!("End user: {user}")));
    if !data.approver_groups.is_empty() {
        let groups = Vec::from_iter(data.approver_groups.iter().map(String::as_str));
        lines.push(format!("Approver groups: {}", groups.join(", ")));
    }
    lines.push(format!("Environment: {}", notice.environment));
    let plain = |text: &str| Text::PlainText {
        text: text.chars().take(MAX_SECTION_LENGTH).collect(),
        emoji: false,
    };
    let mut blocks = vec![
        Block::Header { text: plain(headline) },
        Block::Section { text: plain(&lines.join("\n")) },
    ];
    blocks.extend(link.map(|link| Block::Section {
        text: Text::Mrkdwn { text: format!("<{link}|Open in Writ>") },
    }));
    json::to_text(&Body { text: headline, blocks })
}
