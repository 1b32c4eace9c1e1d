//! Cuts a JSON reply down to the parts that an action selects.

use data_encoding::BASE64;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::check;
use crate::fault::Faults;
use crate::json;
use crate::path::{ANY, Path};
use crate::reply::Reply;
use crate::rule::list;

/// The rule for `select`.
pub(super) fn paths(value: Value) -> Result<Vec<String>, Faults> {
    list(1..=100, check::pattern)(value)
}

/// The selected part of a value. It stays as the provider wrote it, so no number is rounded.
#[derive(Serialize)]
#[serde(untagged)]
enum Picked<'a> {
    Whole(&'a RawValue),
    List(Vec<Picked<'a>>),
    Object(IndexMap<String, Picked<'a>>),
}

pub(super) fn apply(paths: &[Path], mut reply: Reply) -> Reply {
    // The paths describe a success. A rejection has another shape, and the caller needs all of it.
    if paths.is_empty() || !reply.is_success() {
        return reply;
    }
    reply.attachments.clear();
    let wanted: Vec<_> = paths.iter().map(Path::parts).collect();
    match reply.output() {
        Some(output) => {
            if let Some(picked) = pick(&output, &wanted) {
                reply.body = json::to_text(&picked);
            }
        }
        // JSON that cannot be read whole cannot be cut down, and must not pass uncut.
        None if opens_json(&reply) => {
            reply.body.clear();
            (reply.truncated, reply.base64) = (true, false);
        }
        None => {}
    }
    reply
}

/// Whether a reply begins as JSON. One with a byte that is not text is in base64.
fn opens_json(reply: &Reply) -> bool {
    match reply.base64 {
        true => BASE64.decode(reply.body.as_bytes()).is_ok_and(|bytes| json::opens(&bytes)),
        false => json::opens(reply.body.as_bytes()),
    }
}

fn pick<'a>(value: &'a RawValue, wanted: &[&[String]]) -> Option<Picked<'a>> {
    if wanted.iter().any(|parts| parts.is_empty()) {
        return Some(Picked::Whole(value));
    }
    let under = |name: &str, inner| {
        let steps = wanted.iter().filter_map(|parts| parts.split_first());
        let rests: Vec<_> =
            steps.filter(|(part, _)| *part == ANY || *part == name).map(|(_, rest)| rest).collect();
        if rests.is_empty() { None } else { pick(inner, &rests) }
    };
    match value.get().as_bytes().first()? {
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
            let items = items.into_iter().enumerate();
            Some(Picked::List(
                items.filter_map(|(at, item)| under(&at.to_string(), item)).collect(),
            ))
        }
        b'{' => {
            let members: IndexMap<String, &RawValue> = serde_json::from_str(value.get()).ok()?;
            let members =
                members.into_iter().filter_map(|(name, item)| Some((under(&name, item)?, name)));
            Some(Picked::Object(members.map(|(picked, name)| (name, picked)).collect()))
        }
        _ => None,
    }
}
