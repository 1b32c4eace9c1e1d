//! Runs whose calls carry personal data: a value that is masked, and a note that is erased afterwards.

use futures_util::future::join;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::cluster::Cluster;
use super::operator::{Cast, issue, survey};
use super::request::ApiRequest;
use super::world::{MASKED, World, seconds};
use super::{CALM, Promise};
use crate::{merged, text};

/// The start of each call's note.
const NOTE: &str = "erasable-";
/// How long faults go on once the erasure is asked for.
const STORM: u64 = 60;

/// What a call adds to its input. Every other note is too large for the call's own item.
pub fn input(call: usize) -> Value {
    let padding = "x".repeat(call % 2 * 2100);
    json!({"tax": format!("{MASKED}{call:04}"), "note": format!("{NOTE}{call}-{padding}")})
}

/// A body that the provider received, as an approver is shown it. It must hold the real value.
pub fn as_shown(world: &World, call: usize, body: &Value) -> Value {
    if body.get("tax").is_none() {
        return body.clone();
    }
    world.count("masked calls sent".to_owned());
    let detail = || format!("the provider was sent a mask: {body}");
    world.require(body["tax"] == input(call)["tax"], Promise::SentAsApproved, detail);
    merged(body.clone(), json!({"tax": format!("****{call:04}")}))
}

/// Erases every call among faults, once the other promises have been judged.
pub async fn erase(cluster: &Cluster, cast: &Cast) {
    let world = &cluster.world;
    let before = survey(cluster, cast).await;
    if before.calls.is_empty() {
        return;
    }
    before.calls.iter().for_each(|call| check_destroyed(world, call));
    let officer = issue(cluster, json!({"name": "officer", "scopes": ["calls:erase"]})).await.key;
    let ids = crate::column(&before.calls.clone().into(), "id");

    let asking = ApiRequest::new(&officer, "POST", "/erasures", json!({"invocationIds": ids}));

    let ((), erasure) =
        join(world.storm(seconds(STORM)), cluster.must(asking.once("erase".into()))).await;
    sleep(seconds(CALM)).await;

    let erasure = cluster.must(ApiRequest::get(&officer, crate::at("/erasures", &erasure))).await;
    world.count(format!("erasures that ended {}", text(&erasure["status"])));
    let (after, items) = (survey(cluster, cast).await, world.table.truth.items());
    let require = |holds, what: &str| {
        world.require(holds, Promise::PersonalDataStaysPrivate, || format!("{what}: {erasure}"));
    };
    require(erasure["status"] != "running", "the erasure is stuck");
    for (was, is) in before.calls.iter().zip(&after.calls) {
        if is["erasedAt"].is_null() {
            let is_open = is["status"] == "unknown" || is["readBack"] == "pending";
            let is_named = erasure["openCalls"].as_array().unwrap().contains(&is["id"]);
            // One that has only just ended is erased at the next look.
            require(
                is_named && (is_open || was["status"] == "unknown" || was["readBack"] == "pending"),
                "a call was passed over",
            );
            continue;
        }
        let note = format!("{NOTE}{}-", was["input"]["call"]);
        require(
            !items.iter().any(|item| item.body.contains(&note)),
            "an erased note is still stored",
        );
        let is_kept = |member| was[member] == is[member];
        let had_ended = was["status"] != "unknown" && was["readBack"] != "pending";
        require(
            !had_ended || ["id", "grade", "receipt", "impact"].into_iter().all(is_kept),
            "a record changed",
        );
    }
    let has_moved = |(was, is): (&Value, &Value)| was["status"] != is["status"];
    let may_differ = before.calls.iter().zip(&after.calls).any(has_moved);
    require(may_differ || before.available == after.available, "a limit's count changed");
}

/// A call that has ended, and is not being read back, has no real values left.
fn check_destroyed(world: &World, call: &Value) {
    let serial = text(&call["id"]).trim_start_matches("inv_");
    let is_sealed = world.table.truth.items().iter().any(|item| {
        (item.key.sort == serial && item.body.contains(r#""sealed":"#))
            || (item.key.partition.ends_with(serial) && item.key.sort.starts_with("sealed"))
    });
    let is_needed = call["status"] == "unknown" || call["readBack"] == "pending";
    let detail = || format!("real values outlived their call: {call}");
    world.require(is_needed || !is_sealed, Promise::PersonalDataStaysPrivate, detail);
}
