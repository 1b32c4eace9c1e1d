//! An action as an operator writes it, and every check made when it is saved.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::destination::CredentialUse;
use super::metadata::Metadata;
use super::program::Program;
use super::spec::{DECLARATIONS, Spec};
use crate::fault::Faults;
use crate::fields::{self, Fields, Patch, Read};
use crate::method::Method;
use crate::rule::{boolean, refuse, text, word};
use crate::{json, sizes};

/// Names that are routes under `/actions`.
const ROUTES: [&str; 4] = ["import", "invocations", "effects", "previews"];
/// The prefixes of action ids and of Writ's own tools.
const PREFIXES: [&str; 2] = ["act_", "writ_"];

/// A definition that has been read, but whose credentials have not been checked yet. It keeps
/// its own faults until then, so that one reply names them all.
#[derive(Clone, Debug)]
pub struct DefinitionDraft {
    pub(crate) definition: Option<Definition>,
    pub(crate) faults: Faults,
    /// Each use of a credential, with the field that makes it.
    pub(crate) uses: Vec<(String, CredentialUse)>,
}

impl DefinitionDraft {
    /// Makes every check that needs nothing but the definition itself.
    pub fn parse(value: Value) -> Self {
        let mut uses = Vec::new();
        let read = || {
            json::check_depth(&value)?;
            check_size(&value)?;
            let definition =
                Fields::read(value, |fields| Some(Definition::read(fields, &mut uses)))?;
            // With its defaults written out it must still fit, or it could not be patched later.
            check_size(&definition).map(|()| definition)
        };
        match read() {
            Ok(definition) => {
                Self { definition: Some(definition), faults: Faults::default(), uses }
            }
            Err(faults) => Self { definition: None, faults, uses },
        }
    }

    /// The definition, or its faults. Its credentials are not checked.
    pub fn finish(self) -> Result<Definition, Faults> {
        self.definition.ok_or(self.faults)
    }
}

/// An action as an operator writes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Definition {
    /// Up to 100 letters, digits, `_` and `-`.
    pub name: String,
    /// What the call changes, for models and approvers. Up to 1,000 characters.
    pub description: Option<String>,
    /// False stops calls without deleting the action.
    #[schema(required = false)]
    pub enabled: bool,
    pub metadata: Option<Metadata>,
    #[serde(flatten)]
    pub spec: Spec,
}

impl Definition {
    /// Reads a definition without asking whether its credentials exist, and names every faulty field.
    pub fn parse(value: Value) -> Result<Self, Faults> {
        DefinitionDraft::parse(value).finish()
    }

    /// Lays changes over this definition.
    /// A field left out is kept, null removes it, and `governed: false` removes every declaration.
    /// An object such as `headers` or `metadata` is replaced whole.
    pub fn patched(&self, patch: &Patch<Self>) -> DefinitionDraft {
        let patch = patch.to_value();
        let declares = DECLARATIONS.iter().any(|name| !patch[name].is_null());
        let restated = patch.get("governed").is_some_and(|value| value != true || declares);
        let by_itself =
            self.spec.always_governed || (self.spec.governed && !self.spec.has_declaration());
        let mut implied = Map::new();
        implied.insert("governed".into(), Value::Null);
        implied.insert("alwaysGoverned".into(), (by_itself && !restated).into());
        if self.spec.adapter.is_some() || !patch["adapter"].is_null() {
            implied
                .extend(["method", "inputSchema"].map(|derived| (derived.to_owned(), Value::Null)));
            implied.insert("alwaysGoverned".into(), false.into());
        }
        if self.spec.mcp.is_some() || !patch["mcp"].is_null() {
            implied
                .extend(["urlTemplate", "headers"].map(|copied| (copied.to_owned(), Value::Null)));
        }
        if patch["governed"] == false {
            implied.extend(DECLARATIONS.map(|name| (name.to_owned(), Value::Null)));
        }
        DefinitionDraft::parse(fields::patched(&fields::patched(self, implied.into()), patch))
    }

    fn read(fields: &mut Fields, uses: &mut Vec<(String, CredentialUse)>) -> Self {
        let has_metadata = fields.has("metadata");
        let metadata = fields.optional("metadata", Metadata::from_value);
        let extension = metadata.as_ref().filter(|metadata| metadata.vendor.is_some());
        let name = match extension.and_then(Metadata::derived_name) {
            _ if fields.has("name") => fields.required("name", name),
            Some(derived) => fields.optional("name", name).or_else(|| {
                name(derived.into())
                    .map_err(|faults| fields.faults().add_under("name", faults))
                    .ok()
            }),
            // Once mended, the metadata may well supply the name.
            None if has_metadata && metadata.is_none() => fields.optional("name", name),
            None => fields.required("name", name),
        };
        let method = extension.and_then(|metadata| metadata.method).unwrap_or(Method::Post);
        let definition = Self {
            name: name.unwrap_or_default(),
            description: fields
                .optional("description", text(0..=1000))
                .filter(|text| !text.is_empty()),
            enabled: fields.optional("enabled", boolean).unwrap_or(true),
            metadata: metadata.filter(|metadata| *metadata != Metadata::default()),
            spec: Spec::read(fields, method),
        };
        let reach = Program::check(&definition.spec, uses, fields.faults());
        if let Some(metadata) = &definition.metadata {
            metadata.check_against(&definition.spec, reach, fields.faults());
        }
        definition
    }
}

fn name(value: Value) -> Result<String, Faults> {
    let name = word(1..=100, "_-")(value)?;
    if is_reserved(&name) {
        let (routes, prefixes) = (ROUTES.join(", "), PREFIXES.join(" or "));
        return Err(refuse(format!(
            "is reserved; it cannot be {routes}, or start with {prefixes}"
        )));
    }
    Ok(name)
}

pub(crate) fn is_reserved(name: &str) -> bool {
    ROUTES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

fn check_size(definition: &impl Serialize) -> Result<(), Faults> {
    if json::size(definition) <= sizes::DEFINITION {
        return Ok(());
    }
    Err(refuse(format!(
        "the definition is larger than the maximum of {}",
        sizes::name(sizes::DEFINITION)
    )))
}
