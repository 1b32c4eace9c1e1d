//! The one place where the engine's errors become HTTP.

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::Serialize;
use utoipa::ToSchema;
use writ_domain::backend::Obstacle;
use writ_domain::fault::Faults;
use writ_domain::id::RequestId;
use writ_domain::oauth::{OAuthCode, OAuthError};
use writ_domain::remedy::Remedy;
use writ_engine::Error;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// A request's failure. It is written out by the frame around the router, which knows the request's id.
#[derive(Clone, Debug)]
pub struct Failure(pub Error);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    ValidationError,
    AuthenticationFailed,
    AuthorizationError,
    PrincipalSuspended,
    NotFound,
    Conflict,
    ChangeNeedsApproval,
    ActionDisabled,
    EnvironmentHalted,
    ApprovalAlreadyDecided,
    EndUserNotConnected,
    IdempotencyKeyReuse,
    PayloadTooLarge,
    BudgetExceeded,
    ServerUnread,
    InternalError,
    ServiceUnavailable,
}

#[derive(Serialize, ToSchema)]
pub struct Problem<'a> {
    pub code: Code,
    pub message: String,
    /// Every faulty field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<&'a Faults>,
    /// The step that would let the request through, where one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
    /// The remedy as a sentence that names the route to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureBody<'a> {
    success: bool,
    error: Problem<'a>,
    request_id: RequestId,
}

impl Failure {
    /// What the caller is told. The cause of a fault of Writ's own goes to the log alone.
    pub fn problem(&self) -> (StatusCode, Problem<'_>) {
        let (status, code) = match self.0 {
            Error::Invalid(_) => (StatusCode::BAD_REQUEST, Code::ValidationError),
            Error::OAuth(OAuthError { error, .. }) => match error {
                OAuthCode::AccessDenied => (StatusCode::FORBIDDEN, Code::AuthorizationError),
                OAuthCode::ServerError => (StatusCode::INTERNAL_SERVER_ERROR, Code::InternalError),
                OAuthCode::TemporarilyUnavailable => {
                    (StatusCode::SERVICE_UNAVAILABLE, Code::ServiceUnavailable)
                }
                _ => (StatusCode::BAD_REQUEST, Code::ValidationError),
            },
            Error::Unauthenticated(_) => (StatusCode::UNAUTHORIZED, Code::AuthenticationFailed),
            Error::Forbidden(_) | Error::MissingScope(_) | Error::RootHasNoScopes => {
                (StatusCode::FORBIDDEN, Code::AuthorizationError)
            }
            Error::NotFound(_) | Error::NoEnvironment(_) | Error::ActionDeleted(_) => {
                (StatusCode::NOT_FOUND, Code::NotFound)
            }
            Error::Unavailable(_)
            | Error::Overloaded(_)
            | Error::Obstacle(Obstacle::Unreachable(_)) => {
                (StatusCode::SERVICE_UNAVAILABLE, Code::ServiceUnavailable)
            }
            Error::Conflict(_) | Error::NoPublicUrl | Error::Obstacle(_) | Error::Refused(_) => {
                (StatusCode::CONFLICT, Code::Conflict)
            }
            Error::Suspended(_) => (StatusCode::FORBIDDEN, Code::PrincipalSuspended),
            Error::ActionDisabled(_) => (StatusCode::CONFLICT, Code::ActionDisabled),
            Error::NeedsApproval => (StatusCode::CONFLICT, Code::ChangeNeedsApproval),
            Error::Halted(_) => (StatusCode::CONFLICT, Code::EnvironmentHalted),
            Error::AlreadyDecided(_) => (StatusCode::CONFLICT, Code::ApprovalAlreadyDecided),
            Error::EndUserNotConnected(_) => (StatusCode::CONFLICT, Code::EndUserNotConnected),
            Error::KeyReuse => (StatusCode::CONFLICT, Code::IdempotencyKeyReuse),
            Error::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, Code::PayloadTooLarge),
            Error::BudgetSpent(_) => (StatusCode::TOO_MANY_REQUESTS, Code::BudgetExceeded),
            Error::ServerUnread { .. } => (StatusCode::FAILED_DEPENDENCY, Code::ServerUnread),
            Error::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, Code::InternalError),
        };
        let details = if let Error::Invalid(faults) = &self.0 { Some(faults) } else { None };
        let (message, remedy) = (self.0.to_string(), self.0.remedy());
        (status, Problem { code, message, details, hint: remedy.as_ref().map(hint), remedy })
    }

    pub(super) fn write(&self, request_id: RequestId) -> Response {
        let (status, error) = self.problem();
        let mut response =
            (status, Json(FailureBody { success: false, error, request_id })).into_response();
        self.0.report(request_id);
        match &self.0 {
            Error::Unavailable(_) | Error::Overloaded(_) => {
                response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1));
            }
            Error::Obstacle(Obstacle::Unreachable(_)) => {
                response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(5));
            }
            Error::BudgetSpent(spent) => {
                response.headers_mut().insert(RETRY_AFTER, spent.retry_after_seconds.into());
            }
            Error::Unauthenticated(_) => {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            _ => {}
        }
        response
    }
}

/// Words a remedy for someone who uses the API.
fn hint(remedy: &Remedy) -> String {
    match remedy {
        Remedy::CreateKey => "Make a key with POST /api/v1/keys.".into(),
        Remedy::CreateEnvironment { .. } => "Make it with POST /api/v1/environments.".into(),
        Remedy::RestoreAction { name } => {
            format!("POST /api/v1/actions/{name}/restore brings it back.")
        }
        Remedy::EnableVendor { vendor } => {
            format!("An operator can change that with PUT /api/v1/extensions/{vendor}.")
        }
        Remedy::StoreSecret { name } => format!("Store it with PUT /api/v1/secrets/{name}."),
        Remedy::DeclareServer { name } => format!("Declare it with PUT /api/v1/servers/{name}."),
        Remedy::DeclareIntegration { id } => {
            format!("Declare it with PUT /api/v1/integrations/{id}.")
        }
        Remedy::ConnectAccount { .. } => {
            "Connect it with POST /api/v1/connections/links or POST /api/v1/connections.".into()
        }
        Remedy::AllowEgress { destination } => {
            format!("An operator can allow it with --allow-egress {destination}.")
        }
        Remedy::StoreClientSecret { id } => {
            format!("Give the client and its secret together, with PUT /api/v1/integrations/{id}.")
        }
        Remedy::CreateWebhook { .. } => "Make it with POST /api/v1/webhooks.".into(),
        Remedy::ProposeChange => {
            "Send the same request with the header Writ-Propose: true to submit it for approval."
                .into()
        }
        Remedy::SetPublicUrl => {
            "Start Writ with --public-url, or on AWS set the stack's PublicUrl.".into()
        }
    }
}
