//! The options of `writ serve`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::value_parser;
use secrecy::SecretString;
use tracing_subscriber::filter::Targets;
use url::Url;
use writ_domain::address::EgressRule;
use writ_engine::Settings;
use writ_engine::settings::{provider_url, web_url};

pub const DEFAULT_DATA: &str = "writ-data";
const DEMO_DATA: &str = "writ-demo";

#[derive(Clone, Debug, clap::Args)]
#[command(after_help = "\
On its first start, the server makes its data folder and a root key in it. Then run `writ init` to \
make the keys for everyday use.

With --store, every server needs the same WRIT_ROOT_KEY, WRIT_SIGNING_KEY and WRIT_VAULT_KEY. \
Without it, you can set WRIT_VAULT_KEY to use that key instead of the file DIR/vault.key.

Examples:
  writ serve --demo
  writ serve
  writ serve --allow-egress 127.0.0.1:3000
  writ serve --listen 0.0.0.0:8750 --public-url https://writ.example.com")]
pub struct Options {
    /// The folder for the database and keys [default: writ-data, or writ-demo with --demo]
    #[arg(long, env = "WRIT_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,

    /// A PostgreSQL database to use instead of the folder. Several servers can share it
    #[arg(long, env = "WRIT_STORE", value_name = "URL", hide_env_values = true)]
    pub store: Option<SecretString>,

    /// The address to listen on. Port 0 picks any free port
    #[arg(long, env = "WRIT_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    #[arg(default_value_t = Options::default().listen)]
    pub listen: SocketAddr,

    /// Let actions reach this private or loopback address, which is otherwise refused. Credentials
    /// may be sent to it over plain http
    #[arg(long, env = "WRIT_ALLOW_EGRESS", value_name = "HOST:PORT|CIDR", value_delimiter = ',')]
    pub allow_egress: Vec<EgressRule>,

    /// Send a built-in adapter's requests to another address, for tests: stripe=URL, github=URL or resend=URL
    #[arg(long, env = "WRIT_PROVIDER_URL", value_name = "NAME=URL", value_delimiter = ',')]
    #[arg(value_parser = provider_url)]
    pub provider_url: Vec<(String, Url)>,

    /// The address at which people reach this server, for links and OAuth [default: --listen]
    #[arg(long, env = "WRIT_PUBLIC_URL", value_name = "URL", value_parser = web_url)]
    pub public_url: Option<Url>,

    /// How many days to keep finished calls and their idempotency keys
    #[arg(long, env = "WRIT_RETENTION_DAYS", value_name = "DAYS")]
    #[arg(default_value_t = Options::default().retention_days)]
    #[arg(value_parser = value_parser!(u32).range(1..=36_500))]
    pub retention_days: u32,

    /// Serve Prometheus metrics at /metrics on this address
    #[arg(long, env = "WRIT_METRICS_LISTEN", value_name = "HOST:PORT", value_parser = address)]
    pub metrics_listen: Option<SocketAddr>,

    /// What to log: a level, or TARGET=LEVEL pairs [default: warn,writ=info]
    #[arg(long, env = "WRIT_LOG", value_name = "FILTER")]
    pub log: Option<Targets>,

    /// Also run a small demo shop, set up actions and rules for it, and print commands to try
    #[arg(long, env = "WRIT_DEMO", value_parser = BoolishValueParser::new())]
    pub demo: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            data: None,
            store: None,
            listen: (Ipv4Addr::LOCALHOST, 8750).into(),
            allow_egress: Vec::new(),
            provider_url: Vec::new(),
            public_url: None,
            retention_days: 90,
            metrics_listen: None,
            log: None,
            demo: false,
        }
    }
}

impl Options {
    pub(super) fn data(&self) -> &Path {
        self.data.as_deref().unwrap_or(Path::new(if self.demo { DEMO_DATA } else { DEFAULT_DATA }))
    }

    pub(super) fn settings(&self, served_at: &Url) -> Settings {
        Settings {
            egress: self.allow_egress.iter().cloned().collect(),
            public_url: Some(self.public_url.as_ref().unwrap_or(served_at).clone()),
            provider_urls: self.provider_url.iter().cloned().collect(),
            retention: Duration::from_hours(24 * u64::from(self.retention_days)),
            streams: true,
            on_loopback: self.listen.ip().to_canonical().is_loopback(),
            ..Settings::default()
        }
    }
}

/// An argument that names no address to listen on.
#[derive(Debug, thiserror::Error)]
#[error("expected HOST:PORT, such as 127.0.0.1:8750 or 0.0.0.0:8750")]
struct InvalidAddress;

/// Of a name's addresses, IPv4 is the one that every client tries.
fn address(text: &str) -> Result<SocketAddr, InvalidAddress> {
    let found = text.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    found.ok_or(InvalidAddress)
}
