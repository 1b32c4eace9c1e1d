//! Text that others wrote. It is escaped, kept from reordering its neighbours, and has its hidden
//! characters written out.

use maud::{Markup, PreEscaped, Render, html};
use serde_json::Value;
use writ_domain::impact::{Impact, grouped};
use writ_domain::visible::replace_hidden;

/// A name or a message, in which a line break counts as hidden.
pub fn line(text: &str) -> Markup {
    html! { bdi { (marked(text, &[])) } }
}

pub fn prose(text: &str) -> Markup {
    html! { bdi.prose { (marked(text, &['\n', '\t'])) } }
}

/// A line that is cut after `most` characters.
pub fn brief(text: &str, most: usize) -> Markup {
    match text.char_indices().nth(most) {
        Some((end, _)) => html! { (line(&text[..end])) span.quiet { "…" } },
        None => line(text),
    }
}

pub(super) fn marked(text: &str, kept: &[char]) -> Markup {
    let show = |hidden: char| match kept.contains(&hidden) {
        true => hidden.to_string(),
        false => format!("<mark>U+{:04X}</mark>", u32::from(hidden)),
    };
    PreEscaped(replace_hidden(&text.render().into_string(), show).into_owned())
}

pub fn number(number: usize) -> String {
    grouped(number as u64)
}

pub fn impacts(parts: &[Impact]) -> String {
    parts.iter().map(Impact::to_string).collect::<Vec<_>>().join(", ")
}

/// A string without its quotes, and anything else as JSON.
pub fn unquoted(value: &Value) -> String {
    value.as_str().filter(|text| !text.is_empty()).map_or_else(|| value.to_string(), str::to_owned)
}
