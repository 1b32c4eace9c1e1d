//! Judging a definition's uses of credentials while it is being read, so that those faults are
//! named with the rest.

use std::sync::Arc;

use writ_domain::access::Scope;
use writ_domain::action::{SecretUse, Use};
use writ_domain::adapter::Aimed;
use writ_domain::connection::{ConnectionUse, Target};
use writ_domain::secret::Secret;

use super::revision::Revision;
use super::secrets::StoredSecret;
use crate::auth::Caller;
use crate::connections::Integrations;
use crate::{Engine, Result};

pub(super) struct Vetter<'a> {
    engine: &'a Engine,
    secrets: Arc<Vec<StoredSecret>>,
    integrations: Arc<Integrations>,
    may_read_secrets: bool,
}

impl Engine {
    pub(super) async fn vetter(&self, caller: &Caller, revision: &Revision) -> Result<Vetter<'_>> {
        Ok(Vetter {
            engine: self,
            secrets: revision.all().await?,
            integrations: revision.integrations().await?,
            may_read_secrets: caller.key().holds(Scope::SECRETS_READ),
        })
    }
}

impl Vetter<'_> {
    pub fn vet(&self, wanted: Use) -> Result<(), String> {
        match wanted {
            // Such a caller is refused afterwards, having learnt nothing about which secrets exist.
            _ if !self.may_read_secrets => Ok(()),
            Use::Secret(wanted) => {
                self.secret(&wanted.name)?.admits(wanted)?;
                self.engine.check_transport(&wanted.origin)
            }
            Use::Adapter(spec) => {
                let adapter = Aimed::new(spec, &self.engine.settings.provider_urls);
                self.vet(Use::Secret(&adapter.map_err(|faults| faults.to_string())?.secret_use()))
            }
            Use::Connection(wanted) => self.vet_connection(wanted),
        }
    }

    /// Vets one of several definitions, and judges the later ones as if it had been saved.
    pub fn vet_in_turn(&mut self, uses: &[SecretUse]) -> Result<(), String> {
        uses.iter().try_for_each(|wanted| self.vet(Use::Secret(wanted)))?;
        for stored in Arc::make_mut(&mut self.secrets) {
            stored.secret.pin(uses);
        }
        Ok(())
    }

    fn secret(&self, name: &str) -> Result<&Secret, String> {
        let found =
            self.secrets.iter().map(|stored| &stored.secret).find(|secret| secret.name == name);
        found.ok_or_else(|| {
            format!("the secret {name} does not exist; store it with PUT /secrets/{name}")
        })
    }

    fn vet_connection(&self, wanted: &ConnectionUse) -> Result<(), String> {
        let id = &wanted.integration;
        let stored = self.integrations.get(id).ok_or_else(|| {
            format!("the integration {id} does not exist; declare it with PUT /integrations/{id}")
        })?;
        stored.integration.admits(id, &wanted.target)?;
        for (name, placement) in &wanted.secrets {
            let secret = self.secret(name)?;
            if !secret.is_pinned()
                || !secret.allowed_placements.iter().flatten().any(|own| own == placement)
            {
                return Err(format!(
                    "the secret {name} goes to each account's own host, so it must be stored with allowedHosts, and with allowedPlacements that fit this action"
                ));
            }
        }
        match &wanted.target {
            Target::Literal(origin) => self.engine.check_transport(origin),
            Target::AccountHost { .. } => Ok(()),
        }
    }
}
