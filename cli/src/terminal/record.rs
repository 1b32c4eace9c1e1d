use serde_json::Value;

use super::values::Member;
use super::{DIM, Text};

const LONGEST_JSON_LINE: usize = 80;

/// One item, a member to a line; with no `members`, all of them. A value's further lines are
/// indented, so that none can pass for a member.
pub fn record(item: &Value, members: &[&str]) -> Text {
    let all = item.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let members = if members.is_empty() { all.collect() } else { members.to_vec() };
    let shown: Vec<_> = members
        .into_iter()
        .map(Member)
        .filter_map(|member| Some((member, member.label(), member.of(item)?)))
        .collect();
    let width = shown.iter().map(|(_, label, _)| label.len()).max().unwrap_or(0);
    let mut text = Text::default();
    for (member, mut label, value) in shown {
        let words = member.words(item).unwrap_or_else(|| match value.to_string() {
            line if line.len() <= LONGEST_JSON_LINE => line,
            _ => format!("{value:#}"),
        });
        for line in words.lines() {
            let label = std::mem::take(&mut label);
            text.add(DIM, format!("{label:width$}  ")).line(member.style(&words), line);
        }
    }
    text
}
