//! Waiting for what becomes of a call or an approval.

use std::process::ExitCode;
use std::time::Duration;

use miette::{IntoDiagnostic, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use writ_domain::approval::ApprovalStatus;

use super::calls::is_open;
use super::flow::{Run, exit_code};
use super::table::APPROVAL;
use crate::client::Request;

impl Run<'_> {
    pub async fn await_call(&self, request: Request) -> Result<ExitCode> {
        let call = self.wait_while(is_open, request).await?;
        let code = self.conclude(&call)?;
        if is_open(&call) {
            bail!("stopped waiting; the call is still open and may yet be sent");
        }
        Ok(code)
    }

    pub async fn await_approval(&self, request: Request) -> Result<ExitCode> {
        let status = |approval: &Value| ApprovalStatus::deserialize(&approval["status"]);
        let is_pending = |approval: &Value| status(approval).ok() == Some(ApprovalStatus::Pending);
        let approval = self.wait_while(is_pending, request).await?;
        self.show_record(&approval, APPROVAL)?;
        if is_pending(&approval) {
            bail!("stopped waiting; the approval is still pending");
        }
        Ok(exit_code(status(&approval).into_diagnostic()? == ApprovalStatus::Approved))
    }

    /// Waits while `holds`, for no longer than the command's `--timeout`.
    pub async fn wait_while(
        &self,
        holds: impl Fn(&Value) -> bool,
        request: Request,
    ) -> Result<Value> {
        let timeout = self.given.get_one("timeout").copied().unwrap_or(Duration::MAX);
        self.client.wait_while(holds, request, timeout).await
    }
}
