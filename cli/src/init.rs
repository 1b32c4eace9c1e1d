//! `writ init`.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Map, Value};
use writ_domain::access::{DEFAULT_ENVIRONMENT, Scope};
use writ_domain::{document, json, sizes};

use crate::client::{Client, Request, variable};
use crate::input;
use crate::serve::DEFAULT_DATA;
use crate::terminal::{DIM, PLAIN, Terminal, Text, note};

const ROLES: [(&str, &str); 3] = [
    ("operator", "declares actions, secrets, policies and limits"),
    ("agent", "calls actions"),
    ("approver", "decides the calls that wait for a person"),
];

#[derive(clap::Args)]
#[command(after_help = "\
The root key is read from WRIT_KEY; else from DIR/root.key, for a gateway on this machine; else
from a prompt or standard input.

Examples:
  writ init
  writ init --environment staging < root-key.txt")]
pub struct Options {
    /// The environment to make keys for. It is made if it is not there
    #[arg(long, default_value = DEFAULT_ENVIRONMENT)]
    environment: String,
    /// Let the operator's key loosen safeguards too, with the scope actions:govern
    #[arg(long)]
    govern: bool,
    /// The data folder of `writ serve`
    #[arg(long, env = "WRIT_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
}

#[derive(Serialize)]
struct NewEnvironment<'a> {
    name: &'a str,
}

#[derive(Serialize)]
struct NewKey<'a> {
    name: &'a str,
    role: &'a str,
    environment: &'a str,
    scopes: Vec<&'a str>,
}

#[derive(Serialize)]
struct Made<'a> {
    url: &'a str,
    environment: &'a str,
    /// By role.
    keys: Map<String, Value>,
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let client = Client::without_key()?;
    let file = options.data.join("root.key");
    let root = match variable("WRIT_KEY") {
        Some(key) => key,
        None if client.is_local() && file.exists() => {
            document::text(&input::bytes(&file, sizes::SECRET)?).into_diagnostic()?.into_owned()
        }
        None => input::secret("the root key")?,
    };
    let client = client.with_key(&root)?;
    let mut made =
        Made { url: client.address(), environment: &options.environment, keys: Map::new() };
    let outcome = make_keys(&client, options, &mut made.keys).await;
    // A key is shown once, so those that were made are shown even if a later one failed.
    if outcome.is_ok() || !made.keys.is_empty() {
        terminal.show(&made, || shell_lines(&made))?;
    }
    outcome
}

async fn make_keys(
    client: &Client,
    options: &Options,
    keys: &mut Map<String, Value>,
) -> Result<()> {
    let environment = options.environment.as_str();
    let environments = client.list(Request::get(&["environments"]), usize::MAX).await?;
    if !environments.iter().any(|known| known["name"] == environment) {
        let body = json::to_value(&NewEnvironment { name: environment });
        client.send(Request::new(Method::POST, &["environments"], Some(body))).await?;
    }
    let known = Request::get(&["keys"]).with("environment", environment);
    let known = client.list(known, usize::MAX).await?;
    for (role, _) in ROLES {
        if known.iter().any(|key| key["name"] == role) {
            note(format!("A key named {role} exists already; `writ keys create` makes more."));
            continue;
        }
        let governs = options.govern && role == "operator";
        let scopes = governs.then_some(Scope::ACTIONS_GOVERN.0).into_iter().collect();
        let body = json::to_value(&NewKey { name: role, role, environment, scopes });
        let mut made = client.send(Request::new(Method::POST, &["keys"], Some(body))).await?;
        miette::ensure!(
            made["key"].is_string(),
            "the answer that held the {role} key was lost; revoke {} and run this again",
            made["id"]
        );
        keys.insert(role.to_owned(), made["key"].take());
    }
    Ok(())
}

fn shell_lines(made: &Made) -> Text {
    let mut text = Text::default();
    if !made.keys.is_empty() {
        text.line(DIM, "# Keep these keys now: they are not shown again.");
    }
    for (role, purpose) in ROLES {
        if let Some(key) = made.keys.get(role).and_then(Value::as_str) {
            let name = format!("WRIT_{}_KEY", role.to_uppercase());
            text.line(DIM, format!("# The {role} {purpose}.")).line(PLAIN, format!("{name}={key}"));
        }
    }
    if made.keys.contains_key("operator") {
        text.line(PLAIN, "export WRIT_KEY=$WRIT_OPERATOR_KEY");
    }
    text
}
