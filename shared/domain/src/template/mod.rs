//! Templates: text with placeholders, parsed once. Values are put into the parsed parts and never
//! scanned, so input is always data.

mod body;
mod file;
mod form;
mod headers;
mod multipart;
mod node;
mod placeholder;
mod render;
mod request;
pub(crate) mod rules;
mod url;

use serde_json::Value;

pub(crate) use self::body::BodyTemplate;
pub(crate) use self::file::FILE_SCHEMA;
pub(crate) use self::headers::HeaderTemplates;
use self::placeholder::TemplateError;
pub(crate) use self::placeholder::{Part, Source, Style, looks_like_credential, normalise, split};
pub(crate) use self::render::{Render, Values};
pub(crate) use self::request::RequestTemplate;
pub(crate) use self::url::UrlTemplate;
use crate::connection::ACCOUNT_HOST;
use crate::fault::Faults;
use crate::request::{Credential, Encoding};
use crate::schema;
use crate::secret_use::Placement;

/// Text for one place in a request. Its literal parts are already encoded for that place.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    parts: Vec<Part>,
    encoding: Encoding,
}

impl Template {
    /// The value that is all of this template, if there is one.
    fn sole_value(&self) -> Option<(&Source, Style)> {
        match self.parts.as_slice() {
            [Part::Value(source, style)] => Some((source, *style)),
            _ => None,
        }
    }

    fn as_literal(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }
}

/// A placeholder, and the field of the definition that holds it.
pub(crate) struct Mention {
    pub field: String,
    pub part: Part,
    pub placement: Placement,
}

/// Parses the templates of one definition. It goes on after a fault, and lists every placeholder
/// for the rules that span several fields.
#[derive(Default)]
pub(crate) struct Parser {
    pub faults: Faults,
    pub mentions: Vec<Mention>,
}

impl Parser {
    /// `whole_pair` says that the text is the whole value of a query or form pair.
    fn template(
        &mut self,
        field: &str,
        text: &str,
        encoding: Encoding,
        whole_pair: bool,
    ) -> Template {
        let mut parts = Vec::new();
        for part in split(text) {
            match part.and_then(|part| encode_literal(part, encoding)) {
                Ok(part) => parts.push(part),
                Err(error) => self.faults.add(field, error.to_string()),
            }
        }
        let placement = match encoding {
            Encoding::Host | Encoding::Segment | Encoding::Query => Placement::Url,
            Encoding::Header | Encoding::BasicUser | Encoding::BasicPassword => Placement::Header,
            Encoding::JsonString | Encoding::Form | Encoding::Part => Placement::Body,
        };
        for part in &parts {
            match part {
                Part::Text(_) => continue,
                Part::Value(_, Style::Segments) if encoding != Encoding::Segment => {
                    self.faults.add(field, "`:path` is only for the path of a URL");
                }
                Part::Value(_, Style::Repeated) if !(whole_pair && parts.len() == 1) => {
                    let message =
                        "`:repeat` is only for the whole value of a form field or query parameter";
                    self.faults.add(field, message);
                }
                Part::Value(_, Style::Deep) if !(whole_pair && parts.len() == 1) => {
                    let message =
                        "`:deep` is only for the whole value of a form field or query parameter";
                    self.faults.add(field, message);
                }
                Part::Value(_, Style::File)
                    if !(encoding == Encoding::Part && parts.len() == 1) =>
                {
                    let message = "`:file` is only for a whole body, or a whole part under the Content-Type multipart/form-data";
                    self.faults.add(field, message);
                }
                Part::Credential(Credential::AccountHost) => {
                    self.faults
                        .add(field, format!("{ACCOUNT_HOST} can only be a URL's whole host"));
                    continue;
                }
                Part::Credential(Credential::Connection(_)) if encoding != Encoding::Header => {
                    self.faults.add(field, "a connection's token goes only in a header");
                    continue;
                }
                Part::Value(_, Style::Joined(_) | Style::Json) | Part::Credential(_)
                    if encoding == Encoding::Host =>
                {
                    self.faults.add(field, "the host cannot hold a secret or a list");
                    continue;
                }
                _ => {}
            }
            self.mention(field, part.clone(), placement);
        }
        Template { parts, encoding }
    }

    /// Refuses each placeholder so far that the action's input schema rules out.
    pub fn check_inputs(&mut self, schema: Option<&Value>) {
        let Some(schema) = schema else { return };
        for mention in &self.mentions {
            if let Part::Value(Source::Input(path), _) = &mention.part
                && !schema::can_supply(schema, path.parts())
            {
                let message =
                    format!("inputSchema cannot supply input.{path}; add it to the properties");
                self.faults.add(&mention.field, message);
            }
        }
    }

    /// Records that `field` holds a placeholder.
    pub fn mention(&mut self, field: &str, part: Part, placement: Placement) {
        self.mentions.push(Mention { field: field.to_owned(), part, placement });
    }
}

fn encode_literal(part: Part, encoding: Encoding) -> Result<Part, TemplateError> {
    let Part::Text(text) = &part else { return Ok(part) };
    let mut encoded = String::new();
    match encoding {
        Encoding::Host => return Ok(part),
        Encoding::Segment | Encoding::Query => url::write_literal(text, &mut encoded),
        _ => encoding.write(text, &mut encoded)?,
    }
    Ok(Part::Text(encoded))
}
