//! `writ init`.

use std::io::IsTerminal;

use miette::Result;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Map, Value};
use writ_domain::access::{DEFAULT_ENVIRONMENT, Scope};
use writ_domain::change::Protection;
use writ_domain::json;

use crate::client::{Client, Request};
use crate::root_key::RootKey;
use crate::terminal::{DIM, PLAIN, Terminal, Text, confirm, keep_output_private, note};

const ROLES: [(&str, &str); 3] = [
    ("operator", "declares actions, secrets, policies and limits"),
    ("agent", "calls actions"),
    ("approver", "approves or denies the calls that are waiting"),
];

#[derive(clap::Args)]
#[command(after_help = "\
Run this once the gateway is listening. It prints the keys as shell variables, so that you can append \
them to a file and load that. If you run it again, it makes and prints only the keys that are missing.

Examples:
  writ init >> keys.env && . ./keys.env
  writ init --environment staging < root-key.txt")]
pub struct Options {
    /// The environment to make keys for. It is created if it does not exist
    #[arg(long, default_value = DEFAULT_ENVIRONMENT)]
    environment: String,
    /// Give the operator's key the scope actions:govern, so that it can also loosen an action's
    /// safeguards, such as its need for approval
    #[arg(long)]
    govern: bool,
    /// Make changes to the environment's configuration wait for one approval. Without this flag,
    /// you are asked if you are at a terminal
    #[arg(long)]
    protect: bool,
    #[command(flatten)]
    root_key: RootKey,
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
    options.root_key.act(async |client| make_and_show(client, options, terminal).await).await
}

async fn make_and_show(client: &Client, options: &Options, terminal: &Terminal) -> Result<()> {
    let mut made =
        Made { url: client.address(), environment: &options.environment, keys: Map::new() };
    let outcome = make_keys(client, options, &mut made.keys).await;
    // A key is shown once, so those that were made are shown even if a later one failed.
    if outcome.is_ok() || !made.keys.is_empty() {
        keep_output_private();
        terminal.show(&made, || shell_lines(&made))?;
    }
    outcome?;
    if !made.keys.is_empty() && !terminal.json && !std::io::stdout().is_terminal() {
        let roles = Vec::from_iter(made.keys.keys().map(String::as_str)).join(", ");
        note(format!(
            "Made keys for these roles: {roles}. Load the file that you wrote them to, as in \
             `. ./keys.env`, and keep it out of git."
        ));
    }
    offer_protection(client, options, !made.keys.is_empty(), terminal).await
}

/// Protects the environment if that is asked for. Whoever has just made its keys is offered that.
async fn offer_protection(
    client: &Client,
    options: &Options,
    is_new: bool,
    terminal: &Terminal,
) -> Result<()> {
    let name = &options.environment;
    let environments = client.list(Request::get(&["environments"])).await?;
    let is_open =
        environments.iter().any(|its| its["name"] == *name && its["protection"].is_null());
    if !is_open || !(options.protect || (is_new && !terminal.json)) {
        return Ok(());
    }
    let is_attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    let question = format!("Should changes to the environment {name} wait for an approver?");
    if options.protect || (is_attended && confirm(&question)?) {
        let protection = json::to_value(&Protection { approvals: 1, approvers: None });
        client
            .send(Request::new(
                Method::PUT,
                &["environments", name, "protection"],
                Some(protection),
            ))
            .await?;
        note(format!("The environment {name} is protected: a change waits for one approval."));
    } else {
        note(format!(
            "The environment {name} has no protection, so the operator's key alone can remove a policy or limit. \
             To make changes wait for a second person, run `WRIT_KEY= writ environments protect {name} --approvals 1`."
        ));
    }
    Ok(())
}

async fn make_keys(
    client: &Client,
    options: &Options,
    keys: &mut Map<String, Value>,
) -> Result<()> {
    let environment = options.environment.as_str();
    let environments = client.list(Request::get(&["environments"])).await?;
    if !environments.iter().any(|known| known["name"] == environment) {
        client
            .send(Request::post(&["environments"], &NewEnvironment { name: environment }))
            .await?;
    }
    let known = Request::get(&["keys"]).with("environment", environment);
    let known = client.list(known).await?;
    for (role, _) in ROLES {
        let governs = options.govern && role == "operator";
        if known.iter().any(|key| key["name"] == role) {
            let scope = if governs { " --scope actions:govern" } else { "" };
            note(format!(
                "A key named {role} exists already, and stays as it is. \
                 `writ keys create NAME --role {role}{scope}` makes another."
            ));
            continue;
        }
        let scopes = governs.then_some(Scope::ACTIONS_GOVERN.0).into_iter().collect();
        let wanted = NewKey { name: role, role, environment, scopes };
        let mut made = client.send(Request::post(&["keys"], &wanted)).await?;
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
        text.line(DIM, "# Commands use WRIT_KEY. To call an action, set it to the agent's key:");
        text.line(DIM, "#   WRIT_KEY=$WRIT_AGENT_KEY writ invoke ACTION");
        text.line(PLAIN, "export WRIT_KEY=$WRIT_OPERATOR_KEY");
    }
    text
}
