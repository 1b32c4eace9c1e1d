//! Long polling for a call, an approval or a change.

use std::time::{Duration, Instant};

use miette::Result;
use serde_json::Value;

use super::{Client, Request};
use crate::terminal::progress;

/// The most that the API waits in one request.
const MAX_WAIT: Duration = Duration::from_secs(20);
/// A gateway that is shutting down answers at once, so each request is followed by a pause.
const PAUSE: Duration = Duration::from_millis(100);

impl Client {
    /// Reads an item again and again while `is_open` holds for it, and gives the last reading.
    pub async fn wait_while(
        &self,
        is_open: impl Fn(&Value) -> bool,
        request: Request,
        timeout: Duration,
    ) -> Result<Value> {
        let (start, _spinner) = (Instant::now(), progress("Waiting", None));
        loop {
            let turn = timeout.saturating_sub(start.elapsed()).min(MAX_WAIT);
            let seconds = turn.as_millis().div_ceil(1000);
            let item = self.send(request.clone().with("waitSeconds", seconds)).await?;
            if !is_open(&item) || start.elapsed() >= timeout {
                return Ok(item);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
