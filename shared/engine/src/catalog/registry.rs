//! The audit of `adminAliases`: names from an older system, which document a move and route nothing.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;
use utoipa::ToSchema;

use super::manifest::Manifest;
use crate::Result;
use crate::identity::{Permit, can};

/// A name from an older system.
#[derive(Serialize, ToSchema)]
pub struct Alias {
    pub alias: String,
    /// The actions that it could mean.
    pub actions: BTreeSet<String>,
}

/// Every alias of the live actions, and those that are ambiguous.
pub struct RegistryAudit {
    /// Each alias, with the actions that declare it.
    pub aliases: Vec<Alias>,
    /// Those that several actions declare, or that are another action's name, tool name or uri.
    pub clashes: Vec<Alias>,
}

impl RegistryAudit {
    /// Audits the aliases of the caller's environment.
    #[crate::boxed]
    pub async fn of(caller: &Permit<can::ReadActions>) -> Result<Self> {
        let manifest = Manifest::of(caller).await?;
        let mut declared = BTreeMap::<_, BTreeSet<_>>::new();
        let mut named = HashMap::<_, Vec<_>>::new();
        for entry in manifest.entries() {
            for alias in &entry.admin_aliases {
                declared.entry(alias).or_default().insert(entry.name.clone());
            }
            for name in [&entry.name, &entry.tool_name, &entry.uri] {
                named.entry(name).or_default().push(&entry.name);
            }
        }
        let mut audit = Self { aliases: Vec::new(), clashes: Vec::new() };
        for (alias, actions) in declared {
            let mut meant = actions.clone();
            meant.extend(named.remove(alias).into_iter().flatten().cloned());
            if meant.len() > 1 {
                audit.clashes.push(Alias { alias: alias.clone(), actions: meant });
            }
            audit.aliases.push(Alias { alias: alias.clone(), actions });
        }
        Ok(audit)
    }
}
