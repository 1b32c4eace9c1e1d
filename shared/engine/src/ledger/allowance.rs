//! How much room the limits leave one caller.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use writ_domain::id::LimitId;

use writ_domain::limit::{CountKey, Limit, LimitScope, NoValue, Per, Span, SpanFields, Tally};
use writ_domain::policy::Decision;

use super::charge::Demand;
use super::{Ledger, Metered};
use crate::Result;
use crate::config::Revision;
use crate::identity::{Caller, Permit, can};
use crate::storage::read_concurrently;

/// One limit, as it stands for one caller.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    pub limit_id: LimitId,
    pub name: String,
    pub dimension: String,
    pub unit: String,
    #[serde(flatten)]
    #[schema(value_type = SpanFields)]
    pub span: Span,
    pub scope: LimitScope,
    /// The path that it counts by. The value is not shown.
    #[schema(value_type = Option<String>)]
    pub per: Option<Per>,
    pub limit: u64,
    /// The room left before the call. Null when the value of `per` is not known.
    pub available: Option<u64>,
    /// What the call would take. Null when its input gives no amount.
    pub requested: Option<u64>,
    /// Null when that rests on lookups that were not read.
    pub fits: Option<bool>,
    /// When all the room is back.
    pub resets_at: Option<Timestamp>,
}

impl Ledger {
    /// Reads the room that each limit on a call has for it now.
    pub(crate) async fn allowances(
        &self,
        revision: &Revision,
        call: &impl Metered,
    ) -> Result<Vec<Allowance>> {
        let demands = Demand::all_on(revision, call).await?;
        let mut allowances = self.read_allowances(revision, demands).await?;
        if call.record().decision == Decision::undecided() {
            let by_lookup = |its: &&mut Allowance| {
                its.requested.is_none() || matches!(its.per, Some(Per::Lookup(_)))
            };
            allowances.iter_mut().filter(by_lookup).for_each(|its| its.fits = None);
        }
        Ok(allowances)
    }

    /// Reads that room for someone who looks at a parked call. Whoever decides must see it. A reader
    /// who may not read limits sees none otherwise, and the call's maker never decides it.
    pub async fn allowances_for_review(
        &self,
        caller: &Caller,
        call: &impl Metered,
    ) -> Result<Vec<Allowance>> {
        let is_maker = caller.name() == call.record().caller.principal;
        let decides = caller.can::<can::Decide>() && !is_maker;
        if !decides && !caller.can::<can::ReadLimits>() {
            return Ok(Vec::new());
        }
        self.allowances(&caller.revision, call).await
    }

    /// Reads the caller's own room under each limit that it can meet, with the name of the action
    /// that the limit is for.
    #[crate::boxed]
    pub async fn own_allowances(
        &self,
        caller: &Permit<can::Invoke>,
    ) -> Result<Vec<(Allowance, Option<String>)>> {
        let (revision, party) = (&caller.revision, caller.party());
        let (mut demands, mut names) = (Vec::new(), Vec::new());
        for limit in revision.all::<Limit>().await?.iter().filter(|limit| !limit.archived) {
            let action = match limit.action {
                Some(id) => revision.action_by_id(id).await?,
                None => None,
            };
            if action.as_ref().is_none_or(|its| !its.archived && its.is_open_to(caller.principal()))
            {
                let key = match limit.per {
                    Some(_) => Err(NoValue::Absent),
                    None => Ok(CountKey::new(limit.scope.owner(&party), None)),
                };
                demands.push(Demand { limit: limit.clone(), amount: None, key });
                names.push(action.map(|its| its.definition.name.clone()));
            }
        }
        Ok(self.read_allowances(revision, demands).await?.into_iter().zip(names).collect())
    }

    #[crate::boxed]
    async fn read_allowances(
        &self,
        revision: &Revision,
        demands: Vec<Demand>,
    ) -> Result<Vec<Allowance>> {
        let read = |Demand { limit, amount: requested, key }| async move {
            let now = self.clock.now();
            let tally = match &key {
                Ok(key) => self.tally(&revision.environment, &limit, key, now).await?,
                Err(_) => Tally::default(),
            };
            let available = key.is_ok().then(|| limit.amount.saturating_sub(tally.used(now)));
            let resets_at = limit.resets_at(&tally, now);
            Ok(Allowance {
                limit_id: limit.id,
                name: limit.name,
                dimension: limit.dimension,
                unit: limit.unit,
                span: limit.span,
                per: limit.per,
                scope: limit.scope,
                limit: limit.amount,
                available,
                requested,
                fits: Some(requested.zip(available).is_some_and(|(amount, room)| amount <= room)),
                resets_at,
            })
        };
        read_concurrently(demands.into_iter().map(read).collect()).await
    }
}
