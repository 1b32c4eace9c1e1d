//! Laying a change over a snapshot.

use std::collections::HashMap;

use super::findings::Findings;
use super::servers::{Bound, Servers};
use crate::action::{CredentialUse, Definition};
use crate::change::edit::{Change, Edit, SecretEdit, Target};
use crate::change::item::{Item, Kind};
use crate::change::snapshot::{Existing, Snapshot};
use crate::change::step::{PlannedStep, Verb};
use crate::limit::NewLimit;

/// The configuration that a change would leave.
pub(super) struct Outcome<'a> {
    /// The snapshot's items, and then the new ones.
    pub entries: Vec<Entry<'a>>,
    /// The places of those that the change names or prunes, in its own order.
    order: Vec<usize>,
    servers: Servers,
    is_offline: bool,
}

/// One item as the change would leave it.
pub(super) struct Entry<'a> {
    pub state: Existing,
    /// Whether it is deleted, which unlike archiving leaves nothing.
    pub is_gone: bool,
    pub edit: Option<&'a Edit>,
    pub step: Option<PlannedStep>,
    /// The uses of credentials of an action that has a server, in place of its edit's.
    bound_uses: Option<Vec<(String, CredentialUse)>>,
}

impl Entry<'_> {
    fn new(state: Existing) -> Self {
        Self { state, is_gone: false, edit: None, step: None, bound_uses: None }
    }

    pub fn is_live(&self) -> bool {
        !self.is_gone && !self.state.archived
    }

    /// The item before its step, unless it is new.
    pub fn before(&self) -> Option<&Existing> {
        self.step.as_ref().map_or(Some(&self.state), |step| step.before.as_ref())
    }

    /// An action's or a server's uses of credentials, if it is to send anything new. So one whose secret is gone
    /// can still be disabled or renamed.
    pub fn new_uses(&self) -> impl Iterator<Item = &(String, CredentialUse)> {
        let was = self.before().filter(|was| !was.archived).and_then(|was| was.item.definition());
        let is_new = self
            .state
            .item
            .definition()
            .is_none_or(|now| was.is_none_or(|was| was.spec != now.spec));
        let given = self.edit.filter(|edit| !edit.removes).map(|edit| &edit.uses);
        self.bound_uses.as_ref().or(given).filter(|_| is_new).into_iter().flatten()
    }

    fn verb(&self, edit: &Edit, item: &Item) -> Option<Verb> {
        let Existing { archived, has_secret, item: old, .. } = &self.state;
        let keeps_secret =
            edit.secret == SecretEdit::Kept || (edit.secret == SecretEdit::Removed && !has_secret);
        match (old, item) {
            _ if edit.removes => (!archived || old != item).then_some(Verb::Remove),
            _ if *archived => Some(Verb::Restore),
            _ if old == item && keeps_secret => None,
            (Item::Limit(old), Item::Limit(new))
                if *new
                    != (NewLimit { name: new.name.clone(), amount: new.amount, ..old.clone() }) =>
            {
                Some(Verb::Replace)
            }
            _ => Some(Verb::Update),
        }
    }

    fn take_step(&mut self, verb: Verb, item: Item) {
        let before = (verb != Verb::Create).then(|| self.state.clone());
        let secret = match self.edit.map(|edit| edit.secret).unwrap_or_default() {
            SecretEdit::Removed if !self.state.has_secret => SecretEdit::Kept,
            secret => secret,
        };
        let is_removed = verb == Verb::Remove;
        self.state.archived = is_removed && matches!(item.kind(), Kind::Action | Kind::Limit);
        self.is_gone = is_removed && !self.state.archived;
        self.state.item = item.clone();
        let host = self.edit.and_then(|edit| edit.host.clone());
        self.step =
            Some(PlannedStep { verb, before, item, secret, host, needs_govern: Vec::new() });
    }
}

impl<'a> Outcome<'a> {
    pub fn new(snapshot: &Snapshot, change: &'a Change, findings: &mut Findings) -> Self {
        let entries = snapshot.items.iter().cloned().map(Entry::new).collect();
        let mut outcome = Self {
            entries,
            order: Vec::new(),
            servers: Servers::default(),
            is_offline: snapshot.is_offline(),
        };
        for kind in Kind::ALL {
            let index = Index::new(snapshot, kind);
            for edit in change.edits.iter().filter(|edit| edit.kind == kind) {
                findings.add_under(Some(edit), "", edit.faults.clone());
                outcome.take_edit(edit, &index, findings);
            }
            if change.prune.contains(&kind) && findings.is_empty() {
                outcome.prune(kind);
            }
            match kind {
                Kind::Server => outcome.servers = Servers::among(outcome.live()),
                Kind::Action => {
                    outcome.follow_servers(findings);
                    outcome.follow_renames();
                }
                _ => {}
            }
        }
        outcome
    }

    fn take_edit(&mut self, edit: &'a Edit, index: &Index, findings: &mut Findings) {
        let found = match (&edit.target, &edit.item) {
            (Target::Id(id), _) => match index.by_id.get(id.as_str()) {
                None => return findings.add(Some(edit), "", "no longer exists"),
                found => found.copied(),
            },
            (Target::Named, Some(item)) => {
                match index.by_name.get(item.name()).map(Vec::as_slice) {
                    Some([_, _, ..]) => {
                        let message =
                            format!("several {} have this name", edit.kind.facts().section);
                        return findings.add(Some(edit), "name", message);
                    }
                    found => found.and_then(|places| places.first().copied()),
                }
            }
            _ => None,
        };
        let bound = self.bind(edit, findings);
        let wanted = bound.as_ref().map(|bound| &bound.item).or(edit.item.as_ref());
        // A second edit of one item is taken for a new one, whose name then clashes.
        let (place, verb, item) =
            match (found.filter(|at| self.entries[*at].edit.is_none()), wanted) {
                (Some(place), item) if item.is_some() || edit.removes => {
                    let entry = &self.entries[place];
                    let item = item.unwrap_or(&entry.state.item);
                    (place, entry.verb(edit, item), item.clone())
                }
                (None, Some(item)) => {
                    self.entries.push(Entry::new(Existing::new("", item.clone())));
                    (self.entries.len() - 1, Some(Verb::Create), item.clone())
                }
                _ => return,
            };
        self.order.push(place);
        self.entries[place].edit = Some(edit);
        self.entries[place].bound_uses = bound.map(|bound| bound.uses);
        if let Some(verb) = verb {
            self.entries[place].take_step(verb, item);
        }
    }

    /// An edit's action with its server's URL and headers, if it calls a server.
    fn bind(&self, edit: &Edit, findings: &mut Findings) -> Option<Bound> {
        let action = edit.item.as_ref()?.definition().filter(|_| !edit.removes)?;
        if self.is_offline && self.servers.missing(action).is_some() {
            return None;
        }
        self.servers
            .bind_given(action)
            .map_err(|faults| findings.add_under(Some(edit), "", faults))
            .ok()?
    }

    /// An action that the change does not name moves with its server, and keeps it from being deleted.
    fn follow_servers(&mut self, findings: &mut Findings) {
        let steps = self.steps().filter(|(_, step)| step.item.kind() == Kind::Server);
        let changed: HashMap<_, _> =
            steps.map(|(entry, step)| (step.item.name().to_owned(), entry.edit)).collect();
        for (place, entry) in self
            .entries
            .iter_mut()
            .enumerate()
            .filter(|(_, its)| its.edit.is_none() && its.is_live())
        {
            let Some(action) = entry.state.item.definition() else { continue };
            let Some(edit) = action.spec.mcp.as_ref().and_then(|tool| changed.get(&tool.server))
            else {
                continue;
            };
            if let Some(server) = self.servers.missing(action) {
                let message = format!(
                    "{} calls the server {server}, so the server cannot be deleted. Delete its actions first.",
                    action.name
                );
                findings.conflict(*edit, "", message);
            }
            match self.servers.bind(action) {
                Ok(Some(Bound { item, uses })) if item != entry.state.item => {
                    entry.bound_uses = Some(uses);
                    entry.take_step(Verb::Update, item);
                    self.order.push(place);
                }
                Ok(_) => {}
                Err(faults) => findings.add(
                    *edit,
                    "",
                    format!("does not suit the action {}: {faults}", action.name),
                ),
            }
        }
    }

    fn prune(&mut self, kind: Kind) {
        for (place, entry) in self.entries.iter_mut().enumerate() {
            if entry.state.item.kind() == kind && entry.edit.is_none() && entry.is_live() {
                entry.take_step(Verb::Remove, entry.state.item.clone());
                self.order.push(place);
            }
        }
    }

    /// A policy or limit stays with its action, whatever that comes to be called.
    fn follow_renames(&mut self) {
        let renamed = self.steps().filter_map(|(_, step)| {
            let old = step.before.as_ref()?.item.definition()?;
            (old.name != step.item.name()).then(|| (old.name.clone(), step.item.name().to_owned()))
        });
        let renamed: HashMap<_, _> = renamed.collect();
        for name in self.entries.iter_mut().filter_map(|entry| entry.state.item.action_mut()) {
            if let Some(new) = renamed.get(name) {
                name.clone_from(new);
            }
        }
    }

    fn named(&self) -> impl Iterator<Item = &Entry<'a>> {
        self.order.iter().map(|place| &self.entries[*place])
    }

    /// The items that change, each with its step.
    pub fn steps(&self) -> impl Iterator<Item = (&Entry<'a>, &PlannedStep)> {
        self.named().filter_map(|entry| Some((entry, entry.step.as_ref()?)))
    }

    /// The items that are asked to exist, whether or not they change.
    pub fn declared(&self) -> impl Iterator<Item = (&Entry<'a>, &Item)> {
        let asked = self.named().filter(|entry| entry.edit.is_some() && entry.is_live());
        asked.map(|entry| (entry, &entry.state.item))
    }

    /// The items that stay without having been asked for.
    pub fn unlisted(&self) -> impl Iterator<Item = &Item> {
        let kept = self.entries.iter().filter(|entry| entry.edit.is_none() && entry.is_live());
        kept.map(|entry| &entry.state.item)
    }

    /// Every item that is neither archived nor deleted.
    pub fn live(&self) -> impl Iterator<Item = &Item> {
        self.entries.iter().filter(|entry| entry.is_live()).map(|entry| &entry.state.item)
    }

    /// The actions by name, archived ones too.
    pub fn actions(&self) -> HashMap<&str, (&Entry<'a>, &Definition)> {
        let all = self.entries.iter().filter_map(|its| Some((its, its.state.item.definition()?)));
        all.map(|(entry, action)| (action.name.as_str(), (entry, action))).collect()
    }

    /// The steps, and all that there would be.
    pub fn finish(mut self) -> (Vec<PlannedStep>, Vec<Existing>) {
        let steps = self.order.iter().filter_map(|at| self.entries[*at].step.take()).collect();
        let kept = self.entries.into_iter().filter(|entry| !entry.is_gone);
        (steps, kept.map(|entry| entry.state).collect())
    }
}

/// The places of a snapshot's items of one kind.
#[derive(Default)]
struct Index<'a> {
    by_id: HashMap<&'a str, usize>,
    by_name: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn new(snapshot: &'a Snapshot, kind: Kind) -> Self {
        let mut index = Self::default();
        for (place, one) in snapshot.items.iter().enumerate() {
            if one.item.kind() == kind {
                index.by_id.insert(&one.id, place);
                if keeps_name(one) {
                    index.by_name.entry(one.item.name()).or_default().push(place);
                }
            }
        }
        index
    }
}

/// An archived action keeps its name and route, so that restoring it can never clash.
pub(super) fn keeps_name(one: &Existing) -> bool {
    !one.archived || one.item.kind() == Kind::Action
}
