//! The authorisation server's routes for programs. They take no key, and answer in OAuth's own forms.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, RETRY_AFTER};
use axum::response::IntoResponse;
use writ_domain::access::{Audience, Scope};
use writ_domain::json;
use writ_domain::oauth::{ClientMetadata, JWT_BEARER, OAuthCode, OAuthError, Parameters, Server};
use writ_engine::sign_on::TokenReply;
use writ_engine::{Error, Settings};

use super::prelude::*;
use crate::http::body;
use crate::http::failure::Failure;

/// The largest JWTs, which list some hundreds of groups, are under half of this.
const MAX_REQUEST_SIZE: usize = 64 * 1024;
const MCP_SCOPES: [&str; 1] = [Scope::ACTIONS_INVOKE.0];
/// Every client is public.
const NO_AUTHENTICATION: &str = "none";

/// The documents by which a client finds the rest. They never change, so the function with the fewest rights serves them.
pub fn metadata() -> Router<ManifestServices> {
    Router::new()
        .routes(routes!(describe_server))
        .routes(routes!(describe_origin))
        .routes(routes!(describe_mcp))
}

pub fn site() -> Router<SignOnServices> {
    Router::new()
        .routes(routes!(register_client))
        .routes(routes!(issue_token))
        .routes(routes!(revoke_token))
}

#[derive(Serialize, ToSchema)]
struct ServerMetadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    registration_endpoint: String,
    revocation_endpoint: String,
    scopes_supported: [&'static str; 1],
    response_types_supported: [&'static str; 1],
    response_modes_supported: [&'static str; 1],
    grant_types_supported: [&'static str; 3],
    code_challenge_methods_supported: [&'static str; 1],
    token_endpoint_auth_methods_supported: [&'static str; 1],
    revocation_endpoint_auth_methods_supported: [&'static str; 1],
    authorization_response_iss_parameter_supported: bool,
    client_id_metadata_document_supported: bool,
}

#[derive(Serialize, ToSchema)]
struct ResourceMetadata {
    resource: String,
    resource_name: &'static str,
    authorization_servers: [String; 1],
    scopes_supported: [&'static str; 1],
    bearer_methods_supported: [&'static str; 1],
}

#[derive(Serialize, ToSchema)]
struct Registration {
    client_id: String,
    client_id_issued_at: i64,
    client_name: String,
    redirect_uris: Vec<String>,
    grant_types: [&'static str; 2],
    response_types: [&'static str; 1],
    token_endpoint_auth_method: &'static str,
}

/// Gets the authorisation server's metadata (RFC 8414).
#[utoipa::path(get, path = "/.well-known/oauth-authorization-server", responses((status = OK, body = ServerMetadata)))]
async fn describe_server(
    State(services): Services<ManifestServices>,
) -> Result<Json<ServerMetadata>> {
    let server = server(&services.settings)?;
    Ok(Json(ServerMetadata {
        issuer: server.issuer().to_owned(),
        authorization_endpoint: server.url("/oauth/authorize"),
        token_endpoint: server.url("/oauth/token"),
        registration_endpoint: server.url("/oauth/register"),
        revocation_endpoint: server.url("/oauth/revoke"),
        scopes_supported: MCP_SCOPES,
        response_types_supported: ["code"],
        response_modes_supported: ["query"],
        grant_types_supported: ["authorization_code", "refresh_token", JWT_BEARER],
        code_challenge_methods_supported: ["S256"],
        token_endpoint_auth_methods_supported: [NO_AUTHENTICATION],
        revocation_endpoint_auth_methods_supported: [NO_AUTHENTICATION],
        authorization_response_iss_parameter_supported: true,
        client_id_metadata_document_supported: true,
    }))
}

/// Describes the MCP server as a protected resource (RFC 9728).
#[utoipa::path(get, path = "/.well-known/oauth-protected-resource/mcp", responses((status = OK, body = ResourceMetadata)))]
async fn describe_mcp(
    State(services): Services<ManifestServices>,
) -> Result<Json<ResourceMetadata>> {
    let server = server(&services.settings)?;
    Ok(resource(&server, server.resource(Audience::Mcp)))
}

/// Describes the MCP server to a client that knows it by its origin (RFC 9728).
#[utoipa::path(get, path = "/.well-known/oauth-protected-resource", responses((status = OK, body = ResourceMetadata)))]
async fn describe_origin(
    State(services): Services<ManifestServices>,
) -> Result<Json<ResourceMetadata>> {
    let server = server(&services.settings)?;
    Ok(resource(&server, server.issuer().to_owned()))
}

/// Registers a public client (RFC 7591).
#[utoipa::path(post, path = "/oauth/register", request_body = Object, responses((status = CREATED, body = Registration), (status = BAD_REQUEST, body = OAuthError)))]
async fn register_client(State(services): Services<SignOnServices>, request: Body) -> Response {
    let registered = async {
        let wanted =
            json::parse(&body::bytes(request, MAX_REQUEST_SIZE).await?).unwrap_or_default();
        let (client_id, ClientMetadata { client_name, redirect_uris }) =
            services.clients.register(&wanted)?;
        let registration = Registration {
            client_id,
            client_id_issued_at: services.clock.now().as_second(),
            client_name,
            redirect_uris,
            grant_types: ["authorization_code", "refresh_token"],
            response_types: ["code"],
            token_endpoint_auth_method: NO_AUTHENTICATION,
        };
        Ok((StatusCode::CREATED, Json(registration)))
    };
    answer(registered.await)
}

/// Gives an access token for a code, a refresh token or an issuer's JWT.
#[utoipa::path(
    post, path = "/oauth/token", request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = OK, body = TokenReply), (status = BAD_REQUEST, body = OAuthError))
)]
async fn issue_token(State(services): Services<SignOnServices>, request: Body) -> Response {
    let issued = async {
        let (given, server) = (form(request).await?, server(&services.settings)?);
        Ok(Json(services.tokens.exchange(&server, &given).await?))
    };
    answer(issued.await)
}

/// Ends an access token, or a refresh token with all that came with it (RFC 7009).
#[utoipa::path(
    post, path = "/oauth/revoke", request_body(content = Object, content_type = "application/x-www-form-urlencoded"),
    responses((status = OK), (status = BAD_REQUEST, body = OAuthError))
)]
async fn revoke_token(State(services): Services<SignOnServices>, request: Body) -> Response {
    answer(async { Ok(services.tokens.revoke(&form(request).await?).await?) }.await)
}

/// The deployment as an authorisation server.
pub fn server(settings: &Settings) -> Result<Server, Error> {
    settings.server().ok_or_else(|| {
        Error::NotFound("Sign-on is off, since Writ's public URL is neither https nor loopback. Start Writ with --public-url.".into())
    })
}

fn resource(server: &Server, resource: String) -> Json<ResourceMetadata> {
    Json(ResourceMetadata {
        resource,
        resource_name: "Writ",
        authorization_servers: [server.issuer().to_owned()],
        scopes_supported: MCP_SCOPES,
        bearer_methods_supported: ["header"],
    })
}

async fn form(request: Body) -> Result<Parameters> {
    Ok(Parameters::parse(&body::bytes(request, MAX_REQUEST_SIZE).await?)?)
}

fn answer(result: Result<impl IntoResponse>) -> Response {
    let uncached = [(CACHE_CONTROL, "no-store")];
    let error = match result {
        Ok(reply) => return (uncached, reply).into_response(),
        Err(Failure(error)) => error,
    };
    error.report("an OAuth request");
    let refusal = match error {
        Error::OAuth(refusal) => refusal,
        Error::Forbidden(_) => OAuthCode::InvalidGrant.because(error),
        Error::Internal(_) => OAuthCode::ServerError.because(error),
        Error::Unavailable(_) | Error::Overloaded(_) => {
            OAuthCode::TemporarilyUnavailable.because("Writ is busy or cannot reach its store.")
        }
        _ => OAuthCode::InvalidRequest.because(error),
    };
    let (status, _) = Failure(refusal.clone().into()).problem();
    let retry = (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(RETRY_AFTER, "10")]);
    (status, uncached, retry, Json(refusal)).into_response()
}
