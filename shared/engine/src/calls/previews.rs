//! Showing what a call would do, without doing it.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use writ_domain::access::Scope;
use writ_domain::adapter::{Fact, Hindrance};
use writ_domain::connection::{ACCOUNT_HOST, Account};
use writ_domain::fields::{Fields, Read};
use writ_domain::id::{PreviewId, VersionId};
use writ_domain::impact::Impact;
use writ_domain::invocation::{Invocation, Links, PreviewRequest, check_input_size};
use writ_domain::json;
use writ_domain::policy::{Decision, Effect};
use writ_domain::request::ShownRequest;

use super::call::Call;
use super::examine;
use super::holds::Allowance;
use crate::auth::Caller;
use crate::config::revision::Revision;
use crate::ports::{Condition, Put, Write};
use crate::storage::{layout, record};
use crate::{Engine, Error, Result};

/// An expired preview can be read and refreshed for this long.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub id: PreviewId,
    pub action_name: String,
    pub action_version_id: VersionId,
    pub input: Value,
    /// With its secret slots empty.
    pub request: ShownRequest,
    pub impact: Vec<Impact>,
    /// The connected account that it would act on.
    pub account: Option<Account>,
    /// What its adapter read at the provider.
    pub review: Vec<Fact>,
    /// The limits that apply, as they stood when the preview was made.
    pub allowances: Vec<Allowance>,
    pub decision: Decision,
    pub run_id: Option<String>,
    pub expires_at: Timestamp,
}

/// A call that was admitted and then set aside.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredPreview {
    record: Invocation,
    input: Value,
    review: Vec<Fact>,
    allowances: Vec<Allowance>,
    expires_at: Timestamp,
}

impl Engine {
    pub async fn preview(&self, caller: &Caller, action: &str, body: Value) -> Result<Preview> {
        caller.require(Scope::ACTIONS_INVOKE)?;
        let PreviewRequest { input, ttl_seconds, run_id } = PreviewRequest::from_value(body)?;
        check_input_size("input", &input).map_err(Error::TooLarge)?;
        self.make_preview(caller, action, input, Links { run_id, ..Links::default() }, ttl_seconds)
            .await
    }

    pub async fn stored_preview(&self, caller: &Caller, id: &str) -> Result<Preview> {
        self.show_preview(&caller.revision, self.load_preview(caller, id).await?).await
    }

    /// A new preview of the same input, as things stand now.
    pub async fn refresh_preview(&self, caller: &Caller, id: &str, body: Value) -> Result<Preview> {
        caller.require(Scope::ACTIONS_INVOKE)?;
        let ttl_seconds = Fields::read(body, PreviewRequest::read_ttl)?;
        let StoredPreview { record, input, .. } = self.load_preview(caller, id).await?;
        self.make_preview(caller, &record.action.id.to_string(), input, record.links, ttl_seconds)
            .await
    }

    /// A call that names a preview is made only if it is what that preview showed.
    pub(super) async fn check_preview(
        &self,
        caller: &Caller,
        id: PreviewId,
        call: &Call,
    ) -> Result<()> {
        let shown = self.load_preview(caller, &id.to_string()).await?;
        let (then, now) = (&shown.record, &call.record);
        let difference = if shown.expires_at <= self.now() {
            "has expired"
        } else if then.action.id != now.action.id {
            "is of another action"
        } else if then.action.version_id != now.action.version_id {
            "is of an earlier version of the action"
        } else if then.caller.end_user != now.caller.end_user
            || !json::equal(&shown.input, &call.input)
        {
            "is of another input or end user"
        } else if now.decision.effect != Effect::AutoDeny
            && examine::difference(then, now).is_some()
        {
            "is of another account, or of something that has since changed at the provider"
        } else {
            return Ok(());
        };
        Err(Error::Conflict(format!("The preview {id} {difference}. Make a new preview.")))
    }

    async fn make_preview(
        &self,
        caller: &Caller,
        action: &str,
        input: Value,
        links: Links,
        ttl_seconds: u32,
    ) -> Result<Preview> {
        let revision = &caller.revision;
        let action = revision.unarchived_action(action).await?;
        let mut admitted = self.admit(caller, &action, input, links).await?;
        if let Some(hindrance) = self.examine(revision, &mut admitted, caller.deadline).await? {
            let message = format!("The call could not be made: {hindrance}.");
            return Err(match hindrance {
                Hindrance::Unreachable(_) => Error::ProviderUnavailable(message),
                _ => Error::Conflict(message),
            });
        }
        let Call { record, input, review, .. } = admitted.call;
        let allowances = self.allowances(revision, &record).await?;
        let expires_at = self.now() + SignedDuration::from_secs(ttl_seconds.into());
        let key = layout::preview(&revision.environment, PreviewId(record.id.0));
        let stored = StoredPreview { record: *record, input, review, allowances, expires_at };
        let put = Put {
            expires_at: Some(expires_at + KEPT_FOR),
            ..record::put(key, &stored, Condition::Absent)
        };
        let saved = self.commit(vec![Write::Put(put)], caller.deadline).await?;
        saved.map_err(|_| Error::unavailable("a preview's id was taken"))?;
        self.show_preview(revision, stored).await
    }

    async fn load_preview(&self, caller: &Caller, id: &str) -> Result<StoredPreview> {
        let missing = || Error::not_found("preview", id);
        let key = layout::preview(&caller.revision.environment, id.parse().map_err(|_| missing())?);
        let (stored, _) =
            record::load::<StoredPreview>(&*self.ports.store, &key).await?.ok_or_else(missing)?;
        caller.require_own_or(&stored.record.caller, Scope::ACTIONS_READ)?;
        Ok(stored)
    }

    async fn show_preview(&self, revision: &Revision, stored: StoredPreview) -> Result<Preview> {
        let StoredPreview { record, input, review, allowances, expires_at } = stored;
        Ok(Preview {
            id: PreviewId(record.id.0),
            request: revision.shown_request(&record, &input).await?,
            action_name: record.action.name,
            action_version_id: record.action.version_id,
            input,
            impact: record.impact,
            account: record.account,
            review,
            allowances,
            decision: record.decision,
            run_id: record.links.run_id,
            expires_at,
        })
    }
}

impl Revision {
    /// The request of a recorded call. Only its digest is stored, so it is built again.
    pub async fn shown_request(&self, record: &Invocation, input: &Value) -> Result<ShownRequest> {
        let program = &self.compiled(&record.action).await?.program;
        let mut shown =
            program.prepare_on(input.clone(), record.id, record.basis.as_deref())?.request.shown();
        if let Some(host) = record.account.as_ref().and_then(|account| account.host.as_deref()) {
            shown.url = shown.url.replacen(ACCOUNT_HOST, host, 1);
        }
        Ok(shown)
    }
}
