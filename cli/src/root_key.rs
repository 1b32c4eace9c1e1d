//! Finding the root key, for the commands that manage environments and keys.

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result, WrapErr};
use writ_domain::{document, sizes};

use crate::client::{Client, variable};
use crate::deployment::ROOT_KEY;
use crate::failure::Failure;
use crate::input;
use crate::serve::DEFAULT_DATA;

#[derive(clap::Args)]
pub struct RootKey {
    /// The data folder that holds root.key. This command needs the root key, and looks for it in
    /// WRIT_KEY, in WRIT_ROOT_KEY, and then in this folder if the gateway is on this machine.
    /// Otherwise it reads the key from a prompt or standard input
    #[arg(long, env = "WRIT_DATA", value_name = "DIR", default_value = DEFAULT_DATA)]
    data: PathBuf,
}

impl RootKey {
    /// Does `work` as root. If the gateway refuses the key, the error says where it came from.
    pub async fn act<T>(&self, work: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        let client = Client::without_key()?;
        let path = self.data.join("root.key");
        let file = path.display();
        let (key, if_refused) = match variable("WRIT_KEY") {
            Some(key) => {
                let advice = format!("put `WRIT_KEY=` before `writ` to use {file}, or to be asked");
                (key, format!("WRIT_KEY is not the root key ({advice})"))
            }
            None if let Some(key) = variable(ROOT_KEY) => {
                (key, format!("{ROOT_KEY} is not the root key of {}", client.address()))
            }
            None if client.is_local() && path.exists() => {
                let bytes = input::bytes(&path, sizes::SECRET)?;
                let key = document::text(&bytes).into_diagnostic()?.into_owned();
                (key, format!("{file} is not the root key of {}", client.address()))
            }
            None => {
                let key = input::secret("the root key").wrap_err_with(|| {
                    format!("WRIT_KEY is not set, and there is no {file} for {}", client.address())
                })?;
                (key, format!("that is not the root key of {}", client.address()))
            }
        };
        work(&client.with_key(&key)?).await.map_err(|report| {
            let is_refused = report.downcast_ref().is_some_and(Failure::refuses_the_key);
            if is_refused { report.wrap_err(if_refused) } else { report }
        })
    }
}
