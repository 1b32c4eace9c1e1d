//! What the gateway holds now, as far as the key may see.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use miette::Result;
use serde::Deserialize;
use serde_json::Value;
use writ_domain::access::Scope;

use super::thing::{Kind, Thing};
use crate::client::{Client, Request, shaped};

pub struct Stored {
    pub id: String,
    /// Only actions are kept once archived, as only they keep their names.
    pub archived: bool,
    pub has_client_secret: bool,
    pub thing: Thing,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    scopes: BTreeSet<String>,
}

pub struct Live {
    pub environment: String,
    pub identity: Identity,
    pub stored: Vec<Stored>,
}

impl Identity {
    pub fn holds(&self, scope: Scope) -> bool {
        self.scopes.contains(scope.0)
    }
}

impl Live {
    /// Reads the kinds that the key may read, and fails if one that `is_needed` is not among them.
    pub async fn read(client: &Client, is_needed: impl Fn(Kind) -> bool) -> Result<Self> {
        let (identity, mut environment): (Identity, _) = tokio::try_join!(
            client.read(Request::get(&["auth", "identity"])),
            client.send(Request::get(&["environment"])),
        )?;
        let (readable, hidden): (Vec<_>, Vec<_>) =
            Kind::ALL.into_iter().partition(|kind| identity.holds(kind.facts().read));
        if let Some(facts) = hidden.into_iter().find(|kind| is_needed(*kind)).map(Kind::facts) {
            miette::bail!("this key lacks {}, which reading {} needs", facts.read.0, facts.section);
        }
        let lists = try_join_all(readable.into_iter().map(|kind| list(client, kind))).await?;
        let stored = lists.into_iter().flatten().collect();
        Ok(Self { environment: shaped(environment["name"].take())?, identity, stored })
    }
}

async fn list(client: &Client, kind: Kind) -> Result<Vec<Stored>> {
    let mut request = Request::get(&[kind.facts().collection]);
    if kind == Kind::Action {
        request = request.with("includeArchived", true);
    }
    let read = |item: Value| {
        let (id, archived) = (shaped(item["id"].clone())?, item["archived"] == true);
        let has_client_secret = item["hasClientSecret"] == true;
        let thing = match kind {
            Kind::Integration => Thing::Integration(shaped(item)?),
            Kind::Action => Thing::Action(shaped(item)?),
            Kind::Policy => Thing::Policy(shaped(item)?),
            Kind::Limit => Thing::Limit(shaped(item)?),
        };
        Ok(Stored { id, archived, has_client_secret, thing })
    };
    let items = client.list(request, usize::MAX).await?;
    items.into_iter().filter(|item| item["builtIn"] != true).map(read).collect()
}
