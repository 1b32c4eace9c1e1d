//! `writ integrations put`.

use clap::ArgMatches;
use miette::{Result, ensure};
use writ_domain::connection::Integration;
use writ_domain::json;

use crate::client::{Client, Request};
use crate::input;
use crate::terminal::{Terminal, record};

pub async fn put(
    client: &Client,
    mut request: Request,
    given: &ArgMatches,
    terminal: &Terminal,
) -> Result<()> {
    let mut body = match request.body.take() {
        Some(body) => body,
        None => {
            let present = Request::get(&["integrations", &request.path[1]]);
            json::to_value(&client.read::<Integration>(present).await?)
        }
    };
    ensure!(
        !body["oauth"]["clientSecret"].is_string(),
        "leave oauth.clientSecret out of the definition, and give --client-secret"
    );
    if given.get_flag("client-secret") {
        ensure!(body["oauth"].is_object(), "the integration has no oauth, so it takes no secret");
        body["oauth"]["clientSecret"] = input::secret("the client secret")?.into();
    }
    let saved = client.send(Request { body: Some(body), ..request }).await?;
    terminal.show(&saved, || record(&saved, &[]))
}
