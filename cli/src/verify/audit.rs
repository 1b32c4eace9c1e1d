//! `writ audit verify`.

use miette::{IntoDiagnostic, Result, WrapErr, miette};
use serde::Serialize;
use writ_domain::audit::{self, AuditEntry};
use writ_domain::digest::Digest;
use writ_domain::json;

use super::receipt::{Keys, claims};
use crate::client::{Client, PAGE, Request, shaped};
use crate::terminal::{GOOD, Terminal, Text, count, progress, record};

#[derive(clap::Args)]
#[command(after_help = "\
Someone who can write to the database could rewrite the whole log. To detect that, give a receipt \
or a hash that you have kept elsewhere.

Examples:
  writ audit verify
  writ audit verify --receipt receipt.txt --jwks keys.json")]
pub struct Options {
    /// Also check that the log has the entry that this receipt's auditHash names
    #[arg(long, value_name = "RECEIPT|FILE")]
    receipt: Option<String>,
    #[command(flatten)]
    keys: Keys,
    /// Also check that the log has the entry with this hash, which an earlier run printed
    #[arg(long, value_name = "HASH", allow_hyphen_values = true)]
    anchor: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Chain<'a> {
    entries: usize,
    newest_hash: Option<&'a Digest>,
    /// The revisions that the anchors vouch for.
    anchored_at: Vec<u64>,
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let client = Client::from_env()?;
    let mut anchors = options.anchor.clone();
    if let Some(receipt) = &options.receipt {
        let hash = claims(receipt, &options.keys).await?.audit_hash;
        anchors.push(hash.ok_or_else(|| miette!("the receipt has no auditHash"))?.to_string());
    }
    let spinner = progress("Reading the audit log", None);
    // Read first: the log can only have grown since.
    let length = shaped(client.send(Request::get(&["environment"])).await?["auditEntries"].take())?;
    let log = client.list(Request::get(&["audit"]).with("limit", PAGE)).await?;
    let entries: Vec<AuditEntry> = shaped(log.into_iter().rev().collect())?;
    drop(spinner);
    audit::verify(&entries, length).into_diagnostic().wrap_err("the audit chain is broken")?;
    let find = |anchor: &String| {
        let entry = entries.iter().find(|entry| entry.hash.matches(anchor));
        entry.map(|entry| entry.body.revision).ok_or_else(|| {
            miette!(
                "no entry has the hash {anchor}: the chain has been rewritten or cut, or the \
                 anchor is another environment's"
            )
        })
    };
    let chain = Chain {
        entries: entries.len(),
        newest_hash: entries.last().map(|entry| &entry.hash),
        anchored_at: anchors.iter().map(find).collect::<Result<_>>()?,
    };
    terminal.show(&chain, || {
        let mut text = Text::default();
        text.line(GOOD, format!("The chain of {} is whole.", count(chain.entries, "entry")))
            .append(record(&json::to_value(&chain), &["newestHash", "anchoredAt"]));
        text
    })
}
