//! Replaces echoes inside valid JSON without breaking it.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr2;

use super::escapes::json_escape;

/// Some bytes to take out, and the text that takes their place. It needs no escaping in JSON.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Strike {
    pub range: Range<usize>,
    pub text: Cow<'static, str>,
}

/// Replaces each of `echoes`, and keeps the JSON valid.
/// Punctuation stays. Inside a string an escape goes whole, and a number that holds part of an
/// echo becomes a string.
pub(super) fn replace(json: &[u8], mut echoes: &[Strike]) -> Vec<u8> {
    let mut out = Vec::with_capacity(json.len());
    let (mut at, mut in_string) = (0, false);
    // The echo whose replacement was written last, so that it is written only once.
    let mut marked = None;
    while let Some(&byte) = json.get(at) {
        let rest = &json[at..];
        while echoes.first().is_some_and(|echo| echo.range.end <= at) {
            echoes = &echoes[1..];
        }
        let Some(next) = echoes.first() else { break };
        let plain = rest.get(..next.range.start.saturating_sub(at)).unwrap_or(rest);
        let is_syntax = byte == b'"' || (!in_string && is_punctuation(byte));
        let length = match byte {
            _ if is_syntax => 1,
            b'\\' => json_escape(rest).map_or(6, |(_, length)| length).min(rest.len()),
            _ if in_string => memchr2(b'"', b'\\', plain).unwrap_or(plain.len()).max(1),
            _ => rest.iter().position(|byte| is_punctuation(*byte)).unwrap_or(rest.len()),
        };
        let echo = Some(next).filter(|echo| !is_syntax && echo.range.start < at + length);
        match echo {
            None => out.extend_from_slice(&rest[..length]),
            Some(_) if echo == marked => {}
            Some(echo) if in_string => out.extend_from_slice(echo.text.as_bytes()),
            Some(echo) => {
                out.extend(["\"", &*echo.text, "\""].iter().flat_map(|text| text.bytes()))
            }
        }
        marked = echo;
        in_string ^= byte == b'"';
        at += length;
    }
    out.extend_from_slice(&json[at..]);
    out
}

fn is_punctuation(byte: u8) -> bool {
    b"{}[]:, \t\r\n".contains(&byte)
}
