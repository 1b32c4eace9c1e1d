//! An action's version, compiled: it turns input into a request and a reply into a verdict.

use http::header::CONTENT_TYPE;
use jsonschema::PatternCache;
use serde_json::Value;

use super::check::Test;
use super::destination::{self, Placement, Reach, SecretUse};
use super::{Method, ReadBackRule, Spec, Vet, select};
use crate::fault::Faults;
use crate::id::InvocationId;
use crate::impact::{Amount, Impact, ImpactDeclaration};
use crate::json;
use crate::path::Path;
use crate::reply::Reply;
use crate::request::Rendered;
use crate::schema::{self, InputSchema};
use crate::template::{
    BodyTemplate, HeaderTemplates, Parser, Part, Render, Source, Style, UrlTemplate, Values,
    looks_like_credential,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Prepared {
    /// The input with its defaults applied.
    pub input: Value,
    pub request: Rendered,
    pub impact: Vec<Impact>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeded,
    Failed(String),
    /// The write may or may not have happened.
    Unknown(String),
}

pub struct Program {
    method: Method,
    url: UrlTemplate,
    headers: HeaderTemplates,
    body: Option<BodyTemplate>,
    schema: Option<InputSchema>,
    impact: Option<(ImpactDeclaration, Amount)>,
    fail_when: Vec<Test>,
    success_when: Vec<Test>,
    select: Vec<Path>,
    read_back: Option<ReadBackRule>,
    secret_uses: Vec<SecretUse>,
    is_governed: bool,
}

impl Spec {
    /// As [`Program::secret_uses`], without the cost of compiling the schema.
    pub fn secret_uses(&self) -> Vec<SecretUse> {
        let program = Program::parse(&mut Parser::default(), self, &|_| Ok(()));
        program.map(|program| program.secret_uses).unwrap_or_default()
    }
}

impl Program {
    pub fn compile(spec: &Spec) -> Result<Self, Faults> {
        let mut parser = Parser::default();
        let program = Self::parse(&mut parser, spec, &|_| Ok(()));
        let mut program =
            parser.faults.or(program)?.ok_or_else(|| Faults::one("urlTemplate", "is required"))?;
        let schema = spec
            .input_schema
            .as_ref()
            .map(|schema| InputSchema::compile(schema, &PatternCache::new()));
        program.schema = schema.transpose().map_err(|faults| under("inputSchema", faults))?;
        Ok(program)
    }

    /// The checks of [`Self::compile`], for a spec that is being saved.
    pub(super) fn check(spec: &Spec, vet: Vet, faults: &mut Faults) -> Reach {
        let mut parser = Parser::default();
        let program = Self::parse(&mut parser, spec, vet);
        faults.merge(parser.faults);
        match program {
            Some(program) if program.url.origin().is_none() || !program.secret_uses.is_empty() => {
                Reach::Privileged
            }
            _ => Reach::FixedAndAnonymous,
        }
    }

    fn parse(parser: &mut Parser, spec: &Spec, vet: Vet) -> Option<Self> {
        // An empty template stands for one whose fault has been reported already.
        let url = Some(&spec.url_template).filter(|text| !text.is_empty());
        let url = url.and_then(|text| UrlTemplate::parse(parser, "urlTemplate", text));
        let headers = spec
            .headers
            .as_ref()
            .map(|given| HeaderTemplates::parse(parser, given))
            .unwrap_or_default();
        let is_form = headers
            .content_type()
            .is_some_and(|media| media.essence_str() == mime::APPLICATION_WWW_FORM_URLENCODED);
        let body = BodyTemplate::parse(parser, spec.method, spec.body_template.as_ref(), is_form);
        for mention in &parser.mentions {
            if let Part::Value(source @ Source::Response(_), _) = &mention.part {
                let message =
                    format!("{{{{{source}}}}} is the write's response, which only verify can use");
                parser.faults.add(&mention.field, message);
            }
        }
        let impact = spec.impact.as_ref().and_then(|declared| parse_impact(parser, declared));
        let fail_when =
            Test::parse_all(parser, "failWhen", spec.fail_when.as_deref().unwrap_or_default());
        let success_when = Test::parse_all(
            parser,
            "successWhen",
            spec.success_when.as_deref().unwrap_or_default(),
        );
        let read_back =
            spec.verify.as_ref().and_then(|verify| ReadBackRule::parse(parser, verify, &headers));
        check_inputs(parser, spec);
        let url = url?;
        let secret_uses = destination::check(parser, spec, &url, read_back.as_ref(), vet);
        Some(Self {
            method: spec.method,
            url,
            headers,
            body,
            schema: None,
            impact,
            fail_when,
            success_when,
            select: spec
                .select
                .iter()
                .flatten()
                .flat_map(|path| Path::parse_pattern(path))
                .collect(),
            read_back,
            secret_uses,
            is_governed: spec.is_governed(),
        })
    }

    /// Every way in which the write or its read-back uses a secret, each once.
    pub fn secret_uses(&self) -> &[SecretUse] {
        &self.secret_uses
    }

    pub fn read_back(&self) -> Option<&ReadBackRule> {
        self.read_back.as_ref()
    }

    /// Validates `input` and builds the request. Preparing the returned input gives the same again.
    pub fn prepare(&self, mut input: Value, id: InvocationId) -> Result<Prepared, Faults> {
        self.admit(&mut input).map_err(|faults| under("input", faults))?;
        let mut render = Render::new(Values { input: &input, response: &Value::Null, id });
        let url = self.url.render(&mut render);
        let mut headers = self.headers.render(&mut render);
        let body = self.body.as_ref().and_then(|body| body.render(&mut render));
        if body.is_some() && !headers.iter().any(|(name, _)| name == CONTENT_TYPE) {
            headers.push((CONTENT_TYPE, "application/json".to_owned().into()));
        }
        let mut faults = render.faults;
        let impact = self.measure(&input, &mut faults);
        faults.or(Prepared {
            input,
            request: Rendered { method: self.method, url, headers, body },
            impact,
        })
    }

    /// The input and impact that a policy would see, for input that may be only a sketch of a call.
    pub fn estimate(&self, mut input: Value) -> Result<(Value, Vec<Impact>), Faults> {
        self.admit(&mut input).ok();
        let mut faults = Faults::default();
        let impact = self.measure(&input, &mut faults);
        faults.or((input, impact))
    }

    fn measure(&self, input: &Value, faults: &mut Faults) -> Vec<Impact> {
        let measure = |(declared, amount): &(ImpactDeclaration, Amount)| Impact {
            dimension: declared.dimension.clone(),
            unit: declared.unit.clone(),
            amount: amount.evaluate(input).map_err(|found| faults.merge(found)).ok().flatten(),
            bound: declared.bound,
        };
        self.impact.iter().map(measure).collect()
    }

    fn admit(&self, input: &mut Value) -> Result<(), Faults> {
        if !input.is_object() {
            return Err(Faults::one("", "must be a JSON object"));
        }
        json::check_depth(input)?;
        let mut faults = json::check_integers(input, "").err().unwrap_or_default();
        if let Some(Err(found)) = self.schema.as_ref().map(|schema| schema.admit(input)) {
            faults.merge(found);
        }
        if self.is_governed {
            faults.merge(credential_lookalikes(input));
        }
        faults.or(())
    }

    /// What the provider's reply says of the call. Judge before [`Self::select`], which cuts it.
    pub fn judge(&self, reply: &Reply, input: &Value, id: InvocationId) -> Verdict {
        let answered = || format!("the provider answered {}", reply.status);
        let reason = match reply.status {
            200..=299 => return self.judge_body(reply, input, id),
            400..=499 => return Verdict::Failed(answered()),
            300..=399 => answered() + ", a redirect, which Writ does not follow",
            _ => answered(),
        };
        Verdict::Unknown(reason)
    }

    fn judge_body(&self, reply: &Reply, input: &Value, id: InvocationId) -> Verdict {
        if self.fail_when.is_empty() && self.success_when.is_empty() {
            return Verdict::Succeeded;
        }
        let body = reply.json();
        let values = Values { input, response: body.as_ref().unwrap_or(&Value::Null), id };
        let run = |test: &Test| test.run(reply, body.as_ref(), values);
        if let Some(test) = self.fail_when.iter().find(|test| run(test).is_ok()) {
            return Verdict::Failed(format!(
                "the provider's reply reports a failure (failWhen): {test}"
            ));
        }
        match self.success_when.iter().try_for_each(run) {
            Ok(()) => Verdict::Succeeded,
            Err(why) => Verdict::Unknown(format!(
                "the provider's reply shows no success (successWhen): {why}"
            )),
        }
    }

    /// Keeps only the selected parts of a successful JSON reply.
    pub fn select(&self, reply: Reply) -> Reply {
        select::apply(&self.select, reply)
    }
}

fn parse_impact(
    parser: &mut Parser,
    declared: &ImpactDeclaration,
) -> Option<(ImpactDeclaration, Amount)> {
    const FIELD: &str = "impact.amount";
    let amount =
        Amount::parse(&declared.amount).map_err(|why| parser.faults.add(FIELD, why)).ok()?;
    if let Some(path) = amount.path() {
        parser.mention(
            FIELD,
            Part::Value(Source::Input(path.clone()), Style::Plain),
            Placement::Body,
        );
    }
    Some((declared.clone(), amount))
}

fn check_inputs(parser: &mut Parser, spec: &Spec) {
    let Some(schema) = &spec.input_schema else { return };
    for mention in &parser.mentions {
        if let Part::Value(Source::Input(path), _) = &mention.part
            && !schema::can_supply(schema, path.parts())
        {
            let message =
                format!("inputSchema cannot supply input.{path}; add it to the properties");
            parser.faults.add(&mention.field, message);
        }
    }
}

/// Such text would be sent as it is, but an approver could not tell it from a real slot.
fn credential_lookalikes(input: &Value) -> Faults {
    const MESSAGE: &str =
        "holds text that looks like a secret's placeholder, which a governed action refuses";
    fn in_a_name(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(in_a_name),
            Value::Object(members) => {
                members.iter().any(|(name, inner)| looks_like_credential(name) || in_a_name(inner))
            }
            _ => false,
        }
    }
    if in_a_name(input) {
        return Faults::one("", MESSAGE);
    }
    let in_text = |leaf: &Value| leaf.as_str().is_some_and(looks_like_credential);
    json::refuse_leaves(input, "", &in_text, MESSAGE).err().unwrap_or_default()
}

fn under(parent: &str, inner: Faults) -> Faults {
    let mut faults = Faults::default();
    faults.add_under(parent, inner);
    faults
}
