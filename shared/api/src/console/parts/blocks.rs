//! Headings, cards, notices and empty states.

use maud::{Markup, Render, html};
use writ_domain::access::{Role, Scope};

use super::badge::Tone;
use super::icon::Icon;

use crate::console::params::Params;

pub fn heading(title: impl Render, about: impl Render, beside: Markup) -> Markup {
    html! { header.heading { div { h1 { (title) } p.quiet { (about) } } (beside) } }
}

pub fn card(title: &str, beside: impl Render, body: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } span.quiet { (beside) } } (body) } }
}

/// One row of a `dl.facts`.
pub fn fact(name: impl Render, value: impl Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub fn notice(tone: Tone, message: Markup) -> Markup {
    let icon = match tone {
        Tone::Good | Tone::Fair => Icon::Check,
        Tone::Warn | Tone::Bad => Icon::Alert,
        Tone::Barred | Tone::Stopped => Icon::Stop,
        Tone::Waiting | Tone::Plain => Icon::Info,
    };
    html! { .notice.(tone) { (icon) p { (message) } } }
}

pub fn empty(icon: Icon, title: &str, help: impl Render) -> Markup {
    html! { .empty { (icon) strong { (title) } div { (help) } } }
}

/// Stands in for a page of a list that has no rows. `none` is shown only if the whole list is empty.
pub fn no_rows(query: &Params, next: Option<&str>, none: Markup) -> Markup {
    match (query.get("cursor"), next) {
        (_, Some(_)) => empty(Icon::Search, "None so far", "Older ones have yet to be searched."),
        (Some(_), None) => {
            empty(Icon::Back, "No more on this page", "The list starts on the first page.")
        }
        (None, None) => none,
    }
}

/// Stands in for the rows of a search that found nothing.
pub fn no_match(noun: &str, all: &str) -> Markup {
    empty(Icon::Search, &format!("No {noun} matches"), html! { a href=(all) { "Show them all" } })
}

/// Stands where something would be that the reader may not see.
pub fn needs(scope: Scope) -> Markup {
    let help = html! {
        "You need the scope " code { (scope.0) } ". Roles that hold it: " (Role::holding(scope.0)) "."
    };
    empty(Icon::Lock, "You cannot see this", help)
}

/// A form that a button with this `popovertarget` opens.
pub fn dialog(id: &str, name: &str, form: Markup) -> Markup {
    html! { .card id=(id) popover role="dialog" aria-modal="true" aria-label=(name) { (form) } }
}

/// The button that closes a [`dialog`].
pub fn cancel(dialog: &str) -> Markup {
    html! { button type="button" popovertarget=(dialog) popovertargetaction="hide" { "Cancel" } }
}
