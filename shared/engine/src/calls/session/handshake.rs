//! Finding out which revision of MCP a server speaks, and opening a session if it has them.

use http::StatusCode;
use rmcp::model::{ClientCapabilities, InitializeRequestParams, ProtocolVersion};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use writ_domain::request::Filled;

use super::wire::{SESSION_ID, Session, Wire, client};
use crate::ports::{Answer, Sent};
use crate::runtime::Deadline;
use crate::runtime::workload::offload;

/// Why there is no session. Nothing but the handshake was sent.
#[derive(Debug, thiserror::Error)]
pub(in crate::calls) enum NoSession {
    #[error("{0}")]
    Unreachable(String),
    #[error("the server answered {}", .0.as_u16())]
    Refused(StatusCode),
    #[error("the server answered 429")]
    RateLimited(Box<http::HeaderMap>),
    #[error("the server answered {}; its URL must be that of a Streamable HTTP endpoint", .0.as_u16())]
    NotMcp(StatusCode),
    #[error("the server uses a revision of MCP that Writ does not support")]
    UnknownRevision,
    #[error("it took too long")]
    TimedOut,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Discovered {
    supported_versions: Vec<ProtocolVersion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialized {
    protocol_version: ProtocolVersion,
}

/// Tries the revision that needs no session, and then the handshake of the earlier ones.
pub(super) async fn open(
    wire: &Wire,
    endpoint: &Filled,
    by: Deadline,
) -> Result<Session, NoSession> {
    let newest = Session::new(ProtocolVersion::V_2026_07_28, None);
    match wire.probe(&newest, endpoint, by).await {
        Sent::NotSent(why) => return Err(NoSession::Unreachable(why)),
        Sent::Answered(answer) => {
            let found = result::<Discovered>(&answer).await;
            if found.is_some_and(|its| its.supported_versions.contains(&newest.revision)) {
                return Ok(newest);
            }
        }
        // An earlier server may do anything with a method that it does not know.
        Sent::Unknown(_) => {}
    }
    initialize(wire, endpoint, by).await
}

async fn initialize(wire: &Wire, endpoint: &Filled, by: Deadline) -> Result<Session, NoSession> {
    let offer = Session::new(ProtocolVersion::V_2025_11_25, None);
    let params = InitializeRequestParams::new(ClientCapabilities::default(), client())
        .with_protocol_version(offer.revision.clone());
    let answer = accepted(wire.ask(&offer, endpoint, "initialize", &params, by).await)?;
    let agreed = result::<Initialized>(&answer).await.ok_or(NoSession::NotMcp(answer.status))?;
    if !ProtocolVersion::KNOWN_VERSIONS.contains(&agreed.protocol_version) {
        return Err(NoSession::UnknownRevision);
    }
    let session = Session::new(agreed.protocol_version, answer.headers.get(SESSION_ID).cloned());
    accepted(wire.notify(&session, endpoint, "notifications/initialized", by).await)?;
    Ok(session)
}

fn accepted(sent: Sent) -> Result<Answer, NoSession> {
    match sent {
        Sent::NotSent(why) | Sent::Unknown(why) => Err(NoSession::Unreachable(why)),
        Sent::Answered(answer) => match answer.status.as_u16() {
            200..=299 => Ok(answer),
            300..=399 | 404 | 405 => Err(NoSession::NotMcp(answer.status)),
            429 => Err(NoSession::RateLimited(answer.headers.into())),
            _ => Err(NoSession::Refused(answer.status)),
        },
    }
}

async fn result<T: DeserializeOwned + Send>(answer: &Answer) -> Option<T> {
    #[derive(Deserialize)]
    struct Response<T> {
        result: T,
    }
    let read = || serde_json::from_slice::<Response<T>>(&answer.body).ok();
    Some(offload(answer.body.len(), read).await?.result)
}
