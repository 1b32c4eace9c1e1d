//! Lookups: reads that Writ makes for itself before it decides a call, so that rules can rest on the
//! provider's record. Their values are for rules and approvers, so no message here quotes one.

mod sources;
mod spec;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

pub use self::sources::{UnfitSource, check_source, check_sources};
pub(crate) use self::spec::read_specs;
pub use self::spec::{LookupSpec, MAX_LOOKUPS};
use crate::action::Spec;
use crate::fault::{Faults, join};
use crate::id::InvocationId;
use crate::method::Method;
use crate::reply::Reply;
use crate::rule::refuse;
use crate::template::{BodyTemplate, Parser, Part, Render, Source, Values};
use crate::{json, sizes};

/// Refuses a rule that reads the lookup `name`, unless it is for one action, which has that lookup.
pub fn check_declared(name: &str, action: Option<&Spec>) -> Result<(), Faults> {
    match action {
        Some(spec) if spec.lookups.contains_key(name) => Ok(()),
        Some(_) => {
            Err(refuse(format!("reads lookup.{name}, but the action has no lookup of that name")))
        }
        None => Err(refuse(format!(
            "reads lookup.{name}, so it must name the action that has that lookup"
        ))),
    }
}

/// One lookup of an action, compiled.
pub struct Lookup {
    pub name: String,
    /// The name of the action that it reads.
    pub action: String,
    input: Option<BodyTemplate>,
}

impl Lookup {
    /// Compiles an action's lookups.
    pub(crate) fn compile_all(spec: &Spec, faults: &mut Faults) -> Vec<Self> {
        let compile = |(name, LookupSpec { action, input }): (&String, &LookupSpec)| {
            let mut parser = Parser::default();
            let input = input.as_ref().and_then(|input| {
                BodyTemplate::parse(&mut parser, Method::Post, Some(input), None)
            });
            for mention in &parser.mentions {
                if !matches!(mention.part, Part::Value(Source::Input(_), _)) {
                    parser.faults.add(
                        &mention.field,
                        "a lookup's input can hold only {{input.name}} placeholders",
                    );
                }
            }
            parser.check_inputs(spec.input_schema.as_ref());
            for fault in parser.faults.iter() {
                let inner = fault.path.trim_start_matches("bodyTemplate").trim_start_matches('.');
                faults.add(join(&format!("lookups.{name}.input"), inner), &fault.message);
            }
            Self { name: name.clone(), action: action.clone(), input }
        };
        spec.lookups.iter().map(compile).collect()
    }

    /// Builds the input of the read from the input of the call.
    pub fn input(&self, input: &Value, id: InvocationId) -> Result<Value, Faults> {
        let mut render = Render::new(Values { input, response: &Value::Null, id });
        let written = self.input.as_ref().and_then(|template| template.render(&mut render));
        json::parse(
            render.faults.or(written)?.map(|written| written.text).unwrap_or_default().as_bytes(),
        )
    }
}

/// Why a successful reply gives a lookup no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnusableReply {
    #[error("the reply is cut off or is not JSON")]
    NotJson,
    #[error("the reply is larger than {}; give the action a `select`", sizes::name(sizes::LOOKUP))]
    TooLarge,
}

/// The value of a lookup, from its action's reply once `select` has been applied.
pub fn value_of(reply: &Reply) -> Result<Value, UnusableReply> {
    if reply.body.len() > sizes::LOOKUP {
        return Err(UnusableReply::TooLarge);
    }
    let value = reply.json().ok_or(UnusableReply::NotJson)?;
    json::fits(&value, sizes::LOOKUP).then_some(value).ok_or(UnusableReply::TooLarge)
}

/// What a call's lookups gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lookups {
    /// Each lookup's output, by its name.
    #[schema(value_type = Object)]
    values: Value,
    /// When they were read.
    read_at: Timestamp,
}

impl Lookups {
    /// The outputs that were read at `read_at`.
    pub fn new(values: Map<String, Value>, read_at: Timestamp) -> Self {
        Self { values: values.into(), read_at }
    }

    /// An object by lookup name, or null when nothing has been looked up.
    pub fn values(&self) -> &Value {
        &self.values
    }

    /// When they were read.
    pub fn read_at(&self) -> Timestamp {
        self.read_at
    }

    /// Whether nothing has been looked up.
    pub fn is_empty(&self) -> bool {
        self.values.is_null()
    }
}
