//! URL templates. The URL is cut into host, path and query pairs before any value is known.

use std::borrow::Cow;
use std::collections::HashSet;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use super::{Parser, Part, Render, Source, Style, Template, form, split};
use crate::address::split_port;
use crate::connection::{Target, after_host};
use crate::fault::join;
use crate::request::{Credential, Encoding, Slotted};
use crate::sizes;

const NEVER_IN_A_URL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}').add(b'\\');

/// A parsed URL template: origin, path and query pairs.
#[derive(Clone, Debug)]
pub(crate) struct UrlTemplate {
    origin: Origin,
    path: Template,
    query: Vec<Pair>,
}

#[derive(Clone, Debug)]
enum Origin {
    Fixed(Target),
    Templated(Template),
}

#[derive(Clone, Debug)]
struct Pair {
    name: Template,
    value: Option<Template>,
}

impl UrlTemplate {
    /// Parses `text`, and reports its faults to `parser` under `field`.
    pub fn parse(parser: &mut Parser, field: &str, text: &str) -> Option<Self> {
        let is_http =
            |scheme: &str| ["http", "https"].iter().any(|s| s.eq_ignore_ascii_case(scheme));
        let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| is_http(scheme))
        else {
            parser.template(field, text, Encoding::Segment, false);
            parser.faults.add(field, "must start with https:// or http://, then the host");
            return None;
        };
        if text.contains(char::is_control) || text.ends_with(' ') {
            parser.faults.add(field, "must not hold a line break or tab, or end with a space");
        }
        if text.contains('#') {
            parser
                .faults
                .add(field, "must not hold a fragment, which is never sent; write # as %23");
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let is_dot_segment =
            |segment| matches!(&*percent_decode_str(segment).decode_utf8_lossy(), "." | "..");
        if path.split('/').any(is_dot_segment) {
            parser.faults.add(field, "must not hold a `.` or `..` segment");
        }
        let (host, port) = split_port(authority);
        let origin = match split(host).as_slice() {
            [Ok(Part::Credential(Credential::AccountHost))] => {
                let scheme = if scheme.eq_ignore_ascii_case("http") { "http" } else { "https" };
                Some(Origin::Fixed(Target::AccountHost { scheme, port }))
            }
            _ => Origin::parse(parser, field, &format!("{scheme}://{authority}")),
        };
        let path = if path.is_empty() { "/" } else { path };
        let path = parser.template(field, path, Encoding::Segment, false);
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let query = pairs.map(|pair| Pair::parse(parser, field, pair)).collect();
        Some(Self { origin: origin?, path, query })
    }

    /// The scheme, host and port, unless a value chooses part of them.
    pub fn target(&self) -> Option<&Target> {
        match &self.origin {
            Origin::Fixed(target) => Some(target),
            Origin::Templated(_) => None,
        }
    }

    /// Fills in the URL. A query pair that is only an absent input is left out.
    pub fn render(&self, render: &mut Render) -> Slotted {
        self.origin.render(render);
        render.template(&self.path);
        let mut separator = "?";
        for pair in &self.query {
            match pair.nested() {
                Some(source) => self.render_nested(pair, source, render, &mut separator),
                None => pair.render(render, &mut separator),
            }
        }
        render.finish_part("the URL", sizes::RENDERED_URL)
    }

    /// Writes a `:deep` value with brackets. One with no name of its own gives a pair for each member.
    fn render_nested(
        &self,
        pair: &Pair,
        source: &Source,
        render: &mut Render,
        separator: &mut &str,
    ) {
        let Some(value) = render.values.get(source).filter(|value| !value.is_null()) else {
            return;
        };
        let name = pair.value.as_ref().and_then(|_| pair.literal_name());
        if name.is_none() {
            let Some(members) = value.as_object() else {
                return render.faults.add(
                    source.to_string(),
                    "is sent as query parameters, so it must be an object",
                );
            };
            // Servers read `[key]` and `key]` as `key`, and PHP reads `a.b` as `a_b`.
            let stem = |name: &str| {
                let first = name.split(['[', ']']).next().unwrap_or(name);
                first.trim().to_lowercase().replace(['.', ' '], "_")
            };
            let taken: HashSet<_> =
                self.query.iter().filter_map(Pair::literal_name).map(|its| stem(&its)).collect();
            let is_taken = |stem: String| stem.is_empty() || taken.contains(&stem);
            for name in members.keys().filter(|name| is_taken(stem(name))) {
                render.faults.add(
                    join(&source.to_string(), name),
                    "is a query parameter that the action sets itself",
                );
            }
        }
        let mut begin = |key: &str, render: &mut Render| {
            render.push(std::mem::replace(separator, "&"));
            render.push_encoded(key, Encoding::Query);
            render.push("=");
        };
        form::write_nested(name.as_deref(), &value, Encoding::Query, &mut begin, render);
    }
}

impl Origin {
    fn parse(parser: &mut Parser, field: &str, text: &str) -> Option<Self> {
        let template = parser.template(field, text, Encoding::Host, false);
        let mut sample = String::new();
        for part in &template.parts {
            sample.push_str(match part {
                Part::Text(text) => text,
                _ if sample.ends_with(':') => "1",
                _ => "a",
            });
        }
        let fault = match Url::parse(&sample) {
            _ if sample.contains('@') => {
                "must not hold a user name or password; send a secret in a header".to_owned()
            }
            _ if sample.contains('\\') => "must not hold a backslash in its host".to_owned(),
            Ok(url) if template.as_literal().is_some() => {
                return Some(Self::Fixed(Target::Literal(url)));
            }
            Ok(_) => return Some(Self::Templated(template)),
            Err(error) => format!("must have a valid host: {error}"),
        };
        parser.faults.add(field, fault);
        None
    }

    fn render(&self, render: &mut Render) {
        match self {
            Self::Fixed(Target::Literal(url)) => render.push(url.as_str().trim_end_matches('/')),
            Self::Fixed(Target::AccountHost { scheme, port }) => {
                render.push(&format!("{scheme}://"));
                // It was checked against the integration's template, and may have a port.
                render.out.push_slot(Credential::AccountHost, Encoding::Header);
                render.push(&after_host(*port));
            }
            Self::Templated(template) => {
                render.template(template);
                if render.faults.is_empty()
                    && let Err(error) = Url::parse(&render.out.text)
                {
                    for part in &template.parts {
                        if let Part::Value(source, _) = part {
                            let message = format!("must make a valid host: {error}");
                            render.faults.add(source.to_string(), message);
                        }
                    }
                }
            }
        }
    }
}

impl Pair {
    fn parse(parser: &mut Parser, field: &str, text: &str) -> Self {
        let (name, value) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
        let is_map =
            value.is_none() && matches!(split(name).as_slice(), [Ok(Part::Value(_, Style::Deep))]);
        let pair = Self {
            name: parser.template(field, name, Encoding::Query, is_map),
            value: value.map(|value| parser.template(field, value, Encoding::Query, true)),
        };
        if !is_map && pair.nested().is_some() && pair.literal_name().is_none() {
            parser.faults.add(field, "the name of a `:deep` value cannot hold a placeholder");
        }
        pair
    }

    /// The source of its value, if that is `:deep`.
    fn nested(&self) -> Option<&Source> {
        let (source, style) = self.value.as_ref().unwrap_or(&self.name).sole_value()?;
        (style == Style::Deep).then_some(source)
    }

    /// Its name, decoded, unless a placeholder is in it.
    fn literal_name(&self) -> Option<Cow<'_, str>> {
        Some(percent_decode_str(self.name.as_literal()?).decode_utf8_lossy())
    }

    fn render(&self, render: &mut Render, separator: &mut &str) {
        let mut begin = |render: &mut Render| {
            render.push(std::mem::replace(separator, "&"));
            render.template(&self.name);
            render.push(if self.value.is_some() { "=" } else { "" });
        };
        // Only input is optional: a read-back that lost its filter could match another record.
        let Some((source @ Source::Input(_), style)) =
            self.value.as_ref().and_then(Template::sole_value)
        else {
            begin(render);
            return self.value.iter().for_each(|value| render.template(value));
        };
        let Some(value) = render.values.get(source) else { return };
        let items = match &*value {
            Value::Null => return,
            Value::String(text) if text.is_empty() => return,
            one if style == Style::Json => std::slice::from_ref(one),
            Value::Array(items) if items.is_empty() || !matches!(style, Style::Joined(_)) => items,
            one => std::slice::from_ref(one),
        };
        for item in items {
            if render.is_full() {
                break;
            }
            begin(render);
            render.value(source, item, style, Encoding::Query);
        }
    }
}

/// Encodes a URL's literal text. Its escapes stay, but not a stray `%`, which a value could
/// complete.
pub(super) fn write_literal(text: &str, out: &mut String) {
    for (index, piece) in text.split('%').enumerate() {
        if index > 0 {
            let digits = piece.as_bytes().first_chunk::<2>();
            let is_escape = digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
            out.push_str(if is_escape { "%" } else { "%25" });
        }
        out.extend(utf8_percent_encode(piece, NEVER_IN_A_URL));
    }
}
