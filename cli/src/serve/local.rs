//! The server in this process, from its options to its greeting.

use std::sync::Arc;

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use url::Url;
use writ_engine::Services;
use writ_engine::ports::Clock;
use writ_local::{DataFolder, ROOT_KEY};
use writ_server::{Listener, Server};

use super::backing;
use super::demo::Demo;
use super::options::Options;
use crate::deployment::{self, report};

/// A running gateway. Dropping it stops it without waiting.
pub struct LocalServer {
    server: Server,
    url: Url,
    greeting: String,
}

impl LocalServer {
    /// Returns once the server is ready for calls.
    pub async fn start(mut options: Options, clock: Arc<dyn Clock>) -> Result<Self> {
        let listener = Listener::bind(options.listen).into_diagnostic()?;
        let url = listener.url().into_diagnostic()?;
        let mut is_new = false;
        let (server, root_key, demo) = match &options.store {
            Some(_) if options.demo => {
                bail!("the demo runs on a data folder, and not with --store")
            }
            Some(store) => {
                let server = backing::on_database(store, clock, options.settings(&url)).await?;
                (server, deployment::ROOT_KEY.to_owned(), None)
            }
            None => {
                let folder = DataFolder::open(options.data()).into_diagnostic()?;
                is_new = !folder.has_database();
                let demo = options.demo.then(|| Demo::prepare(&folder)).transpose()?;
                options.allow_egress.extend(demo.iter().map(|(demo, _)| demo.egress()));
                let (server, vault) =
                    backing::on_folder(&folder, clock, options.settings(&url)).await?;
                let root_key = folder.path().join(ROOT_KEY).display().to_string();
                (server, root_key, demo.map(|demo| (demo, folder, vault)))
            }
        };
        let services = server.services();

        let mut greeting = format!(
            "Writ is listening on {}\nThe root key is in {root_key}\nThe console is at {url}console",
            url.origin().ascii_serialization()
        );
        if let Some(address) = options.metrics_listen {
            let listener = Listener::bind(address).into_diagnostic()?;
            greeting += &format!("\nMetrics are at {}metrics", listener.url().into_diagnostic()?);
            server.serve_metrics(listener);
        }
        if let Some(notice) =
            writ_api::held_calls_notice(&services.admin.recovery).await.map_err(report)?
        {
            tracing::warn!("{notice}");
            greeting += &format!("\n{notice}");
        }
        server.serve(listener);
        if let Some(((demo, shop), folder, vault)) = demo {
            server.serve_beside(shop, demo.router(&services.base.settings)?);
            let tour = demo.set_up(&folder, &*vault, &url, &services.approve).await;
            greeting += &tour.wrap_err("cannot set up the demo")?;
        } else if is_new {
            greeting +=
                "\nThis gateway is new. Run `writ init` to make its first keys from the root key";
        }
        Ok(Self { server, url, greeting })
    }

    /// Where it listens.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Every function's services.
    pub fn services(&self) -> &Services {
        self.server.services()
    }

    /// What a person needs to know to make a first call.
    pub fn greeting(&self) -> &str {
        &self.greeting
    }

    /// Takes no more calls, finishes those in flight, and lets go of its store.
    pub async fn stop(self) {
        self.server.stop().await;
    }
}
