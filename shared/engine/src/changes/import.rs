//! Declaring the actions of an OpenAPI document, or of an MCP server's tools.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use writ_domain::action::{CredentialUse, Definition, Method, Server};
use writ_domain::change::{Change, Edit, Item, Target};
use writ_domain::fields::Patch;
use writ_domain::import::{self, Import, ImportRequest, Imported, ToolImport, take_up};
use writ_domain::{json, sizes};

use super::draft::Draft;
use super::planner::Planner;
use super::publisher::Publisher;
use crate::config::{Action, Revision};
use crate::identity::{Permit, can};
use crate::listings::{LIST_TIMEOUT, Listings};
use crate::runtime::workload::{HEAVY, offload};
use crate::{Error, Result};

/// What an import did, or in a dry run would do.
pub struct ImportReport {
    /// The actions that were created, and what was left out.
    pub import: Import,
    /// The actions that took up a change to their tool.
    pub updated: Vec<Imported>,
}

/// What an import may do.
#[derive(Clone, Copy)]
struct Mode {
    adds: bool,
    updates: bool,
    dry_run: bool,
}

/// Imports OpenAPI documents and servers' tools as actions, each import as one change.
pub struct Importer {
    publisher: Arc<Publisher>,
    planner: Arc<Planner>,
    listings: Arc<Listings>,
}

impl Importer {
    pub(crate) fn new(
        publisher: &Arc<Publisher>,
        planner: &Arc<Planner>,
        listings: &Arc<Listings>,
    ) -> Self {
        Self { publisher: publisher.clone(), planner: planner.clone(), listings: listings.clone() }
    }

    /// Declares an action for each operation that has none, and gives those that were created, or
    /// in a dry run would be.
    #[crate::boxed]
    pub async fn import(
        &self,
        caller: &Permit<can::WriteActions>,
        request: ImportRequest,
    ) -> Result<ImportReport> {
        let ImportRequest { spec, options, dry_run } = request;
        let convert = move || import::from_document(&spec, &options, sizes::LIVE_ACTIONS as usize);
        let import = offload(HEAVY, convert).await?;
        self.apply(caller, import, Mode { adds: true, updates: false, dry_run }).await
    }

    /// The same for the tools that a server lists now.
    #[crate::boxed]
    pub async fn import_tools(
        &self,
        caller: &Permit<can::WriteActions>,
        request: ToolImport,
    ) -> Result<ImportReport> {
        let server = caller.revision.get::<Server>(&request.server).await?;
        let server = server
            .ok_or_else(|| Error::invalid("server", "is not declared in this environment"))?;
        let listed = self.listings.read(caller, &server, LIST_TIMEOUT).await?;
        let import = offload(HEAVY, || request.run(&listed)).await?;
        self.apply(
            caller,
            import,
            Mode { adds: request.adds(), updates: request.update, dry_run: request.dry_run },
        )
        .await
    }

    async fn apply(
        &self,
        caller: &Permit<can::WriteActions>,
        import: Import,
        mode: Mode,
    ) -> Result<ImportReport> {
        let (author, actions) = (caller.principal(), &import.actions);
        let places = if mode.dry_run {
            let (places, change) = change_of(&caller.revision, actions, mode).await?;
            self.planner.plan(&caller.revision, author, &change).await?.check_scopes(author)?;
            places
        } else {
            // Only their places are remembered for a repeat, as a whole report would not fit one item.
            let change = |draft: Draft| async move {
                let (places, change) = change_of(&draft.revision, actions, mode).await?;
                self.planner.make(&draft, author, change, None).await.map(|_| places)
            };
            self.publisher.publish(&**caller, change).await?
        };
        let obstacles = obstacles(&caller.revision, actions).await?;
        Ok(report(import, obstacles, &places, mode))
    }
}

/// Which of an import's actions were created, and which updated the action of some name.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Places {
    created: BTreeSet<usize>,
    updated: BTreeMap<usize, String>,
}

/// For each action, why it cannot be added, if it cannot.
async fn obstacles(revision: &Revision, actions: &[Imported]) -> Result<Vec<Option<String>>> {
    let all = revision.actions().await?;
    let existing = Existing::new(&all);
    Ok(actions.iter().map(|one| existing.obstacle(&one.definition)).collect())
}

/// The change that adds the actions which can be added, and updates those that are to be.
async fn change_of(
    revision: &Revision,
    actions: &[Imported],
    mode: Mode,
) -> Result<(Places, Change)> {
    let obstacles = obstacles(revision, actions).await?;
    let created = (0..actions.len()).filter(|index| mode.adds && obstacles[*index].is_none());
    let mut places = Places { created: created.collect(), ..Places::default() };
    let edit = |index: &usize| {
        let definition = &actions[*index].definition;
        let uses = definition.spec.uses(&revision.settings.provider_urls);
        let secrets = uses.secrets.into_iter().map(CredentialUse::Secret);
        let uses = secrets.chain(uses.connection.map(CredentialUse::Connection));
        Edit {
            uses: uses.map(|used| ("auth.secretName".to_owned(), used)).collect(),
            ..Edit::put(Target::New, Item::Action(definition.clone().into()))
        }
    };
    let all = revision.actions().await?;
    let edits = || {
        let mut edits: Vec<_> = places.created.iter().map(edit).collect();
        for (index, action) in outdated(&all, actions).filter(|_| mode.updates) {
            let fresh = json::to_value(&actions[index].definition);
            let patch =
                Patch::from_value(take_up(&json::to_value(&action.definition), &fresh).into())?;
            edits.push(Edit::action(
                Target::Id(action.id.to_string()),
                action.definition.patched(&patch),
            ));
            places.updated.insert(index, action.definition.name.clone());
        }
        Ok::<_, Error>(edits)
    };
    let edits = offload(HEAVY, edits).await?;
    Ok((places, Change { edits, ..Change::default() }))
}

/// The live actions that were made of an earlier form of a tool, each with that tool's place.
fn outdated<'a>(
    all: &'a [Arc<Action>],
    fresh: &'a [Imported],
) -> impl Iterator<Item = (usize, &'a Action)> {
    let places: HashMap<_, _> =
        fresh.iter().enumerate().map(|(place, one)| (request(&one.definition), place)).collect();
    let digest = |of: &'a Definition| of.spec.mcp.as_ref()?.digest.as_ref();
    all.iter().filter(|action| !action.archived).filter_map(move |action| {
        let place = *places.get(&request(&action.definition))?;
        (Some(digest(&action.definition)?) != digest(&fresh[place].definition))
            .then_some((place, &**action))
    })
}

fn report(
    import: Import,
    obstacles: Vec<Option<String>>,
    places: &Places,
    mode: Mode,
) -> ImportReport {
    let (mut report, mut updated) =
        (Import { actions: Vec::new(), skipped: import.skipped }, Vec::new());
    for (index, (mut imported, obstacle)) in import.actions.into_iter().zip(obstacles).enumerate() {
        if places.created.contains(&index) {
            report.actions.push(imported);
        } else if let Some(name) = places.updated.get(&index) {
            imported.definition.name.clone_from(name);
            updated.push(imported);
        } else if mode.adds {
            let raced = || format!("already imported as {}", imported.definition.name);
            let reason = obstacle.unwrap_or_else(raced);
            report.skipped.push(imported.skip(reason));
        }
    }
    ImportReport { import: report, updated }
}

/// The environment's actions, deleted ones too, so that importing again brings none back.
struct Existing<'a> {
    by_request: HashMap<Request<'a>, &'a Action>,
    by_name: HashMap<&'a str, &'a Action>,
    by_route: HashMap<String, &'a Action>,
}

impl<'a> Existing<'a> {
    fn new(all: &'a [Arc<Action>]) -> Self {
        let all = || all.iter().map(Arc::as_ref);
        Self {
            by_request: all().map(|one| (request(&one.definition), one)).collect(),
            by_name: all().map(|one| (one.definition.name.as_str(), one)).collect(),
            by_route: all().map(|one| (one.definition.route().to_string(), one)).collect(),
        }
    }

    fn obstacle(&self, new: &Definition) -> Option<String> {
        // By its request, an operation is recognised even after its action was renamed.
        let found =
            self.by_name.get(new.name.as_str()).or_else(|| self.by_request.get(&request(new)));
        let Action { definition, archived, .. } =
            found.or_else(|| self.by_route.get(&new.route().to_string()))?;
        let (name, state) = (
            &definition.name,
            if *archived { ", which is deleted and can be restored" } else { "" },
        );
        Some(if request(definition) == request(new) {
            format!("already imported as {name}{state}")
        } else {
            format!("its name or route already belongs to the action {name}{state}")
        })
    }
}

/// What an action sends, whatever it is called.
#[derive(PartialEq, Eq, Hash)]
enum Request<'a> {
    Http(Method, &'a str),
    Tool { server: &'a str, tool: &'a str },
}

fn request(definition: &Definition) -> Request<'_> {
    match &definition.spec.mcp {
        Some(own) => Request::Tool { server: &own.server, tool: &own.tool },
        None => Request::Http(definition.spec.method, &definition.spec.url_template),
    }
}
