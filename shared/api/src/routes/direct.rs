//! Direct routes, which call an action at a path of its vendor's choosing.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use serde_json::Value;
use writ_domain::access::DEFAULT_ENVIRONMENT;
use writ_domain::action::Method;
use writ_domain::invocation::Input;
use writ_domain::schema::input_from_text;
use writ_domain::{json, rule, sizes};
use writ_engine::Error;
use writ_engine::calls::{Invoke, PublicCalls};
use writ_engine::config::{Action, Revision};

use super::invocations::InvocationView;
use super::invoke::accepted;
use super::prelude::*;
use crate::http::body;
use crate::http::extract::{NO_KEY, idempotency_key, identify};

/// The values of a route's `{param}` segments, by name.
type Params = Vec<(String, String)>;

pub fn api() -> Router<InvokeServices> {
    Router::new().routes(routes!(call_route))
}

/// Calls the action whose `metadata.uri` and `metadata.method` these are.
///
/// Input is the `{param}` segments with the query (GET) or the body. Requires `actions:invoke` and
/// the action's `requiredScope`, or no key at all where that is null.
#[utoipa::path(
    method(get, post, put, patch, delete), path = "/x/{vendor}/{*path}", request_body = Option<Object>,
    security(("key" = []), ()),
    params(("Idempotency-Key" = Option<String>, Header), ("Writ-End-User" = Option<String>, Header)),
    responses((status = OK, body = Success<InvocationView>), (status = ACCEPTED, body = Success<InvocationView>, description = "The call is waiting for approval"))
)]
async fn call_route(
    State(services): Services<InvokeServices>,
    request: Parts,
    body: Body,
) -> Result<Response> {
    // Under either version of the API, the router has taken the prefix off.
    let path = format!("/api/v1{}", request.uri.path());
    let no_route = || {
        Error::NotFound(format!(
            "No action is at {} {path:.200}. GET /api/v1/manifest lists the routes.",
            request.method
        ))
    };
    let method: Method = rule::choice(request.method.as_str().into()).map_err(|_| no_route())?;
    let Some(identity) = identify(&services.authenticator, &request.headers).await? else {
        let revision = services.config.revision(DEFAULT_ENVIRONMENT).await?;
        let found = revision.action_at(method, &path).await?;
        return call_public(&services.public_calls, &revision, found, NO_KEY, &request, body).await;
    };
    let caller = identity.caller()?;
    let found = caller.revision.action_at(method, &path).await?;
    let caller = match caller.permit::<can::Invoke>() {
        Ok(permit) => permit,
        Err(lack) => {
            let public = &services.public_calls;
            return call_public(public, &caller.revision, found, lack, &request, body).await;
        }
    };
    let (action, params) = found.ok_or_else(no_route)?;
    let idempotency_key = idempotency_key(&request.headers)?;
    let body = body::bytes(body, sizes::REQUEST).await?;
    services.screen.call(&caller, body.len(), idempotency_key.as_deref(), || None).await?;
    let invoke = Invoke {
        idempotency_key,
        ..Invoke::plain(
            action.definition.name.clone(),
            input(&action, params, &request, body).await?,
        )
    };
    Ok(accepted(&services.invoker.invoke(&caller, invoke).await?).await)
}

/// Whoever may not invoke reaches only what is public, and gets `refusal` for anything else.
async fn call_public(
    public: &PublicCalls,
    revision: &Revision,
    found: Option<(Arc<Action>, Params)>,
    refusal: Error,
    request: &Parts,
    body: Body,
) -> Result<Response> {
    let Some((action, params)) = found.filter(|(action, _)| action.is_public()) else {
        return Err(refusal.into());
    };
    let body = body::bytes(body, sizes::REQUEST).await?;
    let input = input(&action, params, request, body).await?;
    match public.invoke(revision, &action, input).await {
        Err(Error::Unauthenticated(_)) => Err(refusal.into()),
        call => Ok(accepted(&call?).await),
    }
}

async fn input(action: &Action, params: Params, request: &Parts, body: Bytes) -> Result<Input> {
    body::json(body, |body| join_input(action, params, request, body)).await
}

fn join_input(action: &Action, params: Params, request: &Parts, body: Value) -> Result<Input> {
    let schema = action.definition.spec.input_schema.as_ref();
    let mut query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let Value::Object(mut input) = body else {
        return Err(Error::invalid("", "the body must be a JSON object: the input itself").into());
    };
    if request.method == axum::http::Method::GET {
        if !input.is_empty() {
            return Err(Error::invalid("", "a GET takes its input in the query, not a body").into());
        }
        input = input_from_text(schema, query.into_owned());
    } else if let Some((name, _)) = query.next() {
        let message = "is in the query, but this method takes its input in the JSON body";
        return Err(Error::invalid(&format!("input.{name}"), message).into());
    }
    for (name, value) in input_from_text(schema, params) {
        if input.get(&name).is_some_and(|other| !json::equal(other, &value)) {
            let message = "is already given by the path, with another value";
            return Err(Error::invalid(&format!("input.{name}"), message).into());
        }
        input.insert(name, value);
    }
    Ok(Value::Object(input).into())
}
