//! `writ receipt verify`, `writ receipt keys` and `writ audit verify`.

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail, ensure, miette};
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;
use writ_domain::audit::{self, AuditEntry};
use writ_domain::digest::Digest;
use writ_domain::json;
use writ_domain::receipt::{self, Claims, KeySet};

use crate::client::{Client, Request, shaped};
use crate::input;
use crate::terminal::{GOOD, Terminal, Text, count, progress, record};

/// How `{"` starts in base64, and so how every receipt starts.
const JWS_START: &str = "eyJ";

#[derive(clap::Args)]
pub struct Keys {
    /// The public keys, as `writ receipt keys` prints them [default: fetched from WRIT_URL]
    #[arg(long, value_name = "FILE")]
    jwks: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writ receipt verify receipt.txt --jwks keys.json
  writ calls get $ID --json | writ receipt verify -")]
pub struct ReceiptOptions {
    /// The receipt; or a file that holds it, or its call as JSON; or - to read that
    receipt: String,
    #[command(flatten)]
    keys: Keys,
    /// Also check that the call had this input
    #[arg(long, value_name = "JSON|FILE")]
    input: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "\
Someone who can write to the store could replace the whole chain. An anchor kept elsewhere shows that.

Examples:
  writ audit verify
  writ audit verify --receipt receipt.txt --jwks keys.json")]
pub struct AuditOptions {
    /// A receipt, whose auditHash the chain must hold
    #[arg(long, value_name = "RECEIPT|FILE")]
    receipt: Option<String>,
    #[command(flatten)]
    keys: Keys,
    /// A hash from an earlier run, which the chain must hold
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

pub async fn public_keys() -> Result<KeySet> {
    let client = Client::without_key()?;
    client.fetch(client.at(Method::GET, [".well-known", "jwks.json"])?).await
}

async fn claims(argument: &str, keys: &Keys) -> Result<Claims> {
    let given = if argument.starts_with(JWS_START) && !Path::new(argument).exists() {
        argument.into()
    } else {
        input::value(argument)?
    };
    // As the API answers with a call, or as `--json` prints it.
    let call = given.get("data").unwrap_or(&given);
    let Some(jws) = call.as_str().or(call["receipt"].as_str()) else {
        bail!("found no receipt; only a governed call that has an outcome has one");
    };
    let keys = match &keys.jwks {
        Some(file) => serde_json::from_value(input::file(file)?)
            .map_err(|error| miette!("{} is not a set of keys: {error}", input::name(file)))?,
        None => public_keys().await?,
    };
    let claims = receipt::verify(&jws.split_whitespace().collect::<String>(), &keys)
        .into_diagnostic()
        .wrap_err("the receipt is not valid")?;
    check_call(call, &claims)?;
    Ok(claims)
}

/// A valid receipt must not lend its credit to a call that says something else.
fn check_call(call: &Value, claims: &Claims) -> Result<()> {
    let signed = json::to_value(claims);
    let pairs = signed.as_object().into_iter().flatten().map(|(name, _)| (&name[..], &name[..]));
    for (member, claim) in pairs.chain([("id", "invocationId"), ("endUserId", "endUserId")]) {
        let agrees = call.get(member).is_none_or(|value| *value == signed[claim]);
        ensure!(agrees, "the receipt is valid, but the call beside it has another {member}");
    }
    call.get("input").map_or(Ok(()), |input| check_input(input, claims))
}

fn check_input(input: &Value, claims: &Claims) -> Result<()> {
    let agrees = Digest::of_json(input) == claims.input_digest;
    ensure!(agrees, "the receipt is valid, but for another input");
    Ok(())
}

pub async fn receipt(options: &ReceiptOptions, terminal: &Terminal) -> Result<()> {
    let claims = claims(&options.receipt, &options.keys).await?;
    if let Some(argument) = &options.input {
        check_input(&input::value(argument)?, &claims)?;
    }
    terminal.show(&claims, || {
        let mut shown = json::to_value(&claims);
        shown["iat"] = json::to_value(&jiff::Timestamp::from_second(claims.iat).ok());
        let mut text = Text::default();
        text.line(GOOD, "The receipt is valid.").append(record(&shown, &[]));
        text
    })
}

pub async fn audit(options: &AuditOptions, terminal: &Terminal) -> Result<()> {
    let client = Client::from_env()?;
    let mut anchors = options.anchor.clone();
    if let Some(receipt) = &options.receipt {
        let hash = claims(receipt, &options.keys).await?.audit_hash;
        anchors.push(hash.ok_or_else(|| miette!("the receipt has no auditHash"))?.to_string());
    }
    let spinner = progress("Reading the audit log", None);
    // Read first: the log can only have grown since.
    let head = shaped(client.send(Request::get(&["manifest"])).await?["revision"].take())?;
    let log = client.list(Request::get(&["audit"]).with("limit", 100), usize::MAX).await?;
    let entries: Vec<AuditEntry> = shaped(log.into_iter().rev().collect())?;
    drop(spinner);
    audit::verify(&entries, head).into_diagnostic().wrap_err("the audit chain is broken")?;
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
