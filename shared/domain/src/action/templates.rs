//! The back end of an action that has no adapter: templates for its request, and checks on its reply.

use serde_json::Value;

use super::Spec;
use super::check::Test;
use super::destination::{self, Uses};
use super::read_back::ReadBackRule;
use crate::backend::{
    Backend, ReadRequest, Replies, Step, Stop, Verdict, branch_of, judge_status, may_commit,
};
use crate::fault::Faults;
use crate::finding::{Finding, ReadBackPlan};
use crate::id::InvocationId;
use crate::impact::{Amount, Impact, ImpactDeclaration};
use crate::invocation::Invocation;
use crate::lookup;
use crate::reply::Reply;
use crate::request::Rendered;
use crate::secret_use::Placement;
use crate::template::{
    BodyTemplate, HeaderTemplates, Parser, Part, Render, RequestTemplate, Source, Style,
    UrlTemplate, Values,
};

/// The name of a read-back's one read.
pub(super) const READ_BACK: &str = "verify";

/// An action's templates and checks, compiled.
pub(super) struct Templates {
    request: RequestTemplate,
    impact: Option<(ImpactDeclaration, Amount)>,
    fail_when: Vec<Test>,
    success_when: Vec<Test>,
    pub read_back: Option<ReadBackRule>,
}

impl Templates {
    /// Compiles the templates of `spec`, and reports their faults to `parser`.
    pub fn parse(parser: &mut Parser, spec: &Spec) -> Option<(Self, Uses)> {
        // An empty template stands for one whose fault has been reported already.
        let url = Some(&spec.url_template).filter(|text| !text.is_empty());
        let url = url.and_then(|text| UrlTemplate::parse(parser, "urlTemplate", text));
        let headers = spec
            .headers
            .as_ref()
            .map(|given| HeaderTemplates::parse(parser, given))
            .unwrap_or_default();
        let auth = spec.auth.as_ref().map(|auth| {
            auth.check_headers(spec.headers.iter().flatten().map(|(name, _)| name), parser);
            auth.compile(parser)
        });
        let body = BodyTemplate::parse(
            parser,
            spec.method,
            spec.body_template.as_ref(),
            headers.content_type(),
        );
        for mention in &parser.mentions {
            if let Part::Value(source @ Source::Response(_), _) = &mention.part {
                let message =
                    format!("{{{{{source}}}}} is the write's response, which only verify can use");
                parser.faults.add(&mention.field, message);
            }
        }
        let impact = spec.impact.as_ref().and_then(|declared| parse_impact(parser, declared, spec));
        let fail_when =
            Test::parse_all(parser, "failWhen", spec.fail_when.as_deref().unwrap_or_default());
        let success_when = Test::parse_all(
            parser,
            "successWhen",
            spec.success_when.as_deref().unwrap_or_default(),
        );
        let read_back = ReadBackRule::parse(parser, spec, &headers, auth.as_ref());
        parser.check_inputs(spec.input_schema.as_ref());
        let url = url?;
        let uses = destination::check(parser, spec, &url, read_back.as_ref());
        let request = RequestTemplate { method: spec.method, url, headers, auth, body };
        Some((Self { request, impact, fail_when, success_when, read_back }, uses))
    }

    fn measure(&self, input: &Value, faults: &mut Faults) -> Vec<Impact> {
        let measure = |(declared, amount): &(ImpactDeclaration, Amount)| {
            declared.measured(
                amount
                    .evaluate(input, &Value::Null)
                    .map_err(|found| faults.merge(found))
                    .ok()
                    .flatten(),
            )
        };
        self.impact.iter().map(measure).collect()
    }
}

impl Backend for Templates {
    fn prepare(
        &self,
        input: &Value,
        id: InvocationId,
        _basis: Option<&str>,
    ) -> Result<(Rendered, Vec<Impact>), Faults> {
        let mut render = Render::new(Values { input, response: &Value::Null, id });
        let request = self.request.render(&mut render);
        let mut faults = render.faults;
        let impact = self.measure(input, &mut faults);
        faults.or((request, impact))
    }

    fn estimate(&self, input: &Value) -> Result<Vec<Impact>, Faults> {
        let mut faults = Faults::default();
        let impact = self.measure(input, &mut faults);
        faults.or(impact)
    }

    fn subject(&self, input: &Value, id: InvocationId) -> Option<String> {
        may_commit(self.request.method)
            .then(|| branch_of(&self.prepare(input, id, None).ok()?.0))?
    }

    fn judges_by_input(&self) -> bool {
        !(self.fail_when.is_empty() && self.success_when.is_empty())
    }

    fn judge(&self, reply: &Reply, input: &Value, id: InvocationId) -> Verdict {
        if !reply.is_success() {
            return judge_status(reply.status);
        }
        if !self.judges_by_input() {
            return Verdict::Succeeded;
        }
        let body = reply.json();
        let values = Values { input, response: body.as_ref().unwrap_or(&Value::Null), id };
        let run = |test| Test::run(test, reply, body.as_ref(), values);
        if let Some(test) = self.fail_when.iter().find(|test| run(test).is_ok()) {
            return Verdict::Failed(format!(
                "the provider's reply reports a failure (failWhen): {test}"
            ));
        }
        match self.success_when.iter().try_for_each(run) {
            Ok(()) => Verdict::Succeeded,
            Err(why) => Verdict::Unknown(format!(
                "the provider's reply does not show success (successWhen): {why}"
            )),
        }
    }

    fn plan_read_back(&self, reply: Option<&Reply>) -> Option<ReadBackPlan> {
        self.read_back.as_ref().map(|rule| ReadBackPlan {
            delay: rule.delay(),
            can_recover: rule.can_recover(),
            gives_output: rule.gives_output,
            response: reply.map(|reply| rule.extract(reply)).unwrap_or_default(),
        })
    }

    /// A rule that cannot tell this write from an earlier one must not confirm a call that got no answer.
    fn can_read_back(&self, call: &Invocation) -> bool {
        let can_tell = |rule: &ReadBackRule| rule.can_recover() || call.was_acknowledged();
        call.awaits_confirmation() && self.read_back.as_ref().is_some_and(can_tell)
    }

    fn read_back(
        &self,
        input: &Value,
        id: InvocationId,
        response: &Value,
        replies: &Replies,
    ) -> Step<Finding> {
        let rule = self.read_back.as_ref();
        let rule = rule.ok_or_else(|| Stop::unreachable("the action has no verify rule".into()))?;
        if let Some(reply) = replies.reply(READ_BACK) {
            return Ok(rule.check(reply, input, response, id));
        }
        Err(ask_for_read_back(rule.request(input, response, id)))
    }

    fn read_back_output<'a>(&self, replies: &'a Replies) -> Option<&'a Reply> {
        replies
            .reply(READ_BACK)
            .filter(|_| self.read_back.as_ref().is_some_and(|rule| rule.gives_output))
    }
}

/// Stops a read-back until `request` has been answered, or for good if it could not be built.
pub(super) fn ask_for_read_back(request: Result<Rendered, Faults>) -> Stop<Box<ReadRequest>> {
    match request {
        Ok(request) => Stop::Read(ReadRequest::declared(READ_BACK.into(), request).into()),
        Err(faults) => Stop::unreachable(format!("the read-back cannot be built: {faults}")),
    }
}

fn parse_impact(
    parser: &mut Parser,
    declared: &ImpactDeclaration,
    spec: &Spec,
) -> Option<(ImpactDeclaration, Amount)> {
    const FIELD: &str = "impact.amount";
    let amount = Amount::parse(&declared.amount)
        .map_err(|why| parser.faults.add(FIELD, why.to_string()))
        .ok()?;
    if let Some(name) = amount.lookup() {
        parser
            .faults
            .add_under(FIELD, lookup::check_declared(name, Some(spec)).err().unwrap_or_default());
    } else if let Some(path) = amount.path() {
        parser.mention(
            FIELD,
            Part::Value(Source::Input(path.clone()), Style::Plain),
            Placement::Body,
        );
    }
    Some((declared.clone(), amount))
}
