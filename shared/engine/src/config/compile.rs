//! Compiling a version of an action, and building a recorded call's request again with it.

use std::sync::Arc;

use writ_domain::action::{Program, Spec};
use writ_domain::connection::ACCOUNT_HOST;
use writ_domain::invocation::{ActionVersion, Input, Invocation};
use writ_domain::request::ShownRequest;

use super::actions::{Compiled, Version};
use super::revision::{Revision, compute_once};
use super::setting::version_name;
use crate::runtime::workload::{offload, offload_shared};
use crate::{Error, Result};

impl Revision {
    /// Compiles a version of an action, or finds it compiled.
    pub async fn compiled(&self, wanted: &ActionVersion) -> Result<Arc<Compiled>> {
        let cell =
            self.pool.version(wanted).unwrap_or_else(|| self.cell(&wanted.version_id.to_string()));
        compute_once(cell, async {
            let spec = self.spec_of(wanted).await?;
            let compile = || Program::compile(&spec, &self.settings.provider_urls);
            let compiled =
                if spec.input_schema.is_some() { offload_shared(compile).await } else { compile() };
            let program = compiled.map_err(|faults| {
                Error::internal(format!("{} does not compile: {faults}", wanted.version_id))
            })?;
            Ok(Compiled { spec, program })
        })
        .await
    }

    /// The request of a recorded call, as people see it. Only its digest is stored, so it is built again.
    #[crate::boxed]
    pub async fn shown_request(&self, record: &Invocation, input: &Input) -> Result<ShownRequest> {
        let version = self.compiled(&record.action).await?;
        let (Compiled { spec, program }, basis) = (&*version, record.basis.as_deref());
        let show = || -> Result<_> {
            if record.privacy.shows_input() {
                let input = input.tree().into_owned();
                return Ok(program.prepare_on(input, record.id, basis)?.request.shown());
            }
            // A masked input need not pass the schema, and may not make a request at all.
            let masked = record.privacy.is_masked().then(|| input.tree());
            let built = masked.and_then(|it| program.backend().prepare(&it, record.id, basis).ok());
            let shown = built.map(|(request, _)| request.shown()).unwrap_or_else(|| {
                let (method, url) = (spec.method, spec.url_template.clone());
                ShownRequest { method, url, headers: Default::default(), body: None }
            });
            Ok(ShownRequest { url: shown.url.replace("%2A", "*"), ..shown })
        };
        let mut shown = offload(input.size(), show).await?;
        if let Some(host) = record.account.as_ref().and_then(|account| account.host.as_deref()) {
            shown.url = shown.url.replacen(ACCOUNT_HOST, host, 1);
        }
        Ok(shown)
    }

    async fn spec_of(&self, wanted: &ActionVersion) -> Result<Spec> {
        let action = self.action_by_id(wanted.id).await?;
        if let Some(action) = action.filter(|action| action.version_id == wanted.version_id) {
            return Ok(action.definition.spec.clone());
        }
        let version = self.get::<Version>(&version_name(wanted.id, wanted.version)).await?;
        let missing = || Error::internal(format!("{} is missing", wanted.version_id));
        Ok(version.ok_or_else(missing)?.spec.clone())
    }
}
