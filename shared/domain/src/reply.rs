//! A provider's reply, decoded and redacted: the only form in which one is judged, shown or stored.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use data_encoding::BASE64;
use encoding_rs::{Encoding, UTF_8};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};
use mime::Mime;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::redact::{Redactor, redact, redact_bytes, redact_text};
use crate::{json, sizes};

const NAMED_HEADERS: [&str; 3] = ["link", "location", "retry-after"];
const RATE_LIMIT_REMAINING: &str = "x-ratelimit-remaining";
/// Kept only of a 403 or 429, which they explain.
const RATE_LIMIT_HEADERS: [&str; 2] = [RATE_LIMIT_REMAINING, "x-ratelimit-reset"];
const REQUEST_ID_ENDINGS: [&str; 5] =
    ["request-id", "requestid", "req-id", "correlation-id", "cf-ray"];
const MAX_HEADERS: usize = 8;
const MAX_HEADER_NAME_LENGTH: usize = 40;
const STORED_HEADERS: usize = 8 * 1024;
const ROOM_FOR_A_NOTE: usize = 128;
/// A control character takes six bytes in JSON, and a stored reply has to fit one table item.
const STORED_ESCAPED: usize = 4 * sizes::REPLY_STORED;

/// A provider's reply, decoded and with secrets redacted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub status: u16,
    /// `link`, `location`, `retry-after`, request ids and a refusal's rate limit, under lower-case names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub body: String,
    /// Whether `body` is the base64 of something that is not text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub base64: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Whether it is `truncated` because the body was dropped: it broke off or could not be decoded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unreadable: bool,
    /// What a tool's result holds beside the body, such as images, as MCP's content blocks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Value>,
}

impl Reply {
    /// Decodes and redacts a reply. `body` is already decompressed. `truncated` says that it was cut
    /// short or, if it is empty, that it was dropped.
    pub fn read(
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        truncated: bool,
        redactors: &[Arc<Redactor>],
    ) -> Self {
        let kept = kept_headers(status, headers, redactors);
        let mut reply = Self {
            status: status.as_u16(),
            headers: kept,
            body: String::new(),
            base64: false,
            truncated,
            unreadable: truncated && body.is_empty(),
            attachments: Vec::new(),
        };
        let is_compressed =
            headers.get(CONTENT_ENCODING).is_some_and(|coding| coding != "identity");
        match as_text(headers, body, truncated, is_compressed, redactors) {
            Some(text) => reply.body = redact_text(text, truncated, redactors),
            // An echo inside a compression that was not undone could not be found.
            None if is_compressed => (reply.truncated, reply.unreadable) = (true, true),
            None => {
                reply.body = BASE64.encode(&redact_bytes(body, truncated, redactors));
                reply.base64 = true;
            }
        }
        reply
    }

    /// A reply that is only a status.
    pub fn empty(status: u16) -> Self {
        let status = StatusCode::from_u16(status).unwrap_or_default();
        Self::read(status, &HeaderMap::new(), &[], false, &[])
    }

    /// The bytes of its body and attachments.
    pub fn size(&self) -> usize {
        self.body.len() + self.attachments.iter().map(json::size).sum::<usize>()
    }

    /// Whether its status is 2xx.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether it refuses only for now. GitHub, among others, says so with a 403.
    pub fn is_rate_limited(&self) -> bool {
        let is_used_up = self.headers.get(RATE_LIMIT_REMAINING).is_some_and(|left| left == "0");
        self.status == 429
            || (self.status == 403 && (is_used_up || self.headers.contains_key("retry-after")))
    }

    /// Whether its `Link` header points to a next page.
    pub fn links_to_next_page(&self) -> bool {
        let names_next = |parameter: &str| {
            parameter.split_once('=').is_some_and(|(name, relations)| {
                name.trim() == "rel" && relations.split([' ', '"', '\'']).any(|one| one == "next")
            })
        };
        self.headers
            .get("link")
            .is_some_and(|link| link.to_lowercase().split([';', ',']).any(names_next))
    }

    /// The media type of a whole picture in a format that models read. Its first bytes decide, since
    /// a model API refuses a picture under a wrong label.
    pub fn picture_type(&self) -> Option<&'static str> {
        let start = self.body.get(..16).filter(|_| self.base64 && !self.truncated)?;
        match BASE64.decode(start.as_bytes()).ok()?.as_slice() {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', .., b'W', b'E', b'B', b'P'] => Some("image/webp"),
            _ => None,
        }
    }

    /// The body, with every digit kept, if it is whole JSON within the depth limit.
    pub fn output(&self) -> Option<Box<RawValue>> {
        let text = self.whole_text()?;
        Readable(sizes::JSON_DEPTH)
            .deserialize(&mut serde_json::Deserializer::from_str(text))
            .ok()?;
        serde_json::from_str(text).ok()
    }

    /// The body as a tree, under the same conditions as [`Self::output`].
    pub fn json(&self) -> Option<Value> {
        let value = serde_json::from_str(self.whole_text()?).ok()?;
        json::check_depth(&value).is_ok().then_some(value)
    }

    /// The reply cut to what a record holds.
    pub fn for_storage(&self) -> Cow<'_, Self> {
        let mut end = self.body.floor_char_boundary(sizes::REPLY_STORED);
        while end > STORED_ESCAPED / 6 && json::size(&&self.body[..end]) > STORED_ESCAPED {
            end = self.body.floor_char_boundary(end / 10 * 9);
        }
        let size = |(name, value): (&String, &String)| name.len() + json::size(value);
        if end == self.body.len()
            && self.headers.iter().map(size).sum::<usize>() <= STORED_HEADERS
            && self.size() - end <= sizes::REPLY_STORED
        {
            return Cow::Borrowed(self);
        }
        // A header is kept whole or not at all: half a URL would mislead.
        let mut room = STORED_HEADERS;
        let mut headers = self.headers.clone();
        headers.retain(|name, value| {
            room.checked_sub(size((name, value))).map(|left| room = left).is_some()
        });
        let truncated = self.truncated || end < self.body.len();
        let (body, attachments) = (self.body[..end].to_owned(), self.stored_attachments());
        Cow::Owned(Self { headers, body, truncated, attachments, ..*self })
    }

    /// The attachments that fit, each whole, and a note of how many do not.
    fn stored_attachments(&self) -> Vec<Value> {
        let mut room = sizes::REPLY_STORED - ROOM_FOR_A_NOTE;
        let fits =
            |block: &&Value| room.checked_sub(json::size(block)).map(|left| room = left).is_some();
        let mut kept: Vec<_> = self.attachments.iter().filter(fits).cloned().collect();
        let (dropped, all) = (self.attachments.len() - kept.len(), self.attachments.len());
        if dropped > 0 {
            let note = format!("Too large to keep: {dropped} of the result's {all} attachments.");
            kept.push(Value::from_iter([("type", "text".to_owned()), ("text", note)]));
        }
        kept
    }

    fn whole_text(&self) -> Option<&str> {
        (!self.base64 && !self.truncated && !self.body.is_empty()).then_some(&self.body)
    }
}

fn kept_headers(
    status: StatusCode,
    headers: &HeaderMap,
    redactors: &[Arc<Redactor>],
) -> BTreeMap<String, String> {
    let is_request_id = |name: &&str| {
        name.len() <= MAX_HEADER_NAME_LENGTH
            && REQUEST_ID_ENDINGS.iter().any(|end| name.ends_with(end))
    };
    let names = || headers.keys().map(|name| name.as_str());
    let is_refusal = matches!(status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS);
    let named = names().filter(|name| {
        NAMED_HEADERS.contains(name) || (is_refusal && RATE_LIMIT_HEADERS.contains(name))
    });
    let read = |name: &str| {
        let values =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (redact(name, redactors), redact(&values.collect::<Vec<_>>().join(", "), redactors))
    };
    named.chain(names().filter(is_request_id)).take(MAX_HEADERS).map(read).collect()
}

/// The body in its declared charset, or in UTF-8; `None` when it is not text.
fn as_text(
    headers: &HeaderMap,
    body: &[u8],
    truncated: bool,
    is_compressed: bool,
    redactors: &[Arc<Redactor>],
) -> Option<String> {
    let media: Option<Mime> =
        headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.parse().ok());
    let charset = media.as_ref().and_then(|media| media.get_param(mime::CHARSET));
    let charset =
        charset.and_then(|label| Encoding::for_label_no_replacement(label.as_str().as_bytes()));
    let says_text = media.is_some_and(|media| {
        let format = media.suffix().unwrap_or(media.subtype());
        media.type_() == mime::TEXT || format == mime::JSON || format == mime::XML
    });
    // A secret echoed byte for byte would not survive decoding in a form that could be found.
    let body = match charset {
        Some(charset) if charset != UTF_8 && charset.is_ascii_compatible() && !body.is_ascii() => {
            Cow::Owned(redact_bytes(body, truncated, redactors))
        }
        _ => Cow::Borrowed(body),
    };
    let mut decoder = match charset {
        None if !says_text => UTF_8.new_decoder_with_bom_removal(),
        _ => charset.unwrap_or(UTF_8).new_decoder(),
    };
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(body.len())?);
    let (_, _, is_malformed) = decoder.decode_to_string(&body, &mut text, !truncated);
    text.shrink_to_fit();
    ((says_text && !is_compressed) || !(is_malformed || text.contains('\0'))).then_some(text)
}

/// Accepts JSON that a reader can turn into a tree no deeper than this, without building one.
#[derive(Clone, Copy)]
struct Readable(usize);

impl Readable {
    fn inner<E: de::Error>(self) -> Result<Self, E> {
        self.0.checked_sub(1).map(Self).ok_or_else(|| E::custom("nested too deeply"))
    }
}

impl<'de> DeserializeSeed<'de> for Readable {
    type Value = IgnoredAny;

    fn deserialize<D: de::Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> Result<IgnoredAny, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),*) => {$(
        fn $visit<E>(self $(, _: $scalar)?) -> Result<IgnoredAny, E> {
            Ok(IgnoredAny)
        }
    )*};
}

impl<'de> Visitor<'de> for Readable {
    type Value = IgnoredAny;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<IgnoredAny, A::Error> {
        let inner = self.inner()?;
        while items.next_element_seed(inner)?.is_some() {}
        Ok(IgnoredAny)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<IgnoredAny, A::Error> {
        let inner = self.inner()?;
        while members.next_entry_seed(inner, inner)?.is_some() {}
        Ok(IgnoredAny)
    }
}
