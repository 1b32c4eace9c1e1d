//! `writ integrations put`.

use miette::{Result, ensure};
use writ_domain::connection::Integration;
use writ_domain::json;

use super::flow::Run;
use crate::client::Request;
use crate::input;

impl Run<'_> {
    pub async fn put_integration(&self, mut request: Request) -> Result<()> {
        let mut body = match request.body.take() {
            Some(body) => body,
            None => {
                let present = Request::get(&["integrations", &request.path[1]]);
                json::to_value(&self.client.read::<Integration>(present).await?)
            }
        };
        ensure!(
            !body["oauth"]["clientSecret"].is_string(),
            "leave oauth.clientSecret out of the definition, and give --client-secret"
        );
        if self.given.get_flag("client-secret") {
            ensure!(
                body["oauth"].is_object(),
                "the integration has no oauth, so it takes no secret"
            );
            body["oauth"]["clientSecret"] = input::secret("the client secret")?.into();
        }
        let saved = self.client.send(Request { body: Some(body), ..request }).await?;
        self.show_record(&saved, &[])
    }
}
