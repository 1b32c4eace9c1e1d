//! Changes to configuration, as the gateway tells of them.

mod text;

use std::collections::BTreeMap;
use std::time::Duration;

use miette::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use writ_domain::change::{BacktestReport, ChangeStatus, ChangeSummary, PlanReport, Step};

pub use self::text::{diff, outcome, replay, steps, waiting};
use crate::client::{Client, Request, shaped};
use crate::terminal::{Text, progress};

/// A change, with all its steps.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    #[serde(flatten)]
    pub summary: ChangeSummary,
    pub environment: String,
    pub steps: Vec<Step>,
    #[serde(skip_serializing)]
    next_steps_cursor: Option<String>,
    #[serde(flatten)]
    pub report: PlanReport,
    pub replay: Option<BacktestReport>,
    #[serde(default, skip_serializing)]
    pub lacks: BTreeMap<String, String>,
    #[serde(default, skip_serializing)]
    pub needs_approval: bool,
    #[serde(skip_serializing)]
    pub voided_calls: Option<usize>,
}

impl Change {
    /// Sends a request whose answer is a change, and fetches the steps that did not fit in it.
    pub async fn read(client: &Client, request: Request) -> Result<Self> {
        let mut change: Self = client.read(request).await?;
        if let Some(cursor) = change.next_steps_cursor.take() {
            let rest = Request::get(&["changes", &change.summary.id.to_string(), "steps"]);
            let rest: Vec<Step> = shaped(client.list(rest.with("cursor", cursor)).await?.into())?;
            change.steps.extend(rest);
        }
        Ok(change)
    }

    /// Reads the change that has this id.
    pub async fn get(client: &Client, id: &str) -> Result<Self> {
        Self::read(client, Request::get(&["changes", id])).await
    }

    /// Fetches the remaining pages of a dry run's replay, and shows how far that has come.
    pub async fn finish_replay(&mut self, client: &Client) -> Result<()> {
        let Some(report) = &mut self.replay else { return Ok(()) };
        let seconds = |report: &BacktestReport, time: jiff::Timestamp| {
            time.duration_since(report.since).as_secs().unsigned_abs()
        };
        let bar = progress("Replaying seconds of calls", Some(seconds(report, report.until)));
        let pages = Request::get(&["changes", &self.summary.id.to_string(), "replay"]);
        while let Some(cursor) = &report.next_cursor {
            bar.set_position(seconds(report, report.through));
            let mut page: BacktestReport =
                client.read(pages.clone().with("cursor", cursor)).await?;
            page.changed.splice(..0, std::mem::take(&mut report.changed));
            *report = page;
        }
        Ok(())
    }

    /// Its steps and its replay, for a person.
    pub fn text(&self) -> Text {
        let mut text = steps(&self.steps);
        text.append(self.replay.as_ref().map(replay).unwrap_or_default());
        text
    }
}

/// Waits for as long as a change's status passes `holds`.
pub async fn wait(
    client: &Client,
    change: ChangeSummary,
    holds: impl Fn(ChangeStatus) -> bool,
) -> Result<ChangeSummary> {
    if !holds(change.status) {
        return Ok(change);
    }
    let is_open = |change: &Value| ChangeStatus::deserialize(&change["status"]).is_ok_and(&holds);
    let request = Request::get(&["changes", &change.id.to_string()]);
    shaped(client.wait_while(is_open, request, Duration::MAX).await?)
}
