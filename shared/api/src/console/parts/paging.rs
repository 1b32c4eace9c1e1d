//! Going through a list by the page.

use maud::{Markup, html};
use writ_engine::Result;

use super::text::number;
use crate::console::context::PageContext;
use crate::console::params::Params;

/// The rows on one page of a list.
pub const ROWS: usize = 25;
/// How many pages back an address remembers.
const MAX_TRAIL_LENGTH: usize = 40;
/// Stands in a trail for the page that has no cursor.
const START: &str = "-";

/// The links around a page of a list that the store reads forwards only. So the address carries the
/// cursors of the pages before it.
pub fn pager(context: &PageContext, next: Option<&str>) -> Markup {
    let query = &context.query;
    let at = |cursor: &str, trail: &[&str]| {
        let trail = trail[trail.len().saturating_sub(MAX_TRAIL_LENGTH)..].join(".");
        match cursor {
            START => query.rewound(),
            _ => query
                .with("cursor", Some(cursor))
                .with("back", Some(&*trail).filter(|it| !it.is_empty())),
        }
    };
    let mut trail: Vec<_> = query.get("back").into_iter().flat_map(|all| all.split('.')).collect();
    let previous = trail.split_last().map(|(cursor, earlier)| at(cursor, earlier));
    trail.push(query.get("cursor").unwrap_or(START));
    let first = query.get("cursor").map(|_| query.rewound());
    links(context, None, [first, previous, next.map(|cursor| at(cursor, &trail))])
}

/// One page of a list that is all in memory.
#[derive(Clone, Copy)]
pub struct Slice {
    start: usize,
    total: usize,
}

impl Slice {
    /// The page that the address names.
    pub fn of(context: &PageContext, total: usize) -> Result<Self> {
        Ok(Self { start: context.query.offset()?, total })
    }

    /// The same, or with no cursor the page that has the row at `place`.
    pub fn around(context: &PageContext, total: usize, place: usize) -> Result<Self> {
        match context.query.get("cursor") {
            Some(_) => Self::of(context, total),
            None => Ok(Self { start: place - place % ROWS, total }),
        }
    }

    pub fn rows<T>(self, all: &[T]) -> &[T] {
        &all[self.start.min(all.len())..self.end().min(all.len())]
    }

    pub fn pager(self, context: &PageContext) -> Markup {
        let Self { start, total } = self;
        let at = |start: usize| context.query.with("cursor", Some(&start.to_string()));
        let place = (total > ROWS && start < total).then(|| {
            format!("{} to {} of {}", number(start + 1), number(self.end()), number(total))
        });
        let previous = (start > 0 && start <= total).then(|| at(start.saturating_sub(ROWS)));
        links(
            context,
            place,
            [(start > 0).then(|| at(0)), previous, (self.end() < total).then(|| at(self.end()))],
        )
    }

    fn end(self) -> usize {
        self.total.min(self.start + ROWS)
    }
}

fn links(context: &PageContext, place: Option<String>, pages: [Option<Params>; 3]) -> Markup {
    let [first, previous, next] = pages.map(|page| page.map(|query| query.link(&context.path)));
    html! {
        nav.pager aria-label="Pages" {
            @if let Some(place) = place { span.hint { (place) } }
            @if let Some(page) = first { a.button href=(page) { "First page" } }
            @if let Some(page) = previous { a.button href=(page) rel="prev" { "Previous" } }
            @if let Some(page) = next { a.button href=(page) rel="next" { "Next page" } }
        }
    }
}
