//! A change as the planner takes it: a list of edits, from whichever route they came.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::item::{Item, Kind};
use crate::action::{CredentialUse, DefinitionDraft};
use crate::fault::Faults;

/// Edits that take effect together or not at all.
#[derive(Debug, Default)]
pub struct Change {
    pub edits: Vec<Edit>,
    /// The kinds whose items are removed unless an edit names them.
    pub prune: BTreeSet<Kind>,
    /// Whether it declares the whole configuration, as files do. The plan then lists what it leaves out.
    pub is_declaration: bool,
    pub note: Option<String>,
    /// What was asked for and is left out.
    pub warnings: Faults,
}

impl From<Edit> for Change {
    fn from(edit: Edit) -> Self {
        Self { edits: vec![edit], ..Self::default() }
    }
}

/// Which item an edit is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// The one that has its name, or else a new one.
    Named,
    New,
    Id(String),
}

/// What an edit does to the secret that goes with an item, such as a client secret or a webhook's URL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SecretEdit {
    #[default]
    Kept,
    Given,
    Removed,
}

/// What is asked for one item.
#[derive(Debug)]
pub struct Edit {
    pub kind: Kind,
    pub target: Target,
    /// The item as it is to be. A removal has one only to rename an action as it is archived.
    pub item: Option<Item>,
    pub removes: bool,
    pub secret: SecretEdit,
    /// The host that a given secret leads to.
    pub host: Option<String>,
    /// Where it stands in its request, such as `actions.2`. It is empty if it is the whole request.
    pub path: String,
    /// The faults that kept it from being read. They are reported with whatever else is wrong.
    pub faults: Faults,
    /// Each use of a credential, with the field that makes it.
    pub uses: Vec<(String, CredentialUse)>,
}

impl Edit {
    fn blank(kind: Kind, target: Target) -> Self {
        Self {
            kind,
            target,
            item: None,
            removes: false,
            secret: SecretEdit::Kept,
            host: None,
            path: String::new(),
            faults: Faults::default(),
            uses: Vec::new(),
        }
    }

    /// The edit that gives an item these terms.
    pub fn put(target: Target, item: Item) -> Self {
        let has_no_client = matches!(&item, Item::Integration(its) if its.terms.oauth.is_none());
        let secret = if has_no_client { SecretEdit::Removed } else { SecretEdit::Kept };
        let uses =
            if let Item::Server(server) = &item { server.credential_uses() } else { Vec::new() };
        Self { secret, uses, item: Some(item.clone()), ..Self::blank(item.kind(), target) }
    }

    /// The same for an action, whose credentials have yet to be checked.
    pub fn action(target: Target, wanted: DefinitionDraft) -> Self {
        let DefinitionDraft { definition, faults, uses } = wanted;
        let item = definition.map(|definition| Item::Action(definition.into()));
        Self { item, faults, uses, ..Self::blank(Kind::Action, target) }
    }

    /// Reads an item of any kind, and keeps its faults.
    pub fn read(kind: Kind, target: Target, value: Value) -> Self {
        if kind == Kind::Action {
            return Self::action(target, DefinitionDraft::parse(value));
        }
        match kind.read(value) {
            Ok(item) => Self::put(target, item),
            Err(faults) => Self { faults, ..Self::blank(kind, target) },
        }
    }

    /// The edit that archives or deletes the item with this id.
    pub fn remove(kind: Kind, id: impl ToString) -> Self {
        Self { removes: true, ..Self::blank(kind, Target::Id(id.to_string())) }
    }

    /// The same edit, at a place in a longer request.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self { path: format!("{}.{place}", self.kind.facts().section), ..self }
    }
}
