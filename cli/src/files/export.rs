//! `writ export`.

use miette::Result;
use serde_json::{Map, Value};

use super::item::{Item, Kind};
use super::live::Live;
use super::{variables, yaml};
use crate::client::Client;
use crate::terminal::{Terminal, Text, note};

/// A file that holds `items`, which are in the order of their kinds.
pub fn file(items: &[&Item]) -> Value {
    let sections = items.chunk_by(|one, other| one.kind() == other.kind()).map(|alike| {
        let written = alike.iter().map(|item| Value::from(item.written())).collect();
        (alike[0].kind().facts().section.to_owned(), written)
    });
    let mut file = sections.collect::<Map<_, _>>().into();
    variables::escape(&mut file);
    file
}

pub async fn run(terminal: &Terminal) -> Result<()> {
    let live = Live::read(&Client::from_env()?, |kind| kind != Kind::Integration).await?;
    let scope = Kind::Integration.facts().read;
    if !live.holds(scope) {
        note(format!("warning: integrations are left out, as this key lacks {}", scope.0));
    }
    let present = live.stored.iter().filter(|stored| !stored.archived);
    let mut items: Vec<_> = present.map(|stored| &stored.item).collect();
    items.sort_by_key(|item| item.key());
    let file = file(&items);
    terminal.print(&if terminal.json {
        Text::json(&file)
    } else {
        Text::lines(&yaml::write(&file)?)
    })
}
