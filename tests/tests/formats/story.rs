//! A gateway's life, with one record of every kind, and how it must go on after an upgrade.
//!
//! Every format has the `shop`. From format 2 on there is also the `company`, with what that added.

use std::sync::Arc;

use writ_engine::ports::{Clock, Store, Vault};
use writ_tests::*;

use super::faulty_store::FaultyStore;
use super::stage::Stage;
use super::{company, shop};

/// Long past, so that a recording which depends on the real clock fails at once.
const START: &str = "2026-06-01T09:00:00Z";
/// After this long, a new data key seals on every kind of store.
const ROTATION_TIME: Duration = Duration::from_mins(20);

/// Stores everything, and gives what a later build needs to check it. `rotate` replaces the vault's
/// key, and gives the vault of a gateway that starts after that.
pub async fn record(
    store: Arc<dyn Store>,
    vault: Arc<dyn Vault>,
    clock: Arc<FakeClock>,
    rotate: impl AsyncFnOnce() -> Arc<dyn Vault>,
) -> Value {
    clock.set(START);
    let store = Arc::new(FaultyStore::new(store));
    let stage = Stage::start(store.clone(), vault, clock.clone()).await;
    let company = company::record_before_rotation(&stage).await;
    let stage = Stage::start(store.clone(), rotate().await, clock.clone()).await;
    clock.advance(ROTATION_TIME);
    let company = company::record_after_rotation(&stage, &store, company).await;
    merged(shop::record(&stage).await, json!({"at": clock.now(), "company": company}))
}

/// Starts a gateway on a copy of what was recorded, at the time when that ended.
pub async fn resume(store: Arc<dyn Store>, vault: Arc<dyn Vault>, recorded: &Value) -> Stage {
    let clock = Arc::<FakeClock>::default();
    clock.set(text(&recorded["at"]));
    let stage = Stage::start(store, vault, clock).await;
    if let Some(company) = recorded.get("company") {
        company::resume(&stage, company).await;
    }
    stage
}

/// Checks that a copy of what was recorded answers as it did, and goes on with all that was waiting.
pub async fn check(store: Arc<dyn Store>, vault: Arc<dyn Vault>, recorded: &Value) {
    let (stage, company) = (resume(store, vault, recorded).await, recorded.get("company"));
    shop::check_opening(&stage, recorded).await;
    if let Some(company) = company {
        company::check(&stage, company).await;
    }
    shop::check_going_on(&stage, recorded).await;
    if let Some(company) = company {
        company::check_renewal(&stage, company).await;
    }
}
