//! The MCP server: one stateless endpoint for every revision of the protocol.
//!
//! It speaks in `rmcp`'s model types but does not use its HTTP service, which starts three tasks for
//! each request and passes every message through a JSON tree more than once. Here a request is
//! parsed once, a page of tools is copied from text made once, and a provider's JSON passes through
//! with every digit kept.
//!
//! Each module uses only those after it: `call`, `hand_over`, `list`, `resources`, `tasks`, `server`, `own_tools`,
//! `tools`, `search`, `listed`, `envelope`, `next`, `progress`, `exchange`, `span`, `reply`, `request`, `challenge`, `origin`.

mod call;
mod challenge;
mod envelope;
mod exchange;
mod hand_over;
mod list;
mod listed;
mod next;
mod origin;
mod own_tools;
mod progress;
mod reply;
mod request;
mod resources;
mod search;
mod server;
mod span;
mod tasks;
mod tools;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{RawQuery, State};
use axum::http::header::ALLOW;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, post};
use opentelemetry::context::FutureExt;
use rmcp::model::{ErrorCode, ErrorData};
use writ_domain::access::Audience;
use writ_domain::sizes;
use writ_engine::runtime::workload::offload;
use writ_engine::services::InvokeServices;
use writ_engine::trace;

use self::exchange::Exchange;
use self::reply::{Rejection, Responder};
use self::request::{Message, Params};
use self::tools::Mode;
use crate::http::body;
use crate::http::extract::{NO_KEY, Query, identify_for};
use crate::http::failure::Result;
use crate::http::router::{Router, routes};

/// The endpoint as people often paste it.
const WITH_SLASH: &str = "/mcp/";

pub fn site() -> Router<InvokeServices> {
    let with_slash = post(mcp).get(mcp_session).delete(mcp_session);
    Router::from(axum::Router::new().route(WITH_SLASH, with_slash))
        .routes(routes!(mcp, mcp_session))
}

/// For the function that gets what no route of a deployment claims. API Gateway takes no route with
/// a slash at its end.
pub fn redirect_from_slash<S: Send + Sync + 'static>() -> Router<S> {
    let redirect = async |RawQuery(query): RawQuery| {
        Redirect::permanent(&query.map_or("/mcp".into(), |query| format!("/mcp?{query}")))
    };
    axum::Router::new().route(WITH_SLASH, any(redirect)).into()
}

/// Handles one MCP message, over Streamable HTTP.
///
/// With `mode=search`, three tools stand in for the full list.
#[utoipa::path(
    post, path = "/mcp", request_body = Object,
    params(("mode" = Option<String>, Query, description = "`full`, the default, or `search`"), ("Writ-End-User" = Option<String>, Header)),
    responses((status = OK, body = Object, description = "A JSON-RPC response"), (status = ACCEPTED, description = "The message was a notification"))
)]
async fn mcp(
    State(services): State<Arc<InvokeServices>>,
    query: Query,
    head: Parts,
    body: Body,
) -> Result<Response> {
    origin::check(&services.settings, &head.headers)?;
    let identity = identify_for(Audience::Mcp, &services.authenticator, &head.headers).await;
    let caller = match identity.and_then(|identity| Ok(identity.ok_or(NO_KEY)?.caller()?)) {
        Ok(caller) => caller,
        Err(failure) => return Ok(challenge::refuse(&services.settings, &head.headers, failure)),
    };
    let mode = query.read(Mode::read)?;
    let bytes = body::bytes(body, sizes::REQUEST).await?;
    let message = match offload(bytes.len(), || Message::parse(&bytes)).await {
        Ok(message) => message,
        Err(error) => return Ok(reply::malformed(None, error)),
    };
    let Some(id) = message.id.clone() else { return Ok(StatusCode::ACCEPTED.into_response()) };
    let (params, era) = match offload(bytes.len(), || message.check(&head.headers)).await {
        Ok(checked) => checked,
        Err(error) => return Ok(reply::malformed(Some(id), error)),
    };
    let method = message.method.into_owned();
    drop(bytes);
    let responder = Responder { id, era };
    let streams = progress::can_stream(&services.settings, &params, &head.headers);
    let elicits = era == request::Era::SelfContained
        && params.meta.declares_url_elicitation()
        && params.input_responses.is_none();
    let exchange = Exchange { services, caller, responder: responder.clone(), streams, elicits };
    let answer = match trace::is_on() {
        true => Box::pin(exchange.answer_in_span(&method, params, mode, &head.headers)).await,
        false => exchange.answer(&method, params, mode).await,
    };
    answer.or_else(|why| responder.refuse(why))
}

/// Always answers 405, since there is no session to listen to or end.
#[utoipa::path(method(get, delete), path = "/mcp", responses((status = METHOD_NOT_ALLOWED, description = "Use POST")))]
async fn mcp_session() -> impl IntoResponse {
    let error = ErrorData::invalid_request("This server keeps no sessions. Use POST.", None);
    (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")], reply::malformed(None, error))
}

impl Exchange {
    async fn answer_in_span(
        self,
        method: &str,
        params: Params,
        mode: Mode,
        headers: &HeaderMap,
    ) -> Result<Response, Rejection> {
        let version = request::known_version(headers);
        let context = span::start(method, &self.responder.id, version, &params.meta);
        let answer = self.answer(method, params, mode).with_context(context.clone()).await;
        answer.inspect_err(|why| span::reject(&context, why))
    }

    async fn answer(self, method: &str, params: Params, mode: Mode) -> Result<Response, Rejection> {
        let has_handshake = self.responder.era == request::Era::Handshake;
        match method {
            "tools/call" => self.call_tool(params).await,
            "tools/list" => Box::pin(self.list_tools(params, mode)).await,
            "initialize" if has_handshake => self.initialize(params),
            "ping" if has_handshake => Ok(self.responder.empty()),
            "server/discover" => Ok(self.discover()),
            "resources/list" => Ok(self.list_resources()),
            "resources/templates/list" => Ok(self.list_resource_templates()),
            "resources/read" => Box::pin(self.read_resource(params)).await,
            "tasks/get" => Box::pin(self.get_task(params)).await,
            "tasks/update" => Box::pin(self.update_task(params)).await,
            "tasks/cancel" => Box::pin(self.cancel_task(params)).await,
            _ => {
                let message = format!("Writ does not offer the method {method:.100}.");
                Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None).into())
            }
        }
    }
}
