//! `writ receipt verify` and `writ receipt keys`.

use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail, ensure, miette};
use reqwest::Method;
use serde_json::Value;
use writ_domain::digest::Digest;
use writ_domain::id::InvocationId;
use writ_domain::json;
use writ_domain::receipt::{self, Claims, KeySet};

use crate::client::{Client, Request};
use crate::input;
use crate::terminal::{GOOD, Terminal, Text, record};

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
  writ receipt verify $ID
  writ receipt verify - < call.json")]
pub struct Options {
    /// The receipt, or its call's id; or a file that holds it, or the call as JSON; or - to read that
    receipt: String,
    #[command(flatten)]
    keys: Keys,
    /// Also check that the call had this input
    #[arg(long, value_name = "JSON|FILE")]
    input: Option<String>,
}

pub async fn public_keys() -> Result<KeySet> {
    let client = Client::without_key()?;
    client.fetch(client.at(Method::GET, [".well-known", "jwks.json"])?).await
}

pub async fn claims(argument: &str, keys: &Keys) -> Result<Claims> {
    let is_file = Path::new(argument).exists();
    let given = if !is_file && argument.starts_with(JWS_START) {
        argument.into()
    } else if !is_file && argument.parse::<InvocationId>().is_ok() {
        Client::from_env()?.send(Request::get(&["actions", "invocations", argument])).await?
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

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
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
