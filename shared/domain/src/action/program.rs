//! An action's version, compiled: it turns input into a request and a reply into a verdict.

use jsonschema::PatternCache;
use serde_json::Value;

use super::destination::{CredentialUse, Reach, Uses};
use super::templates::Templates;
use super::tool_call::ToolCall;
use super::{Spec, select};
use crate::adapter::{BoundAdapter, Origins};
use crate::backend::{Backend, ReadRequest};
use crate::connection::ConnectionUse;
use crate::fault::Faults;
use crate::id::InvocationId;
use crate::impact::{Amount, Impact};
use crate::json;
use crate::lookup::Lookup;
use crate::path::Path;
use crate::reply::Reply;
use crate::request::Rendered;
use crate::schema::InputSchema;
use crate::secret_use::SecretUse;
use crate::template::{Parser, looks_like_credential};

/// Valid input, with the request that it makes.
#[derive(Clone, Debug, PartialEq)]
pub struct Prepared {
    /// The input with its defaults applied.
    pub input: Value,
    pub request: Rendered,
    pub impact: Vec<Impact>,
}

/// One version of an action: its schema, its back end and the credentials that it uses.
pub struct Program {
    backend: Box<dyn Backend>,
    schema: Option<InputSchema>,
    select: Vec<Path>,
    uses: Uses,
    lookups: Vec<Lookup>,
    /// Its impact's amount, where a lookup gives it.
    looked_up_amount: Option<Amount>,
    is_governed: bool,
    is_read: bool,
}

/// Builds the back end that a spec names.
fn backend(spec: &Spec, origins: &Origins) -> Result<(Box<dyn Backend>, Uses), Faults> {
    if let Some(adapter) = &spec.adapter {
        let adapter = BoundAdapter::new(adapter, origins)?;
        let uses = Uses { secrets: vec![adapter.secret_use()], ..Uses::default() };
        return Ok((Box::new(adapter), uses));
    }
    let mut parser = Parser::default();
    let parsed = Templates::parse(&mut parser, spec);
    let (templates, uses) =
        parser.faults.or(parsed)?.ok_or_else(|| Faults::one("urlTemplate", "is required"))?;
    match &spec.mcp {
        Some(tool) => Ok((Box::new(ToolCall::new(templates, tool, spec)?), uses)),
        None => Ok((Box::new(templates), uses)),
    }
}

impl Spec {
    /// The name by which calls to one provider are grouped: the host and port
    /// as its URL's template writes them, or its adapter's provider.
    pub fn provider_host(&self) -> String {
        if let Some(adapter) = &self.adapter {
            return adapter.kind.split('.').next().unwrap_or_default().to_owned();
        }
        let url = self.url_template.as_str();
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        rest.split(['/', '?']).next().unwrap_or_default().to_ascii_lowercase()
    }

    /// The credentials that its program would use, without the cost of compiling the schema.
    pub fn uses(&self, origins: &Origins) -> Uses {
        backend(self, origins).map(|(_, uses)| uses).unwrap_or_default()
    }
}

impl Program {
    /// Compiles a spec that has been checked. `origins` replace the adapters' own.
    pub fn compile(spec: &Spec, origins: &Origins) -> Result<Self, Faults> {
        let (backend, uses) = backend(spec, origins)?;
        let schema = spec
            .input_schema
            .as_ref()
            .map(|schema| InputSchema::compile(schema, &PatternCache::new()));
        let mut faults = Faults::default();
        let lookups = Lookup::compile_all(spec, &mut faults);
        let amount = spec.impact.as_ref().and_then(|declared| Amount::parse(&declared.amount).ok());
        Ok(Self {
            backend,
            schema: schema.transpose().map_err(|faults| faults.under("inputSchema"))?,
            select: spec
                .select
                .iter()
                .flatten()
                .flat_map(|path| Path::parse_pattern(path))
                .collect(),
            uses,
            lookups: faults.or(lookups)?,
            looked_up_amount: amount.filter(|amount| amount.lookup().is_some()),
            is_governed: spec.is_governed(),
            is_read: spec.is_read(),
        })
    }

    /// The checks of [`Self::compile`], for a spec that is being saved.
    pub(super) fn check(
        spec: &Spec,
        uses: &mut Vec<(String, CredentialUse)>,
        faults: &mut Faults,
    ) -> Reach {
        Lookup::compile_all(spec, faults);
        if let Some(adapter) = &spec.adapter {
            uses.push(("adapter.credentialSecret".into(), CredentialUse::Adapter(adapter.clone())));
            return Reach::Privileged;
        }
        let mut parser = Parser::default();
        let parsed = Templates::parse(&mut parser, spec);
        faults.merge(parser.faults);
        let Some((_, own)) = parsed else { return Reach::FixedAndAnonymous };
        let is_privileged =
            own.has_open_host || !own.by_field.is_empty() || !spec.lookups.is_empty();
        uses.extend(own.by_field);
        if is_privileged { Reach::Privileged } else { Reach::FixedAndAnonymous }
    }

    /// The secrets that go to its own, fixed host.
    pub fn secret_uses(&self) -> &[SecretUse] {
        &self.uses.secrets
    }

    /// How it uses a connected account, if it does.
    pub fn connection_use(&self) -> Option<&ConnectionUse> {
        self.uses.connection.as_ref()
    }

    /// Whether every call goes to the one host that the action names.
    pub fn has_fixed_host(&self) -> bool {
        !self.uses.has_open_host
    }

    /// What builds its requests and reads their answers.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// The reads that must come before a decision.
    pub fn lookups(&self) -> &[Lookup] {
        &self.lookups
    }

    /// Gives `impact` its amount, where that is among the `values` of the lookups.
    pub fn measure_lookups(&self, values: &Value, impact: &mut [Impact]) -> Result<(), Faults> {
        if let (Some(amount), [declared]) = (&self.looked_up_amount, impact) {
            declared.amount = amount.evaluate(&Value::Null, values)?;
        }
        Ok(())
    }

    /// Validates `input` and builds a request that needs no claim. `None` unless the action is a read.
    pub fn prepare_read(
        &self,
        input: Value,
        id: InvocationId,
    ) -> Result<Option<ReadRequest>, Faults> {
        let Prepared { request, .. } = self.prepare(input, id)?;
        Ok(self.is_read.then(|| ReadRequest::declared(String::new(), request)))
    }

    /// Whether something must be read before a call can be shown or sent.
    pub fn needs_preflight(&self) -> bool {
        self.backend.has_preflight() || self.uses.connection.is_some()
    }

    /// Validates `input` and builds the request. Preparing the returned input gives the same again.
    pub fn prepare(&self, input: Value, id: InvocationId) -> Result<Prepared, Faults> {
        self.prepare_on(input, id, None)
    }

    /// The same for a call that has had its preflight, with the basis that was found.
    pub fn prepare_on(
        &self,
        mut input: Value,
        id: InvocationId,
        basis: Option<&str>,
    ) -> Result<Prepared, Faults> {
        self.admit(&mut input).map_err(|faults| faults.under("input"))?;
        let (request, impact) = self.backend.prepare(&input, id, basis)?;
        Ok(Prepared { input, request, impact })
    }

    /// The input and impact that a policy would see, for input that may be only a sketch of a call.
    pub fn estimate(&self, mut input: Value) -> Result<(Value, Vec<Impact>), Faults> {
        self.admit(&mut input).ok();
        let impact = self.backend.estimate(&input)?;
        Ok((input, impact))
    }

    fn admit(&self, input: &mut Value) -> Result<(), Faults> {
        if !input.is_object() {
            return Err(Faults::one("", "must be a JSON object"));
        }
        json::check_depth(input)?;
        let mut faults = Faults::default();
        if json::has_float(input) {
            faults = json::check_integers(input, "").err().unwrap_or_default();
            self.schema.iter().for_each(|schema| schema.write_integers(input));
        }
        if let Some(Err(found)) = self.schema.as_ref().map(|schema| schema.validate(input)) {
            faults.merge(found);
        }
        if self.is_governed {
            faults.merge(credential_lookalikes(input));
        }
        faults.or(())
    }

    /// Keeps only the selected parts of a successful JSON reply, after it has been judged.
    pub fn select(&self, reply: Reply) -> Reply {
        self.backend.output(reply, &|reply| select::apply(&self.select, reply))
    }
}

/// Finds input that looks like a credential's placeholder. It would be sent as plain text, but an
/// approver could not tell it from a real placeholder.
fn credential_lookalikes(input: &Value) -> Faults {
    const MESSAGE: &str =
        "holds text that looks like a secret's placeholder, which a governed action refuses";
    if json::has_name(input, looks_like_credential) {
        return Faults::one("", MESSAGE);
    }
    let in_text = |leaf: &Value| leaf.as_str().is_some_and(looks_like_credential);
    json::refuse_leaves(input, "", &in_text, MESSAGE).err().unwrap_or_default()
}
