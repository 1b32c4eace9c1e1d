//! Actions through the crate's public face: from a definition to a request, and back from a reply.

#![expect(clippy::unwrap_used, reason = "a test's set-up fails by panicking")]

mod definitions;
mod import;
mod import_properties;
mod masks;
mod metadata;
mod multipart;
mod outcomes;
mod properties;
mod published;
mod replies;
mod requests;

use std::sync::Arc;

use http::{HeaderMap, StatusCode};
use secrecy::SecretString;
use serde_json::{Value, json};
use writ_domain::action::{Definition, Program};
use writ_domain::fault::Faults;
use writ_domain::fields::{Patch, patched};
use writ_domain::id::{InvocationId, Serial};
use writ_domain::redact::Redactor;
use writ_domain::reply::Reply;
use writ_domain::request::Filled;

const SECRET: &str = "tok+en/9=Zebra";

fn id() -> InvocationId {
    InvocationId(Serial::new(jiff::Timestamp::UNIX_EPOCH, 7))
}

/// A plain POST, with `fields` laid over it.
fn try_define(fields: Value) -> Result<Definition, Faults> {
    let plain = json!({"name": "a", "urlTemplate": "https://api.test/things"});
    Definition::parse(patched(&plain, fields))
}

fn patch(definition: &Definition, patch: Value) -> Definition {
    definition.patched(&Patch::from_value(patch).unwrap()).finish().unwrap()
}

fn define(fields: Value) -> Definition {
    try_define(fields).unwrap()
}

fn program(fields: Value) -> Program {
    Program::compile(&define(fields).spec, &Default::default()).unwrap()
}

fn one_mutation() -> Value {
    json!({"dimension": "resource_mutations", "amount": "1", "bound": "exact"})
}

fn send(program: &Program, input: Value) -> Result<Filled, Faults> {
    Ok(program.prepare(input, id())?.request.fill(&|_| Some(SECRET.into())).unwrap())
}

fn body_of(request: &Filled) -> &str {
    str::from_utf8(request.body.as_ref().unwrap()).unwrap()
}

/// The faulty paths, sorted; none for a success.
fn paths<T>(result: Result<T, Faults>) -> Vec<String> {
    let mut paths: Vec<_> =
        result.err().unwrap_or_default().iter().map(|fault| fault.path.clone()).collect();
    paths.sort();
    paths.dedup();
    paths
}

fn read(headers: &[(&'static str, &str)], body: &[u8], truncated: bool, secret: &str) -> Reply {
    let headers: HeaderMap = headers
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
    let redactor = Arc::new(Redactor::new(&SecretString::from(secret)));
    Reply::read(StatusCode::OK, &headers, body, truncated, &[redactor])
}

fn answer(status: u16, body: Value) -> Reply {
    Reply { status, ..read(&[], body.to_string().as_bytes(), false, SECRET) }
}
