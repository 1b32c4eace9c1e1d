//! An argument of a command, and the part of the request that it becomes.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches};
use heck::{ToKebabCase, ToShoutySnakeCase};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use miette::{Result, WrapErr, bail};
use reqwest::Method;
use serde_json::{Map, Value};

use super::Members;
use crate::client::Request;
use crate::input;

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Number,
    /// Present or not.
    Switch,
    /// `true` or `false`.
    Truth,
    Choice(Members),
    /// Given many times, or with commas.
    Many,
    /// A time, or a span before now.
    Past,
    /// A time, or a span after now.
    Future,
    /// JSON, or a file of JSON or YAML.
    Json,
    /// The same, for the whole body.
    Body,
    Header,
    /// Read from a prompt or standard input.
    Secret,
    /// Always sent, with this value.
    Always(bool),
}

#[derive(Clone, Copy)]
pub struct Field {
    /// As the API names it. A member of a nested object is `outer.inner`.
    name: &'static str,
    kind: Kind,
    help: &'static str,
    /// By default, the name in kebab case.
    flag: Option<&'static str>,
    positional: bool,
    required: bool,
}

pub const fn field(name: &'static str, kind: Kind, help: &'static str) -> Field {
    Field { name, kind, help, flag: None, positional: false, required: false }
}

impl Field {
    pub const fn flag(self, flag: &'static str) -> Self {
        Self { flag: Some(flag), ..self }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { required: false, ..self }
    }

    pub const fn positional(self) -> Self {
        Self { positional: true, ..self.required() }
    }

    pub fn argument(&self) -> Option<Arg> {
        // clap wants names that last as long as the process.
        let flag = self.flag.unwrap_or_else(|| self.name.to_kebab_case().leak());
        let arg = Arg::new(self.name).help(self.help).required(self.required);
        let arg = arg.value_name(&*flag.to_shouty_snake_case().leak());
        let arg = if self.positional { arg } else { arg.long(flag) };
        Some(match self.kind {
            Kind::Text | Kind::Header => arg,
            Kind::Number => arg.value_name("N").value_parser(number).allow_negative_numbers(true),
            Kind::Switch => arg.action(ArgAction::SetTrue).value_name(None),
            Kind::Truth => arg.value_parser(clap::value_parser!(bool)).value_name("BOOL"),
            Kind::Choice(choices) => arg.value_parser(PossibleValuesParser::new(choices)),
            Kind::Many => arg.action(ArgAction::Append).value_delimiter(','),
            Kind::Past => arg.value_name("WHEN").value_parser(|text: &str| time(text, -1)),
            Kind::Future => arg.value_name("WHEN").value_parser(|text: &str| time(text, 1)),
            Kind::Json | Kind::Body => arg.value_name("JSON|FILE"),
            Kind::Secret | Kind::Always(_) => return None,
        })
    }

    pub fn add_to(&self, request: &mut Request, given: &ArgMatches) -> Result<()> {
        let Some(value) = self.value(given)? else { return Ok(()) };
        let text = || value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        match self.kind {
            Kind::Header => request.headers.push((self.name, text())),
            _ if request.method == Method::GET => request.query.push((self.name, text())),
            Kind::Body if value.is_object() => request.body = Some(value),
            Kind::Body => bail!("{} must be an object of fields", self.name),
            _ => {
                let body = request.body.get_or_insert_with(|| Map::new().into());
                let Some(place) = self.name.split('.').try_fold(body, |outer, name| {
                    (outer.is_object() || outer.is_null()).then(|| &mut outer[name])
                }) else {
                    bail!("{} cannot be set, since what holds it is not an object", self.name)
                };
                *place = value;
            }
        }
        Ok(())
    }

    fn value(&self, given: &ArgMatches) -> Result<Option<Value>> {
        let name = self.name;
        let text = || given.get_one::<String>(name).map(String::as_str);
        Ok(match self.kind {
            Kind::Text | Kind::Header | Kind::Choice(_) | Kind::Past | Kind::Future => {
                text().map(Value::from)
            }
            Kind::Number => given.get_one::<i64>(name).map(|number| (*number).into()),
            Kind::Switch => given.get_flag(name).then_some(true.into()),
            Kind::Truth => given.get_one::<bool>(name).map(|holds| (*holds).into()),
            Kind::Many => given.get_many::<String>(name).map(|all| all.cloned().collect()),
            Kind::Json | Kind::Body => text().map(input::value).transpose().wrap_err(name)?,
            Kind::Secret => Some(input::secret(self.help)?.into()),
            Kind::Always(value) => Some(value.into()),
        })
    }
}

/// An argument that is not an integer.
#[derive(Debug, thiserror::Error)]
#[error("expected a whole number; money is counted in minor units, such as cents")]
struct InvalidNumber;

fn number(text: &str) -> Result<i64, InvalidNumber> {
    text.parse().map_err(|_| InvalidNumber)
}

/// An argument that names no point in time.
#[derive(Debug, thiserror::Error)]
#[error("expected a duration such as 15m or 90d, a date, or a time such as 2030-01-31T12:00:00Z")]
struct InvalidTime;

fn time(text: &str, direction: i64) -> Result<String, InvalidTime> {
    let from_now = |span: Span| {
        Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span * direction)
    };
    // A longer text would parse as its date, and lose its time of day.
    let day = text.parse::<Date>().ok().filter(|_| text.len() == "2030-01-31".len());
    let zoned =
        day.map(|day| day.to_zoned_datetime(TimeZone::UTC)).or(text.parse().ok().map(from_now));
    let time = text.parse().ok().or(zoned.and_then(Result::ok).map(|zoned| zoned.timestamp()));
    time.map(|time: Timestamp| time.to_string()).ok_or(InvalidTime)
}
