//! Limits: how much calls may add up to in a span of time.

mod count;
mod overlap;
mod per;
mod rolling;
mod span;
mod split;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::count::{CountKey, Counter, Hold};
pub use self::overlap::{Coverage, check_overlap};
pub use self::per::{BadPer, BoundValues, NoValue, Per};
pub use self::rolling::{Flow, MAX_CLOCK_SKEW, Slot, Tally};
pub use self::span::{BadWindow, NotOneSpan, Period, Span, SpanFields, Window, WindowLength};
pub use self::split::{Holdings, Loan, SHARES, Share, Supply, Want};
use crate::access::Party;
use crate::action::Spec;
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::id::{ActionId, LimitId};
use crate::impact::{CALLS, Impact, quantity, read_measure};
use crate::lookup;
use crate::rule::{self, Rule};

/// Who shares one count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LimitScope {
    #[default]
    Environment,
    EndUser,
    Agent,
}

impl LimitScope {
    /// The agent or end user whose count a call by `party` adds to.
    pub fn owner(self, party: &Party) -> Option<&str> {
        match self {
            Self::Environment => None,
            Self::EndUser => party.end_user.as_deref(),
            Self::Agent => Some(&party.principal),
        }
    }

    /// Whether keyless calls may add to a limit of this scope. They must not be able to use up the
    /// room that keys have for other actions.
    pub fn admits_keyless(self, is_for_one_action: bool) -> bool {
        is_for_one_action || self == Self::Agent
    }
}

/// A limit as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    pub id: LimitId,
    pub name: String,
    pub dimension: String,
    pub unit: String,
    #[serde(flatten)]
    pub span: Span,
    pub amount: u64,
    /// The one action that it counts. It is kept by id, so that renaming the action does not escape it.
    pub action: Option<ActionId>,
    pub scope: LimitScope,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per: Option<Per>,
    pub archived: bool,
}

impl Limit {
    /// The limit as it is written, given the name of its action.
    pub fn terms(&self, action_name: Option<String>) -> NewLimit {
        let Self { name, dimension, unit, span, amount, scope, per, .. } = self.clone();
        NewLimit { name, dimension, unit, span, amount, action_name, scope, per }
    }

    /// Whether it counts the calls of an action whose impact is in these measures.
    pub fn covers(&self, action: ActionId, impact: &[Impact]) -> bool {
        !self.archived
            && self.action.is_none_or(|own| own == action)
            && counts(&self.dimension, &self.unit, impact)
    }

    /// Whether both count the same calls in the same way. Name and amount play no part in a count.
    pub fn counts_like(&self, other: &Self) -> bool {
        (&self.dimension, &self.unit, self.span, self.action, self.scope, &self.per)
            == (&other.dimension, &other.unit, other.span, other.action, other.scope, &other.per)
    }

    /// How much a call that it covers takes, unless the call's impact leaves that open.
    pub fn measure(&self, impact: &[Impact]) -> Option<u64> {
        measure(&self.dimension, &self.unit, impact)
    }

    /// The counter that has the count of `key` at `now`.
    pub fn counter(&self, key: &CountKey, now: Timestamp) -> Counter {
        let until = match self.span {
            Span::Calendar(period) => period.window(now).end,
            Span::Rolling(length) => Some(length.epoch_end(now)),
        };
        Counter { limit: self.id, until, bucket: key.bucket(self) }
    }

    /// The hold of a call that is claimed at `now`.
    pub fn hold(&self, key: &CountKey, amount: u64, now: Timestamp) -> Hold {
        let slot = match self.span {
            Span::Calendar(_) => None,
            Span::Rolling(length) => Some(length.slot(now)),
        };
        let spent_by_sending = self.dimension == CALLS;
        Hold { counter: self.counter(key, now), amount, slot, share: None, spent_by_sending }
    }

    /// The hold that stands for loans of `amount` which end at `ends`, and have not by `now`.
    pub fn hold_of_loans(
        &self,
        key: &CountKey,
        amount: u64,
        ends: Option<Timestamp>,
        now: Timestamp,
    ) -> Hold {
        let lent_at = match (self.span, ends) {
            (Span::Rolling(length), Some(ends)) => length.last_claim_freed_at(ends),
            _ => now,
        };
        self.hold(key, amount, lent_at)
    }

    /// When a count will have all its room again: the end of a period, or when a window has emptied.
    pub fn resets_at(&self, tally: &Tally, now: Timestamp) -> Option<Timestamp> {
        match self.span {
            Span::Calendar(period) => period.window(now).end,
            Span::Rolling(_) => tally.falls_to(0, now),
        }
    }

    /// Why a call of `wanted` does not fit, for the caller to read. It never quotes the `per` value,
    /// nor the room left under a looked-up one, which would show which calls share that value.
    pub fn refusal(&self, wanted: u64, tally: &Tally, now: Timestamp) -> String {
        let when = match self.span {
            Span::Calendar(period) => match period.window(now).end {
                Some(end) => format!("it resets at {end}"),
                None => "it does not reset".to_owned(),
            },
            Span::Rolling(_) => {
                match self.amount.checked_sub(wanted).and_then(|rest| tally.falls_to(rest, now)) {
                    Some(time) => format!("it would fit at {time}"),
                    None => "it would never fit".to_owned(),
                }
            }
        };
        let [left, whole, wanted] =
            [self.amount.saturating_sub(tally.used(now)), self.amount, wanted]
                .map(|amount| self.quantity(amount));
        let name = &self.name;
        let per = match &self.per {
            None => String::new(),
            Some(per @ Per::Input(_)) => format!(" for this {per}"),
            Some(per @ Per::Lookup(_)) => {
                return format!(
                    "The limit \"{name}\" allows {whole} for each {per}, and has no room for {wanted} more; {when}."
                );
            }
        };
        format!(
            "The limit \"{name}\" has {left} of {whole} left{per} and this call needs {wanted}; {when}."
        )
    }

    /// An amount of what it counts, in words.
    pub fn quantity(&self, amount: u64) -> String {
        quantity(amount, &self.dimension, &self.unit)
    }
}

/// Whether a limit in this measure counts a call with this impact.
pub fn counts(dimension: &str, unit: &str, impact: &[Impact]) -> bool {
    dimension == CALLS || declared(dimension, unit, impact).is_some()
}

/// How much a limit that [`counts`] a call takes for it. A call is one of `calls`, unless its action
/// declares that it is more.
pub fn measure(dimension: &str, unit: &str, impact: &[Impact]) -> Option<u64> {
    declared(dimension, unit, impact).map_or(Some(1), |part| part.amount)
}

fn declared<'a>(dimension: &str, unit: &str, impact: &'a [Impact]) -> Option<&'a Impact> {
    impact.iter().find(|part| part.dimension == dimension && part.unit == unit)
}

/// The words that follow a limit's amount, such as `in any 24h for each agent and input.customer`.
pub fn describe(span: Span, scope: LimitScope, per: Option<&Per>) -> String {
    let owner = match scope {
        LimitScope::Environment => None,
        LimitScope::EndUser => Some("end user".to_owned()),
        LimitScope::Agent => Some("agent".to_owned()),
    };
    let each: Vec<_> = owner.into_iter().chain(per.map(Per::to_string)).collect();
    match each.is_empty() {
        true => span.to_string(),
        false => format!("{span} for each {}", each.join(" and ")),
    }
}

/// A limit as it is written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewLimit {
    pub name: String,
    /// `money`, `calls`, `resource_mutations`, or a unit that an action declares.
    pub dimension: String,
    /// The currency, for money. `currency` is another name for it.
    #[schema(required = false)]
    pub unit: String,
    #[serde(flatten)]
    #[schema(value_type = SpanFields)]
    pub span: Span,
    /// Minor units for money, a count for anything else.
    pub amount: u64,
    pub action_name: Option<String>,
    #[schema(required = false)]
    pub scope: LimitScope,
    /// `input.<path>` or `lookup.<name>.<path>`. Each value of it has a count of its own.
    #[schema(value_type = Option<String>)]
    pub per: Option<Per>,
}

impl NewLimit {
    /// The live limit with these terms, for the action that it names.
    pub fn stored(self, id: LimitId, action: Option<ActionId>) -> Limit {
        let Self { name, dimension, unit, span, amount, scope, per, .. } = self;
        Limit { id, name, dimension, unit, span, amount, action, scope, per, archived: false }
    }

    /// The calls that it may count.
    pub fn coverage(&self) -> Coverage<'_, &str> {
        Coverage {
            dimension: &self.dimension,
            unit: &self.unit,
            action: self.action_name.as_deref(),
        }
    }

    /// Refuses a `per` that reads a lookup which the limit's action lacks.
    pub fn check_lookups(&self, action: Option<&Spec>) -> Result<(), Faults> {
        let mut faults = Faults::default();
        if let Some(name) = self.per.as_ref().and_then(Per::lookup) {
            faults.add_under("per", lookup::check_declared(name, action).err().unwrap_or_default());
        }
        faults.or(())
    }
}

impl Read for NewLimit {
    fn read(fields: &mut Fields) -> Option<Self> {
        fields.not_offered(&["resourcePrefix"]);
        let name = fields.required("name", name());
        let currency = fields.optional("currency", rule::text(1..=32));
        let unit = fields.optional("unit", rule::text(1..=32));
        if currency
            .as_ref()
            .zip(unit.as_ref())
            .is_some_and(|(currency, unit)| !currency.eq_ignore_ascii_case(unit))
        {
            fields.fault("unit", "must be the same as currency, or left out");
        }
        let unit_field = if currency.is_none() && unit.is_some() { "unit" } else { "currency" };
        let measure = read_measure(fields, unit_field, currency.or(unit));
        let span = Span::read(fields);
        let per = fields.optional("per", |value| rule::parsed(rule::text(1..=256)(value)?.into()));
        let amount = fields.required("amount", amount());
        let action_name = fields.optional("actionName", rule::text(1..=100));
        let scope = fields.optional("scope", rule::choice).unwrap_or_default();
        let (dimension, unit) = measure?;
        Some(Self {
            name: name?,
            dimension,
            unit,
            span: span?,
            per,
            amount: amount?,
            action_name,
            scope,
        })
    }
}

/// A request to rename a limit or to change its amount.
#[derive(Clone, Debug, ToSchema)]
pub struct LimitChange {
    pub name: Option<String>,
    pub amount: Option<u64>,
}

impl Read for LimitChange {
    fn read(fields: &mut Fields) -> Option<Self> {
        Some(Self {
            name: fields.optional("name", name()),
            amount: fields.optional("amount", amount()),
        })
    }
}

fn name() -> impl Rule<String> {
    rule::label(1..=200)
}

/// The rule for an amount, which must fit a store's signed 64-bit counter.
pub fn amount() -> impl Rule<u64> {
    rule::integer(0..=i64::MAX.unsigned_abs())
}
