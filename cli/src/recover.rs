//! `writ recover`.

use miette::Result;
use writ_engine::changes::{Recovery, RecoveryRequest};

use crate::client::Request;
use crate::root_key::RootKey;
use crate::terminal::{Terminal, Text};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("store").required(true), after_help = "\
When Writ finds that its data is a copy, it holds the calls that were waiting or approved, because \
the original may already have sent them. Use this command to say which kind of copy it is. It \
applies to every environment.

Examples:
  writ recover --moved
  writ recover --restored --data /var/lib/writ")]
pub struct Options {
    /// The original has not run since it was copied, and never will. The calls carry on as usual
    #[arg(long, group = "store")]
    moved: bool,
    /// The original may have run since it was copied. The calls become unknown, and are never sent
    #[arg(long, group = "store")]
    restored: bool,
    #[command(flatten)]
    root_key: RootKey,
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let store = if options.moved { Recovery::Moved } else { Recovery::Restored };
    let request = Request::post(&["recovery"], &RecoveryRequest { store });
    let recovered = options.root_key.act(async |client| client.send(request).await).await?;
    let said = match store {
        Recovery::Moved if recovered["wasHeld"] == true => "The calls that were held now go on.",
        Recovery::Moved => "No calls were held.",
        Recovery::Restored => {
            "The calls that were waiting become unknown. List them with `writ log --status unknown`, \
             and check each with its provider."
        }
    };
    terminal.show(&recovered, || Text::lines(said))
}
