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
    /// A file of the public keys, as `writ receipt keys` prints them [default: fetched from WRIT_URL]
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
    /// The receipt, the id of its call, or a file that holds the receipt or the call as JSON. Give -
    /// to read standard input
    receipt: String,
    #[command(flatten)]
    keys: Keys,
    /// Also check that the call had this input
    #[arg(long, value_name = "JSON|FILE")]
    input: Option<String>,
    /// The call's inputSalt, which checking the input needs [default: read from the call, which is
    /// fetched from WRIT_URL if necessary]
    #[arg(long, requires = "input", allow_hyphen_values = true)]
    salt: Option<String>,
}

pub async fn public_keys() -> Result<KeySet> {
    let client = Client::without_key()?;
    client.fetch(client.at(Method::GET, [".well-known", "jwks.json"])?).await
}

pub async fn claims(argument: &str, keys: &Keys) -> Result<Claims> {
    Ok(claims_and_call(argument, keys).await?.0)
}

async fn fetch_call(id: &str) -> Result<Value> {
    Client::from_env()?.send(Request::get(&["actions", "invocations", id])).await
}

/// A receipt's claims, and its call if that came with it.
async fn claims_and_call(argument: &str, keys: &Keys) -> Result<(Claims, Option<Value>)> {
    let is_file = Path::new(argument).exists();
    let given = if !is_file && argument.starts_with(JWS_START) {
        argument.into()
    } else if !is_file && argument.parse::<InvocationId>().is_ok() {
        fetch_call(argument).await?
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
    Ok((claims, call.is_object().then(|| call.clone())))
}

/// Checks that a call agrees with its receipt in every member that both have.
fn check_call(call: &Value, claims: &Claims) -> Result<()> {
    let signed = json::to_value(claims);
    let pairs = signed.as_object().into_iter().flatten().map(|(name, _)| (&name[..], &name[..]));
    for (member, claim) in pairs.chain([("id", "invocationId"), ("endUserId", "endUserId")]) {
        let agrees = call.get(member).is_none_or(|value| *value == signed[claim]);
        ensure!(agrees, "the receipt is valid, but the call beside it has another {member}");
    }
    let is_whole = call["masked"] != true && call["erasedAt"].is_null();
    match call.get("input").filter(|_| is_whole) {
        Some(input) => check_input(input, call["inputSalt"].as_str(), claims),
        None => Ok(()),
    }
}

/// A receipt of format 1 has no salt.
fn check_input(input: &Value, salt: Option<&str>, claims: &Claims) -> Result<()> {
    let agrees = Digest::of_salted_json(salt.unwrap_or_default(), input) == claims.input_digest;
    ensure!(agrees, "the receipt is valid, but for another input");
    Ok(())
}

/// Checks an input against a receipt, with the salt that its call has.
async fn check_input_of_call(input: &Value, call: Option<Value>, claims: &Claims) -> Result<()> {
    if check_input(input, None, claims).is_ok() {
        return Ok(());
    }
    let call = match call {
        Some(call) => call,
        None => fetch_call(&claims.invocation_id.to_string()).await.map_err(|error| {
            miette!("the receipt is valid, but its input cannot be checked without --salt, and its call could not be read: {error}")
        })?,
    };
    let salt = call["inputSalt"].as_str();
    ensure!(
        call["erasedAt"].is_null(),
        "the receipt is valid, but its salt was erased with the input; give --salt if you kept it"
    );
    ensure!(
        salt.is_some() || call["masked"] != true,
        "the receipt is valid, but only whoever made a masked call gets its salt; give --salt"
    );
    check_input(input, salt, claims)
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let (claims, call) = claims_and_call(&options.receipt, &options.keys).await?;
    if let Some(argument) = &options.input {
        let input = input::value(argument)?;
        match options.salt.as_deref() {
            Some(salt) => check_input(&input, Some(salt), &claims)?,
            None => check_input_of_call(&input, call, &claims).await?,
        }
    }
    terminal.show(&claims, || {
        let mut shown = json::to_value(&claims);
        // A record leaves out what is null.
        shown["iat"] = Value::Null;
        shown["gradedAt"] = json::to_value(&jiff::Timestamp::from_second(claims.iat).ok());
        let mut text = Text::default();
        text.line(GOOD, "The receipt is valid.").append(record(&shown, &[]));
        text
    })
}
