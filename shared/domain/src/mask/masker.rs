//! Applying a mask to one call's input, replies and messages.
//!
//! A text goes through its paths, then detection, then the values that its paths held, and last the
//! masked values of the input. A caller chooses those, so they come last: it could otherwise learn a
//! masked value piece by piece, from where its own guesses were struck.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use data_encoding::BASE64;
use regex::bytes::Regex;
use serde::Serialize;
use serde_json::Value;

use super::detect::{Detector, detect};
use super::echoes::{EchoStarts, Echoes, MAX_PIECE_LENGTH};
use super::paths::{Covered, cover};
use super::rules::Mask;
use super::stand_in::HIDDEN;
use crate::adapter::{Detail, Fact};
use crate::finding::Finding;
use crate::invocation::Input;
use crate::json;
use crate::redact::escapes::Escapes;
use crate::redact::strike::{
    Find, MAX_LAYERS, Strike, is_json, locate, locate_under, strike_bytes, strike_text,
};
use crate::reply::Reply;

const ESCAPES: [Escapes; 4] = [Escapes::Json, Escapes::Percent, Escapes::Html, Escapes::Padding];

/// The boundary of a multipart body, which is a digest of the real input.
#[expect(clippy::expect_used, reason = "the pattern is fixed, and tested")]
static BOUNDARY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("writ-[A-Za-z0-9_-]{40}").expect("a valid pattern"));

/// A mask, with the values that it hides in one input.
pub struct Masker<'a> {
    mask: &'a Mask,
    detectors: Vec<Detector>,
    /// What the mask hides in the input, once that has been looked for.
    hidden: OnceLock<Hidden>,
    /// The input and how its hidden values start, if looking for them has been put off.
    deferred: Option<(&'a Input, &'a EchoStarts)>,
}

/// What a mask hides in one input.
struct Hidden {
    /// The input as JSON, masked but for its echoes, unless there is nothing in it to mask.
    input: Option<String>,
    echoes: Option<Echoes>,
}

impl<'a> Masker<'a> {
    /// Finds what `mask` hides in `input`.
    pub fn new(mask: &'a Mask, input: &impl Serialize) -> Self {
        let masker = Self::empty(mask);
        Self { hidden: masker.find_hidden(input).into(), ..masker }
    }

    /// The same masker as the one that gave `starts` for this mask and input. It reads the input
    /// again only if it meets a text that may repeat some of it.
    pub fn resume(mask: &'a Mask, input: &'a Input, starts: &'a EchoStarts) -> Self {
        Self { deferred: Some((input, starts)), ..Self::empty(mask) }
    }

    /// What [`Self::resume`] takes.
    pub fn starts(&self) -> EchoStarts {
        self.hidden().echoes.as_ref().map(Echoes::starts).unwrap_or_default()
    }

    fn empty(mask: &'a Mask) -> Self {
        let detectors = mask.detect.iter().copied().collect();
        Self { mask, detectors, hidden: OnceLock::new(), deferred: None }
    }

    fn hidden(&self) -> &Hidden {
        self.hidden.get_or_init(|| self.find_hidden(&self.deferred.map(|(input, _)| input)))
    }

    fn find_hidden(&self, input: &impl Serialize) -> Hidden {
        let whole = json::to_text(input);
        let Covered { text, mut values } = cover(&whole, &self.mask.input, "input")
            .unwrap_or_else(|| Covered { text: json::to_text(&HIDDEN), values: Vec::new() });
        let detected = self.detect(&text);
        let as_written = detected.iter().filter_map(|found| text.get(found.range.clone()));
        values.extend(as_written.map(str::to_owned));
        let input = Some(strike_text(text, &detected)).filter(|text| *text != whole);
        Hidden { input, echoes: self.echoes_of(&values) }
    }

    /// The masked input, or `None` if the mask hides nothing of it.
    pub fn input(&self) -> Option<Value> {
        let Hidden { input, echoes } = self.hidden();
        Some(parse(&strike_echoes(input.clone()?, echoes.as_ref())))
    }

    /// Masks free text, such as a message or a note.
    pub fn text(&self, text: &str) -> String {
        self.strike(text.to_owned(), None)
    }

    /// Masks JSON that came from a provider.
    pub fn output(&self, value: &Value) -> Value {
        let Some(Covered { text, values }) = cover_output(json::to_text(value), &self.mask.output)
        else {
            return HIDDEN.into();
        };
        parse(&self.strike(text, self.echoes_of(&values).as_ref()))
    }

    /// Whether some values that were picked out of a reply may hold a masked one. Any of them may be
    /// a copy of what a masked path held.
    pub fn may_hide_part_of(&self, picked: &Value) -> bool {
        let has_values = picked.as_object().is_some_and(|values| !values.is_empty());
        (has_values && !self.mask.output.is_empty()) || self.output(picked) != *picked
    }

    /// Masks a reply's body, headers and attachments.
    pub fn reply(&self, mut reply: Reply) -> Reply {
        let body = std::mem::take(&mut reply.body);
        let mut own = None;
        if reply.base64 {
            let bytes = BASE64.decode(body.as_bytes()).unwrap_or_default();
            // JSON with a byte that is no text cannot be searched by path.
            match self.mask.output.is_empty() || !json::opens(&bytes) {
                true => reply.body = BASE64.encode(&self.strike_binary(&bytes)),
                false => reply.truncated = true,
            }
        } else if let Some(Covered { text, values }) = cover_output(body, &self.mask.output) {
            own = self.echoes_of(&values);
            reply.body = self.strike(text, own.as_ref());
            if reply.truncated {
                drop_cut_value(&mut reply.body);
            }
        } else {
            reply.truncated = true;
        }
        let strike = |text: &mut String| *text = self.strike(std::mem::take(text), own.as_ref());
        reply.headers.values_mut().for_each(strike);
        for block in &mut reply.attachments {
            // A picture's or a file's bytes are no text, and any change would break their base64.
            for place in [
                "/text",
                "/uri",
                "/name",
                "/title",
                "/description",
                "/resource/text",
                "/resource/uri",
            ] {
                if let Some(Value::String(text)) = block.pointer_mut(place) {
                    if let Some(covered) = cover(text, &self.mask.output, "output") {
                        *text = covered.text;
                    }
                    strike(text);
                }
            }
        }
        reply
    }

    /// Masks a read-back's finding, which may quote the `replies` that it rests on, or the values that
    /// were `picked` out of the write's.
    pub fn finding(
        &self,
        finding: &mut Finding,
        replies: impl Iterator<Item = Reply>,
        picked: &Value,
    ) {
        let texts = finding.texts_mut();
        if texts.is_empty() {
            return;
        }
        let bodies = replies.map(|reply| reply.body).chain([json::to_text(picked)]);
        let covered = bodies.filter_map(|body| cover_output(body, &self.mask.output));
        let values: Vec<_> = covered.flat_map(|covered| covered.values).collect();
        let echoes = self.echoes_of(&values);
        for text in texts {
            *text = self.strike(std::mem::take(text), echoes.as_ref());
        }
    }

    /// Masks what an adapter found out for approvers.
    pub fn facts(&self, facts: &[Fact]) -> Vec<Fact> {
        let mut facts = facts.to_vec();
        for Fact { detail, .. } in &mut facts {
            let may_be_cut = detail.may_be_cut();

            let texts = match detail {
                Detail::Text { text } | Detail::Diff { diff: text, .. } => {
                    std::slice::from_mut(text)
                }
                Detail::Addresses { addresses } => addresses,
                Detail::Money { .. } => continue,
            };
            for text in texts {
                *text = self.text(text);
                if may_be_cut {
                    drop_cut_value(text);
                }
            }
        }
        facts
    }

    fn strike(&self, text: String, own: Option<&Echoes>) -> String {
        let text = match self.strike_boundaries(text.as_bytes()) {
            Some(struck) => String::from_utf8_lossy(&struck).into_owned(),
            None => text,
        };
        let text = strike_echoes(self.strike_detected(text), own);
        let has_echoes = match self.deferred {
            Some((_, starts)) => !starts.is_empty(),
            None => self.hidden().echoes.is_some(),
        };
        if !has_echoes {
            return text;
        }
        let found = search(&text, &|bytes| self.find_echoes(bytes, true));
        strike_text(text, &found)
    }

    /// The places of the input's hidden values in `bytes`.
    fn find_echoes(&self, bytes: &[u8], words: bool) -> Vec<Strike> {
        let unread = self.deferred.filter(|_| self.hidden.get().is_none());
        if unread.is_some_and(|(_, starts)| !starts.may_be_in(bytes)) {
            return Vec::new();
        }
        self.hidden().echoes.as_ref().map(|echoes| echoes.find(bytes, words)).unwrap_or_default()
    }

    /// `None` if there is nothing to strike.
    fn strike_boundaries(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let has_any = BOUNDARY.is_match(bytes) && self.hidden().input.is_some();
        has_any.then(|| BOUNDARY.replace_all(bytes, HIDDEN.as_bytes()).into_owned())
    }

    /// Random bytes often hold a short value or what looks like an address, so those are left alone.
    fn strike_binary(&self, bytes: &[u8]) -> Vec<u8> {
        let mut numbers = self.detectors.clone();
        numbers.retain(|kind| *kind != Detector::Email);
        let strike = |bytes: &[u8], find: Find| {
            strike_bytes(bytes, &locate(bytes, &[Escapes::Padding], 1, find))
        };
        let struck = self.strike_boundaries(bytes);
        let bytes = strike(struck.as_deref().unwrap_or(bytes), &|bytes| detect(&numbers, bytes));
        strike(&bytes, &|bytes| self.find_echoes(bytes, false))
    }

    fn detect(&self, text: &str) -> Vec<Strike> {
        match self.detectors.as_slice() {
            [] => Vec::new(),
            kinds => search(text, &|bytes| detect(kinds, bytes)),
        }
    }

    fn strike_detected(&self, text: String) -> String {
        let found = self.detect(&text);
        strike_text(text, &found)
    }

    fn echoes_of(&self, values: &[String]) -> Option<Echoes> {
        Echoes::of(values, |value| self.strike_detected(value.to_owned()))
    }
}

/// Masks a reply's paths. JSON that cannot be read whole gives `None`, since it must not pass unmasked.
fn cover_output(text: String, paths: &BTreeSet<String>) -> Option<Covered> {
    if paths.is_empty() || !json::opens(text.as_bytes()) {
        return Some(Covered { text, values: Vec::new() });
    }
    cover(&text, paths, "output")
}

/// Shortens a text whose cut may have gone through a value, the start of which nothing would recognise.
fn drop_cut_value(text: &mut String) {
    text.truncate(text.floor_char_boundary(text.len().saturating_sub(MAX_PIECE_LENGTH)));
}

fn strike_echoes(text: String, echoes: Option<&Echoes>) -> String {
    let Some(echoes) = echoes else { return text };
    let found = search(&text, &|bytes| echoes.find(bytes, true));
    strike_text(text, &found)
}

/// JSON is searched only once it is unescaped, or the `n` of `\n` would be taken for a word's start.
fn search(text: &str, find: Find) -> Vec<Strike> {
    match Escapes::Json.decode(text.as_bytes()).filter(|_| is_json(text)) {
        Some(decoded) => locate_under(&decoded, &ESCAPES, MAX_LAYERS - 1, find),
        None => locate(text.as_bytes(), &ESCAPES, MAX_LAYERS, find),
    }
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| HIDDEN.into())
}
