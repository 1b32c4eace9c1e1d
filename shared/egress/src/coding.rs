//! Undoing a reply's content and transfer codings, so that redaction sees what a reader would.
//!
//! reqwest's own decoding knows no transfer coding or list of codings, and stops at the end of a
//! gzip body's first member.

use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::header::{CONTENT_ENCODING, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue};
use writ_domain::sizes::REPLY_READ;

/// The most bytes read of a body that is still encoded, which can be longer than its content.
const ENCODED_READ: usize = 2 * REPLY_READ;
/// Bounds the work that one reply can cause.
const MAX_CODINGS: usize = 4;

/// A reply's body, or its start.
#[derive(Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    pub truncated: bool,
}

impl Body {
    /// Stands for a body that could not be read.
    pub fn dropped() -> Self {
        Self { bytes: Vec::new(), truncated: true }
    }

    pub fn cut_to(&mut self, length: usize) {
        self.truncated |= self.bytes.len() > length;
        self.bytes.truncate(length);
    }
}

/// The codings of a body as it comes from hyper, each list in the order that they were applied.
pub struct Codings {
    content: Vec<String>,
    transfer: Vec<String>,
}

impl Codings {
    /// Takes `Content-Encoding` out of `headers`.
    pub fn take(headers: &mut HeaderMap) -> Self {
        let mut transfer = names(headers, TRANSFER_ENCODING);
        // hyper has undone this one, if it is the last.
        transfer.pop_if(|coding| coding == "chunked");
        let mut content = names(headers, CONTENT_ENCODING);
        for codings in [&mut transfer, &mut content] {
            codings.retain(|coding| coding != "identity");
        }
        headers.remove(CONTENT_ENCODING);
        Self { content, transfer }
    }

    /// Whether the body is its own content.
    pub fn is_empty(&self) -> bool {
        self.content.is_empty() && self.transfer.is_empty()
    }

    /// Whether decoding `body` may give more than `length` bytes. It decodes no more than that.
    pub fn expand_past(&self, length: usize, body: &Body) -> bool {
        let mut codings = self.content.iter().chain(&self.transfer);
        match (codings.next(), codings.next()) {
            (None, _) => false,
            (Some(only), None) => {
                matches!(undo(only, body, length), Ok(Some(start)) if start.truncated)
            }
            _ => true,
        }
    }

    /// How much of the body is worth reading.
    pub fn read_limit(&self) -> usize {
        if self.is_empty() { REPLY_READ } else { ENCODED_READ }
    }

    /// Fails if the body is corrupt. An unknown transfer coding drops it. An unknown content coding
    /// goes back into `headers`, since servers also put labels such as `utf-8` there.
    pub fn decode(self, mut body: Body, headers: &mut HeaderMap) -> io::Result<Body> {
        let Self { content, transfer } = self;
        if body.bytes.is_empty() {
            return Ok(body);
        }
        if content.len() + transfer.len() > MAX_CODINGS {
            return Ok(Body::dropped());
        }
        for coding in transfer.iter().rev() {
            let Some(decoded) = undo(coding, &body, ENCODED_READ)? else {
                return Ok(Body::dropped());
            };
            body = decoded;
        }
        for coding in content.iter().rev() {
            let Some(decoded) = undo(coding, &body, ENCODED_READ)? else {
                let name = coding.parse().unwrap_or(HeaderValue::from_static("unknown"));
                headers.insert(CONTENT_ENCODING, name);
                break;
            };
            body = decoded;
        }
        body.cut_to(REPLY_READ);
        Ok(body)
    }
}

/// The items of a header that holds a list, over all its lines.
pub fn list(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(name).into_iter();
    let items = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b','));
    items.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// The codings that a header lists, in lower case.
fn names(headers: &HeaderMap, header: HeaderName) -> Vec<String> {
    list(headers, header).map(|item| String::from_utf8_lossy(item).to_ascii_lowercase()).collect()
}

/// `None` for a coding that is not known.
fn undo(coding: &str, body: &Body, limit: usize) -> io::Result<Option<Body>> {
    let bytes = body.bytes.as_slice();
    let decoder: Box<dyn Read> = match coding {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(bytes)),
        "deflate" if has_zlib_header(bytes) => Box::new(ZlibDecoder::new(bytes)),
        // Some servers leave out the zlib wrapper that the standard asks for.
        "deflate" => Box::new(DeflateDecoder::new(bytes)),
        _ => return Ok(None),
    };
    let mut decoded = Body { bytes: Vec::new(), truncated: body.truncated };
    match decoder.take(limit as u64 + 1).read_to_end(&mut decoded.bytes) {
        Err(error) if !body.truncated => return Err(error),
        _ => decoded.cut_to(limit),
    }
    Ok(Some(decoded))
}

/// RFC 1950: the method is 8, and the first two bytes are a multiple of 31.
fn has_zlib_header(bytes: &[u8]) -> bool {
    bytes.first_chunk().is_some_and(|start: &[u8; 2]| {
        start[0] & 0x0f == 8 && u16::from_be_bytes(*start).is_multiple_of(31)
    })
}
