//! The `amount` expression of an impact: its syntax, and its value for one call.

use serde_json::Value;

use crate::fault::Faults;
use crate::json;
use crate::path::Path;

/// Counters are signed 64-bit integers in every store.
const MAX_AMOUNT: u64 = i64::MAX as u64;
const INPUT: &str = "input";
const LOOKUP: &str = "lookup";

/// Why a text is not an amount expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error(
        "must be a string: an integer such as \"1\", \"input.<path>\" or \
         \"count(input.<path>)\", where lookup.<name> may stand for input, with one optional \"* <integer>\""
    )]
    Syntax,
    #[error("must be at most {MAX_AMOUNT}")]
    TooLarge,
}

/// A parsed `amount` expression.
#[derive(Clone, Debug)]
pub(crate) struct Amount {
    pub(super) term: Term,
    /// What its path starts from: [`INPUT`] or [`LOOKUP`].
    pub(super) root: &'static str,
    pub(super) factor: u64,
}

#[derive(Clone, Debug)]
pub(super) enum Term {
    Literal(u64),
    Value(Path),
    Count(Path),
}

impl Amount {
    pub fn parse(text: &str) -> Result<Self, AmountError> {
        let integer = |text: &str| {
            let digits = text.bytes().all(|byte| byte.is_ascii_digit());
            text.parse()
                .ok()
                .filter(|number| digits && *number <= MAX_AMOUNT)
                .ok_or(AmountError::Syntax)
        };
        let is_of_lookup =
            text.trim_start().trim_start_matches("count(").trim_start().starts_with(LOOKUP);
        let root = if is_of_lookup { LOOKUP } else { INPUT };
        let input = |text: &str| {
            text.strip_prefix(root)
                .and_then(|rest| rest.strip_prefix('.'))
                .and_then(|path| Path::parse(path).ok())
                .ok_or(AmountError::Syntax)
        };
        let (term, factor) = text.split_once('*').unwrap_or((text, "1"));
        let (term, factor) = (term.trim(), integer(factor.trim())?);
        let term = match term.strip_prefix("count(").and_then(|rest| rest.strip_suffix(')')) {
            Some(inner) => Term::Count(input(inner.trim())?),
            None => integer(term).map(Term::Literal).or_else(|_| input(term).map(Term::Value))?,
        };
        let amount = Self { term, root, factor };
        amount.evaluate(&Value::Null, &Value::Null).map_err(|_| AmountError::TooLarge)?;
        Ok(amount)
    }

    pub fn path(&self) -> Option<&Path> {
        match &self.term {
            Term::Literal(_) => None,
            Term::Value(path) | Term::Count(path) => Some(path),
        }
    }

    /// The name of the lookup that gives the amount, if one does.
    pub fn lookup(&self) -> Option<&str> {
        self.path().filter(|_| self.root == LOOKUP)?.parts().first().map(String::as_str)
    }

    /// The amount for one call, or `None` if the value that gives it is absent.
    pub fn evaluate(&self, input: &Value, lookups: &Value) -> Result<Option<u64>, Faults> {
        let fault = |message: &str| {
            Faults::one(
                self.path().map(|path| format!("{}.{path}", self.root)).unwrap_or_default(),
                message,
            )
        };
        let root = if self.root == LOOKUP { lookups } else { input };
        let value = self.path().and_then(|path| path.get(root)).filter(|value| !value.is_null());
        let quantity = match (&self.term, value) {
            (Term::Literal(number), _) => *number,
            (_, None) => return Ok(None),
            (Term::Count(_), Some(Value::Array(items))) => items.len() as u64,
            (Term::Count(_), _) => {
                return Err(fault("is counted as the impact, so it must be a list"));
            }
            (Term::Value(_), Some(value)) => {
                json::whole_number(value).and_then(|number| number.try_into().ok()).ok_or_else(
                    || fault("is the amount of the impact, so it must be an integer of 0 or more"),
                )?
            }
        };
        let amount = quantity.checked_mul(self.factor).filter(|amount| *amount <= MAX_AMOUNT);
        amount.map(Some).ok_or_else(|| fault("makes an impact of more than 9223372036854775807"))
    }
}
