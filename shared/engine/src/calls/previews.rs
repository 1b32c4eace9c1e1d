//! Showing what a call would do, without doing it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use utoipa::ToSchema;
use writ_domain::adapter::Fact;
use writ_domain::connection::Account;
use writ_domain::id::{PreviewId, VersionId};
use writ_domain::impact::Impact;
use writ_domain::invocation::personal_data::Bindings;
use writ_domain::invocation::{Input, Invocation, Links, PreviewRequest, check_input_size};
use writ_domain::json;
use writ_domain::lookup::Lookups;
use writ_domain::policy::{Decision, Effect};
use writ_domain::principal_budget::Budget;
use writ_domain::request::ShownRequest;

use super::admit::admit;
use super::call::Call;
use super::in_flight::InFlight;
use super::log::CallLog;
use super::preflight::{Preflights, check_same_binding};
use crate::base::Base;
use crate::runtime::workload::{hold_request, offload};

use crate::identity::{Caller, Permit, can};
use crate::ledger::{Allowance, Budgets, Ledger};
use crate::ports::{Condition, Key, Put, Write};
use crate::runtime::Clock;
use crate::storage::{Committed, Storage, layout, record};
use crate::{Error, Result};

/// An expired preview can be read and refreshed for this long.
const RETENTION: SignedDuration = SignedDuration::from_hours(24);

/// What a call would send, take and meet.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub id: PreviewId,
    pub action_name: String,
    pub action_version_id: VersionId,
    #[schema(value_type = Value)]
    pub input: Input,
    /// With its secret slots empty.
    pub request: ShownRequest,
    pub impact: Vec<Impact>,
    /// The connected account that it would act on.
    pub account: Option<Account>,
    /// What its adapter read at the provider.
    pub review: Vec<Fact>,
    /// The limits that apply, as they stood when the preview was made.
    pub allowances: Vec<Allowance>,
    /// Null when the action has lookups and the key lacks `actions:read`, so that they were not read.
    pub decision: Option<Decision>,
    /// What the lookups gave, for a key with `actions:read`.
    pub lookups: Option<Lookups>,
    pub run_id: Option<String>,
    pub expires_at: Timestamp,
}

/// A call that was admitted and then set aside.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredPreview {
    record: Invocation,
    input: Input,
    review: Vec<Fact>,
    #[serde(default, skip_serializing_if = "Lookups::is_empty")]
    lookups: Lookups,
    allowances: Vec<Allowance>,
    expires_at: Timestamp,
    /// When it is removed. In format 1 that was always [`RETENTION`] after it expired.
    keep_until: Option<Timestamp>,
}

/// Makes and reads previews.
pub struct Previews {
    preflights: Arc<Preflights>,
    in_flight: InFlight,
    ledger: Arc<Ledger>,
    budgets: Arc<Budgets>,
    storage: Arc<Storage>,
    clock: Arc<Clock>,
}

impl Previews {
    pub(crate) fn new(base: &Base, preflights: &Arc<Preflights>) -> Self {
        let Base { ledger, budgets, storage, clock, .. } = base.clone();
        Self {
            preflights: preflights.clone(),
            in_flight: InFlight::new(base),
            ledger,
            budgets,
            storage,
            clock,
        }
    }

    /// Previews a call to `action`.
    #[crate::boxed]
    pub async fn create(
        &self,
        caller: &Permit<can::Invoke>,
        action: &str,
        request: PreviewRequest,
    ) -> Result<Preview> {
        let PreviewRequest { input, ttl_seconds, run_id } = request;
        let budgets = self.budgets.of(caller.environment(), caller.name());
        budgets.check(&[Budget::UnsentBytes]).await?;
        check_input_size("input", &input)?;
        let (revision, links) = (&caller.revision, Links { run_id, ..Links::default() });
        let action = revision.unarchived_action(action).await?;
        let _place = self.in_flight.enter(caller, Some(&action.definition.spec))?;
        let mut admitted = admit(caller, &action, self.clock.new_id(), input, links).await?;
        // Lookups cost the caller nothing and leave no record, so an agent could probe them by previews.
        let skips_lookups =
            !admitted.version.program.lookups().is_empty() && !caller.can::<can::ReadActions>();
        match skips_lookups {
            true => {
                self.preflights.bind_undecided(revision, &mut admitted, caller.deadline).await?
            }
            false => {
                self.preflights.bind(revision, &action, &mut admitted, caller.deadline).await?
            }
        }
        let allowances = self.ledger.allowances(revision, &admitted.call).await?;
        let (environment, id) = (caller.environment(), PreviewId(admitted.call.record.id.0));
        let sealed = match admitted.call.originals().and_then(|real| real.input.as_ref()) {
            Some(input) => Some(revision.keys.sealer.seal(&context(environment, id), input).await?),
            None => None,
        };
        let Call { mut record, input, review, lookups, .. } = admitted.call;
        Bindings::take(&mut record);
        let expires_at = self.clock.now() + SignedDuration::from_secs(ttl_seconds.into());
        let data_ttl = admitted.version.spec.data_ttl_seconds;
        let retention =
            data_ttl.map_or(RETENTION, |ttl| RETENTION.min(SignedDuration::from_secs(ttl.into())));
        let (record, keep_until) = (*record, Some(expires_at + retention));
        let stored =
            StoredPreview { record, input, review, lookups, allowances, expires_at, keep_until };
        let mut puts =
            vec![record::put(layout::preview(environment, id), &stored, Condition::Absent)];
        if let Some(sealed) = sealed {
            puts.push(record::put(
                layout::sealed_preview(environment, id),
                &sealed,
                Condition::Always,
            ));
        }
        if let Some(user) = &stored.record.caller.end_user {
            let key = Key::new(layout::previews_for(environment, user), id.0.to_string());
            puts.push(record::put(key, &(), Condition::Always));
        }
        let expiring = |put| Write::Put(Put { expires_at: keep_until, ..put });
        let mut writes: Vec<_> = puts.into_iter().map(expiring).collect();
        budgets.charge(&mut writes);
        if let Committed::Blocked(blocked) = self.storage.commit(writes, caller.deadline).await? {
            budgets.check_blocked(&blocked)?;
            return Err(Error::unavailable("a preview's id was taken"));
        }
        stored.show(caller).await
    }

    /// Reads a preview as it was made.
    #[crate::boxed]
    pub async fn get(&self, caller: &Caller, id: &str) -> Result<Preview> {
        self.load(caller, id).await?.show(caller).await
    }

    /// Makes a new preview of the same input, as things stand now.
    #[crate::boxed]
    pub async fn refresh(
        &self,
        caller: &Permit<can::Invoke>,
        id: &str,
        ttl_seconds: u32,
    ) -> Result<Preview> {
        let stored = self.load(caller, id).await?;
        // The real values would go to lookups and preflights on another's behalf.
        if stored.record.privacy.is_masked() && !caller.owns(&stored.record.caller) {
            return Err(Error::Forbidden(
                "Only whoever made a masked preview can refresh it.".into(),
            ));
        }
        let (input, record) = (self.real_input(caller, &stored).await?, stored.record);
        hold_request(input.size())?;
        let request = PreviewRequest { input, ttl_seconds, run_id: record.links.run_id.clone() };
        self.create(caller, &record.action.id.to_string(), request).await
    }

    /// Refuses a call that names a preview, unless it is what that preview showed.
    pub(super) async fn check_matches(
        &self,
        caller: &Caller,
        id: PreviewId,
        call: &Call,
    ) -> Result<()> {
        let shown = self.load(caller, &id.to_string()).await?;
        let (then, now) = (&shown.record, &call.record);
        let input = self.real_input(caller, &shown).await?;
        let is_same_input = || json::equal(&input.tree(), &call.real_input().tree());
        let difference = if shown.expires_at <= self.clock.now() {
            "has expired"
        } else if then.action.id != now.action.id {
            "is for another action"
        } else if then.action.version_id != now.action.version_id {
            "is for an earlier version of the action"
        } else if then.caller.end_user != now.caller.end_user
            || !offload(shown.input.size() + call.input.size(), is_same_input).await
        {
            "is for another input or end user"
        } else if now.decision.effect != Effect::AutoDeny && check_same_binding(then, now).is_err()
        {
            "is for another account, or for something that has since changed at the provider"
        } else {
            return Ok(());
        };
        Err(Error::Conflict(format!("The preview {id} {difference}. Make a new preview.")))
    }

    async fn real_input(&self, caller: &Caller, preview: &StoredPreview) -> Result<Input> {
        if !preview.record.privacy.is_masked() {
            return Ok(preview.input.clone());
        }
        let (environment, id) = (caller.environment(), PreviewId(preview.record.id.0));
        let sealed = self.storage.load::<String>(&layout::sealed_preview(environment, id)).await?;
        let (sealed, context) = (sealed.unzip().0.unwrap_or_default(), context(environment, id));
        let opened = caller.revision.keys.sealer.open(&context, &sealed).await?;
        opened.ok_or_else(|| Error::not_found("preview", &id.to_string()))
    }

    async fn load(&self, caller: &Caller, id: &str) -> Result<StoredPreview> {
        let missing = || Error::not_found("preview", id);
        let key = layout::preview(caller.environment(), id.parse().map_err(|_| missing())?);
        let (stored, _) = self.storage.load::<StoredPreview>(&key).await?.ok_or_else(missing)?;
        // The store may take days to remove an item that has expired.
        if stored.keep_until.unwrap_or(stored.expires_at + RETENTION) <= self.clock.now() {
            return Err(missing());
        }
        CallLog::check_may_read(caller, &stored.record)?;
        Ok(stored)
    }
}

fn context(environment: &str, id: PreviewId) -> String {
    format!("preview\n{environment}\n{id}")
}

impl StoredPreview {
    async fn show(self, caller: &Caller) -> Result<Preview> {
        let Self { record, input, review, lookups, allowances, expires_at, .. } = self;
        Ok(Preview {
            id: PreviewId(record.id.0),
            request: caller.revision.shown_request(&record, &input).await?,
            action_name: record.action.name,
            action_version_id: record.action.version_id,
            input,
            impact: record.impact,
            account: record.account,
            review,
            allowances,
            decision: Some(record.decision).filter(|decision| *decision != Decision::undecided()),
            lookups: Some(lookups)
                .filter(|its| !its.is_empty() && caller.can::<can::ReadActions>()),
            run_id: record.links.run_id,
            expires_at,
        })
    }
}
