//! Amounts of money and counts, written for people to read.

use super::{Bound, CALLS, EMAILS, Impact, MONEY, RESOURCE_MUTATIONS};

/// An amount for people and models to read: money, which is counted in the minor units of ISO 4217,
/// as `1,270.00 USD`, and anything else as a count. Every text that gives an amount gets it here.
pub fn quantity(amount: u64, dimension: &str, unit: &str) -> String {
    if dimension != MONEY {
        let noun = match (amount, unit) {
            (1, RESOURCE_MUTATIONS | EMAILS | CALLS) => unit.trim_end_matches('s'),
            _ => unit,
        };
        return format!("{amount} {}", noun.replace('_', " "));
    }
    let code = unit.to_ascii_uppercase();
    match major_units(amount, unit) {
        Some((whole, fraction)) => format!("{}{fraction} {code}", grouped(whole)),
        None => format!("{} minor units of {code}", grouped(amount)),
    }
}

/// Money as whole units and what follows them, such as `1270` and `.00`, if its currency is known.
pub fn major_units(amount: u64, currency: &str) -> Option<(u64, String)> {
    let decimals = iso_currency::Currency::from_code(&currency.to_ascii_uppercase())?.exponent()?;
    let (one, width) = (10u64.pow(decimals.into()), usize::from(decimals));
    let fraction = if width == 0 { String::new() } else { format!(".{:0width$}", amount % one) };
    Some((amount / one, fraction))
}

/// A number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

impl std::fmt::Display for Impact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bound = if self.bound == Bound::UpperBound { "at most " } else { "" };
        match self.amount {
            Some(amount) => write!(f, "{bound}{}", quantity(amount, &self.dimension, &self.unit)),
            None if self.dimension == MONEY => {
                write!(f, "an unknown amount of {}", self.unit.to_ascii_uppercase())
            }
            None => write!(f, "an unknown amount of {}", self.unit.replace('_', " ")),
        }
    }
}
