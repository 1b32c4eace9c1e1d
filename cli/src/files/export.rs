//! `writ export`.

use miette::Result;
use serde_json::{Map, Value};

use writ_domain::change::{Item, Kind};

use super::variables;
use crate::client::{Client, Request, shaped};
use crate::failure::Failure;
use crate::terminal::{Terminal, Text, note};
use crate::yaml;

#[derive(clap::Args)]
pub struct Options {
    /// Include the webhooks, without their URLs. The file can then be applied only where those
    /// webhooks already exist
    #[arg(long)]
    webhooks: bool,
}

/// A file that holds `items`, which are in the order of their kinds.
pub fn file(items: &[&Item]) -> Value {
    let sections = items.chunk_by(|one, other| one.kind() == other.kind()).map(|alike| {
        let written = alike.iter().map(|item| item.written()).collect();
        (alike[0].kind().facts().section.to_owned(), written)
    });
    let mut file = sections.collect::<Map<_, _>>().into();
    variables::escape(&mut file);
    file
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let (client, mut items) = (Client::from_env()?, Vec::new());
    for kind in Kind::ALL.into_iter().filter(|kind| *kind != Kind::Webhook || options.webhooks) {
        match list(&client, kind).await.map_err(Failure::from) {
            Err(failure) if failure.is_forbidden() && kind == Kind::Integration => {
                let scope = kind.facts().read.0;
                note(format!("warning: integrations are left out, as this key lacks {scope}"));
            }
            listed => items.extend(listed?),
        }
    }
    let mut items: Vec<_> = items.iter().collect();
    items.sort_by_key(|item| item.key());
    let file = file(&items);
    terminal.print(&if terminal.json {
        Text::json(&file)
    } else {
        Text::lines(&yaml::write(&file)?)
    })
}

async fn list(client: &Client, kind: Kind) -> Result<Vec<Item>> {
    let read = |listed: Value| {
        Ok(match kind {
            Kind::Integration => Item::Integration(shaped(listed)?),
            Kind::Server => Item::Server(shaped(listed)?),
            Kind::Action => Item::Action(shaped(listed)?),
            Kind::Policy => Item::Policy(shaped(listed)?),
            Kind::Limit => Item::Limit(shaped(listed)?),
            Kind::Webhook => Item::Webhook(shaped(listed)?),
            Kind::Mask => Item::Mask(shaped(listed)?),
        })
    };
    let all = client.list(Request::get(&[kind.facts().collection])).await?;
    all.into_iter().filter(|listed| listed["builtIn"] != true).map(read).collect()
}
