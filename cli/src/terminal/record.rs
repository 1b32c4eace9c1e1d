//! Shows one item as labelled lines.

use serde_json::Value;
use writ_domain::json;

use super::member::Member;
use super::text::pretty;
use super::{DIM, PLAIN, Text};

const MAX_JSON_LINE_WIDTH: usize = 80;

/// One item, a member to a line; with no `members`, all of them. A value's further lines are
/// indented, so that none can pass for a member.
pub fn record(item: &Value, members: &[&str]) -> Text {
    let all = item.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    // A call's `effectId` only repeats its id.
    let all = all.filter(|name| *name != "effectId");
    let members = if members.is_empty() { all.collect() } else { members.to_vec() };
    let shown: Vec<_> = members
        .into_iter()
        .map(Member)
        .filter_map(|member| Some((member, member.label(), member.of(item)?)))
        .collect();
    let width = shown.iter().map(|(_, label, _)| label.len()).max().unwrap_or(0);
    let mut text = Text::default();
    let indent = " ".repeat(width + 2);
    for (member, label, value) in shown {
        let words = member.words(item).unwrap_or_else(|| as_json(value));
        let style = member.style(&words);
        for (index, line) in words.lines().enumerate() {
            // A style on each indent would cost a long reply a system call for every line.
            match index {
                0 => text.add(DIM, format!("{label:width$}  ")),
                _ => text.add(PLAIN, &indent),
            }
            .line(style, line);
        }
    }
    text
}

fn as_json(value: &Value) -> String {
    if json::fits(value, MAX_JSON_LINE_WIDTH) { value.to_string() } else { pretty(value) }
}
