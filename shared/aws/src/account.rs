//! How the three services are reached. There is no provider chain: credentials come from the
//! variables that Lambda sets, so nothing can fall back to a profile or a metadata service.

use std::error::Error;
use std::time::Duration;

use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_sdk_dynamodb::config::{
    BehaviorVersion, Credentials, IdentityCache, Region, SharedCredentialsProvider,
    StalledStreamProtectionConfig,
};
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_types::SdkConfig;
use writ_engine::ports::Unavailable;

use crate::variable::{BadVariable, optional, required};

/// The services answer in milliseconds, so a try that takes this long is better made again.
const TIMEOUT: Duration = Duration::from_secs(3);
/// A socket that has sat through a longer freeze is probably dead.
const IDLE_SOCKET: Duration = Duration::from_secs(30);

/// A region, credentials and one pool of connections. Requests that are safe to repeat are tried
/// up to three times.
#[derive(Clone)]
pub struct Account(pub(crate) SdkConfig);

impl Account {
    /// Reads the region and credentials from the environment variables that Lambda sets.
    pub fn from_env() -> Result<Self, BadVariable> {
        let credentials = Credentials::new(
            required("AWS_ACCESS_KEY_ID")?,
            required("AWS_SECRET_ACCESS_KEY")?,
            optional("AWS_SESSION_TOKEN"),
            None,
            "environment",
        );
        Ok(Self::new(required("AWS_REGION")?, credentials, optional("AWS_ENDPOINT_URL"), TIMEOUT))
    }

    /// Every service at one emulated `endpoint`, with credentials that open nothing.
    pub fn emulated(endpoint: &str, timeout: Duration) -> Self {
        let credentials = Credentials::new("test", "test", None, None, "emulated");
        Self::new("us-east-1".into(), credentials, Some(endpoint.into()), timeout)
    }

    fn new(
        region: String,
        credentials: Credentials,
        endpoint: Option<String>,
        timeout: Duration,
    ) -> Self {
        let http = aws_smithy_http_client::Builder::new()
            .pool_idle_timeout(IDLE_SOCKET)
            .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
            .build_https();
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(timeout)
            .operation_timeout(timeout * 2);
        let mut config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(region))
            .credentials_provider(SharedCredentialsProvider::new(credentials))
            .identity_cache(IdentityCache::no_cache())
            .http_client(http)
            .timeout_config(timeouts.build())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(50)));
        config.set_endpoint_url(endpoint);
        Self(config.build())
    }
}

/// What went wrong, in words for the log. The SDK's own full report is not used, since it quotes
/// the raw reply, which may hold a record or a secret.
pub(crate) fn unavailable<E>(operation: &str, error: &SdkError<E>) -> Unavailable
where
    E: ProvideErrorMetadata + Error + 'static,
{
    let cause = match (error.code(), error.raw_response()) {
        (Some(code), _) => format!("{code}: {}", error.message().unwrap_or_default()),
        (None, Some(reply)) => format!("an unreadable reply with status {}", reply.status()),
        (None, None) => {
            let chain = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
            chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
        }
    };
    Unavailable(format!("{operation}: {cause}"))
}
