//! The start of the OAuth 2 code flow: a link with a state that works once, and PKCE if it can.

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};
use oauth2::basic::BasicClient;
use oauth2::{
    AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope,
};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;
use writ_domain::access::{Authority, Principal};
use writ_domain::connection::{ClientMetadata, Connection, OAuth};
use writ_domain::digest::Digest;
use writ_domain::fault::Faults;
use writ_domain::remedy::Remedy;

use super::store::Connections;
use crate::config::Revision;
use crate::ports::{Condition, Key, Put, Write};
use crate::storage::{layout, record};
use crate::{Error, Result, Settings};

pub(super) const VERIFIER: &str = "code verifier";

/// Where a person connects their account.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    /// Whoever opens it connects their own account, so give it to its owner alone.
    pub url: String,
    pub expires_at: Timestamp,
}

/// A flow that has been started.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredLink {
    pub connection: Connection,
    /// Sealed, and gone once the link has been used.
    pub verifier: Option<String>,
    /// Whether the provider was sent no challenge, and so must be sent no verifier.
    #[serde(default)]
    pub without_pkce: bool,
    pub redirect: Url,
    pub made_by: Authority,
    /// Whether a person made it for their own account, so that only their browser may finish it.
    #[serde(default)]
    pub for_one_browser: bool,
    pub expires_at: Timestamp,
}

impl StoredLink {
    pub fn write(&self, key: Key, condition: Condition) -> Write {
        Write::Put(Put { expires_at: Some(self.expires_at), ..record::put(key, self, condition) })
    }
}

impl Connections {
    /// Makes a link that will connect `connection`, and the write that makes it work.
    pub async fn new_link(
        &self,
        revision: &Revision,
        connection: Connection,
        made_by: &Principal,
        lifetime: SignedDuration,
    ) -> Result<(Link, Write)> {
        let (environment, redirect) = (&revision.environment, redirect_url(&revision.settings)?);
        let (id, all) = (&connection.owner.integration, revision.integrations().await?);
        let client = all.get(id).and_then(|stored| {
            let oauth = stored.integration.oauth.as_ref()?;
            let page = OAuth::endpoint(&oauth.authorize_url, connection.bounds.host.as_deref())?;
            Some((oauth, page, oauth.uses_pkce(id, stored.client_secret.is_some())))
        });
        let (oauth, page, uses_pkce) = client.ok_or_else(|| {
            let remedy = Remedy::DeclareIntegration { id: id.clone() };
            Faults::one("integration", "has no OAuth client that people sign in to")
                .with_remedy(Some(remedy))
        })?;
        let (state, verifier) =
            (format!("{environment}.{}", self.clock.new_token()), self.clock.new_token());
        let challenge =
            PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(verifier.clone()));
        let scopes = oauth.scope().map(Scope::new);
        let client = BasicClient::new(ClientId::new(oauth.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(page));
        let request = client
            .authorize_url(|| CsrfToken::new(state.clone()))
            .set_redirect_uri(Cow::Owned(RedirectUrl::from_url(redirect.clone())))
            .add_scopes(scopes);
        let request = oauth
            .resource
            .iter()
            .fold(request, |request, url| request.add_extra_param("resource", url));
        let (url, _) =
            if uses_pkce { request.set_pkce_challenge(challenge) } else { request }.url();

        let context = connection.context(environment, VERIFIER);
        let verifier =
            Some(self.sealer.key().await?.seal(&context, &verifier.into(), self.clock.random()));
        let expires_at = self.clock.now() + lifetime;
        let stored = StoredLink {
            connection,
            verifier,
            without_pkce: !uses_pkce,
            redirect,
            made_by: made_by.authority,
            for_one_browser: made_by.is_signed_in(),
            expires_at,
        };
        let key = layout::connection_link(environment, &Digest::of(state));
        Ok((Link { url: url.into(), expires_at }, stored.write(key, Condition::Always)))
    }
}

/// What Writ says of itself to an issuer that knows it by the URL of this document.
pub fn client_document(settings: &Settings) -> Result<ClientMetadata> {
    Ok(ClientMetadata::public(Some(&client_document_url(settings)?), &redirect_url(settings)?))
}

pub(super) fn client_document_url(settings: &Settings) -> Result<Url> {
    public_url(settings, ".well-known/oauth-client.json")
}

pub(super) fn redirect_url(settings: &Settings) -> Result<Url> {
    public_url(settings, "oauth/callback")
}

fn public_url(settings: &Settings, path: &str) -> Result<Url> {
    let base = settings.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/'));
    base.and_then(|base| Url::parse(&format!("{base}/{path}")).ok()).ok_or(Error::NoPublicUrl)
}
