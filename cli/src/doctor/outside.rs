//! The checks that only a client can make.

use std::time::Duration;

use jiff::Timestamp;
use miette::{IntoDiagnostic, Result};
use reqwest::Method;
use reqwest::redirect::Policy;
use writ_domain::limit::MAX_CLOCK_SKEW;
use writ_domain::oauth::Server;
use writ_engine::checkup::{Check, Checkup, Part, Status};

use crate::client::{Client, http_client};
use crate::failure::Failure;
use crate::failure::code::UNAVAILABLE;

const PUBLIC_URL_TIMEOUT: Duration = Duration::from_secs(15);
const PUBLIC_KEYS: &str = ".well-known/jwks.json";
/// A path of each function that the checkup itself does not go through.
const ROUTES: [(&str, &str); 3] = [
    ("invoke", "api/v1/actions/invocations"),
    ("approve", "api/v1/approvals"),
    ("sign-on", "oauth/token"),
];

/// Whether the gateway answers, and can read its store.
pub async fn check_health(client: &Client) -> Result<Check> {
    Ok(match client.accept(client.at(Method::GET, ["healthz"])?.send().await).await {
        Ok(_) => Part::Routes.check("manifest", Status::Ok, "it answers"),
        Err(failure) if failure.code == UNAVAILABLE => {
            Part::Store.check("items", Status::Failed, "the gateway cannot read them")
        }
        Err(failure) => Part::Routes.check("manifest", Status::Failed, failure.message),
    })
}

/// Whether each function answers. The requests have no key, so a refusal in Writ's words will do.
pub async fn check_routes(client: &Client) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for (function, path) in ROUTES {
        let outcome = client.at(Method::GET, path.split('/'))?.send().await;
        let is_writ = outcome.as_ref().is_ok_and(|reply| {
            !reply.status().is_server_error() && reply.headers().contains_key("x-request-id")
        });
        let (status, detail) = match client.accept(outcome).await {
            _ if is_writ => (Status::Ok, "it answers".to_owned()),
            Ok(_) => (Status::Failed, "something other than Writ answers".to_owned()),
            Err(failure) => (Status::Failed, failure.message),
        };
        checks.push(Part::Routes.check(function, status, detail));
    }
    Ok(checks)
}

/// The finding for a gateway that can read its store but failed to start a checkup.
pub fn unanswered(failure: &Failure) -> Check {
    match failure.code == UNAVAILABLE {
        true => {
            let detail = "the gateway answers 503, as it does when it cannot read this key";
            Part::Vault.check("root key", Status::Failed, detail)
        }
        false => Part::Routes.check("admin", Status::Failed, &failure.message),
    }
}

/// Compares the gateway's time with this machine's times before and after the request.
pub fn check_clock(asked_at: Timestamp, there: Timestamp, answered_at: Timestamp) -> Check {
    let offset = asked_at.duration_since(there).max(there.duration_since(answered_at));
    let (status, detail) = match offset > MAX_CLOCK_SKEW {
        true => {
            let seconds = offset.as_secs();
            (
                Status::Warning,
                format!("it is {seconds} s from the gateway's, so one of them is wrong"),
            )
        }
        false => (Status::Ok, "it agrees with the gateway's".to_owned()),
    };
    Part::Clock.check("this machine", status, detail)
}

/// Whether the public URL leads to this very deployment, which its public keys tell. No key goes there.
pub async fn check_public_url(client: &Client, checkup: &Checkup) -> Result<Check> {
    let Some(url) = &checkup.public_url else {
        return Ok(Part::PublicUrl.check("address", Status::Warning, "none is set"));
    };
    let http = http_client(url).redirect(Policy::none()).timeout(PUBLIC_URL_TIMEOUT);
    let address = format!("{}/{PUBLIC_KEYS}", url.as_str().trim_end_matches('/'));
    let own: serde_json::Value =
        client.fetch(client.at(Method::GET, PUBLIC_KEYS.split('/'))?).await?;
    let (status, detail) = match http.build().into_diagnostic()?.get(address).send().await {
        Err(_) => (Status::Failed, "gives no answer from here".to_owned()),
        Ok(reply) if !reply.status().is_success() => {
            (Status::Failed, format!("answers {}", reply.status()))
        }
        Ok(reply) => match reply.json::<serde_json::Value>().await.is_ok_and(|keys| keys == own) {
            false => (Status::Failed, "leads to something other than this gateway".to_owned()),
            true if Server::at(url).is_none() => {
                (Status::Warning, "is not https, so nobody can sign on".to_owned())
            }
            true => (Status::Ok, "leads to this gateway".to_owned()),
        },
    };
    Ok(Part::PublicUrl.check("address", status, format!("{url} {detail}")))
}
