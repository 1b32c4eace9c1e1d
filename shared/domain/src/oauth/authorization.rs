//! A client's request for someone's permission, and the way back to that client.

use serde::{Deserialize, Serialize};
use url::Url;

use super::client::{CLI_CLIENT_ID, ClientId, ClientMetadata};
use super::error::OAuthCode::{InvalidRequest, InvalidTarget, UnsupportedResponseType};
use super::error::OAuthError;
use super::parameters::Parameters;
use super::server::Server;
use crate::access::{Audience, Client, is_environment_name};
use crate::digest::Digest;
use crate::{json, rule};

/// The request waits in a cookie while its person signs in.
const MAX_STATE_LENGTH: usize = 1024;

/// Where the answer to a request goes. It is always one of the client's own addresses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReturnAddress {
    pub url: Url,
    /// The digest of the text that the client gave, which its token request may give again.
    given: Digest,
    state: Option<String>,
}

/// An authorisation request that has been checked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuthorizationRequest {
    pub client: Client,
    pub back: ReturnAddress,
    challenge: String,
    /// The environment that it asks for. Otherwise the person chooses.
    pub environment: Option<String>,
}

impl ReturnAddress {
    /// Reads where a request is to be answered. Until this has passed, nothing may be sent there.
    pub fn read(client: &ClientMetadata, given: &Parameters) -> Result<Self, OAuthError> {
        let (text, url) = client.redirect(given.get("redirect_uri")).ok_or_else(|| {
            InvalidRequest.because("redirect_uri is not one that this client has registered.")
        })?;
        let state = given.get("state");
        if state.is_some_and(|state| !json::fits(&state, MAX_STATE_LENGTH + 2)) {
            return Err(InvalidRequest.because("state must be at most 1,024 bytes."));
        }
        Ok(Self { url, given: Digest::of(text), state: state.map(str::to_owned) })
    }

    /// The address that gives the client its code.
    pub fn with_code(&self, server: &Server, code: &str) -> Url {
        self.with(server, &[("code", code)])
    }

    /// The address that tells the client of a refusal.
    pub fn with_error(&self, server: &Server, error: &OAuthError) -> Url {
        let code = json::to_value(&error.error);
        let code = code.as_str().unwrap_or_default();
        self.with(server, &[("error", code), ("error_description", &error.error_description)])
    }

    fn with(&self, server: &Server, answer: &[(&str, &str)]) -> Url {
        let mut url = self.url.clone();
        url.query_pairs_mut()
            .extend_pairs(answer)
            .extend_pairs(self.state.iter().map(|state| ("state", state)))
            .append_pair("iss", server.issuer());
        url
    }
}

impl AuthorizationRequest {
    /// Reads the rest of a request. Whatever `scope` it asks for, its audience says what it gets.
    pub fn read(
        server: &Server,
        client: &ClientMetadata,
        back: ReturnAddress,
        given: &Parameters,
    ) -> Result<Self, OAuthError> {
        let id = given.required("client_id")?;
        if given.required("response_type")? != "code" {
            return Err(UnsupportedResponseType.because("response_type must be code."));
        }
        let challenge = rule::word(43..=43, "-_")(given.required("code_challenge")?.into()).ok();
        let challenge = challenge.filter(|_| given.get("code_challenge_method") == Some("S256"));
        let challenge = challenge.ok_or_else(|| {
            InvalidRequest.because("code_challenge must be made by the code_challenge_method S256.")
        })?;
        let audience = given.get("resource").map_or(Ok(Audience::Mcp), |it| server.audience(it))?;
        if audience == Audience::Api && id != CLI_CLIENT_ID {
            return Err(
                InvalidTarget.because("Only the writ command may ask a person for access to the API. Use the MCP endpoint as the resource.")
            );
        }
        let environment = given.get("environment").map(str::to_owned);
        if !environment.as_deref().is_none_or(is_environment_name) {
            return Err(InvalidRequest.because("environment must be an environment's name."));
        }
        let client =
            Client { id: ClientId::recorded(id), name: client.client_name.clone(), audience };
        Ok(Self { client, back, challenge, environment })
    }

    /// Whether a token request comes from whoever made this request, by its PKCE verifier.
    pub fn is_proved_by(&self, verifier: &str, redirect_uri: Option<&str>) -> bool {
        rule::word(43..=128, "-._~")(verifier.into()).is_ok()
            && Digest::of(verifier).matches(&self.challenge)
            && redirect_uri.is_none_or(|uri| Digest::of(uri) == self.back.given)
    }
}
