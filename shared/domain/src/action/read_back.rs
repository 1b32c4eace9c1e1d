//! The read-back: a read that shows whether a write took effect.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::check::{Mismatch, Test};
use super::spec::Spec;
use super::verify::Verify;
use crate::fault::{Faults, join};
use crate::finding::{Finding, Miss};
use crate::id::InvocationId;
use crate::json;
use crate::method::Method;
use crate::path::Path;
use crate::reply::Reply;
use crate::request::{Rendered, Scheme};
use crate::template::{
    BodyTemplate, HeaderTemplates, Parser, Part, Render, RequestTemplate, Source, UrlTemplate,
    Values,
};

/// How much of the write's reply is kept in the call's record, which has to stay small.
const MAX_KEPT_SIZE: usize = 8 * 1024;

/// A `verify` rule, compiled.
pub(super) struct ReadBackRule {
    pub(super) template: RequestTemplate,
    status: u16,
    tests: Vec<Test>,
    fail_when: Vec<Test>,
    pub(super) gives_output: bool,
    /// Whether a finding may quote the provider's record. A `select` keeps such values out of Writ's.
    may_quote: bool,
    delay: Duration,
    response_paths: Vec<Path>,
}

impl ReadBackRule {
    /// Compiles the rule of `spec`, if it has one. `headers` and `auth` are the write's.
    pub(super) fn parse(
        parser: &mut Parser,
        spec: &Spec,
        headers: &HeaderTemplates,
        auth: Option<&Arc<Scheme>>,
    ) -> Option<Self> {
        let verify = spec.verify.as_ref()?;
        let method = if verify.posts() { Method::Post } else { Method::Get };
        let first = parser.mentions.len();
        // A tool is at the write's own URL, whose faults have been reported already.
        let (url, status) = match verify.tool {
            Some(_) => (UrlTemplate::parse(&mut Parser::default(), "", &spec.url_template), 200),
            None => (UrlTemplate::parse(parser, "verify.url", &verify.url), verify.status),
        };
        let (own_headers, body) = parse_request(parser, spec, verify, method);
        let tests = Test::parse_all(parser, "verify.match", &verify.checks);
        let fail_when = Test::parse_all(parser, "verify.failWhen", &verify.fail_when);
        let response_paths =
            parser.mentions[first..].iter().filter_map(|mention| match &mention.part {
                Part::Value(Source::Response(path), _) => Some(path.clone()),
                _ => None,
            });
        let headers = headers.for_read_back(own_headers);
        Some(Self {
            template: RequestTemplate { method, url: url?, headers, auth: auth.cloned(), body },
            status,
            tests,
            fail_when,
            gives_output: verify.output,
            may_quote: spec.select.is_none(),
            delay: Duration::from_secs(verify.delay_seconds.unwrap_or(0).into()),
            response_paths: response_paths.collect(),
        })
    }

    /// How long to wait before the first read-back.
    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// Whether this rule can find a write whose reply was lost.
    pub fn can_recover(&self) -> bool {
        !self.tests.is_empty() && self.response_paths.is_empty()
    }

    /// The values of the write's reply that this rule reads, at their own paths.
    pub fn extract(&self, reply: &Reply) -> Value {
        let mut kept = Value::Object(Map::new());
        let body = if self.response_paths.is_empty() { None } else { reply.json() };
        let mut room = MAX_KEPT_SIZE;
        for path in &self.response_paths {
            if let Some(value) = body.as_ref().and_then(|body| path.get(body))
                && path.get(&kept) != Some(value)
                && let Some(left) = room.checked_sub(json::size(value))
                && json::check_integers(value, "").is_ok()
            {
                room = left;
                // No value above this one was kept whole, so each is an object made here, or nothing.
                *path.parts().iter().fold(&mut kept, |place, part| &mut place[part]) =
                    value.clone();
            }
        }
        kept
    }

    /// Builds the read. `response` is what [`Self::extract`] kept, or null when there was no reply.
    pub fn request(
        &self,
        input: &Value,
        response: &Value,
        id: InvocationId,
    ) -> Result<Rendered, Faults> {
        let mut render = Render::new(Values { input, response, id });
        let request = self.template.render(&mut render);
        render.faults.or(request)
    }

    /// What the provider's `reply` to the read-back shows about the write.
    pub fn check(
        &self,
        reply: &Reply,
        input: &Value,
        response: &Value,
        id: InvocationId,
    ) -> Finding {
        let is_expected = reply.status == self.status;
        let follows_job = !self.fail_when.is_empty() && (is_expected || reply.is_success());
        let body = if follows_job || !self.tests.is_empty() { reply.json() } else { None };
        let run = |test| Test::run(test, reply, body.as_ref(), Values { input, response, id });
        if follows_job && let Some(test) = self.fail_when.iter().find(|test| run(test).is_ok()) {
            let why = format!("the provider's record reports a failure (verify.failWhen): {test}");
            return Finding::JobFailed(why);
        }
        let miss = match self.tests.iter().try_for_each(run) {
            _ if !is_expected => {
                Miss::new(format!("the read-back answered {}, not {}", reply.status, self.status))
            }
            Err(mismatch) => {
                let comparison = match (&mismatch, &body) {
                    (Mismatch::Opposite(test), Some(body)) if self.may_quote => {
                        test.compare(body, Values { input, response, id })
                    }
                    _ => None,
                };
                Miss { why: mismatch.to_string(), comparison }
            }
            // A status alone must not confirm a job whose failure could not have been seen.
            Ok(()) if follows_job && reply.truncated => {
                Miss::new("the reply could not be read whole")
            }
            Ok(()) => return Finding::Matched,
        };
        match reply.status {
            _ if follows_job => Finding::JobRunning(miss),
            300..=399 | 401..=403 | 407 | 408 | 423 | 425 | 429 | 500.. if !is_expected => {
                Finding::Unavailable(miss.why)
            }
            _ => Finding::Mismatch(miss),
        }
    }
}

/// Parses the rule's own headers and its body, whose fields are named as the write's are.
fn parse_request(
    parser: &mut Parser,
    spec: &Spec,
    verify: &Verify,
    method: Method,
) -> (HeaderTemplates, Option<BodyTemplate>) {
    let mut inner = Parser::default();
    let headers = HeaderTemplates::parse(&mut inner, &verify.headers);
    if let Some(auth) = &spec.auth {
        auth.check_headers(verify.headers.keys(), &mut inner);
    }
    let template = verify.body_template.as_ref();
    let body = template
        .and_then(|_| BodyTemplate::parse(&mut inner, method, template, headers.content_type()));
    let repeats_write = verify.method == Some(Method::Post)
        && spec.method == method
        && verify.url == spec.url_template
        && verify.headers.is_empty()
        && (template.is_none() || template == spec.body_template.as_ref());
    if repeats_write {
        let message = "would send the write again; give it its own url, headers or bodyTemplate";
        inner.faults.add("", message);
    }
    parser.faults.add_under("verify", inner.faults);
    for mention in inner.mentions {
        parser.mention(&join("verify", &mention.field), mention.part, mention.placement);
    }
    (headers, body)
}
