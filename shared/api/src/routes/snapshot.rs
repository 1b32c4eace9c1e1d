use axum::Json;
use writ_engine::calls::Snapshot;

use super::prelude::*;

pub fn api() -> Router {
    Router::new().routes(routes!(snapshot))
}

#[derive(Serialize, ToSchema)]
struct SnapshotReply {
    success: bool,
    #[serde(flatten)]
    snapshot: Snapshot,
}

/// Calls the reads marked `snapshotInclude` that the key may invoke, and joins their outputs.
#[utoipa::path(get, path = "/snapshot", responses((status = OK, body = SnapshotReply)))]
async fn snapshot(
    State(engine): State<Engine>,
    Auth(caller): Auth,
    query: Query,
) -> Result<Json<SnapshotReply>> {
    query.read(|_| ())?;
    Ok(Json(SnapshotReply { success: true, snapshot: engine.snapshot(&caller).await? }))
}
