//! Puts values into parsed templates.

use std::borrow::Cow;

use serde_json::Value;

use super::{Part, Source, Style, Template};
use crate::fault::Faults;
use crate::id::InvocationId;
use crate::request::{Encoding, EncodingError, Slotted};
use crate::{json, sizes};

/// What placeholders stand for in one call.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub input: &'a Value,
    pub response: &'a Value,
    pub id: InvocationId,
}

impl<'a> Values<'a> {
    /// The value of a placeholder, unless it is absent.
    pub fn get(&self, source: &Source) -> Option<Cow<'a, Value>> {
        match source {
            Source::Input(path) => path.get(self.input).map(Cow::Borrowed),
            Source::Response(path) => path.get(self.response).map(Cow::Borrowed),
            Source::InvocationId => Some(Cow::Owned(self.id.to_string().into())),
        }
    }
}

/// Writes the parts of one request, one after another, and gathers what is wrong with the values.
pub(crate) struct Render<'a> {
    pub(super) values: Values<'a>,
    pub(super) out: Slotted,
    pub faults: Faults,
}

impl<'a> Render<'a> {
    /// Starts an empty request.
    pub fn new(values: Values<'a>) -> Self {
        Self { values, out: Slotted::default(), faults: Faults::default() }
    }

    /// Appends text that is already encoded.
    pub(super) fn push(&mut self, encoded: &str) {
        self.out.text.push_str(encoded);
    }

    /// Appends any text in an encoding that refuses none.
    pub(super) fn push_encoded(&mut self, text: &str, encoding: Encoding) {
        let written = encoding.write(text, &mut self.out.text);
        debug_assert!(written.is_ok(), "{encoding:?} refuses some text");
    }

    /// Whether the output is past every limit. A template can repeat a value, so writing stops
    /// here.
    pub(super) fn is_full(&self) -> bool {
        self.out.text.len() > sizes::REQUEST
    }

    /// Ends one part of the request.
    pub(super) fn finish_part(&mut self, what: &str, limit: usize) -> Slotted {
        if self.out.text.len() > limit {
            let limit = sizes::name(limit);
            self.faults.add("input", format!("makes {what} longer than the maximum of {limit}"));
        }
        std::mem::take(&mut self.out)
    }

    /// Appends `template` with its values filled in.
    pub(super) fn template(&mut self, template: &Template) {
        for part in &template.parts {
            match part {
                Part::Text(text) => self.push(text),
                Part::Credential(credential) => {
                    self.out.push_slot(credential.clone(), template.encoding);
                }
                Part::Value(source, style) => match self.values.get(source) {
                    Some(value) => self.value(source, &value, *style, template.encoding),
                    None => self.faults.add(source.to_string(), "is required to build the request"),
                },
            }
        }
    }

    /// Writes `value` as text.
    pub(super) fn value(
        &mut self,
        source: &Source,
        value: &Value,
        style: Style,
        encoding: Encoding,
    ) {
        if !self.is_full()
            && let Err(reason) = write(value, style, encoding, &mut self.out.text)
        {
            self.faults.add(source.to_string(), reason.to_string());
        }
    }
}

/// Why a value cannot be written as text in its place.
#[derive(Debug, thiserror::Error)]
enum ValueError {
    #[error("is sent as text, so it must be a string, number or boolean, not {kind}")]
    NotScalar { kind: &'static str },
    #[error(transparent)]
    Encoding(#[from] EncodingError),
}

fn write(
    value: &Value,
    style: Style,
    encoding: Encoding,
    out: &mut String,
) -> Result<(), ValueError> {
    match (style, value) {
        (Style::Joined(_), Value::Array(items)) if items.is_empty() => Ok(encoding.write("", out)?),
        (Style::Joined(separator), Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                match separator {
                    _ if index == 0 => {}
                    // A bare comma parts the items; one inside an item is encoded.
                    "," => out.push(','),
                    _ => encoding.write(separator, out)?,
                }
                encoding.write(&as_text(item)?, out)?;
            }
            Ok(())
        }
        (Style::Json, _) => Ok(encoding.write(&json::to_text(value), out)?),
        (Style::Segments, _) => {
            for (index, segment) in as_text(value)?.split('/').enumerate() {
                if index > 0 {
                    out.push('/');
                }
                encoding.write(segment, out)?;
            }
            Ok(())
        }
        _ => Ok(encoding.write(&as_text(value)?, out)?),
    }
}

fn as_text(value: &Value) -> Result<Cow<'_, str>, ValueError> {
    json::scalar_text(value).ok_or(ValueError::NotScalar {
        kind: match value {
            Value::Array(_) => "a list",
            Value::Object(_) => "an object",
            _ => "null",
        },
    })
}
