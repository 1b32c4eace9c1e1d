//! The files' JSON Schema, made from the types that describe the API.

use serde_json::{Map, Value, json};
use utoipa::ToSchema;
use writ_domain::action::{Definition, Server};
use writ_domain::change::{Kind, NamedIntegration};
use writ_domain::json;
use writ_domain::limit::NewLimit;
use writ_domain::mask::DefaultMask;
use writ_domain::policy::PolicyTerms;
use writ_domain::webhook::WebhookTerms;

use super::load::VARIABLES;
use super::variables::ENVIRONMENT;

const COMPONENTS: &str = "#/components/schemas/";

/// Fields that can be left out in some cases, which only `writ check` tells apart.
const NOT_ALWAYS_REQUIRED: [&str; 2] = ["name", "urlTemplate"];

pub fn generate() -> Value {
    let mut properties = Map::new();
    for kind in Kind::ALL {
        let mut item = match kind {
            Kind::Integration => of::<NamedIntegration>(),
            Kind::Server => of::<Server>(),
            Kind::Action => of::<Definition>(),
            Kind::Policy => of::<PolicyTerms>(),
            Kind::Limit => of::<NewLimit>(),
            Kind::Webhook => of::<WebhookTerms>(),
            Kind::Mask => of::<DefaultMask>(),
        };
        if kind == Kind::Limit {
            item["properties"]["currency"] = item["properties"]["unit"].clone();
            item["oneOf"] = json!([{"required": ["period"]}, {"required": ["window"]}]);
        }
        if kind == Kind::Action
            && let Some(required) = item["required"].as_array_mut()
        {
            required.retain(|name| NOT_ALWAYS_REQUIRED.iter().all(|other| name != other));
        }
        properties.insert(kind.facts().section.into(), json!({"type": "array", "items": item}));
    }
    let variables = json!({"type": "object", "description": "Defaults for each ${name}."});
    properties.insert(VARIABLES.into(), variables);
    let environment =
        json!({"type": "string", "description": "The only environment that takes this file."});
    properties.insert(ENVIRONMENT.into(), environment);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Writ file",
        "type": "object",
        "properties": properties,
        "patternProperties": {"^(x-|\\$schema$)": true},
        "additionalProperties": false,
        "definitions": {"variable": {"type": "string", "pattern": "\\$\\{.+\\}"}},
    })
}

fn of<T: ToSchema>() -> Value {
    let mut named = Vec::new();
    T::schemas(&mut named);
    let named = named.iter().map(|(name, schema)| (name.clone(), json::to_value(schema))).collect();
    for_editors(json::to_value(&T::schema()), &named)
}

/// Inlines references, joins flattened structs, closes each object and lets any field be a variable.
fn for_editors(schema: Value, named: &Map<String, Value>) -> Value {
    let Value::Object(keywords) = schema else { return schema };
    let mut made = json!({});
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("$ref", Value::String(target)) => {
                let found = named.get(target.trim_start_matches(COMPONENTS)).cloned();
                join(&mut made, for_editors(found.unwrap_or_default(), named));
            }
            ("allOf", Value::Array(parts)) => {
                parts.into_iter().for_each(|part| join(&mut made, for_editors(part, named)));
            }
            ("oneOf", Value::Array(parts)) => {
                made["anyOf"] = parts.into_iter().map(|part| for_editors(part, named)).collect();
            }
            ("items" | "additionalProperties", inner) => made[&keyword] = for_editors(inner, named),
            ("properties", Value::Object(fields)) => {
                for (name, field) in fields {
                    made["properties"][name] = or_variable(for_editors(field, named));
                }
                made["additionalProperties"] = false.into();
            }
            ("format", _) => {}
            (_, value) => made[keyword] = value,
        }
    }
    made
}

fn join(schema: &mut Value, other: Value) {
    for (keyword, value) in other.as_object().cloned().unwrap_or_default() {
        match (&mut schema[keyword], value) {
            (Value::Object(own), Value::Object(more)) => own.extend(more),
            (Value::Array(own), Value::Array(more)) => own.extend(more),
            (own, value) => *own = value,
        }
    }
}

fn or_variable(mut field: Value) -> Value {
    let is_text = field["type"] == "string" || field["type"][0] == "string";
    if is_text && field.get("enum").is_none() {
        return field;
    }
    let description = field.as_object_mut().and_then(|field| field.shift_remove("description"));
    let mut either = json!({"anyOf": [field, {"$ref": "#/definitions/variable"}]});
    if let Some(description) = description {
        either["description"] = description;
    }
    either
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use writ_domain::document::{Ambiguous, read};

    use super::*;
    use crate::files::Example;

    #[test]
    fn the_published_schema_is_current() {
        let published: Value =
            serde_json::from_str(include_str!("../../writ.schema.json")).unwrap();
        assert!(published == generate(), "run: cargo run -q -- schema > cli/writ.schema.json");
    }

    #[test]
    fn the_schema_takes_the_examples_and_refuses_mistakes() {
        let schema = jsonschema::validator_for(&generate()).unwrap();
        for example in Example::value_variants() {
            let file = read(example.text().as_bytes(), Ambiguous::Refuse).unwrap();
            schema.validate(&file).unwrap();
        }
        for mistake in [
            json!({"action": []}),
            json!({"actions": [{"name": "a", "requiresAproval": true}]}),
            json!({"actions": [{"name": "a", "impact": {"dimension": "money"}}]}),
            json!({"policies": [{"name": "a", "matchKind": "all"}]}),
            json!({"limits": [{"name": "a", "dimension": "a", "period": "day", "amount": "5"}]}),
            json!({"limits": [{"name": "a", "dimension": "a", "amount": 5}]}),
            json!({"limits": [{"name": "a", "dimension": "a", "period": "day", "window": "1d", "amount": 5}]}),
        ] {
            assert!(!schema.is_valid(&mistake), "{mistake}");
        }
    }
}
