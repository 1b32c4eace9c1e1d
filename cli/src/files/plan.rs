//! The difference between the files and the gateway.

use std::collections::HashMap;

use serde::Serialize;
use writ_domain::action::governed_changes;
use writ_domain::limit::NewLimit;

use super::item::Item;
use super::live::Stored;
use super::load::Declared;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verb {
    Create,
    Update,
    /// An archived action that the files name again.
    Restore,
    /// A limit that differs in more than its amount, which only a new limit can.
    Replace,
    Remove,
}

pub struct Change<'a> {
    pub verb: Verb,
    pub before: Option<&'a Stored>,
    pub after: Option<&'a Declared>,
    /// As the change leaves it, or as it was if it is removed.
    pub item: &'a Item,
}

pub struct Plan<'a> {
    pub changes: Vec<Change<'a>>,
    pub unchanged: usize,
    /// What the gateway has and the files do not, when it is not pruned.
    pub unlisted: Vec<&'a Item>,
}

impl<'a> Plan<'a> {
    pub fn new(declared: &'a [Declared], stored: &'a [Stored], prune: bool) -> Self {
        let mut left: HashMap<_, _> = stored.iter().map(|one| (one.item.key(), one)).collect();
        let mut plan = Self { changes: Vec::new(), unchanged: 0, unlisted: Vec::new() };
        for after in declared {
            let (item, before) = (&after.item, left.remove(&after.item.key()));
            match verb(before, item) {
                Some(verb) => plan.changes.push(Change { verb, before, after: Some(after), item }),
                None => plan.unchanged += 1,
            }
        }
        for one in stored.iter().filter(|one| !one.archived && left.contains_key(&one.item.key())) {
            let (before, item) = (Some(one), &one.item);
            if prune {
                plan.changes.push(Change { verb: Verb::Remove, before, after: None, item });
            } else {
                plan.unlisted.push(item);
            }
        }
        plan
    }
}

fn verb(before: Option<&Stored>, after: &Item) -> Option<Verb> {
    let Some(before) = before else { return Some(Verb::Create) };
    match (&before.item, after) {
        _ if before.archived => Some(Verb::Restore),
        (old, new) if old == new => None,
        (Item::Limit(old), Item::Limit(new))
            if *new != NewLimit { amount: new.amount, ..old.clone() } =>
        {
            Some(Verb::Replace)
        }
        _ => Some(Verb::Update),
    }
}

impl Change<'_> {
    /// The fields whose change needs `actions:govern`.
    pub fn governed(&self) -> Vec<&'static str> {
        let before = self.before.and_then(|stored| stored.item.definition());
        let after = self.after.and_then(|declared| declared.item.definition());
        let mut fields = governed_changes(before, after);
        if self.verb == Verb::Restore {
            fields.extend(governed_changes(None, after));
        }
        fields
    }
}
