//! The direct route at which an action is called.

use std::collections::HashMap;
use std::fmt;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::fault::Faults;
use crate::id::ActionId;
use crate::method::Method;
use crate::path;
use crate::rule::{refuse, text};

/// A method and a path with `{param}` segments. Of the routes that match one path, the most literal
/// sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Route {
    pub method: Method,
    segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Segment {
    Literal(String),
    Param(String),
}

impl Route {
    pub(super) fn new(method: Method, uri: &str) -> Self {
        let segment =
            |text: &str| match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some(name) => Segment::Param(name.to_owned()),
                None => Segment::Literal(text.to_owned()),
            };
        Self { method, segments: uri.split('/').skip(1).map(segment).collect() }
    }

    /// The names of the `{param}` segments.
    pub fn params(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Param(name) => Some(name.as_str()),
            Segment::Literal(_) => None,
        })
    }

    /// The decoded params, if `path` (whole, and percent-encoded as it arrived) is this route's.
    pub fn matches(&self, path: &str) -> Option<Vec<(String, String)>> {
        let mut given = path.strip_prefix('/')?.split('/');
        let mut params = Vec::new();
        for segment in &self.segments {
            let text = percent_decode_str(given.next()?).decode_utf8().ok()?;
            match segment {
                Segment::Literal(literal) if *literal == text => {}
                Segment::Param(name) if !text.is_empty() => {
                    params.push((name.clone(), text.into_owned()))
                }
                _ => return None,
            }
        }
        given.next().is_none().then_some(params)
    }
}

/// `METHOD /uri` with every param as `{}`: two routes clash exactly when this text is equal.
impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.method)?;
        self.segments.iter().try_for_each(|segment| match segment {
            Segment::Literal(text) => write!(f, "/{text}"),
            Segment::Param(_) => f.write_str("/{}"),
        })
    }
}

/// Routes in a tree of their segments, so that finding one takes no longer among thousands.
#[derive(Default)]
pub struct RouteTable {
    literals: HashMap<String, Self>,
    param: Option<Box<Self>>,
    ends: Vec<(Method, ActionId)>,
}

impl RouteTable {
    /// Adds an action's route.
    pub fn insert(&mut self, route: Route, action: ActionId) {
        let end = route.segments.into_iter().fold(self, |node, segment| match segment {
            Segment::Literal(text) => node.literals.entry(text).or_default(),
            Segment::Param(_) => node.param.get_or_insert_default(),
        });
        end.ends.push((route.method, action));
    }

    /// The action whose route is the most literal of those that match `path`.
    pub fn find(&self, method: Method, path: &str) -> Option<ActionId> {
        let Some(path) = path.strip_prefix('/') else {
            return self.ends.iter().find(|(own, _)| *own == method).map(|(_, action)| *action);
        };
        let (segment, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        let text = percent_decode_str(segment).decode_utf8().ok()?;
        let param = self.param.as_deref().filter(|_| !text.is_empty());
        self.literals.get(&*text).into_iter().chain(param).find_map(|node| node.find(method, rest))
    }
}

pub(super) fn prefix(vendor: &str) -> String {
    format!("/api/v1/x/{vendor}/")
}

/// The rule for `metadata.uri`.
pub(super) fn uri(value: Value) -> Result<String, Faults> {
    let uri = text(1..=512)(value)?;
    let route = Route::new(Method::Get, &uri);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:@".contains(c);
    for segment in &route.segments {
        let fault = match segment {
            Segment::Literal(text) if matches!(text.as_str(), "" | "." | "..") => {
                "must not have an empty, `.` or `..` segment"
            }
            Segment::Literal(text) if text.chars().all(is_plain) => continue,
            Segment::Param(name) if route.params().filter(|other| other == name).count() > 1 => {
                "must not name the same {param} twice"
            }
            Segment::Param(name) if path::is_name(name) => continue,
            _ => "each segment must be one {param}, or letters, digits and `-._~:@`",
        };
        return Err(refuse(fault));
    }
    Ok(uri)
}
