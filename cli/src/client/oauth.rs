//! Requests to the gateway's authorisation server, and keeping a sign-in's token fresh.

use miette::Result;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use writ_domain::oauth::CLI_CLIENT_ID;
use writ_engine::sign_on::TokenReply;

use super::Client;
use crate::failure::{Failure, code};

#[derive(Deserialize)]
struct OAuthRefusal {
    error_description: String,
}

impl Client {
    /// Adds the sign-in's access token to a request, and first renews it if it is about to expire.
    pub async fn signed(&self, request: RequestBuilder) -> Result<RequestBuilder> {
        let Some(login) = &self.login else { return Ok(request) };
        let renew = async |token: String| {
            self.ask_for_token(&[
                ("grant_type", "refresh_token"),
                ("refresh_token", &token),
                ("client_id", CLI_CLIENT_ID),
            ])
            .await
        };
        Ok(request.bearer_auth(login.access_token(renew).await?))
    }

    /// Asks the token endpoint once, since a code or a refresh token works only once.
    pub async fn ask_for_token(&self, form: &[(&str, &str)]) -> Result<TokenReply> {
        let reply = self.post_form("token", form).await?.json().await;
        Ok(reply.map_err(|_| self.stranger(StatusCode::OK))?)
    }

    /// Posts a form to one of the authorisation server's endpoints.
    pub async fn post_form(&self, endpoint: &str, form: &[(&str, &str)]) -> Result<Response> {
        let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = self.at(Method::POST, ["oauth", endpoint])?;
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(body);
        let response = request.send().await.map_err(|error| self.no_answer(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let refusal: OAuthRefusal = response.json().await.map_err(|_| self.stranger(status))?;
        let code =
            if status.is_server_error() { code::UNAVAILABLE } else { "AUTHENTICATION_FAILED" };
        Err(Failure::new(code, refusal.error_description).into())
    }
}
