//! A request that is complete but for its credentials.
//!
//! A credential's place is an offset beside the text, not a marker inside it, so nothing that an
//! agent writes can become one.

mod scheme;

use std::collections::BTreeMap;
use std::fmt::{self, Write as _};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use data_encoding::BASE64;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;
use utoipa::ToSchema;

pub(crate) use self::scheme::Scheme;
pub use self::scheme::{Authorization, AwsKeys, AwsScope};
use crate::connection::ACCOUNT_HOST;
use crate::credential::CredentialError;
use crate::digest::Digest;
use crate::invocation::Input;
use crate::json;
use crate::method::Method;

pub(crate) const ALL_BUT_UNRESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Room for the names and slots of a usual request.
const OUTLINE_CAPACITY: usize = 128;

/// How a value is written so that it stays one value in its place. Input and secrets share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Host,
    Segment,
    Query,
    Header,
    JsonString,
    Form,
    BasicUser,
    BasicPassword,
    /// In a part of a multipart body, which takes any text as it is.
    Part,
}

/// Why a value cannot be written in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum EncodingError {
    #[error("goes in the host, so it must be letters, digits, `-`, `_` and `.`")]
    Host,
    #[error("goes in the URL's path, where no segment may be empty, `.` or `..`")]
    Segment,
    #[error("goes in a header, so it must be ASCII without control characters")]
    Header,
    #[error("goes in a Basic user, so it cannot hold `:` or a control character")]
    BasicUser,
    #[error("goes in a Basic password, so it cannot hold a control character")]
    BasicPassword,
}

impl Encoding {
    pub(crate) fn write(self, value: &str, out: &mut String) -> Result<(), EncodingError> {
        let in_host = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
        match self {
            Self::Host if value.is_empty() || !value.bytes().all(in_host) => {
                return Err(EncodingError::Host);
            }
            Self::Segment if matches!(value, "" | "." | "..") => {
                return Err(EncodingError::Segment);
            }
            Self::Header if !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
                return Err(EncodingError::Header);
            }
            Self::BasicUser if value.contains(|c: char| c == ':' || c.is_control()) => {
                return Err(EncodingError::BasicUser);
            }
            Self::BasicPassword if value.contains(char::is_control) => {
                return Err(EncodingError::BasicPassword);
            }
            Self::Host | Self::Header | Self::Part | Self::BasicUser | Self::BasicPassword => {
                out.push_str(value)
            }
            Self::Segment | Self::Query => {
                out.extend(utf8_percent_encode(value, ALL_BUT_UNRESERVED));
            }
            Self::Form => out.extend(form_urlencoded::byte_serialize(value.as_bytes())),
            Self::JsonString => {
                let quoted = json::to_text(&value);
                out.push_str(&quoted[1..quoted.len() - 1]);
            }
        }
        Ok(())
    }
}

/// What fills a slot at dispatch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    Secret(Arc<str>),
    /// The token of the connected account in this integration.
    Connection(Arc<str>),
    /// No secret, but as much the account's own as its token.
    AccountHost,
}

impl fmt::Display for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "{{{{secret:{name}}}}}"),
            Self::Connection(integration) => write!(f, "{{{{connection:{integration}}}}}"),
            Self::AccountHost => f.write_str(ACCOUNT_HOST),
        }
    }
}

type Reveal<'a> = &'a dyn Fn(&Credential) -> Option<SecretString>;

#[derive(Clone, Debug, PartialEq, Eq)]
struct Slot {
    at: usize,
    credential: Credential,
    encoding: Encoding,
}

/// Encoded text, and the places in it where credentials go.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slotted {
    pub(crate) text: String,
    slots: Vec<Slot>,
    /// The runs of the text that are the base64 of a file, and are sent as its bytes.
    files: Vec<Range<usize>>,
}

impl Slotted {
    pub(crate) fn push_slot(&mut self, credential: Credential, encoding: Encoding) {
        self.slots.push(Slot { at: self.text.len(), credential, encoding });
    }

    /// The same text and slots, between two pieces of text that are already encoded.
    pub(crate) fn between(mut self, before: &str, after: &str) -> Self {
        self.slots.iter_mut().for_each(|slot| slot.at += before.len());
        Self { text: [before, &self.text, after].concat(), ..self }
    }

    /// Appends a file, which is shown as this base64.
    pub(crate) fn push_file(&mut self, base64: &str) {
        self.files.push(self.text.len()..self.text.len() + base64.len());
        self.text.push_str(base64);
    }

    /// The bytes to send: the text with its credentials in, and its files decoded.
    fn filled_bytes(&self, secret: Reveal) -> Result<Bytes, CredentialError> {
        if self.files.is_empty() {
            return self.filled(secret).map(Bytes::from);
        }
        let (mut bytes, mut done) = (Vec::new(), 0);
        for file in &self.files {
            bytes.extend(self.slice(done..file.start).filled(secret)?.bytes());
            let content = BASE64.decode(self.text[file.clone()].as_bytes());
            bytes.extend(content.map_err(|_| unwritable("a file", "is not base64"))?);
            done = file.end;
        }
        bytes.extend(self.slice(done..self.text.len()).filled(secret)?.bytes());
        Ok(bytes.into())
    }

    /// A run of the text between files, with its slots.
    fn slice(&self, run: Range<usize>) -> Self {
        let inside = self.slots.iter().filter(|slot| run.contains(&slot.at));
        let slots = inside.map(|slot| Slot { at: slot.at - run.start, ..slot.clone() }).collect();
        Self { slots, ..self.text[run].to_owned().into() }
    }

    fn join<E>(&self, fill: impl Fn(&Slot, &mut String) -> Result<(), E>) -> Result<String, E> {
        let mut out = String::with_capacity(self.text.len() + 64 * self.slots.len());
        let mut done = 0;
        for slot in &self.slots {
            out.push_str(&self.text[done..slot.at]);
            fill(slot, &mut out)?;
            done = slot.at;
        }
        out.push_str(&self.text[done..]);
        Ok(out)
    }

    fn shown(&self) -> String {
        let Ok(text) = self.join::<std::convert::Infallible>(|slot, out| {
            out.push_str(&slot.credential.to_string());
            Ok(())
        });
        text
    }

    fn filled(&self, secret: Reveal) -> Result<String, CredentialError> {
        self.join(|Slot { credential, encoding, .. }, out| {
            let value =
                secret(credential).ok_or_else(|| unwritable(credential, "is not available"))?;
            let written = encoding.write(value.expose_secret(), out);
            written.map_err(|problem| unwritable(credential, problem))
        })
    }
}

fn unwritable(place: impl fmt::Display, problem: impl fmt::Display) -> CredentialError {
    CredentialError::Unwritable { place: place.to_string(), problem: problem.to_string() }
}

impl From<String> for Slotted {
    fn from(text: String) -> Self {
        Self { text, slots: Vec::new(), files: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rendered {
    pub(crate) method: Method,
    pub(crate) url: Slotted,
    pub(crate) headers: Vec<(HeaderName, Slotted)>,
    pub(crate) body: Option<Slotted>,
    pub(crate) auth: Option<Arc<Scheme>>,
}

/// A request as an approver sees it, each credential written as its placeholder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ShownRequest {
    pub method: Method,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    /// A JSON body as JSON, and any other as the text that is sent, with each file in base64.
    #[schema(value_type = Option<Value>)]
    pub body: Option<Input>,
}

/// Holds credentials, so it has no `Debug`.
pub struct Filled {
    pub method: http::Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// What its `Authorization` has yet to be made of.
    pub auth: Option<Box<Authorization>>,
}

/// A request with its digest. Neither can be changed, so the digest is computed only once.
#[derive(Clone, Debug)]
pub struct Digested {
    request: Rendered,
    digest: Digest,
}

impl From<Rendered> for Digested {
    fn from(request: Rendered) -> Self {
        Self { digest: request.digest(), request }
    }
}

impl Digested {
    /// The request.
    pub fn request(&self) -> &Rendered {
        &self.request
    }

    /// Its [digest](Rendered::digest).
    pub fn digest(&self) -> &Digest {
        &self.digest
    }
}

impl Rendered {
    /// Differs for any two requests that differ, a slot and text that looks like one included.
    pub fn digest(&self) -> Digest {
        let headers = self.headers.iter().map(|(name, value)| (name.as_str(), value));
        let body = self.body.iter().map(|body| (":body", body));
        let mut outline = String::with_capacity(OUTLINE_CAPACITY);
        let mut parts = Vec::with_capacity(self.headers.len() + 3);
        // Writing to a string cannot fail.
        let _ = write!(outline, "{}", self.method);
        for (name, part) in [(":url", &self.url)].into_iter().chain(headers).chain(body) {
            outline.extend(["\n", name]);
            for Slot { at, credential, .. } in &part.slots {
                let _ = write!(outline, " {at}{credential}");
            }
            for file in &part.files {
                let _ = write!(outline, " file {file:?}");
            }
            parts.push(part.text.as_str());
        }
        if let Some(scheme) = &self.auth {
            let _ = write!(outline, "\n:auth {scheme}");
        }
        parts.push(&outline);
        Digest::of_parts(parts)
    }

    /// The length of its URL and body, which input can make long.
    pub fn size(&self) -> usize {
        self.url.text.len() + self.body.as_ref().map_or(0, |body| body.text.len())
    }

    /// The scheme, host and port that it goes to, for an account at `account_host`.
    pub fn origin(&self, account_host: Option<&str>) -> Option<String> {
        let url = self.url.shown().replacen(ACCOUNT_HOST, account_host.unwrap_or_default(), 1);
        Some(Url::parse(&url).ok()?.origin().ascii_serialization())
    }

    pub fn shown(&self) -> ShownRequest {
        // Text that only looks like JSON may lose something as a tree, such as a repeated member.
        let as_json = |text: String| match json::parse(text.as_bytes()) {
            Ok(tree) if !tree.is_string() && json::to_text(&tree) == text => tree,
            _ => Value::String(text),
        };
        let headers = self.headers.iter().map(|(name, value)| (name.to_string(), value.shown()));
        let auth = self.auth.iter().map(|scheme| (AUTHORIZATION.to_string(), scheme.to_string()));
        ShownRequest {
            method: self.method,
            url: self.url.shown(),
            headers: headers.chain(auth).collect(),
            body: self.body.as_ref().map(Slotted::shown).map(as_json).map(Input::from),
        }
    }

    /// Puts the credentials in. An error names a secret and never holds its value.
    pub fn fill(&self, secret: Reveal) -> Result<Filled, CredentialError> {
        let url = Url::parse(&self.url.filled(secret)?)
            .map_err(|error| unwritable("the URL", format_args!("is not valid: {error}")))?;
        let mut headers = HeaderMap::with_capacity(self.headers.len() + 2);
        for (name, slotted) in &self.headers {
            let mut value = HeaderValue::try_from(slotted.filled(secret)?)
                .map_err(|_| unwritable(format_args!("the header {name}"), "is not valid"))?;
            value.set_sensitive(!slotted.slots.is_empty());
            headers.insert(name, value);
        }
        let body = self.body.as_ref().map(|body| body.filled_bytes(secret)).transpose()?;
        let auth =
            self.auth.as_ref().map(|scheme| scheme.fill(secret).map(Box::new)).transpose()?;
        Ok(Filled { method: self.method.into(), url, headers, body, auth })
    }
}
