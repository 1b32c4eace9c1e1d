//! How much one call changes: the declaration, and its value for an input.

mod amount;
mod display;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

pub(crate) use self::amount::Amount;
use self::amount::{AmountError, Term};
pub use self::display::{grouped, major_units, quantity};
use crate::fault::Faults;
use crate::fields::{Fields, Read};
use crate::rule::{Rule, choice, refuse, string};

/// The dimension whose unit is a currency.
pub const MONEY: &str = "money";
/// The dimension that counts changed records.
pub const RESOURCE_MUTATIONS: &str = "resource_mutations";
/// The dimension in which every call counts, whatever its action declares.
pub const CALLS: &str = "calls";
pub(crate) const EMAILS: &str = "emails";

/// Whether an impact's amount is exact or an upper bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Exact,
    /// The call changes at most this much.
    UpperBound,
}

/// How much each call of an action changes, as an operator declares it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ImpactDeclaration {
    /// `money`, `resource_mutations`, or a name of your own.
    pub dimension: String,
    /// The currency for `money`; otherwise the dimension again.
    #[schema(required = false)]
    pub unit: String,
    /// An integer, `input.<path>` or `count(input.<path>)`, with one optional `* <integer>`.
    /// `lookup.<name>` may stand in place of `input`.
    pub amount: String,
    pub bound: Bound,
}

/// What one call changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Impact {
    pub dimension: String,
    pub unit: String,
    /// Null when the input that it depends on was left out.
    pub amount: Option<u64>,
    pub bound: Bound,
}

impl ImpactDeclaration {
    /// The path of the input that gives the amount, and the JSON Schema type that it must have.
    pub fn measured_input(&self) -> Option<(String, &'static str)> {
        match Amount::parse(&self.amount).ok().filter(|amount| amount.lookup().is_none())?.term {
            Term::Literal(_) => None,
            Term::Value(path) => Some((path.to_string(), "integer")),
            Term::Count(path) => Some((path.to_string(), "array")),
        }
    }

    /// What the declaration means for any call, as a sentence for a model.
    pub(crate) fn describe(&self) -> String {
        let at_most = if self.bound == Bound::UpperBound { "at most " } else { "" };
        let Some(Amount { term, root, factor }) =
            Amount::parse(&self.amount).ok().filter(|_| self.dimension == MONEY)
        else {
            return format!("Uses {}: {at_most}{}.", self.unit, self.amount);
        };
        let money = |number: u64| quantity(number.saturating_mul(factor), MONEY, &self.unit);
        let amount = match term {
            Term::Literal(number) => money(number),
            Term::Value(path) => format!("{root}.{path}, where 100 is {}", money(100)),
            Term::Count(path) => format!("{} for each item of {root}.{path}", money(1)),
        };
        format!("Moves money: {at_most}{amount}.")
    }

    pub(crate) fn exactly(amount: &str, dimension: &str, unit: &str) -> Self {
        let [amount, dimension, unit] = [amount, dimension, unit].map(str::to_owned);
        Self { dimension, unit, amount, bound: Bound::Exact }
    }

    pub(crate) fn one_mutation() -> Self {
        Self::exactly("1", RESOURCE_MUTATIONS, RESOURCE_MUTATIONS)
    }

    /// What one call of this declaration changes, once its amount is known.
    pub(crate) fn measured(&self, amount: Option<u64>) -> Impact {
        Impact {
            dimension: self.dimension.clone(),
            unit: self.unit.clone(),
            amount,
            bound: self.bound,
        }
    }
}

impl Read for ImpactDeclaration {
    fn read(fields: &mut Fields) -> Option<Self> {
        let unit = fields.optional("unit", string);
        let measure = settle_measure(fields, dimension, "unit", unit);
        let amount = fields.required("amount", |value: Value| {
            let text = value.as_str().ok_or_else(|| refuse(AmountError::Syntax))?;
            Amount::parse(text).map(|_| text.to_owned()).map_err(refuse)
        });
        let bound = fields.required("bound", choice);
        let (dimension, unit) = measure?;
        Some(Self { dimension, unit, amount: amount?, bound: bound? })
    }
}

/// Reads `dimension` in any case and settles the unit; both come back in lower case.
/// `unit_field` is where a fault in the unit is reported.
pub fn read_measure(
    fields: &mut Fields,
    unit_field: &str,
    unit: Option<String>,
) -> Option<(String, String)> {
    settle_measure(
        fields,
        |value| dimension(string(value)?.to_ascii_lowercase().into()),
        unit_field,
        unit,
    )
}

fn dimension(value: Value) -> Result<String, Faults> {
    let fits = |name: &String| {
        name.len() <= 32
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
    };
    string(value).ok().filter(fits).ok_or_else(|| {
        refuse("must be money, resource_mutations, or a name that matches ^[a-z][a-z0-9_]{0,31}$")
    })
}

fn settle_measure(
    fields: &mut Fields,
    rule: impl Rule<String>,
    unit_field: &str,
    unit: Option<String>,
) -> Option<(String, String)> {
    let dimension = fields.required("dimension", rule)?;
    let unit = unit.map_or_else(|| dimension.clone(), |unit| unit.to_ascii_lowercase());
    if dimension == MONEY && !is_currency(&unit) {
        fields.fault(unit_field, "must be a three-letter currency, such as usd, for money");
    } else if dimension != MONEY && unit != dimension {
        fields.fault(
            unit_field,
            format!("must be {dimension} or left out; only money has a currency"),
        );
    } else {
        return Some((dimension, unit));
    }
    None
}

pub(crate) fn is_currency(code: &str) -> bool {
    code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_lowercase())
}
