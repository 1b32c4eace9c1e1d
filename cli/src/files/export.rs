//! `writ export` and `writ example`: commands that print a file.

use miette::{IntoDiagnostic, Result};
use serde_json::{Map, Value};
use writ_domain::document::{self, Ambiguous};

use super::live::Live;
use super::thing::{Kind, Thing};
use super::{variables, yaml};
use crate::client::Client;
use crate::terminal::{Terminal, Text, note};

/// A file that holds `things`, which are in the order of their kinds.
pub fn file(things: &[&Thing]) -> Value {
    let sections = things.chunk_by(|one, other| one.kind() == other.kind()).map(|alike| {
        let items = alike.iter().map(|thing| Value::from(thing.written())).collect();
        (alike[0].kind().facts().section.to_owned(), items)
    });
    let mut file = sections.collect::<Map<_, _>>().into();
    variables::escape(&mut file);
    file
}

pub async fn run(terminal: &Terminal) -> Result<()> {
    let live = Live::read(&Client::from_env()?, |kind| kind != Kind::Integration).await?;
    let scope = Kind::Integration.facts().read;
    if !live.identity.holds(scope) {
        note(format!("warning: integrations are left out, as this key lacks {}", scope.0));
    }
    let present = live.stored.iter().filter(|stored| !stored.archived);
    let mut things: Vec<_> = present.map(|stored| &stored.thing).collect();
    things.sort_by_key(|thing| thing.key());
    let file = file(&things);
    terminal.print(&if terminal.json {
        Text::json(&file)
    } else {
        Text::lines(&yaml::write(&file)?)
    })
}

pub fn example(text: &str, terminal: &Terminal) -> Result<()> {
    let file = document::read(text.as_bytes(), Ambiguous::Refuse).into_diagnostic()?;
    terminal.show(&file, || Text::lines(text))
}
