//! Turns path, query and header parameters into inputs and templates.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::convert::{MAX_DESCRIPTION_LENGTH, SchemaConverter, shorten};
use super::error::SkipReason;
use super::inputs::{Inputs, UNASKED_BRACKETS, encode, placeholder};
use super::media;
use super::parameter::Parameter;
use super::path_template::{fill_path, params, spans_segments};
use super::shape::{Shape, Types};
use super::tree::scalar_text;
use crate::path;

/// Each parameter is looked for in the whole path.
const MAX_PATH_LENGTH: usize = 2048;
const SET_BY_WRIT: [&str; 5] =
    ["host", "content-length", "transfer-encoding", "connection", "accept-encoding"];
const LEFT_OUT: &str = "optional, and left out as a kind of parameter that cannot be sent";
/// The ways in which documents say that a path parameter's slashes are not to be encoded.
const KEEPS_SLASHES: [&str; 3] = ["allowReserved", "x-multi-segment", "x-ms-skip-url-encoding"];

/// The parts of a request that its parameters make.
#[derive(Default)]
pub(super) struct Parameters<'a> {
    pub in_path: HashMap<&'a str, PathInput>,
    pub query: Vec<String>,
    pub headers: IndexMap<String, String>,
}

/// A path parameter, as an input.
pub(super) struct PathInput {
    pub input: String,
    pub template: String,
    pub types: Types,
}

impl<'a> Parameters<'a> {
    /// Adds an input and a template for each parameter that can be sent.
    pub fn read(
        converter: &SchemaConverter<'a>,
        path: &'a str,
        declared: &[Parameter<'a>],
        inputs: &mut Inputs,
    ) -> Result<Self, SkipReason> {
        if path.len() > MAX_PATH_LENGTH {
            return Err(SkipReason::LongPath(MAX_PATH_LENGTH));
        }
        let mut found = Self::default();
        let shape =
            |parameter: &Parameter<'a>| shape_of(converter, parameter, declared.len().max(8));
        let mut others: IndexMap<_, _> =
            declared.iter().map(|its| ((its.place, its.name), Some(*its))).collect();
        for name in params(path) {
            if !found.in_path.contains_key(name) {
                // A path may end in a query of its own, such as `?page={page}`.
                let is_in_query = path
                    .split_once('?')
                    .is_some_and(|(before, _)| params(before).all(|its| its != name));
                let places = ["path"].into_iter().chain(is_in_query.then_some("query"));
                let parameter =
                    places.into_iter().find_map(|place| others.get_mut(&(place, name))?.take());
                let parameter = parameter.unwrap_or(Parameter::undeclared(name));
                found.add_to_path(path, &parameter, shape(&parameter)?, inputs)?;
            }
        }
        for parameter in others.into_values().flatten() {
            let Parameter { name, place, is_required, .. } = parameter;
            let added = match place {
                "path"
                    if path.split('/').any(|segment| segment.strip_prefix(':') == Some(name)) =>
                {
                    return Err(SkipReason::PathParameterWithoutBraces(name.to_owned()));
                }
                "path" => {
                    inputs.losses.add("left out, since the path has no place for it", name);
                    true
                }
                "query" => found.add_to_query(&parameter, shape(&parameter)?, inputs),
                "header" => found.add_header(&parameter, shape(&parameter)?, inputs),
                _ => false,
            };
            if !added && is_required {
                return Err(SkipReason::UnsupportedParameter {
                    place: place.into(),
                    name: name.into(),
                });
            } else if !added {
                inputs.losses.add(LEFT_OUT, &format!("{name} in the {place}"));
            }
        }
        Ok(found)
    }

    fn add_to_path(
        &mut self,
        path: &str,
        parameter: &Parameter<'a>,
        mut shape: Shape,
        inputs: &mut Inputs,
    ) -> Result<(), SkipReason> {
        let Parameter { name, serialization, fields, .. } = *parameter;
        let refusal = || SkipReason::UnsupportedPathParameter(name.to_owned());
        let mut style = text_style(parameter, &mut shape).ok_or_else(refusal)?;
        let prefix = match serialization.style {
            Some("label" | "matrix")
                if !style.is_empty() && serialization.explode == Some(true) =>
            {
                return Err(refusal());
            }
            Some("label") => ".".to_owned(),
            Some("matrix") => format!(";{}=", encode(name)),
            _ => String::new(),
        };
        let keeps_slashes = KEEPS_SLASHES.iter().any(|flag| fields[flag] == true);
        if style.is_empty()
            && parameter.place == "path"
            && (keeps_slashes || spans_segments(path, name))
        {
            style = ":path";
        }
        let types = shape.types;
        let input = inputs.add(name, "path", shape, true);
        let template = prefix + &placeholder(&input, style);
        self.in_path.insert(name, PathInput { input, template, types });
        Ok(())
    }

    fn add_header(&mut self, parameter: &Parameter, mut shape: Shape, inputs: &mut Inputs) -> bool {
        let (name, lower) = (parameter.name, parameter.name.to_lowercase());
        let is_a_choice = shape.options.as_ref().is_some_and(|options| options.len() > 1);
        if SET_BY_WRIT.contains(&lower.as_str()) {
            return true;
        }
        if lower == "content-type" || (lower == "accept" && !is_a_choice) {
            let example = [parameter.fields, parameter.schema].map(|its| &its["example"]);
            let example = example.into_iter().filter(|_| parameter.is_required);
            let value = shape.implied_value().into_iter().chain(example).find_map(scalar_text);
            let value = value.filter(|value| media::is_sendable(value));
            self.headers.extend(value.map(|value| (name.to_owned(), value)));
            return true;
        }
        let Some(style) = text_style(parameter, &mut shape) else { return false };
        // A version that is pinned keeps replies in the form that the document describes.
        let has_default = (parameter.is_required || shape.stated_default.is_some())
            && shape.apply_implied_value();
        let input = inputs.add(name, "header", shape, parameter.is_required && !has_default);
        self.headers.insert(name.to_owned(), placeholder(&input, style));
        true
    }

    fn add_to_query(
        &mut self,
        parameter: &Parameter,
        mut shape: Shape,
        inputs: &mut Inputs,
    ) -> bool {
        let Parameter { name, serialization, is_required, .. } = *parameter;
        let is_deep = serialization.is_deep();
        let is_nested = shape.is_object() || shape.has_nested_items();
        let (key, style) = if serialization.media.is_some() {
            (name.to_owned(), text_style(parameter, &mut shape))
        } else if shape.is_object() && !is_deep {
            return serialization.list_style() == Some(":repeat")
                && self.add_members(parameter, shape, inputs);
        } else if is_nested || (is_deep && shape.types.intersects(Types::OBJECT)) {
            shape.losses.extend((!is_deep).then_some(UNASKED_BRACKETS));
            (name.trim_end_matches("[]").to_owned(), Some(":deep"))
        } else {
            match text_style(parameter, &mut shape) {
                Some("") => (name.to_owned(), Some("")),
                _ if is_deep => (format!("{}[]", name.trim_end_matches("[]")), Some("")),
                // A list repeats its pair unless it is told otherwise.
                _ => (
                    name.to_owned(),
                    serialization.list_style().map(|its| its.trim_start_matches(":repeat")),
                ),
            }
        };
        let Some(style) = style else { return false };
        let has_default = is_required && shape.apply_implied_value();
        let input = inputs.add(name, "query", shape, is_required && !has_default);
        self.query.push(format!("{}={}", encode(&key), placeholder(&input, style)));
        true
    }

    /// An object whose members are pairs of the query in their own right.
    fn add_members(
        &mut self,
        parameter: &Parameter,
        mut shape: Shape,
        inputs: &mut Inputs,
    ) -> bool {
        let is_plain = |(name, inner): (&String, &Shape)| {
            path::is_name(name) && !inner.is_object() && !inner.has_nested_items()
        };
        let is_open = shape.additional.as_ref().is_some_and(|others| others.types != Types::NONE);
        shape.types = Types::OBJECT;
        if is_open || shape.properties.is_empty() || !shape.properties.iter().all(is_plain) {
            shape.losses.insert("a map, through which the caller can add any query parameter");
            let input = inputs.add(parameter.name, "query", shape, parameter.is_required);
            self.query.push(placeholder(&input, ":deep"));
            return true;
        }
        let kept = shape.take_properties().into_iter();
        shape.properties = kept.map(|(member, inner, _)| (member, inner)).collect();
        shape.required.retain(|member| shape.properties.contains_key(member));
        shape.additional = Some(Box::new(Shape { types: Types::NONE, ..Shape::default() }));
        let members: Vec<_> = shape.properties.keys().cloned().collect();
        let input = inputs.add(parameter.name, "query", shape, parameter.is_required);
        let pair = |member: &String| {
            format!("{}={}", encode(member), placeholder(&format!("{input}.{member}"), ""))
        };
        self.query.extend(members.iter().map(pair));
        true
    }

    /// Sets a header, in place of any other spelling of its name.
    pub fn set_header(&mut self, name: &str, value: String) {
        self.remove_header(name);
        self.headers.insert(name.to_owned(), value);
    }

    /// Takes a header out, however its name is spelt.
    pub fn remove_header(&mut self, name: &str) -> Option<String> {
        let at = self.headers.keys().position(|other| other.eq_ignore_ascii_case(name))?;
        self.headers.shift_remove_index(at).map(|(_, value)| value)
    }

    /// The URL template of `path` under `base`, with its query.
    pub fn url(&self, base: &str, path: &str) -> String {
        let url = fill_path(base, path, |name| Some(self.in_path.get(name)?.template.clone()));
        match self.query.join("&") {
            query if query.is_empty() => url,
            query if url.contains('?') => format!("{url}&{query}"),
            query => format!("{url}?{query}"),
        }
    }
}

/// The shape of a parameter's value, within `1 / shares` of the operation's bytes.
pub(super) fn shape_of<'a>(
    converter: &SchemaConverter<'a>,
    parameter: &Parameter<'a>,
    shares: usize,
) -> Result<Shape, SkipReason> {
    let mut shape = match parameter.serialization.media {
        // Such a value travels as a document of its own, which the caller writes out.
        Some(media) if !media::is_json(media) => Shape::text_in(media),
        _ => converter.shape(parameter.schema, shares).resolved()?,
    };
    shape.description =
        shorten(&parameter.fields["description"], MAX_DESCRIPTION_LENGTH).or(shape.description);
    Ok(shape)
}

/// Narrows `shape` to what can be written as one text, and gives the placeholder's style for that.
fn text_style(parameter: &Parameter, shape: &mut Shape) -> Option<&'static str> {
    // Documents that give JSON the type `string` mean the text of it.
    if parameter.serialization.media.is_some_and(media::is_json) && !shape.is_scalar() {
        return Some(":json");
    }
    if shape.types == Types::ANY && !shape.is_object() {
        shape.types = if shape.items.is_some() { Types::ARRAY } else { Types::SCALAR };
    }
    let nested = if shape.has_nested_items() { Types::ARRAY } else { Types::NONE };
    let types = shape.types.without(Types::OBJECT | nested);
    if shape.is_object() || types.without(Types::NULL) == Types::NONE {
        return None;
    }
    if std::mem::replace(&mut shape.types, types) != types {
        shape.losses.insert("only the forms that can be written as text are accepted");
    }
    if types.intersects(Types::ARRAY) { parameter.serialization.joined_style() } else { Some("") }
}
