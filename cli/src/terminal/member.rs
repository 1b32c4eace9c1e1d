//! How one member of a reply reads.

use anstyle::Style;
use heck::ToSnakeCase;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use writ_domain::adapter::{Detail, Fact};
use writ_domain::impact::{Impact, MONEY, quantity};
use writ_domain::policy::{Approvers, Decision, DecisionSource, Effect, Quorum, ShadowDecision};

use super::{BAD, GOOD, PLAIN, WARY};

/// A member to show: `path`, or `label=path`. The path is dotted.
#[derive(Clone, Copy)]
pub struct Member<'a>(pub &'a str);

impl<'a> Member<'a> {
    fn path(self) -> &'a str {
        self.0.split_once('=').map_or(self.0, |(_, path)| path)
    }

    fn name(self) -> &'a str {
        self.path().rsplit('.').next().unwrap_or_default()
    }

    pub fn label(self) -> String {
        let label = self.0.split_once('=').map_or(self.name(), |(label, _)| label);
        // The API's members spell a call `invocation`.
        label.to_snake_case().replace('_', " ").replace("invocation", "call")
    }

    /// `None` for a member that says nothing: absent, null or an empty list.
    pub fn of(self, item: &Value) -> Option<&Value> {
        let value = self.path().split('.').try_fold(item, |value, name| value.get(name))?;
        Some(value).filter(|value| !value.is_null() && **value != Value::Array(Vec::new()))
    }

    /// The member in words, unless it is data that reads best as JSON.
    pub fn words(self, item: &Value) -> Option<String> {
        let value = self.of(item)?;
        match (self.name(), value) {
            // What an agent or a provider wrote must show its types.
            ("input" | "output" | "payload", _) => None,
            ("impact", Value::Array(_)) => {
                let parts = Vec::<Impact>::deserialize(value).ok()?;
                Some(parts.iter().map(Impact::to_string).collect::<Vec<_>>().join(" and "))
            }
            ("review", _) => {
                let facts = Vec::<Fact>::deserialize(value).ok()?;
                Some(facts.into_iter().map(fact).collect::<Vec<_>>().join("\n"))
            }
            ("decision", Value::Object(_)) => Decision::deserialize(value).ok().map(decision),
            ("approvers", Value::Object(_)) => {
                Some(Approvers::deserialize(value).ok()?.to_string())
            }
            ("approvers", Value::Array(items)) if items[0].is_object() => {
                Some(items.iter().map(quorum).collect::<Option<Vec<_>>>()?.join("; "))
            }
            ("shadow", Value::Array(_)) => {
                let all = Vec::<ShadowDecision>::deserialize(value).ok()?;
                Some(all.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
            }
            (
                "amount" | "limit" | "consumed" | "reserved" | "unknownExposure" | "available"
                | "requested" | "used",
                Value::Number(number),
            ) => Some(quantity(
                number.as_u64()?,
                item["dimension"].as_str()?,
                item["unit"].as_str()?,
            )),
            (name, Value::String(text)) if name == "at" || name.ends_with("At") => {
                Some(text.parse::<Timestamp>().map_or(text.clone(), |time| format!("{time:.0}")))
            }
            (_, Value::String(text)) => Some(text.clone()),
            (_, Value::Bool(holds)) => Some(if *holds { "yes" } else { "no" }.to_owned()),
            (_, Value::Array(items)) => {
                let texts: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
                texts.map(|texts| texts.join(", "))
            }
            _ => None,
        }
    }

    pub fn style(self, words: &str) -> Style {
        match (self.name(), words) {
            ("error" | "rejectionReason" | "obstacle", _)
            | ("halted", "yes")
            | ("enabled" | "fits", "no") => BAD,
            ("warnings", _) => WARY,
            ("status" | "grade" | "readBack", _) => match words {
                "succeeded" | "approved" | "confirmed" | "acknowledged" | "matched" => GOOD,
                "failed" | "denied" | "refused" | "expired" | "mismatch" => BAD,
                _ => WARY,
            },
            _ => PLAIN,
        }
    }
}

fn fact(Fact { label, detail }: Fact) -> String {
    let words = match detail {
        Detail::Text { text } => text,
        Detail::Money { amount, currency } => quantity(amount, MONEY, &currency),
        Detail::Addresses { addresses } => addresses.join(", "),
        Detail::Diff { diff, truncated } => {
            format!("{}\n{diff}", if truncated { "(cut short)" } else { "" })
        }
    };
    // Indented, so that no line of one fact can pass for another fact.
    format!("{label}: {}", words.trim_end().replace('\n', "\n    "))
}

/// A quorum, with its approvals so far if it is an approval's.
fn quorum(value: &Value) -> Option<String> {
    let given = value.get("approvedCount").map(|given| format!("{given} of "));
    Some(format!("{}{}", given.unwrap_or_default(), Quorum::deserialize(value).ok()?))
}

fn decision(decision: Decision) -> String {
    let what = match decision.effect {
        Effect::AutoApprove => "allowed".to_owned(),
        Effect::AutoDeny => "denied".to_owned(),
        Effect::RequireApproval => {
            format!("needs {}", super::count(decision.required_approvals.into(), "approval"))
        }
    };
    let why = match (decision.policy_name, decision.source) {
        (Some(name), _) => format!("by the policy \"{name}\""),
        (None, DecisionSource::Action) => "by the action's requiresApproval".to_owned(),
        (None, DecisionSource::Protection) => "as the environment is protected".to_owned(),
        (None, DecisionSource::Lookup) => "as a lookup failed".to_owned(),
        (None, DecisionSource::Default | DecisionSource::Policy) => {
            "as no policy matches".to_owned()
        }
    };
    let doubt = decision.error.map(|error| format!(", which could not be evaluated: {error}"));
    let quorums =
        decision.approvers.iter().map(|its| format!("\n{its}, by \"{}\"", its.policy_name));
    let shadow = decision.shadow.iter().map(|tried| format!("\nin shadow, {tried}"));
    format!("{what}, {why}{}", String::from_iter(doubt.into_iter().chain(quorums).chain(shadow)))
}
