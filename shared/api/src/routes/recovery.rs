//! Routes for the calls that are held in a copied store.

use writ_engine::changes::{HELD_CALLS, Recovered, RecoveryRequest, StoreRecovery};
use writ_engine::identity::Root;

use super::prelude::*;

pub fn api() -> Router<AdminServices> {
    Router::new().routes(routes!(recover_store))
}

/// What an operator is told while calls are held in a copied store.
pub async fn held_calls_notice(recovery: &StoreRecovery) -> writ_engine::Result<Option<String>> {
    let advice = "Run `writ recover --moved` if the original has not run since and never will, and \
        otherwise `writ recover --restored`.";
    Ok(recovery.holds_copied_calls().await?.then(|| format!("{HELD_CALLS} {advice}")))
}

/// Says whether a copied store was moved or restored, for every environment.
///
/// Requires the root key.
#[utoipa::path(post, path = "/recovery", request_body = RecoveryRequest, responses((status = OK, body = Success<Recovered>)))]
async fn recover_store(
    State(admin): Services<AdminServices>,
    Edit(root, body): Edit<Root>,
) -> Result<Response> {
    Ok(ok(admin.recovery.recover(&root, RecoveryRequest::from_value(body)?).await?))
}
