//! `writ login` and `writ logout`.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use axum::Router;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::routing::get;
use miette::{IntoDiagnostic, Result, WrapErr, bail, ensure, miette};
use reqwest::Method;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;
use writ_domain::access::Audience;
use writ_domain::address::is_loopback;
use writ_domain::digest::Digest;
use writ_domain::document;
use writ_domain::id::token;
use writ_domain::oauth::{CLI_CLIENT_ID, CLI_REDIRECT_PATH, JWT_BEARER, Parameters, Server};
use writ_engine::ports::{Clock, SystemClock};
use writ_engine::sign_on::TokenReply;

use crate::client::{Client, LoginFile, Request, SavedLogin, variable};
use crate::input;
use crate::terminal::{Terminal, note, record};

const BROWSER_TIMEOUT: Duration = Duration::from_mins(15);
const MAX_JWT_SIZE: usize = 48 * 1024;

#[derive(clap::Args)]
#[command(after_help = "\
This opens your default browser, or the command in BROWSER. The gateway needs an issuer first: see \
`writ issuers --help`. Tokens are kept in ~/.config/writ.

Examples:
  writ login
  writ login --environment staging
  writ login --jwt - < token.jwt")]
pub struct Options {
    /// The environment to sign in to [default: your only one, or the one that you choose]
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// Sign in for `writ mcp`, with a token that can only call actions
    #[arg(long)]
    mcp: bool,
    /// Sign in without a browser, with the JWT in this file, as a CI job would. Give - to read
    /// standard input
    #[arg(long, value_name = "FILE")]
    jwt: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: Url,
}

pub async fn run(options: &Options, terminal: &Terminal) -> Result<()> {
    let client = Client::without_key()?;
    let audience = if options.mcp { Audience::Mcp } else { Audience::Api };
    let file = LoginFile::of(client.address(), audience)?;
    let metadata = client.at(Method::GET, [".well-known", "oauth-authorization-server"])?;
    let Metadata { issuer } = client.fetch(metadata).await?;
    let server =
        Server::at(&issuer).ok_or_else(|| miette!("the gateway's public URL is not https"))?;
    let resource = server.resource(audience);
    let mut wanted = vec![("resource", &*resource)];
    wanted.extend(options.environment.as_deref().map(|name| ("environment", name)));
    let tokens = match &options.jwt {
        Some(path) => {
            let bytes = input::bytes(path, MAX_JWT_SIZE)?;
            let jwt = document::text(&bytes).into_diagnostic()?;
            client
                .ask_for_token(
                    &[&[("grant_type", JWT_BEARER), ("assertion", jwt.trim())], &wanted[..]]
                        .concat(),
                )
                .await?
        }
        None => through_browser(&client, &server, &wanted).await?,
    };
    let login = SavedLogin::from(tokens);
    if let Some(earlier) = file.replace(Some(&login)).await? {
        // It is gone from this machine either way.
        let _ = revoke(&client, &earlier).await;
    }
    if variable("WRIT_KEY").is_some() {
        note("warning: WRIT_KEY is set, and commands use it before a sign-in");
    }
    if options.mcp {
        note("Signed in for `writ mcp`.");
        return Ok(());
    }
    let identity =
        client.with_key(&login.access_token)?.send(Request::get(&["auth", "identity"])).await?;
    let shown = ["principal", "environmentId", "groups", "scopes"];
    terminal.show(&identity, || record(&identity, &shown))
}

pub async fn log_out() -> Result<()> {
    let client = Client::without_key()?;
    let mut was_signed_in = false;
    for audience in [Audience::Api, Audience::Mcp] {
        let file = LoginFile::of(client.address(), audience)?;
        if file.exists()
            && let Some(login) = file.replace(None).await?
        {
            was_signed_in = true;
            let revoked = revoke(&client, &login).await;
            revoked.wrap_err("the tokens are deleted here, but the gateway was not told")?;
        }
    }
    note(if was_signed_in { "Signed out." } else { "There was no sign-in." });
    Ok(())
}

async fn revoke(client: &Client, login: &SavedLogin) -> Result<()> {
    let token = login.refresh_token.as_ref().unwrap_or(&login.access_token);
    client.post_form("revoke", &[("token", token)]).await.map(drop)
}

/// The authorisation code flow, which ends at a port of this machine (RFC 8252).
async fn through_browser(
    client: &Client,
    server: &Server,
    wanted: &[(&str, &str)],
) -> Result<TokenReply> {
    // Otherwise one gateway could have a person sign in at another, and be handed that one's code.
    let is_local = client.is_local() && server.issuer().parse().is_ok_and(|url| is_loopback(&url));
    ensure!(
        is_local || server.issuer() == client.address(),
        "this gateway says that its address is {}; to sign in there, set WRIT_URL to that",
        server.issuer()
    );
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.into_diagnostic()?;
    let redirect_uri =
        format!("http://{}{CLI_REDIRECT_PATH}", listener.local_addr().into_diagnostic()?);
    let [state, verifier] = [(); 2].map(|()| token(&[SystemClock.random(), SystemClock.random()]));
    let own = [("client_id", CLI_CLIENT_ID), ("redirect_uri", &redirect_uri)];
    let mut page = Url::parse(&server.url("/oauth/authorize")).into_diagnostic()?;
    page.query_pairs_mut().extend_pairs(own).extend_pairs(wanted).extend_pairs([
        ("response_type", "code"),
        ("state", &state),
        ("code_challenge", Digest::of(&verifier).as_str()),
        ("code_challenge_method", "S256"),
    ]);
    note("Sign in at this address, in a browser on this machine:");
    note(page.as_str());
    open_in_browser(&page);
    let answer = tokio::time::timeout(BROWSER_TIMEOUT, answer_at(listener, state)).await;
    let answer =
        answer.ok().flatten().ok_or_else(|| miette!("nobody signed in within 15 minutes"))?;
    ensure!(answer.get("iss") == Some(server.issuer()), "the answer is not from this gateway");
    let Some(code) = answer.get("code") else {
        bail!("the sign-in was refused: {}", answer.get("error_description").unwrap_or_default());
    };
    let grant =
        [("grant_type", "authorization_code"), ("code", code), ("code_verifier", &verifier)];
    client.ask_for_token(&[&grant[..], &own].concat()).await
}

/// Waits for the browser to come back with this state. Any other request is turned away.
async fn answer_at(listener: TcpListener, state: String) -> Option<Parameters> {
    let (sender, mut answers) = mpsc::channel(1);
    let take = async move |RawQuery(query): RawQuery| match Parameters::parse(
        query.unwrap_or_default().as_bytes(),
    ) {
        Ok(answer) if answer.get("state") == Some(&state) => {
            let _ = sender.try_send(answer);
            (StatusCode::OK, "You can close this page, and go back to the terminal.")
        }
        _ => (StatusCode::BAD_REQUEST, "This is not the sign-in that writ is waiting for."),
    };
    // It serves on until the command ends, so that the browser gets its page.
    tokio::spawn(
        axum::serve(listener, Router::new().route(CLI_REDIRECT_PATH, get(take))).into_future(),
    );
    answers.recv().await
}

/// The address has been printed, so a machine with no browser is no failure.
fn open_in_browser(page: &Url) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut browser = std::process::Command::new(variable("BROWSER").unwrap_or(usual.into()));
    let _ = browser
        .arg(page.as_str())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
