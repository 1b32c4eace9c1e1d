//! The time over which a limit adds calls up: a calendar period or a rolling window.

use std::fmt;
use std::str::FromStr;

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::fields::Fields;
use crate::rule;

const MIN_WINDOW: SignedDuration = SignedDuration::from_secs(10);
const MAX_WINDOW: SignedDuration = SignedDuration::from_hours(31 * 24);
const UNITS: [(char, i64); 4] = [('s', 1), ('m', 60), ('h', 3_600), ('d', 86_400)];

/// The time over which a limit adds calls up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "SpanFields", into = "SpanFields")]
pub enum Span {
    Calendar(Period),
    Rolling(WindowLength),
}

/// A period or a window, never both.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct SpanFields {
    /// A period of the UTC calendar, or `total`.
    period: Option<Period>,
    /// A rolling window from `10s` to `31d`, in place of `period`.
    #[schema(value_type = Option<String>)]
    window: Option<WindowLength>,
}

/// Fields that give both a period and a window, or neither.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a limit has either a period or a window")]
pub struct NotOneSpan;

impl Span {
    /// Reads `period` or `window`.
    pub(super) fn read(fields: &mut Fields) -> Option<Self> {
        match (fields.has("period"), fields.has("window")) {
            (false, false) => fields.fault("period", "is required unless window is given"),
            (true, true) => fields.fault("window", "takes the place of period; give only one"),
            _ => {}
        }
        let period = fields.optional("period", rule::choice);
        let window = fields.optional("window", |value: serde_json::Value| {
            value.as_str().unwrap_or_default().parse().map_err(rule::refuse)
        });
        SpanFields { period, window }.try_into().ok()
    }

    /// The time whose calls count at `now`.
    pub fn current(self, now: Timestamp) -> Window {
        match self {
            Self::Calendar(period) => period.window(now),
            Self::Rolling(length) => {
                Window { start: Some(now - length.duration()), end: Some(now) }
            }
        }
    }
}

impl TryFrom<SpanFields> for Span {
    type Error = NotOneSpan;

    fn try_from(fields: SpanFields) -> Result<Self, NotOneSpan> {
        match (fields.period, fields.window) {
            (Some(period), None) => Ok(Self::Calendar(period)),
            (None, Some(length)) => Ok(Self::Rolling(length)),
            _ => Err(NotOneSpan),
        }
    }
}

impl From<Span> for SpanFields {
    fn from(span: Span) -> Self {
        match span {
            Span::Calendar(period) => Self { period: Some(period), window: None },
            Span::Rolling(length) => Self { period: None, window: Some(length) },
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Calendar(Period::Hour) => "an hour",
            Self::Calendar(Period::Day) => "a day",
            Self::Calendar(Period::Month) => "a month",
            Self::Calendar(Period::Total) => "in all",
            Self::Rolling(length) => return write!(f, "in any {length}"),
        })
    }
}

/// The length of a rolling window. It keeps its spelling, but `24h` equals `1d`.
#[derive(Clone, Copy, Debug, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WindowLength {
    count: u32,
    unit: (char, i64),
}

/// Text that is not the length of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be a whole number and s, m, h or d, from 10s to 31d, such as 24h")]
pub struct BadWindow;

impl WindowLength {
    /// The length as a duration.
    pub fn duration(self) -> SignedDuration {
        SignedDuration::from_secs(i64::from(self.count) * self.unit.1)
    }
}

impl PartialEq for WindowLength {
    fn eq(&self, other: &Self) -> bool {
        self.duration() == other.duration()
    }
}

impl FromStr for WindowLength {
    type Err = BadWindow;

    fn from_str(text: &str) -> Result<Self, BadWindow> {
        let in_unit = |unit: (char, i64)| {
            Some(Self { count: text.strip_suffix(unit.0)?.parse().ok()?, unit })
        };
        let is_allowed = |length: &Self| (MIN_WINDOW..=MAX_WINDOW).contains(&length.duration());
        UNITS.into_iter().find_map(in_unit).filter(is_allowed).ok_or(BadWindow)
    }
}

impl TryFrom<String> for WindowLength {
    type Error = BadWindow;

    fn try_from(text: String) -> Result<Self, BadWindow> {
        text.parse()
    }
}

impl From<WindowLength> for String {
    fn from(length: WindowLength) -> Self {
        length.to_string()
    }
}

impl fmt::Display for WindowLength {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.count, self.unit.0)
    }
}

/// A period of the UTC calendar, or all time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Hour,
    Day,
    Month,
    Total,
}

/// A stretch of time. That of a `total` limit has no start or end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Window {
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

impl Period {
    /// The period that `at` falls in.
    pub fn window(self, at: Timestamp) -> Window {
        let civil = Offset::UTC.to_datetime(at);
        let (start, hours) = match self {
            Period::Hour => (civil.date().at(civil.hour(), 0, 0, 0), 1),
            Period::Day => (civil.start_of_day(), 24),
            Period::Month => {
                (civil.first_of_month().start_of_day(), 24 * i64::from(civil.days_in_month()))
            }
            Period::Total => return Window { start: None, end: None },
        };
        let start = Offset::UTC.to_timestamp(start).ok();
        Window {
            start,
            end: start.and_then(|start| start.checked_add(SignedDuration::from_hours(hours)).ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_follow_the_utc_calendar() {
        let bounds = |period: Period| {
            let window = period.window("2028-02-29T23:59:59.9Z".parse().unwrap());
            format!("{} {}", window.start.unwrap(), window.end.unwrap())
        };
        assert_eq!(bounds(Period::Hour), "2028-02-29T23:00:00Z 2028-03-01T00:00:00Z");
        assert_eq!(bounds(Period::Day), "2028-02-29T00:00:00Z 2028-03-01T00:00:00Z");
        assert_eq!(bounds(Period::Month), "2028-02-01T00:00:00Z 2028-03-01T00:00:00Z");
    }
}
