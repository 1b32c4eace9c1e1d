//! The demo's calls to the gateway, which are those that any operator would make.

use miette::{IntoDiagnostic, Result, bail};
use reqwest::{Client, Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

pub struct Api {
    client: Client,
    url: Url,
}

#[derive(Deserialize)]
struct Success {
    data: Value,
}

impl Api {
    pub fn new(url: &Url) -> Result<Self> {
        let client = Client::builder().no_proxy().tls_certs_only([]).build().into_diagnostic()?;
        Ok(Self { client, url: url.clone() })
    }

    /// The reply's data. `None` is a refusal that earlier use of the demo can explain: the thing
    /// exists already, or the user has revoked, archived or halted it.
    pub async fn call(
        &self,
        key: &str,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Option<Value>> {
        let mut request = self.client.request(method, format!("{}api/v1/{path}", self.url));
        if let Some(body) = body {
            request = request.json(body);
        }
        let reply = request.bearer_auth(key).send().await.into_diagnostic()?;
        match reply.status() {
            StatusCode::UNAUTHORIZED | StatusCode::NOT_FOUND | StatusCode::CONFLICT => Ok(None),
            status if status.is_success() => {
                Ok(Some(reply.json::<Success>().await.into_diagnostic()?.data))
            }
            status => bail!("{path} answered {status}: {}", reply.text().await.unwrap_or_default()),
        }
    }

    pub async fn get(&self, key: &str, path: &str) -> Result<Option<Value>> {
        self.call(key, Method::GET, path, None).await
    }

    pub async fn post(&self, key: &str, path: &str, body: &Value) -> Result<Option<Value>> {
        self.call(key, Method::POST, path, Some(body)).await
    }
}
